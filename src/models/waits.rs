//! Workers that wait. In each model the only worker that can run some work is one that waits, so it
//! deadlocks unless that worker finds the work through the wait-for graph, whenever it appears.

use std::time::Duration;

use super::{Counter, explore_pool, explore_two_pools, wait_for};
use crate::{CancelToken, Pool};

/// Longer than any model runs.
const HOUR: Duration = Duration::from_secs(3600);

/// Runs `job` on a worker of `pool`.
fn on_worker<T: Send>(pool: &Pool, job: impl FnOnce() -> T + Send) -> T {
    pool.scope(|s| s.submit(job).join().unwrap())
}

#[test]
fn a_worker_runs_what_the_job_that_it_awaits_waits_for() {
    explore_two_pools(2, |first, second| {
        let data = Counter::new();
        let call_back = || on_worker(first, || data.add(1));
        assert_eq!(on_worker(first, || on_worker(second, call_back)), data.get());
    });
}

#[test]
fn a_worker_runs_the_jobs_of_a_scope_that_the_awaited_job_has_open() {
    explore_pool(2, 2, |pool| {
        let (started, helped) = (CancelToken::new(), CancelToken::new());
        let open_scope = || {
            started.cancel();
            pool.scope(|s| {
                s.execute(|| helped.cancel());
                wait_for(&helped);
            });
        };
        on_worker(pool, || {
            pool.scope(|s| {
                let task = s.submit(open_scope);
                wait_for(&started);
                task.join().unwrap();
            });
        });
    });
}

#[test]
fn a_worker_at_the_end_of_a_scope_runs_what_its_jobs_wait_for() {
    explore_two_pools(2, |first, second| {
        let data = Counter::new();
        let call_back = || _ = on_worker(first, || data.add(1));
        on_worker(first, || second.scope(|s| s.execute(call_back)));
        assert_eq!(data.get(), 1);
    });
}

#[test]
fn a_worker_runs_what_the_reader_of_its_stream_waits_for() {
    explore_pool(1, 2, |pool| {
        let input = (0..1).map(|item| on_worker(pool, move || item + 1));
        let sum = || pool.scope(|s| pool.batch(input, |item, _| item).stream_in(s).flatten().sum());
        assert_eq!(on_worker::<i32>(pool, sum), 1);
    });
}

#[test]
fn a_timed_wait_runs_the_work_if_no_worker_is_free() {
    explore_pool(1, 3, |pool| {
        assert!(on_worker(pool, || pool.submit(|| ()).wait_timeout(HOUR)));
    });
}

#[test]
fn a_timed_wait_leaves_the_work_to_a_free_worker() {
    explore_pool(2, 2, |pool| {
        on_worker(pool, || {
            let task = pool.job(|ctx| ctx.worker()).submit();
            assert!(task.wait_timeout(HOUR));
            assert_ne!(task.join().ok(), pool.shared.id().worker());
        });
    });
}

#[test]
fn a_timed_wait_runs_the_work_once_the_free_worker_has_taken_another_job() {
    explore_pool(2, 2, |pool| {
        let done = CancelToken::new();
        let awaited = done.clone();
        on_worker(pool, || {
            pool.execute(move || wait_for(&awaited));
            assert!(pool.submit(move || done.cancel()).wait_timeout(HOUR));
        });
    });
}

#[test]
fn a_submit_through_another_pool_does_not_block_on_the_queue_of_a_worker_that_awaits_it() {
    explore_two_pools(2, |first, second| {
        on_worker(first, || {
            first.execute(|| ()); // The queue is now full.
            on_worker(second, || first.execute(|| ()));
        });
        first.wait_idle();
        assert_eq!(first.stats().succeeded, 3);
    });
}
