//! A running batch: its scheduler behind a lock, and its ties to the pool and its scope.
//!
//! # Invariants
//!
//! 1. Whoever changes the state unlocks it through [`SharedBatch::commit`], which derives every
//!    consequence from the new state: requests for workers, timers, wake-ups, the batch's end.
//! 2. [`UserCode`] owns all that the batch borrows, and the batch's membership of its scope. The
//!    state holds it until every item is settled, and so does each thread that has users' values
//!    outside the lock. Only a reader is a member of the scope by itself.
//! 3. The batch closes when its `UserCode` is dropped. It then holds no user value but the results
//!    that its handle owns.
//! 4. No user code runs under the lock, but for the ranks of a crawl.

use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::Instant;

use super::context::{Context, Ending};
use super::deferred::Deferred;
use super::executor::item_loop::AttemptSpec;
use super::executor::job::JobFn;
use super::progress::ProgressClock;
use super::scheduler::Scheduler;
use super::sink::Interest;
use super::store::{Store, StoreSpec};
use super::ties::Ties;
use super::{consumer, reader, worker};
use crate::limit::ticket::Ticket;
use crate::primitive::event::Event;
use crate::primitive::sync::{
    Acquire, AtomicBool, Mutex, MutexGuard, Release, earliest, lock_eagerly, now,
};
use crate::primitive::token::CancelToken;
use crate::primitive::unwind::discard;
use crate::runtime::scope::{PassiveMember, ScopeState};
use crate::runtime::shared::Occupation;
use crate::runtime::wait::wait_until;
use crate::runtime::work::{Help, Node, PoolId, Ran, Reason, Signal, Work};
use crate::value::{Progress, Stop};

/// What a batch is made from.
pub(crate) struct BatchSpec<'a, X, T, E> {
    pub(crate) job: Box<dyn JobFn<X, T, E> + 'a>,
    pub(crate) attempts: AttemptSpec<'a, X, T, E>,
    /// Has the limits that all items need.
    pub(crate) ticket: Ticket<'static>,
    pub(crate) store: StoreSpec<'a, X, T, E>,
}

/// Invariant 2.
pub(super) struct UserCode<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> {
    /// `None` only while this is dropped.
    parts: Option<Parts<'a, X, T, E>>,
    batch: Weak<SharedBatch<'a, X, T, E>>,
    _member: Option<PassiveMember>,
}

pub(super) struct Parts<'a, X, T, E> {
    pub(super) job: Box<dyn JobFn<X, T, E> + 'a>,
    pub(super) attempts: AttemptSpec<'a, X, T, E>,
    /// Absent if it has no limits.
    pub(super) ticket: Option<Mutex<Ticket<'static>>>,
}

impl<'a, X: Send, T: Send, E: Send> UserCode<'a, X, T, E> {
    pub(super) fn parts(&self) -> &Parts<'a, X, T, E> {
        self.parts.as_ref().expect("it has not been dropped")
    }
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> Drop for UserCode<'a, X, T, E> {
    fn drop(&mut self) {
        let batch = self.batch.upgrade().expect("whoever holds the code holds the batch");
        batch.context.pool.occupied(Occupation::Callback, || {
            if let Some(Parts { job, attempts, ticket }) = self.parts.take() {
                discard(job);
                discard(attempts);
                drop(ticket);
            }
        });
        batch.close();
    }
}

pub(crate) struct SharedBatch<'a, X: Send, T: Send, E: Send> {
    pub(super) context: Context,
    pub(super) scope: Option<Arc<ScopeState>>,
    /// What running attempts watch. It fires after the scheduler has stopped.
    pub(super) stop: CancelToken,
    pub(super) events: Events,
    node: Node,
    /// Written under the lock.
    is_closed: AtomicBool,
    state: Mutex<State<'a, X, T, E>>,
}

/// One for each kind of thread that waits, so that none is woken for another's news.
#[derive(Default)]
pub(super) struct Events {
    pub(super) consumer: Event,
    pub(super) reader: Event,
    pub(super) reporter: Event,
}

