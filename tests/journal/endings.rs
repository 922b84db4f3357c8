//! Every ending stores, resumes, and lets go of the journal.

use std::io;

use workcrew::{Pool, Progress};

use crate::scratch::{Scratch, noted, sorted};
use crate::support::{
    Ending, Gate, HOUR, Log, boom, boom_id, panic_of, sketch, until, upto, values, watch,
};

#[test]
fn stored_items_settle_in_their_places_and_the_rest_are_stored() {
    let _watch = watch();
    for pool in [1, 4].map(Pool::new) {
        for (ending, length) in Ending::with_lengths() {
            let (scratch, ran) = (Scratch::with((0..300).step_by(3).chain([999])), Log::new());
            // The second run also shows that the first has unlocked the file by the time it returns.
            for _ in 0..2 {
                let batch = pool.try_batch(length.of(0..300), move |item, _| noted(ran, item));
                let outcomes = ending.run(&pool, batch.resume(scratch.open(), usize::to_string));
                assert!(values(outcomes).into_iter().eq(100..400));
                assert!(sorted(ran.get()).into_iter().eq((0..300).filter(|item| item % 3 > 0)));
            }
            assert!(scratch.stored().into_iter().eq((0..300).chain([999])));
        }
    }
}

#[test]
fn errors_and_panics_are_not_stored() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let scratch = Scratch::new();
        let batch = pool.try_batch(0..4, |item, _| match item {
            1 => Err(io::Error::other("refused")),
            2 => boom(2),
            _ => Ok(item),
        });
        let outcomes = ending.run(&pool, batch.resume(scratch.open(), usize::to_string));
        assert_eq!(sketch(&outcomes), ".ep.");
        assert_eq!(scratch.run(4, |item| item).1, [1, 2]);
    }
}

#[test]
fn a_batch_that_stops_at_a_failure_keeps_its_successes_and_unlocks() {
    let _watch = watch();
    let pool = Pool::new(1);
    let scratch = Scratch::new();
    let failing_at = |bad| {
        let job = move |item| if item == bad { Err(io::Error::other("refused")) } else { Ok(item) };
        pool.try_batch(0..9, move |item, _| job(item)).resume(scratch.open(), usize::to_string)
    };
    assert_eq!(failing_at(2).all().unwrap_err().index(), 2);
    assert_eq!(scratch.stored(), upto(2));
    assert_eq!(failing_at(4).window(1).try_for_each(|item| item.map(drop)).unwrap_err().index(), 4);
    assert_eq!(scratch.stored()[..4], upto(4));
    assert_eq!(failing_at(8).spawn().try_join_all().unwrap_err().index(), 8);
    pool.wait_idle();
    assert_eq!(failing_at(0).all().unwrap(), upto(9));
}

#[test]
fn any_and_race_take_a_stored_value() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(2), Scratch::with([1]));
    let spawn = || {
        let batch = pool.try_batch(0..2, |_, ctx| io::Result::Ok(ctx.sleep(HOUR).map(|()| 0)?));
        batch.resume(scratch.open(), usize::to_string).spawn()
    };
    assert_eq!(spawn().any().unwrap(), 101);
    pool.wait_idle();
    assert_eq!(spawn().race().unwrap().unwrap(), 101);
    pool.wait_idle();
    assert_eq!(scratch.stored(), [1]);
}

#[test]
#[cfg(unix)]
fn a_success_is_stored_while_an_earlier_item_still_runs() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let (scratch, gate) = (Scratch::new(), Gate::new());
        let batch = pool.try_batch(0..6, move |item, _| {
            gate.pass_if(item == 0);
            io::Result::Ok(item)
        });
        let batch = batch.resume(scratch.open(), usize::to_string);
        std::thread::scope(|threads| {
            threads.spawn(|| {
                until(|| scratch.stored() == [1, 2, 3, 4, 5]);
                gate.open();
            });
            assert_eq!(values(ending.run(&pool, batch)), upto(6));
        });
    }
}

#[test]
#[cfg(unix)]
fn a_success_is_stored_before_it_is_delivered() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(4), Scratch::new());
    let batch = pool.try_batch(0..200, |item, _| io::Result::Ok(item));
    let delivered = batch.resume(scratch.open(), usize::to_string).stream().map(Result::unwrap);
    assert_eq!(delivered.filter(|item| scratch.stored().contains(item)).count(), 200);
}

#[test]
fn a_dropped_handle_still_stores_its_results() {
    let _watch = watch();
    let (pool, scratch, ran) = (Pool::new(2), Scratch::new(), Log::new());
    let batch = pool.try_batch(0..100, move |item, _| noted(ran, item));
    drop(batch.resume(scratch.open(), usize::to_string).spawn());
    drop(pool);
    assert_eq!(scratch.run(101, |item| item).1, [100]);
}

#[test]
fn a_dropped_stream_and_an_unused_batch_unlock_the_journal() {
    let _watch = watch();
    let (pool, scratch, ran) = (Pool::new(2), Scratch::new(), Log::new());
    let batch = || {
        let batch = pool.try_batch(0..100, move |item, _| noted(ran, item)).window(2);
        batch.resume(scratch.open(), usize::to_string)
    };
    drop(batch());
    assert_eq!(pool.scope(|scope| batch().stream_in(scope).take(5).count()), 5);
    assert!(batch().all().unwrap().into_iter().eq(100..200));
    assert_eq!(sorted(ran.get()), upto(100));
}

#[test]
fn a_panic_in_the_key_function_is_raised_and_unlocks_the_journal() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(1), Scratch::new());
    let key = |&item: &usize| if item == 2 { boom(2) } else { item.to_string() };
    let batch = pool.try_batch(0..4, |item, _| io::Result::Ok(item)).window(1);
    assert_eq!(boom_id(panic_of(|| batch.resume(scratch.open(), key).all_settled())), 2);
    assert_eq!(scratch.run(4, |item| item).1, [2, 3]);
}

#[test]
fn progress_counts_stored_items_as_succeeded() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(2), Scratch::with(0..90));
    let mut last = Progress::default();
    let batch = pool.try_batch(0..100, |item, _| io::Result::Ok(item));
    batch.resume(scratch.open(), usize::to_string).on_progress(|now| last = *now).all().unwrap();
    assert_eq!((last.total, last.succeeded, last.retries), (Some(100), 100, 0));
}
