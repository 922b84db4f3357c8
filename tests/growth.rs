//! Memory stays within its bounds, and grows no faster than the job needs.
//!
//! This is a binary of its own because it counts the allocations of the whole process. To run the
//! large sizes, and see the times:
//!
//! ```text
//! GROWTH_SCALE=100 cargo test --release --test growth -- --nocapture
//! ```

#[path = "promises/support/watchdog.rs"]
mod watchdog;

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use peak_alloc::PeakAlloc;
use watchdog::{Watchdog, watch};
use workcrew::{CancelToken, Pool, Retry};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const MIB: usize = 1 << 20;
const HOUR: Duration = Duration::from_secs(3600);

fn alone() -> (MutexGuard<'static, ()>, Watchdog) {
    static TURN: Mutex<()> = Mutex::new(());
    (TURN.lock().unwrap_or_else(PoisonError::into_inner), watch())
}

/// The most bytes that `work` has on the heap at once.
fn peak_of(work: impl FnOnce()) -> usize {
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    work();
    HEAP.peak_usage().saturating_sub(before)
}

/// Runs `work` at a tenth of `size` and at `size`, and bounds its memory at both.
fn assert_grows(name: &str, size: usize, bytes_each: usize, work: impl Fn(&Pool, usize)) {
    let _alone = alone();
    let size = size * std::env::var("GROWTH_SCALE").map_or(1, |scale| scale.parse().unwrap());
    for size in [size / 10, size] {
        let pool = Pool::builder().workers(2).queue_capacity(1 << 22).build().unwrap();
        let start = Instant::now();
        let peak = peak_of(|| work(&pool, size));
        println!("{name}: {size} in {:.1?}, {} KiB", start.elapsed(), peak >> 10);
        assert!(peak <= 3 * MIB + size * bytes_each, "{name}: {peak} bytes for {size}");
    }
}

#[test]
fn a_streams_memory_is_flat() {
    assert_grows("streamed items", 1_000_000, 0, |pool, size| {
        assert_eq!(pool.batch(0..size, |n, _| n).stream().flatten().count(), size);
    });
    assert_grows("streamed keys", 100_000, 0, |pool, size| {
        let batch = pool.batch(0..size, |n, _| n).limit_by(1, |&n| n).window(1000);
        assert_eq!(batch.stream().flatten().count(), size);
    });
}

#[test]
fn queued_jobs_cost_a_constant_each() {
    assert_grows("queued jobs", 10_000, 300, |pool, size| {
        pool.pause();
        let tasks: Vec<_> = (0..size).map(|n| pool.submit(move || n)).collect();
        pool.resume();
        assert_eq!(tasks.into_iter().flat_map(|task| task.join()).count(), size);
    });
}

#[test]
fn retrying_jobs_cost_a_constant_each() {
    let retry = Retry::attempts(2).fixed(HOUR);
    assert_grows("retrying jobs", 10_000, 1400, |pool, size| {
        let job = || pool.try_job(|_| Err::<(), _>(())).retry(retry).submit();
        let tasks: Vec<_> = (0..size).map(|_| job()).collect();
        pool.cancel_all();
        assert_eq!(tasks.into_iter().filter_map(|task| task.join().err()).count(), size);
    });
    assert_grows("retrying items", 10_000, 400, |pool, size| {
        let (token, failed) = (CancelToken::new(), AtomicUsize::new(0));
        let batch = pool.try_batch(0..size, |_, _| {
            (failed.fetch_add(1, Relaxed) + 1 == size).then(|| token.cancel());
            Err::<(), _>(())
        });
        assert_eq!(batch.retry(retry).window(size).cancel_on(&token).all_settled().len(), size);
    });
}

#[test]
fn dependent_items_cost_a_constant_each() {
    assert_grows("dependent items", 10_000, 300, |pool, size| {
        let needs = |&n: &usize| [1, 7].into_iter().filter_map(move |back| n.checked_sub(back));
        let batch = pool.batch(0..size, |n, _| n).dependencies(|&n| n, needs).unwrap();
        assert_eq!(batch.all().unwrap().len(), size);
    });
}

