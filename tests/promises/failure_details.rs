//! A failure tells which item it was and what went wrong last, and converts without losing either.

use std::error::Error;
use std::io;
use std::time::Instant;

use workcrew::{CancelToken, Cause, Failure, JobContext, Pool, Retry};

use crate::support::*;

/// The failure of a job that returned `error`, and was cancelled in its backoff.
fn cancelled_after<E: Send + 'static>(error: fn() -> E) -> Failure<E> {
    let pool = Pool::new(1);
    let batch = pool.try_batch(0..2, move |n, ctx| match n {
        0 => Err(error()),
        _ => Ok(()).map(|()| ctx.pool().cancel_all()),
    });
    let outcomes = batch.retry(after_an_hour()).name_by(|n| format!("page {n}")).all_settled();
    outcomes.into_iter().next().unwrap().unwrap_err()
}

#[test]
fn work_that_is_cancelled_in_a_backoff_keeps_its_error() {
    let _watch = watch();
    let pool = Pool::new(1);
    for way in Way::each() {
        let started = Count::new();
        let job = move |_, _: &_| {
            started.bump();
            Err::<(), _>("refused")
        };
        let options = options().retry(after_an_hour());
        let outcomes = way.run_during(&pool, 2, &options, job, || started.reach(2));
        let failure = failure(&outcomes[0]);
        assert!(failure.is_cancelled() && failure.to_string().contains("refused"), "{failure}");
        assert_eq!((failure.last_error(), failure.attempts()), (Some(&"refused"), 1));
    }
}

#[test]
fn a_deadline_inside_the_third_attempt_keeps_the_error_of_the_second() {
    let _watch = watch();
    let pool = Pool::new(1);
    let job = |_, ctx: &JobContext| match ctx.attempt() {
        1 => Err("first"),
        2 => Err("second"),
        _ => Ok(ctx.sleep(HOUR)),
    };
    for way in Way::each() {
        let failure = with_enough_time(|time| {
            let options = options().retry(at_once(5)).deadline(Instant::now() + time);
            let failure = way.run(&pool, 1, &options, job).remove(0).unwrap_err();
            (failure.attempts() == 3).then_some(failure)
        });
        assert!(failure.is_timeout() && failure.to_string().contains("second"), "{failure}");
        assert_eq!(failure.last_error(), Some(&"second"));
    }
}

#[test]
fn the_last_error_is_that_of_the_last_attempt_that_returned_one() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let outcomes =
            way.run(&pool, 3, &options().retry(at_once(2)), |n, ctx| match (n, ctx.attempt()) {
                (0 | 1, 1) => Err::<(), _>("first"),
                (0, _) => Err("second"),
                _ => boom(n),
            });
        let errors: Vec<_> = outcomes.iter().map(|o| failure(o).last_error().copied()).collect();
        assert_eq!(
            (sketch(&outcomes).as_str(), errors),
            ("epp", vec![Some("second"), Some("first"), None])
        );
    }
}

#[test]
fn a_failure_has_its_items_name_whatever_the_cause() {
    let _watch = watch();
    let pool = Pool::new(1);
    let name = |n: &usize| format!("page {n}");
    let assert_named = |outcomes: &[workcrew::Outcome<(), &str>], causes: &str| {
        assert_eq!(sketch(outcomes), causes);
        for (n, failure) in outcomes.iter().map(failure).enumerate() {
            assert_eq!(failure.name(), Some(name(&n).as_str()));
            assert!(failure.to_string().contains(&name(&n)), "{failure}");
        }
    };
    for ending in Ending::each() {
        let batch = pool.try_batch(0..5, |n, ctx| match n {
            0 => Err("bad"),
            2 => boom(n),
            _ => {
                ctx.pool().cancel_all();
                ctx.check().or(Err("told"))
            }
        });
        let needs = |&n: &usize| (n == 1).then_some(0);
        let batch = batch.name_by(name).dependencies(|&n| n, needs).unwrap();
        assert_named(&ending.run(&pool, batch), "edpcc");

        let stuck = pool.try_batch(0..2, |_, ctx| ctx.sleep(HOUR).or(Err("told"))).timeout(MS);
        assert_named(&ending.run(&pool, stuck.name_by(name)), "tt");
    }
    let failing = || pool.try_batch([7], |_, _| Err::<(), _>("bad"));
    assert_eq!(failing().name_by(name).all().unwrap_err().name(), Some("page 7"));
    assert_eq!(failing().all().unwrap_err().name(), None);
}

