//! Counting without a shared cache line.

use crossbeam_utils::CachePadded;

use crate::primitive::sync::{Acquire, AtomicU64, Relaxed, Release};

/// `N` counts that only grow. Each worker has a part of its own, and all other threads share one.
pub(super) struct Counters<const N: usize>(Box<[CachePadded<[AtomicU64; N]>]>);

impl<const N: usize> Counters<N> {
    pub(super) fn new(workers: usize) -> Self {
        Self((0..=workers).map(|_| [0; N].map(AtomicU64::new).into()).collect())
    }

    /// Returns this thread's part of the count.
    #[inline]
    pub(super) fn add(&self, worker: Option<usize>, counter: usize, amount: u64) -> u64 {
        let Some(worker) = worker else {
            return self.0[0][counter].fetch_add(amount, Release) + amount;
        };
        let part = &self.0[worker + 1][counter];
        let count = part.load(Relaxed) + amount;
        part.store(count, Release);
        count
    }

    /// At least the count at the start of the call, and at most that at its end.
    pub(super) fn sum(&self, counter: usize) -> u64 {
        self.0.iter().map(|part| part[counter].load(Acquire)).sum()
    }
}
