//! Outcomes counted by kind, and the reasons to stop work.

use std::ops::AddAssign;

use super::failure::{Cause, Failure, Outcome};

/// Why work was stopped from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Cancelled,
    TimedOut,
}

impl Stop {
    pub(crate) fn failure<E>(self, index: usize, attempts: u32) -> Failure<E> {
        Failure::new(index, attempts, self.cause())
    }

    pub(crate) fn cause<E>(self) -> Cause<E> {
        match self {
            Self::Cancelled => Cause::Cancelled,
            Self::TimedOut => Cause::TimedOut,
        }
    }
}

/// Outcomes counted by kind, as [`Progress`](super::Progress) and [`Stats`](super::Stats) do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub(crate) succeeded: usize,
    pub(crate) failed: usize,
    pub(crate) cancelled: usize,
    /// Part of `failed`.
    pub(crate) panicked: usize,
    /// Part of `failed`.
    pub(crate) timed_out: usize,
    /// Counted as they start, so no outcome adds to them.
    pub(crate) retries: usize,
}

impl Counts {
    pub(crate) fn of<T, E>(outcomes: &[Outcome<T, E>]) -> Self {
        let mut counts = Self::default();
        // The common case has no branch for each outcome, so that it vectorizes.
        if outcomes.iter().fold(false, |any, outcome| any | outcome.is_err()) {
            let failures = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
            failures.for_each(|failure| counts.add_failure(failure));
        }
        Self { succeeded: outcomes.len() - counts.total(), ..counts }
    }

    pub(crate) fn stopped(jobs: usize, stop: Stop) -> Self {
        match stop {
            Stop::Cancelled => Self { cancelled: jobs, ..Self::default() },
            Stop::TimedOut => Self { failed: jobs, timed_out: jobs, ..Self::default() },
        }
    }

    pub(crate) fn add_failure<E>(&mut self, failure: &Failure<E>) {
        *(if failure.is_cancelled() { &mut self.cancelled } else { &mut self.failed }) += 1;
        self.panicked += usize::from(failure.is_panic());
        self.timed_out += usize::from(failure.is_timeout());
    }

    /// The number of outcomes.
    pub(crate) fn total(self) -> usize {
        self.succeeded + self.failed + self.cancelled
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.failed += other.failed;
        self.cancelled += other.cancelled;
        self.panicked += other.panicked;
        self.timed_out += other.timed_out;
        self.retries += other.retries;
    }
}
