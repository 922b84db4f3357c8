use std::fs;
use std::os::unix::process::CommandExt;
use std::time::Instant;

use nix::sys::signal::killpg;
use tempfile::{TempDir, tempdir};

use super::*;

/// Logs its item to `calls`. It sticks on an item with a file `stuck-ITEM`, and fails on `bad-ITEM`.
const SCRIPT: &str =
    r#"echo $1 >> calls; [ ! -e stuck-$1 ] || sleep 3600; [ ! -e bad-$1 ] && echo "$0 $1""#;

fn directory(list: &str) -> TempDir {
    let root = tempdir().unwrap();
    fs::write(root.path().join("list"), list).unwrap();
    root
}

/// Prints `word` and the item, for each item.
fn resume(root: &TempDir, options: &[&str], word: &str) -> Command {
    let mut command = example("resume");
    command.arg("list").args(options).args(["--", "sh", "-c", SCRIPT, word]).current_dir(root);
    command
}

/// The items that were run, sorted.
fn calls(root: &TempDir) -> String {
    let calls = fs::read_to_string(root.path().join("calls")).unwrap_or_default();
    let mut calls: Vec<_> = calls.lines().collect();
    calls.sort();
    calls.concat()
}

#[test]
fn a_killed_run_is_finished_by_the_next_with_nothing_done_twice() {
    let root = directory("a\nb\nc\nd\ne\n");
    let stuck = ["stuck-b", "stuck-d"].map(|name| root.path().join(name));
    stuck.iter().for_each(|path| fs::write(path, "").unwrap());
    let mut child = resume(&root, &["--jobs=2"], "did").process_group(0).spawn().unwrap();
    // With `b` on one worker, `d` starts only after `c` has ended on the other. `c` is not printed.
    wait_until(|| calls(&root) == "abcd");
    killpg(pid(&child), Signal::SIGKILL).unwrap();
    child.wait().unwrap();

    stuck.iter().for_each(|path| fs::remove_file(path).unwrap());
    for _ in 0..2 {
        let all = "did a\ndid b\ndid c\ndid d\ndid e\n";
        assert_eq!(run(&mut resume(&root, &[], "did")), (0, all.into(), String::new()));
        assert_eq!(calls(&root), "abbcdde");
    }
}

#[test]
fn a_failure_is_named_and_only_it_runs_again() {
    let root = directory("\u{feff}a\r\n\r\n b \r\na\r\nc");
    fs::write(root.path().join("bad-b"), "").unwrap();
    let failed = (1, "did a\ndid c\n".into(), "job 1 (b) failed: exit status: 1\n".into());
    assert_eq!(run(&mut resume(&root, &[], "did")), failed);
    fs::remove_file(root.path().join("bad-b")).unwrap();
    assert_eq!(run(&mut resume(&root, &[], "did")).1, "did a\ndid b\ndid c\n");
    assert_eq!(calls(&root), "abbc");
}

#[test]
fn another_command_does_not_get_the_stored_outputs() {
    let root = directory("a");
    assert_eq!(run(&mut resume(&root, &[], "one")).1, "one a\n");
    assert_eq!(run(&mut resume(&root, &[], "two")).1, "two a\n");
}

#[test]
fn commands_start_no_faster_than_the_rate() {
    let root = directory("a\nb\nc");
    let (mut command, start) = (resume(&root, &["--rate=2"], "did"), Instant::now());
    assert_eq!(run(&mut command).0, 0);
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[test]
fn a_file_that_is_no_journal_is_left_alone() {
    let root = directory("a\n");
    let (status, _, stderr) = run(&mut resume(&root, &["--journal=list"], "did"));
    assert!(status == 1 && stderr.contains("\"list\""), "{stderr}");
    assert_eq!(fs::read_to_string(root.path().join("list")).unwrap(), "a\n");
}
