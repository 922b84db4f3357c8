//! A waiting worker runs whatever its wait depends on, through other jobs, scopes, inputs, sinks,
//! callbacks and pools, and nothing else.

use std::sync::Arc;

use workcrew::{Limit, Pool, Progress};

use crate::support::*;

/// Runs `job` inside every worker at once, of a pool of one and of a pool of eight.
#[track_caller]
fn assert_finishes_on_every_worker(expected: usize, job: impl Fn(&Arc<Pool>) -> usize + Sync) {
    for workers in [1, 8] {
        let pool = Arc::new(pool_with_queue(workers, 1));
        assert_eq!(on_every_worker(&pool, || job(&pool)), vec![expected; workers]);
    }
}

/// The ways for code that is no job to wait for the pool. Each gives 1.
const WAITS: [fn(&Pool) -> usize; 5] = [
    |pool| pool.map([1], |n| n)[0],
    |pool| pool.submit(|| 1).join().unwrap(),
    |pool| pool.scope(|s| s.submit(|| 1)).join().unwrap(),
    |pool| pool.join(|| 0, || 1).1,
    |pool| pool.batch([1], |n, _| n).stream().flatten().sum(),
];

#[test]
fn a_job_may_feed_one_stream_into_another_batch() {
    let _watch = watch();
    for ending in Ending::each() {
        assert_finishes_on_every_worker(200, |pool| {
            let first = pool.batch(0..200, |_, _| 1).stream();
            let second = pool.batch(first, |n, _| n.unwrap()).window(4).stream();
            values(ending.run(pool, pool.batch(second, |n, _| n.unwrap()))).iter().sum()
        });
    }
}

#[test]
fn the_input_of_a_nested_batch_may_wait_for_the_pool() {
    let _watch = watch();
    for (ending, length) in Ending::with_lengths() {
        assert_finishes_on_every_worker(WAITS.len(), |pool| {
            let inner = Arc::clone(pool);
            let input = length.of(WAITS.into_iter().map(move |wait| wait(&inner)));
            values(ending.run(pool, pool.batch(input, |n, _| n))).iter().sum()
        });
    }
}

#[test]
fn the_sink_or_consumer_of_a_nested_batch_may_wait_for_the_pool() {
    let _watch = watch();
    for ending in Ending::each_streaming() {
        assert_finishes_on_every_worker(WAITS.len(), |pool| {
            let mut sum = 0;
            let batch = pool.batch(WAITS, |wait, _| wait).window(2);
            ending.consume(pool, batch, |_, wait| sum += wait.unwrap()(pool));
            sum
        });
    }
}

#[test]
fn the_callback_of_a_nested_batch_may_wait_for_the_pool() {
    let _watch = watch();
    for ending in Ending::each() {
        assert_finishes_on_every_worker(WAITS.len(), |pool| {
            let (inner, sums) = (Arc::clone(pool), Log::new());
            let report = move |_: &Progress| sums.push(WAITS.iter().map(|wait| wait(&inner)).sum());
            ending.run(pool, pool.batch(0..5, |_, _| ()).on_progress(report));
            *sums.get().last().unwrap()
        });
    }
}

#[test]
fn work_in_another_pool_may_call_back() {
    let _watch = watch();
    for (way, others) in Way::each().flat_map(|way| [(way, 1), (way, 3)]) {
        let other = Arc::new(Pool::new(others));
        assert_finishes_on_every_worker(2 * WAITS.len(), |pool| {
            let (pool, second) = (Arc::clone(pool), Arc::clone(&other));
            let call_back = move |n: usize, _: &_| {
                let there_and_back = pool.map([n], |n| WAITS[n](&second))[0];
                ok(WAITS[n](&pool) + there_and_back)
            };
            values(way.run(&other, WAITS.len(), &options(), call_back)).iter().sum()
        });
    }
}

/// Runs `awaited` on one of two workers, while the other is in a job that joins it.
fn while_joined(awaited: impl FnOnce(&Pool) + Send) {
    let (pool, inside) = (Pool::new(2), Count::new());
    pool.scope(|s| {
        let task = s.submit(|| {
            inside.meet(2);
            awaited(&pool);
        });
        s.execute(move || {
            inside.meet(2);
            task.join().unwrap();
        });
    });
}

#[test]
fn a_waiter_helps_with_what_the_awaited_job_waits_for() {
    let _watch = watch();
    // With a sink only the job itself may read, which it cannot while it runs the first item.
    for (ending, length) in Ending::with_lengths().filter(|&(ending, _)| ending != Ending::Sink) {
        let both = Count::new();
        while_joined(|pool| {
            ending.run(pool, pool.batch(length.of(0..2), move |_, _| both.meet(2)));
        });
    }
    let both = Count::new();
    while_joined(|pool| _ = pool.join(|| both.meet(2), || both.meet(2)));
}

#[test]
fn a_waiter_helps_with_a_scope_that_the_awaited_job_has_open() {
    let _watch = watch();
    let ran = Count::new();
    while_joined(|pool| {
        pool.scope(|s| {
            s.execute(|| _ = ran.bump());
            drop(pool.batch(0..3, |_, _| ran.bump()).spawn_in(s));
            ran.reach(4);
        });
    });
}

/// Each level's leaf ends once another worker has taken the rest of the tree, which leaves the
/// level's own worker waiting. The lowest level needs all eight workers.
fn lopsided_tree(way: Way, pool: &Pool, depth: usize) {
    let taken = Count::new();
    let items = if depth == 0 { 8 } else { 2 };
    values(way.run(pool, items, &options(), move |n, ctx| {
        taken.bump();
        match (depth, n) {
            (0, _) | (_, 0) => taken.reach(items),
            _ => lopsided_tree(way, ctx.pool(), depth - 1),
        }
        ok(())
    }));
}

