//! Which HTTP failures are worth another attempt, and when.

use std::time::Duration;

use super::http::Error;

/// A server that asks for a longer wait than this has refused for today.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Whether a later attempt may succeed.
pub(crate) fn is_transient(error: &Error) -> bool {
    use ureq::Error::{ConnectionFailed, Io, Timeout};
    match error {
        Error::Request(error) => matches!(error, ConnectionFailed | Io(_) | Timeout(_)),
        Error::Status { status, retry_after } => {
            matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
                && retry_after.is_none_or(|wait| wait <= LONGEST_WAIT)
        }
        Error::Body(_) => true,
        Error::Local(_) => false,
    }
}

/// How long the server has asked to be left alone, if that is worth waiting for.
pub(crate) fn wait(error: &Error) -> Option<Duration> {
    match *error {
        Error::Status { retry_after, .. } if is_transient(error) => retry_after,
        _ => None,
    }
}