/// Who has asked to be woken, for more than a [`Milestones`] that is reached.
#[derive(Default)]
pub(super) struct Waiting {
    pub(super) consumer: Option<consumer::Want>,
    pub(super) reader: bool,
    /// With the counts that it has seen.
    pub(super) reporter: Option<(usize, usize, Option<usize>)>,
    /// Workers that wait for the batch, and found nothing to run.
    pub(super) helpers: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Milestones {
    told: bool,
    settled: bool,
    decided: bool,
    owes_marker: bool,
    finished: bool,
}

/// The workers of a batch.
#[derive(Default)]
pub(super) struct Workers {
    pub(super) serving: usize,
    /// Requests in the pool's queue, and workers that are about to come back.
    pub(super) requested: usize,
}

pub(super) struct State<'a, X: Send, T: Send, E: Send> {
    pub(super) scheduler: Scheduler<'a, X, T, E>,
    pub(super) code: Option<Arc<UserCode<'a, X, T, E>>>,
    pub(super) workers: Workers,
    pub(super) waiting: Waiting,
    pub(super) paused_by: Option<ThreadId>,
    pub(super) is_reporting: bool,
    is_closed: bool,
    clock: ProgressClock,
    reached: Milestones,
    ties: Ties,
}

pub(super) type Guard<'g, 'a, X, T, E> = MutexGuard<'g, State<'a, X, T, E>>;

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> State<'a, X, T, E> {
    /// Whether every outcome is in, the last report is out, and all is dropped that can be. An
    /// attempt that has timed out, or a read that was overtaken by a stop, is not waited for.
    pub(super) fn is_finished(&self) -> bool {
        let Scheduler { executor, store: Store { source, .. }, .. } = &self.scheduler;
        let stuck =
            executor.cut_off() + usize::from(matches!(source.current_read(), Some((_, true))));
        let only_stuck = stuck > 0 && stuck >= self.workers.serving && self.code.is_none();
        self.is_closed || (only_stuck && !self.is_reporting)
    }

    /// About how many more workers would find something to do.
    pub(super) fn demand(&mut self, is_waiter: bool, context: &Context) -> usize {
        if self.paused_by.is_some() { 0 } else { self.scheduler.demand(is_waiter, context) }
    }

    /// What a progress report is compared by.
    pub(super) fn summary(&self) -> (usize, usize, Option<usize>) {
        let Scheduler { executor, store: Store { sink, source, .. }, .. } = &self.scheduler;
        (sink.counts().total() + sink.counts().retries, executor.running(), source.total())
    }

    pub(super) fn progress(&self) -> Progress {
        let Scheduler { executor, store: Store { sink, source, .. }, .. } = &self.scheduler;
        self.clock.progress(sink.counts(), source.total(), executor.running(), now())
    }
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> SharedBatch<'a, X, T, E> {
    /// `me` and the context's must refer to the result, which the caller must then
    /// [`launch`](Self::launch).
    pub(crate) fn new(
        me: Weak<Self>,
        context: Context,
        scope: Option<&Arc<ScopeState>>,
        spec: BatchSpec<'a, X, T, E>,
    ) -> Self {
        let BatchSpec { job, attempts, ticket, store } = spec;
        let parts =
            Some(Parts { job, attempts, ticket: ticket.has_limits().then(|| Mutex::new(ticket)) });
        let state = State {
            scheduler: Scheduler::new(store, &context),
            code: Some(Arc::new(UserCode {
                parts,
                batch: me,
                _member: scope.map(PassiveMember::of),
            })),
            workers: Workers::default(),
            waiting: Waiting::default(),
            paused_by: None,
            is_reporting: false,
            is_closed: false,
            clock: ProgressClock::new(context.born),
            reached: Milestones::default(),
            ties: Ties::default(),
        };
        let (stop, events, node, is_closed) = Default::default();
        Self {
            context,
            scope: scope.cloned(),
            stop,
            events,
            node,
            is_closed,
            state: Mutex::new(state),
        }
    }

    pub(crate) fn launch(&self) {
        let (ending, mut state) = (self.context.ending, self.lock());
        let activity = state.scheduler.activity(false, &self.context);
        state.ties.register(activity, self.listing_scope(), &self.context);
        if self.listing_scope().is_some_and(|scope| scope.is_cancelled()) {
            state.scheduler.halt(Stop::Cancelled, true, &self.context);
        }
        state.scheduler.obey_options(&self.context);
        // The first worker finds items ready, and an empty batch needs no worker at all.
        let source = &state.scheduler.store.source;
        if source.is_available()
            && !source.may_block()
            && (ending != Ending::Spawn || source.total() == Some(0))
        {
            state = reader::read_first(self, state);
        }
        self.commit(state);
        if !self.context.options.tokens.is_empty() {
            let links = self.context.options.link(&self.context.me);
            let mut state = self.lock();
            if !state.is_closed {
                state.ties.keep_tokens(links);
            }
        }
    }

    /// The batch's scope, unless the call that started the batch also waits for it.
    fn listing_scope(&self) -> Option<&Arc<ScopeState>> {
        let ending = self.context.ending;
        self.scope.as_ref().filter(|_| ending.is_background() || ending.streams())
    }

    /// Waits until a batch that this thread has launched has closed.
    pub(crate) fn wait_closed(&self) {
        let closed = || self.has_ended().then_some(());
        wait_until(|| self.context.work(), &self.events.consumer, None, Help::Always, closed);
    }

    pub(crate) fn work(&self) -> Arc<dyn Work> {
        self.context.work()
    }

    pub(super) fn lock(&self) -> Guard<'_, 'a, X, T, E> {
        lock_eagerly(&self.state)
    }

    /// Changes the state, and commits it.
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut State<'a, X, T, E>) -> R) -> R {
        let mut state = self.lock();
        let result = change(&mut state);
        self.commit(state);
        result
    }

    /// Waits until `poll` gives something. It must, or ask for a wake-up, whenever it is called.
    pub(super) fn wait<R>(
        &self,
        event: &Event,
        deadline: Option<Instant>,
        help: Help,
        mut poll: impl FnMut(&mut State<'a, X, T, E>) -> Option<R>,
    ) -> Option<R> {
        wait_until(|| self.context.work(), event, deadline, help, || self.update(&mut poll))
    }

    pub(crate) fn cancel(&self) {
        self.update(|state| state.scheduler.halt(Stop::Cancelled, true, &self.context));
    }

    /// Unlocks the state (invariant 1). Never unwinds.
    pub(super) fn commit(&self, mut guard: Guard<'_, 'a, X, T, E>) {
        let (state, context) = (&mut *guard, &self.context);
        let wants_items = state.paused_by.is_none() && state.workers.serving < context.concurrency;
        state.scheduler.refresh(wants_items, context);
        self.report_counts(state);
        let is_settled = state.scheduler.store.is_settled();
        let Deferred { garbage, wakeups } = std::mem::take(&mut state.scheduler.store.deferred);
        let code = if is_settled {
            state.code.take()
        } else {
            state.code.as_ref().filter(|_| !garbage.is_empty()).cloned()
        };
        let requests = if state.is_closed { 0 } else { self.update_ties(state, is_settled) };
        let reached = Milestones {
            told: state.scheduler.tells(),
            settled: is_settled,
            decided: state.scheduler.store.sink.decision().is_some(),
            owes_marker: state.scheduler.store.source.owes_marker(),
            finished: state.is_finished(),
        };
        let before = std::mem::replace(&mut state.reached, reached);
        let woken = self.take_woken(state, reached != before);
        drop(guard);
        #[cfg(all(test, not(loom)))]
        crate::scaling::note_commit();

        if requests > 0 {
            context.pool.queue.push_batch(context.options.priority, &context.work(), requests);
        }
        drop(wakeups);
        if reached.told && !before.told {
            self.stop.cancel();
        }
        woken.into_iter().flatten().for_each(Event::notify);
        if !garbage.is_empty() {
            let dispose =
                || garbage.into_iter().for_each(|garbage| garbage.dispose(self.scope.as_deref()));
            context.pool.occupied(Occupation::Callback, dispose);
        }
        drop(code);
    }

    fn report_counts(&self, state: &mut State<'a, X, T, E>) {
        let (State { scheduler, clock, paused_by, .. }, pool) = (state, &self.context.pool);
        let counts = scheduler.store.sink.take_unreported();
        if counts != Default::default() {
            pool.count(counts);
        }
        if self.context.ending != Ending::Map {
            if counts.total() > 0 {
                clock.record(scheduler.store.sink.counts().total(), scheduler.store.now());
            }
            clock.update(
                paused_by.is_some() || pool.queue.is_paused(),
                scheduler.store.is_settled(),
                now,
            );
        }
    }

    /// Brings the registry, the scope and the timer up to date. Returns how many workers to ask for.
    fn update_ties(&self, state: &mut State<'a, X, T, E>, is_settled: bool) -> usize {
        let context = &self.context;
        if context.ending == Ending::Stream {
            let activity = state.scheduler.activity(state.workers.serving > 0, context);
            state.ties.set_activity(activity, context);
        } else {
            state.ties.set_awaited(!is_settled, state.paused_by.is_some());
        }
        let slots = context.ending == Ending::Spawn
            && !is_settled
            && state.scheduler.store.sink.results.is_worth_slotting();
        let due = earliest(state.scheduler.next_tick(context), slots.then_some(context.born));
        due.into_iter().for_each(|due| state.ties.tick_by(due, context));
        worker::request_more(state, context)
    }

    /// The events of the waiters that have something to see.
    fn take_woken(
        &self,
        state: &mut State<'a, X, T, E>,
        has_milestone: bool,
    ) -> [Option<&Event>; 4] {
        let (context, Waiting { consumer, reader, reporter, helpers }) =
            (&self.context, &state.waiting);
        let (consumer, reader, reporter, helpers) = (*consumer, *reader, *reporter, *helpers);
        let consumer = has_milestone
            || consumer.is_some_and(|want| want.is_met(&mut state.scheduler, context));
        let reader = reader
            && (!state.scheduler.store.source.is_open()
                || state.scheduler.store.is_worth_reading(context));
        let has_news = |seen| seen != state.summary() || state.scheduler.executor.has_long();
        let reporter = state.is_reporting && (has_milestone || reporter.is_some_and(has_news));
        let helpers = helpers && state.demand(true, context) > 0;
        let waiting = &mut state.waiting;
        waiting.consumer.take_if(|_| consumer);
        waiting.reporter.take_if(|_| reporter);
        waiting.reader &= !reader;
        waiting.helpers &= !helpers;
        let Events { consumer: on_consumer, reader: on_reader, reporter: on_reporter } =
            &self.events;
        [
            (consumer, on_consumer),
            (reader, on_reader),
            (reporter, on_reporter),
            (helpers, &self.node.changed),
        ]
        .map(|(is_woken, event)| is_woken.then_some(event))
    }

    /// Invariant 3.
    fn close(&self) {
        let mut state = self.lock();
        let ties = std::mem::take(&mut state.ties);
        ties.unregister(&self.context);
        state.is_closed = true;
        self.is_closed.store(true, Release);
        drop((state, ties));
        self.events.consumer.notify();
    }
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> Work for SharedBatch<'a, X, T, E> {
    fn pool_id(&self) -> PoolId {
        self.context.pool.id()
    }

    fn node(&self) -> &Node {
        &self.node
    }

    fn scope_node(&self) -> Option<&Node> {
        self.listing_scope().map(|scope| scope.node())
    }

    fn run(&self, reason: Reason) -> Ran {
        worker::serve(self, reason)
    }

    fn signal(&self, signal: Signal) {
        let context = &self.context;
        match signal {
            Signal::Cancel => self.cancel(),
            Signal::ScopeEnding if context.ending == Ending::Stream => {
                consumer::detach(self, Interest::Gone)
            }
            Signal::ScopeEnding => {}
            Signal::Resume | Signal::PoolClosing => self.update(|state| state.paused_by = None),
            Signal::ResumeOwnPause => {
                self.update(|state| {
                    _ = state.paused_by.take_if(|by| *by == thread::current().id())
                });
            }
            Signal::Wake(index) => self.update(|State { scheduler, .. }| {
                scheduler.store.admission.wake(
                    index,
                    context,
                    &mut scheduler.store.deferred.wakeups,
                );
            }),
            Signal::Unblock(index) => self.update(|state| state.scheduler.unblock(index, context)),
            Signal::Tick => self.update(|State { scheduler, ties, .. }| {
                scheduler.tick(context);
                ties.note_tick(scheduler.store.now());
                if context.ending == Ending::Spawn
                    && scheduler.store.sink.results.is_worth_slotting()
                {
                    scheduler.store.sink.results.slot();
                }
            }),
        }
    }

    fn has_ended(&self) -> bool {
        self.is_closed.load(Acquire)
    }

    fn is_timed(&self) -> bool {
        self.context.ending.is_background() && self.context.options.timing.is_limited()
    }

    fn is_essential(&self) -> bool {
        self.context.ending == Ending::Map
    }

    fn queued_items(&self) -> usize {
        self.update(|State { scheduler, .. }| {
            scheduler.collect_all(&self.context);
            let unread =
                scheduler.store.source.unread().filter(|_| scheduler.store.source.is_open());
            (scheduler.store.admission.waiting() + scheduler.executor.unstarted())
                .saturating_add(unread.unwrap_or(0))
        })
    }
}
