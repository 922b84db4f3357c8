//! Limits add up. An attempt takes all of its limits or none, work that cannot start is passed,
//! and nothing starves.

use std::thread::sleep;

use workcrew::{Limit, PerKey, Pool, RateLimit};

use crate::support::*;

#[test]
fn a_second_limit_or_rate_does_not_replace_the_first() {
    let _watch = watch();
    let pool = Pool::new(6);
    let hourly = |starts| RateLimit::new(starts, HOUR);
    for way in Way::each() {
        for [first, second] in [[2, 4], [4, 2]] {
            way.assert_admits(&pool, &options().rate(&hourly(first)).rate(&hourly(second)), 2);
            let [first, second] = [first, second].map(|n| Limit::new(n as usize));
            way.assert_admits(&pool, &options().limit(&first).limit(&second), 2);
            let by_item = options().limit_with(move |_| first.clone());
            way.assert_admits(&pool, &by_item.limit_with(move |_| second.clone()), 2);
        }
    }
}

#[test]
fn a_second_key_limit_or_budget_does_not_replace_the_first() {
    let _watch = watch();
    let pool = Pool::new(6);
    for (ending, length) in Ending::with_lengths() {
        let (by_two, by_three) = ([(); 2].map(|()| Peak::new()), [(); 3].map(|()| Peak::new()));
        let batch = pool.batch(length.of(0..60), move |n, _| {
            let _running = (by_two[n % 2].hold(1), by_three[n % 3].hold(1));
            sleep(MS / 10);
        });
        ending.run(&pool, batch.limit_by(2, |n| n % 2).limit_by(1, |n| n % 3));
        assert!(
            by_two.iter().all(|key| key.get() <= 2) && by_three.iter().all(|key| key.get() == 1)
        );

        let (memory, disk) = (Peak::new(), Peak::new());
        let costs = |n: u64| if n < 30 { (5, 1) } else { (1, 5) };
        let batch = pool.batch(length.of(0..60), move |n, _| {
            let _running = (memory.hold(costs(n).0), disk.hold(costs(n).1));
            sleep(MS / 10);
        });
        let batch = batch.budget(10, move |&n| costs(n).0).budget(10, move |&n| costs(n).1);
        ending.run(&pool, batch);
        assert!(memory.get() <= 10 && disk.get() <= 10);
    }
}

#[test]
fn a_limit_that_is_given_twice_counts_once_at_the_larger_cost() {
    let _watch = watch();
    let pool = Pool::new(6);
    for way in Way::each() {
        for places in [1, 4] {
            let limit = Limit::new(places);
            let thrice = options().limit(&limit).limit(&limit).limit_with(move |_| limit.clone());
            way.assert_admits(&pool, &thrice, places);
        }
        for [first, second] in [[2, 3], [3, 2]] {
            let rate = RateLimit::new(12, HOUR);
            let twice = options().rate(&rate.cost(first)).rate_with(move |_| rate.cost(second));
            way.assert_admits(&pool, &twice, 4);
        }
    }
}

#[test]
fn limits_that_are_given_in_opposite_orders_do_not_deadlock() {
    let _watch = watch();
    let pools = [Pool::new(3), Pool::new(3)];
    for (way, places) in Way::each().flat_map(|way| [(way, 1), (way, 2)]) {
        let ([a, b], running) = ([(); 2].map(|()| Limit::new(places)), Peak::new());
        let job = move |n, _: &_| {
            let _running = running.hold(1);
            ok(n)
        };
        let run = |pool, first, second| {
            values(way.run(pool, 100, &options().limit(first).limit(second), job))
        };
        assert_eq!(beside(|| run(&pools[0], &a, &b), || drop(run(&pools[1], &b, &a))), upto(100));
        assert!(running.get() <= places as u64);
    }
}

#[test]
fn work_that_waits_for_one_limit_takes_nothing_from_its_others() {
    let _watch = watch();
    let (pool, full) = (Pool::new(6), Limit::new(2));
    let gate = fill(&pool, &full, 2);
    for way in Way::each() {
        let free = options().limit(&Limit::new(2)).rate(&RateLimit::new(2, HOUR));
        way.run_during(
            &pool,
            5,
            &free.clone().limit(&full),
            |_, _| ok(()),
            || {
                until(|| pool.stats().queued > 0);
                Way::Jobs.assert_admits(&pool, &free, 2);
            },
        );
    }
    gate.open();
}

