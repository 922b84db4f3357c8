//! Delayed and periodic jobs start no earlier than they are due, and hold no worker until then.

use std::thread::sleep;
use std::time::{Duration, Instant};

use workcrew::{JobContext, Pool, Task};

use crate::support::*;

#[test]
fn a_delay_runs_from_the_submit_and_comes_only_before_the_first_attempt() {
    let _watch = watch();
    let (pool, starts) = (Pool::new(1), Log::new());
    let job = pool.try_job(move |_| {
        starts.push(Instant::now());
        Err::<(), _>("bad")
    });
    let job = job.delay(50 * MS).retry(at_once(5000));
    linger();
    let submitted = Instant::now();
    // With a delay before each attempt, these would outlast the watchdog.
    assert_eq!(attempts(&job.submit().join()), 5000);
    assert!(starts.get()[0] >= submitted + 50 * MS);
}

#[test]
fn a_scope_waits_for_a_delayed_job() {
    let _watch = watch();
    let (pool, mut start, begin) = (Pool::new(1), None, Instant::now());
    pool.scope(|s| drop(pool.job(|_| start = Some(Instant::now())).delay(5 * MS).submit_in(s)));
    assert!(start >= Some(begin + 5 * MS));
}

#[test]
fn a_delayed_job_holds_no_worker_and_is_cancelled_at_once() {
    let _watch = watch();
    let pool = Pool::new(1);
    for delay in [HOUR, Duration::MAX] {
        let dropped = Count::new();
        let captured = dropped.token();
        let task = pool.job(move |_| drop(captured)).delay(delay).submit();
        let gate = occupy(&pool);
        assert!(!task.is_finished());
        task.cancel();
        let outcome = task.join();
        assert_eq!(
            (failure(&outcome).is_cancelled(), attempts(&outcome), dropped.get()),
            (true, 0, 1)
        );
        gate.open();
    }
    assert_eq!(pool.job(|_| 7).delay(Duration::ZERO).submit().join(), Ok(7));
}

#[test]
fn a_deadline_covers_the_delay_and_a_timeout_does_not() {
    let _watch = watch();
    let pool = Pool::new(1);
    let outcome = pool.job(|_| ()).delay(HOUR).deadline(Instant::now() + MS).submit().join();
    assert_eq!((failure(&outcome).is_timeout(), attempts(&outcome)), (true, 0));

    let begin = Instant::now();
    let expiry = |ctx: &JobContext| ctx.remaining().map(|left| Instant::now() + left);
    let expiry = pool.job(expiry).delay(5 * MS).timeout(HOUR).submit().join().unwrap();
    assert!(expiry >= Some(begin + 5 * MS + HOUR));
}

#[test]
fn periodic_runs_start_after_one_period_and_never_overlap() {
    let _watch = watch();
    let (pool, running, starts, begin) = (Pool::new(4), Peak::new(), Log::new(), Instant::now());
    let mut runs = 0;
    let task = pool.every(2 * MS, move |_| {
        let _running = running.hold(1);
        starts.push(Instant::now());
        runs += 1;
        sleep(if runs % 5 == 0 { 5 * MS } else { Duration::ZERO });
    });
    until(|| starts.get().len() >= 20);
    task.cancel();
    assert!(task.join().unwrap_err().is_cancelled());
    assert_paced(starts.get(), begin + 2 * MS, 1, 2 * MS);
    assert_eq!(running.get(), 1);
}

#[test]
fn missed_runs_are_skipped() {
    let _watch = watch();
    for is_its_own_fault in [true, false] {
        let (pool, starts, own) = (Pool::new(1), Log::new(), Gate::new());
        let gate = if is_its_own_fault { own } else { occupy(&pool) };
        let task = pool.every(3 * MS, move |_| {
            gate.pass();
            starts.push(Instant::now())
        });
        sleep(40 * MS);
        let freed = Instant::now();
        gate.open();
        until(|| starts.get().len() >= 8);
        task.cancel();
        // The first is the run that was held up, and one more may have become due behind it.
        assert_paced(starts.get().split_off(2), freed, 1, 3 * MS);
    }
}

/// A period that ran from the end of each run would never give a gap as short as this one.
#[test]
fn the_schedule_does_not_drift_by_the_time_that_runs_take() {
    let _watch = watch();
    let (pool, starts) = (Pool::new(1), Log::new());
    let _task = pool.every(20 * MS, move |_| {
        starts.push(Instant::now());
        sleep(15 * MS)
    });
    until(|| starts.get().windows(2).any(|pair| pair[1] - pair[0] < 35 * MS));
}

#[test]
fn a_periodic_job_ends_as_cancelled_and_drops_its_closure() {
    let _watch = watch();
    type End = fn(Pool, &Task<()>) -> Option<Pool>;
    let ends: [End; 4] = [
        |pool, task| {
            task.cancel();
            Some(pool)
        },
        |pool, _| {
            pool.cancel_all();
            Some(pool)
        },
        |_, _| None,
        |pool, _| {
            assert!(pool.shutdown_timeout(HOUR));
            None
        },
    ];
    for end in ends {
        for (period, runs_before) in [(MS, 3), (HOUR, 0), (Duration::MAX, 0)] {
            let (pool, runs, dropped) = (Pool::new(1), Count::new(), Count::new());
            let captured = dropped.token();
            let task = pool.every(period, move |_| {
                runs.bump();
                _ = &captured;
            });
            runs.reach(runs_before);
            let _pool = end(pool, &task);
            assert!(task.join().unwrap_err().is_cancelled());
            dropped.reach(1);
        }
    }
}

#[test]
fn a_run_is_told_of_a_cancel_and_none_follows() {
    let _watch = watch();
    let (pool, runs) = (Pool::new(2), Count::new());
    let task = pool.every(MS, move |ctx| {
        runs.bump();
        _ = ctx.sleep(HOUR);
    });
    runs.reach(1);
    task.cancel();
    assert!(task.join().unwrap_err().is_cancelled());
    assert_eq!(runs.settle_from(1), 1);
}

#[test]
fn a_panic_ends_a_periodic_job_and_dropping_its_task_does_not() {
    let _watch = watch();
    let (pool, runs) = (Pool::new(1), Count::new());
    let third_panics = move |_: &_| {
        if runs.bump() == 3 {
            boom(0);
        }
    };
    assert!(pool.every(MS, third_panics).join().unwrap_err().is_panic());
    assert_eq!(runs.settle_from(3), 3);
    drop(pool.every(MS, third_panics));
    runs.reach(10);
}

#[test]
fn between_runs_it_holds_no_worker_and_no_place_in_the_queue_and_the_pool_is_idle() {
    let _watch = watch();
    let (pool, runs) = (pool_with_queue(1, 1), Count::new());
    let hourly = [(); 3].map(|()| pool.every(HOUR, |_| ()));
    assert_eq!(pool.try_submit(|| 7).unwrap().join(), Ok(7));
    let _frequent = pool.every(5 * MS, move |_| _ = runs.bump());
    runs.reach(2);
    pool.wait_idle();
    assert!(hourly.iter().all(|task| !task.is_finished()));
}

#[test]
fn a_pool_is_busy_during_a_run_and_a_pause_stops_the_next() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(2), Gate::new());
    let _task = pool.every(MS, move |_| gate.pass());
    gate.await_arrivals(1);
    let was_idle = pool.wait_idle_timeout(MS);
    pool.pause();
    gate.open();
    assert_eq!((was_idle, gate.arrivals.settle_from(1)), (false, 1));
    pool.resume();
    gate.await_arrivals(2);
}
