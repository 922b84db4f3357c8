//! An adaptive limit falls when attempts fail, spaces them in an outage, and rises with successes.

use std::thread;
use std::time::Instant;

use workcrew::{JobContext, Limit, Pool, Retry};

use crate::support::*;

#[test]
fn it_starts_at_its_maximum_which_set_moves() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(8), Limit::adaptive(4));
    let succeed = || pool.batch(0..500, |_, _| ()).limit(&limit).all().unwrap();
    assert_eq!(limit.get(), 4);
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 4);
    succeed();
    assert_eq!(limit.get(), 4);

    limit.set(2);
    assert_eq!(limit.get(), 2);
    succeed();
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 2);

    limit.set(6);
    until(|| {
        succeed();
        limit.get() >= 6
    });
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 6);
}

#[test]
fn errors_and_timeouts_lower_it_and_successes_raise_it() {
    let _watch = watch();
    let pool = Pool::new(8);
    let transient = Options { retry_if: Some(|&error| error == "busy"), ..options() };
    let setups = [options(), transient.retry(Retry::attempts(1)), options().timeout(MS)];
    for (way, setup) in Way::each().flat_map(|way| setups.iter().map(move |setup| (way, setup))) {
        let limit = Limit::adaptive(8);
        while limit.get() > 4 {
            way.run(&pool, 1, &setup.clone().limit(&limit), |_, ctx| match ctx.remaining() {
                Some(_) => Ok(ctx.sleep(HOUR)),
                None => Err("busy"),
            });
        }
        while limit.get() < 8 {
            way.run(&pool, 50, &options().limit(&limit), |_, _| ok(()));
        }
        assert_eq!(limit.get(), 8);
    }
}

#[test]
fn a_lowered_limit_lets_fewer_attempts_run() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(8), Limit::adaptive(8));
    while limit.get() > 4 {
        pool.try_job(|_| Err::<(), _>(())).limit(&limit).submit().join().unwrap_err();
    }
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), limit.get());
}

#[test]
fn panics_cancellation_and_errors_that_are_not_retried_leave_it_alone() {
    let _watch = watch();
    let pool = Pool::new(4);
    for way in Way::each() {
        let (limit, asleep) = (Limit::adaptive(4), Count::new());
        let options =
            Options { retry_if: Some(|&error| error == "busy"), ..options() }.limit(&limit);
        way.run(&pool, 50, &options, |_, _| Err::<(), _>("not found"));
        way.run(&pool, 50, &options, |n, _| ok(()).map(|()| boom(n)));
        let sleep = move |_, ctx: &JobContext| {
            asleep.bump();
            ctx.sleep(HOUR).or(Err("busy"))
        };
        way.run_during(&pool, 50, &options, sleep, || asleep.reach(4));
        assert_eq!(limit.get(), 4);
    }
}

#[test]
fn attempts_that_go_on_failing_at_one_are_spaced_until_one_succeeds() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(2), Limit::adaptive(1));
    let fail = || pool.try_job(|_| Err::<(), _>(Instant::now())).limit(&limit).submit().join();
    let mut starts = std::iter::repeat_with(|| fail().unwrap_err().into_error().unwrap());
    let mut last = starts.next().unwrap();
    // With no pause, or one that does not grow, no two gaps in a row are this long.
    let mut long_gaps = 0;
    while long_gaps < 2 {
        let start = starts.next().unwrap();
        long_gaps = if start - last >= 100 * MS { long_gaps + 1 } else { 0 };
        last = start;
    }
    // At that pace these would take the watchdog's whole time many times over.
    assert!(pool.batch(0..10_000, |_, _| ()).limit(&limit).all().is_ok());
}

#[test]
fn at_one_it_is_not_a_queue() {
    let _watch = watch();
    let (pool, limit, failed) = (Pool::new(2), Limit::adaptive(1), Count::new());
    let job = pool.try_job(move |_| Err::<(), _>(failed.bump())).retry(after_an_hour());
    drop(job.limit(&limit).submit());
    drop(pool.job(|_| ()).limit(&limit).limit(&on_hold(2)).submit());
    failed.reach(1);
    assert_eq!(pool.job(|_| 7).limit(&limit).submit().join(), Ok(7));
    pool.cancel_all();
}

/// A slower machine makes fewer calls during the outage, never more.
#[test]
fn an_outage_of_a_second_costs_a_few_items() {
    let _watch = watch();
    let run = |way: Way| {
        let (pool, wasted, back_at) = (Pool::new(8), Count::new(), Instant::now() + 1000 * MS);
        let options = options().limit(&Limit::adaptive(8)).retry(Retry::default());
        let outcomes = way.run(&pool, 200, &options, move |_, _| {
            thread::sleep(MS);
            if Instant::now() >= back_at {
                return Ok(());
            }
            wasted.bump();
            Err("down")
        });
        let lost = outcomes.iter().filter(|outcome| outcome.is_err()).count();
        assert!(lost <= 16 && wasted.get() <= 80, "{way:?}: {lost} lost, {} calls", wasted.get());
    };
    thread::scope(|threads| Way::each().for_each(|way| drop(threads.spawn(move || run(way)))));
}

#[test]
fn the_retries_of_a_bad_item_among_good_work_are_not_taken_for_an_outage() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let limit = Limit::adaptive(4);
        // Spaced by growing pauses, these attempts would take an hour.
        let options = options().limit(&limit).retry(at_once(300));
        let outcomes = way.run(&pool, 1, &options, move |_, ctx| {
            if ctx.attempt() == 2 {
                ctx.pool().job(|_| ()).limit(&limit).submit().join().unwrap();
            }
            Err::<(), _>("not found")
        });
        assert_eq!(attempts(&outcomes[0]), 300);
    }
}
