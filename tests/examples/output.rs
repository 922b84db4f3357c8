//! Output that cannot be written is a failure, and never a panic.

use std::fs::{self, File};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use tempfile::tempdir;

use super::*;

/// Fails every write as a closed pipe does. A pipe's other end could live on for a moment, in a
/// process that another test is starting.
pub(crate) fn closed() -> Stdio {
    let (writer, _) = UnixStream::pair().unwrap();
    writer.shutdown(Shutdown::Write).unwrap();
    OwnedFd::from(writer).into()
}

/// Only Linux has a device that is always full.
fn full() -> Vec<fn() -> Stdio> {
    let open = || File::options().write(true).open("/dev/full").unwrap().into();
    if cfg!(target_os = "linux") { vec![open] } else { Vec::new() }
}

/// The status of an example, in a directory where `input`, its standard input, holds `input`.
fn status(args: &[&str], input: &str, stdout: Stdio, stderr: Stdio) -> i32 {
    let root = tempdir().unwrap();
    fs::write(root.path().join("input"), input).unwrap();
    let mut command = example(args[0]);
    command.args(&args[1..]).current_dir(&root).stdout(stdout).stderr(stderr);
    run(command.stdin(File::open(root.path().join("input")).unwrap())).0
}

#[test]
fn a_broken_standard_output_is_a_failure() {
    // With no newline, the body stays in the buffer until it is flushed.
    let site = support::server::start(|_| Some(support::server::response("200 OK", "x"))).unwrap();
    let filters: [(&[&str], _); 2] = [(&["checksum", "input"], ""), (&["lines"], "1")];
    let others: [(&[&str], _); 5] = [
        (&["background", "10"], ""),
        (&["download", "input"], ""),
        (&["links", &site], ""),
        (&["mirrors", &site], ""),
        (&["resume", "input", "--", "printf"], "x"),
    ];
    // A filter's reader may leave early, which their own tests cover.
    for (cases, outputs) in [(&filters[..], full()), (&others, full()), (&others, vec![closed])] {
        for (args, input) in cases {
            assert_eq!(status(args, input, Stdio::null(), Stdio::null()), 0, "{args:?}");
            for stdout in &outputs {
                assert_eq!(status(args, input, stdout(), Stdio::null()), 1, "{args:?}");
            }
        }
    }
}

#[test]
fn a_broken_standard_error_is_a_failure() {
    let cases: [(&[&str], _); 7] = [
        (&["build", "input"], "a = { run = 'true' }"),
        (&["checksum", "missing"], ""),
        (&["download", "input"], "%"),
        (&["lines"], "{oops"),
        (&["links", "--demo", "--max-urls=1"], ""),
        (&["mirrors", "%"], ""),
        (&["resume", "input", "--", "false"], "x"),
    ];
    for (args, input) in cases {
        for stderr in full().into_iter().chain([closed as _]) {
            assert_eq!(status(args, input, Stdio::null(), stderr()), 1, "{args:?}");
        }
    }
}
