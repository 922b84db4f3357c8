//! loom models of the hand-written protocols. They run the real code on loom's primitives:
//!
//! ```text
//! RUSTFLAGS="--cfg loom" cargo test -p workcrew --lib --release models
//! ```
//!
//! A lost wake-up shows as a deadlock, and a missing ordering as a race on a [`Counter`].
//! loom allows five threads, and each pool has a collector besides its workers.

mod batches;
mod chunks;
mod forks;
mod jobs;
mod limits;
mod sleep;
mod tokens;
mod waits;

use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;
use std::{panic, process};

use crate::primitive::sync::{AccessCheck, reset_clock, thread};
use crate::{CancelToken, Pool};

/// Runs `scenario` in every schedule with up to so many `preemptions`, or as many as
/// `LOOM_MAX_PREEMPTIONS` says.
fn explore(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
    // The pool's panic guards would swallow loom's verdict.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let name = std::thread::current().name().map(String::from).unwrap_or_default();
            _ = writeln!(io::stderr(), "{name} {panic}"); // `eprintln!` would be captured.
            process::exit(1);
        }));
    });
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.max_branches = 10_000;
    model.check(move || {
        reset_clock();
        scenario();
    });
}

/// Like [`explore`], from the moment when the threads of new pools with so many `workers` are all
/// asleep. Starting them in every order would multiply the schedules by hundreds. A pool's queue
/// holds one job for each worker.
fn explore_owned_pools<const N: usize>(
    workers: [usize; N],
    preemptions: usize,
    scenario: impl Fn([Pool; N]) + Send + Sync + 'static,
) {
    explore(preemptions, move || {
        loom::stop_exploring();
        let pools = workers.map(|n| Pool::builder().workers(n).queue_capacity(n).build().unwrap());
        (0..N + workers.iter().sum::<usize>()).for_each(|_| thread::yield_now());
        loom::explore();
        scenario(pools);
    });
}

/// Explores a pool up to its drop.
fn explore_pool(workers: usize, preemptions: usize, scenario: fn(&Pool)) {
    explore_owned_pools([workers], preemptions, move |[pool]| {
        scenario(&pool);
        loom::stop_exploring();
    });
}

/// Explores two pools of one worker each, up to their drop.
fn explore_two_pools(preemptions: usize, scenario: fn(&Pool, &Pool)) {
    explore_owned_pools([1, 1], preemptions, move |[first, second]| {
        scenario(&first, &second);
        loom::stop_exploring();
    });
}

/// Blocks until `gate` is cancelled. A worker runs nothing meanwhile.
fn wait_for(gate: &CancelToken) {
    assert!(gate.wait_timeout(Duration::MAX));
}

/// Runs `other` on a new thread while `own` runs here.
fn in_parallel<A: Send + 'static, B>(
    other: impl FnOnce() -> A + Send + 'static,
    own: impl FnOnce() -> B,
) -> (A, B) {
    let other = thread::spawn(other);
    let own = own();
    (other.join().unwrap(), own)
}

/// A count that loom takes for unsynchronized data: all accesses to it have to be ordered.
#[derive(Clone)]
struct Counter(Arc<(Mutex<AccessCheck>, AtomicUsize)>);

impl Counter {
    fn new() -> Self {
        Self(Arc::new((Mutex::new(AccessCheck::new(1)), AtomicUsize::new(0))))
    }

    fn add(&self, amount: usize) -> usize {
        self.0.0.lock().unwrap().access(0..1);
        self.0.1.fetch_add(amount, Relaxed) + amount
    }

    fn get(&self) -> usize {
        self.add(0)
    }

    /// A value that adds one when it is dropped.
    fn count_drop(&self) -> DropCounter {
        DropCounter(self.clone())
    }
}

struct DropCounter(Counter);

impl Drop for DropCounter {
    fn drop(&mut self) {
        self.0.add(1);
    }
}
