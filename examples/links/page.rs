//! Visits one link, and finds those that it leads to on the same site.

use std::{fmt, io};

use encoding_rs::{Encoding, UTF_8};
use scraper::{Html, Selector};
use ureq::http::StatusCode;
use ureq::{Agent, Body};
use url::Url;
use workcrew::JobContext;

use crate::support::http::{self, Error};

const MAX_REDIRECTS: usize = 10;
const MAX_PAGE_BYTES: u64 = 16 << 20;

/// A URL, and the page that it was found on.
#[derive(Clone)]
pub(crate) struct Link {
    pub(crate) url: Url,
    found_on: Option<Url>,
}

impl Link {
    pub(crate) fn new(mut url: Url, found_on: Option<Url>) -> Self {
        url.set_fragment(None);
        Self { url, found_on }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.found_on {
            Some(page) => write!(f, "{} (on {page})", self.url),
            None => write!(f, "{}", self.url),
        }
    }
}

/// Fails if `link` is broken. A redirect to another site is not followed, and counts as working.
pub(crate) fn visit(agent: &Agent, link: &Link, ctx: &JobContext) -> Result<Vec<Link>, Error> {
    let works = |status: StatusCode| status.is_success() || status.is_redirection();
    let mut url = link.url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let (head, body) = http::get(agent, &url, works, ctx)?.into_parts();
        if head.status.is_success() {
            let is_html = body.mime_type().is_some_and(|t| t.eq_ignore_ascii_case("text/html"));
            let is_page = is_html && http::is_file(head.status);
            return Ok(if is_page { links(&read(body, ctx)?, &url) } else { Vec::new() });
        }
        let location = head.headers.get("location");
        let location = location.ok_or(Error::Status { status: head.status, retry_after: None })?;
        url = url.join(&String::from_utf8_lossy(location.as_bytes()))?;
        if url.origin() != link.url.origin() {
            return match link.found_on {
                Some(_) => Ok(Vec::new()),
                None => Err(io::Error::other(format!("it leaves the site; start at {url}")).into()),
            };
        }
    }
    Err(Error::Request(ureq::Error::TooManyRedirects))
}

fn read(body: Body, ctx: &JobContext) -> Result<Html, Error> {
    let encoding = body.charset().and_then(|label| Encoding::for_label(label.as_bytes()));
    let mut bytes = Vec::new();
    http::copy(body.into_with_config().limit(MAX_PAGE_BYTES).reader(), &mut bytes, ctx)?;
    Ok(Html::parse_document(&encoding.unwrap_or(UTF_8).decode(&bytes).0))
}

/// The links, images, scripts and style sheets of the page at `url` that are on its own site.
fn links(page: &Html, url: &Url) -> Vec<Link> {
    let values = |selector, attribute| -> Vec<&str> {
        let selector = Selector::parse(selector).expect("the selectors are constants");
        page.select(&selector).filter_map(|element| element.attr(attribute)).collect()
    };
    let base = values("base", "href").first().and_then(|base| url.join(base).ok());
    let base = base.as_ref().unwrap_or(url);
    [values("a, area, link", "href"), values("[src]", "src")]
        .into_iter()
        .flatten()
        .filter_map(|target| base.join(target).ok())
        .filter(|target| target.scheme() == url.scheme() && target.origin() == url.origin())
        .map(|target| Link::new(target, Some(url.clone())))
        .collect()
}
