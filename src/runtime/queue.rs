//! The queue that workers pull from: a lane for each priority, and the pause switch.

use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::idle::Idle;
use super::lane::{Lane, Ticket};
use crate::primitive::sync::{Acquire, AtomicUsize, Relaxed, Release, SeqCst, fence, relax};
use crate::value::{Priority, Turns};

/// The channels allocate all their slots up front, so they stay small. The rest spills.
const MAX_SLOTS: usize = 4096;
const MAX_SIDE_SLOTS: usize = 256;

/// A worker that has caught up with a producer stays away for a moment. On its heels, each ticket
/// would move the same few cache lines between their cores, and slow both down severalfold.
const HEAD_START_PER_TICKET: Duration = Duration::from_nanos(400);
const MAX_HEAD_START: Duration = Duration::from_micros(20);

const PAUSED: usize = 1 << 3;
const CLOSED: usize = 1 << 4;

/// The signal that says "this lane may hold a ticket".
const fn occupied(priority: Priority) -> usize {
    1 << priority as usize
}

pub(crate) struct Queue<T> {
    lanes: [Lane<T>; 3],
    /// Read for every item of a batch, so it is written rarely: a push sets its lane's bit only if
    /// that is clear, and only a batch that is held up by a bit for an empty lane clears it.
    signals: CachePadded<AtomicUsize>,
    idle: CachePadded<Idle>,
}

/// What a worker remembers from one ticket to the next.
#[derive(Default)]
pub(super) struct Taker {
    turns: Turns,
    /// Tickets taken in a row without having to search.
    streak: u32,
}

/// The signals for which a running batch gives its worker back.
#[derive(Clone, Copy)]
pub(crate) struct Deference(usize);

impl Deference {
    /// For a worker that runs what its job waits for.
    pub(crate) const NONE: Self = Self(0);

    /// To a pause, and to any work that waits.
    pub(crate) const ALL: Self = Self(CLOSED - 1);

    /// To a pause, and to all priorities above `own`.
    pub(crate) fn above(own: Priority) -> Self {
        let higher = Priority::ASCENDING.into_iter().filter(|&other| other > own);
        Self(higher.fold(PAUSED, |signals, other| signals | occupied(other)))
    }
}

impl<T: Ticket> Queue<T> {
    pub(super) fn new(capacity: usize) -> Self {
        let slots = [MAX_SIDE_SLOTS, MAX_SLOTS, MAX_SIDE_SLOTS].map(|most| capacity.min(most));
        Self { lanes: slots.map(Lane::new), signals: Default::default(), idle: Default::default() }
    }

    /// Never blocks. Follow it with [`announce`](Self::announce), best with no lock held.
    #[inline]
    pub(crate) fn push(&self, priority: Priority, ticket: T) {
        self.lanes[priority as usize].push(ticket, self.is_paused());
    }

    /// Tells the workers about a push.
    #[inline]
    pub(crate) fn announce(&self, priority: Priority) {
        fence(SeqCst);
        if self.signals.load(Relaxed) & occupied(priority) == 0 {
            self.signals.fetch_or(occupied(priority), Release);
        }
        self.idle.wake_one();
    }

    /// A ticket, if there is one now.
    #[inline]
    pub(super) fn take(&self, Taker { turns, streak }: &mut Taker) -> Option<T> {
        self.pop(turns).inspect(|_| *streak = streak.saturating_add(1))
    }

    /// Blocks until there is a ticket. `None` tells the worker to end.
    pub(super) fn search(&self, Taker { turns, streak }: &mut Taker) -> Option<T> {
        let streak = std::mem::take(streak).saturating_sub(1);
        let head_start = (HEAD_START_PER_TICKET * streak).min(MAX_HEAD_START);
        let next = self.idle.search(head_start, || {
            while self.has_work() {
                if let Some(ticket) = self.pop(turns) {
                    return Some(Some(ticket));
                }
                relax();
            }
            (self.signals.load(Acquire) & CLOSED != 0).then_some(None)
        });
        if self.has_work() {
            self.idle.wake_one();
        }
        next
    }

    #[inline]
    fn pop(&self, turns: &mut Turns) -> Option<T> {
        if self.is_paused() {
            return None;
        }
        let [low, normal, high] = &self.lanes;
        let (low, high) = (!low.is_empty(), !high.is_empty());
        // The usual lane is asked only when that matters: its tail is the producers' cache line.
        let waiting = [low, !(low || high) || !normal.is_empty(), high];
        let turn = turns.next(waiting)?;
        let ticket = self.lanes[turn as usize].pop(|| self.is_paused())?;
        turns.record(turn, waiting);
        Some(ticket)
    }

    /// Whether a worker that asked now would get a ticket.
    pub(crate) fn has_work(&self) -> bool {
        !self.is_paused() && self.lanes.iter().any(|lane| !lane.is_empty())
    }

    pub(crate) fn idle_workers(&self) -> usize {
        self.idle.count()
    }

    /// Whether a batch should give its worker back before its next item. Usually one load.
    #[inline]
    pub(crate) fn preempts(&self, deference: Deference) -> bool {
        let raised = self.signals.load(Acquire) & deference.0;
        raised != 0 && self.confirm(raised)
    }

    #[cold]
    fn confirm(&self, raised: usize) -> bool {
        let holds_work = |priority: Priority| {
            let lane = &self.lanes[priority as usize];
            if lane.is_empty() {
                // Pairs with the fence in `announce`: a racing push sets the bit again, or is seen.
                self.signals.fetch_and(!occupied(priority), Relaxed);
                fence(SeqCst);
                if lane.is_empty() {
                    return false;
                }
                self.signals.fetch_or(occupied(priority), Release);
            }
            true
        };
        let signalled = Priority::ASCENDING.into_iter().filter(|&p| raised & occupied(p) != 0);
        raised & PAUSED != 0 || signalled.rev().any(holds_work)
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.signals.load(Acquire) & PAUSED != 0
    }

    pub(super) fn pause(&self) {
        self.signals.fetch_or(PAUSED, Release);
    }

    pub(super) fn resume(&self) {
        self.signals.fetch_and(!PAUSED, Release);
        fence(SeqCst);
        self.idle.wake_one();
    }

    /// Takes every ticket that was pushed before the call.
    pub(super) fn drain(&self) -> Vec<(Priority, T)> {
        let of_lane = |p: Priority| self.lanes[p as usize].drain().into_iter().map(move |t| (p, t));
        Priority::ASCENDING.into_iter().flat_map(of_lane).collect()
    }

    /// Ends the workers. All work is done, so any ticket that is left is stale; it may own the
    /// pool's shared state, and has to go.
    pub(super) fn close(&self) {
        self.signals.fetch_or(CLOSED, Release);
        self.idle.wake_all();
        drop(self.drain());
    }
}
