//! Reading the input: by a thread of its own or the caller, through the inbox, or by the workers.

use super::bells::Want;
use super::state::{Engine, Guard, State};
use crate::batch::board::Fate;
use crate::batch::input::source::{Ending, Inbox, Source, Supply};
use crate::batch::input::window::Permit;
use crate::primitive::sync::Mutex;
use crate::primitive::unwind::discard;
use crate::value::Stop;

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    /// Reads `source` as the window allows, until it ends or the batch stops. Never unwinds.
    pub(crate) fn read<I: Iterator<Item = X>>(&self, mut source: Source<'a, I>) {
        let mut ending = None;
        while ending.is_none() {
            let permit = self.wait_for(Want::Room, None, |state| self.next_permit(state));
            let Some(Some(permit)) = permit else { break };
            ending = source.feed(self.inbox(), permit);
        }
        discard(source);
        ending.into_iter().for_each(|ending| self.end_input(ending));
    }

    /// Like [`read`](Self::read), for a worker. Between its reads it runs items, any of which may be
    /// slow, so it leaves the input to the other workers meanwhile.
    pub(crate) fn read_and_lend(&self, source: Box<dyn Supply<X> + 'a>) {
        let (mut source, mut ending) = (Some(source), None);
        while ending.is_none() {
            let turn = self.wait_for(Want::Room, None, |state| {
                state.supply = state.supply.take().or(source.take());
                Some(
                    self.next_permit(state)?
                        .and_then(|permit| Some((permit, state.supply.take()?))),
                )
            });
            let Some(Some((permit, taken))) = turn else { break };
            ending = source.insert(taken).feed(self.inbox(), permit);
        }
        discard(source);
        ending.into_iter().for_each(|ending| self.end_input(ending));
    }

    fn inbox(&self) -> &Mutex<Inbox<X>> {
        self.inbox.as_ref().expect("a batch that has a reader has an inbox")
    }

    /// `None` tells the reader to wait, and `Some(None)` to end.
    fn next_permit(&self, state: &mut State<'a, X, T, E>) -> Option<Option<Permit>> {
        self.empty_inbox(state);
        if state.board.stop().is_some() || !state.board.window.is_open() {
            return Some(None);
        }
        // The next read may block, so a worker first runs what no other worker would.
        let stranded = self.pool.id().worker().is_some()
            && state.board.seated() == 0
            && !self.has_spare_worker()
            && self.can_help(state);
        state.board.window.permit().filter(|_| !stranded && !state.worker_reading).map(Some)
    }

    fn has_spare_worker(&self) -> bool {
        self.pool.queue.idle_workers() > 0 && !self.pool.queue.is_paused()
    }

    /// Lets this thread, which is seated, read some items.
    pub(super) fn read_supply<'g>(
        &'g self,
        mut state: Guard<'g, 'a, X, T, E>,
    ) -> Guard<'g, 'a, X, T, E> {
        let Some(permit) = state.board.window.permit() else { return state };
        let Some(mut supply) = state.supply.take() else { return state };
        // An input that is only lent may block, which must not hold up the items read before.
        let permit = permit.at_most(if self.inbox.is_some() { 1 } else { state.board.read_size() });
        state.worker_reading = true;
        self.commit(state);

        let (lot, ending) = supply.fill(permit, &self.stop);
        let mut supply = Some(supply);
        discard(supply.take_if(|_| ending.is_some()));
        let ranks = ending.map(|ending| self.ranks_or_fail(ending));

        let mut state = self.lock();
        (state.supply, state.worker_reading) = (supply, false);
        state.board.accept(lot);
        ranks.into_iter().flatten().for_each(|ranks| state.board.end_input(ranks));
        state
    }

    fn end_input(&self, ending: Ending) {
        if let Some(ranks) = self.ranks_or_fail(ending) {
            self.update(|state| {
                self.empty_inbox(state);
                state.board.end_input(ranks);
            });
        }
    }

    /// After a panic in the input, a stream still gets the items already read, unless their order
    /// depends on the rest. Any other batch stops.
    fn ranks_or_fail(&self, ending: Ending) -> Option<Vec<usize>> {
        match ending {
            Ending::Exhausted(ranks) => Some(ranks),
            Ending::Panicked(panic) => {
                let goes_on = self.mode.fate() == Fate::Streamed && !self.lock().board.is_staging();
                self.fail(panic, !goes_on);
                goes_on.then(Vec::new)
            }
        }
    }

    pub(super) fn empty_inbox(&self, state: &mut State<'a, X, T, E>) {
        if let Some(inbox) = self.inbox.as_ref().filter(|_| state.board.window.is_open()) {
            let mut inbox = inbox.lock();
            inbox.hungry = false;
            let lot = inbox.take();
            drop(inbox);
            state.board.accept(lot);
        }
    }

    /// If the batch could use more items, takes those in the inbox and asks to hear of the next.
    pub(super) fn poll_inbox(&self, state: &mut State<'a, X, T, E>) {
        let Some(inbox) = &self.inbox else { return };
        while state.board.is_starved() {
            let mut inbox = inbox.lock();
            inbox.hungry = inbox.lot.items.is_empty();
            if inbox.hungry {
                return;
            }
            let lot = inbox.take();
            drop(inbox);
            state.board.accept(lot);
        }
    }

    pub(super) fn cut_input(&self, state: &mut State<'a, X, T, E>, stop: Stop) {
        self.inbox.iter().for_each(|inbox| inbox.lock().closed = true);
        self.empty_inbox(state);
        state.board.cut_input(stop);
    }
}
