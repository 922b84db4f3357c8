//! Pausing a pool or a batch.

use workcrew::Pool;

use crate::support::*;

#[test]
fn a_paused_pool_starts_nothing_until_it_is_resumed() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let started = Count::new();
        pool.pause();
        let outcomes = beside(
            || {
                way.run(&pool, 5, &Options::default(), move |n, _| {
                    ok({
                        started.bump();
                        n
                    })
                })
            },
            || {
                until(|| pool.stats().queued == 5);
                assert_eq!(started.get(), 0);
                pool.resume();
            },
        );
        assert_eq!(values(outcomes), upto(5));
    }
}

#[test]
fn a_pause_takes_effect_after_the_current_item() {
    let _watch = watch();
    for whole_pool in [true, false] {
        let (pool, gate, started) = (Pool::new(1), Gate::new(), Count::new());
        let handle = pool.batch(0..9000, move |_, _| gate.pass_if(started.bump() == 7777)).spawn();
        gate.await_arrivals(1);
        if whole_pool {
            pool.pause()
        } else {
            handle.pause()
        }
        gate.open();
        until(|| handle.progress().finished == 7777);
        assert!(!handle.wait_timeout(5 * MS));
        assert_eq!(started.get(), 7777);
        if whole_pool {
            pool.resume()
        } else {
            handle.resume()
        }
        started.reach(9000);
    }
}

#[test]
fn nested_work_goes_on_during_a_pause() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let task = pool.job(move |ctx| {
            ctx.pool().pause();
            values(way.run(ctx.pool(), 100, &Options::default(), |n, _| ok(n)))
        });
        assert_eq!(task.submit().join().unwrap(), upto(100));
        pool.resume();
    }
}

#[test]
fn joining_or_dropping_resumes() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(1), Count::new());
    let paused = || {
        let gate = occupy(&pool);
        let handle = pool.batch(0..10, move |_, _| ran.bump()).spawn();
        handle.pause();
        gate.open();
        handle
    };
    assert_eq!(paused().join_all().len(), 10);
    drop(paused());
    ran.reach(20);
    let kept = paused();
    pool.pause();
    pool.execute(move || _ = ran.bump());
    drop(pool);
    assert_eq!((ran.get(), kept.is_finished()), (31, true));
}

#[test]
fn the_end_of_a_scope_resumes_its_batches() {
    let _watch = watch();
    let pool = Pool::new(1);
    let gate = occupy(&pool);
    let handle = pool.scope(|s| {
        let handle = pool.batch(0..10, |n, _| n).spawn_in(s);
        handle.pause();
        gate.open();
        handle
    });
    assert!(handle.is_finished());
}

#[test]
fn a_scope_resumes_a_batch_only_once_no_job_is_left_that_could() {
    let _watch = watch();
    let (pool, gate, started) = (&Pool::new(2), Gate::new(), Count::new());
    let task = pool.scope(|s| {
        s.submit(move || {
            linger();
            let batch = pool.batch(0..10, move |_, _| gate.pass_if(started.bump() == 1));
            let handle = batch.max_concurrency(1).spawn_in(s);
            gate.await_arrivals(1);
            handle.pause();
            gate.open();
            linger();
            (started.get(), handle)
        })
    });
    let (started_in_pause, handle) = task.join().unwrap();
    assert_eq!((started_in_pause, started.get(), handle.is_finished()), (1, 10, true));
}

#[test]
fn a_scope_resumes_what_its_body_paused_for_the_jobs_that_need_it() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(2), Count::new());
    let handle = pool.scope(|s| {
        pool.pause();
        let handle = pool.batch(0..10, move |_, _| ran.bump()).spawn_in(s);
        handle.pause();
        pool.resume();
        s.execute(move || ran.reach(10));
        handle
    });
    assert!(handle.is_finished());
}
