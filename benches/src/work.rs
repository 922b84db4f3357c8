//! Work of a known duration, and its inputs.

use std::hint::black_box;
use std::time::{Duration, Instant};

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

pub fn numbers(count: usize) -> Vec<u64> {
    (0..count as u64).collect()
}

/// The same numbers, from an input that does not know its length.
pub fn unknown(count: usize) -> impl Iterator<Item = u64> + Send + 'static {
    (0..).take_while(move |&n| n < count as u64)
}

pub fn short_strings(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("line number {n}")).collect()
}

/// Blocks, as a job that waits for I/O does.
pub fn sleep_ms(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// Makes a short piece of work long enough to time.
pub fn repeat<T>(times: usize, mut work: impl FnMut() -> T) -> T {
    (1..times).for_each(|_| drop(black_box(work())));
    work()
}

pub fn duration_label(nanos: u32) -> String {
    if nanos < 1000 { format!("{nanos} ns") } else { format!("{} µs", nanos / 1000) }
}