#[test]
fn live_batches_cost_a_constant_each() {
    assert_grows("live batches", 100, 4000, |pool, size| {
        pool.pause();
        let handles: Vec<_> = (0..size).map(|_| pool.batch(0..10, |n, _| n).spawn()).collect();
        pool.resume();
        assert_eq!(handles.into_iter().flat_map(|handle| handle.join_all()).count(), 10 * size);
    });
}

#[test]
fn finished_work_frees_its_timers_and_token_hooks() {
    assert_grows("finished jobs", 20_000, 0, |pool, size| {
        let token = CancelToken::new();
        for _ in 0..size / 2 {
            let job = pool.job(|ctx| drop(ctx.token())).timeout(HOUR).cancel_on(&token);
            job.deadline(Instant::now() + HOUR).submit().join().unwrap();
            pool.batch([1], |n, _| n).timeout(HOUR).cancel_on(&token).all().unwrap();
        }
    });
}

#[test]
fn cancelled_jobs_do_not_pile_up_in_a_paused_pool() {
    assert_grows("cancelled jobs", 100_000, 0, |pool, size| {
        pool.pause();
        (0..size).for_each(|_| pool.submit(|| ()).cancel());
    });
}

/// Nothing for the first `tiny` items, and 1 MiB for each one after them.
fn block(index: usize, tiny: usize) -> Vec<u8> {
    black_box(vec![1; if index < tiny { 0 } else { MIB }])
}

/// Holds up the first large item until `made` stands still, so the pool has run as far as it will.
fn stall(index: usize, tiny: usize, made: &AtomicUsize) {
    let mut seen = (index == tiny).then_some(usize::MAX);
    while seen.is_some_and(|seen| seen != made.load(Relaxed)) {
        seen = Some(made.load(Relaxed));
        sleep(Duration::from_millis(50));
    }
}

fn assert_bounded(work: impl Fn(&Pool, usize, &AtomicUsize)) {
    let _alone = alone();
    for tiny in [0, 50_000] {
        let peak = peak_of(|| work(&Pool::new(2), tiny, &AtomicUsize::new(0)));
        println!("after {tiny} tiny items: {} MiB", peak / MIB);
        assert!(peak < 240 * MIB, "{} MiB after {tiny} tiny items", peak / MIB);
    }
}

#[test]
fn large_inputs_wait_for_slow_jobs() {
    for (is_exact, is_streamed) in [(true, false), (false, false), (false, true)] {
        assert_bounded(|pool, tiny, made| {
            let mut blocks = (0..tiny + 600).map(|n| (made.fetch_add(1, Relaxed), block(n, tiny)));
            let input: Box<dyn Iterator<Item = _> + Send> = if is_exact {
                Box::new(blocks)
            } else {
                Box::new(std::iter::from_fn(move || blocks.next()))
            };
            let batch =
                pool.batch(input, |(n, _), _| (0..4).for_each(|k| stall(n, tiny + k, made)));
            if is_streamed {
                batch.try_for_each(|outcome| outcome).unwrap();
            } else {
                batch.all().unwrap();
            }
        });
    }
}

#[test]
fn large_results_wait_for_a_slow_consumer_or_job() {
    for job_stalls in [false, true] {
        assert_bounded(|pool, tiny, made| {
            let batch = pool.batch(0..tiny + 600, |n, _| {
                job_stalls.then(|| stall(n, tiny, made));
                made.fetch_add(1, Relaxed);
                block(n, tiny)
            });
            let consume = |(n, _)| stall(n, tiny, made);
            pool.scope(|s| batch.stream_in(s).enumerate().for_each(consume));
        });
    }
}

#[test]
fn large_errors_wait_for_a_slow_consumer() {
    assert_bounded(|pool, tiny, made| {
        let fail = |n, _: &_| Err::<(), _>((made.fetch_add(1, Relaxed), block(n, tiny)));
        let consume = |(n, _)| stall(n, tiny, made);
        pool.scope(|s| {
            pool.try_batch(0..tiny + 600, fail).stream_in(s).enumerate().for_each(consume)
        });
    });
}
