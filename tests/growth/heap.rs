//! The heap is flat, or grows by a constant for each item, from a tenth of a size to all of it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use peak_alloc::PeakAlloc;
use workcrew::{CancelToken, Limit, PerKey, Pool, RateLimit, Retry};

use crate::MIB;
use crate::support::*;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// The most bytes that `work` has on the heap at once.
fn peak_of(work: impl FnOnce()) -> usize {
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    work();
    HEAP.peak_usage().saturating_sub(before)
}

/// Runs `work` at a tenth of `size` and at `size`, in a process of its own, and bounds its memory
/// at both.
fn assert_grows(size: usize, bytes_each: usize, work: impl Fn(&Pool, usize)) {
    let size = size * std::env::var("GROWTH_SCALE").map_or(1, |scale| scale.parse().unwrap());
    in_own_processes([size / 10, size], |size| {
        let (pool, start) = (pool_with_queue(2, 1 << 22), Instant::now());
        let peak = peak_of(|| work(&pool, size));
        let test = std::thread::current().name().unwrap().to_owned();
        eprintln!("{test}: {size} in {:.1?}, {} KiB", start.elapsed(), peak >> 10);
        assert!(peak <= 3 * MIB + size * bytes_each, "{peak} bytes for {size}");
    });
}

#[test]
fn a_streams_memory_is_flat() {
    assert_grows(1_000_000, 0, |pool, size| {
        assert_eq!(pool.batch(0..size, |n, _| n).stream().flatten().count(), size);
    });
}

#[test]
fn a_stream_frees_the_keys_of_its_items() {
    assert_grows(100_000, 0, |pool, size| {
        let batch = pool.batch(0..size, |n, _| n).limit_by(1, |&n| n).window(1000);
        assert_eq!(batch.stream().flatten().count(), size);
    });
}

#[test]
fn queued_jobs_cost_a_constant_each() {
    assert_grows(10_000, 300, |pool, size| {
        pool.pause();
        let tasks: Vec<_> = (0..size).map(|n| pool.submit(move || n)).collect();
        pool.resume();
        assert_eq!(tasks.into_iter().flat_map(|task| task.join()).count(), size);
    });
}

#[test]
fn retrying_jobs_cost_a_constant_each() {
    let retry = after_an_hour();
    assert_grows(10_000, 1400, |pool, size| {
        let job = || pool.try_job(|_| Err::<(), _>(())).retry(retry).submit();
        let tasks: Vec<_> = (0..size).map(|_| job()).collect();
        pool.cancel_all();
        assert_eq!(tasks.into_iter().filter_map(|task| task.join().err()).count(), size);
    });
}

#[test]
fn retrying_items_cost_a_constant_each() {
    let retry = after_an_hour();
    assert_grows(10_000, 400, |pool, size| {
        let (token, failed) = (CancelToken::new(), AtomicUsize::new(0));
        let batch = pool.try_batch(0..size, |_, _| {
            if failed.fetch_add(1, Relaxed) + 1 == size {
                token.cancel();
            }
            Err::<(), _>(())
        });
        assert_eq!(batch.retry(retry).window(size).cancel_on(&token).all_settled().len(), size);
    });
}

#[test]
fn dependent_items_cost_a_constant_each() {
    assert_grows(10_000, 300, |pool, size| {
        let needs = |&n: &usize| [1, 7].into_iter().filter_map(move |back| n.checked_sub(back));
        let batch = pool.batch(0..size, |n, _| n).dependencies(|&n| n, needs).unwrap();
        assert_eq!(batch.all().unwrap().len(), size);
    });
}

#[test]
fn live_batches_cost_a_constant_each() {
    assert_grows(100, 4000, |pool, size| {
        pool.pause();
        let handles: Vec<_> = (0..size).map(|_| pool.batch(0..10, |n, _| n).spawn()).collect();
        pool.resume();
        assert_eq!(handles.into_iter().flat_map(|handle| handle.join_all()).count(), 10 * size);
    });
}

