//! Asks several mirrors at once, prints the first whole answer, and cancels the rest.
//!
//! ```text
//! cargo run --example mirrors -- URL URL... > file
//! ```

mod support {
    pub(crate) mod http;
}

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use support::http;
use ureq::Agent;
use workcrew::{JobContext, Pool};

/// Prints the body of whichever URL succeeds first.
#[derive(Parser)]
struct Args {
    /// The same file on each mirror. It is held in memory.
    #[arg(required = true)]
    urls: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    let Args { urls } = Args::parse();
    let agent = http::agent(Agent::config_builder());
    let pool = Pool::builder().workers(urls.len()).build()?;
    let first = pool
        .try_batch(urls, move |url, ctx| fetch(&agent, &url, ctx))
        .name_by(String::clone)
        .timeout(Duration::from_secs(60))
        .spawn()
        .any();
    // A loser may be stuck in a read. Dropping the pool would wait for it.
    pool.shutdown_timeout(Duration::ZERO);

    match first {
        Ok(body) => {
            io::stdout().write_all(&body)?;
            io::stdout().flush()?; // The flush at exit ignores errors.
            Ok(ExitCode::SUCCESS)
        }
        Err(all) => {
            for failure in all.failures() {
                writeln!(io::stderr(), "{failure}")?;
            }
            Ok(ExitCode::FAILURE)
        }
    }
}

fn fetch(agent: &Agent, url: &str, ctx: &JobContext) -> Result<Vec<u8>, http::Error> {
    let (response, mut body) = (http::get(agent, &url.parse()?, http::is_file, ctx)?, Vec::new());
    http::copy(response.into_body().into_reader(), &mut body, ctx)?;
    Ok(body)
}
