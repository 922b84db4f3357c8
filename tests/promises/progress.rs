//! Progress reports.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use workcrew::{CancelToken, Pool, Progress};

use crate::support::*;

#[test]
fn the_last_report_counts_every_kind_of_outcome() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let (reports, stop, failures) = (Log::new(), CancelToken::new(), Count::new());
        let trigger = stop.clone();
        let batch = pool.try_batch(0..97, move |n, ctx| match n {
            0..3 => Err(failures.bump()),
            3 => boom(0),
            94 => {
                trigger.cancel();
                ctx.check().map_err(|_| 0)
            }
            _ => Ok(()),
        });
        let batch = batch
            .retry(at_once(2))
            .window(1)
            .cancel_on(&stop)
            .on_progress(move |p| reports.push(*p));
        ending.run(&pool, batch);
        let last = *reports.get().last().unwrap();
        assert_eq!((last.total, last.finished, last.running, last.retries), (Some(97), 97, 0, 3));
        assert_eq!((last.succeeded, last.failed, last.cancelled), (90, 4, 3));
        assert_eq!(last.to_string(), "97/97 (100%), 4 failed, 3 cancelled");
    }
}

#[test]
fn reports_never_go_back_overlap_or_follow_the_end() {
    let _watch = watch();
    let pool = Pool::new(8);
    for (ending, length) in Ending::with_lengths() {
        let (reports, calling, dropped) = (Log::new(), Peak::new(), Count::new());
        let token = dropped.token();
        let batch = pool.batch(length.of(0..10_000), |_, _| std::thread::yield_now()).on_progress(
            move |p| {
                let _calling = (calling.hold(1), &token);
                std::thread::yield_now();
                reports.push(*p);
            },
        );
        ending.run(&pool, batch);
        let reports = reports.get();
        assert!(
            reports.is_sorted_by_key(|p| p.finished) && reports.is_sorted_by_key(|p| p.elapsed)
        );
        assert!(reports.iter().all(|p| p.finished == p.succeeded && p.running <= 8));
        assert_eq!(
            (reports.last().unwrap().finished, calling.get(), dropped.get()),
            (10_000, 1, 1)
        );
    }
}

#[test]
fn items_finished_before_a_stuck_one_are_reported_and_it_is_not() {
    let _watch = watch();
    let pool = Pool::new(1);
    for (ending, length) in Ending::with_lengths() {
        let gate = Gate::new();
        let batch = pool.batch(length.of(0..9000), move |n, _| gate.pass_if(n == 7777));
        let report = move |p: &Progress| {
            if (p.finished, p.running) == (7777, 1) {
                gate.open();
            }
        };
        assert_eq!(ending.run(&pool, batch.on_progress(report)).len(), 9000);
    }
}

#[test]
fn the_total_is_known_from_the_hint_or_at_the_end_of_the_input() {
    let _watch = watch();
    let (pool, (sender, input)) = (Pool::new(1), mpsc::channel());
    pool.pause();
    assert_eq!(pool.batch(0..5, |_, _| ()).spawn().progress().total, Some(5));
    let stream = pool.batch(input, |(), _| ()).stream();
    sender.send(()).unwrap();
    let unknown = stream.progress();
    assert_eq!((unknown.total, unknown.fraction(), unknown.eta()), (None, None, None));
    assert_eq!(unknown.to_string(), "0/?");
    drop(sender);
    until(|| stream.progress().total == Some(1));
}

#[test]
fn an_empty_batch_gets_its_last_report() {
    let _watch = watch();
    let pool = Pool::new(1);
    for (ending, length) in Ending::with_lengths() {
        let reports = Log::new();
        ending.run(
            &pool,
            pool.batch(length.of(0..0), |_, _| ()).on_progress(move |p| reports.push(p.fraction())),
        );
        assert_eq!(reports.get().last(), Some(&Some(1.0)));
    }
}

#[test]
fn a_callback_may_use_the_pool_and_cancel_its_batch() {
    let _watch = watch();
    let pool = Arc::new(Pool::new(1));
    for ending in Ending::each() {
        let (stop, inner) = (CancelToken::new(), Arc::clone(&pool));
        let batch = pool.batch(0..usize::MAX, |_, _| ()).cancel_on(&stop).on_progress(move |_| {
            assert_eq!(inner.stats().workers, 1);
            inner.submit(|| ()).join().unwrap();
            stop.cancel();
        });
        assert!(sketch(&ending.run(&pool, batch)).ends_with('u'));
    }
}

#[test]
fn the_estimate_follows_the_average_pace() {
    let mut progress = Progress::default();
    (progress.total, progress.elapsed) = (Some(100), Duration::from_secs(60));
    assert_eq!(progress.eta(), None);
    for (finished, text) in [
        (1, "1/100 (1%), 1h 39m left"),
        (40, "40/100 (40%), 1m 30s left"),
        (75, "75/100 (75%), 20s left"),
    ] {
        progress.finished = finished;
        assert_eq!(progress.to_string(), text);
    }
}

#[test]
fn reports_go_on_while_one_item_runs_and_nothing_changes() {
    let _watch = watch();
    let (pool, reports) = (Pool::new(1), Count::new());
    let report = |progress: &Progress| {
        if progress.running == 1 {
            reports.bump();
        }
    };
    pool.batch([()], |(), _| reports.reach(3)).on_progress(report).all().unwrap();
}

#[test]
fn printing_a_handle_or_stream_runs_no_destructor() {
    thread_local!(static DROPS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    #[derive(Clone, Hash, PartialEq, Eq)]
    struct Item(usize);
    impl Drop for Item {
        fn drop(&mut self) {
            DROPS.set(DROPS.get() + 1);
        }
    }

    let _watch = watch();
    let (pool, gate) = (Pool::new(2), Gate::new());
    let batch = || {
        let batch = pool.try_batch((0..9000).map(Item), move |item, _| {
            gate.pass_if(item.0 == 7777);
            ok(item)
        });
        batch.retry(at_once(2)).limit_by(2, Item::clone).max_concurrency(1).window(9000)
    };
    let (handle, stream) = (batch().spawn(), batch().stream());
    let (before, mut is_stuck) = (DROPS.get(), false);
    while !is_stuck {
        is_stuck = gate.arrivals.get() == 2;
        assert!(format!("{handle:?} {stream:?}").contains("Handle"));
    }
    gate.open();
    assert_eq!(DROPS.get(), before);
}
