//! What never changes about a batch, and so needs no lock.

use std::sync::{Arc, Weak};
use std::time::Instant;

use super::buffer::{Fence, Slots, Vacant};
use crate::attempt::options::Options;
use crate::limit::ticket::{LineId, Owner};
use crate::primitive::barrier::Barrier;
use crate::runtime::shared::Shared;
use crate::runtime::work::{Signal, Signaller, Work};
use crate::tuning::UNFENCED_CHUNK;

/// The method that started a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// `map`, `try_map`, `for_each` and `fold_unordered`, which cannot report a cancellation.
    Map,
    All,
    AllSettled,
    TryForEach,
    Spawn,
    Stream,
}

impl Ending {
    /// Whether outcomes are handed over one by one, and count against the window until then.
    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::TryForEach | Self::Stream)
    }

    /// Whether it returns either all values or the first failure.
    pub(crate) fn collects_values(self) -> bool {
        matches!(self, Self::Map | Self::All)
    }

    /// Whether the caller goes on while the batch runs.
    pub(crate) fn is_background(self) -> bool {
        matches!(self, Self::Spawn | Self::Stream)
    }
}

pub(crate) struct Context {
    pub(crate) pool: Arc<Shared>,
    pub(crate) me: Weak<dyn Work>,
    pub(crate) ending: Ending,
    pub(crate) options: Options,
    /// The most workers that are of use.
    pub(crate) concurrency: usize,
    /// Whether a worker may come to wait for the batch.
    pub(crate) is_nested: bool,
    pub(crate) born: Instant,
}

impl Context {
    pub(crate) fn work(&self) -> Arc<dyn Work> {
        self.me.upgrade().expect("work that is asking for itself is alive")
    }

    pub(super) fn signaller(&self, signal: Signal) -> Signaller {
        Signaller(self.me.clone(), signal)
    }

    /// The line in which the batch's items wait for a limit. Those that the window cannot stop have
    /// a line of their own, so that they never wait behind one that it does.
    fn line(&self, is_exempt: bool) -> LineId {
        LineId {
            owner: self.me.as_ptr().addr() + usize::from(is_exempt),
            is_nested: self.is_nested,
        }
    }

    /// Calls `f` with the way in which a limit reaches the item at `index`.
    pub(super) fn as_owner<R>(
        &self,
        index: usize,
        is_exempt: bool,
        f: impl FnOnce(&Owner<'_>) -> R,
    ) -> R {
        let wake = || self.signaller(Signal::Wake(index));
        f(&Owner { line: self.line(is_exempt), timers: &self.pool.timers, wake: &wake })
    }

    pub(super) fn new_slots<T, E>(&self, len: usize) -> Slots<T, E> {
        if self.ending.collects_values() {
            Slots::Values(Vacant::new(len))
        } else {
            Slots::Outcomes(Vacant::new(len))
        }
    }

    /// The cheaper way to fence a chunk of `len` items.
    pub(super) fn fence_for(&self, len: usize) -> Fence {
        let barrier = || Barrier::get(|register| self.pool.timers.call_at(self.born, register));
        (len >= UNFENCED_CHUNK).then(barrier).flatten().map_or(Fence::Runner, Fence::Monitor)
    }
}
