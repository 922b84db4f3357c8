//! What a batch is made from.

use std::sync::Arc;

use crate::attempt::terms::{Rules, Terms};
use crate::batch::board::{Fate, Layout};
use crate::batch::input::labels::Keys;
use crate::batch::input::source::Supply;
use crate::batch::routine::Routine;
use crate::runtime::latch::Member;

/// The user code that the workers share.
pub(crate) struct Kit<'a, X, T, E> {
    pub(crate) routine: Box<dyn Routine<X, T, E> + 'a>,
    pub(crate) rules: Rules<'a, X, E>,
    pub(crate) keys: Option<Arc<dyn Keys<X> + 'a>>,
}

/// The ending of a batch, as far as the engine cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// `map` and `try_map`, which cannot report a cancellation.
    Map,
    /// The caller blocks for all values, or for the first failure.
    All,
    /// The caller blocks for all outcomes.
    AllSettled,
    /// The caller blocks while another thread takes the outcomes one by one.
    Sink,
    Handle,
    Stream,
}

impl Mode {
    pub(crate) fn fate(self) -> Fate {
        if matches!(self, Self::Sink | Self::Stream) { Fate::Streamed } else { Fate::Collected }
    }

    pub(crate) fn collects_values(self) -> bool {
        matches!(self, Self::Map | Self::All)
    }

    pub(super) fn member(self) -> Member {
        if self == Self::Stream { Member::Service } else { Member::Job }
    }
}

pub(crate) struct Blueprint<'a, X, T, E> {
    pub(crate) mode: Mode,
    pub(crate) terms: Terms,
    pub(crate) layout: Layout,
    pub(crate) kit: Kit<'a, X, T, E>,
    /// The input, if the workers read it. Otherwise a thread must call `Engine::read`.
    pub(crate) supply: Option<Box<dyn Supply<X> + 'a>>,
}
