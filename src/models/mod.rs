//! loom models of the hand-written protocols. They run the real code on loom's primitives:
//!
//! ```text
//! RUSTFLAGS="--cfg loom" cargo test --lib --release models
//! ```
//!
//! A lost wake-up shows as a deadlock, and a missing ordering as a race on a [`Plain`] value.

mod batches;
mod jobs;
mod primitives;

use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};
use std::{panic, process};

use crate::Pool;
use crate::primitive::sync::{Witness, rewind_clock, thread};

/// Runs `scenario` in every schedule with up to so many `preemptions`.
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
    (model.preemption_bound, model.max_branches) = (Some(preemptions), 10_000);
    model.check(move || {
        rewind_clock();
        scenario();
    });
}

/// Like [`explore`], from the moment when the threads of a new pool are all asleep. Starting them
/// in every order would multiply the schedules by hundreds. The queue holds a job a worker.
fn explore_pool_to_its_end(
    workers: usize,
    preemptions: usize,
    scenario: impl Fn(Pool) + Send + Sync + 'static,
) {
    explore(preemptions, move || {
        loom::stop_exploring();
        let pool = Pool::builder().workers(workers).queue_capacity(workers).build().unwrap();
        (0..=workers).for_each(|_| thread::yield_now());
        loom::explore();
        scenario(pool);
    });
}

/// Likewise, until the pool is dropped.
fn explore_pool(workers: usize, preemptions: usize, scenario: fn(&Pool)) {
    explore_pool_to_its_end(workers, preemptions, move |pool| {
        scenario(&pool);
        loom::stop_exploring();
    });
}

/// Runs `other` on a new thread while `own` runs here.
fn race<A: Send + 'static, B>(
    other: impl FnOnce() -> A + Send + 'static,
    own: impl FnOnce() -> B,
) -> (A, B) {
    let other = thread::spawn(other);
    let own = own();
    (other.join().unwrap(), own)
}

/// A count that loom takes for unsynchronized data: all accesses to it have to be ordered.
#[derive(Clone)]
struct Plain(Arc<(Mutex<Witness>, AtomicUsize)>);

impl Plain {
    fn new() -> Self {
        Self(Arc::new((Mutex::new(Witness::new(1)), AtomicUsize::new(0))))
    }

    fn add(&self, amount: usize) -> usize {
        self.0.0.lock().unwrap().access(0..1);
        self.0.1.fetch_add(amount, Relaxed) + amount
    }

    fn get(&self) -> usize {
        self.add(0)
    }

    /// A value that adds one when it is dropped.
    fn token(&self) -> Token {
        Token(self.clone())
    }
}

struct Token(Plain);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.add(1);
    }
}
