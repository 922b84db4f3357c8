//! Gates, counters and a watchdog, and the means to run one scenario through every interface.

mod options;
mod probes;
mod process;
mod watchdog;
mod ways;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use options::{Options, options};
pub(crate) use probes::{Count, Gate, Log, OnDrop, Peak};
pub(crate) use process::in_own_processes;
#[cfg(unix)]
pub(crate) use process::under_ulimit;
pub(crate) use watchdog::watch;
pub(crate) use ways::{Ending, Input, Length, Way};
use workcrew::{Cause, Failure, JobContext, Limit, Outcome, Pool, Retry};

pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// A panic payload that is not text.
#[derive(Debug, PartialEq)]
pub(crate) struct Boom(pub usize);

/// Panics without the panic hook, which is slow and noisy.
pub(crate) fn boom(id: usize) -> ! {
    resume_unwind(Box::new(Boom(id)))
}

pub(crate) fn boom_id(payload: Box<dyn Any + Send>) -> usize {
    payload.downcast::<Boom>().expect("the payload is intact").0
}

/// The payload with which `f` must panic.
#[track_caller]
pub(crate) fn panic_of<T>(f: impl FnOnce() -> T) -> Box<dyn Any + Send> {
    catch_unwind(AssertUnwindSafe(f)).err().expect("it should have panicked")
}

#[track_caller]
pub(crate) fn panic_message<T>(f: impl FnOnce() -> T) -> String {
    let payload = panic_of(f);
    let literal = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
    literal.unwrap_or_else(|| *payload.downcast().expect("the payload is text"))
}

/// Runs `work` on another thread while `driver` runs here.
pub(crate) fn beside<T: Send>(work: impl FnOnce() -> T + Send, driver: impl FnOnce()) -> T {
    thread::scope(|threads| {
        let work = threads.spawn(work);
        driver();
        work.join().unwrap_or_else(|payload| resume_unwind(payload))
    })
}

/// Waits for a condition that has no gate, such as a figure in the pool's statistics.
pub(crate) fn until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        thread::sleep(MS / 5);
    }
}

/// Gives a fault the time to show. A test that calls this must pass however short or long it is.
pub(crate) fn linger() {
    thread::sleep(10 * MS);
}

/// Keeps every worker inside a job until the gate is opened.
pub(crate) fn occupy(pool: &Pool) -> Gate {
    let (gate, workers) = (Gate::new(), pool.stats().workers);
    (0..workers).for_each(|_| pool.execute(move || gate.pass()));
    gate.await_arrivals(workers);
    gate
}

/// Runs `job` once on each worker, when all of them are inside it.
pub(crate) fn on_every_worker<T: Send>(pool: &Pool, job: impl Fn() -> T + Sync) -> Vec<T> {
    let (workers, inside) = (pool.stats().workers, Count::new());
    pool.map(0..workers, |_| {
        inside.meet(workers);
        job()
    })
}

/// Runs `job` on a worker.
pub(crate) fn in_job<T: Send>(pool: &Pool, job: impl FnOnce() -> T + Send) -> T {
    pool.scope(|s| s.submit(job).join().unwrap())
}

/// Takes `places` of a limit, with jobs of `pool`, until the gate is opened.
pub(crate) fn fill(pool: &Pool, limit: &Limit, places: usize) -> Gate {
    let gate = Gate::new();
    (0..places).for_each(|_| drop(pool.job(move |_| gate.pass()).limit(limit).submit()));
    gate.await_arrivals(places);
    gate
}

/// A limit under which nothing starts.
pub(crate) fn on_hold(places: usize) -> Limit {
    let limit = Limit::new(places);
    limit.hold_for(HOUR);
    limit
}

/// Repeats `scenario` with ever more time, until it did not run out and gave a value.
pub(crate) fn with_enough_time<T>(scenario: impl FnMut(Duration) -> Option<T>) -> T {
    (0..).map(|doublings| 10 * MS * (1 << doublings)).find_map(scenario).unwrap()
}

pub(crate) fn pool_with_queue(workers: usize, capacity: usize) -> Pool {
    Pool::builder().workers(workers).queue_capacity(capacity).build().unwrap()
}

pub(crate) fn at_once(attempts: u32) -> Retry {
    Retry::attempts(attempts).fixed(Duration::ZERO)
}

/// One retry, after a backoff that outlasts any test.
pub(crate) fn after_an_hour() -> Retry {
    Retry::attempts(2).fixed(HOUR)
}

/// A job that fails in its first attempt.
pub(crate) fn fails_once(item: usize, ctx: &JobContext) -> Result<usize, &'static str> {
    if ctx.attempt() == 1 { Err("once") } else { Ok(item) }
}

/// One character for each outcome: `.` value, `e` error, `p` panic, `c` cancelled, `t` timed out,
/// `d` dependency failed, `u` input unread.
pub(crate) fn sketch<T, E>(outcomes: &[Outcome<T, E>]) -> String {
    let mark = |outcome: &Outcome<T, E>| match outcome.as_ref().map_err(|failure| failure.cause()) {
        Ok(_) => '.',
        Err(Cause::Failed(_)) => 'e',
        Err(Cause::Panicked(_)) => 'p',
        Err(Cause::Cancelled) => 'c',
        Err(Cause::TimedOut) => 't',
        Err(Cause::DependencyFailed { .. }) => 'd',
        Err(Cause::InputUnread) => 'u',
    };
    outcomes.iter().map(mark).collect()
}

#[track_caller]
pub(crate) fn values<T, E: std::fmt::Debug>(
    outcomes: impl IntoIterator<Item = Outcome<T, E>>,
) -> Vec<T> {
    outcomes.into_iter().collect::<Result<_, _>>().unwrap()
}

#[track_caller]
pub(crate) fn failure<T, E>(outcome: &Outcome<T, E>) -> &Failure<E> {
    outcome.as_ref().err().expect("a failure")
}

#[track_caller]
pub(crate) fn attempts<T, E>(outcome: &Outcome<T, E>) -> u32 {
    failure(outcome).attempts()
}

/// The `k`th start cannot come before `k / starts` whole spans have passed.
#[track_caller]
pub(crate) fn assert_paced(times: Vec<Instant>, begin: Instant, starts: usize, per: Duration) {
    for (k, time) in sorted(times).into_iter().enumerate() {
        assert!(time >= begin + per * (k / starts) as u32, "start {k} was early");
    }
}

pub(crate) fn upto(n: usize) -> Vec<usize> {
    (0..n).collect()
}

pub(crate) fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort_unstable();
    values
}

/// A job's success, where inference needs an error type.
pub(crate) fn ok<T>(value: T) -> Result<T, &'static str> {
    Ok(value)
}
