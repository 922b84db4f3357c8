//! Two closures at once, for recursion.

use std::sync::Arc;

use super::erase::fork;
use crate::primitive::sync::now;
use crate::primitive::unwind::discard;
use crate::runtime::pool::Pool;
use crate::runtime::shared::Job;
use crate::runtime::wait::Dependency;
use crate::runtime::work::Help;
use crate::task::plain::Kind;
use crate::value::{Cause, Failure, Priority};

impl Pool {
    /// Runs both closures on workers, at the same time if a worker is free, and returns both
    /// results. It blocks until then, so they may borrow anything.
    ///
    /// It is made for recursion: at a depth where calls have proved too short to share, or of some
    /// hundreds, they run the closures one after the other, and cost a few nanoseconds. So neither
    /// closure may wait for the other.
    ///
    /// ```
    /// fn sum(pool: &workcrew::Pool, numbers: &[u64]) -> u64 {
    ///     if numbers.len() <= 2 {
    ///         return numbers.iter().sum();
    ///     }
    ///     let (left, right) = numbers.split_at(numbers.len() / 2);
    ///     let (left, right) = pool.join(|| sum(pool, left), || sum(pool, right));
    ///     left + right
    /// }
    /// assert_eq!(sum(&workcrew::Pool::new(2), &[1, 2, 3, 4, 5]), 15);
    /// ```
    ///
    /// # Panics
    ///
    /// With the panic of `a`, or else that of `b`, once neither is running.
    #[inline]
    #[doc(alias = "fork")]
    pub fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let pool = &*self.shared;
        let Some(worker) = pool.id().worker() else { return self.join_from_outside(a, b) };
        if pool.queue.offers.has_enough(worker) {
            return (a(), b());
        }
        self.join_with_offer(worker, a, b)
    }

    #[cold]
    #[inline(never)]
    fn join_with_offer<A, B: Send>(
        &self,
        worker: usize,
        a: impl FnOnce() -> A,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let Some(_depth) = self.shared.queue.offers.descend(worker) else { return (a(), b()) };
        let start = now();
        let results = fork_on_worker(self, worker, a, b);
        self.shared.queue.offers.note_join(worker, now() - start);
        results
    }

    #[cold]
    #[inline(never)]
    fn join_from_outside<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        // Like a map, it blocks its caller anyway, and so needs no back-pressure.
        self.shared.registry.capacity(Priority::Normal).force_enter();
        let both =
            || fork_on_worker(self, self.shared.id().worker().expect("jobs run on workers"), a, b);
        let queue = |work| self.shared.queue.push_job(Priority::Normal, Job::Shared(work));
        fork(&self.shared, Kind::Join, both, queue, || ())
            .1
            .unwrap_or_else(|failure| raise(failure))
    }
}

/// Runs `a` on this `worker`, with `b` on offer to the others.
#[inline(never)]
pub(super) fn fork_on_worker<A, B: Send>(
    pool: &Pool,
    worker: usize,
    a: impl FnOnce() -> A,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let queue = &pool.shared.queue;
    let id = std::ptr::from_ref(&worker).addr();
    let b = move || {
        queue.offers.withdraw(worker, id); // It may have been reached by a worker that waits.
        b()
    };
    let offer = |work| {
        queue.offer(worker, id, Arc::clone(&work));
        Dependency::on(Help::Always, || work)
    };
    match fork(&pool.shared, Kind::Fork, b, offer, a) {
        (Ok(a), Ok(b)) => (a, b),
        (Ok(a), Err(failure)) => {
            discard(a);
            raise(failure)
        }
        (Err(panic), b) => {
            discard(b);
            panic.resume()
        }
    }
}

/// Raises the panic of a job that nothing can cancel.
fn raise(failure: Failure) -> ! {
    match failure.into_cause() {
        Cause::Panicked(panic) => panic.resume(),
        _ => unreachable!("a join fails only by a panic"),
    }
}
