//! The policy of an adaptive limit, with no clock and no threads.
//!
//! A failure takes one from the limit and a number of successes adds one, so the limit settles
//! where a small share of attempts fails, and rarer failures leave it at its maximum. A run of
//! failures means an outage: the limit halves, and at one the attempts are spaced by pauses. After
//! an outage each success adds one until an attempt fails, like TCP's slow start.

use std::time::Duration;

/// Successes that add one to the limit. An overloaded server refuses one call for each of these.
const SUCCESSES_PER_STEP: usize = 16;
/// Failures in a row that halve the limit.
const FAILURES_PER_HALVING: usize = 12;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Adaptive {
    limit: usize,
    max: usize,
    epoch: u64,
    /// Successes towards the next step.
    successes: usize,
    /// Failures since the last success.
    failures: usize,
    /// What follows the next failure at one. The first is followed by no pause.
    pause: Option<Duration>,
    slow_start: bool,
}

impl Adaptive {
    pub(crate) fn new(max: usize) -> Self {
        Self {
            limit: max,
            max,
            epoch: 0,
            successes: 0,
            failures: 0,
            pause: None,
            slow_start: false,
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Moves the maximum. A limit that failures have not lowered moves with it.
    pub(crate) fn set_max(&mut self, max: usize) {
        let healthy = self.limit == self.max && self.failures == 0;
        self.limit = if healthy { max } else { self.limit.min(max) };
        self.max = max;
    }

    /// Read when an attempt starts. It changes with each reaction to an outage, so that the
    /// attempts that were running by then do not cause another.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Notes the success of a number of `attempts` that started in `epoch`.
    pub(crate) fn succeeded(&mut self, epoch: u64, attempts: usize) {
        if epoch != self.epoch || attempts == 0 {
            return;
        }
        (self.failures, self.pause) = (0, None);
        let per_step = if self.slow_start { 1 } else { SUCCESSES_PER_STEP };
        let successes = self.successes + attempts;
        self.limit = self.limit.saturating_add(successes / per_step).min(self.max);
        self.successes = successes % per_step;
    }

    /// Notes the failure of an attempt that started in `epoch`. Nothing may start for the time
    /// that this returns.
    pub(crate) fn failed(&mut self, epoch: u64) -> Option<Duration> {
        if epoch != self.epoch {
            return None;
        }
        self.slow_start &= self.failures > 0;
        self.failures += 1;
        if self.limit == 1 {
            self.cut_to(1);
            let next = self.pause.map_or(FIRST_PAUSE, |pause| LONGEST_PAUSE.min(pause * 2));
            return self.pause.replace(next);
        }
        if self.failures % FAILURES_PER_HALVING == 0 {
            self.cut_to(self.limit / 2);
        } else {
            self.limit -= 1;
        }
        None
    }

    fn cut_to(&mut self, limit: usize) {
        (self.limit, self.successes, self.slow_start) = (limit, 0, true);
        self.epoch += 1;
    }
}

#[cfg(test)]
mod tests;
