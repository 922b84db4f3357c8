//! Every accepted job settles exactly once, at its input position.

use std::time::Instant;

use workcrew::{CancelToken, Pool};

use crate::support::*;

#[test]
fn every_size_comes_back_in_order() {
    let _watch = watch();
    for workers in [1, 2, 7] {
        let pool = Pool::new(workers);
        for items in [0, 1, 2, 129, 5000] {
            for way in Way::each() {
                let calls = Count::new();
                let outcomes = way.run(&pool, items, &Options::default(), move |n, _| {
                    ok({
                        calls.bump();
                        n
                    })
                });
                assert_eq!((values(outcomes), calls.get()), (upto(items), items));
            }
        }
        for length in Length::BOTH {
            assert_eq!(pool.map(length.of(0..100_000), |n| n), upto(100_000));
            assert_eq!(pool.map(length.of(vec![(); 50_000]), |()| ()).len(), 50_000);
        }
    }
}

#[test]
fn jobs_that_end_in_reverse_keep_their_positions() {
    let _watch = watch();
    let pool = Pool::new(5);
    for way in Way::each() {
        let ended = Count::new();
        let outcomes = way.run(&pool, 5, &Options::default(), move |n, _| {
            ended.reach(4 - n);
            ended.bump();
            if n % 2 == 1 { Err("odd") } else { Ok(n) }
        });
        assert_eq!(sketch(&outcomes), ".e.e.");
        assert!(outcomes.into_iter().flatten().eq([0, 2, 4]));
    }
}

#[test]
fn context_and_failure_name_the_item() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let batch = pool.try_batch(0..3000, |_, ctx| Err::<(), _>(ctx.index()));
        for (index, outcome) in ending.run(&pool, batch).into_iter().enumerate() {
            let failure = outcome.unwrap_err();
            assert_eq!((failure.index(), failure.attempts()), (index, 1));
            assert_eq!(failure.into_error().unwrap(), index);
        }
    }
}

#[test]
fn a_stopped_batch_accounts_for_its_unread_input() {
    let _watch = watch();
    let (pool, stop) = (Pool::new(2), CancelToken::new());
    stop.cancel();
    for ending in Ending::each() {
        let batch = |input: Input<usize>| pool.batch(input, |n, _| n);
        let cancelled = |input| sketch(&ending.run(&pool, batch(input).cancel_on(&stop)));
        assert_eq!(cancelled(Length::Exact.of(0..3)), "ccc");
        assert_eq!(cancelled(Length::Exact.of(0..usize::MAX)), "u");
        assert_eq!(cancelled(Length::Unknown.of(0..3)), "u");
        assert_eq!(cancelled(Length::Unknown.of(0..0)), "u");
        let late = batch(Length::Exact.of(0..3)).deadline(Instant::now());
        assert_eq!(sketch(&ending.run(&pool, late)), "ttt");
    }
}

#[test]
fn a_batch_stopped_midway_ends_with_the_unread_marker() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let (stop, read) = (CancelToken::new(), Count::new());
        let trigger = stop.clone();
        let batch = pool.batch((0..).inspect(move |_| _ = read.bump()), move |n: usize, _| {
            if n == 20 {
                trigger.cancel();
            }
        });
        let marks = sketch(&ending.run(&pool, batch.window(4).cancel_on(&stop)));
        assert_eq!(marks.find('u'), Some(marks.len() - 1), "{marks}");
        assert!(marks.len() > 21 && read.get() <= marks.len(), "{marks}");
    }
}

struct Liar(std::ops::Range<usize>, usize);

impl Iterator for Liar {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.1, Some(self.1))
    }
}

#[test]
fn a_wrong_size_hint_costs_no_result() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (items, hint) in
        [(3000, 0), (3000, 1), (3000, 2999), (3000, 3001), (0, 5), (3000, usize::MAX)]
    {
        assert_eq!(pool.map(Liar(0..items, hint), |n| n), upto(items));
        for ending in Ending::each() {
            assert_eq!(
                values(ending.run(&pool, pool.batch(Liar(0..items, hint), |n, _| n))),
                upto(items)
            );
        }
    }
}

#[test]
fn an_input_is_not_read_past_its_end() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let calls = Count::new();
        let input = std::iter::from_fn(move || Some(calls.bump()).filter(|&call| call != 4));
        assert_eq!(values(ending.run(&pool, pool.batch(input, |n, _| n))), [1, 2, 3]);
        assert_eq!(calls.get(), 4);
    }
}

#[test]
fn statistics_add_up() {
    let _watch = watch();
    for way in Way::each() {
        let pool = Pool::new(3);
        way.run(
            &pool,
            10_000,
            &Options::default(),
            |n, _| if n % 2 == 0 { Ok(()) } else { Err("odd") },
        );
        pool.wait_idle();
        let s = pool.stats();
        assert_eq!(
            (s.succeeded, s.failed, s.cancelled, s.running, s.queued),
            (5000, 5000, 0, 0, 0)
        );
    }
}

#[test]
fn statistics_count_running_and_queued_jobs() {
    let _watch = watch();
    let pool = Pool::new(2);
    let gate = occupy(&pool);
    let (_task, _handle) = (pool.submit(|| ()), pool.batch(0..5, |_, _| ()).spawn());
    assert_eq!((pool.stats().running, pool.stats().queued), (2, 6));
    pool.cancel_all();
    assert_eq!((pool.stats().cancelled, pool.stats().queued), (6, 0));
    gate.open();
}
