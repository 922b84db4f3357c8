//! Rate limits, key limits and budgets.

use std::time::{Duration, Instant};

use workcrew::{CancelToken, Pool, Priority, Progress, RateLimit, Retry};

use crate::support::*;

#[test]
fn every_attempt_waits_for_the_rate_limit() {
    let _watch = watch();
    let pool = Pool::new(3);
    for way in Way::each() {
        let options = options().rate(&RateLimit::new(4, 3 * MS)).retry(at_once(2));
        let (times, begin) = (Log::new(), Instant::now());
        let outcomes = way.run(&pool, 10, &options, move |n, ctx| {
            times.push(Instant::now());
            if ctx.attempt() == 1 { Err("once") } else { Ok(n) }
        });
        assert_eq!(values(outcomes), upto(10));
        assert_paced(times.get(), begin, 4, 3 * MS);
    }
}

#[test]
fn jobs_batches_and_pools_share_a_limit_and_hold_no_worker() {
    let _watch = watch();
    let (pools, limit, started) =
        ([Pool::new(1), Pool::new(2)], RateLimit::new(5000, HOUR), Count::new());
    for pool in &pools {
        drop(pool.batch(0..4000, move |_, _| started.bump()).rate(&limit.clone()).spawn());
        (0..100).for_each(|_| drop(pool.job(move |_| started.bump()).rate(&limit).submit()));
    }
    started.reach(5000);
    assert!(pools.iter().all(|pool| pool.map(0..3, |n| n) == upto(3)));
    linger();
    assert_eq!(started.get(), 5000);
    pools.iter().for_each(Pool::cancel_all);
}

#[test]
fn nothing_is_saved_up_while_the_workers_are_busy() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let (gate, mut begin) = (occupy(&pool), None);
        let options = options().rate(&RateLimit::new(2, 2 * MS));
        let times = beside(
            || way.run(&pool, 8, &options, |_, _| ok(Instant::now())),
            || {
                linger();
                begin = Some(Instant::now());
                gate.open();
            },
        );
        assert_paced(values(times), begin.unwrap(), 2, 2 * MS);
    }
}

#[test]
fn a_cancelled_job_uses_no_allowance() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(1), RateLimit::new(1, HOUR));
    let gate = occupy(&pool);
    pool.job(|_| ()).rate(&limit).submit().cancel();
    pool.batch(0..3, |_, _| ()).rate(&limit).spawn().cancel();
    gate.open();
    assert!(pool.job(|_| ()).rate(&limit).submit().join().is_ok());
}

#[test]
fn a_high_job_takes_the_next_start() {
    let _watch = watch();
    let (pool, limit, log) = (Pool::new(1), RateLimit::new(1, 20 * MS), Log::new());
    drop(pool.batch(0..3, move |_, _| log.push("normal")).rate(&limit).spawn());
    (0..3).for_each(|_| drop(pool.job(move |_| log.push("normal")).rate(&limit).submit()));
    let gate = occupy(&pool);
    let before = log.get().len();
    pool.job(move |_| log.push("high")).rate(&limit).priority(Priority::High).submit();
    gate.open();
    pool.wait_idle();
    assert_eq!((log.get()[before], log.get().len()), ("high", 7));
}

#[test]
fn a_paused_batch_or_pool_holds_up_no_other_user_of_the_limit() {
    let _watch = watch();
    let (pool, other, limit) = (Pool::new(1), Pool::new(1), RateLimit::new(1, 2 * MS));
    let paused = pool.batch(0..u32::MAX, |_, _| ()).rate(&limit).spawn();
    drop(other.batch(0..u32::MAX, |_, _| ()).rate(&limit).spawn());
    linger();
    paused.pause();
    other.pause();
    assert!(pool.batch(0..5, |_, _| ()).rate(&limit).all().is_ok());
    paused.cancel();
    other.cancel_all();
}

