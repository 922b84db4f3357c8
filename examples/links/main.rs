//! Lists the broken links of a site. It requests nothing outside that site.
//!
//! ```text
//! cargo run --example links -- http://localhost:8000/
//! cargo run --example links -- --demo
//! ```

mod demo;
mod page;
#[path = "../support"]
mod support {
    pub(crate) mod hosts;
    pub(crate) mod http;
    pub(crate) mod server;
}

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use page::Link;
use support::hosts::{self, Hosts};
use support::http;
use ureq::Agent;
use url::Url;
use workcrew::Pool;

const REQUESTS_AT_ONCE: usize = 4;

/// Follows the links of a site, and prints the broken ones, each with one page that has it.
#[derive(Parser)]
struct Args {
    /// The first page. The site is everything with the same scheme, host and port.
    #[arg(required_unless_present = "demo")]
    start: Option<Url>,
    /// Check a site that this program starts on loopback.
    #[arg(long, conflicts_with = "start")]
    demo: bool,
    /// Give up after this many URLs. A site with a calendar may have no end.
    #[arg(long, default_value_t = 100_000)]
    max_urls: usize,
}

fn main() -> anyhow::Result<ExitCode> {
    let Args { start, max_urls, .. } = Args::parse();
    let (start, config) = match start {
        Some(url) => (url, Agent::config_builder()),
        None => (demo::serve()?.parse()?, Agent::config_builder().proxy(None)),
    };
    // A redirect may leave the site, so `page` follows them itself.
    let (agent, hosts) = (http::agent(config.max_redirects(0)), Hosts::new(REQUESTS_AT_ONCE));

    let (mut checked, mut broken) = (0, 0);
    Pool::new(REQUESTS_AT_ONCE)
        .try_crawl([Link::new(start, None)], |link, found, ctx| {
            hosts.attempt(link.url.as_str(), || {
                found.extend(page::visit(&agent, &link, ctx)?);
                Ok(())
            })
        })
        .unique_by(|link| link.url.clone())
        .name_by(|link| link.to_string())
        .limit_with(|link| hosts.limit(link.url.as_str()))
        .timeout(Duration::from_secs(30))
        .retry_if(hosts::is_transient)
        .try_for_each(|outcome| {
            anyhow::ensure!(checked < max_urls, "more than {max_urls} URLs; see --max-urls");
            checked += 1;
            if let Err(failure) = outcome {
                broken += 1;
                writeln!(
                    io::stdout(),
                    "{}: {}",
                    failure.name().unwrap_or_default(),
                    failure.cause()
                )?;
            }
            Ok(())
        })?;
    writeln!(io::stdout(), "{checked} checked, {broken} broken")?;
    Ok(if broken == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
