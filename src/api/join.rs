//! Two closures at once, for recursion.

use std::sync::Arc;

use super::erase::fork;
use super::submit::wait_for_place;
use crate::primitive::unwind::discard;
use crate::runtime::pool::Pool;
use crate::runtime::shared::Job;
use crate::runtime::wait::Dependency;
use crate::runtime::work::Help;
use crate::task::plain::Kind;
use crate::tuning::EXTRA_FORKS;
use crate::value::{Cause, Failure, Priority};

impl Pool {
    /// Runs both closures on workers, at the same time if a worker is free, and returns both
    /// results. It blocks until then, so they may borrow anything.
    ///
    /// It is made for recursion: once a worker has enough on offer to the others, deeper calls run
    /// the closures one after the other, and cost a nanosecond or two. So neither closure may wait
    /// for the other.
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
        // The oldest forks are the largest. A balanced tree needs one for each doubling of workers.
        let (offers, enough) =
            (pool.queue.offers_of(worker), (2 * pool.workers - 1).ilog2() as usize + EXTRA_FORKS);
        if pool.workers == 1 || (offers >= enough && offers >= pool.queue.idle_workers()) {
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
        let queue = &self.shared.queue;
        let id = std::ptr::from_ref(&worker).addr();
        let b = move || {
            queue.withdraw_offer(worker, id); // It may have been reached by a worker that waits.
            b()
        };
        let offer = |work| {
            queue.offer(worker, id, Arc::clone(&work));
            Dependency::on(Help::Always, || work)
        };
        match fork(&self.shared, Kind::Fork, b, offer, a) {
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

    #[cold]
    #[inline(never)]
    fn join_from_outside<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        wait_for_place(&self.shared, None);
        let both =
            || self.join_with_offer(self.shared.id().worker().expect("jobs run on workers"), a, b);
        let queue = |work| self.shared.queue.push_job(Priority::Normal, Job::Shared(work));
        fork(&self.shared, Kind::Join, both, queue, || ())
            .1
            .unwrap_or_else(|failure| raise(failure))
    }
}

/// Raises the panic of a job that nothing can cancel.
fn raise(failure: Failure) -> ! {
    match failure.into_cause() {
        Cause::Panicked(panic) => panic.resume(),
        _ => unreachable!("a join fails only by a panic"),
    }
}
