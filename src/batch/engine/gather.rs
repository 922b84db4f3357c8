//! Slotting the results of a collecting batch into one list, a run at a time.
//!
//! The collector does it for a background batch. For a blocking one the workers do, while the
//! results are still in their cache. Whoever takes the list slots what is left.

use super::{Engine, Guard, State};
use crate::batch::board::Fate;
use crate::batch::board::results::Segment;
use crate::value::Outcome;

const DUE_OUTCOMES: usize = 1024;
const DUE_SEGMENTS: usize = 64;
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

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    pub(super) fn is_gather_due(&self, state: &State<'a, X, T, E>) -> bool {
        let (board, results) = (&state.board, &state.board.results);
        (results.deliverable.outcomes >= DUE_OUTCOMES || results.ready_segments() >= DUE_SEGMENTS)
            && board.fate() == Fate::Collected
            && board.stop().is_none()
            && board.decision().is_none()
            && !board.is_settled()
            && !state.gathering
    }

    pub(super) fn gather_if_due<'g>(
        &'g self,
        mut state: Guard<'g, 'a, X, T, E>,
    ) -> Guard<'g, 'a, X, T, E> {
        // Against the order of locks, so it only tries. The holder is about to take everything.
        let Some(mut gathered) =
            self.is_gather_due(&state).then(|| self.gathered.try_lock()).flatten()
        else {
            return state;
        };
        let segments: Vec<_> = std::iter::from_fn(|| state.board.results.pop(usize::MAX)).collect();
        let total = state.board.window.total();
        (state.gathering, state.sweepers) = (true, state.sweepers + 1);
        drop(state); // The caller commits. A commit here could run user code under `gathered`.
        segments.into_iter().for_each(|segment| gathered.slot(segment, total));
        drop(gathered);
        let mut state = self.lock();
        (state.gathering, state.sweepers) = (false, state.sweepers - 1);
        state
    }
}
