//! A batch's elapsed time and recent pace.

use std::time::{Duration, Instant};

use crate::value::{Counts, Pace, Progress};

pub(super) struct ProgressClock {
    born: Instant,
    /// When the last outcome came.
    settled_at: Option<Instant>,
    paused_since: Option<Instant>,
    paused_for: Duration,
    pace: Pace,
}

impl ProgressClock {
    pub(super) fn new(born: Instant) -> Self {
        Self {
            born,
            settled_at: None,
            paused_since: None,
            paused_for: Duration::ZERO,
            pace: Pace::default(),
        }
    }

    /// The time since the start, without the pauses.
    fn active(&self, now: Instant) -> Duration {
        (self.paused_since.unwrap_or(now) - self.born).saturating_sub(self.paused_for)
    }

    /// Call after each change. `now` is asked only if the time matters.
    pub(super) fn update(
        &mut self,
        is_paused: bool,
        is_settled: bool,
        now: impl FnOnce() -> Instant,
    ) {
        if self.settled_at.is_none() && (is_settled || is_paused != self.paused_since.is_some()) {
            let now = now();
            self.paused_for += self.paused_since.map_or(Duration::ZERO, |since| now - since);
            (self.paused_since, self.settled_at) =
                (is_paused.then_some(now), is_settled.then_some(now));
        }
    }

    pub(super) fn record(&mut self, finished: usize, now: Instant) {
        self.pace.record(self.active(now), finished);
    }

    pub(super) fn progress(
        &self,
        counts: Counts,
        total: Option<usize>,
        running: usize,
        now: Instant,
    ) -> Progress {
        let Counts { succeeded, failed, cancelled, retries, .. } = counts;
        let (finished, now) = (counts.total(), self.settled_at.unwrap_or(now));
        let elapsed = now - self.born;
        Progress {
            total,
            finished,
            succeeded,
            failed,
            cancelled,
            running,
            retries,
            elapsed,
            pace: None,
        }
        .with_pace(self.pace.per_item(self.active(now), finished))
    }
}
