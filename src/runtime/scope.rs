//! What a scope waits for.
//!
//! # Invariants
//!
//! 1. Whatever may borrow is dropped before the [`Member`] that covers it. That drop releases and
//!    the wait acquires, so the scope sees all of the member's writes.
//! 2. Members join only from the scope's body or from other members, so a count of zero after the
//!    body is final.
//! 3. If a worker could be waiting for the scope, its single jobs are listed here whenever they can
//!    start, and its batches are edges of its node. That worker may be the only one.
//! 4. A stale queue entry may be the scope's last owner, and is dropped with no panic guard. So the
//!    scope takes no user's value once the wait has ended.

use std::collections::VecDeque;
use std::sync::Arc;

use slab::Slab;

use super::fifo::push_pruned;
use super::shared::Shared;
use super::wait::{self, wait_until};
use super::work::{Help, Node, PoolId, Ran, Reason, Signal, Work};
use crate::primitive::sync::{AcqRel, Acquire, AtomicBool, AtomicU64, Mutex, Relaxed};
use crate::primitive::unwind::discard;
use crate::value::{Cause, Failure, Outcome, Panic};

/// In the count of members, the unit of those that end by themselves.
const JOB: u64 = 1 << 24;

pub(crate) struct ScopeState {
    pub(crate) pool: Arc<Shared>,
    members: AtomicU64,
    is_nested: bool,
    cancelled: AtomicBool,
    node: Node,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ready_jobs: VecDeque<Arc<dyn Work>>,
    /// Whether a waiter has found no job there since one was last put back.
    was_found_empty: bool,
    /// Background batches, each with its edge. They may be paused or be streams when the scope ends.
    batches: Slab<(Arc<dyn Work>, Option<usize>)>,
    /// Whether a batch has come or been paused since the wait last looked at them.
    batches_changed: bool,
    /// The first panic of the body or of an `execute` job.
    fatal_panic: Option<Panic>,
    unjoined_panic: Option<Panic>,
    ended: bool,
}

/// Keeps a scope from ending until it is dropped (invariant 1).
pub(crate) struct Membership<const UNIT: u64>(Arc<ScopeState>);

/// A single job or a batch, which ends by itself.
pub(crate) type Member = Membership<JOB>;

/// A stream, a paused batch or a helper thread, which the scope may have to tell to end.
pub(crate) type PassiveMember = Membership<1>;

impl<const UNIT: u64> Membership<UNIT> {
    pub(crate) fn of(scope: &Arc<ScopeState>) -> Self {
        scope.members.fetch_add(UNIT, Relaxed);
        Self(Arc::clone(scope))
    }

    pub(crate) fn scope(&self) -> &Arc<ScopeState> {
        &self.0
    }
}

impl<const UNIT: u64> Drop for Membership<UNIT> {
    fn drop(&mut self) {
        if self.0.members.fetch_sub(UNIT, AcqRel) - UNIT < JOB {
            self.0.node.changed.notify();
        }
    }
}

impl ScopeState {
    /// `is_nested` says whether a worker could come to wait for the scope (invariant 3).
    pub(crate) fn new(pool: &Arc<Shared>, is_nested: bool) -> Self {
        Self {
            pool: Arc::clone(pool),
            members: AtomicU64::new(0),
            is_nested,
            cancelled: AtomicBool::new(false),
            node: Node::default(),
            state: Mutex::default(),
        }
    }

    pub(crate) fn is_nested(&self) -> bool {
        self.is_nested
    }

