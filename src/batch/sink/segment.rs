//! The outcomes of consecutive items.

use std::ops::Range;

use crate::batch::buffer::{Filled, Outputs, Slots};
use crate::runtime::scope::ScopeState;
use crate::value::{Counts, Outcome, Stop};

/// It yields each outcome with its index.
pub(crate) struct Segment<T, E> {
    first: usize,
    outcomes: Outcomes<T, E>,
}

enum Outcomes<T, E> {
    Values(Filled<T>),
    Listed(Filled<Outcome<T, E>>),
    /// `None` once it is taken.
    One(Option<Outcome<T, E>>),
    /// There may be millions, so they are made when they are asked for.
    Unstarted(usize, Stop),
}

pub(super) fn value_of<T, E>(outcome: Outcome<T, E>) -> T {
    outcome.unwrap_or_else(|_| unreachable!("values are taken only if nothing has failed"))
}

impl<T, E> Default for Segment<T, E> {
    fn default() -> Self {
        Self { first: 0, outcomes: Outcomes::One(None) }
    }
}

impl<T, E> Segment<T, E> {
    pub(in crate::batch) fn new(first: usize, outputs: Outputs<T, E>) -> Self {
        let outcomes = match outputs {
            Outputs::Values(values) => Outcomes::Values(values),
            Outputs::Outcomes(outcomes) => Outcomes::Listed(outcomes),
        };
        Self { first, outcomes }
    }

    /// It goes into the item's `slot`, if there is one that can take it.
    pub(in crate::batch) fn one(
        index: usize,
        outcome: Outcome<T, E>,
        slot: Option<Slots<T, E>>,
    ) -> Self {
        match slot {
            Some(Slots::Outcomes(slot)) => Self::new(index, Outputs::Outcomes(slot.fill(outcome))),
            _ => Self { first: index, outcomes: Outcomes::One(Some(outcome)) },
        }
    }

    pub(in crate::batch) fn unstarted(indices: Range<usize>, stop: Stop) -> Self {
        Self { first: indices.start, outcomes: Outcomes::Unstarted(indices.len(), stop) }
    }

    pub(crate) fn len(&self) -> usize {
        match &self.outcomes {
            Outcomes::Values(values) => values.len(),
            Outcomes::Listed(outcomes) => outcomes.len(),
            Outcomes::One(outcome) => usize::from(outcome.is_some()),
            Outcomes::Unstarted(len, _) => *len,
        }
    }

    pub(in crate::batch) fn indices(&self) -> Range<usize> {
        self.first..self.first + self.len()
    }

    /// Those that are stored as outcomes.
    fn stored(&self) -> &[Outcome<T, E>] {
        match &self.outcomes {
            Outcomes::Listed(outcomes) => outcomes.as_slice(),
            Outcomes::One(outcome) => outcome.as_slice(),
            Outcomes::Values(_) | Outcomes::Unstarted(..) => &[],
        }
    }

    pub(super) fn has_bare_values(&self) -> bool {
        matches!(self.outcomes, Outcomes::Values(_))
    }

    pub(in crate::batch) fn succeeded(&self, index: usize) -> bool {
        self.has_bare_values() || self.stored().get(index - self.first).is_some_and(Result::is_ok)
    }

    pub(super) fn counts(&self) -> Counts {
        match self.outcomes {
            Outcomes::Values(_) => Counts { succeeded: self.len(), ..Counts::default() },
            Outcomes::Unstarted(len, stop) => Counts::stopped(len, stop),
            Outcomes::Listed(_) | Outcomes::One(_) => Counts::of(self.stored()),
        }
    }

    /// Splits off the first `len` outcomes, of which there must be more.
    pub(in crate::batch) fn split_front(&mut self, len: usize) -> Self {
        let outcomes = match &mut self.outcomes {
            Outcomes::Values(values) => Outcomes::Values(values.split_front(len)),
            Outcomes::Listed(outcomes) => Outcomes::Listed(outcomes.split_front(len)),
            Outcomes::One(_) => Outcomes::One(None),
            Outcomes::Unstarted(left, stop) => {
                *left -= len;
                Outcomes::Unstarted(len, *stop)
            }
        };
        self.first += len;
        Self { first: self.first - len, outcomes }
    }

    /// Takes over the outcomes of `next`, if they follow these both in the input and in memory.
    pub(super) fn try_join(&mut self, next: &mut Self) -> bool {
        self.indices().end == next.first
            && match (&mut self.outcomes, &mut next.outcomes) {
                (Outcomes::Values(own), Outcomes::Values(next)) => own.try_join(next),
                (Outcomes::Listed(own), Outcomes::Listed(next)) => own.try_join(next),
                _ => false,
            }
    }

    /// `total` is how long the list will get.
    pub(super) fn append_values(self, list: &mut Vec<T>, total: usize) {
        match self.outcomes {
            Outcomes::Values(values) => values.append_to(list, total),
            _ => list.extend(self.map(|(_, outcome)| value_of(outcome))),
        }
    }

    pub(super) fn append_outcomes(self, list: &mut Vec<Outcome<T, E>>, total: usize) {
        match self.outcomes {
            Outcomes::Listed(outcomes) => outcomes.append_to(list, total),
            _ => list.extend(self.map(|(_, outcome)| outcome)),
        }
    }

    /// Drops the outcomes, and gives `scope` their panics. Never unwinds.
    pub(in crate::batch) fn dispose(self, scope: Option<&ScopeState>) {
        if !self.stored().is_empty() {
            self.for_each(|(_, outcome)| ScopeState::dispose(scope, outcome));
        }
    }
}

impl<T, E> Iterator for Segment<T, E> {
    type Item = (usize, Outcome<T, E>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let outcome = match &mut self.outcomes {
            Outcomes::Listed(outcomes) => outcomes.next()?,
            Outcomes::Values(values) => Ok(values.next()?),
            Outcomes::One(outcome) => outcome.take()?,
            Outcomes::Unstarted(len, stop) => {
                *len = len.checked_sub(1)?;
                Err(stop.failure(self.first, 0))
            }
        };
        self.first += 1;
        Some((self.first - 1, outcome))
    }
}
