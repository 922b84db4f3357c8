//! Waiting for a condition that lives in atomics.

use std::time::Instant;

use super::sync::{
    AtomicUsize, Condvar, Mutex, Relaxed, SeqCst, fence, is_past, sleep, spin_until,
};

/// Lets threads sleep until a condition holds, at the price of one fence when nobody sleeps.
///
/// A waiter announces itself and then checks the condition; a notifier changes the condition and
/// then looks for waiters. With a fence between the two steps on each side, at least one of them
/// sees the other.
#[derive(Default)]
pub(crate) struct Event {
    waiters: AtomicUsize,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Event {
    /// Returns true once `ready` holds, or false at `deadline`.
    pub(crate) fn wait(&self, deadline: Option<Instant>, mut ready: impl FnMut() -> bool) -> bool {
        let mut guard = self.lock.lock();
        self.waiters.fetch_add(1, Relaxed);
        fence(SeqCst);
        let mut holds = ready();
        while !holds && !is_past(deadline) {
            sleep(&self.changed, &mut guard, deadline);
            holds = ready();
        }
        self.waiters.fetch_sub(1, Relaxed);
        holds
    }

    /// Like [`wait`](Self::wait), for a condition that may well hold in a few microseconds.
    pub(crate) fn spin_and_wait(
        &self,
        deadline: Option<Instant>,
        ready: impl Fn() -> bool,
    ) -> bool {
        (!is_past(deadline) && spin_until(&ready)) || self.wait(deadline, ready)
    }

    /// Call after changing the condition.
    pub(crate) fn notify(&self) {
        fence(SeqCst);
        if self.waiters.load(Relaxed) > 0 {
            // A waiter holds the lock from its check until it sleeps.
            drop(self.lock.lock());
            self.changed.notify_all();
        }
    }
}
