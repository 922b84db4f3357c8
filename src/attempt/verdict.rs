//! Runs an attempt, and decides what it comes to.

use std::time::{Duration, Instant};

use super::context::JobContext;
use super::terms::Rules;
use super::trace::Origin;
use crate::primitive::sync::now;
use crate::primitive::unwind::{catch, discard};
use crate::value::{Cause, Failure, Outcome, Panic};

pub(crate) enum Verdict<X, T, E> {
    Settle(Outcome<T, E>),
    /// Try this copy of the item at that time.
    Retry(X, Instant),
}

/// Runs a job that has no options and no context, so only a panic can change its result.
#[inline]
pub(crate) fn run_plain<T, E>(
    origin: &Origin,
    job: impl FnOnce() -> Result<T, E>,
) -> Outcome<T, E> {
    let cause = match catch(|| origin.enter(job)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => Cause::Failed(error),
        Err(panic) => Cause::Panicked(panic),
    };
    Err(fail(origin, 0, 1, cause))
}

/// Runs one attempt of `job` on `item`. Never unwinds. `clone` is that of `rules`, apart so that
/// a caller can make it a constant.
#[inline(always)]
pub(crate) fn run_attempt<X, T, E>(
    rules: &Rules<'_, X, E>,
    clone: Option<fn(&X) -> X>,
    ctx: &mut JobContext,
    item: X,
    job: impl FnOnce(X, &JobContext) -> Result<T, E>,
) -> Verdict<X, T, E> {
    let mut spare = None;
    let result = catch(|| {
        if let (Some(clone), Some(retry)) = (clone, &ctx.timing.retry) {
            spare = retry.follows_error(ctx.attempt()).then(|| clone(&item));
        }
        rules.origin.enter(|| job(item, ctx))
    });
    match result {
        Ok(Ok(value)) if ctx.is_untouched() => {
            discard(spare);
            Verdict::Settle(Ok(value))
        }
        result => judge(rules, ctx, spare, result),
    }
}

#[cold]
#[inline(never)]
fn judge<X, T, E>(
    rules: &Rules<'_, X, E>,
    ctx: &mut JobContext,
    spare: Option<X>,
    result: Result<Result<T, E>, Panic>,
) -> Verdict<X, T, E> {
    let mut cause = match interpret(ctx, result) {
        Ok(value) => {
            discard(spare);
            return Verdict::Settle(Ok(value));
        }
        Err(cause) => cause,
    };
    if let Some(item) = spare {
        let restart = catch(|| {
            let delay = retry_delay(rules, ctx, &cause)?;
            ctx.timing.restart(now(), delay).map(|at| (at, delay))
        });
        match restart {
            Ok(Some((at, delay))) => {
                rules.origin.retrying(ctx.index(), ctx.attempt(), &cause, delay);
                discard(cause);
                return Verdict::Retry(item, at);
            }
            Ok(None) => {}
            Err(panic) => discard(std::mem::replace(&mut cause, Cause::Panicked(panic))),
        }
        discard(item);
    }
    Verdict::Settle(Err(fail(&rules.origin, ctx.index(), ctx.attempt(), cause)))
}

/// Weighs what the job returned against the time and against what it was told.
fn interpret<T, E>(
    ctx: &mut JobContext,
    result: Result<Result<T, E>, Panic>,
) -> Result<T, Cause<E>> {
    let told = ctx.end();
    let late = ctx.expiry.map(|_| now()).filter(|&now| ctx.has_expired(now));
    let cutoff = late.and_then(|_| ctx.timing.cutoff(ctx.expiry, ctx.attempt()));
    let cut_off = cutoff.is_some() && late >= cutoff;
    let cause = match result {
        // The collector may have reported this already, so nothing can overrule it.
        _ if cut_off => Cause::TimedOut,
        Err(panic) => return Err(Cause::Panicked(panic)),
        // Even if late: the retry that would follow must not repeat a success.
        Ok(Ok(value)) if !told => return Ok(value),
        _ if late.is_some() => Cause::TimedOut,
        Ok(Err(error)) if !told => return Err(Cause::Failed(error)),
        _ => Cause::Cancelled,
    };
    discard(result);
    Err(cause)
}

/// The delay before the next attempt, if `cause` deserves one. Runs user code.
fn retry_delay<X, E>(
    rules: &Rules<'_, X, E>,
    ctx: &JobContext,
    cause: &Cause<E>,
) -> Option<Duration> {
    let (retry, attempt) = (ctx.timing.retry?, ctx.attempt());
    let exact = match cause {
        Cause::Failed(error) if rules.retry_if.as_ref().is_none_or(|allows| allows(error)) => {
            rules.retry_after.as_ref().and_then(|after| after(error, attempt))
        }
        Cause::TimedOut if retry.follows_timeout(attempt) => None,
        _ => return None,
    };
    Some(exact.unwrap_or_else(|| retry.delay(attempt)))
}

#[cold]
fn fail<E>(origin: &Origin, index: usize, attempt: u32, cause: Cause<E>) -> Failure<E> {
    origin.failed(index, attempt, &cause);
    Failure::new(index, attempt, cause)
}