#[test]
fn extreme_rates_neither_overflow_nor_hang() {
    let _watch = watch();
    let pool = Pool::new(2);
    for limit in [RateLimit::new(1, Duration::ZERO), RateLimit::new(u32::MAX, Duration::MAX)] {
        assert_eq!(pool.batch(0..1000, |n, _| n).rate(&limit).all().unwrap(), upto(1000));
    }
}

#[test]
fn a_full_key_holds_back_no_other_key() {
    let _watch = watch();
    let pool = Pool::new(4);
    for (ending, length) in Ending::with_lengths() {
        let (peak, others, started) = (Peak::new(), Count::new(), Count::new());
        let batch = pool.batch(length.of(0..1000), move |n, _| {
            if n < 900 {
                let _running = peak.hold(1);
                started.bump();
                started.reach(2);
                others.reach(100);
            } else {
                others.bump();
            }
            n
        });
        assert_eq!(values(ending.run(&pool, batch.limit_by(2, |&n| n.max(899)))), upto(1000));
        assert_eq!(peak.get(), 2);
    }
}

#[test]
fn keys_are_freed_as_their_items_end() {
    #[derive(Debug)]
    struct Key<G>(usize, #[allow(dead_code)] G);
    impl<G> PartialEq for Key<G> {
        fn eq(&self, other: &Self) -> bool {
            self.0 == other.0
        }
    }
    impl<G> Eq for Key<G> {}
    impl<G> std::hash::Hash for Key<G> {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            (self.0 % 3).hash(state); // Distinct keys collide.
        }
    }

    let _watch = watch();
    let (pool, freed, (sender, input)) = (Pool::new(2), Count::new(), std::sync::mpsc::channel());
    let handle = pool.batch(input, |n, _| n).limit_by(1, move |&n| Key(n, freed.token())).spawn();
    (0..500).for_each(|n| sender.send(n).unwrap());
    freed.reach(500);
    drop(sender);
    assert_eq!(values(handle.join_all()), upto(500));
}

#[test]
fn the_budget_is_taken_in_order_and_a_huge_item_runs_alone() {
    let _watch = watch();
    const COSTS: [u64; 6] = [6, 4, 5, 1, u64::MAX, 1];
    let pool = Pool::new(6);
    for (ending, length) in Ending::with_lengths() {
        let (gates, started) = (COSTS.map(|_| Gate::new()), Count::new());
        let batch = || pool.batch(length.of(0..6), move |n, _| (started.bump(), gates[n].pass()));
        beside(
            || ending.run(&pool, batch().budget(10, |&n| COSTS[n])),
            || {
                // Item 3 would fit once item 1 has ended, but item 2 is ahead of it.
                for (running, next_to_end) in [(2, 1), (2, 0), (4, 2), (4, 3), (5, 4), (6, 5)] {
                    started.reach(running);
                    std::thread::sleep(MS);
                    assert_eq!(started.get(), running);
                    gates[next_to_end].open();
                }
            },
        );
    }
}

#[test]
fn limits_hold_over_long_runs_of_quick_items() {
    let _watch = watch();
    let (pool, spent, keys) = (Pool::new(4), Peak::new(), [(); 3].map(|()| Peak::new()));
    let cost = |&n: &usize| n as u64 % 7;
    let batch = pool.batch(0..50_000, |n, _| drop((spent.hold(cost(&n)), keys[n % 3].hold(1))));
    batch.budget(10, cost).limit_by(1, |n| n % 3).all().unwrap();
    assert!(spent.get() <= 10);
    assert_eq!(keys.map(Peak::get), [1; 3]);
}

