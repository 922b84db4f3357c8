//! Cancellation settles waiting work at once, and tells running work.

use workcrew::{CancelToken, Pool, RateLimit, Retry};

use crate::support::*;

fn under(token: &CancelToken) -> Options {
    Options { token: Some(token.clone()), ..Options::default() }
}

#[test]
fn waiting_jobs_settle_at_once_and_drop_their_captures() {
    let _watch = watch();
    let (pool, dropped) = (Pool::new(1), Count::new());
    let gate = occupy(&pool);
    let capturing = || {
        let token = dropped.token();
        move || drop(token)
    };
    let tasks: Vec<_> = (0..10).map(|_| pool.submit(capturing())).collect();
    tasks.iter().for_each(|task| task.cancel());
    assert_eq!(dropped.get(), 10);
    let outcomes: Vec<_> = tasks.into_iter().map(|task| task.join()).collect();
    assert_eq!((sketch(&outcomes), attempts(&outcomes[0])), ("c".repeat(10), 0));

    let items: Vec<_> = (0..10).map(|_| dropped.token()).collect();
    let handle = pool.batch(items, |_, _| ()).spawn();
    handle.cancel();
    assert_eq!((dropped.get(), sketch(&handle.join_all())), (20, "c".repeat(10)));
    gate.open();
}

#[test]
fn a_token_or_cancel_all_ends_waiting_work_while_every_worker_is_busy() {
    let _watch = watch();
    let pool = Pool::new(1);
    let gate = occupy(&pool);
    for way in Way::each_listing() {
        for by_token in [true, false] {
            let stop = CancelToken::new();
            let outcomes = beside(
                || way.run(&pool, 10, &under(&stop), |_, _| ok(())),
                || {
                    until(|| pool.stats().queued == 10);
                    if by_token {
                        stop.cancel()
                    } else {
                        until(|| {
                            pool.cancel_all();
                            pool.stats().queued == 0
                        })
                    }
                },
            );
            assert_eq!(sketch(&outcomes), "c".repeat(10));
        }
    }
    gate.open();
}

#[test]
fn nothing_runs_under_a_token_that_has_fired() {
    let _watch = watch();
    let (pool, stop, calls) = (Pool::new(2), CancelToken::new(), Count::new());
    stop.cancel();
    for way in Way::each_listing() {
        assert_eq!(sketch(&way.run(&pool, 3, &under(&stop), move |_, _| ok(calls.bump()))), "ccc");
    }
    let either =
        pool.batch(0..3, |_, _| calls.bump()).cancel_on(&CancelToken::new()).cancel_on(&stop);
    assert!(either.all().unwrap_err().is_cancelled());
    assert_eq!(calls.get(), 0);
}

#[test]
fn a_job_that_was_told_is_cancelled_and_one_that_was_not_keeps_its_result() {
    let _watch = watch();
    let pool = Pool::new(5);
    for way in Way::each_listing() {
        let (stop, started) = (CancelToken::new(), Count::new());
        let run = || {
            way.run(&pool, 5, &under(&stop), move |n, ctx| {
                started.bump();
                assert!(ctx.token().wait_timeout(HOUR));
                match n {
                    0 => ok(ctx.check().unwrap_err()).map(drop),
                    1 => ctx.sleep(HOUR).map_err(|_| "stopped"),
                    2 => Ok(()),
                    3 => Err("own"),
                    _ => {
                        ctx.check().unwrap_err();
                        boom(0)
                    }
                }
            })
        };
        let outcomes = beside(run, || {
            started.reach(5);
            stop.cancel();
        });
        assert_eq!((sketch(&outcomes).as_str(), attempts(&outcomes[0])), ("cc.ep", 1));
    }
}

#[test]
fn cancellation_takes_effect_within_one_item() {
    let _watch = watch();
    let pool = Pool::new(1);
    for (ending, length) in Ending::with_lengths() {
        let (stop, calls) = (CancelToken::new(), Count::new());
        let trigger = stop.clone();
        let batch = pool.batch(length.of(0..20_000), move |_, _| {
            if calls.bump() == 7777 {
                trigger.cancel();
            }
        });
        let marks = sketch(&ending.run(&pool, batch.cancel_on(&stop)));
        assert_eq!((calls.get(), marks.matches('.').count()), (7777, 7777));
    }
}

#[test]
fn items_claimed_behind_a_stuck_one_settle_at_once() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(1), Gate::new());
    let handle = pool.batch(0..20_000, move |n, _| gate.pass_if(n == 7777)).spawn();
    gate.await_arrivals(1);
    handle.cancel();
    let progress = handle.progress();
    assert_eq!((progress.succeeded, progress.running, progress.cancelled), (7777, 1, 12_222));
    gate.open();
}

