//! A scope that is bound to panic cancels the rest of its work, and raises the first panic.

use workcrew::{Pool, Scope};

use crate::support::*;

/// Queues work of every kind. Each job that runs is counted.
fn queue_work<'s>(pool: &Pool, s: &'s Scope<'s, '_>, ran: Count) {
    for _ in 0..100 {
        s.execute(move || _ = ran.bump());
        drop(s.submit(move || ran.bump()));
    }
    drop(pool.job(move |_| ran.bump()).delay(HOUR).submit_in(s));
    drop(pool.batch(0..100, move |_, _| ran.bump()).spawn_in(s));
}

#[test]
fn a_panic_in_the_body_cancels_what_waits_while_every_worker_is_busy() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(1), Count::new());
    let gate = occupy(&pool);
    let panic = panic_of(|| {
        pool.scope(|s| {
            queue_work(&pool, s, ran);
            boom(1)
        })
    });
    gate.open();
    pool.wait_idle();
    assert_eq!((boom_id(panic), ran.get()), (1, 0));
}

#[test]
fn a_panic_in_an_execute_job_cancels_what_waits() {
    let _watch = watch();
    let (pool, ran, gate) = (Pool::new(1), Count::new(), Gate::new());
    let panic = panic_of(|| {
        pool.scope(|s| {
            s.execute(|| {
                gate.pass();
                boom(1);
            });
            gate.await_arrivals(1);
            queue_work(&pool, s, ran);
            gate.open();
        });
    });
    assert_eq!((boom_id(panic), ran.get()), (1, 0));
}

#[test]
fn running_jobs_are_told_and_the_panics_that_this_causes_are_not_raised() {
    let _watch = watch();
    let pool = Pool::new(3);
    for body_panics in [true, false] {
        let asleep = Count::new();
        let sleep_or_panic = |ctx: &workcrew::JobContext| {
            asleep.bump();
            ctx.sleep(HOUR).unwrap_or_else(|_| boom(2));
        };
        let panic = panic_of(|| {
            pool.scope(|s| {
                drop(pool.batch([()], |(), ctx| sleep_or_panic(ctx)).spawn_in(s));
                let task = pool.job(sleep_or_panic).submit_in(s);
                asleep.reach(2);
                if body_panics {
                    boom(1);
                }
                s.execute(|| boom(1));
                task.join().unwrap_or_else(|_| boom(3));
            });
        });
        assert_eq!(boom_id(panic), 1);
    }
}

#[test]
fn work_that_is_added_after_the_panic_does_not_run() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(1), Count::new());
    let panic = panic_of(|| {
        pool.scope(|s| {
            s.execute(|| boom(1));
            pool.wait_idle();
            queue_work(&pool, s, ran);
        });
    });
    assert_eq!((boom_id(panic), ran.get()), (1, 0));
}

#[test]
fn a_panic_that_may_still_be_joined_cancels_nothing() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(1), Count::new());
    pool.scope(|s| {
        let task = s.submit(|| boom(1));
        (0..100).for_each(|_| s.execute(|| _ = ran.bump()));
        ran.reach(100);
        assert!(task.join().unwrap_err().is_panic());
    });
}

#[test]
fn the_panic_of_a_scope_cancels_nothing_outside_it() {
    let _watch = watch();
    let pool = Pool::new(1);
    let gate = occupy(&pool);
    let tasks = pool.scope(|outer| {
        let tasks = [pool.submit(|| 1), outer.submit(|| 2)];
        panic_of(|| {
            pool.scope(|s| {
                s.execute(|| ());
                boom(1)
            })
        });
        gate.open();
        tasks
    });
    assert_eq!(tasks.map(|task| task.join()), [Ok(1), Ok(2)]);
}