#[test]
fn all_options_together_break_no_limit_and_lose_no_outcome() {
    let _watch = watch();
    let pool = Pool::new(16);
    for (ending, cancel_at) in
        Ending::each().flat_map(|ending| [(ending, usize::MAX), (ending, 500)])
    {
        let (all, keys) = (Peak::new(), [(); 6].map(|()| Peak::new()));
        let (times, reports, stop, begin) =
            (Log::new(), Log::<Progress>::new(), CancelToken::new(), Instant::now());
        let trigger = stop.clone();
        let batch = pool.try_batch(0..1000, move |n, ctx| {
            let _running = (all.hold(1), keys[n % 6].hold(1));
            times.push(Instant::now());
            if n == cancel_at {
                trigger.cancel();
            }
            let stuck = n % 100 == 7 && ctx.attempt() == 1;
            ctx.sleep(if stuck { HOUR } else { MS / 4 }).map_err(|_| "stopped")?;
            if (ctx.attempt() as usize) <= n % 4 { Err("flaky") } else { Ok(n) }
        });
        let batch = batch
            .limit_by(4, |n| n % 6)
            .rate(&RateLimit::new(100, 4 * MS))
            .retry(Retry::attempts(3).exponential(MS, 4 * MS))
            .timeout(25 * MS)
            .cancel_on(&stop)
            .on_progress(move |progress| reports.push(*progress));
        let outcomes = ending.run(&pool, batch);
        assert_eq!((outcomes.len(), reports.get().last().unwrap().finished), (1000, 1000));
        assert!(all.get() <= 16 && keys.iter().all(|key| key.get() <= 4));
        assert_paced(times.get(), begin, 100, 4 * MS);
        assert_eq!(sketch(&outcomes).contains('c'), cancel_at == 500);
        for (n, outcome) in outcomes.iter().enumerate() {
            match outcome {
                Ok(value) => assert!(*value == n && n % 4 < 3),
                Err(failure) => assert!(failure.attempts() == 3 || failure.is_cancelled()),
            }
        }
    }
}

#[test]
fn a_low_job_whose_turn_has_come_holds_up_no_high_job() {
    let _watch = watch();
    for low_is_a_batch in [false, true] {
        let (pool, limit, log) = (Pool::new(1), RateLimit::new(1, 2 * MS), Log::new());
        let gate = occupy(&pool);
        // The first takes the allowance. Normal work arrives once the second is in line.
        let note = move |mark: char| move |_: &_| log.push(mark);
        let low = |mark| pool.job(note(mark)).priority(Priority::Low);
        drop(low('-').rate(&limit).submit());
        if low_is_a_batch {
            let batch = pool.batch([()], move |(), _| log.push('l'));
            drop(batch.priority(Priority::Low).rate(&limit).spawn());
        } else {
            drop(low('l').rate(&limit).submit());
        }
        let flood = pool.job(move |ctx| {
            let (pool, limit) = (ctx.pool(), &limit);
            let high = || pool.job(note('h')).priority(Priority::High).rate(limit).submit();
            (0..70).for_each(|_| drop(high()));
            // Each of these outlasts the limit's span, so a start is free after each.
            (0..200)
                .for_each(|_| pool.execute(move || (log.push('n'), std::thread::sleep(3 * MS)).0));
        });
        drop(flood.priority(Priority::Low).submit());
        gate.open();
        until(|| log.get().iter().filter(|&&mark| mark == 'h').count() == 70);
        pool.cancel_all();
        let order: String = log.get().into_iter().collect();
        assert!(!order.trim_end_matches('n').contains(&"n".repeat(50)), "{order}");
    }
}

#[test]
fn a_keys_destructor_does_not_use_up_the_time_of_the_next_item() {
    #[derive(Hash, PartialEq, Eq)]
    struct Key(usize);
    static FIRST_DROP: std::sync::OnceLock<Instant> = std::sync::OnceLock::new();
    impl Drop for Key {
        fn drop(&mut self) {
            linger();
            FIRST_DROP.get_or_init(Instant::now);
        }
    }
    let _watch = watch();
    let expiry = |_, ctx: &workcrew::JobContext| ctx.remaining().map(|left| Instant::now() + left);
    let pool = Pool::new(1);
    let expiries = pool.batch(0..2, expiry).limit_by(1, |&n| Key(n)).timeout(HOUR).all().unwrap();
    assert!(expiries[1] >= FIRST_DROP.get().map(|&dropped| dropped + HOUR));
}
