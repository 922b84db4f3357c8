//! Cancellation tokens by themselves.

use std::time::Duration;

use workcrew::CancelToken;

use crate::support::*;

#[test]
fn a_long_chain_is_cancelled_and_dropped_without_recursion() {
    for cancel in [true, false] {
        let root = CancelToken::new();
        let leaf = (0..100_000).fold(root.clone(), |parent, _| parent.child());
        if cancel {
            root.cancel();
        }
        drop(root);
        assert_eq!(leaf.is_cancelled(), cancel);
    }
}

#[test]
fn dropping_a_token_in_the_middle_cuts_nobody_off() {
    let (parent, ran) = (CancelToken::new(), Count::new());
    let _guard = parent.child().on_cancel(move || _ = ran.bump());
    let grandchild = parent.child().child();
    parent.cancel();
    assert!(grandchild.is_cancelled() && parent.child().is_cancelled());
    assert_eq!(ran.get(), 1);
}

#[test]
fn a_hook_runs_once_while_its_guard_lives() {
    let (token, log, freed) = (CancelToken::new(), Log::new(), Count::new());
    let capture = freed.token();
    drop(token.on_cancel(move || {
        drop(capture);
        log.push("dropped");
    }));
    assert_eq!(freed.get(), 1);
    let _guards = [token.on_cancel(|| boom(0)), token.on_cancel(move || log.push("kept"))];
    token.cancel();
    token.cancel();
    let _late = token.on_cancel(move || log.push("late"));
    assert_eq!(log.get(), ["kept", "late"]);
}

#[test]
fn a_hook_may_use_its_own_token() {
    let _watch = watch();
    let (token, ran) = (CancelToken::new(), Count::new());
    let own = token.clone();
    let _guard = token.on_cancel(move || {
        own.cancel();
        drop(own.child().on_cancel(move || _ = ran.bump()));
    });
    token.cancel();
    assert_eq!(ran.get(), 1);
}

#[test]
fn waiting_ends_when_an_ancestor_fires() {
    let _watch = watch();
    let parent = CancelToken::new();
    let child = parent.child();
    assert!(!child.wait_timeout(Duration::ZERO));
    assert!(beside(|| child.wait_timeout(Duration::MAX), || parent.cancel()));
}
