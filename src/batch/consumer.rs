//! A batch as its handle or stream sees it: without the type of its items.

use std::task::Poll;
use std::thread;
use std::time::Instant;

use super::context::Context;
use super::scheduler::Scheduler;
use super::shared::{SharedBatch, State};
use super::sink::{Goal, Interest, Segment};
use crate::primitive::sync::{earliest, is_past, now, poll_deadline};
use crate::runtime::shared::Occupation;
use crate::runtime::work::{Help, Work};
use crate::value::{Cause, Failure, Outcome, Progress, Stop};

pub(crate) trait Consumer<T, E>: Work {
    fn set_paused(&self, paused: bool);

    /// With `refresh`, it first counts what running chunks have finished, which may run destructors.
    fn progress(&self, refresh: bool) -> Progress;

    /// Returns whether the batch has finished.
    fn wait_finished(&self, deadline: Option<Instant>) -> bool;

    /// Waits for the outcome that meets `goal`, or else for all of them. Raises a callback's panic.
    fn join(&self, goal: Option<Goal>) -> Result<Vec<Segment<T, E>>, Outcome<T, E>>;

    /// The next outcomes of a stream. The first counts as delivered now, and the others at the next
    /// call. Raises a callback's panic.
    fn next(&self, deadline: Option<Instant>) -> Poll<Option<Segment<T, E>>>;

    fn unorder(&self);

    /// Gives up all outcomes: those `taken`, the present and the future ones. A stream is cancelled,
    /// and a handle resumed.
    fn detach(&self, taken: Segment<T, E>, interest: Interest);
}

/// What a stream is woken for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Want {
    /// Enough outcomes to be worth a wake-up. The stream looks again by itself soon.
    Many,
    /// An outcome, or a long chunk that may come to hide one.
    Any,
}

impl Want {
    pub(super) fn is_met<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(
        self,
        scheduler: &mut Scheduler<'a, X, T, E>,
        context: &Context,
    ) -> bool {
        let ready =
            if scheduler.is_poisoned() { 0 } else { scheduler.store.sink.results.deliverable() };
        match self {
            Self::Any => ready > 0 || scheduler.executor.has_long(),
            Self::Many if ready == 0 => false,
            Self::Many => {
                ready >= scheduler.store.window_size() / 4
                    || scheduler.store.admission.startable(true) == 0
                    || scheduler.store.start_room(context) == 0
            }
        }
    }
}

pub(super) fn detach<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(
    batch: &SharedBatch<'a, X, T, E>,
    interest: Interest,
) {
    // The code keeps the scope from ending while these results are dropped.
    let (segments, _code) = batch.update(|state| {
        state.paused_by = None;
        if batch.context.ending.streams() {
            state.scheduler.halt(Stop::Cancelled, true, &batch.context);
        }
        (state.scheduler.store.sink.close(interest), state.code.clone())
    });
    dispose(batch, segments, interest);
}

/// Drops results. If nobody joined the batch, its scope gets their first panic.
fn dispose<X: Send, T: Send, E: Send>(
    batch: &SharedBatch<'_, X, T, E>,
    segments: impl IntoIterator<Item = Segment<T, E>>,
    interest: Interest,
) {
    let scope = batch.scope.as_deref().filter(|_| interest == Interest::Gone);
    let dispose = || segments.into_iter().for_each(|segment| segment.dispose(scope));
    batch.context.pool.occupied(Occupation::Callback, dispose);
}

