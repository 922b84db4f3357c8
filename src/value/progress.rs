//! Snapshots of a batch and of a pool.

use std::fmt;
use std::time::Duration;

/// A snapshot of a batch. It prints as a status line, such as `40/100 (40%), 2 failed, 3s left`.
///
/// ```
/// let pool = workcrew::Pool::new(2);
/// let mut last = workcrew::Progress::default();
/// pool.batch(0..4, |n, _| n).on_progress(|progress| last = *progress).all_settled();
/// assert_eq!(last.fraction(), Some(1.0));
/// assert_eq!(last.eta(), Some(std::time::Duration::ZERO));
/// assert_eq!(last.to_string(), "4/4 (100%)");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of items: known from an exact `size_hint`, or once the input has ended.
    pub total: Option<usize>,
    /// Items with an outcome: `succeeded + failed + cancelled`.
    pub finished: usize,
    /// Items with a value.
    pub succeeded: usize,
    /// Errors, panics, timeouts and failed dependencies.
    pub failed: usize,
    /// Items that were cancelled.
    pub cancelled: usize,
    /// Items that are running and have no outcome yet.
    pub running: usize,
    /// Attempts started beyond each item's first.
    pub retries: usize,
    /// Time since the batch started. It stops with the last outcome.
    pub elapsed: Duration,
    /// Recent seconds for each item, as the bits of an `f64`, which itself is not `Eq`.
    pub(crate) pace: Option<u64>,
}

impl Progress {
    /// Sets the seconds for each item on which [`eta`](Self::eta) is based.
    pub(crate) fn with_pace(self, per_item: Option<f64>) -> Self {
        Self { pace: per_item.map(f64::to_bits), ..self }
    }

    /// The finished share, from 0 to 1, if the total is known. An empty batch gives 1.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let handle = pool.batch(0..10, |n, _| n).spawn();
    /// handle.wait_timeout(std::time::Duration::MAX);
    /// assert_eq!(handle.progress().fraction(), Some(1.0));
    /// ```
    pub fn fraction(&self) -> Option<f64> {
        self.total.map(|total| if total == 0 { 1.0 } else { self.finished as f64 / total as f64 })
    }

    /// The time left at the recent pace, once the total is known and an item has finished. Pauses
    /// do not count, and a run of instant or resumed items at the start soon stops counting.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let handle = pool.batch(0..10, |n, _| n).spawn();
    /// if let Some(left) = handle.progress().eta() {
    ///     println!("{left:.0?} to go");
    /// }
    /// ```
    pub fn eta(&self) -> Option<Duration> {
        let left = self.total?.saturating_sub(self.finished);
        if left == 0 {
            return Some(Duration::ZERO);
        }
        let average = self.elapsed.as_secs_f64() / self.finished as f64;
        Duration::try_from_secs_f64(self.pace.map_or(average, f64::from_bits) * left as f64).ok()
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finished = self.finished;
        match self.total {
            Some(0) => write!(f, "{finished}/0 (100%)")?,
            Some(total) => {
                write!(f, "{finished}/{total} ({}%)", finished as u128 * 100 / total as u128)?;
            }
            None => write!(f, "{finished}/?")?,
        }
        for (count, label) in [(self.failed, "failed"), (self.cancelled, "cancelled")] {
            if count > 0 {
                write!(f, ", {count} {label}")?;
            }
        }
        match self.eta().map_or(0, |eta| eta.as_secs()) {
            0 => Ok(()),
            s @ ..60 => write!(f, ", {s}s left"),
            s @ ..3600 => write!(f, ", {}m {}s left", s / 60, s % 60),
            s => write!(f, ", {}h {}m left", s / 3600, s / 60 % 60),
        }
    }
}

/// A snapshot of a pool, from [`Pool::stats`](crate::Pool::stats). Each item of a batch counts as
/// a job. The figures are exact when the pool is at rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The number of worker threads.
    pub workers: usize,
    /// Workers that are inside a job.
    pub running: usize,
    /// Jobs that wait to start or to be retried. Of an input of unknown length, only the items
    /// already read count.
    pub queued: usize,
    /// Jobs that gave a value.
    pub succeeded: u64,
    /// Errors, panics, timeouts and failed dependencies.
    pub failed: u64,
    /// Jobs that were cancelled.
    pub cancelled: u64,
    /// Jobs that panicked. They are part of `failed`.
    pub panicked: u64,
    /// Jobs that ended by a timeout or a deadline. They are part of `failed`.
    pub timed_out: u64,
    /// Attempts started beyond each job's first.
    pub retries: u64,
}
