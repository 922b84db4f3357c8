//! What the current thread is to a pool.

use std::cell::Cell;

use crate::primitive::sync::thread_local;

/// Tells apart the pools that are alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PoolId(pub(super) usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Worker(usize),
    Collector,
    /// A reader, sink or callback thread that a worker may be waiting for.
    Deputy,
}

thread_local! {
    static HOME: Cell<Option<(PoolId, Role)>> = const { Cell::new(None) };
}
thread_local! {
    static GUEST_OF: Cell<Option<PoolId>> = const { Cell::new(None) };
}

impl PoolId {
    /// Makes this thread one of the pool's own, for good.
    pub(super) fn adopt_thread(self, role: Role) {
        HOME.with(|home| home.set(Some((self, role))));
    }

    #[inline]
    pub(crate) fn role(self) -> Option<Role> {
        HOME.with(Cell::get).filter(|&(pool, _)| pool == self).map(|(_, role)| role)
    }

    /// This thread's number, if it is one of the pool's workers.
    #[inline]
    pub(crate) fn worker(self) -> Option<usize> {
        match self.role()? {
            Role::Worker(index) => Some(index),
            Role::Collector | Role::Deputy => None,
        }
    }

    /// Runs user code that unfinished work waits for: a callback, or a cancelled job's destructor.
    /// That code may drop the pool, which then must not wait for the work in turn.
    pub(crate) fn as_guest<T>(self, f: impl FnOnce() -> T) -> T {
        struct Restore(Option<PoolId>);
        impl Drop for Restore {
            fn drop(&mut self) {
                GUEST_OF.with(|guest| guest.set(self.0));
            }
        }
        let _restore = Restore(GUEST_OF.with(|guest| guest.replace(Some(self))));
        f()
    }

    /// Wraps the body of a thread that is about to be started for a batch of this thread's.
    pub(crate) fn helper<T>(self, body: impl FnOnce() -> T) -> impl FnOnce() -> T {
        let is_deputy = self.role().is_some();
        move || {
            if is_deputy {
                self.adopt_thread(Role::Deputy);
            }
            self.as_guest(body)
        }
    }

    /// Whether waiting for the pool's work would mean waiting for this very thread.
    pub(crate) fn depends_on_this_thread(self) -> bool {
        self.role().is_some() || GUEST_OF.with(Cell::get) == Some(self)
    }
}
