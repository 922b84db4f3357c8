use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::tempdir;

use super::scripted::{self, Server};
use super::*;

fn files(root: &Path) -> Vec<PathBuf> {
    fs::read_dir(root.join("downloads")).unwrap().map(|file| file.unwrap().path()).collect()
}

fn contents(root: &Path) -> Vec<String> {
    let mut contents: Vec<_> =
        files(root).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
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
    assert_eq!(failures[0], format!("job 3 ({at}/missing/x) failed: 404 Not Found"));
    assert!(
        failures[1].contains("after 4 attempts") && failures[2].starts_with("job 5 (%) failed: "),
        "{stderr}"
    );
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
    assert!(status == 1 && stderr.contains("after 4 attempts"), "{stderr}");
}

#[test]
fn ctrl_c_does_not_wait_for_a_silent_server() {
    let (root, server) = (tempdir().unwrap(), Server::new());
    let child = download(root.path(), &server.url("x")).spawn().unwrap();
    let _request = server.accept();
    press_ctrl_c(&child);
    assert_eq!((finish(child).0, contents(root.path()).len()), (130, 0));
}

#[test]
fn a_file_is_saved_as_it_was_served() {
    let (root, server) = (tempdir().unwrap(), Server::new());
    let child = download(root.path(), &server.url("x.tar.gz")).spawn().unwrap();
    server.accept().send(scripted::gzipped());
    assert_eq!(finish(child).0, 0);
    assert_eq!(fs::read(&files(root.path())[0]).unwrap(), scripted::GZIP);
}

#[test]
fn a_status_that_will_not_change_fails_without_a_retry() {
    for head in scripted::NOT_THE_FILE.into_iter().chain(["501 Not Implemented"]) {
        let (root, server) = (tempdir().unwrap(), Server::new());
        let child = download(root.path(), &server.url("x")).spawn().unwrap();
        server.accept().respond(head, "");
        let (status, _, stderr) = finish(child);
        assert_eq!((status, stderr), (1, format!("job 0 ({}) failed: {head}\n", server.url("x"))));
        assert!(files(root.path()).is_empty());
    }
}

#[test]
fn a_body_that_breaks_off_is_fetched_again() {
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nwhole\r\n0\r\n\r\n";
    let body = chunked.find("5\r\n").unwrap();
    for cut in body..chunked.rfind("0\r\n").unwrap() {
        let (root, server) = (tempdir().unwrap(), Server::new());
        let child = download(root.path(), &server.url("x")).spawn().unwrap();
        server.accept().send(&chunked[..cut]);
        server.accept().send(chunked);
        assert_eq!((finish(child).0, contents(root.path())), (0, vec!["whole".into()]));
    }
}

#[test]
fn a_body_without_a_length_is_whole_after_a_close_but_not_after_a_reset() {
    let (root, server) = (tempdir().unwrap(), Server::new());
    let child = download(root.path(), &server.url("x")).spawn().unwrap();
    server.accept().send_and_reset("HTTP/1.1 200 OK\r\n\r\nwho");
    server.accept().send("HTTP/1.1 200 OK\r\n\r\nwhole");
    assert_eq!((finish(child).0, contents(root.path())), (0, vec!["whole".into()]));
}

#[test]
fn retry_after_holds_the_whole_host_in_seconds_or_by_the_servers_own_clock() {
    let dates = "Sun, 06 Nov 1994 08:49:39 GMT\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT";
    for retry_after in ["2", dates] {
        let (root, server) = (tempdir().unwrap(), Server::new());
        let list = ["a", "b", "c"].map(|path| server.url(path)).join("\n");
        let child = download(root.path(), &list).arg("--per-host=1").spawn().unwrap();
        let (request, refused) = (server.accept(), Instant::now());
        request.respond(&format!("503 Busy\r\nRetry-After: {retry_after}"), "");
        for _ in 0..3 {
            server.accept().respond("200 OK", "");
            assert!(refused.elapsed() >= Duration::from_secs(2));
        }
        assert_eq!(finish(child).0, 0);
    }
}

#[test]
fn a_held_host_does_not_hold_another() {
    let (root, held, other) = (tempdir().unwrap(), Server::new(), Server::new());
    let list = [held.url("a"), held.url("b"), other.url("a"), other.url("b")].join("\n");
    let child = download(root.path(), &list).arg("--per-host=1").spawn().unwrap();
    held.accept().respond("429 Too Many Requests\r\nRetry-After: 600", "");
    (0..2).for_each(|_| other.accept().respond("200 OK", ""));
    wait_until(|| files(root.path()).iter().filter(|path| path.extension().is_none()).count() == 2);
    press_ctrl_c(&child);
    assert_eq!(finish(child).0, 130);
    assert!(held.is_idle());
}

#[test]
fn a_host_that_asks_for_a_day_is_given_up() {
    let (root, server) = (tempdir().unwrap(), Server::new());
    let list = ["a", "b"].map(|path| server.url(path)).join("\n");
    let child = download(root.path(), &list).arg("--per-host=1").spawn().unwrap();
    server.accept().respond("429 Too Many Requests\r\nRetry-After: 86400", "");
    let (status, stdout, stderr) = finish(child);
    assert_eq!((status, stdout.as_str()), (1, "0 fetched, 0 already there, 2 failed\n"));
    assert!(stderr.contains("for 86400s") && stderr.contains("not requested"), "{stderr}");
    assert!(server.is_idle());
}

/// Starts a download that stays in the middle of its body for as long as the request is kept.
fn slow_transfer(root: &Path, server: &Server) -> (Child, scripted::Request) {
    let child = download(root, &server.url("slow")).spawn().unwrap();
    let mut request = server.accept();
    request.send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwho");
    wait_until(|| contents(root) == ["who"]);
    (child, request)
}

#[test]
fn a_rerun_clears_what_ctrl_c_has_left() {
    let (root, server) = (tempdir().unwrap(), Server::new());
    let (child, _request) = slow_transfer(root.path(), &server);
    press_ctrl_c(&child);
    assert_eq!(finish(child).0, 130);
    fs::write(root.path().join("downloads/mine.part"), "mine").unwrap();
    assert_eq!(run(&mut download(root.path(), "")).0, 0);
    assert_eq!(contents(root.path()), ["mine"]);
}

#[test]
fn a_second_run_leaves_a_running_transfer_alone() {
    let (root, server) = (tempdir().unwrap(), Server::new());
    let (child, mut request) = slow_transfer(root.path(), &server);
    assert_eq!(run(&mut download(root.path(), "")).0, 0);
    request.send("le");
    assert_eq!((finish(child).0, contents(root.path())), (0, vec!["whole".into()]));
}

#[test]
fn names_are_readable_and_stay_in_the_directory() {
    let (root, at, long) = (tempdir().unwrap(), server(), "語".repeat(100));
    let paths = ["a%20b.txt?q=1", "日本語.pdf", "%E6%97%A5.pdf", "..%2F..%2Fup%00", &long];
    let list = paths.map(|path| format!("{at}/good/{path}\n")).concat();
    assert_eq!(run(&mut download(root.path(), &list)).0, 0);
    let name = |path: PathBuf| path.file_name().unwrap().to_str().unwrap()[17..].to_owned();
    let mut names: Vec<_> = files(root.path()).into_iter().map(name).collect();
    names.sort();
    assert_eq!(names, ["....up", "a b.txt", "日.pdf", "日本語.pdf", &"語".repeat(79)]);
}
