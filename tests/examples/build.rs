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
fn ctrl_c_kills_the_command_and_its_children() {
    let (mut child, _root) = start(STUCK, &[]);
    assert_eq!(read_line(&mut child.stdout), "started");
    press_ctrl_c(&child);
    assert_eq!(finish(child).0, 130);
}
