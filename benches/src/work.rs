//! Work of a known duration, and the peers' pools.

use std::hint::black_box;
use std::time::Instant;

pub const WORKERS: usize = 2;

/// A chain of dependent arithmetic, so that it can be neither vectorized nor skipped.
#[derive(Clone, Copy)]
pub struct Work {
    steps: u32,
}

impl Work {
    /// Work that takes `nanos` for each item of a plain loop on this machine. Short chains overlap
    /// in the CPU, so each length is timed by itself.
    pub fn of(nanos: u32) -> Self {
        let items = (200_000 / nanos).max(1);
        let refine = |work: Self, _| {
            let time = |_| {
                let start = Instant::now();
                (0..items).for_each(|n| _ = black_box(work.run(n.into())));
                start.elapsed().as_nanos() as f64 / f64::from(items)
            };
            let best = (0..20).map(time).fold(f64::MAX, f64::min);
            // Half of the correction, as the time does not grow evenly with the steps.
            Self {
                steps: (f64::from(work.steps) * (f64::from(nanos) / best).sqrt()).round() as u32,
            }
        };
        (0..8).fold(Self { steps: nanos }, refine)
    }

    #[inline(never)]
    pub fn run(self, seed: u64) -> u64 {
        (0..self.steps).fold(seed | 1, |x, _| {
            let x = x ^ (x << 13);
            x ^ (x >> 7)
        })
    }
}

/// A fingerprint that depends on the order.
pub fn digest(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, |sum, value| sum.rotate_left(1).wrapping_add(value))
}

pub fn numbers(count: usize) -> Vec<u64> {
    (0..count as u64).collect()
}

pub fn rayon_pool(workers: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap()
}

pub fn duration_label(nanos: u32) -> String {
    if nanos < 1000 { format!("{nanos} ns") } else { format!("{} µs", nanos / 1000) }
}
