//! Single jobs: their outcomes, the queue, back-pressure, scopes and shutdown.

use std::sync::Arc;
use std::time::Duration;

use super::{Counter, explore_owned_pools, explore_pool, in_parallel, wait_for};
use crate::{CancelToken, Priority, Retry};

#[test]
fn a_job_either_runs_or_is_cancelled() {
    explore_pool(1, 5, |pool| {
        let (drops, runs) = (Counter::new(), Counter::new());
        let (capture, ran) = (drops.count_drop(), runs.clone());
        let task = pool.submit(move || (drop(capture), ran.add(1)).1);
        task.cancel();
        assert_eq!((task.join().unwrap_or(0), 1), (runs.get(), drops.get()));
    });
}

#[test]
fn a_token_ends_a_job_at_any_point_of_its_retries() {
    explore_pool(1, 3, |pool| {
        let token = CancelToken::new();
        let job = pool.try_job(|ctx| match ctx.attempt() {
            1 => Err(()),
            _ => ctx.sleep(Duration::MAX).or(Ok(())),
        });
        let task = job.retry(Retry::attempts(2).fixed(Duration::ZERO)).cancel_on(&token).submit();
        token.cancel();
        assert!(task.join().unwrap_err().is_cancelled());
    });
}

#[test]
fn a_freed_place_wakes_a_blocked_submit_and_the_last_job_wakes_wait_idle() {
    explore_pool(1, 4, |pool| {
        (0..2).for_each(|_| pool.execute(|| ()));
        pool.wait_idle();
        assert_eq!(pool.stats().succeeded, 2);
    });
}

#[test]
fn a_scope_outlasts_its_jobs_and_their_unclaimed_results() {
    explore_pool(1, 3, |pool| {
        let (data, drops) = (Counter::new(), Counter::new());
        pool.scope(|s| {
            s.execute(|| _ = data.add(1));
            drop(s.submit(|| drops.count_drop()));
        });
        assert_eq!((data.get(), drops.get()), (1, 1));
    });
}

#[test]
fn a_closing_pool_runs_what_its_last_job_submits() {
    explore_owned_pools([1], 2, |[pool]| {
        let runs = Counter::new();
        let ran = runs.clone();
        drop(pool.job(|ctx| ctx.pool().execute(move || _ = ran.add(1))).submit());
        drop(pool);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_pool_ends_when_its_last_job_is_cancelled_from_outside() {
    explore_owned_pools([1], 1, |[pool]| {
        let (task, shared) = (pool.submit(|| ()), Arc::downgrade(&pool.shared));
        in_parallel(move || task.cancel(), || drop(pool));
        assert!(shared.upgrade().is_none());
    });
}

#[test]
fn a_batch_that_clears_a_stale_status_misses_no_high_job() {
    explore_pool(1, 4, |pool| {
        let (started, release) = (CancelToken::new(), CancelToken::new());
        let (starting, released) = (started.clone(), release.clone());
        let hold = move |_: &_| (starting.cancel(), wait_for(&released));
        let _holder = pool.job(hold).priority(Priority::High).submit();
        wait_for(&started);

        let shared = Arc::clone(&pool.shared);
        let high = pool.job(|_| ()).priority(Priority::High);
        in_parallel(move || shared.queue.status(), || high.submit());
        assert!(pool.shared.queue.status().preempts(Priority::Normal));
        release.cancel();
    });
}
