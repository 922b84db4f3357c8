//! A job that nobody can join or cancel by itself, so it travels in the queue's own slot.

use crate::attempt::trace::Origin;
use crate::attempt::verdict::run_plain;
use crate::primitive::unwind::discard;
use crate::runtime::scope::{Member, ScopeState};
use crate::runtime::shared::{Detached, Occupation, Shared};
use crate::value::{Cause, Counts, Failure, Outcome, Stop};

#[inline]
pub(crate) fn new<'a>(job: impl FnOnce() + Send + 'a) -> Detached<'a> {
    let origin = Origin::current();
    Detached::new(move |pool: &Shared, (cancelled, member): (bool, Option<Member>)| {
        let outcome = call(pool, job, origin, cancelled);
        pool.count(Counts::of(std::slice::from_ref(&outcome)));
        if let Err(failure) = outcome {
            fail_scope(member.as_ref().map(|member| &**member.scope()), failure);
        }
        member
    })
}

/// Runs a job that has no options, or drops it if it is `cancelled`.
#[inline]
pub(super) fn call<T>(
    pool: &Shared,
    job: impl FnOnce() -> T,
    origin: Origin,
    cancelled: bool,
) -> Outcome<T> {
    let outcome = if cancelled {
        pool.occupied(Occupation::Callback, || discard(job));
        Err(Stop::Cancelled.failure(0, 0))
    } else {
        pool.occupied(Occupation::Job, || run_plain(&origin, job))
    };
    discard(origin);
    outcome
}

/// The panic of an `execute` job is bound to be its scope's.
#[cold]
pub(super) fn fail_scope(scope: Option<&ScopeState>, failure: Failure) {
    match (scope, failure.into_cause()) {
        (Some(scope), Cause::Panicked(panic)) => scope.fail(panic),
        (_, cause) => discard(cause),
    }
}
