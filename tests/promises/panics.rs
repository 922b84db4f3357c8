//! A panic reaches whoever waits, and harms nothing else.

use std::hash::{Hash, Hasher};
use std::panic::resume_unwind;

use workcrew::{Cause, Pool};

use crate::support::*;

fn assert_works(pool: &Pool) {
    let (workers, started) = (pool.stats().workers, Count::new());
    assert_eq!(
        pool.map(0..workers, |n| {
            started.bump();
            started.reach(workers);
            n
        }),
        upto(workers)
    );
}

#[test]
fn a_jobs_panic_is_its_outcome_and_costs_no_worker() {
    let _watch = watch();
    let pool = Pool::new(3);
    for way in Way::each() {
        let mut outcomes =
            way.run(&pool, 10, &Options::default(), |n, _| if n == 6 { boom(n) } else { ok(n) });
        assert_eq!(sketch(&outcomes), "......p...");
        let Cause::Panicked(panic) = outcomes.remove(6).unwrap_err().into_cause() else {
            unreachable!()
        };
        assert_eq!((panic.message().is_none(), boom_id(panic.into_payload())), (true, 6));
        assert_works(&pool);
    }
    (0..9).for_each(|n| pool.execute(move || boom(n)));
    assert!(pool.submit(|| boom(0)).join().unwrap_err().is_panic());
    assert!(pool.batch([0], |n, _| boom(n)).all().unwrap_err().is_panic());
    assert_works(&pool);
}

#[test]
fn map_and_scope_unwind_only_after_other_jobs_have_written() {
    let _watch = watch();
    let pool = Pool::new(2);
    let job = |n: usize, slot: &mut bool, started: Count| {
        started.bump();
        started.reach(2);
        if n == 0 {
            boom(7);
        }
        linger();
        *slot = true;
    };
    let (mut slots, started) = ([false; 2], Count::new());
    let panic =
        panic_of(|| pool.map(slots.iter_mut().enumerate(), |(n, slot)| job(n, slot, started)));
    assert_eq!((boom_id(panic), slots), (7, [false, true]));

    let (mut slots, started) = ([false; 2], Count::new());
    let panic = panic_of(|| {
        pool.scope(|s| {
            slots
                .iter_mut()
                .enumerate()
                .for_each(|(n, slot)| s.execute(move || job(n, slot, started)))
        });
    });
    assert_eq!((boom_id(panic), slots), (7, [false, true]));
}

#[test]
fn a_scope_raises_only_the_panics_that_nobody_joined() {
    let _watch = watch();
    let pool = Pool::new(2);
    assert!(pool.scope(|s| s.submit(|| boom(1)).join()).is_err());
    assert_eq!(boom_id(panic_of(|| pool.scope(|s| drop(s.submit(|| boom(2)))))), 2);
    let dropped_handle = || pool.scope(|s| drop(pool.batch([3], |n, _| boom(n)).spawn_in(s)));
    assert_eq!(boom_id(panic_of(dropped_handle)), 3);
    assert_eq!(
        boom_id(panic_of(|| pool.scope(|s| {
            // Only the cancelling that the body's panic brings lets this job go on to its own.
            drop(pool.try_job(|ctx| ctx.sleep(HOUR).map_err(|_| boom(4))).submit_in(s));
            boom(5);
        }))),
        5
    );
}

#[test]
fn a_stream_gives_the_items_read_before_the_input_panicked() {
    let _watch = watch();
    let pool = Pool::new(2);
    for length in Length::BOTH {
        let input = |reads: Count| {
            length.of((0..100).inspect(move |_| {
                if reads.bump() == 6 {
                    boom(6)
                }
            }))
        };
        let reads = Count::new();
        let mut stream = pool.batch(input(reads), |n, _| n).stream();
        assert_eq!(values(stream.by_ref().take(5)), upto(5));
        assert_eq!((boom_id(panic_of(|| stream.next())), reads.get()), (6, 6));
        assert!(stream.next().is_none());

        let mut seen = Vec::new();
        let batch = pool.batch(input(Count::new()), |n, _| n);
        let panic =
            panic_of(|| batch.try_for_each(|outcome| outcome.map(|value| seen.push(value))));
        assert_eq!((boom_id(panic), seen), (6, upto(5)));
        assert_eq!(boom_id(panic_of(|| pool.map(input(Count::new()), |n| n))), 6);
    }
}

#[derive(PartialEq, Eq)]
struct Unhashable;

impl Hash for Unhashable {
    fn hash<H: Hasher>(&self, _: &mut H) {
        boom(9)
    }
}

#[test]
fn a_panic_in_any_callback_is_raised_in_the_waiter() {
    let _watch = watch();
    let pool = Pool::new(2);
    let ninth = |&n: &usize| if n == 9 { boom(n) } else { n as u64 };
    for (ending, length) in Ending::with_lengths() {
        let live = Peak::new();
        let over = |input| pool.batch(input, move |_, _| drop(live.hold(1)));
        let batch = || over(length.of(0..100));
        let faulty = [
            over(length.of((0..100).inspect(move |n| _ = ninth(n)))),
            batch().limit_by(1, ninth),
            batch().limit_by(1, |_| Unhashable),
            batch().budget(5, ninth),
            batch().priority_by(ninth),
            batch().on_progress(|_| boom(9)),
        ];
        for batch in faulty {
            assert_eq!(boom_id(panic_of(|| ending.run(&pool, batch))), 9);
        }
    }
    assert_works(&pool);
}

