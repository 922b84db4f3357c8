//! The options that single jobs and batches share, as data.

use std::sync::Weak;
use std::time::{Duration, Instant};

use super::trace::Origin;
use crate::limit::ticket::Ticket;
use crate::primitive::sync::{earliest, is_past, later};
use crate::primitive::token::{CancelGuard, CancelToken};
use crate::primitive::unwind::discard;
use crate::runtime::work::{Signal, Signaller, Work};
use crate::value::{Priority, Retry, Stop};

/// The options that hold no user code, so they may outlive a scope.
#[derive(Debug, Default)]
pub(crate) struct Options {
    pub(crate) priority: Priority,
    pub(crate) tokens: Vec<CancelToken>,
    pub(crate) timing: Timing,
}

impl Options {
    /// Whether the work must not start. It asks the tokens themselves: while a token runs its hooks
    /// one by one, work whose hook is still to come could otherwise slip through.
    pub(crate) fn stop(&self) -> Option<Stop> {
        if self.tokens.iter().any(CancelToken::is_cancelled) {
            return Some(Stop::Cancelled);
        }
        is_past(self.timing.deadline).then_some(Stop::TimedOut)
    }

    /// Cancels `work` when a token fires, which may be now. Call it with no lock held.
    pub(crate) fn link(&self, work: &Weak<dyn Work>) -> Vec<CancelGuard> {
        let link = |token: &CancelToken| {
            let cancel = Signaller(work.clone(), Signal::Cancel);
            token.on_cancel(|| cancel.send())
        };
        self.tokens.iter().map(link).collect()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) timeout: Option<Duration>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) retry: Option<Retry>,
}

impl Timing {
    pub(crate) fn is_limited(&self) -> bool {
        self.timeout.is_some() || self.deadline.is_some()
    }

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
pub(crate) struct Hooks<'a, X, E> {
    /// Present whenever retry is on.
    pub(crate) clone: Option<fn(&X) -> X>,
    pub(crate) retry_if: Option<RetryIf<'a, E>>,
    pub(crate) retry_after: Option<RetryAfter<'a, E>>,
    pub(crate) origin: Origin,
}

type RetryIf<'a, E> = Box<dyn Fn(&E) -> bool + Send + Sync + 'a>;
type RetryAfter<'a, E> = Box<dyn Fn(&E, u32) -> Option<Duration> + Send + Sync + 'a>;

impl<X, E> Default for Hooks<'_, X, E> {
    fn default() -> Self {
        Self { clone: None, retry_if: None, retry_after: None, origin: Origin::none() }
    }
}

impl<X, E> Drop for Hooks<'_, X, E> {
    fn drop(&mut self) {
        discard(self.retry_if.take());
        discard(self.retry_after.take());
    }
}

/// All that the builders of a job and of a batch have in common.
pub(crate) struct Settings<'a, X, E> {
    pub(crate) options: Options,
    pub(crate) hooks: Hooks<'a, X, E>,
    /// Has the limits that every attempt needs.
    pub(crate) ticket: Ticket<'static>,
}

impl<X, E> Default for Settings<'_, X, E> {
    fn default() -> Self {
        Self { options: Options::default(), hooks: Hooks::default(), ticket: Ticket::default() }
    }
}

impl<X, E> Settings<'_, X, E> {
    /// Call on the thread that starts the work.
    pub(crate) fn finish(&mut self) {
        self.hooks.origin = Origin::current();
        self.ticket.set_priority(self.options.priority);
    }
}
