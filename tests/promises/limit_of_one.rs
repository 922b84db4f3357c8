//! A limit of one is a queue: its work starts in order, is never passed, and keeps its place
//! through its retries.

use workcrew::{Limit, Pool, Priority, Retry};

use crate::support::*;

#[test]
fn instant_items_of_one_key_run_in_order() {
    let _watch = watch();
    let (pool, log) = (Pool::new(4), Log::new());
    pool.batch(0..200_000, |n, _| log.push(n)).limit_by(1, |_| ()).all().unwrap();
    assert!(log.get().into_iter().eq(0..200_000));
}

#[test]
fn instant_work_runs_in_order_through_every_interface() {
    let _watch = watch();
    let (pool, limit) = (Pool::new(4), Limit::new(1));
    for way in Way::each() {
        let log = Log::new();
        way.run(&pool, 2000, &options().limit(&limit), move |n, _| ok(n).map(|n| log.push(n)));
        assert_eq!(log.get(), upto(2000));
    }
    for (ending, length) in Ending::with_lengths() {
        let logs = [(); 3].map(|()| Log::new());
        let batch = pool.batch(length.of(0..2100), move |n, _| logs[n % 3].push(n / 3));
        ending.run(&pool, batch.limit_by(1, |n| n % 3));
        assert!(logs.iter().all(|log| log.get() == upto(700)));
    }
}

#[test]
fn work_keeps_the_limit_through_its_retries() {
    let _watch = watch();
    let (pool, retry) = (Pool::new(4), Retry::attempts(3).fixed(MS));
    let job = |log: Log<usize>| {
        move |n, ctx: &workcrew::JobContext| {
            log.push(n);
            match n {
                0 => fails_once(n, ctx),
                2 => Err("always"),
                _ => Ok(n),
            }
        }
    };
    for way in Way::each() {
        let log = Log::new();
        way.run(&pool, 4, &options().limit(&Limit::new(1)).retry(retry), job(log));
        assert_eq!(log.get(), [0, 0, 1, 2, 2, 2, 3]);
    }
    for (ending, length) in Ending::with_lengths() {
        let log = Log::new();
        let batch = pool.try_batch(length.of(0..4), job(log)).limit_by(1, |_| ()).retry(retry);
        ending.run(&pool, batch);
        assert_eq!(log.get(), [0, 0, 1, 2, 2, 2, 3]);
    }
}

#[test]
fn a_backoff_keeps_the_limit_but_no_worker_and_no_other_limit_until_it_is_cancelled() {
    let _watch = watch();
    let (pool, wide) = (Pool::new(2), Limit::new(2));
    for way in Way::each() {
        let (queue, started) = (Limit::new(1), Count::new());
        let options = options().limit(&queue).limit(&wide).retry(after_an_hour());
        let failing = move |_, _: &_| {
            started.bump();
            Err::<(), _>("bad")
        };
        let mut next = None;
        way.run_during(&pool, 1, &options, failing, || {
            started.reach(1);
            let task = pool.job(|_| ()).limit(&queue).priority(Priority::High).submit();
            Way::Jobs.assert_admits(&pool, &self::options().limit(&wide), 2);
            next = Some((task.is_finished(), task));
        });
        let (ran_early, task) = next.unwrap();
        assert_eq!((ran_early, task.join()), (false, Ok(())));
    }
}

#[test]
fn work_that_waits_for_another_limit_is_not_passed() {
    let _watch = watch();
    let pool = Pool::new(4);
    for way in Way::each() {
        let (full, log, mut ran_early) = (Limit::new(2), Log::new(), Vec::new());
        let gate = fill(&pool, &full, 2);
        let second = move |n| if n == 1 { full.clone() } else { Limit::new(2) };
        let options = options().limit(&Limit::new(1)).limit_with(second);
        beside(
            || way.run(&pool, 4, &options, move |n, _| ok(n).map(|n| log.push(n))),
            || {
                until(|| !log.get().is_empty());
                linger();
                ran_early = log.get();
                gate.open();
            },
        );
        assert_eq!((ran_early, log.get()), (vec![0], upto(4)));
    }
}

#[test]
fn work_whose_pool_is_paused_or_busy_is_not_passed() {
    let _watch = watch();
    let (pools, queue) = ([Pool::new(1), Pool::new(1)], Limit::new(1));
    for is_paused in [false, true] {
        let (log, gate) = (Log::new(), occupy(&pools[0]));
        if is_paused {
            pools[0].pause();
            gate.open();
        }
        let submit = |n: usize| pools[n % 2].job(move |_| log.push(n)).limit(&queue).submit();
        let tasks: Vec<_> = (0..50).map(submit).collect();
        linger();
        gate.open();
        pools[0].resume();
        values(tasks.into_iter().map(|task| task.join()));
        assert_eq!(log.get(), upto(50));
    }
}

