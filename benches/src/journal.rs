//! What it costs to write a journal, and to resume from one.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use workcrew::{Journal, Pool, RateLimit};

use crate::race::{Rounds, Standings};
use crate::table::Table;
use crate::work::{WORKERS, Work};

pub fn rows(table: &mut Table) {
    table.row("`resume`, journalling jobs of 100 µs", writing);
    table.row("`resume`, a million finished items, in 3 s", resuming);
}

fn run(pool: &Pool, count: u64, work: Work, path: &Path, rate: Option<&RateLimit>) -> Vec<u64> {
    let batch = pool.try_batch(0..count, |n, _| io::Result::Ok(work.run(n)));
    let batch = rate.into_iter().fold(batch, |batch, rate| batch.rate(rate));
    batch.resume(Journal::open(path).unwrap(), |n| n.to_string()).all().unwrap()
}

fn writing(rounds: Rounds) -> Standings {
    let (pool, count, work) = (Pool::new(WORKERS), 2000, Work::of(100_000));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    rounds
        .race(count as usize)
        .target(0.9)
        .prepared("workcrew", |watch| {
            let values = watch.time(|| run(&pool, count, work, &path, None));
            fs::remove_file(&path).unwrap();
            values
        })
        .peer("our `map`", || pool.map(0..count, |n| work.run(n)))
        .run()
}

/// The peer only gives the answer and a scale: it does the work again.
fn resuming(rounds: Rounds) -> Standings {
    let (pool, count, work) = (Pool::new(WORKERS), 1_000_000, Work::of(500));
    let folder = tempfile::tempdir().unwrap();
    let (path, rate) = (folder.path().join("journal"), RateLimit::per_second(1));
    run(&pool, count, work, &path, None);
    rounds
        .few()
        .race(count as usize)
        .within(Duration::from_secs(3))
        .ours(|| run(&pool, count, work, &path, Some(&rate)))
        .peer("our `map`, 500 ns each", || pool.map(0..count, |n| work.run(n)))
        .run()
}
