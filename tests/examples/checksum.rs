use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use nix::poll::{PollFd, PollFlags, poll};
use tempfile::tempdir;

use super::*;

const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const EMPTY: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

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
    assert_eq!(stderr, "checksum: \"gone\": No such file or directory (os error 2)\n");
}

#[test]
fn a_locked_folder_is_named_with_the_reason() {
    let root = tempdir().unwrap();
    let locked = root.path().join("locked");
    let set_mode =
        |path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    fs::create_dir(&locked).unwrap();
    set_mode(root.path(), 0o755);
    set_mode(&locked, 0o000);
    let mut command = example("checksum");
    if fs::read_dir(&locked).is_ok() {
        // No folder is locked to root, so another user runs a copy that it can reach.
        let copy = root.path().join("checksum");
        assert_eq!(run(Command::new("cp").arg(command.get_program()).arg(&copy)).0, 0);
        command = piped(Command::new(copy));
        command.uid(65534);
    }
    let (status, _, stderr) = run(command.arg("locked").current_dir(&root));
    set_mode(&locked, 0o755);
    assert_eq!((status, &*stderr), (1, "checksum: \"locked\": Permission denied (os error 13)\n"));
}

#[test]
fn a_pipe_a_fifo_and_a_device_are_hashed_when_they_are_named() {
    let root = tempdir().unwrap();
    assert_eq!(run(Command::new("mkfifo").arg("fifo").current_dir(&root)).0, 0);
    let paths = ["fifo", "/dev/stdin", "/dev/null", "."];
    let mut child = example("checksum").args(paths).current_dir(&root).spawn().unwrap();
    send(&mut child, b"abc");
    let _watch = watch();
    fs::write(root.path().join("fifo"), "abc").unwrap();
    let expected = format!("{ABC}  fifo\n{ABC}  /dev/stdin\n{EMPTY}  /dev/null\n");
    assert_eq!(finish(child), (0, expected, String::new()));
}

#[test]
fn the_other_workers_go_on_behind_a_file_that_takes_long() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return; // There is no other worker.
    }
    let root = tempdir().unwrap();
    fs::write(root.path().join("a"), "abc").unwrap();
    assert_eq!(run(Command::new("mkfifo").args(["first", "last"]).current_dir(&root)).0, 0);
    let paths = [vec!["first"], vec!["a"; 20_000], vec!["last"]].concat();
    let child = example("checksum").args(paths).current_dir(&root).spawn().unwrap();
    let _watch = watch();
    for fifo in ["last", "first"] {
        fs::write(root.path().join(fifo), "abc").unwrap();
    }
    let (status, stdout, _) = finish(child);
    assert_eq!((status, stdout.lines().count()), (0, 20_002));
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

#[test]
fn ctrl_c_ends_it_while_its_output_is_blocked() {
    let (root, (_unread, pipe)) = (endless_tree(), nix::unistd::pipe().unwrap());
    let mut command = example("checksum");
    command.args(vec!["a"; 50_000]).current_dir(&root).stdout(pipe.try_clone().unwrap());
    let child = command.spawn().unwrap();
    wait_until(|| poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLOUT)], 0_u8) == Ok(0));
    press_ctrl_c(&child);
    press_ctrl_c(&child);
    assert_eq!(finish(child).0, 130);
}

#[test]
fn the_clock_ticks_inside_a_large_file() {
    let (root, terminal) = (endless_tree(), nix::pty::openpty(None, None).unwrap());
    let mut command = example("checksum");
    command.arg("b").current_dir(&root).env("TERM", "xterm").stderr(terminal.slave);
    let child = command.spawn().unwrap();
    let _watch = watch();
    let mut screen = BufReader::new(File::from(terminal.master)).split(b's').map(Result::unwrap);
    // The "s" of "files" comes before the time, and that of the seconds after it.
    let seconds = |text: Vec<u8>| String::from_utf8(text).ok()?.strip_prefix(", ")?.parse().ok();
    assert!(screen.by_ref().filter_map(seconds).any(|seconds: u32| seconds >= 2));
    press_ctrl_c(&child);
    assert_eq!(finish(child).0, 130);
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
