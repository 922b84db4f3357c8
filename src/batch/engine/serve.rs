//! A worker's time with a batch.

use std::sync::Arc;
use std::time::Instant;

use super::bells::Want;
use super::blueprint::Mode;
use super::state::{Engine, Guard, State};
use crate::attempt::context::JobContext;
use crate::batch::board::{HANDOVER, Lap, SLICE, Seat};
use crate::batch::routine::Shift;
use crate::primitive::sync::{after, is_past, now, spin_until};
use crate::runtime::rate::Refusal;
use crate::runtime::shared::{Deference, Errand, Work};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    Item,
    /// Only items that their runs will reach sooner than a thief could.
    EndingRuns,
    Nothing,
}

impl<X, T, E> State<'_, X, T, E> {
    /// Whether the rate limit is worth asking.
    pub(super) fn is_admitted(&self, errand: Errand) -> bool {
        self.refusal.is_none_or(|refusal| refusal == Refusal::Behind && errand == Errand::Nested)
    }

    fn can_read(&self) -> bool {
        self.supply.is_some() && self.board.window.permit().is_some()
    }
}

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    /// Whether one more worker would find something to run, read or steal.
    pub(super) fn has_work(&self, state: &mut State<'a, X, T, E>) -> bool {
        state.board.has_free_seat()
            && state.pauser.is_none()
            && state.board.stop().is_none()
            && (state.board.has_wide_run()
                || state.can_read()
                || state.board.next_index().is_some())
            && !state.board.is_throttled()
    }

    /// Runs items until there are none, or the worker is wanted elsewhere. A nested errand ends
    /// after one turn, so that its waiter can look up; with `single`, after one item.
    pub(super) fn serve<'g>(
        &'g self,
        mut state: Guard<'g, 'a, X, T, E>,
        errand: Errand,
        single: bool,
    ) {
        let Some(kit) = state.kit.as_ref().filter(|_| state.board.has_free_seat()).map(Arc::clone)
        else {
            return self.commit(state);
        };
        let seat = state.board.sit();
        let deference = match errand {
            Errand::Ticket => Deference::above(self.terms.priority),
            Errand::Nested => Deference::NONE,
        };
        let mut shift = Shift {
            pool: &self.pool,
            rules: &kit.rules,
            rate: self.terms.rate.as_ref(),
            deference,
            born: self.born,
            ctx: JobContext::new(Arc::clone(&self.pool), &self.terms, self.stop.clone()),
        };
        let (mut turn_ends, mut found) = (None, Found::Item);
        while found == Found::Item {
            (state, found) = self.find_item(state, errand);
            if found != Found::Item {
                break;
            }
            let lap = self.claim(&mut state, &seat, single);
            let start = lap.start;
            self.commit(state);

            let exit = self.pool.running(|| kit.routine.drive(&mut shift, lap));
            let end = now();
            let turn_is_over = end >= *turn_ends.get_or_insert(start + SLICE / 2);
            let leave = match errand {
                Errand::Nested => single || turn_is_over,
                Errand::Ticket => self.is_wanted_elsewhere(turn_is_over),
            };

            state = self.lock();
            self.stop_if_told(&mut state, end);
            state.board.finish(&seat, exit, end);
            if self.mode != Mode::Handle {
                state = self.gather_if_due(state);
            }
            if leave {
                break;
            }
        }
        state = self.tidy(state);
        drop(shift);
        drop(kit); // Not the last reference: the state keeps one while anyone is seated.
        state.board.stand(seat);
        let lingers = found == Found::EndingRuns && state.tickets == 0;
        state.tickets += usize::from(lingers);
        self.commit(state);
        if lingers {
            self.send_ticket_late();
        }
    }

    fn is_wanted_elsewhere(&self, turn_is_over: bool) -> bool {
        let queue = &self.pool.queue;
        queue.preempts(Deference::above(self.terms.priority))
            || (turn_is_over && queue.has_work() && queue.idle_workers() == 0)
    }

    /// Drops the trash and the keys that have been freed. Destructors may be slow, so they must not
    /// run while an item is claimed.
    fn tidy<'g>(&'g self, mut state: Guard<'g, 'a, X, T, E>) -> Guard<'g, 'a, X, T, E> {
        let freed = state.board.admission.take_freed_keys();
        if freed.is_empty() && state.board.trash.is_empty() {
            return state;
        }
        let keys = state.kit.as_ref().and_then(|kit| kit.keys.clone());
        self.commit(state);
        if let Some(keys) = keys {
            keys.release(freed);
        }
        self.lock()
    }

    /// Gives runs that are about to end the time to do so. The ticket still goes out if they do not,
    /// as any of them may yet meet a slow item.
    fn send_ticket_late(&self) {
        let until = after(HANDOVER);
        spin_until(|| self.has_ended() || self.pool.queue.has_work() || is_past(until));
        if !self.has_ended() {
            self.pool.dispatch(self.terms.priority, self.contact().work());
        }
    }

    /// Applies the user's tokens and the deadline, whose hook or alarm may be yet to come.
    fn stop_if_told(&self, state: &mut State<'a, X, T, E>, now: Instant) {
        if let Some(stop) = self.terms.stop(now) {
            state.board.halt(stop);
        }
    }

    /// Reads and steals until an item may start, if one can.
    fn find_item<'g>(
        &'g self,
        mut state: Guard<'g, 'a, X, T, E>,
        errand: Errand,
    ) -> (Guard<'g, 'a, X, T, E>, Found) {
        loop {
            state = self.tidy(state);
            if state.board.wants_items() {
                self.empty_inbox(&mut state);
            }
            // After the inbox, so that an item that came after a pause is seen to have.
            let paused =
                state.pauser.is_some() || (errand == Errand::Ticket && self.pool.queue.is_paused());
            if paused || state.board.stop().is_some() || state.board.is_throttled() {
                return (state, Found::Nothing);
            }
            if state.board.next_index().is_some() {
                let found =
                    if self.may_start(&mut state, errand) { Found::Item } else { Found::Nothing };
                return (state, found);
            }
            if state.can_read() {
                state = self.read_supply(state);
                if state.board.is_staging()
                    && errand == Errand::Ticket
                    && self.is_wanted_elsewhere(true)
                {
                    return (state, Found::Nothing);
                }
            } else if !state.board.has_wide_run() {
                return (state, Found::Nothing);
            } else if !state.board.steal((errand == Errand::Ticket).then(now)) {
                return (state, Found::EndingRuns);
            }
        }
    }

    fn may_start(&self, state: &mut State<'a, X, T, E>, errand: Errand) -> bool {
        if !self.terms.tokens.is_empty() || self.terms.timing.deadline.is_some() {
            self.stop_if_told(state, now());
        }
        if state.board.stop().is_some() {
            return false;
        }
        let Some(turnstile) = &mut state.turnstile else { return true };
        state.refusal = turnstile.pass(&self.pool, errand, || self.contact().work()).err();
        state.refusal.is_none()
    }

    fn claim(&self, state: &mut State<'a, X, T, E>, seat: &Seat, single: bool) -> Lap<X, T, E> {
        // A result that a consumer is waiting for must not be hidden behind a later, slow item.
        let awaited = state.board.results.awaited();
        let urgent = state.wants.contains(Want::NextOutcome)
            && (awaited.is_none() || awaited == state.board.next_index());
        state.board.claim(seat, single || urgent, self.pool.queue.idle_workers(), now())
    }
}
