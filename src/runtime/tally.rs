//! The counters behind [`Stats`], a cache line for each worker.

use crossbeam_utils::CachePadded;

use crate::primitive::sync::{AtomicBool, AtomicU64, Relaxed};
use crate::value::{Counts, Stats};

pub(super) struct Tally {
    /// One for each worker, and a last one for all other threads.
    lines: Box<[CachePadded<Line>]>,
}

#[derive(Default)]
struct Line {
    running: AtomicBool,
    outcomes: [AtomicU64; 3],
}

impl Tally {
    pub(super) fn new(workers: usize) -> Self {
        Self { lines: (0..=workers).map(|_| CachePadded::default()).collect() }
    }

    fn line(&self, worker: Option<usize>) -> &Line {
        &self.lines[worker.unwrap_or(self.lines.len() - 1)]
    }

    #[inline]
    pub(super) fn add(&self, worker: Option<usize>, counts: Counts) {
        let amounts = [counts.succeeded, counts.failed, counts.cancelled];
        for (counter, amount) in self.line(worker).outcomes.iter().zip(amounts) {
            if amount > 0 {
                counter.fetch_add(amount as u64, Relaxed);
            }
        }
    }

    /// Counts `worker` as running while it is in `job`, which must not unwind. Calls may nest.
    #[inline]
    pub(super) fn running<T>(&self, worker: Option<usize>, job: impl FnOnce() -> T) -> T {
        let running = &self.line(worker).running;
        let outer = running.load(Relaxed);
        running.store(true, Relaxed);
        let result = job();
        running.store(outer, Relaxed);
        result
    }

    pub(super) fn stats(&self, queued: usize) -> Stats {
        let sum =
            |kind: usize| self.lines.iter().map(|line| line.outcomes[kind].load(Relaxed)).sum();
        Stats {
            workers: self.lines.len() - 1,
            running: self.lines.iter().filter(|line| line.running.load(Relaxed)).count(),
            queued,
            succeeded: sum(0),
            failed: sum(1),
            cancelled: sum(2),
        }
    }
}
