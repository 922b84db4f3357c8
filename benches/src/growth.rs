//! Whether time is linear: a million items, beside ten runs of 100,000. Quadratic time would show
//! as 0.1×. The target leaves room for the caches, which hold only the smaller runs.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::{Arc, Barrier};

use workcrew::{Limit, PerKey, Pool};

use crate::answer::sum;
use crate::crawls::children;
use crate::race::{Rounds, Standings};
use crate::table::Table;
use crate::work::WORKERS;

const MILLION: u64 = 1_000_000;
const KEYS: u64 = 1000;

/// What an item finds, in a crawl of so many items.
type Shape = fn(u64, u64) -> Range<u64>;

pub fn rows(table: &mut Table) {
    table.row("a million items wait on a thousand keys", |rounds| {
        let pool = Pool::new(WORKERS);
        linear(rounds, |count| wait_on_keys(&pool, count))
    });
    let shapes: [(_, Shape); 3] = [
        ("chain", |n, count| n + 1..count.min(n + 2)),
        ("fan", |n, count| if n == 0 { 1..count } else { 0..0 }),
        ("tree", children),
    ];
    for (name, shape) in shapes {
        table.row(format!("a million items crawled in a {name}"), |rounds| {
            let pool = Pool::new(WORKERS);
            linear(rounds, |count| crawl(&pool, shape, count, None))
        });
        table.row(format!("a million items in a {name}, one worker, `window(1)`"), |rounds| {
            let pool = Pool::new(1);
            linear(rounds, |count| crawl(&pool, shape, count, Some(1)))
        });
    }
}

/// `run` gives the sum of `n % KEYS` over its items, so that both sizes have the same answer.
fn linear(rounds: Rounds, run: impl Fn(u64) -> u64) -> Standings {
    rounds
        .few()
        .race(MILLION as usize)
        .target(0.5)
        .ours(|| run(MILLION))
        .peer("ours, a tenth at a time", || sum((0..10).map(|_| run(MILLION / 10))))
        .run()
}

/// A job of another pool fills every key's limit until the last item is read.
fn wait_on_keys(pool: &Pool, count: u64) -> u64 {
    let (other, keys) = (Pool::new(1), PerKey::new(|_: &u64| Limit::new(1)));
    let barrier = Arc::new(Barrier::new(2));
    let shared = Arc::clone(&barrier);
    let filler = other.job(move |_| (shared.wait(), shared.wait()));
    (0..KEYS).fold(filler, |job, key| job.limit(&keys.get(key))).submit();
    barrier.wait();
    let input = (0..count).inspect(|&n| _ = (n + 1 == count).then(|| barrier.wait()));
    let batch = pool.batch(input, |n, _| n % KEYS).limit_with(|n| keys.get(n % KEYS));
    sum(batch.window(count as usize).all().unwrap())
}

fn crawl(pool: &Pool, shape: Shape, count: u64, window: Option<usize>) -> u64 {
    let crawl = pool.try_crawl([0], |n, found, _| {
        found.extend(shape(n, count));
        Ok::<_, Infallible>(n % KEYS)
    });
    sum(window.into_iter().fold(crawl, |crawl, items| crawl.window(items)).all().unwrap())
}
