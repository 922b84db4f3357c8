//! Priority across the pool, and rank within a batch.

use workcrew::Pool;
use workcrew::Priority::{High, Low, Normal};

use crate::support::*;

#[test]
fn higher_starts_first_and_equal_in_order() {
    let _watch = watch();
    for batches in [false, true] {
        let (pool, log) = (Pool::new(1), Log::new());
        let gate = occupy(&pool);
        for (n, priority) in [Normal, High, High, Low, Normal].into_iter().enumerate() {
            if batches {
                drop(pool.batch([n], move |n, _| log.push(n)).priority(priority).spawn());
            } else {
                drop(pool.job(move |_| log.push(n)).priority(priority).submit());
            }
        }
        gate.open();
        pool.wait_idle();
        assert_eq!(log.get(), [1, 2, 0, 4, 3]);
    }
}

#[test]
fn a_higher_job_starts_right_after_the_current_item() {
    let _watch = watch();
    let pool = Pool::new(1);
    for (ending, length) in Ending::with_lengths() {
        for (own, higher) in [(Normal, High), (Low, Normal)] {
            let (ran, seen) = (Count::new(), Log::new());
            let batch = pool.batch(length.of(0..9000), move |_, ctx| {
                if ran.bump() == 7777 {
                    ctx.pool().job(move |_| seen.push(ran.get())).priority(higher).submit();
                }
            });
            ending.run(&pool, batch.priority(own));
            assert_eq!(seen.get(), [7777]);
        }
    }
}

#[test]
fn lower_work_gets_a_turn_after_64_higher_jobs() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(1), Count::new());
    let gate = occupy(&pool);
    let low = pool.job(move |_| ran.get()).priority(Low).submit();
    (0..200).for_each(|_| drop(pool.job(move |_| ran.bump()).priority(High).submit()));
    gate.open();
    assert_eq!(low.join().unwrap(), 64);
}

#[test]
fn an_endless_higher_batch_starves_nothing() {
    let _watch = watch();
    let pool = Pool::new(1);
    let endless = pool.batch(0..usize::MAX, |_, _| ()).priority(High).spawn();
    assert_eq!(pool.job(|_| 1).priority(Low).submit().join().unwrap(), 1);
    assert_eq!(pool.batch(0..5, |n, _| n).priority(Low).all().unwrap(), upto(5));
    endless.cancel();
}

#[test]
fn rank_orders_the_starts_and_not_the_results() {
    let _watch = watch();
    let (pool, rank) = (Pool::new(1), |&n: &usize| n * 7 % 10);
    let mut expected = upto(3000);
    expected.sort_by_key(|n| std::cmp::Reverse(rank(n)));
    for (ending, length) in Ending::with_lengths() {
        let log = Log::new();
        let batch = pool.batch(length.of(0..3000), move |n, ctx| {
            log.push(n);
            ctx.index()
        });
        assert_eq!(values(ending.run(&pool, batch.priority_by(rank))), upto(3000));
        assert_eq!(log.get(), expected);
    }
}

#[test]
fn ranks_behind_a_slow_item_keep_their_turn() {
    let _watch = watch();
    let (pool, passed, stuck) = (Pool::new(2), Count::new(), Gate::new());
    let job = |n: usize, _: &_| match n {
        1000 => stuck.pass(),
        1001 => (stuck.open(), passed.bump()).0,
        // Whichever run this is in, it gives the stuck one time to become overdue.
        10_000 => (stuck.await_arrivals(1), linger()).1,
        // These wait for item 1001, so it cannot be left for last.
        30_000.. => passed.reach(1),
        _ => {}
    };
    pool.batch(0..40_000, job).priority_by(|&n| std::cmp::Reverse(n)).all().unwrap();
}

#[test]
fn a_top_ranked_item_starts_as_soon_as_its_dependency_ends() {
    let _watch = watch();
    let log = Log::new();
    let needs = |&n: &usize| (n == 0).then_some(1000);
    let pool = Pool::new(1);
    let batch = pool.batch(0..2000, |n, _| log.push(n)).priority_by(|&n| n == 0);
    batch.dependencies(|&n| n, needs).unwrap().all().unwrap();
    assert_eq!(log.get()[..3], [1000, 0, 1]);
}

#[test]
fn other_work_does_not_wait_until_a_ranked_input_is_read() {
    let _watch = watch();
    for priority in [Normal, High] {
        let (pool, ranked) = (Pool::new(1), Count::new());
        let slowly = move |_: &_| (std::thread::sleep(MS), ranked.bump());
        let handle = pool.batch(0..1_000_000, |_, _| ()).priority_by(slowly).spawn();
        ranked.reach(1);
        pool.job(|_| ()).priority(priority).submit().join().unwrap();
        handle.cancel();
    }
}

#[test]
fn an_item_ranks_as_high_as_any_that_depends_on_it() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let log = Log::new();
        let rank =
            |&n: &usize| [(0, 9), (70, -1), (90, -2)].iter().find(|r| r.0 == n).map_or(0, |r| r.1);
        let needs = |&n: &usize| [(0, 70), (70, 90)].iter().find(|e| e.0 == n).map(|e| e.1);
        let batch = pool.batch(0..100, move |n, _| log.push(n)).priority_by(rank);
        ending.run(&pool, batch.dependencies(|&n| n, needs).unwrap());
        assert_eq!(log.get()[..4], [90, 70, 0, 1]);
    }
}

#[test]
fn a_higher_job_starts_right_after_the_current_item_of_a_fold_or_crawl() {
    let _watch = watch();
    let pool = Pool::new(1);
    type Item<'a> = &'a (dyn Fn() + Sync);
    let runs: [&dyn Fn(Item); 3] = [
        &|item| pool.for_each(0..9000, |_| item()),
        &|item| pool.fold_unordered(0..9000, || (), |(), _| item(), |(), ()| ()),
        &|item| drop(pool.try_crawl(0..9000, |_, _, _| ok(()).map(|()| item())).all()),
    ];
    for run in runs {
        let (ran, seen) = (Count::new(), Log::new());
        run(&|| {
            if ran.bump() == 7777 {
                pool.job(move |_| seen.push(ran.get())).priority(High).submit();
            }
        });
        assert_eq!(seen.get(), [7777]);
    }
}
