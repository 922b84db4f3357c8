//! Quick work on a pool that has slow or plentiful work as well.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use workcrew::{CancelToken, Pool};

use crate::race::{Rounds, Standings};
use crate::table::Table;
use crate::work::{WORKERS, Work, sleep_ms};

/// Work that keeps every worker busy, with items that sleep for so many milliseconds.
#[derive(Clone, Copy)]
enum Load {
    Jobs(u64),
    Batch(u64),
}

impl Load {
    fn item(self) -> Duration {
        let (Self::Jobs(millis) | Self::Batch(millis)) = self;
        Duration::from_millis(millis)
    }

    fn run_until(self, pool: &Pool, stop: &CancelToken) {
        let item = self.item();
        match self {
            Self::Jobs(_) => {
                while !stop.is_cancelled() {
                    pool.execute(move || thread::sleep(item));
                }
            }
            Self::Batch(_) => {
                pool.batch(0..10_000, |_, ctx| ctx.sleep(item)).cancel_on(stop).all_settled();
            }
        }
    }
}

pub fn rows(table: &mut Table) {
    let sleeping = |pool: &Pool, count| {
        pool.map(0..count, |n| {
            sleep_ms(1);
            n
        })
    };
    table.row("40 × 1 ms beside a flood of `execute`", |rounds| {
        beside(rounds, 8, Load::Jobs(1), 40, sleeping)
    });
    table.row("200 × 1 ms beside a batch of 200 ms items", |rounds| {
        beside(rounds.few(), 4, Load::Batch(200), 200, sleeping)
    });
    table.row("items of 250 ns beside a batch of 10 ms items", |rounds| {
        let work = Work::of(250);
        let busy = |pool: &Pool, count| pool.map(0..count, |n| work.run(n));
        beside(rounds.few(), WORKERS, Load::Batch(10), 300_000, busy)
    });
    table.row("a job, once a batch's items turn slow", turning_slow);
}

/// The target is three times as long as alone, plus two of the load's items.
fn beside(
    rounds: Rounds,
    workers: usize,
    load: Load,
    count: u64,
    quick: impl Fn(&Pool, u64) -> Vec<u64>,
) -> Standings {
    let pool = Pool::new(workers);
    rounds
        .race(count as usize)
        .target(1.0 / 3.0)
        .plus(2 * load.item())
        .prepared("workcrew", |watch| {
            let stop = CancelToken::new();
            let values = thread::scope(|scope| {
                scope.spawn(|| load.run_until(&pool, &stop));
                sleep_ms(10);
                let values = watch.time(|| quick(&pool, count));
                stop.cancel();
                values
            });
            pool.cancel_all();
            pool.wait_idle();
            values
        })
        .peer("ours, alone", || quick(&pool, count))
        .run()
}

/// The job comes when every worker has just started a slow item, and should wait only for that.
fn turning_slow(rounds: Rounds) -> Standings {
    const SLOW: Duration = Duration::from_millis(100);
    let pool = Pool::new(WORKERS);
    rounds
        .few()
        .race(1)
        .target(0.95)
        .prepared("workcrew", |watch| {
            let (started, starts) = mpsc::channel();
            let batch = pool.batch(0..200_000, move |n, ctx| {
                if n >= 100_000 && started.send(()).is_ok() {
                    _ = ctx.sleep(SLOW);
                }
            });
            let handle = batch.spawn();
            starts.iter().take(WORKERS).for_each(drop);
            let value = watch.time(|| pool.submit(|| 1_u64).join());
            handle.cancel();
            handle.join_all();
            value
        })
        .peer("one slow item", || {
            thread::sleep(SLOW);
            1_u64
        })
        .run()
}
