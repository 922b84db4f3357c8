//! Streams and background batches.

use std::hint::black_box;

use pariter::IteratorExt;
use workcrew::Pool;

use crate::jobs::slotted;
use crate::race::{Race, Table};
use crate::work::{WORKERS, Work, digest, duration_label};

/// An input that does not know its length.
pub fn unknown(count: usize) -> impl Iterator<Item = u64> + Send + 'static {
    (0..).take_while(move |&n| n < count as u64)
}

pub fn with_pariter<X: Send + 'static, T: Send + 'static>(
    workers: usize,
    buffer: Option<usize>,
    items: impl Iterator<Item = X>,
    f: impl Fn(X) -> T + Clone + Send + 'static,
) -> impl Iterator<Item = T> {
    let configure = |builder: pariter::ParallelMapBuilder<_>| match buffer {
        Some(items) => builder.threads(workers).buffer_size(items),
        None => builder.threads(workers),
    };
    items.parallel_map_custom(configure, f)
}

pub fn rows(table: &mut Table) {
    let (ours, threadpool) = (Pool::new(WORKERS), threadpool::ThreadPool::new(WORKERS));

    for (nanos, count, target) in [(20, 500_000, 4.0), (250, 200_000, 2.0), (3000, 30_000, 1.2)] {
        let work = Work::of(nanos);
        let pariter =
            |buffer| digest(with_pariter(WORKERS, buffer, unknown(count), move |n| work.run(n)));
        let race = Race::new(format!("`stream`, items of {}", duration_label(nanos)), count)
            .target(target)
            .ours(|| {
                digest(
                    ours.batch(unknown(count), move |n, _| work.run(n))
                        .stream()
                        .map(Result::unwrap),
                )
            })
            .peer("pariter", || pariter(None))
            .peer("pariter, buffer 1,024", || pariter(Some(1024)));
        table.run(race);
    }

    let (count, work) = (300_000, Work::of(20));
    let race = Race::new("`spawn` with progress, items of 20 ns", count as usize)
        .target(4.0)
        .ours(|| {
            ours.batch(0..count, move |n, _| work.run(n))
                .on_progress(|p| _ = black_box(p))
                .spawn()
                .join_all()
        })
        .peer("threadpool", || {
            slotted(count, |n, to| threadpool.execute(move || to.send((n, work.run(n))).unwrap()))
        });
    table.run(race);
}
