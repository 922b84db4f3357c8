//! Retry, and the waits between attempts.

use std::time::{Duration, Instant};

use workcrew::{CancelToken, Pool, Retry};

use crate::support::*;

fn retry(policy: Retry) -> Options {
    Options { retry: Some(policy), ..Options::default() }
}

#[test]
fn errors_are_retried_until_success_or_the_last_attempt_and_panics_never() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let calls = Count::new();
        let outcomes = way.run(&pool, 4, &retry(at_once(3)), move |n, ctx| {
            match (calls.bump(), n, ctx.attempt()) {
                (_, 0, 1) | (_, 1, 3) => Ok(()),
                (_, 3, _) => boom(0),
                (.., 3) => Err("last"),
                _ => Err("earlier"),
            }
        });
        assert_eq!((sketch(&outcomes).as_str(), calls.get()), ("..ep", 1 + 3 + 3 + 1));
        assert_eq!(
            outcomes[2].as_ref().unwrap_err().to_string().split_once(" failed").unwrap().1,
            " after 3 attempts: last"
        );
        assert_eq!(attempts(&outcomes[3]), 1);
    }
}

#[test]
fn scattered_retries_keep_every_position() {
    let _watch = watch();
    for workers in [1, 3] {
        let pool = Pool::new(workers);
        for way in Way::each() {
            let job = |n, ctx: &workcrew::JobContext| {
                if n % 97 == 0 && ctx.attempt() < 3 { Err("no") } else { Ok(n) }
            };
            assert_eq!(values(way.run(&pool, 3000, &retry(at_once(3)), job)), upto(3000));
        }
    }
}

#[test]
fn retry_if_stops_at_the_error_that_it_refuses() {
    let _watch = watch();
    let pool = Pool::new(1);
    let options = Options { retry_if: Some(|&error| error != "fatal"), ..retry(at_once(10)) };
    for way in Way::each() {
        let job = |_, ctx: &workcrew::JobContext| {
            Err::<(), _>(if ctx.attempt() == 3 { "fatal" } else { "busy" })
        };
        let failure = way.run(&pool, 1, &options, job).remove(0).unwrap_err();
        assert_eq!((failure.attempts(), failure.into_error().unwrap()), (3, "fatal"));
    }
}

#[test]
fn retry_after_overrides_the_backoff_and_alone_allows_three_attempts() {
    let _watch = watch();
    let pool = Pool::new(1);
    let alone =
        Options { retry_after: Some(|_, attempt| Some(attempt * MS)), ..Options::default() };
    let overriding = Options { retry: Some(Retry::attempts(3).fixed(HOUR)), ..alone.clone() };
    for way in Way::each() {
        for options in [&alone, &overriding] {
            let start = Instant::now();
            assert_eq!(attempts(&way.run(&pool, 1, options, |_, _| Err::<(), _>("busy"))[0]), 3);
            assert!(start.elapsed() >= 3 * MS);
        }
    }
}

#[test]
fn a_backoff_holds_no_worker_and_no_slot() {
    let _watch = watch();
    let pool = Pool::new(2);
    let job = |done: Count| move |n, _: &_| if n < 2 { Err("busy") } else { Ok(done.bump()) };
    let expected = "cc".to_owned() + &".".repeat(20);
    let hourly = Retry::attempts(2).fixed(HOUR);
    for way in Way::each_listing() {
        let (stop, done) = (CancelToken::new(), Count::new());
        let options = Options { token: Some(stop.clone()), ..retry(hourly) };
        let outcomes = beside(
            || way.run(&pool, 22, &options, job(done)),
            || {
                done.reach(20);
                stop.cancel();
            },
        );
        assert_eq!(sketch(&outcomes), expected);
    }
    let done = Count::new();
    let narrow =
        pool.try_batch(0..22, job(done)).max_concurrency(1).limit_by(2, |_| ()).budget(1, |_| 1);
    let handle = narrow.retry(hourly).spawn();
    done.reach(20);
    handle.cancel();
    assert_eq!(sketch(&handle.join_all()), expected);
}

#[test]
fn retries_pass_a_full_queue() {
    let _watch = watch();
    let pool = pool_with_queue(1, 1);
    for way in Way::each() {
        let job =
            |n, ctx: &workcrew::JobContext| if ctx.attempt() == 1 { Err("once") } else { Ok(n) };
        assert_eq!(values(way.run(&pool, 10, &retry(Retry::attempts(2).fixed(MS)), job)), upto(10));
    }
}

