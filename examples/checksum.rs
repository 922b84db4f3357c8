//! Prints the SHA-256 of every regular file under the given paths, as `sha256sum -c` reads it.
//!
//! ```text
//! cargo run --release --example checksum -- PATH...
//! ```

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::task::Poll;
use std::time::Duration;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};
use workcrew::{CancelToken, JobContext, Pool, Stream};

/// Prints the SHA-256 of every regular file under the given paths, in sorted order.
#[derive(Parser)]
struct Args {
    /// Files and directories. Links inside a directory are not followed.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
}

fn main() -> anyhow::Result<ExitCode> {
    let files = Args::parse().paths.into_iter().flat_map(files_under);
    let ctrl_c = CancelToken::new();
    let on_ctrl_c = ctrl_c.clone();
    ctrlc::set_handler(move || on_ctrl_c.cancel())?;
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_bar} {human_pos} files, {elapsed}")?);
    let shown = bar.clone();

    let pool = Pool::default();
    let lines = pool
        .try_batch_with(
            files,
            || vec![0; 128 << 10],
            |buffer, file, ctx| {
                let path = file?.into_path();
                let digest = hash(&path, buffer, ctx);
                anyhow::Ok(line(&digest.map_err(|e| anyhow::anyhow!("{path:?}: {e}"))?, &path))
            },
        )
        // Lines are small, so the other workers may run far ahead of one huge file.
        .window(100_000)
        .cancel_on(&ctrl_c)
        .on_progress(move |progress| {
            progress.total.inspect(|&total| shown.set_length(total as u64));
            shown.set_position(progress.finished as u64);
        })
        .stream();

    let mut status = ExitCode::SUCCESS;
    let printed = print(lines, &bar, &ctrl_c, &mut status);
    bar.finish_and_clear();
    match printed {
        _ if ctrl_c.is_cancelled() => Ok(ExitCode::from(130)),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(status),
    }
}

fn print(
    mut lines: Stream<Vec<u8>, anyhow::Error>,
    bar: &ProgressBar,
    ctrl_c: &CancelToken,
    status: &mut ExitCode,
) -> io::Result<()> {
    let mut output = Vec::new();
    loop {
        // Lines are written together while they keep coming, and before any longer wait.
        let ready = lines.next_timeout(Duration::from_millis(10));
        if !matches!(ready, Poll::Ready(Some(Ok(_)))) || output.len() > 32 << 10 {
            bar.suspend(|| io::stdout().write_all(&output))?;
            output.clear();
        }
        match if let Poll::Ready(next) = ready { next } else { lines.next() } {
            Some(Ok(line)) => output.extend(line),
            Some(Err(failure)) if !ctrl_c.is_cancelled() => {
                *status = ExitCode::FAILURE;
                bar.suspend(|| writeln!(io::stderr(), "checksum: {}", failure.cause()))?;
            }
            _ => return Ok(()),
        }
    }
}

fn files_under(root: PathBuf) -> impl Iterator<Item = anyhow::Result<DirEntry>> {
    let is_file = |e: &DirEntry| e.file_type().is_file() || (e.depth() == 0 && e.path().is_file());
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    // The message of a walk's error names the path and includes its source.
    entries
        .filter(move |entry| entry.as_ref().map_or(true, is_file))
        .map(|entry| entry.map_err(|e| anyhow::anyhow!("{e}")))
}

fn hash(path: &Path, buffer: &mut [u8], ctx: &JobContext) -> io::Result<String> {
    let (mut file, mut hasher) = (File::open(path)?, Sha256::new());
    loop {
        ctx.check()?; // Ctrl-C takes effect inside a large file too.
        match file.read(buffer)? {
            0 => return Ok(format!("{:x}", hasher.finalize())),
            read => hasher.update(&buffer[..read]),
        }
    }
}

/// A line that starts with a backslash has an escaped name. A bare `-` would mean standard input.
fn line(digest: &str, path: &Path) -> Vec<u8> {
    let name = if path == Path::new("-") { b"./-" } else { path.as_os_str().as_encoded_bytes() };
    let mut line = format!("{digest}  ").into_bytes();
    for &byte in name {
        match byte {
            b'\\' => line.extend(br"\\"),
            b'\n' => line.extend(br"\n"),
            b'\r' => line.extend(br"\r"),
            _ => line.push(byte),
        }
    }
    if line.contains(&b'\\') {
        line.insert(0, b'\\');
    }
    line.push(b'\n');
    line
}
