//! Runs a test in a process of its own.
//!
//! The default window reads the resident memory of the whole process, so a test of how far it
//! reaches cannot share one with other tests. Nor can a test that changes the process.

use std::fmt::Debug;
use std::process::Command;
use std::{env, thread};

use super::watchdog::watch;

/// Tells a child process which case is its own.
const CASE: &str = "WORKCREW_TEST_CASE";

/// Starts the current test again for each of `cases`, and there runs `test` on that case alone.
pub(crate) fn in_own_processes<C: Debug>(cases: impl IntoIterator<Item = C>, test: impl FnOnce(C)) {
    launch_each(|| Command::new(env::current_exe().unwrap()), cases, test);
}

/// Starts the current test again, and there runs `test`, under the shell's `ulimit` with `option`.
#[cfg(unix)]
pub(crate) fn under_ulimit(option: &str, test: impl FnOnce()) {
    let shell = || {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"ulimit {option} && exec "$0" "$@""#)]);
        shell.arg(env::current_exe().unwrap());
        shell
    };
    launch_each(shell, [option], |_| test());
}

fn launch_each<C: Debug>(
    command: impl Fn() -> Command,
    cases: impl IntoIterator<Item = C>,
    test: impl FnOnce(C),
) {
    if let Ok(position) = env::var(CASE) {
        let _watch = watch();
        return test(cases.into_iter().nth(position.parse().unwrap()).unwrap());
    }
    let name = thread::current().name().unwrap().to_owned();
    for (position, case) in cases.into_iter().enumerate() {
        let mut child = command();
        child.args(["--exact", &name, "--include-ignored", "--nocapture"]);
        let output = child.env(CASE, position.to_string()).output().unwrap();
        let [report, notes] = [&output.stdout, &output.stderr].map(|o| String::from_utf8_lossy(o));
        eprint!("{notes}");
        let passed = output.status.success() && report.contains("1 passed");
        assert!(passed, "{case:?}: {}\n{report}", output.status);
    }
}
