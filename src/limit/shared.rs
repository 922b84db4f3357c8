//! One limit, as all the work under it shares it.
//!
//! # Invariants
//!
//! 1. Whoever changes a limit unlocks it through [`Locked::commit`], which wakes the waiter whose
//!    turn has come and sets the timer for the next.
//! 2. Limits are locked in the order of their addresses, after any lock of a job or a batch. So
//!    wake-ups are collected in [`Wakeups`], and sent once all of those locks are released.

use std::cell::OnceCell;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::allowance::Allowance;
use super::waiters::Waiters;
use crate::primitive::sync::{
    Acquire, AtomicU8, Mutex, MutexGuard, Relaxed, Release, later, lock_eagerly, now,
};
use crate::runtime::timers::{Action, Timer};
use crate::runtime::work::Signaller;

/// Values of [`SharedLimit::renewal`] that are above every level.
const NOT_RENEWABLE: u8 = u8::MAX - 1;
const QUEUE: u8 = u8::MAX;

/// Wake-ups that are sent when this is dropped (invariant 2).
#[derive(Default)]
pub(crate) struct Wakeups(SmallVec<[Signaller; 1]>);

impl Drop for Wakeups {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Signaller::send);
    }
}

pub(crate) struct SharedLimit {
    /// The lowest level of work that may hand its place to its next item without the lock.
    renewal: AtomicU8,
    pub(super) is_adaptive: bool,
    state: Mutex<State>,
}

/// What each start writes comes first, next to the lock.
#[repr(C)]
pub(super) struct State {
    pub(super) allowance: Allowance,
    pub(super) waiters: Waiters,
    timer: Option<Timer>,
    /// Whether the user has called `set`.
    pub(super) was_set: bool,
}

/// A locked limit. It reads the clock at most once, and only if that matters.
pub(super) struct Locked<'l> {
    limit: &'l Arc<SharedLimit>,
    pub(super) state: MutexGuard<'l, State>,
    time: OnceCell<Instant>,
}

impl State {
    fn renewal(&self) -> u8 {
        match &self.allowance {
            allowance if allowance.is_queue() => QUEUE,
            allowance if !allowance.is_renewable() => NOT_RENEWABLE,
            _ => self.waiters.top_level().unwrap_or(0),
        }
    }
}

impl SharedLimit {
    pub(crate) fn new(allowance: Allowance) -> Arc<Self> {
        let is_adaptive = allowance.is_adaptive();
        let state = State { allowance, waiters: Waiters::default(), timer: None, was_set: false };
        let renewal = AtomicU8::new(state.renewal());
        Arc::new(Self { renewal, is_adaptive, state: Mutex::new(state) })
    }

    pub(super) fn lock(self: &Arc<Self>) -> Locked<'_> {
        let mut locked =
            Locked { limit: self, state: lock_eagerly(&self.state), time: OnceCell::new() };
        if locked.state.allowance.is_timed() {
            let now = locked.now();
            locked.state.allowance.advance(now);
        }
        locked
    }

    pub(super) fn is_queue(&self) -> bool {
        self.renewal.load(Acquire) == QUEUE
    }

    #[inline]
    pub(super) fn is_renewable_at(&self, level: u8) -> bool {
        self.renewal.load(Acquire) <= level
    }

    fn update(self: &Arc<Self>, change: impl FnOnce(&mut Locked<'_>, &mut Wakeups)) {
        let mut wakeups = Wakeups::default();
        let mut locked = self.lock();
        change(&mut locked, &mut wakeups);
        locked.commit(&mut wakeups);
    }

    pub(super) fn set(self: &Arc<Self>, total: u64, span: Option<Duration>) {
        self.update(|locked, _| {
            let State { allowance, waiters, was_set, .. } = &mut *locked.state;
            allowance.set(total, span);
            *was_set = true;
            if !allowance.is_queue() {
                waiters.forget_queued();
            }
        });
    }

    pub(super) fn hold_for(self: &Arc<Self>, duration: Duration) {
        self.update(|locked, wakeups| locked.hold_for(duration, wakeups));
    }
}

impl Locked<'_> {
    pub(super) fn now(&self) -> Instant {
        *self.time.get_or_init(now)
    }

    pub(super) fn hold_for(&mut self, duration: Duration, wakeups: &mut Wakeups) {
        let now = self.now();
        self.state.allowance.hold_until(later(now, duration));
        self.state.allowance.advance(now);
        self.state.waiters.wake_starved(|waiter| wakeups.0.push(waiter));
    }

    /// Books a start at `level`. Returns what its release needs, unless there is no release.
    pub(super) fn take(&mut self, cost: u64, level: u8, wakeups: &mut Wakeups) -> Option<u64> {
        self.state.waiters.count_pass(level, |waiter| wakeups.0.push(waiter));
        self.state.allowance.take(cost, || *self.time.get_or_init(now))
    }

    /// Invariant 1.
    pub(super) fn commit(mut self, wakeups: &mut Wakeups) {
        let now = (!self.state.waiters.is_empty()).then(|| self.now());
        let State { allowance, waiters, timer, .. } = &mut *self.state;
        match now.and_then(|now| waiters.wake_next(allowance, now, |waiter| wakeups.0.push(waiter)))
        {
            // A store would take another cache line from the other workers.
            None if timer.is_none() => {}
            None => *timer = None,
            // A timer that rings early is harmless, and cheaper than moving it for each start.
            Some((at, timers))
                if timer.as_ref().is_some_and(|t| t.at() <= at && t.is_on(&timers)) => {}
            Some((at, timers)) => {
                let limit = Arc::downgrade(self.limit);
                *timer = Some(timers.set(at, Action::Call(Box::new(move || ring(&limit)))));
            }
        }
        if self.limit.renewal.load(Relaxed) != self.state.renewal() {
            self.limit.renewal.store(self.state.renewal(), Release);
        }
    }
}

fn ring(limit: &Weak<SharedLimit>) {
    if let Some(limit) = limit.upgrade() {
        limit.update(|locked, _| locked.state.timer = None);
    }
}
