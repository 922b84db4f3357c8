//! Decides what an attempt comes to.

use std::time::{Duration, Instant};

use super::context::JobContext;
use super::options::Hooks;
use super::trace::{Origin, Subject};
use crate::primitive::sync::now;
use crate::primitive::unwind::{catch, discard};
use crate::value::{Cause, Failure, Outcome, Panic};

/// What a job returned, unless it panicked.
pub(crate) type Returned<T, E> = Result<Result<T, E>, Panic>;

pub(crate) enum Verdict<X, T, E> {
    Success(T),
    Failure(Cause<E>),
    /// Try this copy of the item at that time.
    Retry(X, Instant),
}

pub(crate) struct Ruling<X, T, E> {
    pub(crate) verdict: Verdict<X, T, E>,
    /// The job's error, if it returned one that is not in the verdict.
    pub(crate) error: Option<E>,
    /// Whether an adaptive limit should fall.
    pub(crate) overloaded: bool,
}

/// Runs a job that has no options and no context, so only a panic can change its result.
#[inline]
pub(crate) fn run_plain<T>(origin: &Origin, job: impl FnOnce() -> T) -> Outcome<T> {
    catch(|| origin.enter(job)).map_err(|panic| {
        let cause = Cause::Panicked(panic);
        origin.failed(Subject { index: 0, attempt: 1, name: None }, &cause);
        Failure::new(0, 1, cause)
    })
}

/// A copy of `item`, if this attempt could be followed by another. Runs user code.
#[inline]
pub(crate) fn spare<X, E>(hooks: &Hooks<'_, X, E>, ctx: &JobContext, item: &X) -> Option<X> {
    let (clone, retry) = (hooks.clone?, ctx.timing.retry?);
    retry.follows_error(ctx.attempt()).then(|| clone(item))
}

/// Ends the attempt of `ctx`. `is_adaptive` says whether a limit wants to know of an overload even
/// if no retry can follow. Never unwinds.
pub(crate) fn judge<X, T, E>(
    hooks: &Hooks<'_, X, E>,
    ctx: &mut JobContext,
    (name, is_adaptive): (Option<&str>, bool),
    spare: Option<X>,
    returned: Returned<T, E>,
) -> Ruling<X, T, E> {
    let (mut cause, mut error) = match interpret(ctx, returned) {
        Ok(value) => {
            discard(spare);
            return Ruling { verdict: Verdict::Success(value), error: None, overloaded: false };
        }
        Err(failure) => failure,
    };
    let subject = Subject { index: ctx.index(), attempt: ctx.attempt(), name };
    let mut overloaded = false;
    let restart = catch(|| {
        overloaded = (spare.is_some() || is_adaptive) && is_transient(hooks, &cause);
        let delay = retry_delay(hooks, ctx, &cause, overloaded && spare.is_some())?;
        ctx.timing.restart(now(), delay).map(|at| (at, delay))
    });
    let restart = restart.unwrap_or_else(|panic| {
        if let Cause::Failed(own) = std::mem::replace(&mut cause, Cause::Panicked(panic)) {
            error = Some(own);
        }
        None
    });
    hooks.origin.failed(subject, &cause);
    let verdict = match (spare, restart) {
        (Some(item), Some((at, delay))) => {
            hooks.origin.retrying(subject, delay);
            if let Cause::Failed(own) = cause {
                error = Some(own);
            }
            Verdict::Retry(item, at)
        }
        (spare, _) => {
            discard(spare);
            Verdict::Failure(cause)
        }
    };
    Ruling { verdict, error, overloaded }
}

/// Weighs what the job returned against the time and against what it was told.
fn interpret<T, E>(
    ctx: &mut JobContext,
    returned: Returned<T, E>,
) -> Result<T, (Cause<E>, Option<E>)> {
    let told = ctx.end();
    let late = ctx.expiry.map(|_| now()).filter(|&now| Some(now) >= ctx.expiry);
    let cutoff = late.and_then(|_| ctx.timing.cutoff(ctx.expiry, ctx.attempt()));
    let stopped = if late.is_some() { Cause::TimedOut } else { Cause::Cancelled };
    match returned {
        // The collector may have reported this already, so nothing can overrule it or add to it.
        _ if cutoff.is_some() && late >= cutoff => {
            discard(returned);
            Err((Cause::TimedOut, None))
        }
        Err(panic) => Err((Cause::Panicked(panic), None)),
        // Even if late: the retry that would follow must not repeat a success.
        Ok(Ok(value)) if !told => Ok(value),
        Ok(Ok(value)) => {
            discard(value);
            Err((stopped, None))
        }
        Ok(Err(error)) if told || late.is_some() => Err((stopped, Some(error))),
        Ok(Err(error)) => Err((Cause::Failed(error), None)),
    }
}

/// Whether the same attempt might succeed later. Runs user code.
fn is_transient<X, E>(hooks: &Hooks<'_, X, E>, cause: &Cause<E>) -> bool {
    match cause {
        Cause::Failed(error) => hooks.retry_if.as_ref().is_none_or(|accepts| accepts(error)),
        cause => matches!(cause, Cause::TimedOut),
    }
}

/// The delay before the next attempt, if one `may_follow`. Runs user code.
fn retry_delay<X, E>(
    hooks: &Hooks<'_, X, E>,
    ctx: &JobContext,
    cause: &Cause<E>,
    may_follow: bool,
) -> Option<Duration> {
    let (retry, attempt) = (ctx.timing.retry.filter(|_| may_follow)?, ctx.attempt());
    let exact = match cause {
        Cause::Failed(error) => hooks.retry_after.as_ref().and_then(|after| after(error, attempt)),
        _ if retry.follows_timeout(attempt) => None,
        _ => return None,
    };
    Some(exact.unwrap_or_else(|| retry.delay(attempt)))
}

/// The error of a job's last attempt that returned one.
pub(crate) struct LastError<E>(Option<E>);

impl<E> Default for LastError<E> {
    fn default() -> Self {
        Self(None)
    }
}

impl<E> LastError<E> {
    /// Keeps `error` if there is one. Drop the result with no lock held.
    #[must_use]
    pub(crate) fn update(&mut self, error: Option<E>) -> Self {
        Self(error.and_then(|error| self.0.replace(error)))
    }

    pub(crate) fn failure(&mut self, index: usize, attempts: u32, cause: Cause<E>) -> Failure<E> {
        let error = self.0.take_if(|_| !matches!(cause, Cause::Failed(_)));
        Failure::new(index, attempts, cause).with_last_error(error)
    }
}

impl<E> Drop for LastError<E> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}
