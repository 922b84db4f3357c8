//! Lifetime erasure: how work that borrows gets onto threads that outlive the borrow.
//!
//! # Invariants
//!
//! 1. A `Region<'s>` either has `'s = 'static`, or holds the latch of a scope that does not return
//!    or unwind, and so does not let `'s` end, until every member has left.
//! 2. Everything erased here is made a member of that latch here, and leaves it only after it has
//!    dropped all that may borrow. The invariants of the task cell and the batch engine say so.
//! 3. What outlives the scope is an empty shell: a stale ticket, alarm or hook finds no user value
//!    in it. The only exception is results. Their handle owns them, its type names theirs, and it
//!    takes them out when it is dropped. If it is forgotten, the shell is never dropped.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::transmute;
use std::sync::Arc;
use std::{fmt, io, process};

use crate::attempt::terms::Terms;
use crate::batch::engine::{Blueprint, Engine, Outlet};
use crate::batch::handle::Handle;
use crate::primitive::sync::thread;
use crate::primitive::unwind::{catch, contain, discard};
use crate::runtime::latch::{Latch, Member};
use crate::runtime::shared::{Chore, Order, Shared, Work};
use crate::task::cell::{Body, Cell, Joinable};
use crate::task::chore;
use crate::task::handle::Task;
use crate::value::Priority;

/// Runs jobs that borrow from the caller's stack. See [`Pool::scope`](crate::Pool::scope).
///
/// `'s` is the life of the scope, and `'env` that of the data that its jobs may borrow.
pub struct Scope<'s, 'env: 's> {
    pool: Arc<Shared>,
    latch: Arc<Latch>,
    /// Both are invariant, or `'s` could shrink to let a job borrow the body's own locals.
    lifetimes: PhantomData<(&'s mut &'s (), &'env mut &'env ())>,
}

impl<'s, 'env> Scope<'s, 'env> {
    /// Invariant 1.
    pub(super) fn enclose<R>(
        pool: &Arc<Shared>,
        body: impl for<'a> FnOnce(&'a Scope<'a, 'env>) -> R,
    ) -> R {
        let latch = Arc::new(Latch::new(pool));
        let scope = Scope { pool: Arc::clone(pool), latch, lifetimes: PhantomData };
        let result = catch(|| body(&scope));
        // All user code that the wait runs is behind a guard. Were it to unwind all the same, jobs
        // would outlive what they borrow.
        let unjoined = catch(|| scope.latch.wait(pool)).unwrap_or_else(|_| process::abort());
        match (result, unjoined) {
            (Ok(value), None) => value,
            (Ok(value), Some(panic)) => {
                discard(value);
                panic.resume()
            }
            (Err(panic), other) => {
                discard(other);
                panic.resume()
            }
        }
    }

    pub(super) fn region(&'s self) -> Region<'s, 's> {
        Region { pool: &self.pool, latch: Some(&self.latch), lifetime: PhantomData }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// A pool, and the promise that work started through this has ended before `'s` does.
#[derive(Clone, Copy)]
pub(super) struct Region<'p, 's> {
    pool: &'p Arc<Shared>,
    latch: Option<&'p Arc<Latch>>,
    lifetime: PhantomData<&'s mut &'s ()>,
}

impl<'p> Region<'p, 'static> {
    pub(super) fn unscoped(pool: &'p Arc<Shared>) -> Self {
        Self { pool, latch: None, lifetime: PhantomData }
    }
}

