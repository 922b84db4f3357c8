//! Asks several mirrors at once, prints the first whole answer, and cancels the rest.
//!
//! ```text
//! cargo run --example mirrors -- URL URL... > file
//! ```

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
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
    let pool = Pool::builder().workers(urls.len()).build()?;
    let first = pool.try_batch(urls.clone(), fetch).timeout(Duration::from_secs(60)).spawn().any();
    // A loser may be stuck in a read. Dropping the pool would wait for it.
    pool.shutdown_timeout(Duration::ZERO);

    match first {
        Ok(body) => io::stdout().write_all(&body)?,
        Err(all) => {
            for failure in all.failures() {
                eprintln!("{}: {}", urls[failure.index()], failure.cause());
            }
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn fetch(url: String, ctx: &JobContext) -> anyhow::Result<Vec<u8>> {
    let response = ureq::get(url).config().timeout_global(ctx.remaining()).build().call()?;
    let (mut reader, mut body) = (response.into_body().into_reader(), Vec::new());
    while reader.by_ref().take(64 << 10).read_to_end(&mut body)? > 0 {
        ctx.check()?;
    }
    Ok(body)
}
