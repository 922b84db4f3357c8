//! Turns Ctrl-C, `SIGTERM` and a closed terminal into cancellation.

use std::process::{self, ExitCode};
use std::thread;
use std::time::Duration;

use workcrew::CancelToken;

/// The status with which shells report Ctrl-C.
const INTERRUPTED: u8 = 130;

/// A token that fires when the program is asked to end. If the program still runs after `grace`,
/// because a read or a write is blocked, it is ended there.
pub(crate) fn token(grace: Duration) -> Result<CancelToken, ctrlc::Error> {
    let token = CancelToken::new();
    let signalled = token.clone();
    let ignored_hangup = ignore_hangup();
    ctrlc::set_handler(move || {
        signalled.cancel();
        thread::sleep(grace);
        process::exit(INTERRUPTED.into());
    })?;
    if ignored_hangup {
        ignore_hangup(); // The program runs under `nohup`, which `ctrlc` has just undone.
    }
    Ok(token)
}

/// The status for a program that watched `token`.
pub(crate) fn status(token: &CancelToken, succeeded: bool) -> ExitCode {
    ExitCode::from(if token.is_cancelled() { INTERRUPTED } else { u8::from(!succeeded) })
}

/// Ignores `SIGHUP`, and returns whether it was ignored before.
fn ignore_hangup() -> bool {
    #[cfg(unix)]
    // SAFETY: `SIG_IGN` installs no handler, so no code runs inside a signal.
    return unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) } == libc::SIG_IGN;
    #[cfg(not(unix))]
    false
}
