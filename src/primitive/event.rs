//! Sleeping until something changes. A thread can listen to any number of events at once.
//!
//! A waiter listens and then checks its condition; a notifier changes the condition and then looks
//! for listeners. With a fence between the two steps on each side, at least one sees the other.

use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;

use smallvec::SmallVec;

use super::sync::{
    Acquire, AtomicBool, AtomicUsize, Condvar, Mutex, Relaxed, Release, SeqCst, fence, is_past,
    sleep, spin_until, thread_local,
};
use super::unwind::contain;

/// Wakes each listener once. It costs one fence when nobody listens.
#[derive(Default)]
pub(crate) struct Event {
    has_listeners: AtomicBool,
    listeners: Mutex<SmallVec<[Waker; 1]>>,
}

impl Event {
    /// Has the next [`notify`](Self::notify) wake `waker`. Check the condition afterwards.
    pub(crate) fn listen(&self, waker: &Waker) {
        let mut listeners = self.listeners.lock();
        if !listeners.iter().any(|listener| listener.will_wake(waker)) {
            listeners.push(waker.clone());
            self.has_listeners.store(true, Relaxed);
        }
        drop(listeners);
        fence(SeqCst);
    }

    pub(crate) fn unlisten(&self, waker: &Waker) {
        if self.has_listeners.load(Relaxed) {
            let mut listeners = self.listeners.lock();
            listeners.retain(|listener| !listener.will_wake(waker));
            self.has_listeners.store(!listeners.is_empty(), Relaxed);
        }
    }

    /// Call after changing the condition. The waker of a future is user code.
    pub(crate) fn notify(&self) {
        fence(SeqCst);
        if self.has_listeners.load(Relaxed) {
            let mut listeners = self.listeners.lock();
            self.has_listeners.store(false, Relaxed);
            let woken = std::mem::take(&mut *listeners);
            drop(listeners);
            woken.into_iter().for_each(|waker| contain(|| waker.wake()));
        }
    }

    /// Returns true once `ready` holds, or false at `deadline`.
    pub(crate) fn wait(&self, deadline: Option<Instant>, mut ready: impl FnMut() -> bool) -> bool {
        let parker = Parker::current();
        loop {
            let wakeups = parker.wakeups();
            self.listen(&parker.waker);
            let holds = ready();
            if holds || is_past(deadline) {
                self.unlisten(&parker.waker);
                return holds;
            }
            parker.park(wakeups, deadline);
        }
    }
}

/// Puts a thread to sleep. Unlike [`std::thread::park`] it counts wake-ups, so neither a job nor a
/// nested wait can use up one that was meant for an outer wait.
#[derive(Clone)]
pub(crate) struct Parker {
    pub(crate) waker: Waker,
    signal: Arc<Signal>,
}

#[derive(Default)]
struct Signal {
    wakeups: AtomicUsize,
    lock: Mutex<()>,
    woken: Condvar,
}

thread_local! {
    static PARKER: OnceCell<Parker> = const { OnceCell::new() };
}

impl Parker {
    pub(crate) fn current() -> Self {
        let new = || {
            let signal = Arc::new(Signal::default());
            Self { waker: Arc::clone(&signal).into(), signal }
        };
        PARKER.try_with(|parker| parker.get_or_init(new).clone()).unwrap_or_else(|_| new())
    }

    /// Read this before listening, and give it to [`park`](Self::park).
    pub(crate) fn wakeups(&self) -> usize {
        self.signal.wakeups.load(Acquire)
    }

    /// Blocks until there has been a wake-up since `wakeups` was read, or until `deadline`.
    pub(crate) fn park(&self, wakeups: usize, deadline: Option<Instant>) {
        let mut guard = self.signal.lock.lock();
        while self.wakeups() == wakeups && !is_past(deadline) {
            sleep(&self.signal.woken, &mut guard, deadline);
        }
    }

    /// Like [`park`](Self::park), for a wake-up that may well come in a few microseconds.
    pub(crate) fn spin_and_park(&self, wakeups: usize, deadline: Option<Instant>) {
        if !spin_until(|| self.wakeups() != wakeups) {
            self.park(wakeups, deadline);
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wakeups.fetch_add(1, Release);
        drop(self.lock.lock()); // A sleeper holds the lock from its check until it sleeps.
        self.woken.notify_one();
    }
}
