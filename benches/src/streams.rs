//! Streams and background batches.

use std::hint::black_box;

use workcrew::Pool;

use crate::answer::{Answer, digest};
use crate::jobs::slotted;
use crate::peers::with_pariter;
use crate::race::{Rounds, Standings};
use crate::table::Table;
use crate::work::{WORKERS, Work, duration_label, unknown};

pub fn rows(table: &mut Table) {
    for (nanos, count, target) in [(20, 500_000, 4.0), (250, 200_000, 2.0), (3000, 30_000, 1.2)] {
        table.row(format!("`stream`, items of {}", duration_label(nanos)), |rounds| {
            let work = Work::of(nanos);
            stream(rounds, count, target, |n| n, move |n| work.run(n))
        });
    }
    table.row("`stream`, short `String`s", |rounds| {
        stream(rounds, 200_000, 2.0, |n| format!("line number {n}"), |line| line.to_uppercase())
    });
    table.row("`spawn` with progress, items of 20 ns", spawn);
}

fn stream<X: Send + 'static, T: Answer + Send + 'static>(
    rounds: Rounds,
    count: usize,
    target: f64,
    read: impl Fn(u64) -> X + Copy + Send + 'static,
    f: impl Fn(X) -> T + Copy + Send + Sync + 'static,
) -> Standings {
    let (ours, input) = (Pool::new(WORKERS), || unknown(count).map(read));
    let pariter =
        |buffer| digest(with_pariter::map(WORKERS, buffer, input(), f).map(T::fingerprint));
    rounds
        .race(count)
        .target(target)
        .ours(|| digest(ours.batch(input(), move |x, _| f(x)).stream().map(Answer::fingerprint)))
        .peer("pariter, buffer 1,024", || pariter(1024))
        .peer("pariter, buffer 4,096", || pariter(4096))
        .run()
}

fn spawn(rounds: Rounds) -> Standings {
    let (ours, threadpool) = (Pool::new(WORKERS), threadpool::ThreadPool::new(WORKERS));
    let (count, work) = (300_000, Work::of(20));
    rounds
        .race(count as usize)
        .target(4.0)
        .ours(|| {
            let batch = ours.batch(0..count, move |n, _| work.run(n));
            batch.on_progress(|p| _ = black_box(p)).spawn().join_all()
        })
        .peer("threadpool", || {
            slotted(count, |n, to| threadpool.execute(move || to.send((n, work.run(n))).unwrap()))
        })
        .run()
}
