//! Typical programs compile with no more type annotations than they have here.

use std::fmt;
use std::time::Duration;

use workcrew::{JobContext, Limit, PerKey, Pool, Retry};

use crate::support::watch;

#[derive(Clone, Hash, PartialEq, Eq)]
struct Url(u8);
struct Page(u8);
#[derive(Debug, PartialEq)]
struct FetchError;

impl Url {
    fn host(&self) -> String {
        format!("host{}.example", self.0)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/index", self.host())
    }
}

impl Page {
    fn links(&self) -> Vec<Url> {
        vec![Url(0), Url((self.0 + 1) % 3)]
    }

    fn title(&self) -> String {
        format!("page {}", self.0)
    }
}

impl FetchError {
    fn retry_after(&self) -> Duration {
        Duration::from_millis(1)
    }
}

fn fetch(url: &Url, ctx: &JobContext) -> Result<Page, FetchError> {
    if (url.0, ctx.attempt()) == (1, 1) { Err(FetchError) } else { Ok(Page(url.0)) }
}

#[test]
fn a_crawler() {
    let _watch = watch();
    let (pool, start) = (Pool::new(2), Url(0));
    let hosts = PerKey::new(|_: &String| Limit::adaptive(8));
    let pages = pool
        .try_crawl([start], |url, found, ctx| {
            let page = fetch(&url, ctx)
                .inspect_err(|e| hosts.get(url.host()).hold_for(e.retry_after()))?;
            found.extend(page.links());
            Ok::<_, FetchError>(page.title())
        })
        .unique_by(|url| url.clone())
        .name_by(|url| url.to_string())
        .limit_with(|url| hosts.get(url.host()))
        .retry(Retry::attempts(4))
        .stop_after(100)
        .all_settled();
    assert_eq!(pages, [0, 1, 2].map(|n| Ok(Page(n).title())));
}

#[test]
#[cfg(feature = "journal")]
fn a_batch_that_resumes() -> Result<(), Box<dyn std::error::Error>> {
    use workcrew::{Journal, RateLimit};

    struct Doc {
        id: String,
        tokens: u32,
    }
    fn summarize(doc: &Doc) -> std::io::Result<String> {
        Ok(doc.id.to_uppercase())
    }

    let _watch = watch();
    let (pool, folder) = (Pool::new(2), tempfile::tempdir()?);
    let docs = vec![Doc { id: "a".to_owned(), tokens: 5 }, Doc { id: "b".to_owned(), tokens: 9 }];
    let (requests, tokens) = (RateLimit::per_second(100), RateLimit::per_second(1000));
    let journal = Journal::open(folder.path().join("summaries.journal"))?;
    let summaries = pool
        .try_batch(&docs, |doc, _| summarize(doc))
        .rate(&requests)
        .rate_with(|doc| tokens.cost(doc.tokens))
        .resume(journal, |doc| doc.id.clone())
        .all()?;
    assert_eq!(summaries, ["A", "B"]);
    Ok(())
}

#[test]
fn a_job_under_two_limits() {
    let _watch = watch();
    let (pool, apply, event, tenant, account) = (Pool::new(2), str::len, "paid", "acme", 7);
    let (tenants, accounts) = (PerKey::new(|_| Limit::new(3)), PerKey::new(|_| Limit::new(1)));
    let task = pool
        .job(move |_| apply(event))
        .limit(&tenants.get(tenant))
        .limit(&accounts.get(account))
        .submit();
    assert_eq!(task.join(), Ok(4));
}

#[test]
#[allow(clippy::redundant_closure)]
fn a_fold_and_a_join() {
    struct Row(u64);
    impl Row {
        fn price(&self) -> u64 {
            self.0
        }
    }

    let _watch = watch();
    let (pool, rows) = (Pool::new(2), Vec::from_iter((1..=4).map(Row)));
    let (load_user, load_banners) = (|| "ada", || [1, 2]);
    let total = pool.fold_unordered(&rows, || 0, |sum, row| sum + row.price(), |a, b| a + b);
    let (user, banners) = pool.join(|| load_user(), || load_banners());
    assert_eq!((total, user, banners), (10, "ada", [1, 2]));
}