    /// Whether the scope is bound to panic, so that nothing of it may start.
    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Acquire)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.node.changed.notify();
        result
    }

    /// Invariant 3.
    pub(crate) fn job_is_ready(&self, job: &Arc<dyn Work>) {
        if self.is_nested {
            self.change(|state| {
                push_pruned(&mut state.ready_jobs, job.clone(), |job| job.has_ended())
            });
        }
    }

    /// Lists a background batch, and returns its key. The scope does not depend on a stream, whose
    /// items may run until they are cancelled.
    pub(crate) fn add_batch(&self, batch: Arc<dyn Work>, is_stream: bool) -> usize {
        let edge = (self.is_nested && !is_stream)
            .then(|| self.node.add_edge(Arc::clone(&batch), Help::Always));
        self.change(|state| {
            state.batches_changed = true;
            state.batches.insert((batch, edge))
        })
    }

    pub(crate) fn remove_batch(&self, key: usize) {
        let (_, edge) = self.state.lock().batches.remove(key);
        edge.into_iter().for_each(|edge| self.node.remove_edge(edge));
    }

    /// Call before a paused batch gives up its [`Member`].
    pub(crate) fn batch_was_paused(&self) {
        self.change(|state| state.batches_changed = true);
    }

    /// Drops an outcome that nobody joined. In a scope, its panic is kept to be raised.
    #[inline]
    pub(crate) fn dispose<T, E>(scope: Option<&Self>, outcome: Outcome<T, E>) {
        match (scope, outcome) {
            (Some(scope), Err(failure)) if failure.is_panic() => {
                if let Cause::Panicked(panic) = Failure::into_cause(failure) {
                    scope.report_unjoined(panic);
                }
            }
            (_, outcome) => discard(outcome),
        }
    }

    pub(crate) fn report_unjoined(&self, panic: Panic) {
        self.keep_first(panic, |state| &mut state.unjoined_panic);
    }

    /// The body or an `execute` job has panicked, so the rest of the scope's work is cancelled.
    pub(crate) fn fail(&self, panic: Panic) {
        self.keep_first(panic, |state| &mut state.fatal_panic);
        if !self.cancelled.swap(true, AcqRel) && self.members.load(Acquire) > 0 {
            self.pool.cancel(Some(&self.node));
        }
    }

    fn keep_first(&self, panic: Panic, slot: fn(&mut State) -> &mut Option<Panic>) {
        let mut state = self.state.lock();
        if state.ended || slot(&mut state).is_some() {
            drop(state);
            return discard(panic);
        }
        *slot(&mut state) = Some(panic);
    }

    fn signal_batches(&self, signal: Signal) {
        let batches: Vec<_> = self.state.lock().batches.iter().map(|(_, b)| b.0.clone()).collect();
        batches.iter().for_each(|batch| batch.signal(signal));
    }

    /// Waits for all jobs, then for the batches that were left paused, ends the open streams, and
    /// waits for everything else. Returns the panic to raise.
    pub(crate) fn wait(self: &Arc<Self>) -> Option<Panic> {
        let members = || self.members.load(Acquire);
        if members() > 0 {
            // The body cannot end its pauses any more, and a job may need those batches.
            self.signal_batches(Signal::ResumeOwnPause);
            wait_until(
                || self.clone(),
                &self.node.changed,
                None,
                Help::Always,
                || {
                    while members() < JOB && std::mem::take(&mut self.state.lock().batches_changed)
                    {
                        self.signal_batches(Signal::Resume);
                        if members() < JOB {
                            self.signal_batches(Signal::ScopeEnding);
                        } else {
                            self.state.lock().batches_changed = true;
                        }
                    }
                    (members() == 0).then_some(())
                },
            );
        }
        let ended = State { ended: true, ..State::default() }; // Invariant 4.
        let State { fatal_panic, mut unjoined_panic, .. } =
            std::mem::replace(&mut *self.state.lock(), ended);
        let panic = fatal_panic.or_else(|| unjoined_panic.take());
        discard(unjoined_panic);
        panic
    }
}

impl Work for ScopeState {
    fn pool_id(&self) -> PoolId {
        self.pool.id()
    }

    fn node(&self) -> &Node {
        &self.node
    }

    fn run(&self, reason: Reason) -> Ran {
        let reason = Reason::ScopeAwaited(reason.help().unwrap_or(Help::Always));
        loop {
            let mut state = self.state.lock();
            let Some(job) = state.ready_jobs.pop_front() else {
                state.was_found_empty = true;
                return Ran::Nothing;
            };
            drop(state);
            match wait::run(&job, reason) {
                Ran::Nothing => {}
                Ran::Deferred => {
                    let mut state = self.state.lock();
                    state.ready_jobs.push_front(job);
                    // This waiter listens too, and must not wake itself each time.
                    if std::mem::take(&mut state.was_found_empty) {
                        self.node.changed.notify();
                    }
                    return Ran::Deferred;
                }
                ran => return ran,
            }
        }
    }

    fn has_ended(&self) -> bool {
        false
    }
}
