//! `join` runs two closures on the workers, at the same time if a worker is free.

use std::thread;

use workcrew::Pool;

use crate::support::*;

/// Calls `test` from outside the pool, and from a job.
fn outside_and_inside(pool: &Pool, test: impl Fn() + Sync) {
    test();
    in_job(pool, &test);
}

/// Counts the leaves of an unbalanced tree.
fn leaves(pool: &Pool, depth: u32) -> u64 {
    if depth < 2 {
        return 1;
    }
    let (left, right) = pool.join(|| leaves(pool, depth - 1), || leaves(pool, depth - 2));
    left + right
}

#[test]
fn both_closures_run_on_workers_and_may_borrow() {
    let _watch = watch();
    let pool = Pool::builder().workers(1).thread_name("crew").build().unwrap();
    outside_and_inside(&pool, || {
        let (mut left, mut right) = (String::new(), String::new());
        let name_into = |name: &mut String| name.push_str(thread::current().name().unwrap());
        let results = pool.join(
            || {
                name_into(&mut left);
                1
            },
            || {
                name_into(&mut right);
                "b"
            },
        );
        assert_eq!((results, left.as_str(), right.as_str()), ((1, "b"), "crew-0", "crew-0"));
    });
}

#[test]
fn they_run_at_the_same_time_if_a_worker_is_free() {
    let _watch = watch();
    let pool = Pool::new(2);
    outside_and_inside(&pool, || {
        for _ in 0..200 {
            let both = Count::new();
            pool.join(|| both.meet(2), || both.meet(2));
        }
    });
}

#[test]
fn a_worker_that_becomes_free_takes_the_second_closure() {
    let _watch = watch();
    let (pool, busy, both) = (Pool::new(2), Gate::new(), Count::new());
    pool.execute(move || busy.pass());
    busy.await_arrivals(1);
    in_job(&pool, || {
        pool.join(
            || {
                linger();
                busy.open();
                both.meet(2);
            },
            || both.meet(2),
        )
    });
}

#[test]
fn a_shallow_recursion_reaches_every_worker() {
    fn split(pool: &Pool, leaves: usize, running: Count) {
        let half = || split(pool, leaves / 2, running);
        if leaves == 1 { running.meet(4) } else { _ = pool.join(half, half) }
    }
    let _watch = watch();
    let pool = Pool::new(4);
    outside_and_inside(&pool, || split(&pool, 4, Count::new()));
}

#[test]
fn a_chain_of_slow_closures_reaches_every_worker_on_whichever_side_it_recurses() {
    fn chain(pool: &Pool, depth: usize, goes_first: bool, running: Count) {
        let rest = || _ = (depth > 1).then(|| chain(pool, depth - 1, goes_first, running));
        // Those at the top end, so that a few forks on offer are not enough.
        let leaf = || if depth <= 4 { running.meet(4) } else { thread::sleep(MS / 4) };
        if goes_first {
            pool.join(rest, leaf)
        } else {
            pool.join(leaf, rest)
        };
    }
    let _watch = watch();
    for goes_first in [true, false] {
        chain(&Pool::new(4), 100, goes_first, Count::new());
    }
}

#[test]
#[cfg_attr(sanitizer, ignore = "a sanitizer makes frames much larger")]
fn a_chain_of_two_thousand_joins_fits_on_the_default_stack() {
    fn chain(pool: &Pool, depth: u32, goes_first: bool) -> u32 {
        let rest = move || if depth > 1 { chain(pool, depth - 1, goes_first) } else { 0 };
        let (a, b) = if goes_first { pool.join(rest, || 1) } else { pool.join(|| 1, rest) };
        a + b
    }
    let _watch = watch();
    let pool = Pool::new(2);
    for goes_first in [true, false] {
        assert_eq!(on_every_worker(&pool, || chain(&pool, 2000, goes_first)), [2000; 2]);
    }
}

#[test]
fn a_deep_recursion_finishes_with_every_worker_in_one_and_a_full_queue() {
    let _watch = watch();
    for workers in [1, 2, 8] {
        let pool = pool_with_queue(workers, 1);
        assert_eq!(leaves(&pool, 20), 10_946);
        let delayed = pool.job(|_| ()).delay(HOUR).submit();
        assert_eq!(on_every_worker(&pool, || leaves(&pool, 18)), vec![4181; workers]);
        delayed.cancel();
    }
}

#[test]
fn a_join_in_another_pools_job_runs_on_its_own_pool() {
    let _watch = watch();
    let [near, far] =
        ["near", "far"].map(|name| Pool::builder().workers(1).thread_name(name).build().unwrap());
    let name = || thread::current().name().unwrap().to_owned();
    let ((there, (back, _)), _) = near.join(|| far.join(name, || near.join(name, name)), name);
    assert_eq!((there.as_str(), back.as_str()), ("far-0", "near-0"));
}

#[test]
fn a_panic_is_raised_once_the_other_closure_has_ended_and_its_result_is_dropped() {
    let _watch = watch();
    let pool = Pool::new(2);
    outside_and_inside(&pool, || {
        for culprit in 0..2 {
            let (both, dropped) = (Count::new(), Count::new());
            let side = |n| {
                both.meet(2);
                if n == culprit {
                    boom(n)
                } else {
                    {
                        linger();
                        dropped.token()
                    }
                }
            };
            let panic = panic_of(|| pool.join(|| side(0), || side(1)));
            assert_eq!((boom_id(panic), dropped.get()), (culprit, 1));
        }
        assert!(boom_id(panic_of(|| pool.join(|| boom(0), || boom(1)))) <= 1);
        assert_eq!(leaves(&pool, 10), 89);
    });
}

#[test]
fn a_join_from_outside_waits_for_a_pause_and_one_in_a_job_does_not() {
    let _watch = watch();
    let (pool, ran, mut ran_early) = (Pool::new(2), Count::new(), 0);
    in_job(&pool, || {
        pool.pause();
        assert_eq!(leaves(&pool, 10), 89);
    });
    beside(
        || pool.join(|| ran.bump(), || ran.bump()),
        || {
            ran_early = ran.settle_from(0);
            pool.resume();
        },
    );
    assert_eq!((ran_early, ran.get()), (0, 2));
}
