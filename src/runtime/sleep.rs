//! How workers with nothing to do search, sleep and wake.
//!
//! # Invariants
//!
//! 1. While work waits and a worker sleeps, another worker is searching or about to be woken. So a
//!    push wakes nobody if there is a searcher, and a searcher that finds work passes the duty on.
//! 2. A pusher fences between its push and [`Sleep::wake`]; a searcher fences between giving up its
//!    duty and its last look. So one of them sees the other.
//! 3. The number of sleepers changes only under the lock. The waker counts the woken worker as a
//!    searcher, so the pushes that follow do not pay for a wake-up each.

use std::time::Duration;

use crate::primitive::sync::{
    AtomicU64, Condvar, Mutex, Relaxed, SeqCst, fence, idle_for, spin_until,
};

const SEARCHER: u64 = 1;
const SLEEPER: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Sleep {
    workers: AtomicU64,
    /// Wake-ups sent and not yet taken.
    wakeups: Mutex<u64>,
    woken: Condvar,
}

impl Sleep {
    /// Blocks for `delay`, and then until `look` finds something. The caller must then call
    /// [`wake`](Self::wake) if more work waits (invariant 1).
    pub(super) fn search<T>(&self, delay: Duration, mut look: impl FnMut() -> Option<T>) -> T {
        self.workers.fetch_add(SEARCHER, Relaxed);
        idle_for(delay);
        let mut found = None;
        while found.is_none() {
            spin_until(|| {
                found = look();
                found.is_some()
            });
            found = found.or_else(|| self.sleep_unless(&mut look));
        }
        self.workers.fetch_sub(SEARCHER, Relaxed);
        fence(SeqCst);
        found.expect("the loop ends with a find")
    }

    fn sleep_unless<T>(&self, look: impl FnOnce() -> Option<T>) -> Option<T> {
        let wakeups = self.wakeups.lock();
        self.workers.fetch_add(SLEEPER - SEARCHER, Relaxed);
        drop(wakeups);
        fence(SeqCst);
        let found = look();
        let mut wakeups = self.wakeups.lock();
        if found.is_some() && self.workers.load(Relaxed) >= SLEEPER {
            self.workers.fetch_sub(SLEEPER - SEARCHER, Relaxed);
            return found;
        }
        // With a find and no sleeper left, a wake-up has been sent for this worker.
        while *wakeups == 0 {
            self.woken.wait(&mut wakeups);
        }
        *wakeups -= 1;
        found
    }

    /// Wakes workers until `searchers` are searching. The caller has fenced (invariant 2).
    #[inline]
    pub(super) fn wake(&self, searchers: usize) {
        let missing = || {
            let workers = self.workers.load(Relaxed);
            (searchers as u64).saturating_sub(workers % SLEEPER).min(workers / SLEEPER)
        };
        if missing() > 0 {
            let mut wakeups = self.wakeups.lock();
            let woken = missing();
            self.workers.fetch_sub(woken * (SLEEPER - SEARCHER), Relaxed);
            *wakeups += woken;
            drop(wakeups);
            for _ in 0..woken {
                self.woken.notify_one();
            }
        }
    }

    /// How many workers have nothing to do.
    #[inline]
    pub(super) fn idle(&self) -> usize {
        let workers = self.workers.load(Relaxed);
        (workers / SLEEPER + workers % SLEEPER) as usize
    }
}
