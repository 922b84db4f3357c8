//! Fetches a list of URLs politely: so many for each host, so many a second, and again after a
//! failure that may pass. A second run skips what is done.
//!
//! ```text
//! cargo run --example download -- urls.txt --out downloads
//! cargo run --example download -- --demo --out downloads
//! ```

mod demo;
mod fetch;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use encoding_rs_io::DecodeReaderBytes;
use fetch::{Download, Fault};
use indicatif::ProgressBar;
use workcrew::{CancelToken, Pool, RateLimit, Retry};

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
    /// Requests to one host at once.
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
    let list = match &args.list {
        Some(path) => File::open(path)
            .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file)))
            .with_context(|| format!("{path:?}"))?,
        None => demo::serve()?,
    };
    let mut seen = HashSet::new();
    let urls = list
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (done, todo): (Vec<_>, Vec<_>) = urls
        .map(|url| Download::new(url, &args.out))
        .filter(|download| seen.insert(download.path.clone()))
        .partition(|download| download.path.exists());
    fs::create_dir_all(&args.out).with_context(|| format!("{:?}", args.out))?;

    let ctrl_c = CancelToken::new();
    let on_ctrl_c = ctrl_c.clone();
    ctrlc::set_handler(move || {
        on_ctrl_c.cancel();
        // ureq cannot be interrupted, so a stuck request would hold up the end until its timeout.
        thread::sleep(Duration::from_secs(1));
        process::exit(130);
    })?;
    let (agent, bar) = (fetch::agent(args.demo), ProgressBar::new(todo.len() as u64));
    let outcomes = Pool::new(16)
        .try_batch(&todo, |download, ctx| download.fetch(&agent, ctx))
        .limit_by(args.per_host.get(), |download| download.host())
        .rate(&RateLimit::per_second(args.rate.get()))
        .timeout(Duration::try_from_secs_f64(args.timeout).context("--timeout")?)
        .retry(Retry::attempts(4))
        .retry_if(Fault::may_pass)
        .retry_after(|fault, _| fault.retry_after())
        .cancel_on(&ctrl_c)
        .on_progress(|progress| bar.set_position(progress.finished as u64))
        .all_settled();
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    bar.finish_and_clear();

    for failure in failures.iter().filter(|failure| !failure.is_cancelled()) {
        let (url, attempts) = (&todo[failure.index()].url, failure.attempts());
        eprintln!("{url}: {} (attempt {attempts})", failure.cause());
    }
    println!(
        "{} fetched, {} already there, {} failed",
        todo.len() - failures.len(),
        done.len(),
        failures.len()
    );
    Ok(ExitCode::from(if ctrl_c.is_cancelled() { 130 } else { u8::from(!failures.is_empty()) }))
}
