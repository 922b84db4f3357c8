//! The policy of an adaptive limit, with no clock and no threads.
//!
//! A failure takes one from the limit and a number of successes adds one, so the limit settles
//! where a small share of attempts fails, and rarer failures leave it at its maximum. A run of
//! failures means an outage: the limit halves, and at one the attempts are spaced by pauses. After
//! an outage each success adds one until an attempt fails, like TCP's slow start.
//!
//! Items that always fail look like an outage when only they are left. So the pauses grow with the
//! square of their number, rather than double. And an item earns none once an attempt that started
//! after its first failure has succeeded.

use std::time::Duration;

/// Successes that add one to the limit. An overloaded server refuses one call for each of these.
const SUCCESSES_PER_STEP: usize = 16;
/// Failures in a row that halve the limit.
const FAILURES_PER_HALVING: usize = 12;
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Adaptive {
    limit: usize,
    max: usize,
    /// How many attempts have started. Each has the count before it as its number.
    starts: u64,
    /// The count at the last reaction to an outage. The attempts before it do not cause another.
    reacted_at: u64,
    /// The highest number of an attempt that has succeeded.
    last_success: Option<u64>,
    /// Successes towards the next step.
    successes: usize,
    /// Failures since the last success.
    failures: usize,
    /// Those of them that were at one.
    failures_at_one: u32,
    slow_start: bool,
}

impl Adaptive {
    pub(crate) fn new(max: usize) -> Self {
        Self {
            limit: max,
            max,
            starts: 0,
            reacted_at: 0,
            last_success: None,
            successes: 0,
            failures: 0,
            failures_at_one: 0,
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

    /// Returns the number of an attempt that starts.
    pub(crate) fn start(&mut self) -> u64 {
        self.starts += 1;
        self.starts - 1
    }

    /// The number that the next attempt will get.
    pub(crate) fn next_number(&self) -> u64 {
        self.starts
    }

    /// Notes the success of some `attempts` that have shared the place with this `number`.
    pub(crate) fn succeeded(&mut self, number: u64, attempts: usize) {
        if number < self.reacted_at || attempts == 0 {
            return;
        }
        self.last_success = self.last_success.max(Some(number));
        (self.failures, self.failures_at_one) = (0, 0);
        let per_step = if self.slow_start { 1 } else { SUCCESSES_PER_STEP };
        let successes = self.successes + attempts;
        self.limit = self.limit.saturating_add(successes / per_step).min(self.max);
        self.successes = successes % per_step;
    }

    /// Notes the failure of the attempt with this `number`. `since` is the [next
    /// number](Self::next_number) as of its item's first failure. Nothing may start for the time that
    /// this returns.
    pub(crate) fn failed(&mut self, number: u64, since: u64) -> Option<Duration> {
        if number < self.reacted_at || (self.limit == 1 && self.last_success >= Some(since)) {
            return None;
        }
        self.slow_start &= self.failures > 0;
        self.failures += 1;
        if self.limit == 1 {
            self.cut_to(1);
            let before = self.failures_at_one;
            self.failures_at_one = before.saturating_add(1);
            return (before > 0).then(|| LONGEST_PAUSE.min(FIRST_PAUSE * before.saturating_pow(2)));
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
        self.reacted_at = self.starts;
    }
}

#[cfg(test)]
mod tests;
