//! Every single job that waits has a place in the queue, and each priority has the whole capacity.

use workcrew::{Fallible, Job, JobContext, Pool, Priority, RateLimit, Retry};

use crate::support::*;

const CAPACITY: usize = 100;

type Failing<'p> = Job<'p, 'static, fn(&JobContext) -> Result<(), ()>, (), (), Fallible>;

fn failing(pool: &Pool) -> Failing<'_> {
    pool.try_job(|_| Err(()))
}

/// Fills the queue of an idle pool with jobs that wait, and checks that it is full.
fn assert_fills_the_queue(make_wait: impl Fn(Failing) -> Failing) {
    let (pool, accepted) = (pool_with_queue(1, CAPACITY), Count::new());
    let tasks: Vec<_> = (0..CAPACITY).map(|_| make_wait(failing(&pool)).submit()).collect();
    // It starts after all that can, so by then each of those is in its backoff.
    pool.batch([()], |(), _| ()).priority(Priority::Low).all().unwrap();
    until(|| (pool.stats().running, pool.stats().queued) == (0, CAPACITY));
    linger();
    assert!(pool.try_submit(|| ()).is_err());

    let urgent = pool.job(|_| 7).priority(Priority::High).try_submit();
    assert_eq!(urgent.unwrap().join(), Ok(7));

    let mut accepted_early = 0;
    beside(
        || {
            pool.execute(|| ());
            accepted.bump();
        },
        || {
            accepted_early = accepted.settle_from(0);
            tasks[0].cancel();
        },
    );
    pool.cancel_all();
    assert_eq!(accepted_early, 0);
}

#[test]
fn jobs_in_a_backoff_fill_the_queue() {
    let _watch = watch();
    assert_fills_the_queue(|job| job.retry(after_an_hour()));
}

#[test]
fn delayed_jobs_fill_the_queue() {
    let _watch = watch();
    assert_fills_the_queue(|job| job.delay(HOUR));
}

#[test]
fn jobs_that_a_limit_holds_back_fill_the_queue() {
    let _watch = watch();
    let (limit, rate) = (on_hold(2), RateLimit::new(1, HOUR));
    Pool::new(1).job(|_| ()).rate(&rate).submit().join().unwrap();
    assert_fills_the_queue(|job| job.limit(&limit));
    assert_fills_the_queue(|job| job.rate(&rate));
}

#[test]
fn a_job_that_was_accepted_gets_its_retry_though_the_queue_has_filled() {
    let _watch = watch();
    let (pool, gate) = (pool_with_queue(1, 2), Gate::new());
    let flaky = pool.try_job(move |ctx| {
        gate.pass();
        fails_once(7, ctx)
    });
    let task = flaky.retry(Retry::attempts(2).fixed(MS)).submit();
    gate.await_arrivals(1);
    while pool.job(|_| ()).delay(HOUR).try_submit().is_ok() {}
    gate.open();
    assert_eq!(task.join(), Ok(7));
    pool.cancel_all();
}

#[test]
fn each_priority_has_the_whole_capacity() {
    let _watch = watch();
    let pool = pool_with_queue(1, 5);
    pool.pause();
    for priority in [Priority::Normal, Priority::Low, Priority::High] {
        let offer = |_: &usize| pool.job(|_| ()).priority(priority).try_submit().is_ok();
        assert_eq!((0..10).filter(offer).count(), 5, "{priority:?}");
    }
}
