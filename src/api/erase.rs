//! Lifetime erasure: how work that borrows gets onto threads that outlive the borrow.
//!
//! # Invariants
//!
//! 1. A `Spawner<'s>` either has `'s = 'static`, or belongs to a scope that does not return or
//!    unwind, and so does not let `'s` end, until its last member is dropped.
//! 2. Everything that is erased here is given that scope here, and owns a membership of it, which it
//!    drops after all that may borrow.
//! 3. What outlives the scope is an empty shell: a stale queue entry, timer or hook finds no user
//!    value in it. The only exception is results. Their handle owns them, its type names theirs, and
//!    it takes them out when it is dropped. If it is forgotten, the shell is never dropped.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::transmute;
use std::sync::{Arc, Weak};
use std::{fmt, io, process};

use crate::attempt::options::Settings;
use crate::batch::consumer::Consumer;
use crate::batch::context::Context;
use crate::batch::handle::Handle;
use crate::batch::shared::{BatchSpec, SharedBatch};
use crate::primitive::sync::thread;
use crate::primitive::unwind::{catch, contain, discard};
use crate::runtime::current::Role;
use crate::runtime::scope::{Member, PassiveMember, ScopeState};
use crate::runtime::shared::{Detached, Job, Shared};
use crate::runtime::wait::Dependency;
use crate::runtime::work::{Help, Work};
use crate::task::detached;
use crate::task::handle::Task;
use crate::task::plain::{Kind, PlainJob};
use crate::task::promise::Joinable;
use crate::task::scheduled::{Call, ScheduledJob, Start};
use crate::value::{Outcome, Panic, Priority};

/// Runs jobs that borrow from the caller's stack. See [`Pool::scope`](crate::Pool::scope).
///
/// `'s` is the life of the scope, and `'env` that of the data that its jobs may borrow.
pub struct Scope<'s, 'env: 's> {
    state: Arc<ScopeState>,
    /// Both are invariant, or `'s` could shrink to let a job borrow the body's own locals.
    lifetimes: PhantomData<(&'s mut &'s (), &'env mut &'env ())>,
}

impl<'s, 'env> Scope<'s, 'env> {
    /// Invariant 1. `is_nested` says whether a worker may have to reach work through the scope.
    pub(super) fn enclose<R>(
        pool: &Arc<Shared>,
        is_nested: bool,
        body: impl for<'a> FnOnce(&'a Scope<'a, 'env>) -> R,
    ) -> R {
        let scope =
            Scope { state: Arc::new(ScopeState::new(pool, is_nested)), lifetimes: PhantomData };
        let edge = is_nested.then(|| Dependency::on(Help::Always, || scope.state.clone()));
        let result = catch(|| body(&scope));
        let (value, panic) = or_abort(|| {
            let value = result.map_err(|panic| scope.state.fail(panic)).ok();
            drop(edge);
            (value, scope.state.wait())
        });
        match panic {
            None => value.expect("the body's panic is kept"),
            Some(panic) => {
                discard(value);
                panic.resume()
            }
        }
    }

    pub(super) fn spawner(&'s self) -> Spawner<'s, 's> {
        Spawner { pool: &self.state.pool, scope: Some(&self.state), lifetime: PhantomData }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// All user code that a wait runs is behind a guard. Were it to unwind all the same, jobs would
/// outlive what they borrow.
fn or_abort<R>(wait: impl FnOnce() -> R) -> R {
    catch(wait).unwrap_or_else(|_| process::abort())
}

/// Runs `own` here while `other` is on offer to the pool's other workers, and waits for both.
/// `offer` gets the job of `other`, and what it returns is kept until `own` has ended.
pub(super) fn fork<A, B: Send, G>(
    pool: &Arc<Shared>,
    kind: Kind,
    other: impl FnOnce() -> B + Send,
    offer: impl FnOnce(Arc<dyn Work>) -> G,
    own: impl FnOnce() -> A,
) -> (Result<A, Panic>, Outcome<B>) {
    let job = Arc::new(PlainJob::new(pool, None, kind, other));
    or_abort(|| {
        // SAFETY: the job has dropped its closure when it settles, and this function neither returns
        // nor unwinds before it has taken the outcome. The rest is a shell (invariant 3).
        let job = unsafe { erase_job(job) };
        let guard = offer(job.clone().into_work());
        let own = catch(own);
        drop(guard);
        (own, Task::new(job).join())
    })
}

/// A pool, and the promise that work started through this has ended before `'s` does.
#[derive(Clone, Copy)]
pub(super) struct Spawner<'p, 's> {
    pool: &'p Arc<Shared>,
    scope: Option<&'p Arc<ScopeState>>,
    lifetime: PhantomData<&'s mut &'s ()>,
}

impl<'p> Spawner<'p, 'static> {
    pub(super) fn unscoped(pool: &'p Arc<Shared>) -> Self {
        Self { pool, scope: None, lifetime: PhantomData }
    }
}

