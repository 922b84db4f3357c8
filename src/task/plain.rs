//! A single job without options: one allocation for its closure, and then for its outcome.
//!
//! Whoever takes the body out of the promise, to run it or to cancel it, settles the job. The body's
//! membership of its scope is dropped last.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use super::detached;
use super::promise::{Joinable, Promise, joinable_methods};
use crate::attempt::trace::Origin;
use crate::runtime::scope::{Member, ScopeState};
use crate::runtime::shared::Shared;
use crate::runtime::work::{Help, Node, PoolId, Ran, Reason, Signal, Work};
use crate::value::{Outcome, Priority};

/// What a plain job stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Submitted,
    /// `Scope::execute`, where a worker may have to reach the job through the scope.
    Executed,
    /// A `join` that was called from outside the pool.
    Join,
    /// The second closure of a `join`. It is part of its caller's job, so the pool does not count it.
    Fork,
}

pub(crate) struct PlainJob<F, T> {
    promise: Promise<(F, Origin, Option<Member>), T, Infallible>,
    kind: Kind,
}

impl<F: FnOnce() -> T, T> PlainJob<F, T> {
    /// Unless it is a fork, the caller has taken a place in the queue for it.
    #[inline]
    pub(crate) fn new(
        pool: &Arc<Shared>,
        scope: Option<&Arc<ScopeState>>,
        kind: Kind,
        job: F,
    ) -> Self {
        let body = (job, Origin::current(), scope.map(Member::of));
        Self { promise: Promise::new(pool, scope, body), kind }
    }

    /// Runs the job, or drops it if there is no `reason`.
    #[inline]
    fn complete(&self, reason: Option<Reason>) -> Ran {
        let Promise { pool, scope, .. } = &self.promise;
        let defers =
            || reason.and_then(Reason::help) == Some(Help::LastResort) && pool.has_free_worker();
        let (job, origin, member) = match self.promise.take_body(|| !defers()) {
            Ok(body) => body,
            Err(is_left) => return if is_left { Ran::Deferred } else { Ran::Nothing },
        };
        let is_counted = self.kind != Kind::Fork;
        if is_counted {
            pool.job_left_queue(Priority::Normal);
        }
        let cancelled =
            reason.is_none() || scope.as_ref().is_some_and(|scope| scope.is_cancelled());
        let outcome = &mut Some(detached::call(pool, job, origin, cancelled));
        self.promise.settle(outcome, is_counted, || _ = is_counted.then(|| pool.job_ended()));
        if self.kind == Kind::Executed {
            if let Some(Err(failure)) = self.promise.take_outcome() {
                detached::fail_scope(scope.as_deref(), failure);
            }
        }
        if is_counted && reason != Some(Reason::Queued) {
            pool.tell_watchers();
        }
        drop(member);
        Ran::Something(Duration::ZERO)
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Work for PlainJob<F, T> {
    fn pool_id(&self) -> PoolId {
        self.promise.pool.id()
    }

    fn node(&self) -> &Node {
        self.promise.node()
    }

    fn scope_node(&self) -> Option<&Node> {
        self.promise.scope_node()
    }

    fn run(&self, reason: Reason) -> Ran {
        self.complete(Some(reason))
    }

    fn signal(&self, signal: Signal) {
        if signal == Signal::Cancel {
            self.complete(None);
        }
    }

    fn has_ended(&self) -> bool {
        self.promise.has_ended()
    }

    fn is_essential(&self) -> bool {
        self.kind != Kind::Submitted
    }
}

impl<'a, F: FnOnce() -> T + Send + 'a, T: Send + 'a> Joinable<'a, T, Infallible>
    for PlainJob<F, T>
{
    joinable_methods!('a, T, Infallible);
}
