//! A job that nobody can join or cancel by itself, so it needs no cell.

use std::convert::Infallible;
use std::sync::Arc;

use super::cell::retire;
use crate::attempt::trace::Origin;
use crate::attempt::verdict::run_plain;
use crate::primitive::unwind::discard;
use crate::runtime::latch::{Latch, Member};
use crate::runtime::shared::{Chore, Shared};
use crate::value::{Counts, Outcome, Stop};

/// It is hardly larger than its closure. That counts: the box is freed on another core than the one
/// that made it, and each of its cache lines has to travel back.
pub(crate) struct Detached<F> {
    job: F,
    origin: Origin,
    scope: Option<Arc<Latch>>,
}

impl<F: FnOnce() + Send> Detached<F> {
    /// The caller has entered the pool's room, and must queue the job.
    #[inline]
    pub(crate) fn new(job: F, origin: Origin, scope: Option<&Arc<Latch>>) -> Self {
        Self { job, origin, scope: scope.inspect(|scope| scope.enter(Member::Job)).cloned() }
    }

    /// It takes the box, since an argument that borrows would have to stay valid past the scope's end.
    #[inline]
    fn end(
        self: Box<Self>,
        pool: &Shared,
        consume: impl FnOnce(F, &Origin) -> Outcome<(), Infallible>,
    ) {
        let Self { job, origin, scope } = *self;
        pool.job_left_queue();
        let outcome = consume(job, &origin);
        discard(origin);
        pool.count(Counts::of(std::slice::from_ref(&outcome)));
        retire(pool, scope.as_deref(), Some(outcome));
    }
}

impl<F: FnOnce() + Send> Chore for Detached<F> {
    fn run(self: Box<Self>, pool: &Shared) {
        self.end(pool, |job, origin| {
            let call = || {
                job();
                Ok(())
            };
            pool.running(|| run_plain(origin, call))
        });
    }

    fn cancel(self: Box<Self>, pool: &Shared) {
        self.end(pool, |job, _| {
            pool.id().as_guest(|| discard(job));
            Err(Stop::Cancelled.failure(0, 0))
        });
    }
}
