//! A running batch: the [`Board`] behind a lock, and the threads that meet there.
//!
//! # Invariants
//!
//! 1. Whoever changes the state unlocks it through `commit`, which derives every consequence from
//!    the new state: tickets, alarms, wake-ups, the batch's end. No caller has to remember one.
//! 2. User code never runs under the lock. A thread that holds users' values outside the lock has a
//!    seat, is counted in `State::sweepers`, is the reporter, or is a member of the scope itself.
//! 3. The batch closes when every item is settled and no such thread is left, and only after its
//!    kit is dropped. A closed batch holds no user value but results that its handle owns.
//! 4. Locks nest in this order: `gathered`, `state`, then any one of `inbox`, the rate limit and
//!    the pool's.

mod commit;
mod gather;
mod outlet;
mod read;
pub(crate) mod report;
mod serve;
mod wait;

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crossbeam_utils::CachePadded;
pub(crate) use gather::Gathered;
pub(crate) use outlet::{Audience, Outlet};
pub(crate) use report::{Observer, Reporter};
use wait::{Bells, Wants};

use super::board::{Board, Fate, Layout};
use super::input::labels::Keys;
use super::input::source::{Inbox, Lot, Supply};
use super::routine::Routine;
use crate::attempt::terms::{Contact, Rules, Terms};
use crate::primitive::roster::Place;
use crate::primitive::sync::{Acquire, AtomicBool, Mutex, MutexGuard, lock_eagerly, now};
use crate::primitive::timers::Alarm;
use crate::primitive::token::{CancelGuard, CancelToken};
use crate::primitive::unwind::discard;
use crate::runtime::census::Activity;
use crate::runtime::latch::{Latch, Member};
use crate::runtime::rate::{Refusal, Turnstile};
use crate::runtime::shared::{Errand, Shared, Work};
use crate::value::{Panic, Stop};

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

    fn member(self) -> Member {
        if self == Self::Stream { Member::Service } else { Member::Job }
    }
}

pub(crate) struct Blueprint<'a, X, T, E> {
    pub(crate) mode: Mode,
    pub(crate) terms: Terms,
    pub(crate) layout: Layout,
    pub(crate) kit: Kit<'a, X, T, E>,
    /// The input, if the workers read it. Otherwise a thread must call [`Engine::read`].
    pub(crate) supply: Option<Box<dyn Supply<X> + 'a>>,
}

pub(crate) struct Engine<'a, X, T, E> {
    pool: Arc<Shared>,
    scope: Option<Arc<Latch>>,
    contact: OnceLock<Contact>,
    mode: Mode,
    terms: Terms,
    born: Instant,
    /// What running attempts watch. It fires after the board has stopped.
    stop: CancelToken,
    closed: AtomicBool,
    bells: Bells,
    /// Present if a reader thread or the caller reads the input.
    inbox: Option<Box<CachePadded<Mutex<Inbox<X>>>>>,
    gathered: Mutex<Gathered<T, E>>,
    state: Mutex<State<'a, X, T, E>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    New,
    /// Counted by the pool.
    Open(Place, Activity),
    Closed,
}

struct State<'a, X, T, E> {
    board: Board<X, T, E>,
    phase: Phase,
    kit: Option<Arc<Kit<'a, X, T, E>>>,
    /// The input that workers read, while none of them is reading.
    supply: Option<Box<dyn Supply<X> + 'a>>,
    worker_reading: bool,

    paused: bool,
    /// Tickets in the pool's queue. A worker that leaves work behind sends the next.
    tickets: usize,
    /// Whether the scope has an offer that it has not taken up.
    offer_out: bool,
    turnstile: Option<Turnstile>,
    refusal: Option<Refusal>,
    alarm: Option<Alarm>,
    links: Vec<CancelGuard>,
    stop_fired: bool,

    wants: Wants,
    sweepers: usize,
    gathering: bool,
    reporting: bool,
    audience: Audience,
    /// A panic in the input, a key function or a callback, to be raised in whoever waits.
    panic: Option<Panic>,
    settled_at: Option<Instant>,
    in_scope: bool,
    scope_place: Option<Place>,
}

type Guard<'g, 'a, X, T, E> = MutexGuard<'g, State<'a, X, T, E>>;

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    /// The caller must [`launch`](Self::launch) it, or the scope never ends.
    pub(crate) fn new(
        pool: &Arc<Shared>,
        scope: Option<&Arc<Latch>>,
        plan: Blueprint<'a, X, T, E>,
    ) -> Self {
        let Blueprint { mode, terms, layout, kit, supply } = plan;
        let born = now();
        let mut board = Board::new(layout, born);
        terms.stop(born).into_iter().for_each(|stop| board.halt(stop));
        let inbox = || Mutex::new(Inbox { lot: Lot::default(), hungry: false, closed: false });
        Self {
            pool: Arc::clone(pool),
            scope: scope.inspect(|scope| scope.enter(mode.member())).cloned(),
            contact: OnceLock::new(),
            mode,
            born,
            stop: CancelToken::new(),
            closed: AtomicBool::new(false),
            bells: Bells::default(),
            inbox: supply.is_none().then(|| Box::new(inbox().into())),
            gathered: Mutex::new(Gathered::new(mode.collects_values())),
            state: Mutex::new(State {
                board,
                phase: Phase::New,
                kit: Some(Arc::new(kit)),
                supply,
                worker_reading: false,
                paused: false,
                tickets: 0,
                offer_out: false,
                turnstile: terms.rate.clone().map(|limit| Turnstile::new(limit, terms.priority)),
                refusal: None,
                alarm: None,
                links: Vec::new(),
                stop_fired: false,
                wants: Wants::default(),
                sweepers: 0,
                gathering: false,
                reporting: false,
                audience: Audience::Present,
                panic: None,
                settled_at: None,
                in_scope: scope.is_some(),
                scope_place: None,
            }),
            terms,
        }
    }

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

    fn lock(&self) -> Guard<'_, 'a, X, T, E> {
        lock_eagerly(&self.state)
    }

    fn contact(&self) -> &Contact {
        self.contact.get().expect("the batch has been launched")
    }

    /// Changes the state, and commits it.
    fn update<R>(&self, change: impl FnOnce(&mut State<'a, X, T, E>) -> R) -> R {
        let mut state = self.lock();
        let result = change(&mut state);
        self.commit(state);
        result
    }

    /// Keeps the first panic of the batch's own callbacks, and stops the batch if `halt`.
    fn fail(&self, panic: Panic, halt: bool) {
        let surplus = self.update(|state| {
            if halt {
                state.board.halt(Stop::Cancelled);
            }
            if state.panic.is_some() { Some(panic) } else { state.panic.replace(panic) }
        });
        discard(surplus);
    }
}

impl<X: Send, T: Send, E: Send> Work for Engine<'_, X, T, E> {
    fn run(&self, _: &Shared, errand: Errand) {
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
            self.update(|state| state.board.halt(Stop::Cancelled));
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
        self.update(|state| state.paused = false);
    }

    fn abandon_stream(&self) {
        if self.mode == Mode::Stream {
            self.detach(Audience::Left);
        }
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
