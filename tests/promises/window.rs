//! Outside a stall, a batch holds a few items for each worker, whatever their type. An explicit
//! window bounds starts as well as reads, but never stops what the batch needs to go on.

use std::cmp::Reverse;
use std::thread::sleep;

use workcrew::{CancelToken, Limit, Pool, RateLimit};

use crate::support::*;

/// The most that counts as a few items for one worker. The library's own figure is tuning.
const FEW: usize = 16;

#[test]
fn slow_jobs_hold_a_few_items() {
    let _watch = watch();
    let pool = Pool::new(2);
    let held_by = |length: Length, run: &(dyn Fn(Input<usize>, Gate) + Sync)| {
        let (read, gate, mut held) = (Count::new(), Gate::new(), 0);
        beside(
            || run(length.of(read.reads(0..1000)), gate),
            || {
                gate.await_arrivals(2);
                held = read.settle_from(2);
                gate.open();
            },
        );
        assert!(held <= 2 * FEW, "{held} held");
    };
    for (ending, length) in Ending::with_lengths() {
        held_by(length, &|input, gate| {
            ending.run(&pool, pool.batch(input, move |_, _| gate.pass()));
        });
    }
    for length in Length::BOTH {
        held_by(length, &|input, gate| _ = pool.map(input, |_| gate.pass()));
        held_by(length, &|input, gate| pool.for_each(input, |_| gate.pass()));
        held_by(length, &|input, gate| {
            pool.fold_unordered(input, || (), |(), _| gate.pass(), |(), ()| ());
        });
    }
}

/// One worker, because with two either could be a straggler to the other.
#[test]
fn a_slow_consumer_holds_a_few_items_also_where_the_whole_input_is_read() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each_streaming() {
        let started = [(); 3].map(|()| Count::new());
        let batch = |started: Count| pool.batch(0..1000, move |_, _| _ = started.bump());
        let slow_at_first = |started: Count| {
            move |index, _| assert!(index > 0 || started.settle_from(1) <= FEW, "{}", started.get())
        };
        ending.consume(&pool, batch(started[0]), slow_at_first(started[0]));
        let ranked = batch(started[1]).priority_by(|&n| Reverse(n));
        ending.consume(&pool, ranked, slow_at_first(started[1]));
        let chain = batch(started[2]).dependencies(|&n| n, |&n: &usize| n.checked_sub(1));
        ending.consume(&pool, chain.unwrap(), slow_at_first(started[2]));
    }
}

#[test]
fn the_look_ahead_shrinks_when_the_consumer_slows_down() {
    let _watch = watch();
    let (pool, read) = (Pool::new(1), Count::new());
    let mut stream = pool.batch(read.reads(0_u64..), |n, _| n).stream();
    let mut taken = stream.by_ref().take(50_000).count();
    let mut short_in_a_row = 0;
    while short_in_a_row < 5 {
        taken += stream.by_ref().take(FEW).count();
        sleep(2 * MS);
        short_in_a_row = if read.get() - taken <= 3 * FEW { short_in_a_row + 1 } else { 0 };
    }
}

#[test]
fn a_limit_that_holds_back_every_item_is_no_reason_to_read_on() {
    let _watch = watch();
    let pool = Pool::new(4);
    for (ending, length) in Ending::with_lengths() {
        for kind in 0..3 {
            let (read, gate, stop, mut held) = (Count::new(), Gate::new(), CancelToken::new(), 0);
            let batch = pool.batch(length.of(read.reads(0..1000)), move |_, _| gate.pass());
            let batch = match kind {
                0 => batch.max_concurrency(2),
                1 => batch.limit(&Limit::new(2)),
                _ => batch.rate(&RateLimit::new(2, HOUR)),
            };
            beside(
                || ending.run(&pool, batch.cancel_on(&stop)),
                || {
                    gate.await_arrivals(2);
                    held = read.settle_from(2);
                    stop.cancel();
                    gate.open();
                },
            );
            assert!(held <= 4 * FEW, "{held} held under limit {kind}");
        }
    }
}

