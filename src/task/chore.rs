//! A job that nobody can join or cancel by itself, so it travels in the queue and needs no cell.

use std::convert::Infallible;
use std::sync::Arc;

use crate::attempt::trace::Origin;
use crate::attempt::verdict::run_plain;
use crate::primitive::unwind::discard;
use crate::runtime::latch::{Latch, Member};
use crate::runtime::shared::{Chore, Shared};
use crate::value::{Counts, Stop};

/// The caller has entered the pool's room, and must queue the chore.
#[inline]
pub(crate) fn unscoped(job: impl FnOnce() + Send + 'static) -> Chore<'static> {
    let origin = Origin::current();
    Chore::new(move |pool, stop| {
        perform(pool, stop, job, origin, None);
        None
    })
}

/// Likewise. The chore is a member of `scope`, and leaves it through whoever calls it.
#[inline]
pub(crate) fn scoped<'s>(job: impl FnOnce() + Send + 's, scope: &Arc<Latch>) -> Chore<'s> {
    let (origin, scope) = (Origin::current(), Arc::clone(scope));
    scope.enter(Member::Job);
    Chore::new(move |pool, stop| {
        perform(pool, stop, job, origin, Some(&scope));
        Some(scope)
    })
}

#[inline]
fn perform(
    pool: &Shared,
    stop: Option<Stop>,
    job: impl FnOnce(),
    origin: Origin,
    scope: Option<&Latch>,
) {
    pool.job_left_queue();
    let outcome = if let Some(stop) = stop {
        pool.id().as_guest(|| discard(job));
        Err(stop.failure::<Infallible>(0, 0))
    } else {
        let call = || {
            job();
            Ok(())
        };
        pool.running(|| run_plain(&origin, call))
    };
    discard(origin);
    pool.count(Counts::of(std::slice::from_ref(&outcome)));
    Latch::dispose(scope, outcome);
}