#[test]
fn finished_work_frees_its_timers_and_token_hooks() {
    assert_grows(20_000, 0, |pool, size| {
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
    assert_grows(100_000, 0, |pool, size| {
        pool.pause();
        (0..size).for_each(|_| pool.submit(|| ()).cancel());
    });
}

/// Crawls `size` items with one worker and a window of one. Item `n` finds `children(n, size)`.
fn assert_crawl_grows(bytes_each: usize, children: fn(usize, usize) -> std::ops::Range<usize>) {
    assert_grows(10_000, bytes_each, |_, size| {
        let pool = Pool::builder().workers(1).stack_size(256 << 10).build().unwrap();
        let crawl = |size| {
            let crawl = pool.try_crawl([0], move |n, found, _| {
                found.extend(children(n, size).take_while(|&child| child < size));
                ok(())
            });
            crawl.window(1)
        };
        // Each item of this stream passes from one thread to another and back, which is slow.
        assert_eq!(crawl(size / 10).stream().flatten().count(), size / 10);
        assert_eq!(crawl(size).all().unwrap().len(), size);
    });
}

#[test]
fn a_crawl_of_a_chain_is_flat() {
    assert_crawl_grows(0, |n, _| n + 1..n + 2);
}

#[test]
fn a_crawl_of_a_fan_costs_a_constant_for_each_item() {
    assert_crawl_grows(200, |n, size| if n == 0 { 1..size } else { 0..0 });
}

#[test]
fn a_crawl_of_a_tree_costs_a_constant_for_each_item() {
    assert_crawl_grows(200, |n, _| 2 * n + 1..2 * n + 3);
}

#[test]
fn folds_are_flat() {
    assert_grows(1_000_000, 0, |pool, size| {
        for length in Length::BOTH {
            pool.for_each(length.of(0..size), drop);
            assert_eq!(
                pool.fold_unordered(length.of(0..size), || 0, |n, _| n + 1, |a, b| a + b),
                size
            );
        }
    });
}

#[test]
fn a_map_writes_its_results_in_place() {
    assert_grows(10_000, size_of::<[u64; 128]>() * 5 / 4, |pool, size| {
        assert_eq!(pool.map(0..size, |n| [n as u64; 128]).len(), size);
    });
}

#[test]
fn keys_that_come_and_go_leave_nothing_behind() {
    assert_grows(100_000, 0, |pool, size| {
        let limits = PerKey::new(|_| Limit::new(1));
        let rates = PerKey::new(|_| RateLimit::new(1, MS));
        let before = HEAP.current_usage();
        let batch = pool.batch(0..size, |_, _| ()).window(100);
        let batch = batch.limit_with(|&n| limits.get(n)).rate_with(|&n| rates.get(n));
        batch.try_for_each(|outcome| outcome).unwrap();
        for key in 0..size / 10 {
            pool.job(|_| ()).limit(&limits.get(key)).submit().join().unwrap();
        }
        assert!(HEAP.current_usage() <= before + MIB);
    });
}

#[test]
fn items_that_wait_on_a_thousand_keys_cost_a_constant_each() {
    assert_grows(10_000, 600, |pool, size| {
        let (keys, read) = (PerKey::new(|_| Limit::new(1)), Count::new());
        let batch = pool
            .batch(Length::Unknown.of(read.reads(0..size)), |_, _| read.reach(size))
            .window(size);
        assert_eq!(batch.limit_with(|n| keys.get(n % 1000)).all().unwrap().len(), size);
    });
}

#[test]
fn a_service_is_flat_in_an_outage() {
    assert_grows(10_000, 0, |_, size| {
        let pool = pool_with_queue(2, 100);
        for _ in 0..size {
            let request = vec![0_u8; 4096];
            let job = pool.try_job(move |_| Err::<(), _>(request));
            drop(job.retry(Retry::attempts(2).fixed(5 * MS)).submit());
        }
        pool.wait_idle();
        assert_eq!(pool.stats().failed, size as u64);
    });
}

#[test]
fn a_periodic_job_is_flat() {
    assert_grows(10_000, 0, |pool, size| {
        let runs = Count::new();
        let _task = pool.every(MS / 100, move |ctx| {
            drop(ctx.token());
            runs.bump();
        });
        runs.reach(size);
    });
}
