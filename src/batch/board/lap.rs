//! A run, as its worker and the board each see it.

use std::time::{Duration, Instant};

use super::layout::Goal;
use crate::batch::admission::{Claims, Lease, Tag};
use crate::batch::run::{Monitor, Runner};
use crate::value::Outcome;

/// How long a run should take: long enough to hide the lock, short enough to share the worker.
pub(crate) const SLICE: Duration = Duration::from_micros(100);
/// A run that has taken this long has met slow items.
pub(crate) const OVERDUE: Duration = SLICE.saturating_mul(2);
/// About what stealing costs the two workers, which pass the board's cache lines back and forth.
pub(crate) const HANDOVER: Duration = Duration::from_micros(6);

/// A run, as its worker sees it.
pub(crate) struct Lap<X, T, E> {
    pub(crate) runner: Runner<X, Outcome<T, E>>,
    pub(crate) first: usize,
    /// The index of each item. Empty if they count up from `first`.
    pub(crate) indices: Vec<usize>,
    pub(crate) attempt: u32,
    pub(crate) start: Instant,
    pub(crate) goal: Option<Goal>,
}

/// The item at which a worker left its run.
pub(crate) enum Exit<X, T, E> {
    Settled(Outcome<T, E>),
    Retry(X, Instant),
    /// The rate limit refused it.
    Unstarted(X),
}

/// An attempt's start, as a run's note.
#[inline]
pub(crate) fn stamp(born: Instant, start: Instant) -> u64 {
    (start - born).as_nanos() as u64
}

/// A run, as the board sees it.
pub(super) struct Active<X, T, E> {
    pub(super) monitor: Monitor<X, Outcome<T, E>>,
    pub(super) roll: Roll,
    pub(super) start: Instant,
    pub(super) len: usize,
    /// It may hold more than its current item.
    pub(super) wide: bool,
    /// Its current item has been reported as timed out. It keeps its seat and lease all the same.
    pub(super) cut_off: bool,
}

impl<X, T, E> Active<X, T, E> {
    /// Whether, at its pace so far, the run would end before its `left` items could be handed over.
    pub(super) fn ends_soon(&self, left: usize, now: Instant) -> bool {
        let age = now - self.start;
        age < OVERDUE && age * (left as u32 + 1) < HANDOVER * (self.len - left) as u32
    }
}

/// Which items a run has, and where they came from.
pub(super) enum Roll {
    Backlog { first: usize },
    Admission { tags: Vec<Tag>, lease: Lease },
}

impl Roll {
    /// Whether a run of `len` items began with the one at `index` among them.
    pub(super) fn lists(&self, index: usize, len: usize) -> bool {
        match self {
            Self::Backlog { first } => (*first..first + len).contains(&index),
            Self::Admission { tags, .. } => tags.iter().any(|tag| tag.index == index),
        }
    }

    pub(super) fn tag(&self, offset: usize) -> Tag {
        match self {
            Self::Backlog { first } => {
                Tag { index: first + offset, attempts: 0, claims: Claims::default() }
            }
            Self::Admission { tags, .. } => tags[offset],
        }
    }
}
