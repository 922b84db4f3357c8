//! Turns a hang into a failure, after two minutes or as many seconds as `WATCHDOG_SECONDS` says.

use std::io::{Write, stderr};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;
use std::{env, process, thread};

/// Ends the process, naming the current thread, unless it is dropped in time.
#[must_use]
pub(crate) struct Watchdog {
    stop: Sender<()>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Drop for Watchdog {
    /// Joins the thread, whose values would look leaked if it ended together with the process.
    fn drop(&mut self) {
        self.stop.send(()).unwrap();
        self.thread.take().unwrap().join().unwrap();
    }
}

pub(crate) fn watch() -> Watchdog {
    let name = thread::current().name().unwrap_or("a test").to_owned();
    let seconds = env::var("WATCHDOG_SECONDS").map_or(Ok(120), |seconds| seconds.parse());
    let limit = Duration::from_secs(seconds.expect("WATCHDOG_SECONDS is a whole number"));
    let (stop, stopped) = channel();
    let thread = thread::spawn(move || {
        if stopped.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            // `eprintln!` would be captured, and lost with the process.
            _ = writeln!(stderr(), "\nHANG in {name}");
            process::abort();
        }
    });
    Watchdog { stop, thread: Some(thread) }
}
