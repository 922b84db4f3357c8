//! The loop over a run. It is compiled together with the user's closure; the rest of a batch only
//! sees it through [`Routine`].

use std::mem::needs_drop;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use super::board::{Exit, Goal, Lap, OVERDUE, stamp};
use crate::attempt::context::JobContext;
use crate::attempt::terms::Rules;
use crate::attempt::verdict::{Verdict, run_attempt};
use crate::primitive::sync::{Mutex, Relaxed, now};
use crate::primitive::unwind::{discard, discard_each};
use crate::runtime::rate::RateLimit;
use crate::runtime::shared::{Deference, Shared};

/// While other work waits for a worker, a run looks at the clock after this many items.
const SHARING_STRIDE: usize = 8;

/// What a worker keeps from one run of a batch to the next.
pub(crate) struct Shift<'s, 'a, X, E> {
    pub(crate) pool: &'s Shared,
    pub(crate) rules: &'s Rules<'a, X, E>,
    pub(crate) rate: Option<&'s RateLimit>,
    pub(crate) deference: Deference,
    pub(crate) born: Instant,
    pub(crate) ctx: JobContext,
}

pub(crate) trait Routine<X, T, E>: Send + Sync {
    /// Works through a run. Never unwinds.
    fn drive(&self, shift: &mut Shift<'_, '_, X, E>, lap: Lap<X, T, E>) -> Option<Exit<X, T, E>>;
}

pub(crate) struct Stateless<F>(pub(crate) F);

impl<X, T, E, F: Fn(X, &JobContext) -> Result<T, E> + Send + Sync> Routine<X, T, E>
    for Stateless<F>
{
    fn drive(&self, shift: &mut Shift<'_, '_, X, E>, lap: Lap<X, T, E>) -> Option<Exit<X, T, E>> {
        drive(shift, lap, &self.0)
    }
}

/// A job with a value of its own on each worker.
pub(crate) struct Stateful<I, F, S> {
    /// Taken only to be dropped apart from `job`.
    init: Option<I>,
    job: F,
    states: Vec<Mutex<Option<Box<S>>>>,
}

impl<I, F, S> Stateful<I, F, S> {
    pub(crate) fn new(workers: usize, init: I, job: F) -> Self {
        Self { init: Some(init), job, states: (0..workers).map(|_| Mutex::new(None)).collect() }
    }
}

impl<X, T, E, I, F, S> Routine<X, T, E> for Stateful<I, F, S>
where
    I: Fn() -> S + Send + Sync,
    F: Fn(&mut S, X, &JobContext) -> Result<T, E> + Send + Sync,
    S: Send,
{
    fn drive(&self, shift: &mut Shift<'_, '_, X, E>, lap: Lap<X, T, E>) -> Option<Exit<X, T, E>> {
        let home = &self.states[shift.pool.id().worker().expect("jobs run on workers")];
        let init = self.init.as_ref().expect("the routine has not been dropped");
        let mut state = home.lock().take();
        // Stays true if the job panics, which may leave its state half-changed.
        let mut suspect = false;
        let exit = drive(shift, lap, |item, ctx| {
            if std::mem::replace(&mut suspect, true) {
                discard(state.take());
            }
            let result = (self.job)(state.get_or_insert_with(|| Box::new(init())), item, ctx);
            suspect = false;
            result
        });
        if !suspect {
            std::mem::swap(&mut *home.lock(), &mut state);
        }
        discard(state);
        exit
    }
}

impl<I, F, S> Drop for Stateful<I, F, S> {
    fn drop(&mut self) {
        discard_each(self.states.drain(..));
        discard(self.init.take());
    }
}

#[inline]
fn drive<X, T, E>(
    shift: &mut Shift<'_, '_, X, E>,
    lap: Lap<X, T, E>,
    job: impl FnMut(X, &JobContext) -> Result<T, E>,
) -> Option<Exit<X, T, E>> {
    let Shift { rate, rules, ctx, .. } = &*shift;
    if rate.is_some()
        || rules.clone.is_some()
        || ctx.is_timed()
        || ctx.has_tokens()
        || !lap.indices.is_empty()
    {
        drive_with::<true, X, T, E>(shift, lap, job)
    } else {
        drive_with::<false, X, T, E>(shift, lap, job)
    }
}

/// Without `OPTIONS`, their tests are compiled out: together they cost a tenth of a 20 ns item.
/// A stop needs no test either way, as it recalls the run.
#[inline(never)]
fn drive_with<const OPTIONS: bool, X, T, E>(
    shift: &mut Shift<'_, '_, X, E>,
    lap: Lap<X, T, E>,
    mut job: impl FnMut(X, &JobContext) -> Result<T, E>,
) -> Option<Exit<X, T, E>> {
    let Shift { pool, rules, rate, deference, born, ref mut ctx } = *shift;
    let Lap { runner, first, indices, attempt, start, goal } = lap;
    // Items may turn slow, and results or errors large, in the middle of a run.
    let clock_is_due = move |done: usize| {
        let clock_stride = if needs_drop::<(T, E)>() { 32 } else { 256 };
        let is_wanted = || pool.queue.preempts(Deference::ALL) && pool.queue.idle_workers() == 0;
        done % SHARING_STRIDE == 0 && (done % clock_stride == 0 || is_wanted())
    };
    let (overdue, timed) = (start + OVERDUE, ctx.is_timed());
    ctx.begin(attempt, start);
    runner.drive(move |offset, item, note| {
        if OPTIONS && rate.is_some_and(|rate| offset > 0 && !rate.try_start(pool)) {
            return Break(Exit::Unstarted(item));
        }
        ctx.move_to(if OPTIONS && !indices.is_empty() { indices[offset] } else { first + offset });
        let outcome = match run_attempt(rules, rules.clone.filter(|_| OPTIONS), ctx, item, &mut job)
        {
            Verdict::Settle(outcome) => outcome,
            Verdict::Retry(item, at) => return Break(Exit::Retry(item, at)),
        };
        if goal.is_some_and(|goal: Goal| goal.is_met_by(&outcome))
            || (OPTIONS && ctx.is_cancelled())
            || pool.queue.preempts(deference)
        {
            return Break(Exit::Settled(outcome));
        }
        if (OPTIONS && timed) || clock_is_due(offset + 1) {
            let now = now();
            if now >= overdue || ctx.has_expired(now) {
                return Break(Exit::Settled(outcome));
            }
            ctx.begin(attempt, now);
            note.store(stamp(born, now), Relaxed);
        }
        Continue(outcome)
    })
}