/// The first two delays fit under the deadline, and the third does not.
#[test]
fn a_retry_that_would_start_after_the_deadline_is_not_waited_for() {
    let _watch = watch();
    let pool = Pool::new(1);
    let options = Options {
        deadline: Some(Instant::now() + HOUR),
        retry_after: Some(|_, attempt| Some(if attempt < 3 { MS } else { HOUR })),
        ..retry(Retry::attempts(10))
    };
    for way in Way::each() {
        let failure =
            way.run(&pool, 1, &options, |_, _| Err::<(), _>("own")).remove(0).unwrap_err();
        assert_eq!((failure.attempts(), failure.into_error().unwrap()), (3, "own"));
    }
}

#[test]
fn timeouts_are_retried_without_overlap_unless_that_is_turned_off() {
    let _watch = watch();
    let pool = Pool::new(3);
    for way in Way::each() {
        for (on_timeout, expected) in [(true, 3), (false, 1)] {
            let running = Peak::new();
            let options = Options { timeout: Some(MS), ..retry(at_once(3).on_timeout(on_timeout)) };
            let outcomes = way.run(&pool, 1, &options, move |_, ctx| {
                let _running = running.hold(1);
                ctx.sleep(HOUR).unwrap_err();
                std::thread::sleep(MS);
                ok(())
            });
            assert_eq!(
                (sketch(&outcomes).as_str(), attempts(&outcomes[0]), running.get()),
                ("t", expected, 1)
            );
        }
    }
}

#[test]
fn a_late_success_stands_rather_than_be_repeated() {
    let _watch = watch();
    let pool = Pool::new(1);
    let options = Options { timeout: Some(MS), ..retry(at_once(2)) };
    for way in Way::each() {
        let outcomes = way
            .run(&pool, 1, &options, |_, ctx| ok((ctx.token().wait_timeout(HOUR), ctx.attempt())));
        assert_eq!(values(outcomes), [(true, 1)]);
    }
}

#[test]
fn a_huge_delay_does_not_overflow() {
    let _watch = watch();
    let pool = Pool::new(1);
    let forever = Retry::attempts(u32::MAX).fixed(Duration::MAX);
    let task = pool.try_job(|_| Err::<(), _>("no")).retry(forever).submit();
    let handle = pool.try_batch([0], |_, _| Err::<(), _>("no")).retry(forever).spawn();
    assert!(!task.wait_timeout(5 * MS) && !handle.is_finished());
    pool.cancel_all();
    assert_eq!(sketch(&[task.join()]) + &sketch(&handle.join_all()), "cc");
}

#[test]
fn a_timeout_that_the_worker_sees_before_the_timer_is_not_retried_either() {
    let _watch = watch();
    let pool = Pool::new(1);
    let (retry, timeout) = (Some(at_once(3).on_timeout(false)), Some(std::time::Duration::ZERO));
    for way in Way::each() {
        let outcomes =
            way.run(&pool, 200, &Options { retry, timeout, ..Options::default() }, |n, _| ok(n));
        assert!(outcomes.iter().all(|outcome| attempts(outcome) == 1));
    }
}

/// Each delay is from one to two hours, so the jitter decides which retries fit in the deadline.
#[test]
fn jitter_does_not_depend_on_the_random_numbers_of_the_jobs() {
    let _watch = watch();
    let (pool, policy) = (Pool::new(1), Retry::attempts(2).exponential(2 * HOUR, 2 * HOUR));
    for way in Way::each() {
        let (options, started) =
            (retry(policy).deadline(Instant::now() + 3 * HOUR / 2), Count::new());
        let job = move |_, _: &_| {
            fastrand::seed(42);
            started.bump();
            Err::<(), _>("bad")
        };
        let causes = sketch(&way.run_during(&pool, 65, &options, job, || started.reach(65))[..64]);
        assert!(causes.contains('e') && causes.contains('c'), "{causes}");
    }
}

#[test]
fn jitter_leaves_the_random_numbers_of_the_jobs_alone() {
    let _watch = watch();
    let (pool, options) = (Pool::new(1), retry(Retry::attempts(2).exponential(MS, MS)));
    for way in Way::each() {
        let drawn = way.run(&pool, 1, &options, |_, ctx| match ctx.attempt() {
            1 => {
                fastrand::seed(42);
                Err("bad")
            }
            _ => Ok(fastrand::u64(..)),
        });
        assert_eq!(values(drawn), [fastrand::Rng::with_seed(42).u64(..)]);
    }
}
