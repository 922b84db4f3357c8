//! What dropping a handle, a stream or the pool does.

use std::cell::RefCell;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use workcrew::{CancelToken, Pool, Retry};

use crate::support::*;

fn counting_stops(workers: usize) -> (Pool, Count) {
    let stopped = Count::new();
    (
        Pool::builder()
            .workers(workers)
            .on_thread_stop(move |_| _ = stopped.bump())
            .build()
            .unwrap(),
        stopped,
    )
}

#[test]
fn dropping_the_pool_finishes_all_accepted_work() {
    let _watch = watch();
    let ((pool, stopped), ran) = (counting_stops(2), Count::new());
    pool.pause();
    drop(pool.submit(move || ran.bump()));
    drop(pool.batch(0..1000, move |_, _| ran.bump()).spawn());
    drop(pool.job(move |ctx| ctx.pool().execute(move || _ = ran.bump())).submit());
    let flaky =
        pool.try_job(move |ctx| if ctx.attempt() == 1 { Err("once") } else { Ok(ran.bump()) });
    drop(flaky.retry(Retry::attempts(2).fixed(5 * MS)).submit());
    let kept = pool.batch(Length::Unknown.of(0..1000), move |_, _| ran.bump()).spawn();
    drop(pool);
    assert_eq!((ran.get(), stopped.get()), (2003, 2));
    assert_eq!(kept.try_join_all().unwrap().len(), 1000);
}

#[test]
fn a_pool_that_is_dropped_at_once_ends() {
    let _watch = watch();
    let ran = Count::new();
    for round in 0..10_000 {
        let pool = Pool::new(4);
        if round % 2 == 1 {
            pool.execute(move || _ = ran.bump());
        }
    }
    assert_eq!(ran.get(), 5000);
}

#[test]
fn a_job_or_callback_may_drop_the_pool() {
    let _watch = watch();
    let ((pool, stopped), gate) = (counting_stops(2), Gate::new());
    let pool = Arc::new(pool);
    let last = Arc::clone(&pool);
    let task = pool.submit(move || {
        gate.pass();
        drop(last);
        7
    });
    drop(pool);
    gate.open();
    assert_eq!(task.join().unwrap(), 7);
    stopped.reach(2);

    let ((pool, stopped), gate) = (counting_stops(2), Gate::new());
    let pool = Arc::new(pool);
    let last = Arc::clone(&pool);
    let handle = pool
        .batch(0..3, move |n, _| {
            gate.pass();
            n
        })
        .on_progress(move |_| _ = last.stats())
        .spawn();
    drop(pool);
    gate.open();
    assert_eq!(values(handle.join_all()), upto(3));
    stopped.reach(2);
}

#[test]
fn a_stream_outlives_its_pool_and_the_workers_end_with_it() {
    let _watch = watch();
    for read_to_end in [true, false] {
        let (pool, stopped) = counting_stops(2);
        let mut stream = pool.batch(0..1000, |n, _| n).window(4).stream();
        drop(pool);
        assert_eq!((values(stream.by_ref().take(500)), stopped.get()), (upto(500), 0));
        if read_to_end {
            assert_eq!(stream.by_ref().count(), 500);
        } else {
            drop(stream);
        }
        stopped.reach(2);
    }
}

#[test]
fn dropping_a_stream_cancels_the_rest() {
    let _watch = watch();
    let (pool, started) = (Pool::new(2), Count::new());
    let stream = pool
        .try_batch(0..100, move |_, ctx| {
            started.bump();
            ctx.sleep(HOUR)
        })
        .stream();
    started.reach(2);
    drop(stream);
    pool.wait_idle();
    assert_eq!((started.get(), pool.stats().cancelled), (2, 100));
}

#[test]
fn finished_work_frees_its_values_without_another_submit() {
    let _watch = watch();
    let (pool, stop) = (Pool::new(2), CancelToken::new());
    let options = Options {
        token: Some(stop),
        timeout: Some(HOUR),
        retry: Some(at_once(2)),
        ..Options::default()
    };
    for way in Way::each() {
        let value = Arc::new(());
        let captured = Arc::clone(&value);
        drop(way.run(&pool, 100, &options, move |_, _| ok(Arc::clone(&captured))));
        assert_eq!(Arc::strong_count(&value), 1);
    }
    let dropped = Count::new();
    drop(pool.submit(move || dropped.token()));
    drop(pool.batch(0..100, move |_, _| dropped.token()).spawn());
    pool.wait_idle();
    assert_eq!(dropped.get(), 101);
}

