//! Filters JSON Lines from standard input to standard output: in order, in constant memory, and
//! without delay when the input trickles.
//!
//! ```text
//! tail -f events.jsonl | cargo run --release --example lines -- /user/name
//! ```

mod support {
    pub(crate) mod output;
}

use std::io::{self, BufRead, BufReader, Read};
use std::iter;
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use clap::Parser;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;
use support::output;
use workcrew::Pool;

/// Prints one value from each record of JSON Lines. Records that lack it are left out.
#[derive(Parser)]
struct Args {
    /// A JSON pointer, such as /user/name. The default is the whole record.
    #[arg(default_value = "", hide_default_value = true)]
    pointer: String,
    /// Stop at a line that is longer than this.
    #[arg(long, default_value_t = 16, value_name = "MiB")]
    max_line: u32,
}

fn main() -> anyhow::Result<ExitCode> {
    let Args { pointer, max_line } = Args::parse();
    ensure!(
        pointer.is_empty() || pointer.starts_with('/'),
        "the pointer must start with a slash: /{pointer}"
    );
    let pool = Pool::default();
    let values = pool
        .try_batch(lines(decoded_stdin()?, max_line), move |line, ctx| {
            let value = line.and_then(|line| select(&line, &pointer));
            value.with_context(|| format!("line {}", ctx.index() + 1))
        })
        .stream();
    let succeeded = output::print(values, |to, bytes| to.write_all(bytes))?;
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Standard input as UTF-8, without its byte-order mark.
fn decoded_stdin() -> io::Result<Box<dyn BufRead + Send>> {
    let mut stdin = BufReader::new(io::stdin());
    // The decoder waits for three bytes, and a first record may have only two.
    if stdin.fill_buf()?.first().is_none_or(u8::is_ascii) {
        return Ok(Box::new(stdin));
    }
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stdin);
    Ok(Box::new(BufReader::new(decoder)))
}

/// The lines of `input`. They end after a failed read or a line of more than `max_mib`.
fn lines(input: impl BufRead, max_mib: u32) -> impl Iterator<Item = anyhow::Result<Vec<u8>>> {
    let (mut input, max_bytes) = (Some(input), u64::from(max_mib) << 20);
    iter::from_fn(move || {
        let line = input.as_mut()?.take(max_bytes + 1).split(b'\n').next()?;
        let line = line.map_err(Into::into).and_then(|line| {
            ensure!(line.len() as u64 <= max_bytes, "longer than {max_mib} MiB; see --max-line");
            Ok(line)
        });
        Some(line.inspect_err(|_| input = None))
    })
}

/// The output for one line: the value and a newline, or nothing.
fn select(line: &[u8], pointer: &str) -> anyhow::Result<Vec<u8>> {
    // Files that were joined with `cat` keep their byte-order marks.
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if line.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    let record: Value = serde_json::from_slice(line)
        .map_err(|error| anyhow!(error.to_string().replace(" at line 1 column ", " at column ")))?;
    Ok(record.pointer(pointer).map(|value| format!("{value}\n").into()).unwrap_or_default())
}