/// Runs far more items under `limit` than it takes to make a reservation, and then needs all of it.
fn assert_free(pool: &Pool, limit: &Limit) {
    assert_eq!(pool.batch(0..300, |n, _| n).limit(limit).all().unwrap(), upto(300));
    Way::Jobs.assert_admits(pool, &options().limit(limit), limit.get());
}

#[test]
fn work_that_is_paused_or_has_no_worker_is_passed_for_as_long_as_that_lasts() {
    let _watch = watch();
    let (pool, other, limit) = (Pool::new(3), Pool::new(1), Limit::new(2));
    let gate = occupy(&other);
    let task = other.job(|_| ()).limit(&limit).submit();
    let handle = other.batch(0..5, |_, _| ()).limit(&limit).spawn();
    assert_free(&pool, &limit);

    other.pause();
    gate.open();
    assert_free(&pool, &limit);

    handle.pause();
    other.resume();
    task.join().unwrap();
    assert_free(&pool, &limit);
    assert_eq!(sketch(&handle.join_all()), ".....");
}

#[test]
fn work_that_its_window_stops_is_passed() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(3), Limit::new(2));
    let batch = pool.batch(0..100, |n, _| n).limit(&limit).priority_by(|_| ());
    let stream = batch.window(4).stream();
    until(|| stream.progress().finished >= 4);
    assert_free(&pool, &limit);
    assert_eq!(values(stream), upto(100));
}

#[test]
fn work_that_a_hold_blocks_reserves_nothing() {
    let _watch = watch();
    let (pool, limit, held) = (Pool::new(3), Limit::new(2), on_hold(2));
    drop(pool.job(|_| ()).limit(&limit).limit(&held).submit());
    drop(pool.batch(0..5, |_, _| ()).limit(&limit).limit(&held).spawn());
    assert_free(&pool, &limit);
    pool.cancel_all();
}

#[test]
fn work_that_needs_two_busy_limits_is_not_passed_for_ever() {
    let _watch = watch();
    let (pool, limits, started) = (Pool::new(6), [(); 2].map(|()| Limit::new(2)), Count::new());
    for limit in &limits {
        let endless = pool.batch(0..u32::MAX, move |_, _| {
            started.bump();
            sleep(MS / 4)
        });
        drop(endless.limit(limit).spawn());
    }
    started.reach(20);
    for way in Way::each() {
        let both = options().limit(&limits[0]).limit(&limits[1]);
        assert_eq!(values(way.run(&pool, 1, &both, |n, _| ok(n))), [0]);
    }
    pool.cancel_all();
}

#[test]
fn a_costly_start_is_not_passed_for_ever_by_cheap_ones() {
    let _watch = watch();
    let (pool, rate, started) = (Pool::new(2), RateLimit::new(10, 2 * MS), Count::new());
    drop(pool.batch(0..u32::MAX, move |_, _| _ = started.bump()).rate(&rate).spawn());
    started.reach(20);
    for way in Way::each() {
        assert_eq!(values(way.run(&pool, 1, &options().rate(&rate.cost(10)), |n, _| ok(n))), [0]);
    }
    pool.cancel_all();
}

#[test]
fn a_service_has_a_limit_for_each_tenant_and_an_order_for_each_account() {
    let _watch = watch();
    let pool = Pool::new(8);
    for way in Way::each() {
        let (tenants, accounts) = (PerKey::new(|_| Limit::new(3)), PerKey::new(|_| Limit::new(1)));
        let (running, started) = ([(); 2].map(|()| Peak::new()), Count::new());
        let applied = [(); 10].map(|()| Log::new());
        let options = options()
            .limit_with(move |n| tenants.get(n % 2))
            .limit_with(move |n| accounts.get(n % 10))
            .retry(at_once(2));
        values(way.run(&pool, 300, &options, move |n, ctx| {
            let _running = running[n % 2].hold(1);
            started.meet(6);
            if n % 7 == 0 {
                fails_once(n, ctx)?;
            }
            applied[n % 10].push(n);
            Ok(())
        }));
        assert_eq!(running.map(Peak::get), [3, 3]);
        assert!(applied.iter().all(|log| log.get().len() == 30 && log.get().is_sorted()));
    }
}