#[test]
fn priority_and_rank_come_before_the_order() {
    let _watch = watch();
    let (pool, queue, log) = (Pool::new(4), Limit::new(1), Log::new());
    let gate = fill(&pool, &queue, 1);
    for (n, priority) in [Priority::Normal, Priority::High].repeat(2).into_iter().enumerate() {
        drop(pool.job(move |_| log.push(n)).priority(priority).limit(&queue).submit());
    }
    gate.open();
    pool.wait_idle();
    pool.batch(4..10, |n, _| log.push(n)).limit(&queue).priority_by(|n| n % 2).all().unwrap();
    assert_eq!(log.get(), [1, 3, 0, 2, 5, 7, 9, 4, 6, 8]);
}

#[test]
fn a_delayed_job_joins_the_queue_when_it_becomes_ready() {
    let _watch = watch();
    let (pool, queue) = (Pool::new(2), Limit::new(1));
    let delayed = pool.job(|_| 1).limit(&queue).delay(HOUR).submit();
    assert_eq!(pool.job(|_| 2).limit(&queue).submit().join(), Ok(2));
    delayed.cancel();
}

#[test]
fn cancelling_work_at_the_head_or_in_the_middle_lets_the_rest_go_on() {
    let _watch = watch();
    let (pool, queue, log) = (Pool::new(2), Limit::new(1), Log::new());
    let job = |n| pool.job(move |_| log.push(n)).limit(&queue);
    let head = job(0).limit(&on_hold(2)).submit();
    let rest: Vec<_> = (1..5).map(|n| job(n).submit()).collect();
    rest[1].cancel();
    head.cancel();
    pool.wait_idle();
    assert_eq!(log.get(), [1, 3, 4]);
}

#[test]
fn a_retry_waits_out_a_hold_on_the_limit_that_it_keeps() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let queue = Limit::new(1);
        let options = options().limit(&queue).retry(at_once(2));
        let outcomes = way.run(&pool, 2, &options, move |n, ctx| {
            fails_once(n, ctx).inspect_err(|_| queue.hold_for(5 * MS))
        });
        assert_eq!(values(outcomes), upto(2));
    }
}

#[test]
fn a_retry_is_not_blocked_by_work_behind_it_when_its_other_limit_becomes_a_queue() {
    let _watch = watch();
    let (pool, queue, other, gate) = (Pool::new(2), Limit::new(1), Limit::new(2), Gate::new());
    let flaky = pool.try_job(move |ctx| {
        gate.pass();
        fails_once(1, ctx)
    });
    let first = flaky.limit(&queue).limit(&other).retry(Retry::attempts(2).fixed(20 * MS)).submit();
    gate.await_arrivals(1);
    gate.open();
    until(|| pool.stats().running == 0);
    other.set(1);
    let second = pool.job(|_| 2).limit(&queue).limit(&other).priority(Priority::High).submit();
    assert_eq!((first.join(), second.join()), (Ok(1), Ok(2)));
}

#[test]
fn the_consumer_of_a_stream_may_use_the_streams_own_queue() {
    let _watch = watch();
    let (pool, queue) = (Pool::new(2), Limit::new(1));
    let consume = |index, _| {
        if index % 500 == 0 {
            std::thread::sleep(3 * MS);
            pool.job(|_| ()).limit(&queue).submit().join().unwrap();
        }
    };
    for ending in Ending::each_streaming() {
        let batch = || pool.batch(0..3000, |n, _| n).limit(&queue);
        ending.consume(&pool, batch(), consume);
        ending.consume(&pool, batch().priority_by(|&n| -n).window(4), consume);
    }
}

#[test]
fn two_stages_of_a_pipeline_may_share_a_queue() {
    let _watch = watch();
    let (pool, queue) = (Pool::new(2), Limit::new(1));
    let first = pool.batch(0..3000, |n, _| n).limit(&queue).stream();
    let second = pool.batch(first.map(Result::unwrap), |n, _| {
        if n % 500 == 0 {
            std::thread::sleep(3 * MS);
        }
        n
    });
    assert_eq!(values(second.limit(&queue).stream()), upto(3000));
}
