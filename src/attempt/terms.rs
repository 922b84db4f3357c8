//! The options that single jobs and batches share, as data.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::trace::Origin;
use crate::primitive::sync::{earliest, later};
use crate::primitive::timers::Alarm;
use crate::primitive::token::{CancelGuard, CancelToken};
use crate::primitive::unwind::discard;
use crate::runtime::rate::RateLimit;
use crate::runtime::shared::{Shared, Work};
use crate::value::{Priority, Retry, Stop};

/// The options that hold no user code, so they may outlive a scope.
#[derive(Debug, Default)]
pub(crate) struct Terms {
    pub(crate) priority: Priority,
    pub(crate) tokens: Vec<CancelToken>,
    pub(crate) rate: Option<RateLimit>,
    pub(crate) timing: Timing,
}

impl Terms {
    /// Whether the work must not start. It asks the tokens themselves: while a token runs its hooks
    /// one by one, work whose hook is still to come could otherwise slip through.
    pub(crate) fn stop(&self, now: Instant) -> Option<Stop> {
        if self.tokens.iter().any(CancelToken::is_cancelled) {
            return Some(Stop::Cancelled);
        }
        self.timing.deadline.is_some_and(|deadline| now >= deadline).then_some(Stop::TimedOut)
    }

    /// Cancels the work when a token fires, which may be now. Call it with no lock held.
    pub(crate) fn link(tokens: &[CancelToken], contact: &Contact) -> Vec<CancelGuard> {
        let link = |token: &CancelToken| {
            token.on_cancel(contact.later(|work, pool| _ = work.cancel(pool)))
        };
        tokens.iter().map(link).collect()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) timeout: Option<Duration>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) retry: Option<Retry>,
}

impl Timing {
    /// When an attempt that began at `start` is out of time.
    pub(crate) fn expiry(&self, start: Instant) -> Option<Instant> {
        earliest(self.timeout.map(|timeout| later(start, timeout)), self.deadline)
    }

    /// When the job is reported as timed out, if that attempt has not returned. This is later than
    /// the expiry if a retry would follow.
    pub(crate) fn cutoff(&self, expiry: Option<Instant>, attempt: u32) -> Option<Instant> {
        let retry = self.retry.filter(|retry| retry.follows_timeout(attempt));
        let next =
            retry.and_then(|retry| self.restart(expiry?, *retry.delay_range(attempt).start()));
        if next.is_some() { self.deadline } else { expiry }
    }

    /// When the next attempt would start, if that is in time.
    pub(crate) fn restart(&self, now: Instant, delay: Duration) -> Option<Instant> {
        Some(later(now, delay)).filter(|&at| self.deadline.is_none_or(|deadline| at < deadline))
    }
}

/// The user code that an attempt needs, apart from the job itself.
pub(crate) struct Rules<'a, X, E> {
    /// Present whenever retry is on.
    pub(crate) clone: Option<fn(&X) -> X>,
    pub(crate) retry_if: Option<RetryIf<'a, E>>,
    pub(crate) retry_after: Option<RetryAfter<'a, E>>,
    pub(crate) origin: Origin,
}

type RetryIf<'a, E> = Box<dyn Fn(&E) -> bool + Send + Sync + 'a>;
type RetryAfter<'a, E> = Box<dyn Fn(&E, u32) -> Option<Duration> + Send + Sync + 'a>;

impl<X, E> Default for Rules<'_, X, E> {
    fn default() -> Self {
        Self { clone: None, retry_if: None, retry_after: None, origin: Origin::none() }
    }
}

impl<X, E> Drop for Rules<'_, X, E> {
    fn drop(&mut self) {
        discard(self.retry_if.take());
        discard(self.retry_after.take());
    }
}

/// How work reaches itself from the queue, an alarm or a token.
#[derive(Clone)]
pub(crate) struct Contact {
    pub(crate) pool: Arc<Shared>,
    work: Weak<dyn Work>,
}

impl Contact {
    pub(crate) fn new(pool: Arc<Shared>, work: &Arc<dyn Work>) -> Self {
        Self { pool, work: Arc::downgrade(work) }
    }

    pub(crate) fn work(&self) -> Arc<dyn Work> {
        self.work.upgrade().expect("work that is asking for itself is alive")
    }

    /// Makes `alarm` tick the work at `at`, or never.
    pub(crate) fn set_alarm(&self, alarm: &mut Option<Alarm>, at: Option<Instant>) {
        if alarm.as_ref().map(Alarm::at) != at {
            *alarm =
                at.map(|at| self.pool.timers.set(at, self.later(|work, pool| work.tick(pool))));
        }
    }

    fn later(&self, call: fn(&dyn Work, &Shared)) -> impl FnOnce() + Send + 'static {
        let Self { pool, work } = self.clone();
        move || work.upgrade().iter().for_each(|work| call(&**work, &pool))
    }
}
