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
    assert!(stderr.lines().next().unwrap().ends_with("404"), "{stderr}");
}
