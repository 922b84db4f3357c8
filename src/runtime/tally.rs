//! Counting without a shared cache line, and the counters behind [`Stats`].

use crossbeam_utils::CachePadded;

use crate::primitive::sync::{Acquire, AtomicBool, AtomicU64, Relaxed, Release};
use crate::value::{Counts, Stats};

/// A count that only grows. Each worker has a part of its own, and all other threads share one.
pub(super) struct Counter(Box<[CachePadded<AtomicU64>]>);

impl Counter {
    pub(super) fn new(workers: usize) -> Self {
        Self((0..=workers).map(|_| CachePadded::default()).collect())
    }

    /// Returns this thread's part of the count.
    #[inline]
    pub(super) fn add(&self, worker: Option<usize>, amount: u64) -> u64 {
        let Some(worker) = worker else { return self.0[0].fetch_add(amount, Release) + amount };
        let part = &self.0[worker + 1];
        let count = part.load(Relaxed) + amount;
        part.store(count, Release);
        count
    }

    /// At least the count at the start of the call, and at most that at its end.
    pub(super) fn sum(&self) -> u64 {
        self.0.iter().map(|part| part.load(Acquire)).sum()
    }
}

pub(super) struct Tally {
    running: Box<[CachePadded<AtomicBool>]>,
    outcomes: [Counter; 3],
}

impl Tally {
    pub(super) fn new(workers: usize) -> Self {
        let running = (0..workers).map(|_| CachePadded::default()).collect();
        Self { running, outcomes: [workers; 3].map(Counter::new) }
    }

    #[inline]
    pub(super) fn add(&self, worker: Option<usize>, counts: Counts) {
        let amounts = [counts.succeeded, counts.failed, counts.cancelled];
        for (counter, amount) in self.outcomes.iter().zip(amounts) {
            if amount > 0 {
                counter.add(worker, amount as u64);
            }
        }
    }

    /// Counts `worker` as running while it is in `job`, which must not unwind. Calls may nest.
    #[inline]
    pub(super) fn running<T>(&self, worker: usize, job: impl FnOnce() -> T) -> T {
        let running = &self.running[worker];
        let outer = running.load(Relaxed);
        running.store(true, Relaxed);
        let result = job();
        running.store(outer, Relaxed);
        result
    }

    pub(super) fn stats(&self, queued: usize) -> Stats {
        let [succeeded, failed, cancelled] = self.outcomes.each_ref().map(Counter::sum);
        let running = self.running.iter().filter(|running| running.load(Relaxed)).count();
        Stats { workers: self.running.len(), running, queued, succeeded, failed, cancelled }
    }
}
