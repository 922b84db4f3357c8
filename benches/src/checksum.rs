//! The `checksum` example, beside the same program on rayon. The CPU time of these child processes
//! is not counted.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use crate::table::Table;

const SMALL_FILES: usize = 10_000;

fn run(program: &str, root: &Path) -> String {
    let output = Command::new(program).arg(root).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

fn tree(huge_files: usize) -> io::Result<TempDir> {
    let (root, mut random) = (tempfile::tempdir()?, fastrand::Rng::with_seed(1));
    for n in 0..SMALL_FILES + huge_files {
        let directory = root.path().join(random.usize(..200).to_string());
        let size = if n < SMALL_FILES { random.usize(..16 << 10) } else { 64 << 20 };
        fs::create_dir_all(&directory)?;
        fs::write(directory.join(n.to_string()), vec![n as u8; size])?;
    }
    Ok(root)
}

pub fn rows(table: &mut Table) {
    for (name, huge_files) in [("small files", 0), ("four huge among them", 4)] {
        table.row(format!("`checksum`, {name}"), |rounds| {
            let root = tree(huge_files).expect("room for the files");
            rounds
                .race(SMALL_FILES + huge_files)
                .target(0.97)
                .ours(|| run(env!("CARGO_BIN_EXE_checksum"), root.path()))
                .peer("rayon", || run(env!("CARGO_BIN_EXE_checksum-rayon"), root.path()))
                .run()
        });
    }
}
