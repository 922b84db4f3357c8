use std::fs;
use std::net::TcpListener;
use std::path::Path;

use tempfile::tempdir;

use super::*;

fn contents(root: &Path) -> Vec<String> {
    let files = fs::read_dir(root.join("downloads")).unwrap();
    let mut contents: Vec<_> =
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    contents.sort();
    contents
}

fn download(root: &Path, list: &str) -> Command {
    fs::write(root.join("list"), list).unwrap();
    let mut command = example("download");
    command.arg("list").current_dir(root);
    command
}

/// The usual backoff would use up all attempts before a busy path is ready.
#[test]
fn the_demo_gets_every_file_by_honouring_retry_after() {
    let root = tempdir().unwrap();
    let (status, stdout, stderr) =
        run(example("download").args(["--demo", "--rate=1000"]).current_dir(&root));
    assert_eq!(
        (status, stdout.as_str(), stderr.as_str()),
        (0, "12 fetched, 0 already there, 0 failed\n", "")
    );
    assert_eq!(contents(root.path()).len(), 12);
}

#[test]
fn failures_are_listed_and_leave_no_file_and_a_second_run_skips_the_rest() {
    let (root, at) = (tempdir().unwrap(), server());
    let list = format!(
        "\u{feff}{at}/good/x\r\n\r\n  {at}/cut/x \r\n# note\r\n{at}/good/a b\r\n{at}/good/x\r\n\
         {at}/missing/x\r\n{at}/broken/x\r\n%"
    );
    let (status, stdout, stderr) = run(&mut download(root.path(), &list));
    assert_eq!((status, stdout.as_str()), (1, "3 fetched, 0 already there, 3 failed\n"));
    let failures: Vec<_> = stderr.lines().collect();
    assert_eq!(failures[0], format!("{at}/missing/x: 404 Not Found (attempt 1)"));
    assert!(failures[1].ends_with("(attempt 4)") && failures[2].starts_with("%: "), "{stderr}");
    assert_eq!(
        contents(root.path()),
        ["this is /cut/x\n", "this is /good/a%20b\n", "this is /good/x\n"]
    );
    assert_eq!(run(&mut download(root.path(), &list)).1, "0 fetched, 3 already there, 3 failed\n");
}

#[test]
fn a_silent_server_times_out() {
    let root = tempdir().unwrap();
    let (status, _, stderr) =
        run(download(root.path(), &format!("{}/stuck/x", server())).arg("--timeout=0.05"));
    assert!(status == 1 && stderr.ends_with("(attempt 4)\n"), "{stderr}");
}

#[test]
fn ctrl_c_does_not_wait_for_a_silent_server() {
    let (root, listener) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let child = download(root.path(), &format!("http://{}/x", listener.local_addr().unwrap()))
        .spawn()
        .unwrap();
    let _watch = watch();
    let _connection = listener.accept().unwrap();
    press_ctrl_c(&child);
    assert_eq!((finish(child).0, contents(root.path()).len()), (130, 0));
}
