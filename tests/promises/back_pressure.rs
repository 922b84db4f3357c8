//! The queue and the window bound what waits.

use std::convert::Infallible;

use workcrew::Pool;

use crate::support::*;

#[test]
fn submitting_blocks_while_the_queue_is_full() {
    let _watch = watch();
    let submitters: [fn(&Pool, Count); 4] = [
        |pool, sent| {
            pool.execute(|| ());
            sent.bump();
        },
        |pool, sent| drop((pool.submit(|| ()), sent.bump())),
        |pool, sent| drop((pool.job(|_| ()).submit(), sent.bump())),
        |pool, sent| {
            pool.scope(|s| {
                s.execute(|| ());
                sent.bump();
            })
        },
    ];
    for submit in submitters {
        let (pool, sent) = (pool_with_queue(1, 2), Count::new());
        let gate = occupy(&pool);
        (0..2).for_each(|_| pool.execute(|| ()));
        beside(
            || submit(&pool, sent),
            || {
                linger();
                assert_eq!((sent.get(), pool.stats().queued), (0, 2));
                gate.open();
            },
        );
    }
}

#[test]
fn one_free_place_is_enough_for_a_blocked_submit() {
    let _watch = watch();
    let (pool, second) = (pool_with_queue(1, 100), Gate::new());
    let first = occupy(&pool);
    (0..100).for_each(|_| pool.execute(move || second.pass()));
    beside(
        || pool.execute(|| ()),
        || {
            linger();
            first.open();
        },
    );
    second.open();
}

#[test]
fn a_full_queue_hands_the_job_back() {
    let _watch = watch();
    let pool = pool_with_queue(1, 1);
    let gate = occupy(&pool);
    pool.try_submit(|| ()).unwrap();
    assert_eq!(pool.try_submit(|| 7).unwrap_err().into_inner()(), 7);
    let refused = pool.job(|ctx| ctx.remaining()).timeout(HOUR).try_submit().unwrap_err();
    gate.open();
    assert!(refused.into_inner().submit().join().unwrap().is_some());
}

#[test]
fn refused_jobs_that_are_offered_again_run_once() {
    let _watch = watch();
    let (pool, log) = (pool_with_queue(2, 30), Log::new());
    for n in 0..1000 {
        let mut job = move || log.push(n);
        while let Err(full) = pool.try_submit(job) {
            job = full.into_inner();
            std::thread::yield_now();
        }
    }
    pool.wait_idle();
    let mut ran = log.get();
    ran.sort_unstable();
    assert_eq!(ran, upto(1000));
}

#[test]
fn the_default_queue_holds_1024_jobs() {
    let _watch = watch();
    let pool = Pool::new(1);
    pool.pause();
    assert!((0..1024).all(|_| pool.try_submit(|| ()).is_ok()));
}

#[test]
fn a_workers_own_submits_never_block_and_keep_their_order() {
    let _watch = watch();
    let (pool, log) = (pool_with_queue(1, 1), Log::new());
    pool.job(move |ctx| (0..5).for_each(|n| ctx.pool().execute(move || log.push(n)))).submit();
    pool.wait_idle();
    assert_eq!(log.get(), upto(5));
}

#[test]
fn the_window_bounds_unfinished_items() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, length) in Ending::with_lengths() {
        for window in [1, 8] {
            let held = Peak::new();
            let input = length.of((0..500).map(move |_| held.hold(1)));
            let outcomes =
                ending.run(&pool, pool.batch(input, |item, _| drop(item)).window(window));
            assert_eq!(outcomes.len(), 500);
            assert!(held.get() <= window as u64, "{} held", held.get());
        }
    }
}

#[test]
fn a_stream_reads_no_further_than_its_window_past_the_consumer() {
    let _watch = watch();
    for (window, taken) in [(8, 5), (1, 5), (4, 3), (1000, 300)] {
        let (pool, read) = (Pool::new(2), Count::new());
        let input = (0..).inspect(move |_| _ = read.bump());
        let mut stream = pool.batch(input, |n: usize, _| n).window(window).stream();
        assert_eq!(values(stream.by_ref().take(taken)), upto(taken));
        pool.wait_idle();
        drop((stream, pool));
        assert!(read.get() <= window + taken, "{} read", read.get());
    }
}

#[test]
fn a_sink_holds_the_reader_back() {
    let _watch = watch();
    let (pool, read, mut delivered) = (Pool::new(2), Count::new(), 0);
    let batch = pool.batch((0..300).inspect(|_| _ = read.bump()), |n, _| n).window(8);
    let Ok(()) = batch.try_for_each(|_| {
        delivered += 1;
        assert!(read.get() <= delivered + 8);
        Ok::<(), Infallible>(())
    });
    assert_eq!(delivered, 300);
}

#[test]
fn the_window_fills_behind_a_slow_item() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(4), Gate::new());
    let batch = pool.batch(0..64, move |n, _| gate.pass_if(n == 0)).window(64);
    let mut stream = batch.stream().unordered();
    let mut first: Vec<_> = stream.by_ref().take(63).map(|(index, _)| index).collect();
    first.sort_unstable();
    assert!(first.into_iter().eq(1..64));
    gate.open();
    assert!(stream.map(|(index, _)| index).eq([0]));
}

#[test]
fn rank_reads_the_whole_input_whatever_the_window() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, length) in Ending::with_lengths() {
        let read = Count::new();
        let input = length.of((0..100).inspect(move |_| _ = read.bump()));
        let batch = pool.batch(input, move |_, _| read.get()).window(2).priority_by(|&n| n);
        assert_eq!(values(ending.run(&pool, batch)), [100; 100]);
    }
}
