//! A batch as the pool sees it.

use std::sync::Arc;
use std::thread;

use super::blueprint::Mode;
use super::outlet::Outlet;
use super::state::{Audience, Engine, Phase};
use crate::attempt::terms::{Contact, Terms};
use crate::primitive::sync::{Acquire, now};
use crate::runtime::rate::Refusal;
use crate::runtime::shared::{Errand, Shared, Work};

impl<X: Send, T: Send, E: Send> Engine<'_, X, T, E> {
    /// Starts the batch. `work` is this very engine.
    pub(crate) fn launch(&self, work: Arc<dyn Work>) {
        let contact = self.contact.get_or_init(|| Contact::new(Arc::clone(&self.pool), &work));
        let links = Terms::link(&self.terms.tokens, contact);
        let mut state = self.lock();
        state.links = links;
        if let (Some(scope), Mode::Handle | Mode::Stream) = (&self.scope, self.mode) {
            state.scope_place = Some(scope.enrol(Arc::clone(&work)));
        }
        let activity = self.activity(&mut state);
        state.phase = Phase::Open(self.pool.census.enrol(work, Some(activity)), activity);
        let blocks = self.mode != Mode::Handle;
        if state.supply.is_some() && (blocks || state.board.window.total() == Some(0)) {
            // The first worker finds items ready, and an empty batch needs no worker at all.
            state.sweepers += 1;
            state = self.read_supply(state);
            state.sweepers -= 1;
        }
        self.commit(state);
    }
}

impl<X: Send, T: Send, E: Send> Work for Engine<'_, X, T, E> {
    fn run(&self, pool: &Shared, errand: Errand) {
        pool.tell_watchers(); // This may keep the worker for long.
        let mut state = self.lock();
        match errand {
            Errand::Ticket => {
                // The rate limit sends tickets of its own.
                state.tickets = state.tickets.saturating_sub(1);
                // The ticket may be the rate limit's invitation.
                state.refusal.take_if(|refusal| *refusal == Refusal::Behind);
            }
            Errand::Nested => state.offer_out = false,
        }
        self.serve(state, errand, false);
    }

    fn cancel(&self, _: &Shared) -> bool {
        let cancellable = self.mode != Mode::Map;
        if cancellable {
            self.halt();
        }
        cancellable
    }

    fn tick(&self, _: &Shared) {
        let mut state = self.lock();
        let now = now();
        state.alarm.take_if(|alarm| alarm.at() <= now);
        state.refusal.take_if(|refusal| matches!(*refusal, Refusal::Until(at) if at <= now));
        state.board.expire(now);
        let state = if self.mode == Mode::Handle { self.gather_if_due(state) } else { state };
        self.commit(state);
    }

    fn has_ended(&self) -> bool {
        self.closed.load(Acquire)
    }

    fn resume(&self) {
        self.update(|state| state.pauser = None);
    }

    fn end_own_pause(&self) {
        self.update(|state| state.pauser.take_if(|pauser| *pauser == thread::current().id()));
    }

    fn abandon_stream(&self) {
        if self.mode == Mode::Stream {
            self.detach(Audience::Left);
        }
    }

    fn detached_reads(&self) -> Option<usize> {
        self.update(|state| {
            self.empty_inbox(state);
            (state.audience != Audience::Present).then(|| state.board.window.read())
        })
    }

    fn backlog(&self) -> usize {
        self.update(|state| {
            self.empty_inbox(state);
            let board = &mut state.board;
            board.harvest();
            (board.waiting() + board.unstarted_in_runs()).saturating_add(board.window.unread())
        })
    }
}
