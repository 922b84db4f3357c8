//! Counts what would keep batches from scaling to many cores, which few cores can still show.
//!
//! `cargo test --release --lib scaling -- --ignored --nocapture` prints the table. The scheduler
//! calls the `note_` functions in test builds only.

use std::any::type_name;
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use crate::{Limit, Pool};

/// Modules that tell the locks apart by their types: a batch's, the pool's queue's, a limit's.
const LOCKS: [&str; 3] = ["workcrew::batch::shared", "workcrew::runtime", "workcrew::limit"];

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static TAKINGS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
static CHUNKS: AtomicU64 = AtomicU64::new(0);
static LOCKED_NANOS: AtomicU64 = AtomicU64::new(0);
static READING_NANOS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// When this thread last locked or unlocked a batch.
    static SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub(crate) fn note_lock<T>() {
    if IS_COUNTING.load(Relaxed) {
        let lock = LOCKS.iter().position(|module| type_name::<T>().contains(module));
        let lock = lock.expect("every shared lock is listed");
        TAKINGS[lock].fetch_add(1, Relaxed);
        if lock == 0 {
            SINCE.set(Some(Instant::now()));
        }
    }
}

pub(crate) fn note_commit() {
    add_time(&LOCKED_NANOS);
}

/// The thread has had the input to itself since its last commit.
pub(crate) fn note_read() {
    add_time(&READING_NANOS);
}

pub(crate) fn note_chunk() {
    CHUNKS.fetch_add(1, Relaxed);
}

fn add_time(total: &AtomicU64) {
    if let Some(since) = IS_COUNTING.load(Relaxed).then(|| SINCE.replace(Some(Instant::now()))) {
        total.fetch_add(since.map_or(0, |since| since.elapsed().as_nanos() as u64), Relaxed);
    }
}

/// Takes about `nanos` nanoseconds.
fn work(n: u64, nanos: u64) -> u64 {
    (0..nanos * 3 / 4).fold(n, |x, _| black_box(x.wrapping_mul(0x9E37_79B9) ^ n))
}

/// The medians of nine runs: items in a chunk, takings of each lock for 1,000 items, and the
/// nanoseconds for each item under the batch's lock and in reading.
fn measure(items: u64, run: impl Fn()) -> [f64; 6] {
    let runs = [(); 9].map(|()| {
        run();
        let take = |count: &AtomicU64| count.swap(0, Relaxed) as f64 / items as f64;
        let [batch, queue, limit] = TAKINGS.each_ref().map(|takings| 1000.0 * take(takings));
        [1.0 / take(&CHUNKS), batch, queue, limit, take(&LOCKED_NANOS), take(&READING_NANOS)]
    });
    std::array::from_fn(|column| {
        let mut values = runs.map(|run| run[column]);
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}

#[test]
#[ignore = "a measurement, which must run alone"]
fn print_counts() {
    type Run = fn(&Pool, u64, u64);
    let map: Run = |pool, items, nanos| _ = black_box(pool.map(0..items, |n| work(n, nanos)));
    let stream: Run = |pool, items, nanos| {
        black_box(pool.batch(0..items, move |n, _| work(n, nanos)).stream().count());
    };
    let limited: Run = |pool, items, nanos| {
        let batch = pool.batch(0..items, |n, _| work(n, nanos));
        black_box(batch.limit(&Limit::new(1000)).all().unwrap());
    };
    let per_key: Run = |pool, items, nanos| {
        let batch = pool.batch(0..items, |n, _| work(n, nanos));
        black_box(batch.limit_by(1000, |n| n % 100).all().unwrap());
    };
    let rows = [
        ("`map`", map, 20),
        ("`map`", map, 250),
        ("`map`", map, 3000),
        ("`stream`", stream, 250),
        ("`limit`", limited, 3000),
        ("`limit_by`", per_key, 3000),
    ];
    IS_COUNTING.store(true, Relaxed);
    println!(
        "| Work | Workers | Chunk | Batch lock | Queue lock | Limit locks | Locked | Reading |"
    );
    for (name, run, nanos) in rows {
        let (items, start) = (200_000_000 / nanos, Instant::now());
        (0..items).for_each(|n| _ = black_box(work(n, nanos)));
        let item_nanos = start.elapsed().as_nanos() as f64 / items as f64;
        for workers in [2, 16, 64] {
            let pool = Pool::new(workers);
            let [chunk, batch, queue, limit, locked, reading] =
                measure(items, || run(&pool, items, nanos));
            let [locked, reading] = [locked, reading].map(|nanos| 100.0 * nanos / item_nanos);
            println!(
                "| {name}, {item_nanos:.0} ns | {workers} | {chunk:.0} | {batch:.2} | {queue:.2} | \
                 {limit:.0} | {locked:.1}% | {reading:.1}% |"
            );
        }
    }
}
