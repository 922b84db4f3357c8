//! Runs the commands of a task file in dependency order.
//!
//! ```text
//! cargo run --example build -- tasks.toml --keep-going --timeout 60
//! ```
//!
//! ```toml
//! [compile]
//! run = "cc -c main.c"
//!
//! [link]
//! run = "cc -o main main.o"
//! needs = ["compile"]
//! ```

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use encoding_rs_io::DecodeReaderBytes;
use process_wrap::std as process;
use serde::Deserialize;
use workcrew::{CancelToken, Cause, JobContext, Pool};

/// Runs the commands of a TOML task file with `sh`, in dependency order.
#[derive(Parser)]
struct Args {
    /// A table for each task, with `run` and, if it has any, `needs`.
    file: PathBuf,
    /// After a failure, go on with the tasks that do not need the failed one.
    #[arg(short, long)]
    keep_going: bool,
    /// How many commands run at once.
    #[arg(short, long, default_value_t = 4)]
    jobs: usize,
    /// Seconds after which a command is killed.
    #[arg(long, default_value_t = 3600.0)]
    timeout: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    run: String,
    #[serde(default)]
    needs: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    let args = Args::parse();
    let text =
        File::open(&args.file).and_then(|file| io::read_to_string(DecodeReaderBytes::new(file)));
    let steps: BTreeMap<String, Step> =
        toml::from_str(&text.with_context(|| format!("{:?}", args.file))?)?;
    let names: Vec<&String> = steps.keys().collect();
    let ctrl_c = CancelToken::new();
    let on_ctrl_c = ctrl_c.clone();
    ctrlc::set_handler(move || on_ctrl_c.cancel())?;

    let pool = Pool::builder().workers(args.jobs).build()?;
    let batch = pool
        .try_batch(&steps, |(name, step), ctx| run(name, &step.run, ctx))
        .dependencies(|&(name, _)| name, |&(_, step)| &step.needs)?
        .timeout(Duration::try_from_secs_f64(args.timeout).context("--timeout")?)
        .cancel_on(&ctrl_c);
    let failures: Vec<_> = if args.keep_going {
        batch.all_settled().into_iter().filter_map(Result::err).collect()
    } else {
        batch.all().err().into_iter().collect()
    };

    for failure in &failures {
        let name = names[failure.index()];
        match failure.cause() {
            &Cause::DependencyFailed { index } => {
                eprintln!("{name}: skipped, it needs {}", names[index])
            }
            cause => eprintln!("{name}: {cause}"),
        }
    }
    Ok(ExitCode::from(if ctrl_c.is_cancelled() { 130 } else { u8::from(!failures.is_empty()) }))
}

/// Runs `command` in a group of its own, so that killing it also ends what it has started.
fn run(name: &str, command: &str, ctx: &JobContext) -> anyhow::Result<()> {
    eprintln!("{name}: {command}");
    let mut shell = process::StdCommandWrap::with_new("sh", |sh| {
        _ = sh.args(["-c", command]).stdin(Stdio::null())
    });
    #[cfg(unix)]
    shell.wrap(process::ProcessGroup::leader());
    #[cfg(windows)]
    shell.wrap(process::JobObject);
    let mut child = shell.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            anyhow::ensure!(status.success(), status);
            return Ok(());
        }
        // The sleep ends at once on Ctrl-C, on the timeout, or when another failure stops the batch.
        if let Err(stopped) = ctx.sleep(Duration::from_millis(10)) {
            child.kill()?;
            return Err(stopped.into());
        }
    }
}
