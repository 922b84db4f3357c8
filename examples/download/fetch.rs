//! One attempt at one URL.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, process};

use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::http::{StatusCode, Uri};
use workcrew::JobContext;

/// A server that asks for a longer wait than this has refused for today.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(crate) fn agent(direct: bool) -> Agent {
    let config = Agent::config_builder().http_status_as_error(false);
    if direct { config.proxy(None) } else { config }.build().into()
}

pub(crate) struct Download {
    pub(crate) url: String,
    pub(crate) path: PathBuf,
}

impl Download {
    /// The file's name starts with a hash of the URL, so that no two URLs share one.
    pub(crate) fn new(url: &str, directory: &Path) -> Self {
        let url = url.replace(' ', "%20");
        let last = url
            .split(['?', '#'])
            .next()
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or_default();
        let name: String = last
            .chars()
            .filter(|&c| c.is_ascii_alphanumeric() || "._-".contains(c))
            .take(100)
            .collect();
        Self { path: directory.join(format!("{:.16x}-{name}", Sha256::digest(&url))), url }
    }

    pub(crate) fn host(&self) -> Option<String> {
        self.url.parse::<Uri>().ok()?.host().map(str::to_lowercase)
    }

    /// Writes under another name first, so that a file with the final name is always whole.
    pub(crate) fn fetch(&self, agent: &Agent, ctx: &JobContext) -> Result<(), Fault> {
        let response =
            agent.get(&self.url).config().timeout_global(ctx.remaining()).build().call()?;
        if !response.status().is_success() {
            let header =
                response.headers().get("retry-after").and_then(|value| value.to_str().ok());
            return Err(Fault::Status(response.status(), header.and_then(parse_delay)));
        }
        let partial = self.path.with_extension(format!("{}.part", process::id()));
        let saved = save(response.into_body().into_reader(), &partial, ctx);
        saved.and_then(|()| fs::rename(&partial, &self.path)).map_err(|error| {
            _ = fs::remove_file(&partial);
            ureq::Error::from(error).into()
        })
    }
}

fn save(mut body: impl Read, path: &Path, ctx: &JobContext) -> io::Result<()> {
    let mut file = File::create(path)?;
    while io::copy(&mut body.by_ref().take(64 << 10), &mut file)? > 0 {
        ctx.check()?;
    }
    file.sync_all()
}

/// `Retry-After` is a number of seconds, or a date.
fn parse_delay(header: &str) -> Option<Duration> {
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    header
        .parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| httpdate::parse_http_date(header).ok().map(until))
}

pub(crate) enum Fault {
    /// With the delay that the server asked for.
    Status(StatusCode, Option<Duration>),
    Transport(ureq::Error),
}

impl Fault {
    pub(crate) fn may_pass(&self) -> bool {
        use ureq::Error::{ConnectionFailed, Io, Timeout};
        match self {
            Self::Status(status, delay) => {
                matches!(status.as_u16(), 408 | 429 | 500..) && *delay <= Some(LONGEST_WAIT)
            }
            Self::Transport(error) => matches!(error, Io(_) | Timeout(_) | ConnectionFailed),
        }
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match *self {
            Self::Status(_, delay) => delay,
            Self::Transport(_) => None,
        }
    }
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        Self::Transport(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status, _) => status.fmt(f),
            Self::Transport(error) => error.fmt(f),
        }
    }
}
