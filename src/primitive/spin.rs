//! Short waits that do not sleep. Nothing depends on them but speed.

use std::cell::Cell;
use std::hint::spin_loop;
use std::thread::yield_now;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::tuning::{LONG_YIELD, SHORT_YIELD, SPIN_TIME, SPINS, WAITS_WITHOUT_YIELD};

/// What this thread's last yield said about its core.
#[derive(Clone, Copy)]
enum Core {
    /// Spinning notices a change soonest.
    Own,
    /// The thread that we wait for may need this core, so spinning only delays it.
    Shared,
    /// Only a thread that sleeps gets the core back promptly. This holds for so many more waits.
    Contested(u32),
}

thread_local!(static CORE: Cell<Core> = const { Cell::new(Core::Own) });

/// Polls `ready` for as long as that is cheaper than sleeping, and returns whether it held.
pub(crate) fn spin_until(mut ready: impl FnMut() -> bool) -> bool {
    let core = CORE.get();
    for _ in 0..if matches!(core, Core::Shared) { 1 } else { SPINS } {
        if ready() {
            return true;
        }
        spin_loop();
    }
    if let Core::Contested(waits @ 1..) = core {
        CORE.set(Core::Contested(waits - 1));
        return false;
    }
    let start = Instant::now();
    let mut last = start;
    while last - start < SPIN_TIME {
        yield_now();
        let before = std::mem::replace(&mut last, Instant::now());
        CORE.set(match last - before {
            took if took < SHORT_YIELD => Core::Own,
            took if took < LONG_YIELD => Core::Shared,
            _ => Core::Contested(WAITS_WITHOUT_YIELD),
        });
        if ready() {
            return true;
        }
    }
    false
}

/// Lets a few microseconds pass without touching shared memory.
pub(crate) fn idle_for(delay: Duration) {
    if !delay.is_zero() {
        let until = Instant::now() + delay;
        spin_until(|| Instant::now() >= until);
    }
}

/// Locks a mutex that is held for a microsecond or so. `lock` would yield long before that, and
/// with another thread on the core, coming back takes several times as long.
pub(crate) fn lock_eagerly<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let try_lock = |_| {
        mutex.try_lock().or_else(|| {
            (0..3).for_each(|_| spin_loop());
            None
        })
    };
    let guard = (0..SPINS).find_map(try_lock).unwrap_or_else(|| mutex.lock());
    #[cfg(all(test, not(loom)))]
    crate::scaling::note_lock::<T>();
    guard
}
