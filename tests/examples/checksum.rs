use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use tempfile::tempdir;

use super::*;

const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#[test]
#[cfg(target_os = "linux")]
fn the_output_is_that_of_sha256sum_whatever_the_names() {
    let root = tempdir().unwrap();
    let names: [&[u8]; 7] = [
        b"d/ space ",
        b"d/back\\slash",
        b"d/cr\r",
        b"d/e/deep",
        b"d/e-",
        b"d/new\nline",
        b"d/\xff",
    ];
    let names = names.map(OsStr::from_bytes);
    fs::create_dir_all(root.path().join("d/e")).unwrap();
    for (n, name) in names.iter().enumerate() {
        fs::write(root.path().join(name), vec![7; n * 100_000]).unwrap();
    }
    symlink("e/deep", root.path().join("d/link")).unwrap();

    let _watch = watch();
    let ours = example("checksum").args(["d", "d/link"]).current_dir(&root).output().unwrap();
    let theirs =
        Command::new("sha256sum").args(names).arg("d/link").current_dir(&root).output().unwrap();
    assert_eq!(ours, theirs);
}

#[test]
fn a_missing_path_is_named_and_the_rest_go_on() {
    let root = tempdir().unwrap();
    fs::write(root.path().join("-"), "abc").unwrap();
    let (status, stdout, stderr) = run(example("checksum").args(["gone", "-"]).current_dir(&root));
    assert_eq!((status, stdout), (1, format!("{ABC}  ./-\n")));
    assert!(stderr.contains("gone") && stderr.lines().count() == 1, "{stderr}");
}

/// A small file, then a sparse one that would take hours.
fn endless_tree() -> tempfile::TempDir {
    let root = tempdir().unwrap();
    fs::write(root.path().join("a"), "abc").unwrap();
    File::create(root.path().join("b")).unwrap().set_len(1 << 40).unwrap();
    root
}

#[test]
fn ctrl_c_stops_it_inside_a_large_file() {
    let root = endless_tree();
    let mut child = example("checksum").arg(".").current_dir(&root).spawn().unwrap();
    assert_eq!(read_line(&mut child.stdout), format!("{ABC}  ./a"));
    press_ctrl_c(&child);
    assert_eq!(finish(child), (130, String::new(), String::new()));
}

/// Runs it on `first` and then on more lines than a pipe holds, so a write is sure to come after
/// the close.
fn with_closed_pipe(first: &str) -> (i32, String, String) {
    let (root, mut command) = (endless_tree(), example("checksum"));
    let mut child =
        command.arg(first).args(["a"; 5000]).arg("b").current_dir(&root).spawn().unwrap();
    drop(child.stdout.take());
    finish(child)
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    assert_eq!(with_closed_pipe("a"), (0, String::new(), String::new()));
}

#[test]
fn a_closed_pipe_does_not_hide_an_earlier_failure() {
    let (status, _, errors) = with_closed_pipe("missing");
    assert_eq!((status, errors.lines().count()), (1, 1));
}
