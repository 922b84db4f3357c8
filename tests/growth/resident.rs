//! With two workers, the default window and items or results of 1 MiB, the process stays under
//! 256 MiB. Each case has a process of its own.

use std::cmp::Reverse;
use std::fmt::Debug;
use std::hint::black_box;
use std::sync::mpsc::sync_channel;
use std::thread::{self, sleep};

use workcrew::Pool;

use crate::MIB;
use crate::support::*;

/// Enough large values to pass the bound twice over.
const LARGE: usize = 600;

/// How many tiny items come before the large ones.
const LEAD_INS: [usize; 2] = [0, 50_000];

/// The most memory that this process has had resident, in MiB.
fn resident_peak() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

fn assert_stays_under<C: Debug + Copy>(
    mebibytes: usize,
    cases: impl IntoIterator<Item = C>,
    work: impl FnOnce(&Pool, C),
) {
    in_own_processes(cases, |case| {
        work(&Pool::new(2), case);
        let peak = resident_peak();
        eprintln!("{}, {case:?}: {peak} MiB", thread::current().name().unwrap());
        assert!(peak < mebibytes);
    });
}

fn after_lead_ins<C: Copy>(cases: impl Iterator<Item = C>) -> impl Iterator<Item = (C, usize)> {
    cases.flat_map(|case| LEAD_INS.map(|tiny| (case, tiny)))
}

/// Nothing for the first `tiny` items, and 1 MiB for each one after them.
fn block(index: usize, tiny: usize, made: Count) -> Vec<u8> {
    made.bump();
    black_box(vec![1; if index < tiny { 0 } else { MIB }])
}

/// Waits until `made` stands still, so the pool has run as far as it will.
fn stall(made: Count) {
    let mut seen = usize::MAX;
    while seen != made.get() {
        seen = made.get();
        sleep(30 * MS);
    }
}

#[test]
fn large_inputs_wait_for_slow_jobs() {
    let ways = [Ending::AllSettled, Ending::Sink, Ending::Stream].into_iter();
    let ways = ways.flat_map(|ending| Length::BOTH.map(|length| (ending, length)));
    assert_stays_under(256, after_lead_ins(ways), |pool, ((ending, length), tiny)| {
        let made = Count::new();
        let blocks = length.of((0..tiny + LARGE).map(move |n| (n, block(n, tiny, made))));
        let job = move |(n, _), _: &_| _ = (tiny..tiny + 4).contains(&n).then(|| stall(made));
        ending.consume(pool, pool.batch(blocks, job), |_, outcome| outcome.unwrap());
    });
}

#[test]
fn large_results_and_errors_wait_for_a_slow_consumer() {
    let cases = after_lead_ins(Ending::each_streaming());
    assert_stays_under(256, cases, |pool, (ending, tiny)| {
        let made = Count::new();
        let job = move |n, _: &_| {
            if n % 2 == 0 { Ok(block(n, tiny, made)) } else { Err(block(n, tiny, made)) }
        };
        let batch = pool.try_batch(0..tiny + LARGE, job);
        ending.consume(pool, batch, |n, _| {
            if n == tiny {
                stall(made);
            }
        });
    });
}

#[test]
fn large_results_wait_for_a_straggler() {
    let cases = after_lead_ins([Ending::Sink, Ending::Stream].into_iter());
    assert_stays_under(256, cases, |pool, (ending, tiny)| {
        let made = Count::new();
        let job = move |n, _: &_| {
            if n == tiny {
                stall(made);
            }
            block(n, tiny, made)
        };
        ending.consume(pool, pool.batch(0..tiny + LARGE, job), |_, outcome| drop(outcome.unwrap()));
    });
}

#[test]
fn twenty_stalls_in_a_row_do_not_push_memory_higher() {
    assert_stays_under(256, [MIB, 40_000], |pool, bytes| {
        let (made, apart) = (Count::new(), 300 * MIB / bytes);
        let batch = pool.batch(0..20 * apart, move |n, _| {
            if n % apart == 0 {
                stall(made);
            }
            made.bump();
            black_box(vec![1_u8; bytes])
        });
        assert_eq!(batch.stream().flatten().count(), 20 * apart);
    });
}

#[test]
fn large_items_that_all_back_off_are_not_read_without_end() {
    assert_stays_under(256, [Ending::AllSettled, Ending::Stream], |pool, ending| {
        let made = Count::new();
        let blocks = (0..LARGE).map(move |n| block(n, 0, made));
        let batch = pool.try_batch(blocks, |_, _| Err::<(), _>("down")).retry(after_an_hour());
        beside(
            || ending.run(pool, batch),
            || {
                made.reach(1);
                stall(made);
                pool.cancel_all()
            },
        );
    });
}

/// The jobs are all equally slow, so there is no stall unless the machine holds one of them up.
#[test]
fn a_buffered_channel_costs_little_more_than_its_own_buffer() {
    assert_stays_under(
        64 + 48,
        [Ending::AllSettled, Ending::Sink, Ending::Stream],
        |pool, ending| {
            let (made, started, (sender, blocks)) = (Count::new(), Count::new(), sync_channel(64));
            // No job gets ahead of the other worker's by more than one.
            let job = move |_, _: &_| {
                started.reach(started.bump().next_multiple_of(2));
                sleep(2 * MS)
            };
            let send = move || (0..300).for_each(|n| sender.send(block(n, 0, made)).unwrap());
            assert_eq!(beside(|| ending.run(pool, pool.batch(blocks, job)), send).len(), 300);
        },
    );
}

#[test]
fn ranks_and_dependencies_keep_large_results_within_the_window() {
    let cases = [(Some(8), false), (Some(8), true), (None, false), (None, true)];
    in_own_processes(cases, |(window, is_ranked)| {
        let (pool, made) = (Pool::new(2), Count::new());
        let batch = pool.batch(0..LARGE, move |n, _| block(n, 0, made));
        let batch = if let Some(items) = window { batch.window(items) } else { batch };
        let slow_at_first = |n, _| {
            if n == 0 {
                stall(made);
            }
        };
        if is_ranked {
            Ending::Stream.consume(&pool, batch.priority_by(|&n| Reverse(n % 2)), slow_at_first);
        } else {
            let pairs = batch.dependencies(|&n| n, |&n| (n % 2 == 1).then(|| n - 1));
            Ending::Stream.consume(&pool, pairs.unwrap(), slow_at_first);
        }
        let peak = resident_peak();
        assert!(peak < window.map_or(256, |_| 48), "{peak} MiB");
    });
}
