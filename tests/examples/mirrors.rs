use super::scripted::{self, Server};
use super::*;

fn ask(kinds: &[&str]) -> (i32, String, String) {
    let at = server();
    run(example("mirrors").args(kinds.iter().map(|kind| format!("{at}/{kind}/x"))))
}

#[test]
fn the_first_whole_answer_wins() {
    assert_eq!(
        ask(&["stuck", "missing", "broken", "good"]),
        (0, "this is /good/x\n".into(), String::new())
    );
}

#[test]
fn every_failure_is_listed_when_none_succeeds() {
    let (status, stdout, stderr) = ask(&["missing", "broken"]);
    assert_eq!((status, stdout.as_str(), stderr.lines().count()), (1, "", 2));
    assert!(
        stderr.lines().next().unwrap().ends_with("/missing/x) failed: 404 Not Found"),
        "{stderr}"
    );
}

#[test]
fn the_file_is_printed_as_it_was_served() {
    let server = Server::new();
    let child = example("mirrors").arg(server.url("x.tar.gz")).spawn().unwrap();
    server.accept().send(scripted::gzipped());
    let _watch = watch();
    assert_eq!(child.wait_with_output().unwrap().stdout, scripted::GZIP);
}

#[test]
fn a_success_that_is_not_the_file_is_a_failure() {
    for head in scripted::NOT_THE_FILE {
        let server = Server::new();
        let child = example("mirrors").arg(server.url("x")).spawn().unwrap();
        server.accept().respond(head, "");
        assert_eq!(
            finish(child),
            (1, String::new(), format!("job 0 ({}) failed: {head}\n", server.url("x")))
        );
    }
}

#[test]
fn a_body_without_a_length_is_not_whole_after_a_reset() {
    let server = Server::new();
    let child = example("mirrors").arg(server.url("x")).spawn().unwrap();
    server.accept().send_and_reset("HTTP/1.1 200 OK\r\n\r\nwho");
    let (status, stdout, stderr) = finish(child);
    assert!(status == 1 && stdout.is_empty() && stderr.contains("reset"), "{stderr}");
}
