//! Turns a hang into a failure.

use std::io::{Write, stderr};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;
use std::{process, thread};

const LIMIT: Duration = Duration::from_secs(120);

/// Ends the process, naming the current thread, unless it is dropped in time.
#[must_use]
pub(crate) struct Watchdog {
    _alive: Sender<()>,
}

pub(crate) fn watch() -> Watchdog {
    let name = thread::current().name().unwrap_or("a test").to_owned();
    let (alive, dropped) = channel();
    thread::spawn(move || {
        if dropped.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
            // `eprintln!` would be captured, and lost with the process.
            _ = writeln!(stderr(), "\nHANG in {name}");
            process::abort();
        }
    });
    Watchdog { _alive: alive }
}
