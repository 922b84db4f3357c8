//! Retry beside its peers, and the price of an option that never bites.

use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;

use beekeeper::bee::stock::RetryCaller;
use beekeeper::bee::{ApplyError, Context};
use beekeeper::hive::{Builder, ChannelBuilder, OutcomeIteratorExt, TaskQueuesBuilder};
use workcrew::{Batch, CancelToken, Fallible, Pool, RateLimit, Retry};

use crate::maps::with_rayon;
use crate::race::{Race, Table};
use crate::work::{WORKERS, Work, numbers, rayon_pool};

const BACKOFF: Duration = Duration::from_millis(100);

/// One job in five fails on its first attempt.
fn flaky(n: u64, is_first: bool) -> Result<u64, ()> {
    sleep(Duration::from_millis(2));
    if is_first && n.is_multiple_of(5) { Err(()) } else { Ok(n) }
}

pub fn retry_rows(table: &mut Table) {
    let (pool, rayon, items) = (Pool::new(8), rayon_pool(8), numbers(600));
    let ours = || {
        let batch = pool.try_batch(&items, |&n, ctx| flaky(n, ctx.attempt() == 1));
        batch.retry(Retry::attempts(2).fixed(BACKOFF)).all()
    };
    let sleeping = |&n: &u64| {
        flaky(n, true).inspect_err(|()| sleep(BACKOFF)).or_else(|()| flaky(n, false)).unwrap()
    };
    let race = Race::new("2 ms jobs, one in five retried, beside sleeping", items.len())
        .target(4.0)
        .ours(ours)
        .peer("rayon `with_max_len(1)`", || with_rayon::map_singly(&rayon, &items, sleeping));
    table.run(race);

    let bee = RetryCaller::from(|n: u64, ctx: &Context<u64>| {
        flaky(n, ctx.attempt() == 0).map_err(|error| ApplyError::Retryable { input: n, error })
    });
    let hive = ChannelBuilder::empty()
        .num_threads(8)
        .max_retries(1)
        .retry_factor(BACKOFF)
        .with_worker(bee)
        .build();
    let race = Race::new("2 ms jobs, one in five retried, beside a retry queue", items.len())
        .target(0.97)
        .ours(ours)
        .peer("beekeeper", || hive.swarm(items.clone()).into_outputs().collect::<Vec<_>>());
    table.run(race);
}

type Plain<'a> = Batch<'a, 'a, std::vec::IntoIter<u64>, u64, (), Fallible>;
type WithOption = for<'a> fn(Plain<'a>) -> Plain<'a>;

pub fn overhead_rows(table: &mut Table) {
    let (pool, items, work) = (Pool::new(WORKERS), numbers(40_000), Work::of(3000));
    let options: [(&str, f64, WithOption); 9] = [
        ("on_progress", 0.95, |batch| batch.on_progress(|p| _ = black_box(p))),
        ("cancel_on", 0.95, |batch| batch.cancel_on(&CancelToken::new())),
        ("retry", 0.95, |batch| batch.retry(Retry::default())),
        ("timeout", 0.9, |batch| batch.timeout(Duration::from_secs(60))),
        ("rate", 0.8, |batch| batch.rate(&RateLimit::per_second(10_000_000))),
        ("limit_by", 0.8, |batch| batch.limit_by(WORKERS, |n| n % 100)),
        ("budget", 0.8, |batch| batch.budget(1000, |n| n % 100)),
        ("priority_by", 0.8, |batch| batch.priority_by(|n| n.wrapping_mul(0x9e37_79b9) % 1000)),
        ("dependencies", 0.7, |batch| batch.dependencies(|&n| n, |n| n.checked_sub(1000)).unwrap()),
    ];
    for (name, target, option) in options {
        let race = Race::new(format!("idle `{name}`, items of 3 µs"), items.len())
            .target(target)
            .ours(|| option(pool.try_batch(items.clone(), |n, _| Ok(work.run(n)))).all())
            .peer("our `map`", || pool.map(items.clone(), |n| work.run(n)));
        table.run(race);
    }
}
