//! Seeded random mixes of every interface and option. A failure or a hang names its seed. For a
//! long run of each test, or to begin at a seed:
//!
//! ```text
//! STRESS_SECONDS=600 STRESS_SEED=1234 cargo test --test promises stress
//! ```

mod batches;
mod client;
mod nested_waits;
mod records;
mod workload;

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use client::{Client, SharedLimits};
use fastrand::Rng;
use nested_waits::Tree;
use records::Records;

use crate::support::*;

const ROUNDS: u64 = 150;
const CLIENTS: usize = 3;
const OPERATIONS: usize = 6;

/// Runs `round` for one seed after another, each on a thread that is named after it.
fn for_each_seed(round: fn(u64)) {
    let setting = |name| env::var(name).map_or(0, |value| value.parse().expect(name));
    let first = setting("STRESS_SEED");
    let end = Instant::now() + Duration::from_secs(setting("STRESS_SECONDS"));
    let seeds = (first..).take_while(|&seed| seed < first + ROUNDS || Instant::now() < end);
    let test = thread::current().name().unwrap().to_owned();
    let run = |&seed: &u64| {
        let named = thread::Builder::new().name(format!("{test}, seed {seed}"));
        let watched = move || {
            let _watch = watch();
            round(seed)
        };
        assert!(named.spawn(watched).unwrap().join().is_ok(), "seed {seed}");
    };
    println!("{} rounds", seeds.inspect(run).count());
}

fn micros(random: &mut Rng, most: u64) -> Duration {
    Duration::from_micros(random.u64(..most))
}

fn pick<T, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    random.choice(choices).unwrap()
}

/// Several threads use one pool, with panics, cancels, pauses and drops at random.
#[test]
fn every_job_settles_once_and_every_value_is_dropped_once() {
    for_each_seed(run_clients);
}

/// In about one of a hundred of these rounds, a queue asks a stream with a full window for an item
/// that a worker is just giving back unstarted.
#[test]
fn a_stream_starts_an_item_that_was_in_a_chunk_when_a_queue_asked_for_it() {
    for _ in 0..if cfg!(sanitizer) { 10 } else { 300 } {
        let _watch = watch();
        run_clients(40_098);
    }
}

fn run_clients(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let workers = [1, 2, 3, 8, 64][seed as usize % 5];
    let pool = pool_with_queue(workers, pick(&mut random, [1, 2, 5, 4096]));
    let (records, limits) = (Arc::new(Records::default()), SharedLimits::new());
    thread::scope(|threads| {
        for _ in 0..CLIENTS {
            let (mut client, pool) = (Client::new(random.fork(), &records, &limits), &pool);
            threads.spawn(move || (0..OPERATIONS).for_each(|_| client.operate(pool)));
        }
    });
    match random.u8(..3) {
        0 => drop(pool),
        1 => _ = pool.shutdown_timeout(random.u32(..3) * MS / 4),
        _ => {
            pool.wait_idle();
            records.check_totals(pool.stats());
        }
    }
    // A reader thread may still be dropping the input of a cancelled batch.
    until(|| Arc::strong_count(&records) == 1 && records.is_at_rest());
    records.check();
    limits.check();
}

/// Every worker of one pool is in a job that waits for a random tree of work on that pool and on
/// a second one.
#[test]
fn every_nesting_of_waits_finishes_and_runs_each_job_once() {
    for_each_seed(run_tree);
}

/// In this tree a worker waits for a job that is blocked on its pool's queue, inside a scope of the
/// other pool that it waits for too, and whose other jobs need that job's worker.
#[test]
fn a_tree_in_which_a_blocked_submit_has_siblings_finishes() {
    let _watch = watch();
    (0..5).for_each(|_| run_tree(10_270));
}

fn run_tree(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let workers = [seed % 3, seed / 3 % 3].map(|choice| [1, 2, 8][choice as usize]);
    let tree = Tree::new(workers, pick(&mut random, [1, 2, 4096]));
    tree.run_on_every_worker(&mut random);
}
