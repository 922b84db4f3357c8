//! Stopping or waiting for a pool never reports success for work that did not run.

use std::sync::{Arc, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use workcrew::{Limit, Pool};

use crate::support::*;

/// The ways to finish a pool's work. Each says whether it is all done.
const FINISHES: [fn(Pool) -> bool; 2] = [
    |pool| {
        drop(pool);
        true
    },
    |p| p.shutdown_timeout(HOUR),
];

#[test]
fn a_detached_batch_is_finished_however_slowly_its_input_comes() {
    let _watch = watch();
    let assert_finishes = |finish: fn(Pool) -> bool| {
        let (pool, ran) = (Pool::new(2), Count::new());
        let pages = (0..5).inspect(|&page| sleep(if page == 2 { 700 * MS } else { MS }));
        drop(pool.batch(pages.flat_map(|_| 0..20), move |_, _| ran.bump()).spawn());
        assert_eq!((finish(pool), ran.get()), (true, 100));
    };
    beside(|| assert_finishes(FINISHES[0]), || assert_finishes(FINISHES[1]));
}

#[test]
fn work_that_waits_for_a_delay_a_hold_or_another_pools_job_is_finished() {
    let _watch = watch();
    for finish in FINISHES {
        let (pool, other, ran) = (Pool::new(1), Pool::new(2), Count::new());
        let (held, shared) = (Limit::new(2), Limit::new(2));
        let gate = fill(&other, &shared, 2);
        held.hold_for(20 * MS);
        let job = || pool.job(move |_| ran.bump());
        drop([job().delay(20 * MS), job().limit(&held), job().limit(&shared)].map(|j| j.submit()));
        drop(pool.batch(0..7, move |_, _| ran.bump()).limit(&shared).spawn());
        let done = beside(
            || (finish(pool), ran.get()),
            || {
                ran.settle_from(2);
                gate.open()
            },
        );
        assert_eq!(done, (true, 10));
    }
}

#[test]
fn shutdown_timeout_is_false_while_a_batchs_input_is_blocked() {
    let _watch = watch();
    for keeps_handle in [false, true] {
        let (pool, ran, (sender, input)) = (Pool::new(1), Count::new(), mpsc::channel());
        let handle = keeps_handle.then_some(pool.batch(input, move |(), _| ran.bump()).spawn());
        sender.send(()).unwrap();
        ran.reach(1);
        assert!(!pool.shutdown_timeout(5 * MS));
        assert!(handle.is_none_or(|handle| sketch(&handle.join_all()) == ".u"));
    }
}

#[test]
fn the_drop_finishes_the_other_work_while_a_stream_is_open() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(1), Count::new());
    let stream = pool.batch(0..100, |n, _| n).window(2).stream();
    let slow_input = Length::Unknown.of((0..3).inspect(|_| linger()));
    drop(pool.batch(slow_input, move |_, _| ran.bump()).spawn());
    drop(pool.job(move |_| ran.bump()).delay(5 * MS).submit());
    drop(pool);
    assert_eq!((ran.get(), values(stream)), (4, upto(100)));
}

#[test]
fn a_pool_is_not_idle_while_any_accepted_work_waits() {
    let _watch = watch();
    let (pool, (_sender, input)) = (Pool::new(2), mpsc::channel::<()>());
    let assert_busy = |is_finished: &dyn Fn() -> bool| {
        let start = Instant::now();
        assert!(!pool.wait_idle_timeout(Duration::ZERO) && !pool.wait_idle_timeout(15 * MS));
        assert!(start.elapsed() >= 15 * MS && !is_finished());
        pool.cancel_all();
        assert!(pool.wait_idle_timeout(Duration::MAX) && is_finished());
    };
    let job = || {
        pool.try_job(
            |ctx| if ctx.remaining().is_some() { ctx.sleep(HOUR).or(Err(())) } else { Err(()) },
        )
    };
    for job in [
        job().timeout(HOUR),
        job().retry(after_an_hour()),
        job().delay(HOUR),
        job().limit(&on_hold(2)),
    ] {
        let task = job.submit();
        assert_busy(&|| task.is_finished());
    }
    let handle = pool.batch(input, |(), _| ()).spawn();
    assert_busy(&|| handle.is_finished());
}

#[test]
fn an_idle_pool_needs_no_time_to_say_so() {
    let _watch = watch();
    let pool = Pool::new(2);
    assert!(pool.wait_idle_timeout(Duration::ZERO));
    pool.execute(linger);
    pool.wait_idle();
    assert!(pool.wait_idle_timeout(Duration::ZERO));
}

#[test]
fn a_shared_pool_shuts_down_by_waiting_and_then_cancelling() {
    let _watch = watch();
    let (pool, started) = (Arc::new(Pool::new(2)), Count::new());
    let user = Arc::clone(&pool);
    let quick = user.submit(move || started.bump());
    let stuck = user.job(move |ctx| (started.bump(), ctx.sleep(HOUR))).submit();
    started.reach(2);
    assert!(!pool.wait_idle_timeout(MS));
    pool.cancel_all();
    assert!(pool.wait_idle_timeout(HOUR) && quick.is_finished() && stuck.is_finished());
    assert!(quick.join().is_ok() && stuck.join().unwrap_err().is_cancelled());
}

#[test]
fn cancel_all_spares_the_work_whose_caller_would_go_on_as_if_it_had_run() {
    type Add<'a> = &'a (dyn Fn() + Sync);
    let _watch = watch();
    let hundred_times: [fn(&Pool, Add); 5] = [
        |pool, add| pool.scope(|s| (0..100).for_each(|_| s.execute(add))),
        |pool, add| _ = pool.try_map(0..100, |_| ok(()).map(|()| add())),
        |pool, add| pool.for_each(0..100, |_| add()),
        |pool, add| pool.fold_unordered(0..100, || (), |(), _| add(), |(), ()| ()),
        |pool, add| (0..50).for_each(|_| _ = pool.join(add, add)),
    ];
    let pool = Pool::new(1);
    for (run, is_nested) in hundred_times.into_iter().flat_map(|run| [(run, false), (run, true)]) {
        let gate = Gate::new();
        let run = || run(&pool, &|| gate.pass());
        beside(
            || if is_nested { pool.for_each([()], |()| run()) } else { run() },
            || {
                gate.arrivals.settle_from(1);
                pool.cancel_all();
                gate.open();
            },
        );
        assert_eq!(gate.arrivals.get(), 100);
    }
}

#[test]
fn cancel_all_reaches_the_work_of_a_scope_that_has_a_handle() {
    let _watch = watch();
    let pool = Pool::new(1);
    let gate = occupy(&pool);
    let (task, handle) = pool.scope(|s| {
        let work = (s.submit(|| ()), pool.batch(0..2, |_, _| ()).spawn_in(s));
        pool.cancel_all();
        work
    });
    gate.open();
    assert_eq!(sketch(&[task.join()]) + &sketch(&handle.join_all()), "ccc");
}
