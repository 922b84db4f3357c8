//! One attempt at an HTTP request, which succeeds only with the whole body.

mod resets;

use std::fmt;
use std::io::{self, Read, Write};
use std::time::{Duration, SystemTime};

use ureq::config::ConfigBuilder;
use ureq::http::{Response, StatusCode};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, Body};
use url::Url;
use workcrew::JobContext;

/// An agent with these settings, for [`get`].
pub(crate) fn agent(config: ConfigBuilder<AgentScope>) -> Agent {
    let config = config.http_status_as_error(false).accept_encoding("identity").build();
    let connector = DefaultConnector::new().chain(resets::ReportResets);
    Agent::with_parts(config, connector, DefaultResolver::default())
}

/// Requests `url` within the attempt's timeout. A status that is not `expected` is an error.
pub(crate) fn get(
    agent: &Agent,
    url: &Url,
    expected: impl Fn(StatusCode) -> bool,
    ctx: &JobContext,
) -> Result<Response<Body>, Error> {
    let request = agent.get(url.as_str()).config().timeout_global(ctx.remaining()).build();
    let response = request.call().map_err(Error::Request)?;
    match response.status() {
        status if expected(status) => Ok(response),
        status => Err(Error::Status { status, retry_after: retry_after(&response) }),
    }
}

/// Whether the body is the file. With other successes it is a part, a notice or nothing.
pub(crate) fn is_file(status: StatusCode) -> bool {
    matches!(status, StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION)
}

/// Copies a body, and notices a cancellation after each read.
pub(crate) fn copy(mut body: impl Read, mut to: impl Write, ctx: &JobContext) -> Result<(), Error> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        ctx.check().map_err(io::Error::from)?;
        match body.read(&mut buffer).map_err(Error::Body)? {
            0 => return Ok(()),
            read => to.write_all(&buffer[..read])?,
        }
    }
}

/// `Retry-After` is a number of seconds, or a date on the server's clock, which may not be ours.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let header = |name| response.headers().get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    header("retry-after")?.parse().ok().map(Duration::from_secs).or_else(|| {
        let now = date("date").unwrap_or_else(SystemTime::now);
        date("retry-after")?.duration_since(now).ok()
    })
}

/// Why an attempt failed.
#[derive(Debug)]
pub(crate) enum Error {
    /// No response came.
    Request(ureq::Error),
    /// The response had another status, and perhaps said when to come back.
    Status { status: StatusCode, retry_after: Option<Duration> },
    /// The body broke off.
    Body(io::Error),
    /// Something failed on our side, such as a write to a full disk.
    Local(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

impl From<url::ParseError> for Error {
    fn from(error: url::ParseError) -> Self {
        Self::Request(ureq::Error::BadUri(error.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(error) => error.fmt(f),
            Self::Status { status, retry_after: None } => status.fmt(f),
            Self::Status { status, retry_after: Some(wait) } => write!(f, "{status} for {wait:?}"),
            Self::Body(error) => write!(f, "the body broke off: {error}"),
            Self::Local(error) => error.fmt(f),
        }
    }
}
