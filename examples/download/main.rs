//! Fetches a list of URLs politely: so many for each host, so many a second, and again after a
//! failure that may pass. A second run skips what is done.
//!
//! ```text
//! cargo run --example download -- urls.txt --out downloads
//! cargo run --example download -- --demo --out downloads
//! ```

mod demo;
mod files;
#[path = "../support"]
mod support {
    pub(crate) mod hosts;
    pub(crate) mod http;
    pub(crate) mod server;
    pub(crate) mod signals;
    pub(crate) mod text;
}

use std::collections::HashSet;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use indicatif::ProgressBar;
use support::hosts::{self, Hosts};
use support::{http, signals, text};
use ureq::Agent;
use workcrew::{JobContext, Pool, RateLimit, Retry};

/// Fetches a list of URLs into a directory.
#[derive(Parser)]
struct Args {
    /// A file with one URL on each line. Blank lines and lines that start with # are skipped.
    #[arg(required_unless_present = "demo")]
    list: Option<PathBuf>,
    /// Fetch from a flaky server that this program starts on loopback.
    #[arg(long, conflicts_with = "list")]
    demo: bool,
    /// Where the files go.
    #[arg(long, default_value = "downloads")]
    out: PathBuf,
    /// Requests to one host at once. Fewer are made while it fails.
    #[arg(long, default_value = "4")]
    per_host: NonZero<usize>,
    /// Requests a second, retries included.
    #[arg(long, default_value = "20")]
    rate: NonZero<u32>,
    /// Seconds for each attempt.
    #[arg(long, default_value_t = 300.0)]
    timeout: f64,
}

fn main() -> anyhow::Result<ExitCode> {
    let args = Args::parse();
    let (list, config) = match &args.list {
        Some(path) => (text::read(path)?, Agent::config_builder()),
        None => (demo::serve()?, Agent::config_builder().proxy(None)),
    };
    files::prepare(&args.out).with_context(|| format!("{:?}", args.out))?;
    let mut seen = HashSet::new();
    let (done, todo): (Vec<_>, Vec<_>) = list
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .filter(|url| seen.insert(files::path_for(url, &args.out)))
        .partition(|url| files::path_for(url, &args.out).exists());

    // ureq cannot be interrupted, so a silent server is not waited for.
    let interrupt = signals::token(Duration::from_secs(1))?;
    let (agent, bar) = (http::agent(config), ProgressBar::no_length());
    let hosts = Hosts::new(args.per_host.get());
    let outcomes = Pool::new(16)
        .try_batch(&todo, |url, ctx| hosts.attempt(url, || fetch(&agent, url, &args.out, ctx)))
        .name_by(|url| url.to_string())
        .limit_with(|url| hosts.limit(url))
        .rate(&RateLimit::per_second(args.rate.get()))
        .timeout(Duration::try_from_secs_f64(args.timeout).context("--timeout")?)
        .retry(Retry::attempts(4))
        .retry_if(hosts::is_transient)
        .cancel_on(&interrupt)
        .progress_bar(bar.clone())
        .all_settled();
    bar.finish_and_clear();

    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    for failure in failures.iter().filter(|failure| !failure.is_cancelled()) {
        writeln!(io::stderr(), "{failure}")?;
    }
    let (fetched, skipped, failed) = (todo.len() - failures.len(), done.len(), failures.len());
    writeln!(io::stdout(), "{fetched} fetched, {skipped} already there, {failed} failed")?;
    Ok(signals::status(&interrupt, failures.is_empty()))
}

fn fetch(agent: &Agent, url: &str, directory: &Path, ctx: &JobContext) -> Result<(), http::Error> {
    let response = http::get(agent, &url.parse()?, http::is_file, ctx)?;
    let mut partial = files::create_partial(directory)?;
    http::copy(response.into_body().into_reader(), &mut partial, ctx)?;
    partial.as_file().sync_all()?;
    partial.persist(files::path_for(url, directory)).map_err(io::Error::from)?;
    Ok(())
}
