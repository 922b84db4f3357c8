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

mod support {
    pub(crate) mod signals;
    pub(crate) mod text;
}

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use process_wrap::std::{self as process, StdChildWrapper};
use serde::Deserialize;
use support::{signals, text};
use workcrew::{Cause, JobContext, Pool};

/// How long a command has to clean up, between being asked to end and being killed.
const GRACE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(10);

/// Runs the commands of a TOML task file with `sh -e`, in dependency order.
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
    /// Seconds after which a command is stopped.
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
    let steps: BTreeMap<String, Step> = toml::from_str(&text::read(&args.file)?)?;
    let names: Vec<&String> = steps.keys().collect();
    let interrupt = signals::token(3 * GRACE)?;
    // `all` would also stop at a failure, but would not say which other commands it cut short.
    let stop = interrupt.child();

    let pool = Pool::builder().workers(args.jobs).build()?;
    let outcomes = pool
        .try_batch(&steps, |(name, step), ctx| {
            let result = run(name, &step.run, ctx);
            if result.is_err() && !args.keep_going {
                stop.cancel();
            }
            result
        })
        .dependencies(|&(name, _)| name, |&(_, step)| &step.needs)?
        .timeout(Duration::try_from_secs_f64(args.timeout).context("--timeout")?)
        .cancel_on(&stop)
        .all_settled();

    for failure in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        let reason = match failure.cause() {
            Cause::Cancelled if failure.attempts() == 0 => continue,
            Cause::Cancelled => "stopped before it finished".to_owned(),
            &Cause::DependencyFailed { index } => format!("skipped, it needs {}", names[index]),
            cause => cause.to_string(),
        };
        writeln!(io::stderr(), "{}: {reason}", names[failure.index()])?;
    }
    Ok(signals::status(&interrupt, outcomes.iter().all(Result::is_ok)))
}

/// Runs `command` in a group of its own, so that stopping it also stops what it has started.
fn run(name: &str, command: &str, ctx: &JobContext) -> anyhow::Result<()> {
    writeln!(io::stderr(), "{name}: {}", command.trim_end())?;
    let mut shell = process::StdCommandWrap::with_new("sh", |sh| {
        _ = sh.args(["-e", "-c", command]).stdin(Stdio::null())
    });
    #[cfg(unix)]
    shell.wrap(process::ProcessGroup::leader());
    #[cfg(windows)]
    shell.wrap(process::JobObject);
    let mut group = shell.spawn()?;
    loop {
        if let Some(status) = group.try_wait()? {
            anyhow::ensure!(status.success(), status);
            return Ok(());
        }
        // The sleep ends at once on a signal, on the timeout, or when another command fails.
        if let Err(stopped) = ctx.sleep(POLL) {
            if !ends_when_asked(&mut *group) {
                group.kill()?;
            }
            return Err(stopped.into());
        }
    }
}

/// Sends `SIGTERM`, and returns whether the whole group has ended within [`GRACE`].
#[cfg(unix)]
fn ends_when_asked(group: &mut dyn StdChildWrapper) -> bool {
    _ = group.signal(libc::SIGTERM);
    (0..GRACE.as_millis() / POLL.as_millis()).any(|_| {
        std::thread::sleep(POLL);
        // `SIGCONT` wakes a suspended process, and fails once the shell's children have gone too.
        _ = group.try_wait();
        group.signal(libc::SIGCONT).is_err()
    })
}

/// Windows has no such request.
#[cfg(windows)]
fn ends_when_asked(_: &mut dyn StdChildWrapper) -> bool {
    false
}
