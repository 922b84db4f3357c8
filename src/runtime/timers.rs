//! What the collector thread has to do, and when.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::work::Signaller;
use crate::primitive::sync::{Condvar, Mutex, now, sleep};
use crate::primitive::unwind::contain;

/// When an action is due. The number keeps equal times in order of arrival.
type Key = (Instant, u64);

pub(crate) enum Action {
    Signal(Signaller),
    Call(Box<dyn FnOnce() + Send>),
}

/// Actions to run at given times, on the thread that calls [`serve`](Self::serve).
#[derive(Default)]
pub(crate) struct Timers {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    actions: BTreeMap<Key, Action>,
    arrivals: u64,
    /// When the thread will look again by itself. A later action need not wake it.
    next_look: Option<Instant>,
    stopped: bool,
}

/// A pending action. Dropping it frees the action, unless that has already begun.
pub(crate) struct Timer {
    timers: Arc<Timers>,
    key: Key,
}

impl Timers {
    pub(crate) fn set(self: &Arc<Self>, at: Instant, action: Action) -> Timer {
        Timer { timers: Arc::clone(self), key: self.insert(at, action) }
    }

    /// Like [`set`](Self::set), for an action that is never withdrawn.
    pub(crate) fn call_at(&self, at: Instant, call: impl FnOnce() + Send + 'static) {
        self.insert(at, Action::Call(Box::new(call)));
    }

    fn insert(&self, at: Instant, action: Action) -> Key {
        let mut state = self.state.lock();
        state.arrivals += 1;
        let key = (at, state.arrivals);
        state.actions.insert(key, action);
        if state.next_look.is_none_or(|look| at < look) {
            state.next_look = Some(at);
            drop(state);
            self.changed.notify_one();
        }
        key
    }

    /// Runs the actions that are due.
    pub(crate) fn run_due(&self) {
        let take_due = || {
            let (mut state, now) = (self.state.lock(), now());
            state.actions.first_entry().filter(|first| first.key().0 <= now).map(|due| due.remove())
        };
        while let Some(action) = take_due() {
            contain(|| match action {
                Action::Signal(signaller) => signaller.send(),
                Action::Call(call) => call(),
            });
        }
    }

    /// Runs actions as they fall due, until [`stop`](Self::stop).
    pub(super) fn serve(&self) {
        loop {
            self.run_due();
            let mut state = self.state.lock();
            if state.stopped {
                return;
            }
            // Keeping the time of an action that has been freed costs one idle look, and saves a
            // wake-up for each of the short-lived timers that are set until then.
            let first = state.actions.keys().next().map(|&(at, _)| at);
            let look = first.or(state.next_look.filter(|&look| look > now()));
            state.next_look = look;
            sleep(&self.changed, &mut state, look);
        }
    }

    pub(super) fn stop(&self) {
        self.state.lock().stopped = true;
        self.changed.notify_one();
    }
}

impl Timer {
    pub(crate) fn at(&self) -> Instant {
        self.key.0
    }

    pub(crate) fn is_on(&self, timers: &Arc<Timers>) -> bool {
        Arc::ptr_eq(&self.timers, timers)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let action = self.timers.state.lock().actions.remove(&self.key);
        drop(action);
    }
}
