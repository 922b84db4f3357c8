//! What the current thread is to a pool, and which work it is doing.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use super::foreign_waits::ForeignWaits;
use super::work::{PoolId, Work};
use crate::primitive::sync::thread_local;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Worker(usize),
    Collector,
    /// The reader, sink or callback thread of a batch that one of the pool's own threads started.
    Helper,
}

thread_local! {
    static ROLE: Cell<Option<(PoolId, Role)>> = const { Cell::new(None) };
}
thread_local! {
    static CALLED_BY: Cell<Option<PoolId>> = const { Cell::new(None) };
}
thread_local! {
    static WORK: RefCell<Option<Arc<dyn Work>>> = const { RefCell::new(None) };
}

thread_local! {
    static FOREIGN_WAITS: OnceCell<Arc<ForeignWaits>> = const { OnceCell::new() };
}

impl PoolId {
    /// Makes this thread one of the pool's own, for good.
    pub(crate) fn adopt_thread(self, role: Role) {
        ROLE.with(|own| own.set(Some((self, role))));
    }

    #[inline]
    pub(crate) fn role(self) -> Option<Role> {
        ROLE.with(Cell::get).filter(|&(pool, _)| pool == self).map(|(_, role)| role)
    }

    /// This thread's number, if it is one of the pool's workers.
    #[inline]
    pub(crate) fn worker(self) -> Option<usize> {
        match self.role()? {
            Role::Worker(index) => Some(index),
            Role::Collector | Role::Helper => None,
        }
    }

    /// Runs user code that unfinished work waits for, such as a callback or a destructor. That code
    /// may drop the pool, which then must not wait for the work in turn. `f` must not unwind.
    pub(crate) fn call_back<T>(self, f: impl FnOnce() -> T) -> T {
        let outer = CALLED_BY.with(|pool| pool.replace(Some(self)));
        let result = f();
        CALLED_BY.with(|pool| pool.set(outer));
        result
    }

    /// Whether waiting for the pool's work would mean waiting for this very thread.
    pub(crate) fn depends_on_this_thread(self) -> bool {
        self.role().is_some() || CALLED_BY.with(Cell::get) == Some(self)
    }
}

/// The pool that this thread is a worker of.
pub(crate) fn worker_pool() -> Option<PoolId> {
    ROLE.with(Cell::get).map(|(pool, _)| pool).filter(|pool| pool.worker().is_some())
}

pub(super) fn set_foreign_waits(waits: Arc<ForeignWaits>) {
    FOREIGN_WAITS.with(|own| _ = own.set(waits));
}

/// On a worker, its pool's waits for other pools.
pub(super) fn foreign_waits() -> Option<Arc<ForeignWaits>> {
    FOREIGN_WAITS.try_with(|waits| waits.get().cloned()).ok().flatten()
}

/// The work that depends on whatever this thread waits for.
pub(crate) fn work() -> Option<Arc<dyn Work>> {
    WORK.try_with(|work| work.borrow().clone()).ok().flatten()
}

/// Whether a worker could be waiting for this thread, or is this thread.
pub(crate) fn is_nested() -> bool {
    worker_pool().is_some() || WORK.try_with(|work| work.borrow().is_some()).unwrap_or(false)
}

/// Runs `f`, which must not unwind, on behalf of `work`.
#[inline]
pub(crate) fn with_work<T>(work: &Arc<dyn Work>, f: impl FnOnce() -> T) -> T {
    let outer = WORK.try_with(|own| own.replace(Some(Arc::clone(work))));
    let result = f();
    drop(outer.map(|outer| WORK.with(|own| own.replace(outer))));
    result
}
