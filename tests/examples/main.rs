//! Runs each example as a user would.
#![cfg(unix)]

mod background;
mod build;
mod checksum;
#[path = "../../examples/download/demo.rs"]
mod demo;
mod download;
mod lines;
mod links;
mod mirrors;
mod output;
mod resume;
mod scripted;
#[path = "../../examples/support"]
mod support {
    pub(crate) mod server;
}
#[path = "../promises/support/watchdog.rs"]
mod watchdog;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use watchdog::watch;

/// The command for an example, with all three streams piped and no proxy.
fn example(name: &str) -> Command {
    piped(escargot::CargoBuild::new().example(name).run().unwrap().command())
}

fn piped(mut command: Command) -> Command {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("NO_PROXY", "127.0.0.1").env("RUST_BACKTRACE", "0");
    command
}

/// The exit status, standard output and standard error.
fn finish(child: Child) -> (i32, String, String) {
    let _watch = watch();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    (output.status.code().expect("no signal kills it"), text(&output.stdout), text(&output.stderr))
}

fn run(command: &mut Command) -> (i32, String, String) {
    finish(command.spawn().unwrap())
}

fn send(child: &mut Child, input: &[u8]) {
    child.stdin.as_mut().unwrap().write_all(input).unwrap();
}

/// Reads one line, and nothing past it.
fn read_line(pipe: &mut Option<impl Read>) -> String {
    let _watch = watch();
    BufReader::with_capacity(1, pipe.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().try_into().unwrap())
}

fn signal(child: &Child, signal: Signal) {
    kill(pid(child), signal).unwrap();
}

fn press_ctrl_c(child: &Child) {
    signal(child, Signal::SIGINT);
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let _watch = watch();
    while !condition() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Starts the flaky server, and returns its `http://host:port`.
fn server() -> String {
    demo::serve().unwrap().split("/good").next().unwrap().to_owned()
}