#[test]
fn an_item_that_was_read_has_its_name_though_it_never_ran() {
    let _watch = watch();
    let pool = Pool::new(1);
    for (ending, length) in Ending::with_lengths() {
        let (failed, stop) = (Count::new(), CancelToken::new());
        let batch = pool.try_batch(length.of(0..100), move |_, _| Err::<(), _>(failed.bump()));
        let batch =
            batch.limit_with(|&n| if n == 0 { on_hold(2) } else { workcrew::Limit::new(2) });
        let batch = batch
            .retry(after_an_hour())
            .window(3)
            .name_by(|n| format!("page {n}"))
            .cancel_on(&stop);
        let outcomes = beside(
            || ending.run(&pool, batch),
            || {
                failed.reach(2);
                stop.cancel()
            },
        );
        let [first, unread] = [0, 3].map(|n| failure(&outcomes[n]));
        assert_eq!((first.name(), first.attempts(), unread.name()), (Some("page 0"), 0, None));
    }
}

#[test]
fn map_error_converts_the_error_and_keeps_the_rest() {
    let _watch = watch();
    let cancelled = cancelled_after(|| "four").map_error(str::len);
    assert_eq!((cancelled.last_error(), cancelled.name()), (Some(&4), Some("page 0")));
    assert!(cancelled.is_cancelled() && cancelled.attempts() == 1);

    let pool = Pool::new(1);
    let failed = pool.try_batch([Ok(()), Err("four")], |item, _| item).retry(at_once(3)).all();
    let failed = failed.unwrap_err().map_error(str::len);
    assert_eq!((failed.index(), failed.attempts(), failed.into_error()), (1, 3, Ok(4)));

    let panicked = pool.try_job(|_| -> Result<(), ()> { boom(9) }).submit().join().unwrap_err();
    let Cause::Panicked(panic) = panicked.map_error(|()| 0).into_cause() else { unreachable!() };
    assert_eq!(boom_id(panic.into_payload()), 9);
}

#[test]
fn the_source_of_a_boxed_failure_leads_to_the_jobs_error() {
    let _watch = watch();
    let missing = || io::Error::from(io::ErrorKind::NotFound);
    let failed = Pool::new(1).try_job(move |_| Err::<(), _>(missing())).submit().join();
    for failure in [failed.unwrap_err(), cancelled_after(missing)] {
        let boxed: Box<dyn Error + Send + Sync> = failure.into_boxed();
        let mut sources = std::iter::successors(boxed.source(), |&error| error.source());
        let error = sources.find_map(|error| error.downcast_ref::<io::Error>());
        assert_eq!(error.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    }
    let text = cancelled_after(|| String::from("refused")).into_boxed();
    assert!(text.to_string().contains("page 0"), "{text}");
    assert_eq!(text.source().unwrap().to_string(), "refused");
    assert!(Pool::new(1).submit(|| boom(0)).join().unwrap_err().into_boxed().source().is_none());
}

#[test]
fn failures_are_equal_when_all_that_they_tell_is() {
    let _watch = watch();
    let pool = Pool::new(1);
    let panicking =
        |text: &'static str| -> Result<(), &str> { std::panic::resume_unwind(Box::new(text)) };
    let different = || {
        let erring = |items: &'static [Result<(), &str>]| pool.try_batch(items, |item, _| *item);
        let outcomes = [
            erring(&[Err("a")]).all(),
            erring(&[Err("b")]).all(),
            erring(&[Ok(()), Err("a")]).all(),
            erring(&[Err("a")]).retry(at_once(2)).all(),
            erring(&[Err("a")]).name_by(|_| "named".to_owned()).all(),
            erring(&[Err("a")]).deadline(Instant::now()).all(),
            pool.try_batch(["a"], |text, _| panicking(text)).all(),
            pool.try_batch(["b"], |text, _| panicking(text)).all(),
        ];
        let cancelled = [cancelled_after(|| "a"), cancelled_after(|| "b")];
        outcomes.into_iter().map(Result::unwrap_err).chain(cancelled).enumerate()
    };
    let others: Vec<_> = different().collect();
    for (i, failure) in different() {
        others.iter().for_each(|(j, other)| assert_eq!(failure == *other, i == *j, "{i}, {j}"));
    }
}

#[test]
fn statistics_count_panics_timeouts_and_retries() {
    let _watch = watch();
    for way in Way::each() {
        let pool = Pool::new(2);
        way.run(&pool, 7, &options().retry(at_once(3)), |n, ctx| match n {
            0 | 1 => boom(n),
            2 => Err("always"),
            _ => fails_once(n, ctx),
        });
        let once = Retry::attempts(1);
        way.run(&pool, 3, &options().timeout(MS).retry(once), |_, ctx| ok(ctx.sleep(HOUR)));
        pool.execute(|| boom(0));
        pool.wait_idle();
        let stats = pool.stats();
        assert_eq!((stats.succeeded, stats.failed, stats.cancelled), (4, 7, 0));
        assert_eq!((stats.panicked, stats.timed_out, stats.retries), (3, 3, 6));
    }
}
