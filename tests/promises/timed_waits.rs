//! Inside a job, a wait that can end before its work does leaves that work to an idle worker, and
//! runs it only if there is none.

use std::time::Instant;

use workcrew::{JobContext, Pool};

use crate::support::*;

/// Runs `wait` in a job, beside seven idle workers. The gate opens only after it has returned, so
/// a waiter that ran gated work itself would hang.
fn beside_idle_workers(wait: impl FnOnce(&Pool, Gate) + Send) {
    let (pool, gate) = (Pool::new(8), Gate::new());
    let _open = OnDrop(|| gate.open());
    in_job(&pool, || wait(&pool, gate));
}

#[test]
fn a_wait_with_a_time_limit_returns_while_the_work_runs() {
    let _watch = watch();
    beside_idle_workers(|pool, _| {
        let task = pool.job(|ctx| ctx.sleep(HOUR)).submit();
        assert!(!task.wait_timeout(5 * MS));
        task.cancel();
        assert!(task.join().unwrap_err().is_cancelled());
    });
    for length in Length::BOTH {
        beside_idle_workers(|pool, gate| {
            let batch = || pool.batch(length.of(0..1), move |_, _| gate.pass());
            assert!(!batch().spawn().wait_timeout(5 * MS));
            assert!(batch().stream().next_timeout(5 * MS).is_pending());
            assert!(batch().stream().unordered().next_timeout(5 * MS).is_pending());
        });
    }
}

#[test]
fn any_and_race_do_not_wait_for_the_slow_item() {
    let _watch = watch();
    for (length, quick) in Length::BOTH.into_iter().flat_map(|length| [(length, 0), (length, 1)]) {
        beside_idle_workers(|pool, gate| {
            let job = move |n, _: &_| {
                gate.pass_if(n != quick);
                n
            };
            assert_eq!(pool.batch(length.of(0..2), job).spawn().any().unwrap(), quick);
            assert_eq!(pool.batch(length.of(0..2), job).spawn().race(), Some(Ok(quick)));
        });
    }
}

#[test]
fn a_join_reports_a_timeout_or_deadline_while_the_work_is_stuck() {
    let _watch = watch();
    for way in [
        Way::Jobs,
        Way::Batch(Ending::Spawn, Length::Exact),
        Way::Batch(Ending::Stream, Length::Exact),
    ] {
        beside_idle_workers(|pool, gate| {
            let stuck = move |_, _: &JobContext| ok(()).map(|()| gate.pass());
            assert_eq!(sketch(&way.run(pool, 1, &options().timeout(2 * MS), stuck)), "t");
            let soon = options().deadline(Instant::now() + 5 * MS);
            assert_eq!(sketch(&way.run(pool, 1, &soon, stuck)), "t");
        });
    }
}

#[test]
fn with_no_idle_worker_the_waiter_runs_the_work() {
    let _watch = watch();
    for workers in [1, 2, 8] {
        let pool = Pool::new(workers);
        on_every_worker(&pool, || {
            let batch = || pool.batch([7], |n, _| n);
            assert!(pool.submit(|| ()).wait_timeout(HOUR) && batch().spawn().wait_timeout(HOUR));
            assert!(batch().stream().next_timeout(HOUR).is_ready());
            assert_eq!((batch().spawn().any().unwrap(), batch().spawn().race()), (7, Some(Ok(7))));
            for way in Way::each() {
                let timed = options().timeout(HOUR).deadline(Instant::now() + HOUR);
                assert_eq!(values(way.run(&pool, 3, &timed, |n, _| ok(n))), upto(3));
            }
        });
    }
}

#[test]
fn the_waiter_runs_what_is_left_when_the_idle_workers_are_used_up() {
    let _watch = watch();
    let (pool, both) = (Pool::new(2), Count::new());
    let first = in_job(&pool, || pool.batch(0..2, move |_, _| both.meet(2)).spawn().race());
    assert_eq!(first, Some(Ok(())));
}

#[test]
fn a_job_that_joins_the_racer_leaves_the_slow_items_to_idle_workers_too() {
    let _watch = watch();
    for _ in 0..20 {
        beside_idle_workers(|pool, gate| {
            let started = Count::new();
            let racer = pool.job(move |ctx| {
                started.bump();
                std::thread::sleep(MS);
                ctx.pool().batch(0..3, move |n, _| gate.pass_if(n < 2)).spawn().race()
            });
            let racer = racer.submit();
            started.reach(1);
            assert_eq!(racer.join(), Ok(Some(Ok(()))));
        });
    }
}

#[test]
fn a_worker_that_waits_in_a_destructor_does_not_count_as_idle() {
    let _watch = watch();
    let (pool, finished) = (std::sync::Arc::new(Pool::new(1)), Count::new());
    let inner = pool.clone();
    let result = OnDrop(move || {
        inner.batch(0..3, move |_, _| finished.bump()).spawn().try_join_all().unwrap();
    });
    pool.pause();
    drop(pool.submit(move || result));
    pool.resume();
    finished.reach(3);
}
