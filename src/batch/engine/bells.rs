//! What a thread can wait for in a batch, and the bell that wakes it.

use crossbeam_utils::CachePadded;

use crate::primitive::event::Event;
use crate::primitive::sync::{AtomicUsize, Release};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Want {
    /// Enough outcomes to be worth a wake-up.
    Outcomes,
    NextOutcome,
    /// The outcome that meets the goal, or else the end.
    Decision,
    Finished,
    /// Something for a waiting worker to run, while it waits for one of the above.
    Work,
    /// Leave to read.
    Room,
    /// Something for a reading worker to run.
    WorkOrRoom,
    Change,
    Settled,
}

use Want::{Change, Decision, Finished, NextOutcome, Outcomes, Room, Settled, Work, WorkOrRoom};

/// The wants of the batch's owner, its reader and its reporter.
const BY_BELL: [&[Want]; 3] =
    [&[Outcomes, NextOutcome, Decision, Finished, Work], &[Room, WorkOrRoom], &[Change, Settled]];

#[derive(Clone, Copy, Default)]
pub(super) struct Wants(u16);

impl Wants {
    fn of(wants: &[Want]) -> Self {
        Self(wants.iter().fold(0, |bits, &want| bits | 1 << want as u16))
    }

    pub(super) fn contains(self, want: Want) -> bool {
        self.0 & Self::of(&[want]).0 != 0
    }

    /// All wants of each bell that has one that `satisfied` accepts: its waiters all look again.
    pub(super) fn filter(self, mut satisfied: impl FnMut(Want) -> bool) -> Self {
        if self.0 == 0 {
            return self;
        }
        let rung = BY_BELL
            .into_iter()
            .filter(|bell| bell.iter().any(|&want| self.contains(want) && satisfied(want)));
        Self(rung.fold(0, |bits, bell| bits | Self::of(bell).0))
    }

    pub(super) fn post(&mut self, wants: &[Want]) {
        self.0 |= Self::of(wants).0;
    }

    pub(super) fn withdraw(&mut self, wants: Self) {
        self.0 &= !wants.0;
    }
}

#[derive(Default)]
pub(super) struct Bell {
    pub(super) rings: AtomicUsize,
    pub(super) rung: Event,
}

#[derive(Default)]
pub(super) struct Bells(CachePadded<[Bell; 3]>);

impl Bells {
    pub(super) fn ring(&self, wants: Wants) {
        for (bell, _) in self.0.iter().zip(BY_BELL).filter(|(_, own)| wants.contains(own[0])) {
            bell.rings.fetch_add(1, Release);
            bell.rung.notify();
        }
    }

    pub(super) fn of(&self, want: Want) -> &Bell {
        &self.0[BY_BELL.iter().position(|bell| bell.contains(&want)).expect("each want has a bell")]
    }
}
