//! The sink takes a batch's outcomes, counts them, keeps them for the consumer, and may say stop.

mod results;
mod segment;

use std::ops::Range;

use results::Results;
pub(crate) use segment::Segment;

use super::buffer::{Slots, Vacant};
use super::context::Context;
use crate::tuning::{MAX_RESERVED_BYTES, RESULT_BLOCK_BYTES};
use crate::value::{Counts, Outcome};

/// The outcome that decides a batch, and stops the rest of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Failure,
    Success,
    Either,
}

impl Goal {
    #[inline]
    pub(crate) fn is_met(self, succeeded: bool) -> bool {
        self != if succeeded { Self::Failure } else { Self::Success }
    }
}

/// Whether anyone is there to receive the outcomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    Waiting,
    /// The consumer has got what it wanted.
    Satisfied,
    /// It went away without joining, so a job's panic goes to the scope.
    Gone,
}

pub(super) struct Sink<T, E> {
    pub(super) results: Results<T, E>,
    /// The slots that the next items get. With a known length it is the list that is returned.
    block: Option<Slots<T, E>>,
    interest: Interest,
    counts: Counts,
    /// What the pool's counters have not had.
    unreported: Counts,
    goal: Option<Goal>,
    /// By goal, the index of the first outcome seen that meets it.
    firsts: [Option<usize>; 3],
    /// The number of failures after which nothing more starts.
    stop_after: Option<usize>,
}

impl<T, E> Sink<T, E> {
    /// `is_scattered` says whether the items will finish in no order at all.
    pub(super) fn new(context: &Context, stop_after: Option<usize>, is_scattered: bool) -> Self {
        Self {
            results: Results::new(is_scattered),
            block: None,
            interest: Interest::Waiting,
            counts: Counts::default(),
            unreported: Counts::default(),
            goal: context.ending.collects_values().then_some(Goal::Failure),
            firsts: [None; 3],
            stop_after,
        }
    }

    /// The slots for the `len` items from `first` on, which `unread` more are known to follow.
    pub(super) fn slots(
        &mut self,
        context: &Context,
        first: usize,
        len: usize,
        unread: usize,
    ) -> Slots<T, E> {
        fn block<V>(first: usize, len: usize, unread: usize) -> Vacant<V> {
            let fitting = |bytes: usize| bytes.checked_div(size_of::<V>()).unwrap_or(usize::MAX);
            let known = len.saturating_add(unread).min(fitting(MAX_RESERVED_BYTES));
            let wanted = if unread > 0 { known } else { first.min(fitting(RESULT_BLOCK_BYTES)) };
            Vacant::try_new(wanted.max(len)).unwrap_or_else(|| Vacant::new(len))
        }
        if context.ending.streams() || self.interest != Interest::Waiting {
            return context.new_slots(len);
        }
        let new_block = || match context.ending.collects_values() {
            true => Slots::Values(block(first, len, unread)),
            false => Slots::Outcomes(block(first, len, unread)),
        };
        self.block.take_if(|block| block.len() < len);
        self.block.get_or_insert_with(new_block).split_front(len)
    }

    /// Counts and keeps outcomes. They come back if nobody wants them.
    pub(super) fn settle(
        &mut self,
        segment: Segment<T, E>,
        has_failures: bool,
    ) -> Option<Segment<T, E>> {
        let counts = match has_failures {
            true => segment.counts(),
            false => Counts { succeeded: segment.len(), ..Counts::default() },
        };
        self.count(counts);
        let present = [counts.total() - counts.succeeded, counts.succeeded, counts.total()];
        for goal in [Goal::Failure, Goal::Success, Goal::Either] {
            if self.firsts[goal as usize].is_none() && present[goal as usize] > 0 {
                let meets = |index: &usize| goal.is_met(segment.succeeded(*index));
                self.firsts[goal as usize] = Range::find(&mut segment.indices(), meets);
            }
        }
        if self.interest != Interest::Waiting {
            return Some(segment);
        }
        self.results.insert(segment);
        None
    }

    pub(super) fn count(&mut self, counts: Counts) {
        self.counts += counts;
        self.unreported += counts;
    }

    pub(super) fn counts(&self) -> Counts {
        self.counts
    }

    pub(super) fn take_unreported(&mut self) -> Counts {
        std::mem::take(&mut self.unreported)
    }

    /// Returns whether that is a new goal.
    pub(super) fn set_goal(&mut self, goal: Goal) -> bool {
        self.goal.replace(goal) != Some(goal)
    }

    /// The outcomes after which a worker must come back before it starts another item.
    pub(super) fn watched(&self) -> Option<Goal> {
        match (self.goal, self.stop_after) {
            (Some(Goal::Success), Some(_)) => Some(Goal::Either),
            (None, Some(_)) => Some(Goal::Failure),
            (goal, _) => goal,
        }
    }

    /// The index of the outcome that met the goal.
    pub(super) fn decision(&self) -> Option<usize> {
        self.firsts[self.goal? as usize]
    }

    pub(super) fn has_failed_enough(&self) -> bool {
        self.stop_after.is_some_and(|failures| self.counts.failed >= failures)
    }

    pub(super) fn interest(&self) -> Interest {
        self.interest
    }

    /// Takes all results, and keeps no later ones.
    pub(super) fn close(&mut self, interest: Interest) -> Vec<Segment<T, E>> {
        if self.interest == Interest::Waiting {
            self.interest = interest;
        }
        self.block = None;
        self.results.drain()
    }
}

/// Joins the results of a batch that has no failure.
pub(super) fn into_values<T, E>(segments: Vec<Segment<T, E>>) -> Vec<T> {
    if segments.first().is_some_and(|first| !first.has_bare_values()) {
        return fitted(into_outcomes(segments).into_iter().map(segment::value_of).collect());
    }
    join(segments, Segment::append_values)
}

pub(super) fn into_outcomes<T, E>(segments: Vec<Segment<T, E>>) -> Vec<Outcome<T, E>> {
    join(segments, Segment::append_outcomes)
}

fn join<T, E, V>(
    segments: Vec<Segment<T, E>>,
    append: fn(Segment<T, E>, &mut Vec<V>, usize),
) -> Vec<V> {
    let (mut list, total) = (Vec::new(), segments.last().map_or(0, |last| last.indices().end));
    segments.into_iter().for_each(|segment| append(segment, &mut list, total));
    fitted(list)
}

/// Gives back what a wrong `size_hint` has reserved.
fn fitted<V>(mut list: Vec<V>) -> Vec<V> {
    list.shrink_to(list.len().saturating_mul(2));
    list
}
