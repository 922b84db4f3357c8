//! After so many failed items nothing more starts, and what is running finishes undisturbed.

use workcrew::{Limit, Pool};

use crate::support::*;

#[test]
fn nothing_starts_after_the_last_failure_that_is_allowed() {
    let _watch = watch();
    let pool = Pool::new(1);
    for (ending, length) in Ending::with_lengths() {
        let started = Count::new();
        let batch = pool.try_batch(length.of(0..9000), move |n, _| {
            started.bump();
            match n {
                5 => boom(n),
                100 | 4000 | 4001 => Err("bad"),
                _ => Ok(()),
            }
        });
        let causes = sketch(&ending.run(&pool, batch.stop_after(3)));
        let (ran, rest) = causes.split_at(4001);
        assert_eq!((started.get(), ran.replace('.', "")), (4001, "pee".to_owned()));
        match length {
            Length::Exact => assert_eq!(rest, "c".repeat(4999)),
            Length::Unknown => assert!(matches!(rest.trim_start_matches('c'), "u" | "")),
        }
        assert!(causes.len() == 9000 || causes.ends_with('u'));
    }
}

#[test]
fn running_attempts_are_not_told_and_keep_their_results() {
    let _watch = watch();
    for ending in Ending::each() {
        let (pool, running) = (Pool::new(3), Count::new());
        let batch = pool.try_batch(0..6, move |n, ctx| {
            running.meet(3);
            if n != 1 {
                until(|| ctx.pool().stats().cancelled == 3);
                assert!(ctx.check().is_ok() && !ctx.token().is_cancelled());
            }
            if n == 0 { Ok(()) } else { Err("bad") }
        });
        assert_eq!(sketch(&ending.run(&pool, batch.stop_after(1))), ".eeccc");
    }
}

#[test]
fn only_items_count_and_not_their_attempts() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, length) in Ending::with_lengths() {
        let job = |n, ctx: &_| if n == 3 { Err("always") } else { fails_once(n, ctx) };
        let batch = pool.try_batch(length.of(0..8), job).retry(at_once(3)).stop_after(2);
        assert_eq!(sketch(&ending.run(&pool, batch)), "...e....");
    }
}

#[test]
fn a_timeout_counts_as_a_failure() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let batch = pool.batch(0..4, |_, ctx| ctx.sleep(HOUR)).timeout(MS).stop_after(2);
        assert_eq!(sketch(&ending.run(&pool, batch)), "ttcc");
    }
}

#[test]
fn items_that_wait_for_a_retry_or_a_limit_are_cancelled() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let batch = pool
            .try_batch(0..4, |n, _| Err::<(), _>(if n == 0 { "busy" } else { "fatal" }))
            .retry(after_an_hour())
            .retry_if(|&error| error == "busy")
            .limit_with(|&n| if n == 1 { on_hold(2) } else { Limit::new(2) });
        let outcomes = ending.run(&pool, batch.stop_after(1));
        assert_eq!(sketch(&outcomes), "ccec");
        assert_eq!(failure(&outcomes[0]).last_error(), Some(&"busy"));
    }
}

#[test]
fn an_ending_that_gives_one_failure_gives_the_real_one() {
    let _watch = watch();
    let pool = Pool::new(1);
    let batch = || pool.try_batch(0..100, |n, _| if n < 7 { Ok(n) } else { Err(n) });
    for failures in [1, 5] {
        assert_eq!(batch().stop_after(failures).all().unwrap_err().into_error(), Ok(7));
        let joined = batch().stop_after(failures).spawn().try_join_all();
        assert_eq!(joined.unwrap_err().into_error(), Ok(7));
    }
}