fn raise_panic<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(batch: &SharedBatch<'a, X, T, E>) {
    let panic = batch.lock().scheduler.take_panic();
    if let Some(panic) = panic {
        panic.resume();
    }
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> Consumer<T, E> for SharedBatch<'a, X, T, E> {
    fn set_paused(&self, paused: bool) {
        self.update(|state| {
            // A closing pool has resumed everything, and waits for this batch.
            let paused = paused && !self.context.pool.registry.is_closing();
            state.paused_by = paused.then(|| thread::current().id());
            if paused {
                state.scheduler.interrupt_all(&self.context);
            }
        });
    }

    fn progress(&self, refresh: bool) -> Progress {
        if refresh {
            self.update(|state| {
                (state.scheduler.store.set_time(now()), state.scheduler.collect_all(&self.context))
            });
        }
        self.lock().progress()
    }

    fn wait_finished(&self, deadline: Option<Instant>) -> bool {
        let finished = |state: &mut State<'a, X, T, E>| state.is_finished().then_some(());
        self.wait(&self.events.consumer, deadline, Help::Always, finished).is_some()
    }

    fn join(&self, goal: Option<Goal>) -> Result<Vec<Segment<T, E>>, Outcome<T, E>> {
        let take = |state: &mut State<'a, X, T, E>| {
            state.paused_by = None;
            goal.into_iter().for_each(|goal| state.scheduler.pursue(goal, &self.context));
            let scheduler = &state.scheduler;
            // The marker of unread input waits for the running items, which this join must not.
            let is_marker =
                goal.is_some_and(|goal| goal.is_met(false)) && scheduler.store.source.owes_marker();
            let decision = scheduler
                .store
                .sink
                .decision()
                .or(is_marker.then(|| scheduler.store.source.numbered()));
            if scheduler.has_panic() {
                return state.is_finished().then_some(None);
            }
            (decision.is_some() || state.is_finished())
                .then(|| Some((decision, state.scheduler.store.sink.close(Interest::Satisfied))))
        };
        let help = if goal.is_some() { Help::LastResort } else { Help::Always };
        let taken = match self.has_ended() {
            true => take(&mut self.lock()),
            false => self.wait(&self.events.consumer, None, help, take),
        };
        let Some((decision, mut segments)) = taken.flatten() else {
            raise_panic(self);
            unreachable!("the batch has a panic");
        };
        let Some(index) = decision else { return Ok(segments) };
        let outcome =
            segments.iter().position(|segment| segment.indices().contains(&index)).and_then(|at| {
                let before = index - segments[at].indices().start;
                let before = segments[at].split_front(before);
                segments.push(before);
                segments[at].next()
            });
        dispose(self, segments, Interest::Satisfied);
        Err(outcome.map_or_else(
            || Err(Failure::new(index, 0, Cause::InputUnread)),
            |(_, outcome)| outcome,
        ))
    }

    fn next(&self, deadline: Option<Instant>) -> Poll<Option<Segment<T, E>>> {
        // Being woken for every chunk would slow the workers down, so first wait briefly for many.
        let mut want = Want::Many;
        loop {
            let until =
                if want == Want::Many { earliest(deadline, poll_deadline()) } else { deadline };
            let found = self.wait(&self.events.consumer, until, Help::LastResort, |state| {
                state.scheduler.store.set_time(now());
                let segment = state.scheduler.deliver(&self.context);
                let has_ended = state.is_finished()
                    || state.scheduler.store.sink.interest() != Interest::Waiting;
                if segment.is_some() || has_ended {
                    state.waiting.consumer = None;
                    return Some(Poll::Ready(segment));
                }
                let must_poll = want == Want::Any && state.scheduler.executor.has_long();
                state.waiting.consumer = Some(want).filter(|_| !must_poll);
                must_poll.then_some(Poll::Pending)
            });
            match found {
                Some(Poll::Ready(segment)) => {
                    segment.is_none().then(|| raise_panic(self));
                    return Poll::Ready(segment);
                }
                _ if is_past(deadline) => return Poll::Pending,
                _ => want = if want == Want::Many { Want::Any } else { Want::Many },
            }
        }
    }

    fn unorder(&self) {
        self.update(|state| state.scheduler.store.sink.results.unorder());
    }

    fn detach(&self, taken: Segment<T, E>, interest: Interest) {
        detach(self, interest);
        dispose(self, [taken], interest);
    }
}
