//! Filters JSON Lines from standard input to standard output: in order, in constant memory, and
//! without delay when the input trickles.
//!
//! ```text
//! tail -f events.jsonl | cargo run --release --example lines -- /user/name
//! ```

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::process::ExitCode;
use std::task::Poll;
use std::time::Duration;

use clap::Parser;
use serde_json::Value;
use workcrew::Pool;

/// Prints one value from each record of JSON Lines. Records that lack it are left out.
#[derive(Parser)]
struct Args {
    /// A JSON pointer, such as /user/name. The default is the whole record.
    #[arg(default_value = "", hide_default_value = true)]
    pointer: String,
}

fn main() -> anyhow::Result<ExitCode> {
    let Args { pointer } = Args::parse();
    anyhow::ensure!(
        pointer.is_empty() || pointer.starts_with('/'),
        "the pointer must start with a slash: /{pointer}"
    );
    match filter(pointer) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        other => Ok(other?),
    }
}

fn filter(pointer: String) -> io::Result<ExitCode> {
    let pool = Pool::default();
    let input = BufReader::new(io::stdin()).split(b'\n');
    let mut records =
        pool.try_batch(input, move |line, _| line.map(|line| select(&line, &pointer))).stream();

    let (mut output, mut status) = (BufWriter::new(io::stdout().lock()), ExitCode::SUCCESS);
    for number in 1_u64.. {
        // Output is buffered while results keep coming, and flushed before any wait.
        let next = match records.next_timeout(Duration::ZERO) {
            Poll::Ready(next) => next,
            Poll::Pending => output.flush().map(|()| records.next())?,
        };
        let Some(outcome) = next else { break };
        match outcome? {
            Ok(Some(value)) => writeln!(output, "{value}")?,
            Ok(None) => {}
            Err(error) => {
                status = ExitCode::FAILURE;
                let reason = error.to_string().replace(" at line 1 column ", " at column ");
                eprintln!("lines: line {number}: {reason}");
            }
        }
    }
    output.flush().map(|()| status)
}

fn select(line: &[u8], pointer: &str) -> serde_json::Result<Option<String>> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    Ok(serde_json::from_slice::<Value>(line)?.pointer(pointer).map(Value::to_string))
}
