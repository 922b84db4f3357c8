//! Batches: claiming and stealing against cancellation, and publishing results.

use std::time::Duration;

use super::{Counter, explore_pool, wait_for};
use crate::{CancelToken, Pool};

#[test]
fn a_map_publishes_its_results_and_writes() {
    explore_pool(1, 4, |pool| {
        let data = [(); 3].map(|()| Counter::new());
        assert_eq!(pool.map(&data, |data| data.add(1)), [1; 3]);
        assert!(data.iter().all(|data| data.get() == 1));
    });
}

#[test]
fn an_item_behind_a_stuck_one_is_stolen() {
    explore_pool(2, 2, |pool| {
        let stolen = CancelToken::new();
        let job = |item| match item {
            1 => wait_for(&stolen),
            2 => stolen.cancel(),
            _ => {}
        };
        assert_eq!(pool.map(0..6, job).len(), 6);
    });
}

fn cancel_midway(pool: &Pool) {
    let marks = [(); 5].map(|()| Counter::new());
    let items = marks.each_ref().map(Counter::count_drop);
    let handle = pool.scope(|s| {
        let handle = pool.batch(items, |item, _| item.0.add(10)).spawn_in(s);
        handle.cancel();
        handle
    });
    let outcomes = handle.join_all();
    assert_eq!(outcomes.len(), marks.len());
    for (outcome, mark) in outcomes.into_iter().zip(&marks) {
        assert_eq!(outcome.unwrap_or(0) + 1, mark.get());
    }
}

#[test]
fn each_item_either_runs_or_is_cancelled() {
    explore_pool(1, 3, cancel_midway);
}

#[test]
fn each_item_either_runs_or_is_cancelled_while_workers_steal() {
    explore_pool(2, 2, cancel_midway);
}

#[test]
fn a_stream_gets_a_result_that_lies_before_a_stuck_item() {
    explore_pool(1, 2, |pool| {
        let seen = CancelToken::new();
        pool.scope(|s| {
            let job = |item, _: &_| item < 2 || seen.wait_timeout(Duration::MAX);
            let mut stream = pool.batch(0..3, job).stream_in(s);
            assert_eq!(stream.by_ref().take(2).flatten().count(), 2);
            seen.cancel();
            assert_eq!(stream.flatten().count(), 1);
        });
    });
}

#[test]
fn a_delivery_wakes_the_reader_of_a_full_window() {
    explore_pool(1, 2, |pool| {
        assert!(pool.batch(0..2, |item, _| item).window(1).stream().flatten().eq(0..2));
    });
}

#[test]
fn a_scope_outlasts_the_values_of_a_stream_that_it_cancels() {
    explore_pool(1, 2, |pool| {
        let drops = [(); 2].map(|()| Counter::new());
        let items = drops.each_ref().map(Counter::count_drop);
        pool.scope(|s| drop(pool.batch(items, |item, _| item).stream_in(s)));
        assert!(drops.iter().all(|drops| drops.get() == 1));
    });
}
