//! Timeouts and deadlines.

use std::time::{Duration, Instant};

use workcrew::Pool;

use crate::support::*;

fn timeout(limit: Duration) -> Options {
    Options { timeout: Some(limit), ..Options::default() }
}

#[test]
fn an_attempt_that_outlives_its_limit_has_timed_out_whatever_it_returns() {
    let _watch = watch();
    let pool = Pool::new(3);
    for way in Way::each() {
        let (dropped, start) = (Count::new(), Instant::now());
        let outcomes = way.run(&pool, 3, &timeout(2 * MS), move |n, ctx| {
            assert!(ctx.token().wait_timeout(HOUR));
            assert_eq!(ctx.remaining(), Some(Duration::ZERO));
            match n {
                0 => Ok(dropped.token()),
                1 => Err("late"),
                _ => Ok({
                    ctx.check().unwrap_err();
                    dropped.token()
                }),
            }
        });
        assert!(start.elapsed() >= 2 * MS);
        assert_eq!((sketch(&outcomes).as_str(), attempts(&outcomes[0])), ("ttt", 1));
        dropped.reach(2);
    }
}

#[test]
fn a_timeout_is_reported_while_the_job_is_stuck() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(4), Gate::new());
    let batch = || pool.batch([()], move |(), _| gate.pass()).timeout(MS);
    assert!(pool.job(move |_| gate.pass()).timeout(MS).submit().join().unwrap_err().is_timeout());
    assert_eq!(sketch(&batch().spawn().join_all()), "t");
    assert_eq!(sketch(&batch().stream().collect::<Vec<_>>()), "t");
    assert!(batch().spawn().try_join_all().unwrap_err().is_timeout());
    gate.await_arrivals(4);
    assert_eq!((pool.stats().running, pool.stats().failed), (4, 4));
    gate.open();
    pool.wait_idle();
    assert_eq!((pool.stats().succeeded, pool.stats().failed), (0, 4));
}

#[test]
fn a_stuck_item_in_the_middle_of_a_run_times_out() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(1), Gate::new());
    let batch = pool.batch(0..9000, move |n, _| gate.pass_if(n == 7777)).timeout(200 * MS);
    let mut stream = batch.stream();
    assert!(stream.nth(7777).unwrap().unwrap_err().is_timeout());
    gate.open();
    assert_eq!(stream.count(), 1222);
}

#[test]
fn a_blocking_ending_waits_for_a_job_that_has_timed_out() {
    let _watch = watch();
    let (pool, mut written) = (Pool::new(1), false);
    let batch = pool.batch([&mut written], |slot, ctx| {
        ctx.token().wait_timeout(HOUR);
        linger();
        *slot = true;
    });
    assert!(batch.timeout(MS).all().unwrap_err().is_timeout());
    assert!(written);
}

#[test]
fn a_timed_out_job_keeps_its_place_under_every_limit() {
    let _watch = watch();
    let pool = Pool::new(2);
    for limit in 0..3 {
        let (gate, started) = (Gate::new(), Count::new());
        let batch = pool.batch(0..2, move |_, _| (started.bump(), gate.pass())).timeout(MS);
        let mut stream = match limit {
            0 => batch.max_concurrency(1).stream(),
            1 => batch.limit_by(1, |_| ()).stream(),
            _ => batch.budget(1, |_| 1).stream(),
        };
        assert!(stream.next().unwrap().unwrap_err().is_timeout());
        started.reach(1);
        linger();
        assert_eq!(started.get(), 1);
        gate.open();
        assert_eq!(stream.count(), 1);
    }
}

#[test]
fn the_timeout_does_not_count_time_in_the_queue() {
    let _watch = watch();
    let pool = Pool::new(1);
    for way in Way::each() {
        let (gate, ends) = (occupy(&pool), Log::new());
        let run = || {
            way.run(&pool, 3, &timeout(HOUR), move |_, ctx| {
                let spent = HOUR - ctx.remaining().unwrap();
                let since_last = ends.get().last().map(Instant::elapsed).unwrap();
                std::thread::sleep(MS);
                ends.push(Instant::now());
                ok(spent <= since_last)
            })
        };
        let outcomes = beside(run, || {
            until(|| pool.stats().queued == 3);
            ends.push(Instant::now());
            gate.open();
        });
        assert_eq!(values(outcomes), [true; 3]);
    }
}

#[test]
fn a_deadline_fires_with_every_worker_busy() {
    let _watch = watch();
    let pool = Pool::new(1);
    let gate = occupy(&pool);
    for way in Way::each_listing() {
        let deadline = Instant::now() + 5 * MS;
        let outcomes = way.run(
            &pool,
            3,
            &Options { deadline: Some(deadline), ..Options::default() },
            |_, _| ok(()),
        );
        assert!(Instant::now() >= deadline);
        assert_eq!((sketch(&outcomes).as_str(), attempts(&outcomes[0])), ("ttt", 0));
    }
    gate.open();
}

#[test]
fn timers_fire_with_nobody_waiting() {
    let _watch = watch();
    let (pool, hooked, dropped) = (Pool::new(1), Count::new(), Count::new());
    let stuck = pool.job(move |ctx| {
        let _guard = ctx.token().on_cancel(move || _ = hooked.bump());
        hooked.reach(1);
        dropped.reach(2);
    });
    drop(stuck.timeout(MS).submit());
    let (captured, soon) = (dropped.token(), Instant::now() + MS);
    drop(pool.job(move |_| drop(captured)).deadline(soon).submit());
    drop(pool.batch([dropped.token()], |_, _| ()).deadline(soon).spawn());
    pool.wait_idle();
    assert_eq!(pool.stats().failed, 3);
}

#[test]
fn a_deadline_ends_a_blocked_submit() {
    let _watch = watch();
    let pool = pool_with_queue(1, 1);
    let gate = occupy(&pool);
    pool.execute(|| ());
    let task = pool.job(|_| ()).deadline(Instant::now() + 5 * MS).submit();
    assert!(task.join().unwrap_err().is_timeout());
    gate.open();
}

#[test]
fn timed_waits_only_observe() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(3), Gate::new());
    let task = pool.submit(move || gate.pass());
    let handle = pool.batch([()], move |(), _| gate.pass()).spawn();
    let mut stream = pool.batch([()], move |(), _| gate.pass()).stream().unordered();
    for limit in [Duration::ZERO, 2 * MS] {
        assert!(!task.wait_timeout(limit) && !handle.wait_timeout(limit));
        assert!(stream.next_timeout(limit).is_pending());
    }
    assert!(!task.is_finished() && !handle.is_finished());
    gate.open();
    assert!(task.wait_timeout(Duration::MAX) && handle.wait_timeout(Duration::MAX));
    assert!(stream.next_timeout(Duration::MAX).is_ready());
    assert!(task.join().is_ok() && handle.try_join_all().is_ok());
}

#[test]
fn a_huge_timeout_is_never_and_a_zero_one_is_at_once() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        assert_eq!(
            values(way.run(&pool, 2, &timeout(Duration::MAX), |_, ctx| ok(ctx.remaining()))),
            [None; 2]
        );
        assert_eq!(sketch(&way.run(&pool, 2, &timeout(Duration::ZERO), |_, _| ok(()))), "tt");
        let far = Options {
            deadline: Some(Instant::now() + 10_000_000 * HOUR),
            ..timeout(800_000 * HOUR)
        };
        assert_eq!(sketch(&way.run(&pool, 2, &far, |_, ctx| ok(ctx.token().is_cancelled()))), "..");
    }
}
