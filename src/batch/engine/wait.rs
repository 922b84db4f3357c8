//! Threads that wait for a batch.
//!
//! A waiter names what it wants and notes its bell's count, both under the lock. Every commit rings
//! the bells of the wants that its state satisfies, the waiter's own commit included, so no change
//! can fall between looking and sleeping.

use std::time::Instant;

use super::bells::Want::{
    self, Change, Decision, Finished, NextOutcome, Outcomes, Room, Settled, Work, WorkOrRoom,
};
use super::state::{Engine, Phase, State};
use crate::primitive::sync::{Acquire, is_past};
use crate::runtime::shared::Errand;

impl<X, T, E> State<'_, X, T, E> {
    /// Whether every outcome is in, the last report is out, and all is dropped that can be. An
    /// attempt that has timed out, or a read that was overtaken by a stop, is not waited for.
    pub(super) fn is_finished(&self) -> bool {
        let stuck = || self.board.stragglers() + usize::from(self.worker_reading);
        let only_stuck =
            || self.board.is_settled() && self.board.seated() > 0 && self.board.seated() == stuck();
        self.sweepers == 0 && !self.reporting && (self.phase == Phase::Closed || only_stuck())
    }

    /// Whether a panic has stopped the batch. Then it is raised in place of further outcomes.
    pub(super) fn is_poisoned(&self) -> bool {
        self.panic.is_some() && self.board.stop().is_some()
    }

    pub(super) fn is_decided(&self) -> bool {
        (self.board.decision().is_some() && !self.is_poisoned()) || self.is_finished()
    }
}

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    pub(super) fn can_help(&self, state: &mut State<'a, X, T, E>) -> bool {
        state.is_admitted(Errand::Nested) && self.has_work(state)
    }

    pub(super) fn is_satisfied(&self, state: &mut State<'a, X, T, E>, want: Want) -> bool {
        match want {
            Outcomes | NextOutcome if state.is_finished() => true,
            Outcomes => !state.is_poisoned() && state.board.is_worth_delivering(),
            NextOutcome => !state.is_poisoned() && state.board.results.deliverable.outcomes > 0,
            Decision => state.is_decided(),
            Finished => state.is_finished(),
            Work | WorkOrRoom => self.can_help(state),
            Room if state.board.stop().is_some() || !state.board.window.is_open() => true,
            Room => !state.worker_reading && state.board.is_worth_reading(),
            Change => state.board.changed || state.board.is_settled(),
            Settled => state.board.is_settled(),
        }
    }

    /// Polls until `poll` gives something or `deadline` comes. `poll` must give something whenever
    /// `want` is satisfied. A worker of the pool runs the batch's items meanwhile.
    pub(super) fn wait_for<R>(
        &self,
        want: Want,
        deadline: Option<Instant>,
        mut poll: impl FnMut(&mut State<'a, X, T, E>) -> Option<R>,
    ) -> Option<R> {
        let nested = self.pool.id().worker().is_some();
        let one_by_one = deadline.is_some() || matches!(want, Outcomes | NextOutcome);
        let bell = self.bells.of(want);
        loop {
            let mut state = self.lock();
            let found = poll(&mut state);
            if found.is_some() || is_past(deadline) {
                self.commit(state);
                return found;
            }
            if nested && self.can_help(&mut state) {
                self.serve(state, Errand::Nested, one_by_one);
                continue;
            }
            let help = if want == Room { WorkOrRoom } else { Work };
            state.wants.post(&[want, if nested { help } else { want }]);
            let rings = bell.rings.load(Acquire);
            self.commit(state);
            let rung = || bell.rings.load(Acquire) != rings;
            // Nobody is waiting for the reporter until the end, so it need not burn a core.
            if want == Change {
                bell.rung.wait(deadline, rung)
            } else {
                bell.rung.spin_and_wait(deadline, rung)
            };
        }
    }
}
