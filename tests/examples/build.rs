use std::fs;

use tempfile::{TempDir, tempdir};

use super::*;

fn start(tasks: &str, options: &[&str]) -> (Child, TempDir) {
    let root = tempdir().unwrap();
    fs::write(root.path().join("tasks.toml"), tasks).unwrap();
    (example("build").arg("tasks.toml").args(options).current_dir(&root).spawn().unwrap(), root)
}

fn build(tasks: &str, options: &[&str]) -> (i32, String, String) {
    let (child, _root) = start(tasks, options);
    finish(child)
}

const FAILING: &str = r#"
a = { run = "exit 3" }
b = { run = "echo b", needs = ["a"] }
c = { run = "echo c" }
"#;

/// The grandchild holds the output pipe, so the test ends only if that is killed too.
const STUCK: &str = r#"a = { run = "sleep 3600 & echo started; wait" }"#;

#[test]
fn commands_run_in_dependency_order() {
    let tasks =
        "\u{feff}[a]\r\nrun = 'cat file'\r\nneeds = ['b']\r\n[b]\r\nrun = 'echo made > file'\r\n";
    let (status, stdout, _) = build(tasks, &[]);
    assert_eq!((status, stdout.as_str()), (0, "made\n"));
}

#[test]
fn a_failure_stops_the_build_unless_it_keeps_going() {
    let (status, stdout, stderr) = build(FAILING, &["--jobs=1"]);
    assert_eq!(
        (status, stdout.as_str(), stderr.as_str()),
        (1, "", "a: exit 3\na: exit status: 3\n")
    );
    let (status, stdout, stderr) = build(FAILING, &["--keep-going"]);
    assert_eq!((status, stdout.as_str()), (1, "c\n"));
    assert!(stderr.ends_with("a: exit status: 3\nb: skipped, it needs a\n"), "{stderr}");
}

#[test]
fn a_bad_file_is_explained_and_nothing_runs() {
    let cases = [
        ("a = { run = 'echo a', needs = ['a'] }", r#"dependency cycle: "a" -> "a""#),
        ("a = { run = 'echo a', needs = ['z'] }", r#""a" needs unknown key "z""#),
        ("a = { run = 'echo a', need = [] }", "unknown field `need`"),
    ];
    for (tasks, message) in cases {
        let (status, stdout, stderr) = build(tasks, &[]);
        assert!(status == 1 && stdout.is_empty() && stderr.contains(message), "{stderr}");
    }
}

#[test]
fn a_timeout_kills_the_command_and_its_children() {
    let (status, _, stderr) = build(STUCK, &["--timeout=0.1"]);
    assert!(status == 1 && stderr.ends_with("a: timed out\n"), "{stderr}");
}

#[test]
fn a_multi_line_command_is_the_same_with_any_line_ending() {
    for ending in ["\n", "\r\n"] {
        let tasks = "[a]\nrun = '''\ntouch f1\ntouch f2\nls f*\n'''\n".replace('\n', ending);
        let (status, stdout, _) = build(&tasks, &[]);
        assert_eq!((status, stdout.as_str()), (0, "f1\nf2\n"));
    }
}

#[test]
fn a_multi_line_command_fails_with_its_first_line() {
    let (status, stdout, _) = build("[a]\nrun = '''\nfalse\necho second\n'''", &[]);
    assert_eq!((status, stdout.as_str()), (1, ""));
}

/// The shell ends at once when it is asked. Its child takes a moment to clean up.
const TIDY: &str = r#"
[tidy]
run = '''
(trap 'sleep 0.1; echo cleaned up; exit' TERM; echo started; touch started
 while :; do sleep 0.05 & wait; done) &
wait
'''
"#;

fn assert_tidy_was_stopped(child: Child, expected_status: i32) {
    let (status, stdout, stderr) = finish(child);
    assert_eq!((status, stdout.as_str()), (expected_status, "cleaned up\n"));
    assert!(stderr.ends_with("tidy: stopped before it finished\n"), "{stderr}");
}

#[test]
fn a_signal_lets_commands_clean_up_and_names_them() {
    for request in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let (mut child, _root) = start(TIDY, &[]);
        assert_eq!(read_line(&mut child.stdout), "started");
        signal(&child, request);
        assert_tidy_was_stopped(child, 130);
    }
}

#[test]
fn a_failure_lets_its_siblings_clean_up_and_names_them() {
    let failing = "a = { run = 'until [ -e started ]; do sleep 0.01; done; exit 3' }";
    let (mut child, _root) = start(&format!("{failing}{TIDY}"), &[]);
    assert_eq!(read_line(&mut child.stdout), "started");
    assert_tidy_was_stopped(child, 1);
}

#[test]
fn ctrl_c_kills_a_command_and_its_children_if_they_do_not_end() {
    let (mut child, _root) = start(&STUCK.replace("sleep", "trap '' TERM; sleep"), &[]);
    assert_eq!(read_line(&mut child.stdout), "started");
    press_ctrl_c(&child);
    assert_eq!(finish(child).0, 130);
}

#[test]
fn under_nohup_a_closed_terminal_stops_nothing() {
    let root = tempdir().unwrap();
    let tasks = "a = { run = 'kill -HUP $PPID; sleep 0.2; echo survived' }";
    fs::write(root.path().join("tasks.toml"), tasks).unwrap();
    let mut nohup = piped(Command::new("nohup"));
    nohup.arg(example("build").get_program()).arg("tasks.toml").current_dir(&root);
    let (status, stdout, _) = run(&mut nohup);
    assert_eq!((status, stdout.as_str()), (0, "survived\n"));
}
