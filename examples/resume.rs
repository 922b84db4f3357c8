//! Runs a slow command for each line of a file, so many a second, and prints the outputs in order.
//! Kill it and run it again: what has succeeded comes from the journal, and only the rest runs.
//!
//! ```text
//! cargo run --example resume -- README.md -- echo
//! cargo run --example resume -- urls.txt --rate 2 -- curl --fail --silent --head --url
//! ```

mod support {
    pub(crate) mod text;
}

use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::Context;
use clap::Parser;
use support::text;
use workcrew::{Journal, Pool, RateLimit};

/// Runs a command for each line of a file, and keeps the outputs in a journal.
#[derive(Parser)]
struct Args {
    /// One item on each line. Blank and repeated lines are skipped.
    list: PathBuf,
    /// Where the outputs are kept. Delete it to start afresh.
    #[arg(long, default_value = "resume.journal")]
    journal: PathBuf,
    /// Commands to start in a second.
    #[arg(long, default_value = "5")]
    rate: NonZero<u32>,
    /// How many commands run at once.
    #[arg(short, long, default_value = "4")]
    jobs: NonZero<usize>,
    /// The command. The item is added as its last argument.
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    let args = Args::parse();
    let list = text::read(&args.list)?;
    let items = list.lines().map(str::trim).filter(|item| !item.is_empty());
    let journal = Journal::open(&args.journal).with_context(|| format!("{:?}", args.journal))?;

    let mut status = ExitCode::SUCCESS;
    Pool::new(args.jobs.get())
        .try_batch(items, |item, _| run(&args.command, item))
        .unique_by(|&item| item)
        .name_by(|item| item.to_string())
        .rate(&RateLimit::per_second(args.rate.get()))
        // The key holds all that the output depends on, so another command finds nothing stale.
        .resume(journal, |item| serde_json::json!([args.command, item]).to_string())
        .try_for_each(|outcome| match outcome {
            Ok(output) => io::stdout().write_all(output.as_bytes()),
            Err(failure) => {
                status = ExitCode::FAILURE;
                writeln!(io::stderr(), "{failure}")
            }
        })?;
    io::stdout().flush()?;
    Ok(status)
}

/// What `command` prints for `item`. A run that a kill cuts short is repeated, so that must be safe.
fn run(command: &[String], item: &str) -> anyhow::Result<String> {
    let (program, arguments) = (&command[0], &command[1..]);
    let output = Command::new(program).args(arguments).arg(item).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("{program:?}"))?;
    anyhow::ensure!(output.status.success(), output.status);
    String::from_utf8(output.stdout).context("the output is not text")
}
