//! Shared limits. Two jobs that ran at once under a limit of one would race on their [`Counter`].

use std::time::Duration;

use super::{Counter, explore_pool, explore_two_pools, in_parallel, wait_for};
use crate::{CancelToken, Limit, Pool, Retry, Task};

fn count_under(limit: &Limit, pool: &Pool, counter: &Counter) -> Task<usize> {
    let counter = counter.clone();
    pool.job(move |_| counter.add(1)).limit(limit).submit()
}

/// One place, and so no two jobs at once, but without the order of a queue.
fn unordered_limit_of_one() -> Limit {
    Limit::adaptive(1)
}

#[test]
fn a_release_in_one_pool_wakes_a_job_of_another() {
    explore_two_pools(2, |first, second| {
        let (limit, runs) = (unordered_limit_of_one(), Counter::new());
        let tasks = [first, second].map(|pool| count_under(&limit, pool, &runs));
        assert_eq!(tasks.map(|task| task.join().unwrap()).iter().sum::<usize>(), 1 + 2);
    });
}

#[test]
fn a_batch_shares_a_limit_with_a_job_of_another_pool() {
    explore_two_pools(2, |first, second| {
        let (limit, runs) = (unordered_limit_of_one(), Counter::new());
        let task = count_under(&limit, first, &runs);
        let counts = second.batch(0..2, |_, _| runs.add(1)).limit(&limit).all().unwrap();
        assert_eq!(task.join().unwrap() + counts.iter().sum::<usize>(), 1 + 2 + 3);
    });
}

#[test]
fn a_queue_keeps_its_order_across_pools() {
    explore_two_pools(2, |first, second| {
        let (queue, runs) = (Limit::new(1), Counter::new());
        let tasks = [first, second].map(|pool| count_under(&queue, pool, &runs));
        assert_eq!(tasks.map(|task| task.join().unwrap()), [1, 2]);
    });
}

#[test]
fn a_job_keeps_its_queue_through_a_retry() {
    explore_pool(2, 2, |pool| {
        let (queue, runs) = (Limit::new(1), Counter::new());
        let attempts = runs.clone();
        let job = pool.try_job(move |_| Some(attempts.add(1)).filter(|&n| n > 1).ok_or(()));
        let first = job.retry(Retry::attempts(2).fixed(Duration::ZERO)).limit(&queue).submit();
        assert_eq!(count_under(&queue, pool, &runs).join().unwrap(), 3);
        assert_eq!(first.join().unwrap(), 2);
    });
}

#[test]
fn a_cancelled_job_passes_its_turn_in_a_queue_on() {
    explore_two_pools(2, |first, second| {
        let (queue, runs) = (Limit::new(1), Counter::new());
        let tasks = [first, second].map(|pool| count_under(&queue, pool, &runs));
        tasks[0].cancel();
        let [earlier, later] = tasks.map(Task::join);
        assert_eq!(earlier.unwrap_or(0) + 1, later.unwrap());
    });
}

#[test]
fn raising_a_limit_wakes_a_job_that_is_being_parked() {
    explore_pool(2, 2, |pool| {
        let (limit, met) = (Limit::new(1), CancelToken::new());
        let (awaited, raised) = (met.clone(), limit.clone());
        let first = pool.job(move |_| wait_for(&awaited)).limit(&limit).submit();
        let second = pool.job(move |_| met.cancel()).limit(&limit);
        in_parallel(move || raised.set(2), || second.submit());
        first.join().unwrap();
    });
}
