//! The default window, where some items hold back the others. The jobs sleep and return `String`s.

use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use workcrew::{Batch, Fallible, JobContext, Pool, Retry};

use crate::answer::{Answer, sum};
use crate::race::{Rounds, Standings};
use crate::table::Table;
use crate::work::{WORKERS, sleep_ms, unknown};

type Strings<'p> = Batch<'p, 'static, Range<u64>, String, (), Fallible>;
type Ending = fn(Strings<'_>) -> Vec<String>;

struct Case {
    name: &'static str,
    workers: usize,
    items: u64,
    batch: fn(&Pool, Range<u64>) -> Strings<'_>,
}

const CASES: [Case; 3] = [
    Case { name: "stragglers", workers: 16, items: 2000, batch: stragglers },
    Case { name: "backoffs", workers: 16, items: 2000, batch: backoffs },
    Case { name: "a full key", workers: 8, items: 800, batch: full_key },
];

pub fn rows(table: &mut Table) {
    for case in &CASES {
        for (name, ending) in [("stream", stream as Ending), ("try_for_each", sink)] {
            table
                .row(format!("`{name}` behind {}", case.name), |rounds| race(rounds, case, ending));
        }
    }
    table.row("requests that come behind backoffs", requests);
}

fn reply(n: u64, millis: u64) -> Result<String, ()> {
    sleep_ms(millis);
    Ok(format!("reply {n}"))
}

fn stragglers(pool: &Pool, items: Range<u64>) -> Strings<'_> {
    pool.try_batch(items, |n, _| reply(n, if n % 200 == 0 { 100 } else { 1 }))
}

fn backoffs(pool: &Pool, items: Range<u64>) -> Strings<'_> {
    let job = |n, ctx: &JobContext| {
        reply(n, 1).ok().filter(|_| n % 100 != 0 || ctx.attempt() > 1).ok_or(())
    };
    pool.try_batch(items, job).retry(Retry::attempts(2).fixed(Duration::from_millis(100)))
}

/// The input is sorted into four hosts.
fn full_key(pool: &Pool, items: Range<u64>) -> Strings<'_> {
    let per_host = items.end / 4;
    pool.try_batch(items, |n, _| reply(n, 2)).limit_by(2, move |n| n / per_host)
}

fn stream(batch: Strings<'_>) -> Vec<String> {
    batch.stream().map(Result::unwrap).collect()
}

fn sink(batch: Strings<'_>) -> Vec<String> {
    let mut values = Vec::new();
    let Ok(()) = batch.try_for_each(|outcome| {
        values.push(outcome.unwrap());
        Ok::<(), Infallible>(())
    });
    values
}

fn race(rounds: Rounds, case: &Case, ending: Ending) -> Standings {
    let (pool, count) = (Pool::new(case.workers), case.items as usize);
    let batch = || (case.batch)(&pool, 0..case.items);
    rounds
        .few()
        .race(count)
        .target(0.9)
        .ours(|| ending(batch()))
        .peer("our `all_settled`", || batch().all_settled())
        .peer("our `all_settled`, no bound", || batch().window(count).all_settled())
        .run()
}

/// A request comes every millisecond, and one in ten backs off. The time is that of all the others.
fn requests(rounds: Rounds) -> Standings {
    let (pool, count) = (Pool::new(WORKERS), 250);
    let serve = |has_outage: bool| {
        let requests = unknown(count).inspect(|_| sleep_ms(1)).map(|n| format!("request {n}"));
        let job = move |request: String, _: &JobContext| match request.ends_with('0') {
            true if has_outage => Err(()),
            is_sick => Ok((!is_sick).then_some(request)),
        };
        let retry = Retry::attempts(2).fixed(Duration::from_secs(2));
        let outcomes = pool.try_batch(requests, job).retry(retry).stream().unordered();
        let healthy = outcomes.filter_map(|(_, outcome)| outcome.ok().flatten());
        sum(healthy.take(count / 10 * 9).map(String::fingerprint))
    };
    rounds
        .few()
        .race(count)
        .target(0.9)
        .ours(|| serve(true))
        .peer("ours, no failures", || serve(false))
        .run()
}
