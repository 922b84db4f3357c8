//! Single jobs: the task cell, the queue and its sleepers, back-pressure, scopes and shutdown.

use std::sync::Arc;
use std::time::Duration;

use super::{Plain, explore_pool, explore_pool_to_its_end, race};
use crate::runtime::shared::Deference;
use crate::{CancelToken, Pool, Priority, Retry};

#[test]
fn a_result_wakes_its_joiner_and_a_submit_the_worker_that_is_falling_asleep() {
    explore_pool(1, 4, |pool| {
        let data = Plain::new();
        for _ in 0..2 {
            let written = data.clone();
            assert_eq!(pool.submit(move || written.add(1)).join().unwrap(), data.get());
        }
    });
}

#[test]
fn a_searcher_that_finds_work_wakes_the_next_worker() {
    explore_pool(2, 3, |pool| {
        let met = CancelToken::new();
        let awaited = met.clone();
        let first = pool.submit(move || awaited.wait_timeout(Duration::MAX));
        pool.execute(move || met.cancel());
        assert!(first.join().unwrap());
    });
}

#[test]
fn a_job_either_runs_or_is_cancelled() {
    explore_pool(1, 6, |pool| {
        let (drops, runs) = (Plain::new(), Plain::new());
        let (capture, ran) = (drops.token(), runs.clone());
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
    explore_pool(1, 4, |pool| {
        let (data, drops) = (Plain::new(), Plain::new());
        pool.scope(|s| {
            s.execute(|| _ = data.add(1));
            drop(s.submit(|| drops.token()));
        });
        assert_eq!((data.get(), drops.get()), (1, 1));
    });
}

#[test]
fn a_closing_pool_runs_what_its_last_job_submits() {
    explore_pool_to_its_end(1, 2, |pool| {
        let runs = Plain::new();
        let ran = runs.clone();
        drop(pool.job(|ctx| ctx.pool().execute(move || _ = ran.add(1))).submit());
        drop(pool);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_pool_ends_when_its_last_job_is_cancelled_from_outside() {
    explore_pool_to_its_end(1, 1, |pool| {
        let (task, shared) = (pool.submit(|| ()), Arc::downgrade(&pool.shared));
        race(move || task.cancel(), || drop(pool));
        assert!(shared.upgrade().is_none());
    });
}

#[test]
fn a_resume_wakes_a_worker_for_a_racing_submit() {
    explore_pool(1, 2, |pool| {
        pool.pause();
        let other = Pool::view(Arc::clone(&pool.shared));
        let (_, task) = race(move || other.resume(), || pool.submit(|| 1));
        assert_eq!(task.join().unwrap(), 1);
    });
}

#[test]
fn a_batch_that_clears_a_stale_signal_misses_no_high_job() {
    explore_pool(1, 4, |pool| {
        let (started, release) = (CancelToken::new(), CancelToken::new());
        let (starting, released) = (started.clone(), release.clone());
        let hold = move |_: &_| (starting.cancel(), released.wait_timeout(Duration::MAX));
        let _holder = pool.job(hold).priority(Priority::High).submit();
        started.wait_timeout(Duration::MAX);

        let (shared, normal) = (Arc::clone(&pool.shared), Deference::above(Priority::Normal));
        let high = pool.job(|_| ()).priority(Priority::High);
        race(move || shared.queue.preempts(normal), || high.submit());
        assert!(pool.shared.queue.preempts(normal));
        release.cancel();
    });
}
