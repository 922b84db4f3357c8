//! Endings that stop at one outcome, and the errors that they give.

use std::error::Error;
use std::io;

use workcrew::{Cancelled, Failure, JobContext, Pool};

use crate::support::*;

type Job = dyn Fn(usize, &JobContext) -> Result<(), usize> + Send + Sync;

/// The failure that `all` gives, and the one that `try_join_all` gives.
fn first_failures(pool: &Pool, items: usize, job: impl Fn() -> Box<Job>) -> [Failure<usize>; 2] {
    let all = pool.try_batch(0..items, job()).all();
    let joined = pool.try_batch(0..items, job()).spawn().try_join_all();
    [all, joined].map(Result::unwrap_err)
}

#[test]
fn the_failure_is_returned_and_not_a_cancellation_that_it_caused() {
    let _watch = watch();
    let pool = Pool::new(4);
    let job = |n, ctx: &JobContext| if n == 3 { Err(n) } else { ctx.sleep(HOUR).map_err(|_| n) };
    let observer = |n, ctx: &JobContext| {
        Err({
            assert!(n == 3 || ctx.token().wait_timeout(HOUR));
            n
        })
    };
    for _ in 0..500 {
        let told = first_failures(&pool, 4, || Box::new(job));
        for failure in told.into_iter().chain(first_failures(&pool, 4, || Box::new(observer))) {
            assert_eq!(failure.into_error().unwrap(), 3);
        }
    }
}

#[test]
fn the_first_failure_in_time_wins() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(2), Gate::new());
    let handle = pool
        .try_batch(0..2, move |n, _| {
            Err::<(), _>({
                gate.pass_if(n == 0);
                n
            })
        })
        .spawn();
    until(|| handle.progress().failed == 1);
    gate.open();
    assert!(handle.wait_timeout(HOUR));
    assert_eq!(handle.try_join_all().unwrap_err().index(), 1);
}

#[test]
fn a_failure_leaves_the_input_unread() {
    let _watch = watch();
    let pool = Pool::new(4);
    for length in Length::BOTH {
        let endless = || length.of(0..usize::MAX);
        assert_eq!(pool.try_map(endless(), |n| if n == 10 { Err(n) } else { Ok(()) }), Err(10));
        assert_eq!(
            boom_id(panic_of(|| pool.map(endless(), |n| if n == 10 {
                boom(n)
            }))),
            10
        );
        let batch = || pool.try_batch(endless(), |n, _| if n == 10 { Err(n) } else { Ok(()) });
        assert_eq!(batch().all().unwrap_err().index(), 10);
        assert_eq!(batch().spawn().try_join_all().unwrap_err().index(), 10);
    }
}

#[test]
fn a_worker_starts_nothing_after_its_own_failure() {
    let _watch = watch();
    let (pool, calls) = (Pool::new(1), Count::new());
    let result = pool.try_map(0..100_000, |n| if calls.bump() == 5000 { Err(n) } else { Ok(()) });
    assert_eq!((result, calls.get()), (Err(4999), 5000));
}

#[test]
fn a_handle_returns_without_waiting_for_a_stuck_job() {
    let _watch = watch();
    let (pool, gate, started) = (Pool::new(8), Gate::new(), Count::new());
    let spawn = |second: Result<u8, u8>| {
        let goal = started.get() + 1;
        let job = move |n, _: &JobContext| match n {
            0 => Ok({
                started.bump();
                gate.pass();
                0
            }),
            _ => {
                started.reach(goal);
                second
            }
        };
        pool.try_batch(0..2, job).spawn()
    };
    assert_eq!(spawn(Err(1)).try_join_all().unwrap_err().index(), 1);
    assert_eq!(spawn(Ok(2)).any().unwrap(), 2);
    assert_eq!(spawn(Ok(3)).race().unwrap().unwrap(), 3);
    assert_eq!(spawn(Err(4)).race().unwrap().unwrap_err().into_error().unwrap(), 4);
    gate.open();
}

#[test]
fn any_and_race_cancel_the_rest() {
    let _watch = watch();
    let pool = Pool::new(2);
    let spawn =
        || pool.try_batch(0..100, |n, ctx| if n == 1 { Ok(()) } else { ctx.sleep(HOUR) }).spawn();
    spawn().any().unwrap();
    spawn().race().unwrap().unwrap();
    pool.wait_idle();
    assert_eq!((pool.stats().succeeded, pool.stats().cancelled), (2, 198));
}

#[test]
fn any_lists_every_failure_in_input_order() {
    let _watch = watch();
    let (pool, ended) = (Pool::new(4), Count::new());
    let batch = pool.try_batch(0..4, move |n, _| {
        ended.reach(if n == 2 { 3 } else { 0 });
        ended.bump();
        Err::<(), _>(n)
    });
    let all_failed = batch.spawn().any().unwrap_err();
    assert_eq!(all_failed.to_string(), "no job succeeded: job 0 failed: 0 (and 3 more)");
    assert!(all_failed.into_failures().into_iter().map(|f| f.into_error().unwrap()).eq(0..4));
}

#[test]
fn no_input_needs_no_worker() {
    let _watch = watch();
    let pool = Pool::new(1);
    let gate = occupy(&pool);
    for length in Length::BOTH {
        let batch = || pool.batch(length.of(0..0), |n, _| n);
        assert_eq!(batch().all().unwrap(), upto(0));
        assert_eq!(batch().spawn().try_join_all().unwrap(), upto(0));
        assert!(batch().spawn().any().unwrap_err().failures().is_empty());
        assert!(batch().spawn().race().is_none());
        Ending::each().for_each(|ending| assert!(ending.run(&pool, batch()).is_empty()));
    }
    gate.open();
}

#[test]
fn failures_convert_to_the_usual_error_types() {
    let _watch = watch();
    let pool = Pool::new(1);
    let chained = pool.try_job(|_| Err::<(), _>(anyhow::anyhow!("no disk").context("saving")));
    let error = anyhow::Error::from(chained.submit().join().unwrap_err());
    assert_eq!(error.to_string(), "job 0 failed: saving: no disk");

    let text = pool.try_job(|_| Err::<(), _>(String::from("busy"))).retry(at_once(2));
    let error: Box<dyn Error + Send + Sync> = text.submit().join().unwrap_err().into();
    assert_eq!(error.to_string(), "job 0 failed after 2 attempts: busy");

    let missing = pool.try_job(|_| Err::<(), _>(io::Error::from(io::ErrorKind::NotFound)));
    assert_eq!(
        io::Error::from(missing.submit().join().unwrap_err()).kind(),
        io::ErrorKind::NotFound
    );
    let slow = pool.try_job(|ctx| Ok::<_, io::Error>(ctx.sleep(HOUR)?)).timeout(MS);
    assert_eq!(io::Error::from(slow.submit().join().unwrap_err()).kind(), io::ErrorKind::TimedOut);
    assert_ne!(io::Error::from(Cancelled).kind(), io::ErrorKind::Interrupted);
}

#[test]
fn a_short_map_in_a_job_gives_the_failure_that_came_first() {
    let _watch = watch();
    let pool = Pool::new(2);
    let running = Count::new();
    let fail = |n| {
        running.meet(2);
        until(|| n == 1 || pool.stats().failed == 1);
        Err::<(), _>(n)
    };
    assert_eq!(in_job(&pool, || pool.try_map(0..2, fail)), Err(1));
}
