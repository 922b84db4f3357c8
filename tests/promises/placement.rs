//! Jobs run on the workers, within the limits, and no worker idles while an item could start.

use std::thread;

use workcrew::Pool;

use crate::support::*;

fn on_worker() -> bool {
    thread::current().name().is_some_and(|name| ["crew-0", "crew-1"].contains(&name))
}

#[test]
fn jobs_run_only_on_workers() {
    let _watch = watch();
    let pool = Pool::builder().workers(2).thread_name("crew").build().unwrap();
    for way in Way::each() {
        let places = way.run(&pool, 500, &Options::default(), |_, _| ok(on_worker()));
        assert_eq!(values(places), [true; 500]);
    }
    assert_eq!(pool.map([()], |()| on_worker()), [true]);
    assert!(pool.submit(on_worker).join().unwrap());
    assert!(pool.scope(|s| s.submit(on_worker).join().unwrap()));
}

#[test]
fn as_many_run_at_once_as_there_are_workers() {
    let _watch = watch();
    let pool = Pool::new(3);
    for way in Way::each() {
        let (peak, started) = (Peak::new(), Count::new());
        way.run(&pool, 50, &Options::default(), move |_, _| {
            let _running = peak.hold(1);
            started.bump();
            started.reach(3);
            ok(())
        });
        assert_eq!(peak.get(), 3);
    }
}

#[test]
fn max_concurrency_lowers_the_limit_for_one_batch() {
    let _watch = watch();
    let pool = Pool::new(5);
    for (ending, length) in Ending::with_lengths() {
        let (peak, gate) = (Peak::new(), Gate::new());
        let batch = || {
            let job = pool.batch(length.of(0..50), move |_, _| {
                let _held = peak.hold(1);
                gate.pass()
            });
            ending.run(&pool, job.max_concurrency(2))
        };
        beside(batch, || {
            gate.await_arrivals(2);
            assert_eq!(pool.map(0..3, |n| n), upto(3));
            gate.open();
        });
        assert_eq!(peak.get(), 2);
    }
}

#[test]
fn one_worker_starts_jobs_in_order() {
    let _watch = watch();
    let pool = Pool::new(1);
    for way in Way::each() {
        let log = Log::new();
        way.run(&pool, 5000, &Options::default(), move |n, _| ok(n).map(|n| log.push(n)));
        assert_eq!(log.get(), upto(5000));
    }
}

#[test]
fn batches_share_a_worker() {
    let _watch = watch();
    let pool = Pool::new(1);
    for length in Length::BOTH {
        let started = Count::new();
        let endless = pool.batch(length.of(0..usize::MAX), move |_, _| _ = started.bump()).spawn();
        started.reach(1);
        assert_eq!(pool.map(0..1000, |n| n), upto(1000));
        assert_eq!(pool.submit(|| 1).join().unwrap(), 1);
        endless.cancel();
    }
}

/// Thousands of quick items make the runs long, so the two that need each other share one.
#[test]
fn no_item_waits_behind_a_slow_one_while_a_worker_idles() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, length) in Ending::with_lengths() {
        for slow in [0, 777, 9_998] {
            let successor = Count::new();
            let batch = pool.batch(length.of(0..10_000), move |n, _| {
                if n == slow {
                    successor.reach(1);
                } else if n == slow + 1 {
                    successor.bump();
                }
                n
            });
            assert_eq!(values(ending.run(&pool, batch)), upto(10_000));
        }
    }
}

/// Time is a number that the test advances, to the end of whichever running job ends first.
#[test]
fn each_job_starts_as_soon_as_a_worker_is_free() {
    let _watch = watch();
    const TENTHS: [usize; 5] = [60, 10, 1, 20, 1];
    let pool = Pool::new(2);
    for way in Way::each() {
        let (clock, starts, started) = (Count::new(), Log::new(), Count::new());
        let run = || {
            way.run(&pool, 5, &Options::default(), move |n, _| {
                let start = clock.get();
                starts.push(start + TENTHS[n]);
                started.bump();
                clock.reach(start + TENTHS[n]);
                ok((n, start))
            })
        };
        let outcomes = beside(run, || {
            for _ in 0..60 {
                let ended = starts.get().iter().filter(|&&end| end <= clock.get()).count();
                started.reach((ended + 2).min(5));
                clock.bump();
            }
        });
        assert_eq!(values(outcomes), [(0, 0), (1, 0), (2, 10), (3, 11), (4, 31)]);
    }
}

#[test]
fn each_worker_has_one_state_which_is_remade_after_a_panic() {
    let _watch = watch();
    for ending in Ending::each() {
        let (pool, made, dropped) = (Pool::new(1), Count::new(), Count::new());
        let init = move || (made.bump(), dropped.token());
        let batch = pool.try_batch_with(
            0..5,
            init,
            |state, n, _| if n == 2 { boom(n) } else { ok(state.0) },
        );
        let states: Vec<_> = ending.run(&pool, batch).into_iter().map(Result::ok).collect();
        assert_eq!(states, [Some(1), Some(1), None, Some(2), Some(2)]);
        assert_eq!(dropped.get(), 2);
    }
    let (pool, made) = (Pool::new(3), Count::new());
    let init = || (made.bump(), thread::current().id());
    let same =
        pool.try_batch_with(0..20_000, init, |state, _, _| ok(state.1 == thread::current().id()));
    assert!(same.all().unwrap().into_iter().all(|same| same));
    assert!(made.get() <= 3);
}

#[test]
fn a_job_knows_the_number_of_its_worker() {
    let _watch = watch();
    let pool = Pool::builder().workers(3).thread_name("crew").build().unwrap();
    for way in Way::each() {
        let started = Count::new();
        let workers = way.run(&pool, 3, &options(), move |_, ctx| {
            started.meet(3);
            assert_eq!(thread::current().name(), Some(format!("crew-{}", ctx.worker()).as_str()));
            ok(ctx.worker())
        });
        assert_eq!(sorted(values(workers)), upto(3));
    }
}
