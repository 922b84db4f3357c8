//! A fence that one thread executes on behalf of all others: Linux's `membarrier`.
//!
//! Two threads that each store and then load need a fence on both sides. If one side is rare, it
//! can pay for both, and the other only has to keep the compiler from reordering. Other systems,
//! loom and the sanitizers never get a [`Barrier`], and so keep the ordinary fence.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Proof that the process has registered for the barrier.
#[derive(Clone, Copy)]
pub(crate) struct Barrier(());

static REGISTERED: OnceLock<Option<Barrier>> = OnceLock::new();

impl Barrier {
    /// The barrier, if it is ready. Registering takes milliseconds, so the first call hands that
    /// to `in_background`.
    pub(crate) fn get(in_background: impl FnOnce(fn())) -> Option<Self> {
        static REQUESTED: AtomicBool = AtomicBool::new(false);
        if !REQUESTED.load(Relaxed) && !REQUESTED.swap(true, Relaxed) {
            in_background(|| _ = REGISTERED.set(system::register().then_some(Self(()))));
        }
        REGISTERED.get().copied().flatten()
    }

    /// Acts as a sequentially consistent fence on every thread of the process.
    pub(crate) fn run(self) {
        if !system::run() {
            std::process::abort(); // Two threads could now both own an item.
        }
    }
}

#[cfg(all(target_os = "linux", not(any(loom, sanitizer, miri))))]
mod system {
    use rustix::thread::{MembarrierCommand, membarrier};

    pub(super) fn register() -> bool {
        membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok() && run()
    }

    pub(super) fn run() -> bool {
        membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}

#[cfg(not(all(target_os = "linux", not(any(loom, sanitizer, miri)))))]
mod system {
    pub(super) use run as register;

    pub(super) fn run() -> bool {
        false
    }
}
