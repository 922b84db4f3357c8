//! A `Limit` counts the attempts of every job, batch and pool that uses it, and can be changed and
//! held while they run.

use std::time::{Duration, Instant};

use workcrew::{Limit, Pool, Priority};

use crate::support::*;

#[test]
fn as_many_attempts_run_at_once_as_the_limit_allows() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(5), Limit::new(3));
    for way in Way::each() {
        let (running, started) = (Peak::new(), Count::new());
        let options = options().limit(&limit).retry(at_once(2));
        let outcomes = way.run(&pool, 200, &options, move |n, ctx| {
            let _running = running.hold(1);
            started.meet(3);
            fails_once(n, ctx)
        });
        assert_eq!((values(outcomes), running.get()), (upto(200), 3));
    }
}

#[test]
fn clones_share_across_pools_and_waiting_work_holds_no_worker() {
    let _watch = watch();
    let (pool, other, limit) = (Pool::new(1), Pool::new(2), Limit::new(2));
    for way in Way::each() {
        let (gate, started) = (fill(&other, &limit.clone(), 2), Count::new());
        let mut started_early = 0;
        let outcomes = beside(
            || {
                way.run(&pool, 3, &options().limit(&limit), move |n, _| {
                    started.bump();
                    ok(n)
                })
            },
            || {
                until(|| pool.stats().queued > 0);
                pool.for_each(0..3, drop);
                started_early = started.settle_from(0);
                gate.open();
            },
        );
        assert_eq!((started_early, values(outcomes)), (0, upto(3)));
    }
}

#[test]
fn a_limit_holds_while_two_pools_compete_with_quick_work() {
    let _watch = watch();
    let (pools, limit, running) = ([Pool::new(3), Pool::new(3)], Limit::new(2), Peak::new());
    for way in Way::each() {
        let job = move |n, _: &_| {
            let _running = running.hold(1);
            std::thread::yield_now();
            ok(n)
        };
        let run = |pool| values(way.run(pool, 100, &options().limit(&limit), job));
        assert_eq!(beside(|| run(&pools[0]), || drop(run(&pools[1]))), upto(100));
    }
    assert!(running.get() <= 2, "{} at once", running.get());
}

#[test]
fn work_starts_by_priority_and_then_in_the_order_in_which_it_became_ready() {
    let _watch = watch();
    let (pool, limit, log) = (Pool::new(4), Limit::new(2), Log::new());
    let [first, second] = [(); 2].map(|()| fill(&pool, &limit, 1));
    for (n, priority) in
        [Priority::Low, Priority::Normal, Priority::High].repeat(3).into_iter().enumerate()
    {
        drop(pool.job(move |_| log.push(n)).priority(priority).limit(&limit).submit());
    }
    linger();
    first.open();
    until(|| log.get().len() == 9);
    second.open();
    assert_eq!(log.get(), [2, 5, 8, 1, 4, 7, 0, 3, 6]);
}

#[test]
fn every_way_to_end_gives_the_place_back() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(3), Limit::new(2));
    for way in Way::each() {
        let (limited, asleep) = (options().limit(&limit), Count::new());
        way.run(&pool, 9, &limited, |n, _| if n % 2 == 0 { boom(n) } else { Err::<(), _>("bad") });
        let sleep = move |_, ctx: &workcrew::JobContext| {
            asleep.bump();
            ok(ctx.sleep(HOUR))
        };
        way.run_during(&pool, 9, &limited, sleep, || asleep.reach(2));
        way.run(&pool, 3, &limited.clone().timeout(MS), sleep);
        way.assert_admits(&pool, &limited, 2);
    }
}

#[test]
fn a_job_that_has_timed_out_keeps_its_place_until_it_returns() {
    let _watch = watch();
    let (pool, limit, gate) = (Pool::new(4), Limit::new(3), Gate::new());
    let task = pool.job(move |_| gate.pass()).limit(&limit).timeout(MS).submit();
    let handle = pool.batch([()], move |(), _| gate.pass()).limit(&limit).timeout(MS).spawn();
    assert_eq!(sketch(&[task.join()]) + &sketch(&handle.join_all()), "tt");
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 1);
    gate.open();
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 3);
}

#[test]
fn work_that_waits_for_a_backoff_a_delay_or_a_dependency_holds_no_place() {
    let _watch = watch();
    let (pool, limit, gate) = (Pool::new(4), Limit::new(3), Gate::new());
    drop(pool.try_job(|_| Err::<(), _>(())).retry(after_an_hour()).limit(&limit).submit());
    drop(pool.try_batch(0..5, |n, _| Err::<(), _>(n)).retry(after_an_hour()).limit(&limit).spawn());
    drop(pool.job(|_| ()).delay(HOUR).limit(&limit).submit());
    let dependents = pool.batch(0..5, move |_, _| gate.pass()).limit(&limit);
    drop(dependents.dependencies(|&n| n, |&n| (n > 0).then_some(0)).unwrap().spawn());
    gate.await_arrivals(1);
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 2);
    pool.cancel_all();
    gate.open();
}

