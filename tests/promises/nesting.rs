//! A job may wait for other work of its pool.

use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use workcrew::{JobContext, Pool, RateLimit, Retry};

use crate::support::*;

/// The number of leaves of a tree of jobs in which each has three children.
fn leaves(way: Way, depth: u32, ctx: &JobContext) -> usize {
    if depth == 0 {
        return 1;
    }
    let children =
        way.run(ctx.pool(), 3, &Options::default(), move |_, ctx| ok(leaves(way, depth - 1, ctx)));
    values(children).into_iter().sum()
}

#[test]
fn jobs_wait_for_their_children_with_a_full_queue() {
    let _watch = watch();
    for workers in [1, 2] {
        let pool = pool_with_queue(workers, 1);
        for way in Way::each() {
            for (depth, expected) in [(1, 3), (3, 27)] {
                let outcomes = way
                    .run(&pool, 4, &Options::default(), move |_, ctx| ok(leaves(way, depth, ctx)));
                assert_eq!(values(outcomes), [expected; 4]);
            }
        }
        let sums = pool.map(0..4, |_| {
            pool.map(0..3, |_| pool.submit(|| 1).join().unwrap()).iter().sum::<u8>()
        });
        assert_eq!(sums, [3; 4]);
    }
}

#[test]
fn nested_work_may_wait_for_backoff_and_rate() {
    let _watch = watch();
    let pool = Pool::new(1);
    for way in Way::each() {
        let options = options().rate(&RateLimit::new(2, MS)).retry(Retry::attempts(2).fixed(MS));
        let inner = options.clone();
        let outcomes = way.run(&pool, 2, &options, move |_, ctx| {
            let once = |n, ctx: &JobContext| if ctx.attempt() == 1 { Err("once") } else { Ok(n) };
            ok(values(way.run(ctx.pool(), 3, &inner, once)))
        });
        assert_eq!(values(outcomes), [upto(3), upto(3)]);
    }
}

#[test]
fn a_waiting_worker_runs_only_what_it_waits_for() {
    let _watch = watch();
    let pool = Pool::new(1);
    for way in Way::each() {
        let lock = Arc::new(Mutex::new(()));
        let outcomes = way.run(&pool, 5, &Options::default(), move |_, ctx| {
            let _held = lock.try_lock().map_err(|_| "another job ran inside the wait")?;
            Ok(leaves(way, 1, ctx))
        });
        assert_eq!(values(outcomes), [3; 5]);
    }
}

#[test]
fn waiting_jobs_do_not_pile_up_on_a_stack() {
    let _watch = watch();
    let pool = Pool::builder().workers(2).stack_size(2 << 20).build().unwrap();
    let job = |ctx: &JobContext| {
        let local = black_box([1_u8; 256 << 10]);
        ctx.pool().submit(|| 1).join().unwrap() + black_box(&local)[0]
    };
    let tasks: Vec<_> = (0..2000).map(|_| pool.job(job).submit()).collect();
    assert!(tasks.into_iter().all(|task| task.join().unwrap() == 2));
}

#[test]
fn a_chain_of_submits_does_not_grow_the_stack() {
    fn link(pool: &Pool, left: usize, depths: Log<usize>) {
        pool.job(move |ctx| {
            depths.push(
                std::backtrace::Backtrace::force_capture().to_string().matches("link").count(),
            );
            if left > 0 {
                link(ctx.pool(), left - 1, depths);
            }
        })
        .submit();
    }
    let _watch = watch();
    let (pool, depths) = (pool_with_queue(1, 1), Log::new());
    link(&pool, 500, depths);
    pool.wait_idle();
    assert_eq!(depths.get(), [depths.get()[0]; 501]);
}

#[test]
fn an_input_may_use_the_pool() {
    let _watch = watch();
    let pool = Arc::new(Pool::new(1));
    for (ending, length) in Ending::with_lengths() {
        let inner = Arc::clone(&pool);
        let input = length.of((0..20).map(move |n| inner.map(0..n, |_| ()).len()));
        assert_eq!(values(ending.run(&pool, pool.batch(input, |n, _| n))), upto(20));
    }
}

#[test]
fn a_stream_may_be_the_input_of_another_batch() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let first = pool.batch(0..3000, |n, _| n).window(16).stream();
        assert_eq!(values(ending.run(&pool, pool.batch(first, |n, _| n.unwrap()))), upto(3000));
    }
}

#[test]
fn a_nested_wait_returns_between_items() {
    let _watch = watch();
    let pool = Pool::new(1);
    let task = pool.job(|ctx| {
        let endless = || ctx.pool().batch(0..usize::MAX, |n, _| n);
        let handle = endless().spawn();
        assert!(!handle.wait_timeout(MS) && !handle.wait_timeout(Duration::ZERO));
        handle.cancel();
        (endless().spawn().any().unwrap(), endless().stream().nth(5).unwrap().unwrap())
    });
    assert_eq!(task.submit().join().unwrap(), (0, 5));
}

#[test]
fn a_job_may_join_work_that_was_started_outside() {
    let _watch = watch();
    let (pool, (sender, receiver)) = (Pool::new(1), std::sync::mpsc::channel());
    let joiner = pool.submit(move || {
        let (task, handle): (workcrew::Task<usize>, workcrew::Handle<usize>) =
            receiver.recv().unwrap();
        (task.join().unwrap(), handle.try_join_all().unwrap())
    });
    sender.send((pool.submit(|| 1), pool.batch(0..100, |n, _| n).spawn())).unwrap();
    assert_eq!(joiner.join().unwrap(), (1, upto(100)));
}

#[test]
fn the_sink_callback_and_input_of_a_nested_batch_may_submit_to_a_full_queue() {
    let _watch = watch();
    let (pool, ran) = (pool_with_queue(1, 1), Count::new());
    let outer = pool.job(move |ctx| {
        let pool = ctx.pool();
        let submit = || (0..3).for_each(|_| pool.execute(move || _ = ran.bump()));
        let sunk = pool.batch([1], |n, _| n).try_for_each(|outcome| outcome.map(|_| submit()));
        let report = |progress: &workcrew::Progress| (progress.finished == 1).then(submit);
        let reported = pool.batch([1], |n, _| n).on_progress(|p| _ = report(p)).all();
        let input = std::iter::once_with(submit);
        let read = pool.scope(|s| pool.batch(input, |(), _| ()).stream_in(s).count());
        (sunk.is_ok(), reported.is_ok(), read)
    });
    assert_eq!(outer.submit().join().unwrap(), (true, true, 1));
    ran.reach(9);
}

#[test]
fn other_workers_read_on_while_a_job_is_stuck_in_an_item_of_its_own_batch() {
    let _watch = watch();
    let pool = Pool::new(2);
    let (holder, ran) = (Gate::new(), Count::new());
    pool.execute(move || holder.pass());
    holder.await_arrivals(1);
    let outer = pool.job(move |ctx| {
        ctx.pool().map(Length::Unknown.of(0..100), |n| {
            if ran.bump() == 1 {
                holder.open();
                ran.reach(100);
            }
            n
        })
    });
    assert_eq!(outer.submit().join().unwrap(), upto(100));
}
