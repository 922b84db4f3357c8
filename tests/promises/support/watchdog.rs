//! Turns a hang into a failure, after two minutes or as many seconds as `WATCHDOG_SECONDS` says.

use std::io::{Write, stderr};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;
use std::{env, process, thread};

/// Ends the process, naming the current thread, unless it is dropped in time.
#[must_use]
pub(crate) struct Watchdog {
    _alive: Sender<()>,
}

pub(crate) fn watch() -> Watchdog {
    let name = thread::current().name().unwrap_or("a test").to_owned();
    let seconds = env::var("WATCHDOG_SECONDS").map_or(Ok(120), |seconds| seconds.parse());
    let limit = Duration::from_secs(seconds.expect("WATCHDOG_SECONDS is a whole number"));
    let (alive, dropped) = channel();
    thread::spawn(move || {
        if dropped.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            // `eprintln!` would be captured, and lost with the process.
            _ = writeln!(stderr(), "\nHANG in {name}");
            process::abort();
        }
    });
    Watchdog { _alive: alive }
}
