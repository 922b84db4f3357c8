//! A worker's turn with a batch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
use super::executor::item_loop::ItemLoop;
use super::reader;
use super::scheduler::{Request, Step};
use super::shared::{Guard, Parts, SharedBatch, State};
use crate::attempt::context::JobContext;
use crate::primitive::sync::{after, is_past, now, spin_until};
use crate::runtime::shared::Occupation;
use crate::runtime::work::{Help, Ran, Reason, Work};
use crate::tuning::{SLICE, STEAL_TIME};

/// How many more workers the batch should ask the pool for. It begins with one, and each that
/// comes asks for two, so wake-ups fan out.
pub(super) fn request_more<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(
    state: &mut State<'a, X, T, E>,
    context: &Context,
) -> usize {
    let vacant = context.concurrency.saturating_sub(state.workers.serving);
    if vacant <= state.workers.requested {
        return 0;
    }
    let wanted = state.demand(false, context).min(vacant).min(2 * state.workers.serving + 1);
    let wanted =
        if wanted > 1 { wanted.min(context.pool.queue.idle_workers().max(1)) } else { wanted };
    let more = wanted.saturating_sub(state.workers.requested);
    state.workers.requested += more;
    more
}

/// Runs items until there are none, or the worker is wanted elsewhere.
pub(super) fn serve<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(
    batch: &SharedBatch<'a, X, T, E>,
    reason: Reason,
) -> Ran {
    let (context, pool) = (&batch.context, &batch.context.pool);
    let help = reason.help().map(|help| if batch.is_timed() { Help::LastResort } else { help });
    let mut was_requested = reason == Reason::Queued;
    loop {
        let defers = help == Some(Help::LastResort) && pool.has_free_worker();
        let mut state = batch.lock();
        state.workers.requested -= usize::from(was_requested);
        let has_work = state.demand(help.is_some(), context) > 0;
        let code = state.code.as_ref().filter(|_| has_work);
        if code.is_none() || defers {
            let ran = if code.is_some() { Ran::Deferred } else { Ran::Nothing };
            state.waiting.helpers |= help.is_some() && ran == Ran::Nothing;
            batch.commit(state);
            return ran;
        }
        let code = Arc::clone(code.expect("it was just checked"));
        state.workers.serving += 1;
        let (mut state, used, comes_back) = take_turn(batch, code.parts(), state, help);
        state.workers.serving -= 1;
        // A waiter comes back by itself. Any other worker counts as a request until it does.
        was_requested = comes_back && help.is_none();
        state.workers.requested += usize::from(was_requested);
        batch.commit(state);
        drop(code);
        if comes_back {
            let until = after(STEAL_TIME);
            spin_until(|| {
                batch.has_ended() || (was_requested && pool.queue.has_work()) || is_past(until)
            });
        }
        if was_requested && pool.queue.has_work() {
            batch.update(|state| state.workers.requested -= 1);
        } else if was_requested && !batch.has_ended() {
            continue;
        }
        return Ran::Something(used);
    }
}

/// Returns the time of the last slice, and whether there may be more to do in a few microseconds.
fn take_turn<'g, 'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(
    batch: &'g SharedBatch<'a, X, T, E>,
    Parts { job, attempts, ticket }: &Parts<'a, X, T, E>,
    mut state: Guard<'g, 'a, X, T, E>,
    help: Option<Help>,
) -> (Guard<'g, 'a, X, T, E>, Duration, bool) {
    let (context, pool) = (&batch.context, &batch.context.pool);
    let ctx = JobContext::new(Arc::clone(pool), &context.options, batch.stop.clone());
    let ticket = ticket.as_ref().map(|ticket| ticket.lock().duplicate()).unwrap_or_default();
    let mut items = ItemLoop::new(context, attempts, ctx, ticket, help.is_none());
    let mut time = now();
    let (mut slice_start, mut is_first_step) = (time, true);
    loop {
        state.scheduler.store.set_time(time);
        state.scheduler.obey_options(context);
        if state.paused_by.is_some() || (help.is_none() && pool.queue.is_paused()) {
            return (state, time - slice_start, false);
        }
        let could_come = if pool.queue.is_paused() { 0 } else { pool.queue.idle_workers() };
        let request = Request {
            is_waiter: help.is_some(),
            is_single: help == Some(Help::LastResort),
            workers: context.concurrency.min(state.workers.serving + could_come),
        };
        match state.scheduler.next(request, &mut items.ticket, context) {
            Step::Run(chunk) => {
                batch.commit(state);
                #[cfg(all(test, not(loom)))]
                crate::scaling::note_chunk();
                let completion = pool.occupied(Occupation::Job, || job.run(&mut items, chunk));
                time = now();
                state = batch.lock();
                state.scheduler.store.set_time(time);
                state.scheduler.obey_options(context);
                state.scheduler.finish(completion, context);
                if request.is_single {
                    return (state, time - slice_start, false);
                }
            }
            Step::Read(read, input) => {
                state = reader::read_shared(batch, state, read, input);
                time = state.scheduler.store.now();
                // A turn runs at least one chunk, so that batches start in order.
                let is_first = std::mem::take(&mut is_first_step);
                if is_first && !is_preempted(context, help) {
                    continue;
                }
            }
            step => return (state, time - slice_start, matches!(step, Step::Later)),
        }
        if must_leave(context, help, slice_start, time) {
            return (state, time - slice_start, false);
        }
        if time - slice_start >= SLICE / 2 {
            slice_start = time;
        }
    }
}

/// A waiter leaves after each slice to see whether its wait is over. Any other worker leaves for
/// higher work at once, and for the rest after a slice, unless an idle worker will take that.
fn must_leave(context: &Context, help: Option<Help>, slice_start: Instant, now: Instant) -> bool {
    let queue = &context.pool.queue;
    let is_wanted = || help.is_some() || (queue.has_work() && queue.idle_workers() == 0);
    is_preempted(context, help) || (now - slice_start >= SLICE / 2 && is_wanted())
}

fn is_preempted(context: &Context, help: Option<Help>) -> bool {
    help.is_none() && context.pool.queue.status().preempts(context.options.priority)
}
