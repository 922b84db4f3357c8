//! The `checksum` example as it is usually written with rayon: walk, hash, then print. It has no
//! progress, cancellation or bound on memory.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

fn line(buffer: &mut [u8], path: &PathBuf) -> io::Result<String> {
    let (mut file, mut hasher) = (File::open(path)?, Sha256::new());
    while let read @ 1.. = file.read(buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(format!("{:x}  {}\n", hasher.finalize(), path.display()))
}

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for entry in std::env::args_os().skip(1).flat_map(|root| WalkDir::new(root).sort_by_file_name())
    {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    let lines = files
        .par_iter()
        .with_max_len(16)
        .map_init(|| vec![0; 128 << 10], |buffer, path| line(buffer, path));
    io::stdout().write_all(lines.collect::<io::Result<String>>()?.as_bytes())
}