#[test]
fn cancelling_or_a_deadline_ends_the_wait_for_a_limit_and_drops_the_captures() {
    let _watch = watch();
    let (pool, full) = (Pool::new(2), Limit::new(2));
    let gate = fill(&pool, &full, 2);
    for way in Way::each_listing() {
        for limit in [&full, &on_hold(1)] {
            let captured = std::sync::Arc::new(());
            let copy = captured.clone();
            let job = move |_, _: &_| ok(size_of_val(&copy));
            let limited = options().limit(limit);
            let queued = || until(|| pool.stats().queued == 3);
            assert_eq!(sketch(&way.run_during(&pool, 3, &limited, job.clone(), queued)), "ccc");
            let soon = limited.deadline(Instant::now() + MS);
            assert_eq!(sketch(&way.run(&pool, 3, &soon, job)), "ttt");
            until(|| std::sync::Arc::strong_count(&captured) == 1);
        }
    }
    gate.open();
}

#[test]
fn limit_with_and_rate_with_are_asked_once_for_each_item() {
    let _watch = watch();
    let (pool, limit, rate) = (Pool::new(3), Limit::new(2), workcrew::RateLimit::new(1000, MS));
    for (ending, length) in Ending::with_lengths() {
        let (asked, limit, rate) = (Log::new(), limit.clone(), rate.clone());
        let batch = pool.try_batch(length.of(0..50), fails_once).retry(at_once(2));
        let batch = batch.limit_with(move |&n| {
            asked.push(n);
            limit.clone()
        });
        let batch = batch.rate_with(move |&n| {
            asked.push(50 + n);
            rate.clone()
        });
        assert_eq!(values(ending.run(&pool, batch)), upto(50));
        assert_eq!(sorted(asked.get()), upto(100));
    }
}

#[test]
fn raising_a_limit_starts_more_of_the_running_work_at_once() {
    let _watch = watch();
    let pool = Pool::new(6);
    for way in Way::each() {
        let (limit, gate, mut started) = (Limit::new(1), Gate::new(), Vec::new());
        let job = move |_, _: &_| ok(()).map(|()| gate.pass());
        way.run_during(&pool, 20, &options().limit(&limit), job, || {
            for places in [1, 2, 5] {
                limit.set(places);
                started.push((limit.get(), gate.arrivals.settle_from(places)));
            }
            gate.open();
        });
        assert_eq!(started, [(1, 1), (2, 2), (5, 5)]);
    }
}

#[test]
fn lowering_a_limit_stops_nothing_and_holds_from_the_next_start() {
    let _watch = watch();
    let pool = Pool::new(6);
    for way in Way::each() {
        let (limit, gate, running) = (Limit::new(5), Gate::new(), Peak::new());
        let job = move |n, ctx: &workcrew::JobContext| {
            let _running = running.hold(u64::from(gate.arrivals.get() >= 5));
            gate.pass();
            std::thread::sleep(MS / 10);
            ctx.check().and(Ok(n)).or(Err("told"))
        };
        let outcomes = beside(
            || way.run(&pool, 40, &options().limit(&limit), job),
            || {
                gate.await_arrivals(5);
                limit.set(2);
                gate.open();
            },
        );
        assert_eq!(values(outcomes), upto(40));
        assert!(running.get() <= 2, "{} at once", running.get());
    }
}

#[test]
fn after_a_hold_only_the_calls_in_flight_reach_the_server() {
    let _watch = watch();
    let pool = Pool::new(4);
    for way in Way::each() {
        let (limit, calls) = (Limit::new(8), Count::new());
        let options = options().limit(&limit).retry(at_once(3));
        let refused = move |_, _: &_| {
            calls.meet(4);
            limit.hold_for(HOUR);
            Err::<(), _>("come back later")
        };
        way.run_during(&pool, 200, &options, refused, || _ = calls.settle_from(4));
        assert_eq!(calls.get(), 4);
    }
}

#[test]
fn a_hold_takes_effect_within_one_item_of_a_quick_batch() {
    let _watch = watch();
    let pool = Pool::new(1);
    for (ending, length) in Ending::with_lengths() {
        let (limit, started) = (Limit::new(1000), Count::new());
        let options = options().limit(&limit);
        let job = move |_, _: &_| ok((started.bump() == 2000).then(|| limit.hold_for(HOUR)));
        let way = Way::Batch(ending, length);
        way.run_during(&pool, 3000, &options, job, || _ = started.settle_from(2000));
        assert_eq!(started.get(), 2000);
    }
}

#[test]
fn a_hold_ends_by_itself_and_is_never_shortened() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let (limit, begin) = (Limit::new(2), Instant::now());
        [2 * MS, 10 * MS, MS, Duration::ZERO].into_iter().for_each(|time| limit.hold_for(time));
        limit.set(3);
        let starts = way.run(&pool, 3, &options().limit(&limit), |_, _| ok(Instant::now()));
        assert!(values(starts).iter().all(|&start| start >= begin + 10 * MS));
    }
}

#[test]
fn a_huge_hold_or_limit_does_not_overflow() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(2), Limit::new(usize::MAX));
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 2);
    limit.hold_for(Duration::MAX);
    Way::Jobs.assert_admits(&pool, &options().limit(&limit), 0);
}

#[test]
fn cancelling_thousands_of_waiters_does_not_grow_the_stack() {
    let _watch = watch();
    let pool = Pool::builder().workers(2).stack_size(256 << 10).build().unwrap();
    for places in [1, 2] {
        let (asleep, limited) = (Count::new(), options().limit(&Limit::new(places)));
        let job = move |_, ctx: &workcrew::JobContext| {
            asleep.bump();
            ok(ctx.sleep(HOUR))
        };
        let outcomes = Way::Jobs.run_during(&pool, 4000, &limited, job, || {
            asleep.reach(places);
            until(|| pool.stats().queued == 4000 - places);
            linger();
        });
        assert_eq!(sketch(&outcomes), "c".repeat(4000));
    }
}
