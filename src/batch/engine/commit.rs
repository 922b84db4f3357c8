//! Derives from a batch's state everything that has to happen next.

use std::sync::Arc;

use super::bells::Wants;
use super::blueprint::{Kit, Mode};
use super::state::{Audience, Engine, Guard, Phase, State};
use crate::batch::admission::{Admission, Limits};
use crate::batch::board::results::Segment;
use crate::batch::board::{Fate, Trash};
use crate::batch::input::source::Supply;
use crate::primitive::roster::Place;
use crate::primitive::sync::{Release, earliest, now};
use crate::primitive::unwind::{discard, discard_each};
use crate::runtime::census::Activity;
use crate::runtime::latch::{Latch, Member};
use crate::runtime::rate::Refusal;
use crate::runtime::shared::Errand;
use crate::value::{Outcome, Panic, Priority, Stop};

/// User code to run outside the lock: hooks on the attempts' tokens, and destructors.
struct Sweep<'a, X, T, E> {
    fire_stop: bool,
    trash: Trash<X, T, E>,
    supply: Option<Box<dyn Supply<X> + 'a>>,
    kit: Option<Arc<Kit<'a, X, T, E>>>,
    orphaned_panic: Option<Panic>,
    audience: Audience,
}

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    /// Changes the state, and commits it.
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut State<'a, X, T, E>) -> R) -> R {
        let mut state = self.lock();
        let result = change(&mut state);
        self.commit(state);
        result
    }

    /// Keeps the first panic of the batch's own callbacks, and stops the batch if `halt`.
    pub(super) fn fail(&self, panic: Panic, halt: bool) {
        let surplus = self.update(|state| {
            if halt {
                state.board.halt(Stop::Cancelled);
            }
            if state.panic.is_some() { Some(panic) } else { state.panic.replace(panic) }
        });
        discard(surplus);
    }

    /// Unlocks the state (invariant 1). Never unwinds.
    pub(super) fn commit<'g>(&'g self, mut state: Guard<'g, 'a, X, T, E>) {
        loop {
            self.settle_up(&mut state);
            let sweep = self.take_sweep(&mut state);
            state.sweepers += usize::from(sweep.is_some());
            let announce = self.invite_workers(&mut state);
            let ended = self.close_if_done(&mut state);
            let leaver = self.update_membership(&mut state);
            let woken = self.take_satisfied(&mut state);
            drop(state);

            if let Some(priority) = announce {
                self.pool.queue.announce(priority);
            }
            self.bells.ring(woken);
            if let Some((place, activity)) = ended {
                self.pool.batch_ended(place, activity);
            }
            if let (Some(scope), Some(member)) = (&self.scope, leaver) {
                scope.leave(member);
            }
            let Some(sweep) = sweep else { return };
            self.pool.id().as_guest(|| self.sweep(sweep));
            state = self.lock();
            state.sweepers -= 1;
        }
    }

    /// Brings the input side, the tally and the clock in line with the board.
    fn settle_up(&self, state: &mut State<'a, X, T, E>) {
        if state.board.window.is_open() {
            match state.board.stop() {
                Some(stop) => self.cut_input(state, stop),
                None => self.poll_inbox(state),
            }
        }
        self.pool.count(std::mem::take(&mut state.board.untallied));
        if state.board.is_settled() && state.settled_at.is_none() {
            state.settled_at = Some(now());
        }
    }

    fn take_sweep(&self, state: &mut State<'a, X, T, E>) -> Option<Sweep<'a, X, T, E>> {
        let board = &mut state.board;
        // Attempts see a deadline by themselves, and a late success may still stand.
        let fire_stop = board.stop() == Some(Stop::Cancelled) && !state.stop_fired;
        state.stop_fired |= fire_stop;
        let supply = state.supply.take_if(|_| !board.window.is_open());
        let kit = state.kit.take_if(|_| board.is_settled() && board.seated() == 0);
        let orphaned_panic = state.panic.take_if(|_| state.audience != Audience::Present);
        let any = fire_stop || supply.is_some() || kit.is_some() || orphaned_panic.is_some();
        (any || !board.trash.is_empty()).then(|| {
            let trash = std::mem::take(&mut board.trash);
            Sweep { fire_stop, trash, supply, kit, orphaned_panic, audience: state.audience }
        })
    }

    fn sweep(&self, sweep: Sweep<'a, X, T, E>) {
        let Sweep { fire_stop, trash, supply, kit, orphaned_panic, audience } = sweep;
        if fire_stop {
            self.stop.cancel();
        }
        discard_each(trash.items);
        discard_each(trash.late);
        self.dispose(trash.unclaimed.into_iter().flat_map(Segment::into_listed), audience);
        discard(supply);
        if let Some(Kit { routine, rules, keys }) = kit.and_then(Arc::into_inner) {
            discard(routine);
            discard(rules);
            discard(keys);
        }
        match (orphaned_panic, &self.scope) {
            (Some(panic), Some(scope)) => scope.report(panic),
            (panic, _) => discard(panic),
        }
    }

    /// Drops results. If nobody joined the batch, its scope gets their first panic.
    pub(super) fn dispose(
        &self,
        outcomes: impl Iterator<Item = Outcome<T, E>>,
        audience: Audience,
    ) {
        let scope = self.scope.as_deref().filter(|_| audience == Audience::Left);
        outcomes.for_each(|outcome| Latch::dispose(scope, outcome));
    }

    /// Sends for a worker if one could start something, and sets the alarm for what cannot start
    /// yet. Returns the priority of the tickets that were pushed.
    fn invite_workers(&self, state: &mut State<'a, X, T, E>) -> Option<Priority> {
        if !matches!(state.phase, Phase::Open(..)) {
            return None;
        }
        let has_work = self.has_work(state);
        if let Some(turnstile) = state.turnstile.as_mut().filter(|_| !has_work) {
            turnstile.leave(&self.pool);
            state.refusal = None;
        }
        if let Some(scope) = self.scope.as_ref().filter(|scope| scope.wants_offers()) {
            if has_work && !state.offer_out && state.is_admitted(Errand::Nested) {
                state.offer_out = true;
                scope.offer(self.mode.member(), &self.contact().work());
            }
        }
        let wanted = if has_work && state.is_admitted(Errand::Ticket) {
            state.board.vacancies().clamp(1, 2)
        } else {
            0
        };
        let urgency =
            || state.turnstile.as_ref().map_or(self.terms.priority, |t| t.urgency(&self.pool));
        let send = (state.tickets < wanted).then(urgency);
        while let Some(priority) = send.filter(|_| state.tickets < wanted) {
            state.tickets += 1;
            self.pool.queue.push(priority, self.contact().work().into());
        }

        let rate = state.refusal.and_then(Refusal::until);
        let slotting =
            (self.mode == Mode::Handle && self.is_gather_due(state)).then_some(self.born);
        let due = earliest(earliest(rate, slotting), state.board.next_due());
        // A tick that comes early is harmless, and cheaper than moving the alarm for each run.
        if due.is_some_and(|due| state.alarm.as_ref().is_none_or(|alarm| due < alarm.at())) {
            self.contact().set_alarm(&mut state.alarm, due);
        }
        send
    }

    /// Keeps the pool's census up to date. Returns what to strike from it when the batch closes.
    fn close_if_done(&self, state: &mut State<'a, X, T, E>) -> Option<(Place, Activity)> {
        let Phase::Open(place, before) = state.phase else { return None };
        if state.kit.is_none() && state.sweepers == 0 && !state.reporting {
            state.phase = Phase::Closed;
            self.closed.store(true, Release);
            state.alarm = None;
            state.links.clear();
            state.board.admission = Admission::new(Limits::default());
            return Some((place, before));
        }
        let activity = self.activity(state);
        if activity != before {
            state.phase = Phase::Open(place, activity);
            self.pool.census.batch_changed(before, activity);
        }
        None
    }

    pub(super) fn activity(&self, state: &mut State<'a, X, T, E>) -> Activity {
        let board = &mut state.board;
        if board.stop().is_some() || board.is_settled() {
            return Activity::Awaited;
        }
        match (self.mode, board.fate()) {
            (Mode::Stream, _) if board.seated() > 0 => Activity::Streaming,
            (Mode::Stream, _) if board.results.deliverable.outcomes > 0 && board.is_throttled() => {
                Activity::StreamParked
            }
            (Mode::Stream, _) if !board.has_caught_up() && !board.is_staging() => {
                Activity::Streaming
            }
            (Mode::Stream, _) if board.window.permit().is_some() => Activity::StreamReading,
            (Mode::Stream, _) => Activity::StreamParked,
            (_, Fate::Dropped)
                if self.inbox.is_some() && (board.has_caught_up() || board.is_staging()) =>
            {
                Activity::DetachedReading
            }
            (_, Fate::Dropped) => Activity::Detached,
            _ => Activity::Awaited,
        }
    }

    /// Tells the scope of a pause, and returns the membership to give up if the batch is to leave.
    /// A stream stays until it is dropped, since the scope may have to drop its results.
    fn update_membership(&self, state: &mut State<'a, X, T, E>) -> Option<Member> {
        let (scope, before) = (self.scope.as_ref()?, state.member?);
        if state.phase == Phase::Closed
            && state.sweepers == 0
            && (self.mode != Mode::Stream || state.audience != Audience::Present)
        {
            state.scope_place.take().into_iter().for_each(|place| scope.strike(place));
            return state.member.take();
        }
        let member = if state.pauser.is_some() { Member::Service } else { self.mode.member() };
        if member != before {
            state.member = Some(member);
            scope.reclassify(before, member);
        }
        None
    }

    fn take_satisfied(&self, state: &mut State<'a, X, T, E>) -> Wants {
        let satisfied = state.wants.filter(|want| self.is_satisfied(state, want));
        state.wants.withdraw(satisfied);
        satisfied
    }
}