impl<'p, 's> Region<'p, 's> {
    pub(super) fn pool(self) -> &'p Arc<Shared> {
        self.pool
    }

    /// Queues a job that has entered the pool's room, and has no handle.
    #[inline]
    pub(super) fn execute(self, job: impl FnOnce() + Send + 's) {
        let Some(latch) = self.latch.filter(|latch| !latch.wants_offers()) else {
            // The scope's worker has to reach the job too, which takes a cell.
            return drop(self.submit(Body::plain(job), None));
        };
        // SAFETY: only the lifetime changes. The chore is a member of the region, and leaves after
        // the call that consumes it has returned (invariant 2).
        let chore = unsafe { transmute::<Chore<'s>, Chore<'static>>(chore::scoped(job, latch)) };
        self.pool.dispatch(Priority::Normal, Order::Chore(chore));
    }

    /// Queues a job that has entered the pool's room.
    #[inline]
    pub(super) fn submit<F, T, E>(self, body: Body<'s, F, T, E>, terms: Option<Terms>) -> Task<T, E>
    where
        F: Send + 's,
        T: Send + 's,
        E: Send + 's,
    {
        let cell = Arc::new(Cell::new(body, self.latch));
        let joinable: Arc<dyn Joinable<T, E> + 's> = cell.clone();
        // SAFETY: only the lifetime changes. The cell is a member of the region, and the task's
        // type names all that it can hold afterwards (invariants 2 and 3).
        let joinable =
            unsafe { transmute::<Arc<dyn Joinable<T, E> + 's>, Arc<dyn Joinable<T, E>>>(joinable) };
        let task = Task::new(joinable, self.pool);
        // SAFETY: as above.
        Cell::launch(cell, self.pool, terms, |cell| unsafe { erase(cell) });
        task
    }

    /// Starts a batch. `outlet` makes its handle or stream, which must detach it when dropped.
    pub(super) fn launch<X, T, E, O>(
        self,
        plan: Blueprint<'s, X, T, E>,
        outlet: impl FnOnce(&Arc<Engine<'s, X, T, E>>) -> O,
    ) -> O
    where
        X: Send + 's,
        T: Send + 's,
        E: Send + 's,
    {
        let engine = Arc::new(Engine::new(self.pool, self.latch, plan));
        let outlet = outlet(&engine);
        // SAFETY: the engine is a member of the region (invariants 2 and 3).
        engine.launch(unsafe { erase(engine.clone()) });
        outlet
    }

    /// The handle of a batch that was launched in this region.
    pub(super) fn handle<X, T, E>(self, engine: &Arc<Engine<'s, X, T, E>>) -> Handle<T, E>
    where
        X: Send + 's,
        T: Send + 's,
        E: Send + 's,
    {
        let outlet: Arc<dyn Outlet<T, E> + 's> = engine.clone();
        // SAFETY: only the lifetime changes. An `Engine<'s>` is made only by `launch` of a region
        // with this very `'s`, as both are invariant in it. So the engine has closed before `'s`
        // ends, and the handle's type names all that is left in it (invariant 3).
        Handle::new(unsafe {
            transmute::<Arc<dyn Outlet<T, E> + 's>, Arc<dyn Outlet<T, E>>>(outlet)
        })
    }

    /// Starts a thread for a batch. If the OS refuses, `chore` is dropped here.
    pub(super) fn spawn_thread(
        self,
        name: &str,
        chore: impl FnOnce() + Send + 's,
    ) -> io::Result<()> {
        let chore: Box<dyn FnOnce() + Send + 's> = Box::new(chore);
        // SAFETY: only the lifetime changes. The thread is a member of the region, and leaves after
        // the call that consumes `chore` has returned.
        let chore =
            unsafe { transmute::<Box<dyn FnOnce() + Send + 's>, Box<dyn FnOnce() + Send>>(chore) };
        let (pool, latch) = (Arc::clone(self.pool), self.latch.cloned());
        self.latch.inspect(|latch| latch.enter(Member::Service));
        // In a cell of its own, so that no frame that outlives the call holds the box as an argument.
        let mut chore = vec![chore];
        let helper = pool.id().helper(move || chore.drain(..).for_each(contain));
        let spawned = catch(|| {
            thread::Builder::new().name(name.to_owned()).spawn(move || {
                helper();
                drop(pool); // Its id was in use until now.
                latch.inspect(|latch| latch.leave(Member::Service));
            })
        });
        // A panic can only come from dropping `chore`, after a refusal.
        let spawned = spawned.unwrap_or_else(|panic| Err(io::Error::other(panic.to_string())));
        spawned
            .map(drop)
            .inspect_err(|_| _ = self.latch.inspect(|latch| latch.leave(Member::Service)))
    }
}

/// # Safety
///
/// `work` is a member of a region that ends before `'s` does.
unsafe fn erase<'s>(work: Arc<dyn Work + 's>) -> Arc<dyn Work> {
    // SAFETY: only the lifetime changes, and the caller answers for that.
    unsafe { transmute::<Arc<dyn Work + 's>, Arc<dyn Work>>(work) }
}
