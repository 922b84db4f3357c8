//! The token, and the word that a run's two ends share.

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use super::{Plain, explore, race};
use crate::CancelToken;
use crate::batch::run;

#[test]
fn a_token_wakes_a_waiter_on_its_child_and_publishes_writes() {
    explore(5, || {
        let (parent, data) = (CancelToken::new(), Plain::new());
        let (canceller, written) = (parent.clone(), data.clone());
        let cancel = move || (written.add(1), canceller.cancel());
        race(cancel, || {
            assert!(parent.child().wait_timeout(Duration::MAX));
            assert_eq!(data.get(), 1);
        });
    });
}

#[test]
fn a_hook_runs_once_though_its_token_is_dropped_and_cancelled_twice() {
    explore(3, || {
        let (parent, calls) = (CancelToken::new(), Plain::new());
        let (first, second, called) = (parent.clone(), parent.clone(), calls.token());
        let hook = || parent.child().on_cancel(move || drop(called));
        let _guard = race(move || first.cancel(), || race(move || second.cancel(), hook));
        assert_eq!(calls.get(), 1);
    });
}

#[test]
fn each_item_of_a_run_is_either_recalled_or_run_and_harvested() {
    explore(6, || {
        let (runner, mut monitor) = run::start(vec![0, 1, 2, 3], 0);
        let drive = move || runner.drive::<()>(|_, item, _| Continue(item));
        let (_, (early, (from, recalled), late)) =
            race(drive, || (monitor.harvest().1, monitor.recall(), monitor.harvest().1));
        assert!(monitor.recall().1.is_empty());
        let done = [early, late, monitor.finish().1].concat();
        assert_eq!((done.len(), [done, recalled].concat()), (from, vec![0, 1, 2, 3]));
    });
}
