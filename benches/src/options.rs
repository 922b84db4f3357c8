//! Retry beside its peers, and the price of an option that never bites.

use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;

use beekeeper::bee::stock::RetryCaller;
use beekeeper::bee::{ApplyError, Context};
use beekeeper::hive::{Builder, ChannelBuilder, OutcomeIteratorExt, TaskQueuesBuilder};
use workcrew::{Batch, CancelToken, Fallible, Limit, Outcome, PerKey, Pool, RateLimit, Retry};

use crate::peers::with_rayon;
use crate::race::{Race, Rounds};
use crate::table::Table;
use crate::work::{WORKERS, Work, numbers, sleep_ms};

const BACKOFF: Duration = Duration::from_millis(100);

/// One job in five fails on its first attempt.
fn flaky(n: u64, is_first: bool) -> Result<u64, ()> {
    sleep_ms(2);
    if is_first && n.is_multiple_of(5) { Err(()) } else { Ok(n) }
}

fn retrying(rounds: Rounds, items: &[u64]) -> Race<'_> {
    let pool = Pool::new(8);
    rounds.few().race(items.len()).ours(move || {
        let batch = pool.try_batch(items, |&n, ctx| flaky(n, ctx.attempt() == 1));
        batch.retry(Retry::attempts(2).fixed(BACKOFF)).all()
    })
}

pub fn retry_rows(table: &mut Table) {
    table.row("2 ms jobs, one in five retried, beside sleeping", |rounds| {
        let (rayon, items) = (with_rayon::pool(8), numbers(600));
        let sleeping = |&n: &u64| {
            flaky(n, true).inspect_err(|()| sleep(BACKOFF)).or_else(|()| flaky(n, false)).unwrap()
        };
        retrying(rounds, &items)
            .target(4.0)
            .peer("rayon `with_max_len(1)`", || with_rayon::map_singly(&rayon, &items, sleeping))
            .run()
    });

    table.row("2 ms jobs, one in five retried, beside a retry queue", |rounds| {
        let bee = RetryCaller::from(|n: u64, ctx: &Context<u64>| {
            flaky(n, ctx.attempt() == 0).map_err(|error| ApplyError::Retryable { input: n, error })
        });
        let builder = ChannelBuilder::empty().num_threads(8).max_retries(1).retry_factor(BACKOFF);
        let (hive, items) = (builder.with_worker(bee).build(), numbers(600));
        retrying(rounds, &items)
            .target(0.97)
            .peer("beekeeper", || hive.swarm(items.clone()).into_outputs().collect::<Vec<_>>())
            .run()
    });
}

type Plain<'a> = Batch<'a, 'a, std::vec::IntoIter<u64>, u64, (), Fallible>;
type WithOption = for<'a> fn(Plain<'a>) -> Plain<'a>;

fn ample_rate() -> RateLimit {
    RateLimit::per_second(10_000_000)
}

const OPTIONS: [(&str, f64, WithOption); 14] = [
    ("`on_progress`", 0.95, |batch| batch.on_progress(|p| _ = black_box(p))),
    ("`cancel_on`", 0.95, |batch| batch.cancel_on(&CancelToken::new())),
    ("`retry`", 0.95, |batch| batch.retry(Retry::default())),
    ("`timeout`", 0.9, |batch| batch.timeout(Duration::from_secs(60))),
    ("`limit`", 0.85, |batch| batch.limit(&Limit::new(WORKERS))),
    ("`Limit::adaptive`", 0.85, |batch| batch.limit(&Limit::adaptive(32))),
    ("`limit_with`", 0.85, |batch| {
        let keys = PerKey::new(|_: &u64| Limit::new(WORKERS));
        batch.limit_with(move |n| keys.get(n % 100))
    }),
    ("`rate`", 0.85, |batch| batch.rate(&ample_rate())),
    ("`rate_with`", 0.85, |batch| {
        let rate = ample_rate();
        batch.rate_with(move |n| rate.cost(1 + (n % 5) as u32))
    }),
    ("`limit_by`", 0.85, |batch| batch.limit_by(WORKERS, |n| n % 100)),
    ("`budget`", 0.85, |batch| batch.budget(1000, |n| n % 100)),
    ("`max_concurrency`", 0.85, |batch| batch.max_concurrency(WORKERS)),
    ("three limits together", 0.7, |batch| {
        batch.limit(&Limit::new(WORKERS)).rate(&ample_rate()).limit_by(WORKERS, |n| n % 100)
    }),
    ("`priority_by`", 0.85, |batch| batch.priority_by(|n| n.wrapping_mul(0x9e37_79b9) % 1000)),
];

pub fn overhead_rows(table: &mut Table) {
    for (name, target, option) in OPTIONS {
        idle(table, name, target, |batch| option(batch).all());
    }
    idle(table, "`dependencies`", 0.7, |batch| {
        batch.dependencies(|&n| n, |n| n.checked_sub(1000)).unwrap().all()
    });
}

fn idle(
    table: &mut Table,
    name: &str,
    target: f64,
    run: impl Fn(Plain<'_>) -> Outcome<Vec<u64>, ()>,
) {
    table.row(format!("idle {name}, items of 3 µs"), |rounds| {
        let (pool, items, work) = (Pool::new(WORKERS), numbers(30_000), Work::of(3000));
        rounds
            .race(items.len())
            .target(target)
            .ours(|| run(pool.try_batch(items.clone(), |n, _| Ok(work.run(n)))))
            .peer("our `map`", || pool.map(items.clone(), |n| work.run(n)))
            .run()
    });
}