#[test]
fn every_worker_reaches_the_bottom_of_a_lopsided_recursion() {
    let _watch = watch();
    let pool = Pool::new(8);
    let awaits_all = |way: &Way| match way {
        Way::Batch(ending, _) => ending.collects(),
        _ => *way == Way::ScopedJobs,
    };
    Way::each().filter(awaits_all).for_each(|way| lopsided_tree(way, &pool, 20));
}

#[test]
fn unrelated_work_does_not_run_anywhere_along_a_chain_of_waits() {
    let _watch = watch();
    let (pool, other) = (Arc::new(Pool::new(1)), Arc::new(Pool::new(1)));
    for ending in Ending::each() {
        let unrelated = Count::new();
        let ran_inside = in_job(&pool, || {
            pool.scope(|s| {
                s.execute(|| _ = unrelated.bump());
                pool.execute(move || _ = unrelated.bump());
                drop(pool.batch(0..3, move |_, _| unrelated.bump()).spawn());
                let (here, there) = (Arc::clone(&pool), Arc::clone(&other));
                let input = WAITS.into_iter().map(move |wait| there.map([()], |()| wait(&here)));
                ending.consume(&pool, pool.batch(input, |_, _| ()), |n, _| _ = WAITS[n](&pool));
                unrelated.get()
            })
        });
        assert_eq!(ran_inside, 0);
        unrelated.reach(5);
    }
}

#[test]
fn a_submit_that_blocks_on_a_waiters_pool_leads_nobody_to_unrelated_work() {
    let _watch = watch();
    let (first, second) = (pool_with_queue(1, 1), Pool::new(1));
    for _ in 0..200 {
        let siblings = Count::new();
        let ran_inside = in_job(&first, || {
            first.execute(|| ()); // The queue is now full.
            second.scope(|s| {
                let blocked = s.submit(|| {
                    s.execute(|| _ = siblings.bump());
                    (0..3).for_each(|_| first.execute(|| ()));
                    siblings.get()
                });
                s.submit(|| blocked.join().unwrap())
            })
        });
        assert_eq!((ran_inside.join().unwrap(), siblings.get()), (0, 1));
    }
}

#[test]
fn a_worker_that_is_blocked_on_another_pools_queue_runs_what_that_pool_calls_back() {
    let _watch = watch();
    for is_in_sink in [false, true] {
        let (first, second) = (Arc::new(Pool::new(1)), pool_with_queue(2, 2));
        let ran = Count::new();
        in_job(&first, || {
            for submitted in 0..200 {
                assert!(submitted - ran.get() <= 4, "back-pressure holds");
                let first = Arc::clone(&first);
                let call_back = move || _ = in_job(&first, || ran.bump());
                let job = second.job(move |ctx| match is_in_sink {
                    true => Ending::Sink.consume(
                        ctx.pool(),
                        ctx.pool().batch([0], |_, _| ()),
                        |_, _| call_back(),
                    ),
                    false => call_back(),
                });
                drop(job.submit());
            }
        });
        ran.reach(200);
    }
}

#[test]
fn a_worker_that_is_blocked_on_a_queue_that_moves_runs_nothing() {
    let _watch = watch();
    let (first, second) = (Arc::new(Pool::new(1)), Arc::new(pool_with_queue(2, 1)));
    let (asked, called_back) = (Count::new(), Count::new());
    let ran_inside = in_job(&first, || {
        let first = Arc::clone(&first);
        second.execute(move || {
            let task = first.submit(move || called_back.bump());
            asked.bump();
            task.join().unwrap();
        });
        asked.reach(1);
        (0..20).for_each(|_| second.execute(|| std::thread::sleep(MS)));
        called_back.get()
    });
    assert_eq!(ran_inside, 0);
    called_back.reach(1);
}

#[test]
fn a_wait_for_a_whole_pool_runs_what_that_pool_calls_back() {
    let _watch = watch();
    let waits: [fn(Pool); 3] =
        [drop, |inner| inner.wait_idle(), |inner| assert!(inner.shutdown_timeout(HOUR))];
    for (workers, wait) in [1, 4].into_iter().flat_map(|workers| waits.map(|wait| (workers, wait)))
    {
        let (outer, ran) = (Arc::new(Pool::new(workers)), Count::new());
        on_every_worker(&outer, || {
            let (inner, outer) = (Pool::new(1), Arc::clone(&outer));
            inner.execute(move || outer.for_each(0..3, |_| _ = ran.bump()));
            wait(inner);
        });
        assert_eq!(ran.get(), 3 * workers);
    }
}

#[test]
fn nested_work_may_wait_for_a_delay_a_hold_or_a_limit_that_others_use() {
    let _watch = watch();
    for way in Way::each() {
        let limit = Limit::new(2);
        assert_finishes_on_every_worker(4, |pool| {
            limit.hold_for(MS);
            let limited = way.run(pool, 3, &options().limit(&limit), |_, _| ok(1));
            let delayed = pool.job(|_| 1).delay(MS).submit().join().unwrap();
            values(limited).iter().sum::<usize>() + delayed
        });
    }
}

#[test]
fn a_pause_lets_a_whole_chain_of_waits_finish() {
    let _watch = watch();
    let pool = Arc::new(Pool::new(1));
    for ending in Ending::each() {
        let sum = in_job(&pool, || {
            pool.pause();
            let inner = Arc::clone(&pool);
            let input = Length::Unknown.of(WAITS.into_iter().map(move |wait| wait(&inner)));
            values(ending.run(&pool, pool.batch(input, |n, _| n))).iter().sum::<usize>()
        });
        pool.resume();
        assert_eq!(sum, WAITS.len());
    }
}
