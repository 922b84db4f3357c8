//! Work that a worker offers to the others: the second closure of a `join`, and a nested `map`.

use super::{Counter, explore_pool, wait_for};
use crate::CancelToken;

#[test]
fn a_fork_runs_once_on_either_worker_and_its_writes_are_published() {
    explore_pool(2, 2, |pool| {
        let (left, right) = (Counter::new(), Counter::new());
        assert_eq!(pool.join(|| left.add(1), || right.add(2)), (1, 2));
        assert_eq!((left.get(), right.get()), (1, 2));
    });
}

/// The second offer races with the thief that finds no more, and clears the flag for offers.
#[test]
fn each_offer_reaches_the_idle_worker() {
    explore_pool(2, 2, |pool| {
        let join_twice = || {
            for stolen in [CancelToken::new(), CancelToken::new()] {
                pool.join(|| wait_for(&stolen), || stolen.cancel());
            }
        };
        pool.scope(|s| s.execute(join_twice));
    });
}

#[test]
fn a_worker_whose_fork_was_stolen_runs_the_thiefs_own_fork() {
    explore_pool(2, 2, |pool| {
        let (stolen, helped) = (CancelToken::new(), CancelToken::new());
        let fork_again = || {
            stolen.cancel();
            pool.join(|| wait_for(&helped), || helped.cancel());
        };
        pool.join(|| wait_for(&stolen), fork_again);
    });
}

#[test]
fn a_nested_map_gets_the_idle_worker() {
    explore_pool(2, 2, |pool| {
        let stolen = CancelToken::new();
        let job = |item| if item == 0 { wait_for(&stolen) } else { stolen.cancel() };
        pool.scope(|s| s.execute(|| pool.for_each(0..2, job)));
    });
}
