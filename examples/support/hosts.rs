//! How hard each host may be pressed, and which failures are worth another attempt.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use url::Url;
use workcrew::{Limit, PerKey};

use super::http::Error;

/// A host that asks for a longer wait than this is given up.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// A name and a port, or `None` for a URL that has no host.
type Host = Option<(String, Option<u16>)>;

/// A limit for each host, which falls while the host fails and is held when it asks for a rest.
pub(crate) struct Hosts {
    limits: PerKey<Host, Limit>,
    given_up: Mutex<HashSet<Host>>,
}

impl Hosts {
    /// At most `requests` at once to each host.
    pub(crate) fn new(requests: usize) -> Self {
        Self { limits: PerKey::new(move |_| Limit::adaptive(requests)), given_up: Mutex::default() }
    }

    /// The limit to run a request for `url` under.
    pub(crate) fn limit(&self, url: &str) -> Limit {
        self.limits.get(host(url))
    }

    /// Makes `request`, and applies a `Retry-After` in its failure to the whole host.
    pub(crate) fn attempt(
        &self,
        url: &str,
        request: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.given_up.lock().unwrap().contains(&host(url)) {
            return Err(io::Error::other("not requested: the host asks for a long wait").into());
        }
        request().inspect_err(|error| match *error {
            Error::Status { retry_after: Some(wait), .. } if wait > LONGEST_WAIT => {
                self.given_up.lock().unwrap().insert(host(url));
            }
            Error::Status { retry_after: Some(wait), .. } => self.limit(url).hold_for(wait),
            _ => {}
        })
    }
}

/// Whether a later attempt may succeed. Only these failures lower a host's limit.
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

fn host(url: &str) -> Host {
    let url = Url::parse(url).ok()?;
    Some((url.host_str()?.to_owned(), url.port()))
}
