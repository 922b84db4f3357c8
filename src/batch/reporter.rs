//! The thread that calls a batch's progress callbacks.

use std::sync::Arc;

use super::shared::{SharedBatch, State, UserCode};
use crate::primitive::sync::{after, is_past, now};
use crate::primitive::unwind::{catch, discard_each};
use crate::runtime::current;
use crate::runtime::work::Help;
use crate::tuning::{HEARTBEAT, REPORT_INTERVAL};
use crate::value::Progress;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Underway,
    /// The last report of a batch that ran to its end.
    Completed,
    /// The last report of a batch that was stopped.
    Stopped,
}

pub(crate) type Observer<'a> = Box<dyn FnMut(&Progress, Stage) + Send + 'a>;

/// Keeps its batch from finishing until it is dropped, whether or not it ever ran.
pub(crate) struct Reporter<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> {
    observers: Vec<Observer<'a>>,
    _code: Option<Arc<UserCode<'a, X, T, E>>>,
    batch: Arc<SharedBatch<'a, X, T, E>>,
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> Reporter<'a, X, T, E> {
    /// Call before the batch is launched.
    pub(crate) fn new(batch: &Arc<SharedBatch<'a, X, T, E>>, observers: Vec<Observer<'a>>) -> Self {
        let mut state = batch.lock();
        state.is_reporting = true;
        Self { observers, _code: state.code.clone(), batch: Arc::clone(batch) }
    }

    pub(crate) fn run(mut self) {
        let Self { batch, observers, .. } = &mut self;
        let (context, event) = (&batch.context, &batch.events.reporter);
        let (mut reported, mut heartbeat) = (None, None);
        current::with_work(&context.work(), || {
            loop {
                let look = |state: &mut State<'a, X, T, E>| {
                    state.scheduler.store.set_time(now());
                    state.scheduler.interrupt_overdue(context);
                    state.scheduler.collect_all(context);
                    let (summary, stage) = (state.summary(), stage(state));
                    let is_due =
                        reported != Some(summary) || stage != Stage::Underway || is_past(heartbeat);
                    // A long chunk tells nobody of each item, so it has to be looked at again.
                    let report = is_due.then(|| (state.progress(), summary, stage));
                    let returns = is_due || state.scheduler.executor.has_long();
                    state.waiting.reporter = reported.filter(|_| !returns);
                    returns.then_some(report)
                };
                let report = batch.wait(event, heartbeat, Help::Always, look).flatten();
                let next = after(REPORT_INTERVAL);
                if let Some((progress, summary, stage)) = report {
                    (reported, heartbeat) =
                        (Some(summary), after(HEARTBEAT).filter(|_| progress.running > 0));
                    if let Err(panic) =
                        catch(|| observers.iter_mut().for_each(|call| call(&progress, stage)))
                    {
                        return batch.update(|state| state.scheduler.fail(panic, true, context));
                    }
                    if stage != Stage::Underway {
                        return;
                    }
                }
                batch.wait(event, next, Help::Always, |state| {
                    state.scheduler.store.is_settled().then_some(())
                });
            }
        });
    }
}

fn stage<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(state: &State<'a, X, T, E>) -> Stage {
    match &state.scheduler {
        scheduler if !scheduler.store.is_settled() => Stage::Underway,
        scheduler if scheduler.store.is_stopped() || scheduler.has_panic() => Stage::Stopped,
        _ => Stage::Completed,
    }
}

impl<X: Send, T: Send, E: Send> Drop for Reporter<'_, X, T, E> {
    fn drop(&mut self) {
        discard_each(self.observers.drain(..));
        self.batch.update(|state| state.is_reporting = false);
    }
}
