//! loom's stand-ins for what [`sync`](super::sync) exports.
//!
//! None promises more than the real thing: the channel only acquires and releases, and a timed wait
//! never times out, so no timer can hide a lost wake-up.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{TryRecvError, TrySendError};
use loom::cell::UnsafeCell;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, fence};
pub(crate) use loom::thread;
pub(crate) use loom::thread::yield_now as relax;

/// A poll never sleeps here, and lets the other threads run instead.
pub(crate) fn poll_deadline() -> Option<Instant> {
    relax();
    Some(now())
}

macro_rules! modelled_thread_local {
    (static $name:ident: $kind:ty = const { $value:expr };) => {
        loom::thread_local!(static $name: $kind = $value);
    };
}
pub(crate) use modelled_thread_local as thread_local;

// All threads of a model run on one real thread.
std::thread_local!(static CLOCK_READS: Cell<u32> = const { Cell::new(0) });

/// A clock that moves when it is read, so that a replay sees the same times.
pub(crate) fn now() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_micros(5) * CLOCK_READS.replace(CLOCK_READS.get() + 1)
}

pub(crate) fn reset_clock() {
    CLOCK_READS.set(0);
}

pub(crate) fn spin_until(_: impl FnMut() -> bool) -> bool {
    false
}

pub(crate) fn idle_for(_: Duration) {}

pub(crate) fn lock_eagerly<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock()
}

/// Fails the model if two accesses to a slot are not ordered.
pub(crate) struct AccessCheck(Vec<UnsafeCell<()>>);

impl AccessCheck {
    pub(crate) fn new(slots: usize) -> Self {
        Self((0..slots.min(64)).map(|_| UnsafeCell::new(())).collect())
    }

    pub(crate) fn access(&self, slots: Range<usize>) {
        self.0[slots].iter().for_each(|slot| slot.with_mut(|_| ()));
    }
}

#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

/// Empty only during a wait.
pub(crate) struct MutexGuard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(self.0.lock().ok())
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

pub(crate) struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: AtomicBool,
    lock: Mutex<()>,
}

impl<T> OnceLock<T> {
    pub(crate) fn new() -> Self {
        let (value, is_set, lock) = Default::default();
        Self { value, is_set, lock }
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.is_set.load(Acquire).then(|| self.value.get())?
    }

    pub(crate) fn get_or_init(&self, init: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let _initializing = self.lock.lock();
            let value = self.value.get_or_init(init);
            self.is_set.store(true, Release);
            value
        })
    }
}

#[derive(Default)]
pub(crate) struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        guard.0 = self.0.wait(guard.0.take().unwrap()).ok();
    }

    /// Returns whether it timed out.
    pub(crate) fn wait_until<T>(&self, guard: &mut MutexGuard<'_, T>, _: Instant) -> bool {
        self.wait(guard);
        false
    }

    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// loom switches threads only before its own operations, so a message moves in one step with `len`.
pub(crate) struct Channel<T> {
    capacity: usize,
    len: AtomicUsize,
    messages: std::sync::Mutex<VecDeque<T>>,
}

pub(crate) type Sender<T> = Arc<Channel<T>>;
pub(crate) type Receiver<T> = Arc<Channel<T>>;

pub(crate) fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let (len, messages) = Default::default();
    let channel = Arc::new(Channel { capacity, len, messages });
    (Arc::clone(&channel), channel)
}

impl<T> Channel<T> {
    pub(crate) fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let grow = |len| (len < self.capacity).then_some(len + 1);
        if self.len.fetch_update(AcqRel, Acquire, grow).is_err() {
            return Err(TrySendError::Full(message));
        }
        self.messages.lock().unwrap().push_back(message);
        Ok(())
    }

    pub(crate) fn try_recv(&self) -> Result<T, TryRecvError> {
        let taken = self.len.fetch_update(AcqRel, Acquire, |len| len.checked_sub(1));
        taken
            .map(|_| self.messages.lock().unwrap().pop_front().unwrap())
            .or(Err(TryRecvError::Empty))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len.load(Acquire) == 0
    }
}
