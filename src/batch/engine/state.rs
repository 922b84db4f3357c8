//! The engine's data.

use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::bells::{Bells, Wants};
use super::blueprint::{Blueprint, Kit, Mode};
use super::gathered::Gathered;
use crate::attempt::terms::{Contact, Terms};
use crate::batch::board::Board;
use crate::batch::input::source::{Inbox, Lot, Supply};
use crate::primitive::roster::Place;
use crate::primitive::sync::{AtomicBool, Mutex, MutexGuard, lock_eagerly, now};
use crate::primitive::timers::Alarm;
use crate::primitive::token::{CancelGuard, CancelToken};
use crate::runtime::census::Activity;
use crate::runtime::latch::{Latch, Member};
use crate::runtime::rate::{Refusal, Turnstile};
use crate::runtime::shared::Shared;
use crate::value::Panic;

pub(crate) struct Engine<'a, X, T, E> {
    pub(super) pool: Arc<Shared>,
    pub(super) scope: Option<Arc<Latch>>,
    pub(super) contact: OnceLock<Contact>,
    pub(super) mode: Mode,
    pub(super) terms: Terms,
    pub(super) born: Instant,
    /// What running attempts watch. It fires after the board has stopped.
    pub(super) stop: CancelToken,
    pub(super) closed: AtomicBool,
    pub(super) bells: Bells,
    /// Present if a reader thread or the caller reads the input.
    pub(super) inbox: Option<Box<CachePadded<Mutex<Inbox<X>>>>>,
    pub(super) gathered: Mutex<Gathered<T, E>>,
    pub(super) state: Mutex<State<'a, X, T, E>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    New,
    /// Counted by the pool.
    Open(Place, Activity),
    Closed,
}

/// Whether anyone is there to receive the outcomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    Present,
    /// It has got what it wanted.
    Satisfied,
    /// It went away without joining, so a job's panic goes to the scope.
    Left,
}

pub(super) struct State<'a, X, T, E> {
    pub(super) board: Board<X, T, E>,
    pub(super) phase: Phase,
    pub(super) kit: Option<Arc<Kit<'a, X, T, E>>>,
    /// The input that workers read, while none of them is reading.
    pub(super) supply: Option<Box<dyn Supply<X> + 'a>>,
    pub(super) worker_reading: bool,

    /// The thread that paused the batch.
    pub(super) pauser: Option<ThreadId>,
    /// Tickets in the pool's queue. A worker that leaves work behind sends the next.
    pub(super) tickets: usize,
    /// Whether the scope has an offer that it has not taken up.
    pub(super) offer_out: bool,
    pub(super) turnstile: Option<Turnstile>,
    pub(super) refusal: Option<Refusal>,
    pub(super) alarm: Option<Alarm>,
    pub(super) links: Vec<CancelGuard>,
    pub(super) stop_fired: bool,

    pub(super) wants: Wants,
    pub(super) sweepers: usize,
    pub(super) gathering: bool,
    pub(super) reporting: bool,
    pub(super) audience: Audience,
    /// A panic in the input, a key function or a callback, to be raised in whoever waits.
    pub(super) panic: Option<Panic>,
    pub(super) settled_at: Option<Instant>,
    /// What the scope counts the batch as, until it leaves.
    pub(super) member: Option<Member>,
    pub(super) scope_place: Option<Place>,
}

pub(super) type Guard<'g, 'a, X, T, E> = MutexGuard<'g, State<'a, X, T, E>>;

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
                pauser: None,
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
                member: scope.map(|_| mode.member()),
                scope_place: None,
            }),
            terms,
        }
    }

    pub(super) fn lock(&self) -> Guard<'_, 'a, X, T, E> {
        lock_eagerly(&self.state)
    }

    pub(super) fn contact(&self) -> &Contact {
        self.contact.get().expect("the batch has been launched")
    }
}
