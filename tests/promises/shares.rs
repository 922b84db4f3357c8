//! Work of one priority shares the workers' time: each batch gets an equal part, and so do all
//! single jobs together.
//!
//! The tests count the items of the other work that ran meanwhile. Each bound lies far from both
//! the count that equal time gives and the one that equal turns would.

use std::thread::sleep;

use workcrew::Pool;

use crate::support::*;

/// Runs `items` jobs of a millisecond, and returns how far `other` had counted at the last.
fn count_during(way: Way, pool: &Pool, items: usize, other: Count) -> usize {
    let counts = way.run(pool, items, &options(), move |_, _| {
        sleep(MS);
        ok(other.get())
    });
    values(counts).into_iter().max().unwrap()
}

#[test]
fn a_flood_of_single_jobs_gets_one_share_beside_a_batch() {
    let _watch = watch();
    for workers in [1, 8] {
        for (ending, length) in Ending::with_lengths() {
            let (pool, flood) = (pool_with_queue(workers, 4000), Count::new());
            let gate = occupy(&pool);
            (0..4000).for_each(|_| {
                pool.execute(move || {
                    flood.bump();
                    sleep(MS);
                })
            });
            gate.open();
            let ran = count_during(Way::Batch(ending, length), &pool, 40, flood);
            pool.cancel_all();
            assert!(ran < 4000, "the batch waited for the whole flood");
        }
    }
}

#[test]
fn quick_work_beside_slow_items_gets_time_and_not_turns() {
    let _watch = watch();
    for way in Way::each() {
        let (pool, slow) = (Pool::new(1), Count::new());
        let batch = pool.try_batch(0..u32::MAX, move |_, ctx| {
            slow.bump();
            ctx.sleep(30 * MS)
        });
        let handle = batch.spawn();
        slow.reach(1);
        let ran = count_during(way, &pool, 40, slow);
        handle.cancel();
        assert!(ran < 30, "{ran} slow items ran beside 40 quick ones");
    }
}

#[test]
fn quick_work_gets_its_part_of_several_workers() {
    let _watch = watch();
    let (pool, slow) = (Pool::new(4), Count::new());
    let batch = pool.try_batch(0..u32::MAX, move |_, ctx| {
        slow.bump();
        ctx.sleep(50 * MS)
    });
    let handle = batch.spawn();
    slow.reach(4);
    pool.map(0..200, |_| sleep(MS));
    let ran = slow.get();
    handle.cancel();
    assert!(ran < 100, "{ran} slow items ran beside 200 quick ones");
}

#[test]
fn work_that_comes_late_has_saved_up_no_time() {
    let _watch = watch();
    let (pool, log) = (Pool::new(1), Log::new());
    let note = move |mark| {
        log.push(mark);
        sleep(MS);
    };
    let early = pool.batch(0..u32::MAX, move |_, _| note('e')).spawn();
    until(|| log.get().len() >= 300);
    pool.for_each(0..100, |_| note('l'));
    early.cancel();
    let order: String = log.get().into_iter().collect();
    assert!(order.trim_matches('e').contains('e'), "the late batch ran alone");
}

#[test]
fn a_job_waits_for_one_item_of_a_batch_whose_instant_items_have_turned_slow() {
    let _watch = watch();
    for (ending, length) in Ending::with_lengths() {
        let (pool, started, seen) = (Pool::new(1), Count::new(), Log::new());
        let batch = pool.batch(length.of(0..5000), move |n, ctx| {
            started.bump();
            if n == 4000 {
                ctx.pool().execute(move || seen.push(started.get()));
            }
            if n >= 4000 && seen.get().is_empty() {
                sleep(20 * MS);
            }
        });
        ending.run(&pool, batch);
        assert_eq!(seen.get(), [4001]);
    }
}
