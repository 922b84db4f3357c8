//! Giving items their outcomes: after a run, for a failed dependency, or when the batch stops.

use std::mem::needs_drop;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::layout::{Fate, Goal};
use super::results::Segment;
use super::state::Board;
use crate::batch::admission::{Entry, Tag};
use crate::batch::input::window::Rest;
use crate::value::{Cause, Counts, Failure, Outcome, Stop};

impl<X, T, E> Board<X, T, E> {
    /// Counts outcomes. `find` gives the offset of the first that meets a goal.
    fn book(
        &mut self,
        indices: Range<usize>,
        counts: Counts,
        find: impl Fn(Goal) -> Option<usize>,
    ) {
        self.counts += counts;
        self.untallied += counts;
        self.changed = true;
        let present = [counts.total() - counts.succeeded, counts.succeeded, counts.total()];
        for goal in [Goal::Failure, Goal::Success, Goal::Either] {
            if self.firsts[goal as usize].is_none() && present[goal as usize] > 0 {
                self.firsts[goal as usize] = find(goal).map(|offset| indices.start + offset);
            }
        }
        if self.fate != Fate::Streamed {
            self.window.retire(indices);
        }
    }

    fn store(&mut self, segment: Segment<T, E>) {
        match self.fate {
            Fate::Dropped => self.trash.unclaimed.push(segment),
            _ if segment.indices().is_empty() => {}
            _ => self.results.insert(segment),
        }
        if self.is_settled() {
            self.results.release_last();
        }
    }

    /// Settles consecutive items, which took `time` to run.
    pub(super) fn settle(&mut self, first: usize, outcomes: Vec<Outcome<T, E>>, time: Duration) {
        let counts = Counts::of(&outcomes);
        let find = |goal: Goal| outcomes.iter().position(|outcome| goal.is_met_by(outcome));
        self.book(first..first + outcomes.len(), counts, find);
        let owns_memory = needs_drop::<T>() || (needs_drop::<E>() && counts.failed > 0);
        // One slow job must not stop the stream by itself.
        let cost = if owns_memory { time.min(self.max_result_cost() / 2) } else { Duration::ZERO };
        self.store(Segment::new(first, outcomes, cost));
    }

    fn settle_range(&mut self, indices: Range<usize>, stop: Stop) {
        self.book(indices.clone(), Counts::stopped(indices.len(), stop), |_| Some(0));
        self.store(Segment::unstarted(indices, stop));
    }

    pub(super) fn settle_unstarted(&mut self, first: usize, items: Vec<X>, stop: Stop) {
        self.settle_range(first..first + items.len(), stop);
        self.trash.items.extend(items);
    }

    pub(super) fn settle_waiting(&mut self, (tag, item): Entry<X>, stop: Stop) {
        self.settle(tag.index, vec![Err(stop.failure(tag.index, tag.attempts))], Duration::ZERO);
        self.trash.items.push(item);
    }

    /// Tells admission of settled items, and settles the dependents of those that failed. Dependents
    /// of a failure that stops the batch are left for the stop.
    pub(super) fn follow_up(&mut self, settled: impl IntoIterator<Item = (Tag, bool)>) {
        if self.decision().is_some() || self.stop.is_some() {
            return;
        }
        let mut skipped = Vec::new();
        for (tag, succeeded) in settled {
            self.admission
                .settle(tag, succeeded, |entry, dependency| skipped.push((entry, dependency)));
        }
        for ((tag, item), index) in skipped {
            let failure = Failure::new(tag.index, 0, Cause::DependencyFailed { index });
            self.settle(tag.index, vec![Err(failure)], Duration::ZERO);
            self.trash.items.push(item);
        }
    }

    /// Stops the batch if its goal has been met.
    pub(super) fn react(&mut self) {
        if self.decision().is_some() {
            self.halt(Stop::Cancelled);
        }
    }

    pub(crate) fn pursue(&mut self, goal: Goal) {
        if self.goal.replace(goal) != Some(goal) {
            self.recall(None); // The runs under way do not watch for it.
        }
    }

    /// Starts nothing more, and settles what waits. [`cut_input`](Self::cut_input) must follow.
    pub(crate) fn halt(&mut self, stop: Stop) {
        if self.stop.is_some() || self.is_settled() {
            return;
        }
        // Recalled items go back to wait, so that all are settled in input order below.
        self.stop = Some(stop);
        self.recall_where(|_| true);
        while let Some((first, items)) = self.backlog.take(usize::MAX) {
            self.settle_unstarted(first, items, stop);
        }
        self.admission.drain().into_iter().for_each(|entry| self.settle_waiting(entry, stop));
    }

    /// Stops the batch at its deadline, and reports the running attempts that are out of time.
    pub(crate) fn expire(&mut self, now: Instant) {
        if self.timing.deadline.is_some_and(|deadline| now >= deadline) {
            self.halt(Stop::TimedOut);
        }
        if self.next_expiry.is_some_and(|expiry| now >= expiry) {
            self.cut_off_overdue(now);
            self.react();
        }
        self.admission.advance(now);
    }

    /// Settles the input that a stopped batch has not read.
    pub(crate) fn cut_input(&mut self, stop: Stop) {
        match self.window.cut() {
            Rest::Listed(indices) => self.settle_range(indices, stop),
            Rest::Unknown { index } => {
                self.book(index..index + 1, Counts::stopped(1, Stop::Cancelled), |_| Some(0));
                let marker = vec![Err(Failure::new(index, 0, Cause::InputUnread))];
                self.results.hold_last(Segment::new(index, marker, Duration::ZERO));
                if self.is_settled() {
                    self.results.release_last();
                }
            }
        }
    }

    /// Nobody wants the outcomes any more.
    pub(crate) fn drop_results(&mut self) {
        self.fate = Fate::Dropped;
        self.trash.unclaimed.extend(self.results.drain());
    }
}
