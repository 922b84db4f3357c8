//! Idle workers: searching, falling asleep and being woken.

use std::sync::Arc;

use super::{Counter, explore_pool, in_parallel, wait_for};
use crate::{CancelToken, Pool};

#[test]
fn a_result_wakes_its_joiner_and_a_submit_the_worker_that_is_falling_asleep() {
    explore_pool(1, 4, |pool| {
        let data = Counter::new();
        for _ in 0..2 {
            let written = data.clone();
            assert_eq!(pool.submit(move || written.add(1)).join().unwrap(), data.get());
        }
    });
}

fn run_two_jobs_at_once(pool: &Pool) {
    let met = CancelToken::new();
    let awaited = met.clone();
    let first = pool.submit(move || wait_for(&awaited));
    pool.execute(move || met.cancel());
    first.join().unwrap();
}

#[test]
fn a_searcher_that_finds_work_wakes_the_next_worker() {
    explore_pool(2, 3, run_two_jobs_at_once);
}

#[test]
fn a_resume_wakes_a_worker_for_a_racing_submit() {
    explore_pool(1, 2, |pool| {
        pool.pause();
        let other = Pool::view(Arc::clone(&pool.shared));
        let (_, task) = in_parallel(move || other.resume(), || pool.submit(|| 1));
        assert_eq!(task.join().unwrap(), 1);
    });
}

#[test]
fn two_wakeups_in_a_row_reach_two_workers_that_are_falling_asleep() {
    explore_pool(2, 2, |pool| {
        pool.submit(|| ()).join().unwrap();
        run_two_jobs_at_once(pool);
    });
}
