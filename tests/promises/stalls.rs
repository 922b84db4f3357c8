//! While a worker would otherwise idle, the default window lets a batch go on far past an item
//! that is slow, backs off or waits for a limit.
//!
//! The items and results here own memory. Each case has its own process, whose growth is its own.

use std::sync::mpsc;
use std::thread::sleep;

use workcrew::{CancelToken, Limit, PerKey, Pool, RateLimit};

use crate::support::*;

fn texts(items: usize) -> impl Iterator<Item = (usize, String)> {
    (0..items).map(|n| (n, n.to_string()))
}

#[test]
fn slow_jobs_go_on_behind_a_straggler() {
    in_own_processes(Ending::with_lengths(), |(ending, length)| {
        let (pool, finished) = (Pool::new(16), Count::new());
        let batch = pool.batch(length.of(texts(1000)), move |(n, text), _| {
            if n == 0 {
                finished.reach(999);
            }
            sleep(MS / 2);
            finished.bump();
            text
        });
        assert!(values(ending.run(&pool, batch)).into_iter().enumerate().eq(texts(1000)));
    });
}

#[test]
fn every_stall_of_a_batch_gets_the_look_ahead() {
    in_own_processes(Ending::each(), |ending| {
        let (pool, finished) = (Pool::new(2), Count::new());
        // Each straggler comes only when the one before it has ended.
        let input = texts(20 * 300).inspect(move |(n, _)| finished.reach(n - n % 300));
        let batch = pool.batch(Length::Unknown.of(input), move |(n, text), _| {
            if n % 300 == 0 {
                finished.reach(n + 299);
            }
            finished.bump();
            text
        });
        assert_eq!(values(ending.run(&pool, batch)).len(), 20 * 300);
    });
}

#[test]
fn the_other_items_go_on_behind_backoffs() {
    in_own_processes(Ending::with_lengths(), |(ending, length)| {
        let (pool, healthy, stop) = (Pool::new(2), Count::new(), CancelToken::new());
        let batch = pool.try_batch(length.of(texts(2000)), move |(n, text), _| {
            if n % 10 == 0 { Err(text) } else { Ok((healthy.bump(), text)) }
        });
        let batch = batch.retry(after_an_hour()).cancel_on(&stop);
        let outcomes = beside(
            || ending.run(&pool, batch),
            || {
                healthy.reach(1800);
                stop.cancel()
            },
        );
        assert_eq!(sketch(&outcomes[..2000]), "c.........".repeat(200));
    });
}

#[test]
fn a_request_starts_on_arrival_while_earlier_ones_back_off() {
    in_own_processes(Ending::each(), |ending| {
        let (pool, started, stop) = (Pool::new(2), Count::new(), CancelToken::new());
        let (sender, requests) = mpsc::channel();
        let batch = pool.try_batch(requests, move |(n, text): (usize, String), _| {
            started.bump();
            if n % 10 == 0 { Err(text) } else { Ok(text) }
        });
        let batch = batch.retry(after_an_hour()).cancel_on(&stop);
        let send_one_by_one = move || {
            for (n, text) in texts(500) {
                sender.send((n, text)).unwrap();
                started.reach(n + 1);
            }
            stop.cancel();
        };
        let outcomes = beside(|| ending.run(&pool, batch), send_one_by_one);
        assert_eq!(sketch(&outcomes).matches('.').count(), 450);
    });
}

#[test]
fn an_input_that_is_sorted_by_key_keeps_every_worker_busy() {
    in_own_processes(Ending::with_lengths(), |(ending, length)| {
        let (pool, running) = (Pool::new(8), Count::new());
        let input = length.of(texts(800));
        let batch = pool.batch(input, move |(n, text), _| {
            if n < 4 {
                sleep(MS)
            } else {
                running.meet(8)
            }
            text
        });
        assert_eq!(values(ending.run(&pool, batch.limit_by(2, |(n, _)| n / 200))).len(), 800);
    });
}

#[test]
fn other_keys_start_behind_twenty_thousand_items_of_a_full_one() {
    in_own_processes([Ending::AllSettled, Ending::Sink, Ending::Stream], |ending| {
        let (pool, others) = (Pool::new(4), Count::new());
        let batch = pool.batch(texts(20_010), move |(n, _), _| match n {
            ..20_000 => others.reach(10),
            _ => _ = others.bump(),
        });
        let batch = batch.limit_by(2, |&(n, _)| n.max(19_999));
        assert_eq!(values(ending.run(&pool, batch)).len(), 20_010);
    });
}

#[test]
fn other_keys_start_behind_a_key_that_is_on_hold_or_over_its_rate() {
    in_own_processes(Way::each(), |way| {
        let limits = PerKey::new(|&is_first| if is_first { on_hold(2) } else { Limit::new(2) });
        let rates = PerKey::new(|_| RateLimit::new(10, HOUR));
        let held = options().limit_with(move |n| limits.get(n < 300));
        let spent = options().rate_with(move |n| rates.get(n < 300));
        for options in [held, spent] {
            let (pool, others) = (Pool::new(2), Count::new());
            let job = move |n, _: &_| ok((n >= 300).then(|| others.bump()));
            let outcomes = way.run_during(&pool, 310, &options, job, || others.reach(10));
            assert_eq!(sketch(&outcomes[299..310]), "c..........");
        }
    });
}

#[test]
fn a_stall_reads_a_bounded_number_of_items_however_small_they_are() {
    in_own_processes([()], |()| {
        let (pool, gate, read) = (Pool::new(2), Gate::new(), Count::new());
        let stream = pool.batch(read.reads(0_u32..), move |n, _| gate.pass_if(n == 0)).stream();
        let mut held = read.settle_from(20_000);
        while held < read.settle_from(0) {
            held = read.get();
        }
        drop(stream);
        gate.open();
        assert!(held <= 1 << 18, "{held} held");
    });
}

#[test]
fn ranked_results_that_fill_the_window_leave_no_worker_idle() {
    in_own_processes(Ending::each_streaming(), |ending| {
        let (pool, running) = (Pool::new(4), Count::new());
        // The first items start last, when the others have long taken all that the window allows.
        let batch = pool.batch(0..600, move |n, _| {
            if n < 4 {
                running.meet(4);
            }
            vec![1_u8; 1 << 20]
        });
        let delivered = Count::new();
        ending.consume(&pool, batch.priority_by(|&n| n), |_, _| _ = delivered.bump());
        assert_eq!(delivered.get(), 600);
    });
}
