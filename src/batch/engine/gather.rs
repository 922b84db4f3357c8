//! Slotting the results of a collecting batch into one list, a run at a time.
//!
//! The collector does it for a background batch. For a blocking one the workers do, while the
//! results are still in their cache. Whoever takes the list slots what is left.

use super::state::{Engine, Guard, State};
use crate::batch::board::Fate;
use crate::value::Outcome;

const DUE_BYTES: usize = 16 << 10;
const DUE_SEGMENTS: usize = 64;

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    pub(super) fn is_gather_due(&self, state: &State<'a, X, T, E>) -> bool {
        let (board, results) = (&state.board, &state.board.results);
        let bytes = results.deliverable.outcomes * size_of::<Outcome<T, E>>();
        (bytes >= DUE_BYTES || results.ready_segments() >= DUE_SEGMENTS)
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