#[test]
fn a_callbacks_second_call_panics_once_the_jobs_have_ended() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let (calls, started, ended) = (Count::new(), Count::new(), Count::new());
        let batch = pool.batch(0..100, move |n, ctx| {
            started.bump();
            calls.reach(1);
            if n > 0 {
                ctx.sleep(HOUR).unwrap_err();
                linger();
            }
            ended.bump();
        });
        let batch = batch.on_progress(move |_| {
            if calls.bump() == 2 {
                boom(2)
            }
        });
        assert_eq!(boom_id(panic_of(|| ending.run(&pool, batch))), 2);
        assert_eq!((calls.get(), ended.get()), (2, started.get()));
    }
}

#[test]
fn a_sinks_panic_stops_the_batch() {
    let _watch = watch();
    let pool = Pool::new(2);
    let sink = |outcome: workcrew::Outcome<usize>| {
        if outcome.unwrap() == 3 { boom(3) } else { ok(()) }
    };
    assert_eq!(boom_id(panic_of(|| pool.batch(0.., |n, _| n).try_for_each(sink))), 3);
    assert_works(&pool);
}

#[test]
fn a_panic_in_retry_code_counts_as_the_jobs() {
    let _watch = watch();
    let pool = Pool::new(1);
    let faulty = [
        Options { retry_if: Some(|_| boom(0)), ..Options::default() },
        Options { retry_after: Some(|_, _| boom(0)), ..Options::default() },
    ];
    for way in Way::each() {
        for options in &faulty {
            assert_eq!(
                sketch(&way.run(&pool, 2, options, |n, _| if n == 0 { Err("no") } else { Ok(()) })),
                "p."
            );
        }
    }
}

#[test]
fn a_panic_in_a_destructor_harms_nothing_else() {
    let _watch = watch();
    let (pool, dropped) = (Pool::new(1), Count::new());
    let bomb = move || OnDrop(move || boom(dropped.bump()));
    let gate = occupy(&pool);
    drop(pool.submit(bomb));
    drop(pool.batch(0..3, move |_, _| bomb()).spawn());
    let captured = bomb();
    pool.submit(move || drop(captured)).cancel();
    let bombs = Length::Unknown.of((0..3).map(move |_| bomb()));
    let handle = pool.batch(bombs, |item, _| drop(item)).spawn();
    until(|| handle.progress().total.is_some());
    handle.cancel();
    gate.open();
    pool.wait_idle();
    let stream = pool.batch(0..3, move |_, _| bomb()).stream();
    until(|| stream.progress().finished == 3);
    drop(stream);
    assert_works(&pool);
    dropped.reach(11);
}

#[test]
fn a_payload_that_panics_when_dropped_costs_no_worker() {
    fn explode(depth: usize) {
        if depth > 0 {
            resume_unwind(Box::new(OnDrop(move || explode(depth - 1))));
        }
    }
    let _watch = watch();
    let pool = Pool::new(1);
    pool.execute(|| explode(3));
    drop(pool.batch([3, 3], |depth, _| explode(depth)).spawn());
    pool.wait_idle();
    assert_works(&pool);
}

#[test]
fn the_destructors_of_keys_ranks_and_closures_may_all_panic() {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
    struct Label(usize);
    impl Drop for Label {
        fn drop(&mut self) {
            boom(self.0)
        }
    }
    let _watch = watch();
    let pool = Pool::new(1);
    // Makes a closure own a value whose destructor panics.
    let holding = |label: Label| move || label.0 + size_of_val(&label);
    for stops in [false, true] {
        let [a, b, c, d, e, f, g] = [0; 7].map(|id| holding(Label(id)));
        let token = workcrew::CancelToken::new();
        let input = (0..8).inspect(|&n| _ = (stops && n == 5).then(|| token.cancel()));
        let outcomes = pool
            .try_batch_with(input, a, move |_, _, _| ok(b()))
            .retry_if(move |_| c() > 0)
            .retry_after(move |_, _| MS.checked_mul(d() as u32))
            .limit_by(1, move |n| Label(n % 3 + e()))
            .budget(100, move |_| f() as u64)
            .priority_by(move |n| Label(n + g()))
            .cancel_on(&token)
            .all_settled();
        assert_eq!(sketch(&outcomes), if stops { "cccccccc" } else { "........" });
    }
    assert_works(&pool);
}

#[test]
fn a_panic_in_a_limit_name_or_uniqueness_function_is_raised_in_the_waiter() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, culprit) in Ending::each().flat_map(|ending| (0..4).map(move |c| (ending, c))) {
        let trip = move |function, n| if (function, n) == (culprit, 5) { boom(culprit) } else { n };
        let job = |n, _: &_| if n == 5 { Err("bad") } else { Ok(n) };
        let plain = pool.try_batch(0..10, job);
        let crawl = pool.try_crawl([0], move |n, found, ctx| {
            found.push(n + 1);
            job(n, ctx)
        });
        macro_rules! run {
            ($batch:expr) => {{
                let batch = $batch
                    .limit_with(move |&n| workcrew::Limit::new(trip(0, n) + 2))
                    .rate_with(move |&n| workcrew::RateLimit::new(1, MS * trip(1, n) as u32))
                    .name_by(move |&n| trip(2, n).to_string())
                    .unique_by(move |&n| trip(3, n));
                boom_id(panic_of(|| ending.run(&pool, batch)))
            }};
        }
        assert_eq!((run!(plain), run!(crawl)), (culprit, culprit));
    }
    assert_works(&pool);
}
