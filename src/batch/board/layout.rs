//! The settings that shape a board.

use crate::attempt::terms::Timing;
use crate::batch::admission::Limits;
use crate::value::Outcome;

pub(crate) struct Layout {
    pub(crate) concurrency: usize,
    pub(crate) hint: Option<usize>,
    pub(crate) window: Option<usize>,
    pub(crate) limits: Limits,
    pub(crate) timing: Timing,
    pub(crate) fate: Fate,
    pub(crate) goal: Option<Goal>,
}

/// The outcome that decides a batch, and stops the rest of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Failure,
    Success,
    Either,
}

impl Goal {
    #[inline]
    pub(crate) fn is_met_by<T, E>(self, outcome: &Outcome<T, E>) -> bool {
        self != if outcome.is_ok() { Self::Failure } else { Self::Success }
    }
}

/// What becomes of outcomes, and so when an item leaves the window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Kept until the end. An item leaves when it finishes.
    Collected,
    /// Handed over one by one. An item leaves when it is delivered.
    Streamed,
    /// Nobody is listening.
    Dropped,
}
