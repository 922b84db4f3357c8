//! `resume` together with the other options.

use std::io;

use workcrew::{CancelToken, Limit, Pool, RateLimit};

use crate::scratch::{Scratch, noted, sorted};
use crate::support::{
    Count, Ending, Gate, HOUR, Log, MS, at_once, beside, sketch, until, upto, values, watch,
};

fn previous(&item: &usize) -> Option<usize> {
    item.checked_sub(1)
}

#[test]
#[cfg(unix)]
fn a_dependency_is_stored_or_loaded_before_its_dependent_starts() {
    let _watch = watch();
    let (pool, scratch, ran) = (Pool::new(4), Scratch::with([0, 1, 5]), Log::new());
    let batch = pool.try_batch((0..8).rev(), |item, _| {
        assert!(scratch.stored().contains(&(item - 1)));
        noted(ran, item)
    });
    let batch = batch.dependencies(|&item| item, previous).unwrap();
    let results = batch.resume(scratch.open(), usize::to_string).all().unwrap();
    assert!(results.into_iter().eq((100..108).rev()));
    assert_eq!(sorted(ran.get()), [2, 3, 4, 6, 7]);
}

#[test]
fn a_long_chain_of_stored_dependencies_resumes() {
    const ITEMS: usize = 50_000;
    let _watch = watch();
    let (pool, scratch, ran) = (Pool::new(2), Scratch::with(0..ITEMS), Log::new());
    let batch = pool.try_batch(0..=ITEMS, |item, _| noted(ran, item));
    let batch = batch.resume(scratch.open(), usize::to_string).dependencies(|&item| item, previous);
    assert!(batch.unwrap().all().unwrap().into_iter().eq(100..=100 + ITEMS));
    assert_eq!(ran.get(), [ITEMS]);
}

#[test]
fn a_dependent_does_not_start_if_its_dependency_cannot_be_stored() {
    let _watch = watch();
    let (pool, scratch, runs) = (Pool::new(2), Scratch::new(), Count::new());
    let batch = pool.try_batch(0..2, |_, _| io::Result::Ok((runs.bump(), f64::NAN)));
    let batch = batch.dependencies(|&item| item, previous).unwrap();
    let outcomes = batch.resume(scratch.open(), usize::to_string).all_settled();
    assert!(["ec", "ed"].contains(&&*sketch(&outcomes)), "{outcomes:?}");
    assert_eq!(runs.get(), 1);
}

#[test]
fn ranks_order_the_items_that_are_left() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let (scratch, ran) = (Scratch::with([1, 4]), Log::new());
        let batch = pool.try_batch(0..6, move |item, _| noted(ran, item)).window(6);
        let batch = batch.priority_by(|&item| item).resume(scratch.open(), usize::to_string);
        assert!(values(ending.run(&pool, batch)).into_iter().eq(100..106));
        assert_eq!(ran.get(), [5, 3, 2, 0]);
    }
}

#[test]
fn an_item_that_succeeds_on_a_retry_is_stored_once() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let (scratch, runs) = (Scratch::new(), Count::new());
        let batch = pool.try_batch([0], move |_, _| match runs.bump() {
            1 | 2 => Err(io::Error::other("busy")),
            attempt => Ok(attempt),
        });
        let batch = batch.resume(scratch.open(), usize::to_string).retry(at_once(5));
        assert_eq!(values(ending.run(&pool, batch)), [3]);
        assert_eq!(values(scratch.run(1, |_| 0).0), [3]);
    }
}

#[test]
fn the_value_of_an_attempt_that_was_stopped_is_not_stored() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(2), Scratch::new());
    let batch = pool.try_batch([0], |_, ctx| io::Result::Ok(ctx.sleep(HOUR).is_ok()));
    let batch = batch.timeout(MS).retry(at_once(3)).resume(scratch.open(), usize::to_string);
    assert_eq!(sketch(&batch.all_settled()), "t");
    assert_eq!(scratch.run(1, |_| true).1, [0]);
}

#[test]
fn a_late_value_is_stored_only_if_it_stands() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (attempts, outcome, stored) in [(1, "t", 0), (2, ".", 1)] {
        let scratch = Scratch::new();
        let batch = pool.try_batch([0], |item, ctx| {
            until(|| ctx.remaining().unwrap().is_zero());
            std::thread::sleep(MS);
            io::Result::Ok(item)
        });
        let batch = batch.timeout(MS).retry(at_once(attempts));
        assert_eq!(sketch(&batch.resume(scratch.open(), usize::to_string).all_settled()), outcome);
        assert_eq!(scratch.stored().len(), stored);
    }
}

#[test]
fn stored_items_use_no_limit() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, length) in Ending::with_lengths() {
        let (scratch, ran) = (Scratch::with(0..100), Log::new());
        let (hourly, held) = (RateLimit::new(1, HOUR), Limit::new(1));
        held.hold_for(HOUR);
        let batch = pool.try_batch(length.of(0..101), move |item, _| noted(ran, item));
        let batch =
            batch.limit_with(move |&item| if item < 100 { held.clone() } else { Limit::new(1) });
        let batch = batch.rate(&hourly).resume(scratch.open(), usize::to_string);
        assert!(values(ending.run(&pool, batch)).into_iter().eq(100..201));
        assert_eq!(ran.get(), [100]);
    }
}