#[test]
fn thread_locals_are_destroyed_before_the_drop_returns() {
    thread_local!(static LOCAL: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
    let _watch = watch();
    let dropped = Count::new();
    let touch = move |_| {
        LOCAL.set(Some(Box::new(OnDrop(move || {
            linger();
            dropped.bump();
        }))))
    };
    drop(Pool::builder().workers(3).on_thread_start(touch).build().unwrap());
    assert_eq!(dropped.get(), 3);
}

#[test]
fn shutdown_timeout_leaves_a_stuck_job_behind_and_cancels_the_rest() {
    let _watch = watch();
    let (pool, stopped) = counting_stops(1);
    let gate = occupy(&pool);
    let (task, handle) = (pool.submit(|| ()), pool.batch(0..3, |_, _| ()).spawn());
    assert!(!pool.shutdown_timeout(5 * MS));
    assert_eq!(sketch(&[task.join()]) + &sketch(&handle.join_all()), "cccc");
    gate.open();
    stopped.reach(1);
}

#[test]
fn shutdown_timeout_is_true_when_the_work_finishes() {
    let _watch = watch();
    let (pool, stopped) = counting_stops(2);
    let task = pool.submit(linger);
    assert!(pool.shutdown_timeout(Duration::MAX));
    assert!(task.is_finished() && stopped.get() == 2);
    assert!(Pool::new(2).shutdown_timeout(Duration::ZERO));
}

#[test]
fn every_waiter_for_idleness_returns() {
    let _watch = watch();
    let pool = Pool::new(2);
    for _ in 0..50 {
        let gate = occupy(&pool);
        std::thread::scope(|threads| {
            (0..8).for_each(|_| drop(threads.spawn(|| (pool.wait_idle(), pool.execute(|| ())))));
            gate.open();
        });
    }
    pool.wait_idle();
    assert_eq!(pool.stats().succeeded, 50 * 10);
}

#[test]
fn wait_idle_ignores_a_stream_that_waits_for_its_consumer_or_input() {
    let _watch = watch();
    let (pool, (_sender, input)) = (Pool::new(2), mpsc::channel::<()>());
    let _streams = (
        pool.batch(0.., |_: u64, _| ()).window(8).stream(),
        pool.batch(input, |(), _| ()).stream(),
    );
    pool.wait_idle();
    assert_eq!(pool.stats().running, 0);
}

#[test]
fn the_drop_returns_though_the_last_jobs_worker_is_in_a_streams_item() {
    let _watch = watch();
    for job_ends_inside_the_item in [false, true] {
        let (pool, gate) = (Pool::new(1), Gate::new());
        let (tasks, task) = mpsc::channel::<workcrew::Task<()>>();
        let holder = occupy(&pool);
        let mut stream = pool
            .batch([task], move |task, _| {
                task.try_iter().for_each(|task| task.join().unwrap());
                gate.pass();
            })
            .priority(workcrew::Priority::High)
            .stream();
        until(|| stream.progress().total.is_some());
        linger();
        if job_ends_inside_the_item {
            tasks.send(pool.submit(|| ())).unwrap();
        }
        beside(|| drop(pool), || (linger(), holder.open()).1);
        gate.open();
        assert!(stream.next().unwrap().is_ok());
    }
}

#[test]
fn the_drop_finishes_a_detached_batch_whose_items_or_reads_add_up_to_a_long_time() {
    let _watch = watch();
    for (items, read, run, ranked) in [(2, MS, 300 * MS, false), (80, 5 * MS, Duration::ZERO, true)]
    {
        let (pool, ran) = (Pool::new(1), Count::new());
        let input = Length::Unknown.of((0..items).inspect(move |_| std::thread::sleep(read)));
        let batch = pool.batch(input, move |_, _| (std::thread::sleep(run), ran.bump())).window(1);
        drop(if ranked { batch.priority_by(|&n| n) } else { batch }.spawn());
        drop(pool);
        assert_eq!(ran.get(), items);
    }
}

#[test]
fn wait_idle_waits_for_the_retry_that_a_full_stream_needs() {
    let _watch = watch();
    let (pool, retried) = (Pool::new(1), Count::new());
    let job = move |n, ctx: &workcrew::JobContext| match (n, ctx.attempt()) {
        (0, 1) => Err("again"),
        (0, _) => Ok(retried.bump().to_string()),
        _ => Ok((std::thread::sleep(MS), String::new()).1),
    };
    let stream = pool.try_batch(0..20, job).retry(Retry::attempts(2).fixed(200 * MS)).stream();
    until(|| stream.progress().finished > 0);
    pool.wait_idle();
    assert_eq!(retried.get(), 1);
}
