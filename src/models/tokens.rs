//! Cancellation tokens.

use super::{Counter, explore, in_parallel, wait_for};
use crate::CancelToken;

#[test]
fn a_token_wakes_a_waiter_on_its_child_and_publishes_writes() {
    explore(5, || {
        let (parent, data) = (CancelToken::new(), Counter::new());
        let (canceller, written) = (parent.clone(), data.clone());
        let cancel = move || (written.add(1), canceller.cancel());
        in_parallel(cancel, || {
            wait_for(&parent.child());
            assert_eq!(data.get(), 1);
        });
    });
}

#[test]
fn a_hook_runs_once_though_its_token_is_dropped_and_cancelled_twice() {
    explore(3, || {
        let (parent, calls) = (CancelToken::new(), Counter::new());
        let (first, second, called) = (parent.clone(), parent.clone(), calls.count_drop());
        let hook = || parent.child().on_cancel(move || drop(called));
        let _guard =
            in_parallel(move || first.cancel(), || in_parallel(move || second.cancel(), hook));
        assert_eq!(calls.get(), 1);
    });
}