#[test]
#[cfg(unix)]
fn open_files_as_items_or_results_stay_within_the_usual_limit() {
    const FILES: usize = 1200;
    let open = |_| std::fs::File::open("/dev/null");
    under_ulimit("-n 1024", || {
        let pool = Pool::new(8);
        for (ending, length) in Ending::with_lengths() {
            let files = length.of((0..FILES).map(open));
            let batch = pool.try_batch(files, |file, _| file.map(|_open| sleep(MS / 2)));
            assert_eq!(values(ending.run(&pool, batch)).len(), FILES);
        }
        let pool = Pool::new(1);
        for ending in Ending::each_streaming() {
            let batch = pool.try_batch(0..FILES, move |n, _| open(n));
            ending.consume(&pool, batch, |_, file| file.map(|_open| sleep(MS / 50)).unwrap());
        }
    });
}

#[test]
fn an_explicit_window_is_exact_in_a_stall() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, length) in Ending::with_lengths() {
        let (read, failed, stop) = (Count::new(), Count::new(), CancelToken::new());
        let input = length.of(read.reads(0..1000));
        let batch = pool.try_batch(input, move |_, _| Err::<(), _>(failed.bump()));
        let batch = batch.retry(after_an_hour()).window(100).cancel_on(&stop);
        beside(
            || ending.run(&pool, batch),
            || {
                failed.settle_from(100);
                stop.cancel()
            },
        );
        assert_eq!((read.get(), failed.get()), (100, 100));
    }
}

#[test]
fn the_window_stops_starts_where_the_whole_input_is_read() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each_streaming() {
        let results = Peak::new();
        let batch = || pool.batch(0..200, move |_, _| results.hold(1)).window(8);
        let slowly = |index, _result| {
            if index % 100 == 0 {
                linger();
            }
        };
        ending.consume(&pool, batch().priority_by(|&n| Reverse(n)), slowly);
        ending.consume(&pool, batch().priority_by(|&n| n), slowly);
        let pairs = batch().dependencies(|&n| n, |&n| (n % 2 == 1).then(|| n - 1));
        ending.consume(&pool, pairs.unwrap(), slowly);
        // Beside the window there are the item that the stream awaits, and the consumer's own.
        assert!(results.get() <= 8 + 2, "{} results at once", results.get());
    }
}

#[test]
fn a_full_window_stops_neither_the_awaited_item_nor_what_it_needs_nor_a_retry() {
    let _watch = watch();
    for workers in [1, 3] {
        let pool = Pool::new(workers);
        for ending in Ending::each() {
            let batch = || pool.try_batch(0..100, fails_once).retry(at_once(2)).window(1);
            assert_eq!(values(ending.run(&pool, batch().priority_by(|&n| n))), upto(100));
            let backwards = batch().dependencies(|&n| n, |&n| (n < 99).then_some(n + 1));
            assert_eq!(values(ending.run(&pool, backwards.unwrap())), upto(100));
        }
    }
}

#[test]
fn a_full_window_does_not_stop_what_is_ahead_of_the_awaited_item_under_a_limit_of_one() {
    let _watch = watch();
    let pool = Pool::new(3);
    for ending in Ending::each() {
        let log = Log::new();
        let batch = pool.batch(0..100, move |n, _| log.push(n)).limit_by(1, |_| ()).window(2);
        let batch = batch.dependencies(|&n| n, |&n| (n == 0).then_some(50)).unwrap();
        assert_eq!(values(ending.run(&pool, batch)).len(), 100);
        assert_eq!(log.get()[..50], upto(51)[1..]);
    }
}

#[test]
fn a_full_window_does_not_stop_a_needed_item_that_was_taken_back_from_a_worker() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each_streaming() {
        let batch = pool.batch(0..200, |n, _| sleep(MS / 2 * u32::from(n % 3 == 0))).window(8);
        let batch = batch.dependencies(|&n| n, |&n| if n == 0 { 1..200 } else { 0..0 });
        assert_eq!(values(ending.run(&pool, batch.unwrap())).len(), 200);
    }
}
