//! The list that a collecting batch returns.

use crate::batch::board::results::Segment;
use crate::value::Outcome;

/// A `size_hint` is trusted with this much memory up front.
const MAX_RESERVED_BYTES: usize = 1 << 30;

/// The results of the first so many items.
pub(crate) enum Gathered<T, E> {
    /// For a batch that stops at its first failure.
    Values(Vec<T>),
    Outcomes(Vec<Outcome<T, E>>),
}

impl<T, E> Gathered<T, E> {
    pub(super) fn new(values: bool) -> Self {
        if values { Self::Values(Vec::new()) } else { Self::Outcomes(Vec::new()) }
    }

    /// Appends the next segment of a batch with `total` items.
    pub(super) fn slot(&mut self, segment: Segment<T, E>, total: Option<usize>) {
        let outcomes = segment.into_vec();
        match self {
            Self::Values(values) => append(values, outcomes.into_iter().map(value_of), total),
            Self::Outcomes(list) => append(list, outcomes.into_iter(), total),
        }
    }

    /// Takes out the outcome at `index`, if it is here. The rest is only good for dropping then.
    pub(super) fn extract(&mut self, index: usize) -> Option<Outcome<T, E>> {
        match self {
            Self::Outcomes(list) if index < list.len() => Some(list.swap_remove(index)),
            _ => None,
        }
    }

    /// For a batch without failures.
    pub(crate) fn into_values(self) -> Vec<T> {
        fitted(match self {
            Self::Values(values) => values,
            Self::Outcomes(list) => list.into_iter().map(value_of).collect(),
        })
    }

    pub(crate) fn into_outcomes(self) -> Vec<Outcome<T, E>> {
        fitted(match self {
            Self::Values(values) => values.into_iter().map(Ok).collect(),
            Self::Outcomes(list) => list,
        })
    }
}

fn value_of<T, E>(outcome: Outcome<T, E>) -> T {
    outcome.unwrap_or_else(|_| unreachable!("values are taken only while nothing has failed"))
}

fn append<V>(list: &mut Vec<V>, more: impl Iterator<Item = V>, total: Option<usize>) {
    if let (0, Some(total)) = (list.capacity(), total) {
        // If the hint is absurd and this fails, the list grows as usual.
        _ = list.try_reserve_exact(total.min(MAX_RESERVED_BYTES / size_of::<V>().max(1)));
    }
    list.extend(more);
}

/// Gives back what a wrong `size_hint` has reserved.
fn fitted<V>(mut list: Vec<V>) -> Vec<V> {
    list.shrink_to(list.len().saturating_mul(2));
    list
}