#[test]
fn cancelling_wakes_a_backoff() {
    let _watch = watch();
    let pool = Pool::new(1);
    for way in Way::each_listing() {
        for from_inside in [false, true] {
            let (stop, calls) = (CancelToken::new(), Count::new());
            let options = Options { retry: Some(Retry::attempts(3).fixed(HOUR)), ..under(&stop) };
            let trigger = stop.clone();
            let job = move |_, _: &_| {
                calls.bump();
                if from_inside {
                    trigger.cancel();
                }
                Err::<(), _>("no")
            };
            let outcomes = beside(
                || way.run(&pool, 1, &options, job),
                || {
                    calls.reach(1);
                    until(|| from_inside || pool.stats().queued == 1);
                    stop.cancel();
                },
            );
            assert_eq!(
                (sketch(&outcomes).as_str(), attempts(&outcomes[0]), calls.get()),
                ("c", 1, 1)
            );
        }
    }
}

#[test]
fn cancelling_wakes_a_rate_limit_and_a_pause() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each_listing() {
        for (paused, expected) in [(false, ".cc"), (true, "ccc")] {
            let (stop, before) = (CancelToken::new(), pool.stats().succeeded);
            let options = under(&stop).rate(&RateLimit::new(1, HOUR));
            if paused {
                pool.pause();
            }
            let outcomes = beside(
                || way.run(&pool, 3, &options, |_, _| ok(())),
                || {
                    until(|| pool.stats().succeeded - before == u64::from(!paused));
                    stop.cancel();
                },
            );
            let mut marks: Vec<char> = sketch(&outcomes).chars().collect();
            marks.sort_unstable();
            assert_eq!(String::from_iter(marks), expected);
            pool.resume();
        }
    }
}

#[test]
fn cancelling_wakes_a_blocked_submit() {
    let _watch = watch();
    let (pool, stop) = (pool_with_queue(1, 1), CancelToken::new());
    let gate = occupy(&pool);
    pool.execute(|| ());
    let task = beside(
        || pool.job(|_| ()).cancel_on(&stop).submit(),
        || {
            linger();
            stop.cancel();
        },
    );
    assert!(task.join().unwrap_err().is_cancelled());
    gate.open();
}

#[test]
fn a_cancelled_job_frees_its_place_in_the_queue() {
    let _watch = watch();
    let pool = pool_with_queue(1, 1);
    let gate = occupy(&pool);
    (0..10_000).for_each(|_| pool.submit(|| ()).cancel());
    gate.open();
    assert_eq!(pool.stats().cancelled, 10_000);
}

#[test]
fn cancel_all_fails_the_rest_of_a_half_read_stream() {
    let _watch = watch();
    let pool = Pool::new(2);
    let mut stream =
        pool.try_batch(0..20, |n, ctx| if n < 10 { Ok(()) } else { ctx.sleep(HOUR) }).stream();
    assert_eq!(values(stream.by_ref().take(10)).len(), 10);
    pool.cancel_all();
    assert_eq!(sketch(&stream.collect::<Vec<_>>()), "c".repeat(10));
    assert_eq!(pool.submit(|| 1).join().unwrap(), 1);
}

#[test]
fn cancel_all_spares_map() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(2), Gate::new());
    let mapped = beside(
        || {
            pool.map(0..100, |n| {
                gate.pass();
                n
            })
        },
        || {
            gate.await_arrivals(1);
            pool.cancel_all();
            gate.open();
        },
    );
    assert_eq!(mapped, upto(100));
}

#[test]
fn nested_work_is_cancelled_only_through_the_token() {
    let _watch = watch();
    let (pool, started) = (Pool::new(1), Count::new());
    let task = pool.job(move |ctx| {
        started.bump();
        ctx.token().wait_timeout(HOUR);
        let nested = || ctx.pool().batch(0..2, |_, _| ());
        sketch(&nested().all_settled()) + &sketch(&nested().cancel_on(&ctx.token()).all_settled())
    });
    let task = task.submit();
    started.reach(1);
    task.cancel();
    assert_eq!(task.join().unwrap(), "..cc");
}

#[test]
fn one_token_cancels_ten_thousand_queued_jobs() {
    let _watch = watch();
    let (pool, stop) = (pool_with_queue(1, 10_000), CancelToken::new());
    let gate = occupy(&pool);
    let tasks: Vec<_> = (0..10_000).map(|_| pool.job(|_| ()).cancel_on(&stop).submit()).collect();
    stop.cancel();
    assert!(tasks.into_iter().all(|task| task.join().unwrap_err().is_cancelled()));
    gate.open();
}

#[test]
fn cancelling_a_finished_batch_changes_nothing() {
    let _watch = watch();
    let pool = Pool::new(1);
    let handle = pool.batch(0..3, |_, ctx| ctx.token()).spawn();
    assert!(handle.wait_timeout(HOUR));
    handle.cancel();
    assert!(values(handle.join_all()).iter().all(|token| !token.is_cancelled()));
}
