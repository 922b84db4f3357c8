//! How hard each host may be pressed, and which failures are worth another attempt.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use url::Url;
use workcrew::{Limit, PerKey};

use super::http::Error;

/// A host that asks for a longer wait than this is given up.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// So is one that fails this often in a row, with its limit down to one. The limit spaces such
/// attempts ever further, so this takes a minute or two, and a long list would take hours.
const MOST_FAILURES: u32 = 12;

/// A name and a port, or `None` for a URL that has no host.
type Host = Option<(String, Option<u16>)>;

/// A limit for each host, which falls while the host fails and is held when it asks for a rest.
pub(crate) struct Hosts {
    limits: PerKey<Host, Limit>,
    failures: Mutex<HashMap<Host, u32>>,
}

impl Hosts {
    /// At most `requests` at once to each host.
    pub(crate) fn new(requests: usize) -> Self {
        Self { limits: PerKey::new(move |_| Limit::adaptive(requests)), failures: Mutex::default() }
    }

    /// The limit to run a request for `url` under.
    pub(crate) fn limit(&self, url: &str) -> Limit {
        self.limits.get(host(url))
    }

    /// Makes `request`, unless its host has been given up.
    pub(crate) fn attempt(
        &self,
        url: &str,
        request: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.failures.lock().unwrap().get(&host(url)) >= Some(&MOST_FAILURES) {
            return Err(io::Error::other("not requested: the host has been given up").into());
        }
        let (result, limit) = (request(), self.limit(url));
        let mut failures = self.failures.lock().unwrap();
        let failures = failures.entry(host(url)).or_default();
        if let Err(Error::Status { retry_after: Some(wait), .. }) = result {
            if wait > LONGEST_WAIT {
                *failures = MOST_FAILURES;
            } else {
                limit.hold_for(wait);
            }
        }
        match &result {
            Err(error) if is_transient(error) => *failures += u32::from(limit.get() == 1),
            _ if *failures < MOST_FAILURES => *failures = 0,
            _ => {}
        }
        result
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a request for `url`, which would fail, is still made.
    fn is_requested(hosts: &Hosts, url: &str) -> bool {
        let result = hosts.attempt(url, || Err(Error::Request(ureq::Error::ConnectionFailed)));
        matches!(result, Err(Error::Request(_)))
    }

    #[test]
    fn only_a_host_that_keeps_failing_is_given_up() {
        let hosts = Hosts::new(1);
        assert!((1..MOST_FAILURES).all(|_| is_requested(&hosts, "http://a/1")));
        hosts.attempt("http://a/2", || Ok(())).unwrap();
        assert!((0..MOST_FAILURES).all(|_| is_requested(&hosts, "http://a/1")));
        assert!(!is_requested(&hosts, "http://a/2"));
        assert!(is_requested(&hosts, "http://b/1"));
    }
}
