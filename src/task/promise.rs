//! Where a single job's outcome waits for its [`Task`](super::handle::Task).
//!
//! # Invariants
//!
//! 1. The first outcome that reaches [`Promise::settle`] stands.
//! 2. A settled promise holds no user value, apart from an outcome that its `Task` owns.

use std::sync::Arc;

use crate::primitive::sync::{Acquire, AtomicBool, Mutex, OnceLock, Release};
use crate::runtime::scope::ScopeState;
use crate::runtime::shared::{Occupation, Shared};
use crate::runtime::work::{Node, Work};
use crate::value::{Counts, Outcome};

/// A single job, as its `Task` sees it.
pub(crate) trait Joinable<'a, T, E>: Work {
    fn into_work(self: Arc<Self>) -> Arc<dyn Work + 'a>;

    /// Whether the job has settled, and the pool has heard of all that came with that.
    fn is_settled(&self) -> bool;

    /// The outcome, if the job has settled.
    fn take_outcome(&self) -> Option<Outcome<T, E>>;

    /// Gives up the outcome, present or future.
    fn detach(&self);
}

/// `B` is kept in the outcome's place until the job starts.
pub(super) struct Promise<B, T, E> {
    pub(super) pool: Arc<Shared>,
    pub(super) scope: Option<Arc<ScopeState>>,
    /// Written under the lock; read without it by a waiter that spins.
    settled: AtomicBool,
    /// Made when it is first needed: most jobs end before anybody sleeps for them.
    node: OnceLock<Box<Node>>,
    stage: Mutex<Stage<B, T, E>>,
}

enum Stage<B, T, E> {
    Pending { body: Option<B>, has_handle: bool },
    Settled(Option<Outcome<T, E>>),
}

impl<B, T, E> Promise<B, T, E> {
    #[inline]
    pub(super) fn new(pool: &Arc<Shared>, scope: Option<&Arc<ScopeState>>, body: B) -> Self {
        Self {
            pool: Arc::clone(pool),
            scope: scope.cloned(),
            settled: AtomicBool::new(false),
            node: OnceLock::new(),
            stage: Mutex::new(Stage::Pending { body: Some(body), has_handle: true }),
        }
    }

    pub(super) fn node(&self) -> &Node {
        self.node.get_or_init(Box::default)
    }

    /// Call after a change under a lock that waiters take between listening and sleeping.
    #[inline]
    pub(super) fn notify(&self) {
        self.node.get().into_iter().for_each(|node| node.changed.notify());
    }

    pub(super) fn scope_node(&self) -> Option<&Node> {
        self.scope.as_ref().map(|scope| scope.node())
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.settled.load(Acquire)
    }

    /// Takes the body, if `wanted` agrees. Otherwise says whether there is one.
    #[inline]
    pub(super) fn take_body(&self, wanted: impl FnOnce() -> bool) -> Result<B, bool> {
        match &mut *self.stage.lock() {
            Stage::Pending { body, .. } => body.take_if(|_| wanted()).ok_or(body.is_some()),
            Stage::Settled(_) => Err(false),
        }
    }

    /// Invariant 1. `finish` tells the pool that the job has ended. It comes after an outcome that
    /// nobody wants is dropped, but before anybody can take one. The outcome is passed by
    /// reference, as what it borrows may be freed before this returns.
    #[inline]
    pub(super) fn settle(
        &self,
        outcome: &mut Option<Outcome<T, E>>,
        is_counted: bool,
        finish: impl FnOnce(),
    ) {
        let mut stage = self.stage.lock();
        if let Some(unwanted) =
            outcome.take().and_then(|outcome| self.store(&mut stage, outcome, is_counted))
        {
            drop(stage);
            let dispose = || ScopeState::dispose(self.scope.as_deref(), unwanted);
            self.pool.occupied(Occupation::Callback, dispose);
            finish();
        } else {
            finish();
            drop(stage);
        }
        self.notify();
    }

    /// Settles a job that is still running, and runs no user code. The caller must
    /// [`notify`](Self::notify), and drop the outcome if it comes back.
    pub(super) fn settle_early(&self, outcome: Outcome<T, E>) -> Option<Outcome<T, E>> {
        self.store(&mut self.stage.lock(), outcome, true)
    }

    /// Hands back an outcome that is late, or that has no `Task` to go to.
    #[inline]
    fn store(
        &self,
        stage: &mut Stage<B, T, E>,
        outcome: Outcome<T, E>,
        is_counted: bool,
    ) -> Option<Outcome<T, E>> {
        let mut outcome = Some(outcome);
        if let Stage::Pending { has_handle, .. } = *stage {
            if is_counted {
                self.pool.count(Counts::of(outcome.as_slice()));
            }
            *stage = Stage::Settled(outcome.take_if(|_| has_handle));
            self.settled.store(true, Release);
        }
        outcome
    }

    pub(super) fn is_settled(&self) -> bool {
        matches!(*self.stage.lock(), Stage::Settled(_))
    }

    #[inline]
    pub(super) fn take_outcome(&self) -> Option<Outcome<T, E>> {
        match &mut *self.stage.lock() {
            Stage::Pending { .. } => None,
            Stage::Settled(outcome) => outcome.take(),
        }
    }

    pub(super) fn detach(&self) {
        let outcome = match &mut *self.stage.lock() {
            Stage::Pending { has_handle, .. } => return *has_handle = false,
            Stage::Settled(outcome) => outcome.take(),
        };
        outcome.into_iter().for_each(|outcome| ScopeState::dispose(self.scope.as_deref(), outcome));
    }
}

/// Implements [`Joinable`] for a type whose field `promise` is a [`Promise`].
macro_rules! joinable_methods {
    ($a:lifetime, $t:ty, $e:ty) => {
        fn into_work(self: Arc<Self>) -> Arc<dyn Work + $a> {
            self
        }

        fn is_settled(&self) -> bool {
            self.promise.is_settled()
        }

        fn take_outcome(&self) -> Option<Outcome<$t, $e>> {
            self.promise.take_outcome()
        }

        fn detach(&self) {
            self.promise.detach();
        }
    };
}
pub(super) use joinable_methods;