impl<'p, 's> Spawner<'p, 's> {
    pub(super) fn pool(self) -> &'p Arc<Shared> {
        self.pool
    }

    /// Queues a job that has a place in the queue, and no handle.
    #[inline]
    pub(super) fn execute(self, job: impl FnOnce() + Send + 's) {
        if self.scope.is_some_and(|scope| scope.is_nested()) {
            return drop(self.push_plain(Kind::Executed, job));
        }
        // SAFETY: only the lifetime changes. The queue entry's membership is dropped after the call
        // that consumes the closure has returned (invariant 2).
        let job = unsafe { transmute::<Detached<'s>, Detached<'static>>(detached::new(job)) };
        self.pool.queue.push_job(Priority::Normal, Job::Detached(job, self.scope.map(Member::of)));
    }

    /// Queues a job that has a place in the queue.
    #[inline]
    pub(super) fn submit<T: Send + 's>(self, job: impl FnOnce() -> T + Send + 's) -> Task<T> {
        Task::new(self.push_plain(Kind::Submitted, job))
    }

    #[inline]
    fn push_plain<T: Send + 's>(
        self,
        kind: Kind,
        job: impl FnOnce() -> T + Send + 's,
    ) -> Arc<dyn Joinable<'static, T, std::convert::Infallible>> {
        // SAFETY: the job is given the scope (invariants 2 and 3).
        let job = unsafe { erase_job(Arc::new(PlainJob::new(self.pool, self.scope, kind, job))) };
        let work = job.clone().into_work();
        self.scope.into_iter().for_each(|scope| scope.job_is_ready(&work));
        self.pool.queue.push_job(Priority::Normal, Job::Shared(work));
        job
    }

    /// Starts a job with options. Unless it is periodic, it has a place in the queue.
    pub(super) fn schedule<F: Send + 's, T: Send + 's, E: Send + 's>(
        self,
        job: (F, Call<F, T, E>),
        settings: Settings<'s, F, E>,
        start: Start,
    ) -> Task<T, E> {
        let job = Arc::new_cyclic(|me: &Weak<ScheduledJob<'s, F, T, E>>| {
            // SAFETY: the job is given the scope (invariants 2 and 3).
            ScheduledJob::new(
                self.pool,
                self.scope,
                unsafe { erase_weak(me.clone()) },
                job,
                settings,
            )
        });
        job.launch(start);
        // SAFETY: as above.
        Task::new(unsafe { erase_job(job) })
    }

    /// Makes a batch, and its handle if `'s` need not be in that handle's type. The caller must
    /// launch the batch, and must detach it or take its results, as the handle does.
    pub(super) fn batch<X: Send + 's, T: Send + 's, E: Send + 's>(
        self,
        context: impl FnOnce(Weak<dyn Work>) -> Context,
        spec: BatchSpec<'s, X, T, E>,
    ) -> Spawned<'s, X, T, E> {
        Spawned(Arc::new_cyclic(|me: &Weak<SharedBatch<'s, X, T, E>>| {
            // SAFETY: the batch is given the scope (invariants 2 and 3).
            SharedBatch::new(
                me.clone(),
                context(unsafe { erase_weak(me.clone()) }),
                self.scope,
                spec,
            )
        }))
    }

    /// Starts a thread for a batch. If the OS refuses, `body` is dropped here.
    pub(super) fn spawn_thread(
        self,
        name: &str,
        body: impl FnOnce() + Send + 's,
    ) -> io::Result<()> {
        let body: Box<dyn FnOnce() + Send + 's> = Box::new(body);
        // SAFETY: only the lifetime changes. The thread's membership is dropped after the call that
        // consumes `body` has returned, and ours after a refusal has dropped `body`.
        let body =
            unsafe { transmute::<Box<dyn FnOnce() + Send + 's>, Box<dyn FnOnce() + Send>>(body) };
        let [_own, member] = [self.scope; 2].map(|scope| scope.map(PassiveMember::of));
        let (pool, is_helper) = (Arc::clone(self.pool), self.pool.id().role().is_some());
        // In a list, so that no frame that outlives the call has the box as an argument.
        let mut body = vec![body];
        let run = move || {
            if is_helper {
                pool.id().adopt_thread(Role::Helper);
            }
            pool.id().call_back(|| body.drain(..).for_each(contain));
            drop((pool, member));
        };
        // A panic can only come from dropping `body`, after a refusal.
        let spawned = catch(|| thread::Builder::new().name(name.to_owned()).spawn(run));
        spawned.unwrap_or_else(|panic| Err(io::Error::other(panic.to_string()))).map(drop)
    }
}

/// A batch that a [`Spawner`] has made.
pub(super) struct Spawned<'s, X: Send, T: Send, E: Send>(Arc<SharedBatch<'s, X, T, E>>);

impl<'s, X: Send + 's, T: Send + 's, E: Send + 's> Spawned<'s, X, T, E> {
    pub(super) fn shared(&self) -> &Arc<SharedBatch<'s, X, T, E>> {
        &self.0
    }

    pub(super) fn handle(&self) -> Handle<T, E> {
        let batch: Arc<dyn Consumer<T, E> + 's> = self.0.clone();
        // SAFETY: only the lifetime changes. The batch has closed before `'s` ends, and the handle's
        // type names all that is left in it then (invariant 3).
        Handle::new(unsafe {
            transmute::<Arc<dyn Consumer<T, E> + 's>, Arc<dyn Consumer<T, E>>>(batch)
        })
    }
}

/// # Safety
///
/// `job` has dropped all that borrows, apart from its outcome, before `'s` ends.
unsafe fn erase_job<'s, T, E>(
    job: Arc<dyn Joinable<'s, T, E> + 's>,
) -> Arc<dyn Joinable<'static, T, E>> {
    // SAFETY: only lifetimes change, and the caller answers for that.
    unsafe { transmute::<Arc<dyn Joinable<'s, T, E> + 's>, Arc<dyn Joinable<'static, T, E>>>(job) }
}

/// # Safety
///
/// `work` has dropped all that borrows, apart from its results, before `'s` ends.
unsafe fn erase_weak<'s>(work: Weak<dyn Work + 's>) -> Weak<dyn Work> {
    // SAFETY: only the lifetime changes, and the caller answers for that.
    unsafe { transmute::<Weak<dyn Work + 's>, Weak<dyn Work>>(work) }
}