#[test]
fn stored_items_pass_one_that_waits_for_a_limit() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(2), Log::new());
    for n in [1, 2] {
        let (scratch, held) = (Scratch::with(1..50), Limit::new(n));
        held.hold_for(HOUR);
        let batch = pool.try_batch(0..50, move |item, _| noted(ran, item)).limit(&held);
        let handle = batch.resume(scratch.open(), usize::to_string).spawn();
        until(|| handle.progress().succeeded == 49);
        handle.cancel();
        assert_eq!(sketch(&handle.join_all()), "c".to_owned() + &".".repeat(49));
    }
    assert_eq!(ran.get(), upto(0));
}

#[test]
fn a_queue_keeps_its_order_around_stored_items() {
    let _watch = watch();
    let (pool, scratch, ran) = (Pool::new(4), Scratch::with((0..2000).step_by(2)), Log::new());
    let batch = pool.try_batch(0..2000, |item, _| noted(ran, item)).limit_by(1, |_| ());
    batch.resume(scratch.open(), usize::to_string).all().unwrap();
    assert!(ran.get().into_iter().eq((1..2000).step_by(2)));
}

#[test]
fn a_cancelled_batch_stores_exactly_the_values_that_it_returns() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let (scratch, gate, token) = (Scratch::new(), Gate::new(), CancelToken::new());
        let batch = pool.try_batch(0..6, move |item, ctx| {
            gate.pass_if(item >= 2);
            // Item 2 learns of the cancellation, so its value is dropped. That of item 3 stands.
            io::Result::Ok(item == 2 && ctx.sleep(HOUR).is_ok())
        });
        let batch = batch.cancel_on(&token).resume(scratch.open(), usize::to_string);
        let outcomes = beside(
            || ending.run(&pool, batch),
            || {
                gate.await_arrivals(2);
                token.cancel();
                gate.open();
            },
        );
        let marks = sketch(&outcomes);
        let returned: Vec<_> = marks.match_indices('.').map(|(item, _)| item).collect();
        assert_eq!((returned.len(), &returned), (3, &scratch.stored()), "{marks}");
    }
}

#[test]
fn a_batch_that_stop_after_ended_resumes_with_its_failures() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(1), Scratch::with([0]));
    let job = |item| if item % 2 == 1 { Err(io::Error::other("odd")) } else { Ok(item) };
    let batch = pool.try_batch(0..6, |item, _| job(item)).stop_after(2);
    assert_eq!(sketch(&batch.resume(scratch.open(), usize::to_string).all_settled()), ".e.ecc");
    assert_eq!(scratch.run(6, |item| item).1, [1, 3, 4, 5]);
}

#[test]
fn unique_by_drops_a_repeated_key_before_the_journal_sees_it() {
    let _watch = watch();
    let (pool, scratch, ran) = (Pool::new(2), Scratch::with([1]), Log::new());
    let batch = || pool.try_batch([0, 1, 0, 1, 2], |item, _| noted(ran, item));
    let first = batch().unique_by(|&item| item).resume(scratch.open(), usize::to_string);
    assert_eq!(first.all().unwrap(), [100, 101, 102]);
    let second = batch().resume(scratch.open(), usize::to_string).unique_by(|&item| item);
    assert_eq!(second.all().unwrap(), [100, 101, 102]);
    assert_eq!(sorted(ran.get()), [0, 2]);
}

#[test]
fn a_failure_from_the_journal_has_the_items_name() {
    let _watch = watch();
    let pool = Pool::new(1);
    // In turn: a value that cannot be stored, one that cannot be loaded, and a repeated key.
    for (stored, items) in [(None, [1, 2]), (Some(1), [1, 2]), (None, [0, 0])] {
        let scratch = Scratch::with(stored);
        let batch = pool.try_batch(items, |item, _| io::Result::Ok([0.0 / (1.0 - item as f64)]));
        let batch = batch.name_by(|item| format!("item {item}"));
        let failure = batch.resume(scratch.open(), usize::to_string).all().unwrap_err();
        assert_eq!(failure.name(), Some(&*format!("item {}", items[0])));
    }
}

#[test]
fn stored_items_need_no_worker_state() {
    let _watch = watch();
    let (pool, scratch, states) = (Pool::new(2), Scratch::with(0..10), Count::new());
    let batch = pool.try_batch_with(0..10, || states.bump(), |_, item, _| io::Result::Ok(item));
    assert!(batch.resume(scratch.open(), usize::to_string).all().unwrap().into_iter().eq(100..110));
    assert_eq!(states.get(), 0);
}

#[test]
fn a_job_can_resume_a_batch_on_the_only_worker() {
    let _watch = watch();
    let (pool, scratch, ran) = (Pool::new(1), Scratch::with([1]), Log::new());
    let nested = pool.map([3, 4], |items| {
        let batch = pool.try_batch(0..items, |item, _| noted(ran, item));
        batch.resume(scratch.open(), usize::to_string).all().unwrap().len()
    });
    assert_eq!((nested, ran.get()), (vec![3, 4], vec![0, 2, 3]));
}
