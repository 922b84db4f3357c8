//! Prints the SHA-256 of every file under the given paths, as `sha256sum -c` reads it.
//!
//! ```text
//! cargo run --release --example checksum -- PATH...
//! ```

#[path = "../support"]
mod support {
    pub(crate) mod output;
    pub(crate) mod signals;
}

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use support::{output, signals};
use walkdir::{DirEntry, WalkDir};
use workcrew::{JobContext, Pool};

/// Prints the SHA-256 of every file under the given paths, in sorted order.
#[derive(Parser)]
struct Args {
    /// Files, pipes and directories. Inside a directory only regular files are read.
    #[arg(required = true)]
    paths: Vec<PathBuf>,
}

fn main() -> anyhow::Result<ExitCode> {
    let files = Args::parse().paths.into_iter().flat_map(files_under);
    let interrupt = signals::token(Duration::from_secs(1))?;
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_bar} {human_pos} files, {elapsed}")?);

    let pool = Pool::default();
    let lines = pool
        .try_batch_with(
            files,
            || vec![0; 128 << 10],
            |buffer, path, ctx| {
                let path = path?;
                let digest = hash(&path, buffer, ctx).with_context(|| format!("{path:?}"))?;
                anyhow::Ok(line(&digest, &path))
            },
        )
        .cancel_on(&interrupt)
        .progress_bar(bar.clone())
        .stream();

    let succeeded = output::print(lines, |to, bytes| bar.suspend(|| to.write_all(bytes)));
    bar.finish_and_clear();
    Ok(signals::status(&interrupt, succeeded?))
}

/// `root` itself, whatever kind of file it is, or the regular files under it.
fn files_under(root: PathBuf) -> impl Iterator<Item = anyhow::Result<PathBuf>> {
    let wanted = |e: &DirEntry| e.file_type().is_file() || (e.depth() == 0 && !e.path().is_dir());
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    entries.filter_map(move |entry| match entry {
        Ok(entry) => wanted(&entry).then(|| Ok(entry.into_path())),
        Err(error) => Some(Err(match (error.path(), error.io_error()) {
            (Some(path), Some(reason)) => anyhow!("{path:?}: {reason}"),
            _ => error.into(),
        })),
    })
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
