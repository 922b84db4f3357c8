//! The one source of locks, atomics, channels, threads and time, so that loom can stand in.

pub(crate) use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

#[cfg(all(test, loom))]
pub(crate) use super::loom_sync::*;
#[cfg(not(all(test, loom)))]
pub(crate) use real::*;

/// Durations from here up mean "never". Adding this much to an `Instant` cannot overflow.
pub(crate) const FOREVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// `from + delay`, without overflow.
pub(crate) fn later(from: Instant, delay: Duration) -> Instant {
    from + delay.min(FOREVER)
}

/// The deadline that is `delay` from now.
pub(crate) fn after(delay: Duration) -> Option<Instant> {
    (delay < FOREVER).then(|| now() + delay)
}

/// The earlier of two deadlines, where `None` is never.
pub(crate) fn earliest(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}

/// Whether `deadline` has come. Reads the clock only if there is one.
pub(crate) fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| now() >= deadline)
}

/// Sleeps until `condvar` is notified or `deadline` comes. The caller checks which.
pub(crate) fn sleep<T>(
    condvar: &Condvar,
    guard: &mut MutexGuard<'_, T>,
    deadline: Option<Instant>,
) {
    match deadline {
        None => condvar.wait(guard),
        Some(deadline) => _ = condvar.wait_until(guard, deadline),
    }
}

#[cfg(not(all(test, loom)))]
mod real {
    pub(crate) use std::hint::spin_loop as relax;
    pub(crate) use std::sync::OnceLock;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, fence};
    use std::time::Instant;
    pub(crate) use std::{thread, thread_local};

    pub(crate) use crossbeam_channel::{Receiver, Sender, bounded};
    pub(crate) use parking_lot::{Condvar, Mutex, MutexGuard};

    pub(crate) use crate::primitive::spin::{idle_for, lock_eagerly, spin_until};

    #[inline]
    pub(crate) fn now() -> Instant {
        #[cfg(test)]
        if let Some(time) = super::fake_clock::read() {
            return time;
        }
        Instant::now()
    }

    /// The deadline of a wait that ends only so that the waiter can look again.
    pub(crate) fn poll_deadline() -> Option<Instant> {
        super::after(crate::tuning::POLL_INTERVAL)
    }

    /// Shows accesses through raw pointers to loom. Nothing in a real build.
    pub(crate) struct AccessCheck;

    impl AccessCheck {
        pub(crate) fn new(_slots: usize) -> Self {
            Self
        }

        #[inline]
        pub(crate) fn access(&self, _slots: std::ops::Range<usize>) {}
    }
}

/// A clock for one thread, which from its first move on stands still otherwise.
#[cfg(all(test, not(loom)))]
pub(crate) mod fake_clock {
    use std::cell::Cell;
    use std::time::{Duration, Instant};

    thread_local! {
        static TIME: Cell<Option<Instant>> = const { Cell::new(None) };
        static READS: Cell<u32> = const { Cell::new(0) };
    }

    pub(crate) fn advance(by: Duration) {
        READS.set(0);
        TIME.set(Some(super::now() + by));
    }

    /// Fails a test that would otherwise hang, in a loop that waits for time to pass.
    pub(super) fn read() -> Option<Instant> {
        TIME.get().inspect(|_| assert_ne!(READS.replace(READS.get() + 1), 100_000, "a busy loop"))
    }
}
