//! Moves a batch's items from the [`Store`] to the [`Executor`] and back, and decides when the batch
//! stops. It never waits, and leaves users' destructors to whoever unlocks the batch.
//!
//! # Invariants
//!
//! 1. An item that has an index is in exactly one place: admission, a chunk, or the sink's counts.
//! 2. Once the batch has stopped, every chunk has been interrupted.

use std::time::Instant;

use super::admission::Entry;
use super::context::{Context, Ending};
use super::deferred::Garbage;
use super::executor::item_loop::Exit;
use super::executor::{Assignment, Completion, Executor, Expiry, Finished};
use super::sink::{Goal, Interest, Segment};
use super::source::input::{Read, ReadResult};
use super::source::{BoxedInput, Permit};
use super::store::{Store, StoreSpec};
use crate::limit::ticket::Ticket;
use crate::primitive::sync::{earliest, now};
use crate::runtime::registry::Activity;
use crate::tuning::{CHUNK_BYTES, CHUNK_LIMITS, MIN_READ, OVERDUE, PACE_INTERVAL, SMALL_INPUT};
use crate::value::{Cause, Counts, Outcome, Panic, Stop};

/// A worker that asks for something to do.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// Whether its own job waits for the batch.
    pub(super) is_waiter: bool,
    /// Whether it must come back after one item.
    pub(super) is_single: bool,
    /// The workers that serve the batch or could come, this one included.
    pub(super) workers: usize,
}

pub(super) enum Step<'a, X, T, E> {
    Run(Assignment<'a, X, T, E>),
    Read(Read<'a, X, T, E>, BoxedInput<'a, X, T, E>),
    /// Ask again in a few microseconds.
    Later,
    Nothing,
}

pub(super) struct Scheduler<'a, X, T, E> {
    pub(super) store: Store<'a, X, T, E>,
    pub(super) executor: Executor<'a, X, T, E>,
    /// Whether the running attempts are to be told to stop.
    tells: bool,
    /// When a running attempt may next be out of time.
    next_expiry: Option<Instant>,
    /// A panic in the input, a key function or a callback, to be raised in whoever waits.
    panic: Option<Panic>,
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> Scheduler<'a, X, T, E> {
    pub(super) fn new(spec: StoreSpec<'a, X, T, E>, context: &Context) -> Self {
        let bytes =
            if context.ending.streams() { size_of::<(X, Outcome<T, E>)>() } else { size_of::<X>() };
        let longest = (CHUNK_BYTES / bytes.max(1)).clamp(CHUNK_LIMITS.0, CHUNK_LIMITS.1);
        Self {
            store: Store::new(spec, longest, context),
            executor: Executor::new(longest),
            tells: false,
            next_expiry: None,
            panic: None,
        }
    }

    pub(super) fn tells(&self) -> bool {
        self.tells
    }

    /// Lets the item at `index` start even if the window is full, and all that it needs.
    fn require(&mut self, index: usize, context: &Context) {
        if self.store.admission.is_blocked_and_not_needed(index) {
            self.interrupt_all(context); // What it needs may be in a chunk.
        }
        self.store.admission.require(index, context);
    }

    /// Other work waits for the item at `index` in a queue, so the window must not stop it.
    pub(super) fn unblock(&mut self, index: usize, context: &Context) {
        if context.ending.streams() {
            self.interrupt_all(context);
            // A worker may be about to give it back, and the queue does not ask twice.
            self.executor.note_needed(index);
            self.require(index, context);
        }
    }

    // Reading.

    /// Starts a read, if there is room. With `is_urgent` the reader comes back with its first item.
    pub(super) fn begin_read(
        &mut self,
        is_urgent: bool,
        context: &Context,
    ) -> Option<Permit<'a, X, T, E>> {
        let size = match self.store.source.unread() {
            _ if self.store.source.may_block() && is_urgent => 1,
            _ if self.store.source.may_block() || self.store.admission.awaits_whole_input() => {
                self.executor.longest()
            }
            Some(..=SMALL_INPUT) => self.executor.longest(),
            // What one worker reads and runs stays in its cache.
            _ => self.executor.chunk_len().max(MIN_READ),
        };
        let most = Some(self.store.read_room(context).min(size)).filter(|&most| most > 0)?;
        Some(self.store.source.begin_read(context, most, self.store.now()))
    }

    pub(super) fn end_read(
        &mut self,
        result: ReadResult<'a, X, T, E>,
        input: Option<BoxedInput<'a, X, T, E>>,
        context: &Context,
    ) {
        let (arrivals, end) = self.store.source.end_read(result, input, context);
        arrivals.into_iter().for_each(|arrivals| self.store.accept(arrivals, true, context));
        // After a panic in the input, a stream still gets the items already read, unless their
        // order depends on the rest.
        let goes_on = context.ending.streams() && !self.store.admission.awaits_whole_input();
        let places = end.unwrap_or_else(|panic| {
            self.fail(panic, !goes_on, context);
            Some(Vec::new())
        });
        if let Some(places) = places.filter(|_| self.store.source.is_open()) {
            self.store.source.end();
            self.store.admission.end_input(places, context);
        }
        self.react(context);
    }

    // Running.

    /// Whether a worker may take the input. One that may block is left to the worker whose job
    /// waits for the batch, unless that might be in an item.
    fn is_readable_by(&self, is_waiter: bool) -> bool {
        self.store.source.is_available()
            && (is_waiter || !self.store.source.may_block() || self.executor.running() > 0)
    }

    /// About how many more workers would find something to run, read or steal.
    pub(super) fn demand(&mut self, is_waiter: bool, context: &Context) -> usize {
        if self.store.is_stopped() {
            return 0;
        }
        let has_room = self.store.admission.waiting() > 0 && self.store.start_room(context) > 0;
        let can_read = self.is_readable_by(is_waiter) && self.store.read_room(context) > 0;
        let can_steal = self.executor.has_long() && !self.store.admission.is_blocked();
        self.store.admission.startable(has_room) + usize::from(can_read) + usize::from(can_steal)
    }

    /// `common` has the limits that all items need, and takes them for an item that has no ticket.
    pub(super) fn next(
        &mut self,
        request: Request,
        common: &mut Ticket<'a>,
        context: &Context,
    ) -> Step<'a, X, T, E> {
        loop {
            if self.store.admission.startable(true)
                < self.executor.chunk_len() * context.concurrency
            {
                self.store.take_published(false, context);
            }
            self.react(context);
            if self.store.is_stopped() {
                return Step::Nothing;
            }
            let is_readable = self.is_readable_by(request.is_waiter);
            // A read that may block goes first only if another worker can run what waits.
            let reads_ahead = is_readable && self.store.source.may_block() && request.workers > 1;
            if !(reads_ahead && self.store.is_worth_reading(context)) {
                let room = self.store.start_room(context);
                if let Some(chunk) = self.start_chunk(room, request, common, context) {
                    return Step::Run(chunk);
                }
                if self.store.admission.startable(room > 0) > 0 {
                    return Step::Later;
                }
            }
            let is_urgent = self.store.is_out_of_items();
            if let Some((read, Some(input))) =
                is_readable.then(|| self.begin_read(is_urgent, context)).flatten()
            {
                return Step::Read(read, input);
            }
            let brings_items =
                |(start, _)| !self.store.source.may_block() && self.store.now() - start < OVERDUE;
            if self.store.source.current_read().is_some_and(brings_items) {
                return Step::Later;
            }
            if !self.executor.has_long() || self.store.admission.is_blocked() {
                return Step::Nothing;
            }
            match self.executor.victim(self.store.now()) {
                Some(key) => self.interrupt(key, context),
                None => return Step::Later,
            }
        }
    }

    fn start_chunk(
        &mut self,
        room: usize,
        request: Request,
        common: &mut Ticket<'a>,
        context: &Context,
    ) -> Option<Assignment<'a, X, T, E>> {
        // An input of unknown length is not taken to be at its end, where chunks get shorter.
        let unread = self.store.source.unread().unwrap_or(usize::MAX);
        let left = self.store.admission.waiting().saturating_add(unread);
        let len = if request.is_single { 1 } else { self.executor.next_len(left, request.workers) };
        let items = self.store.admission.take(
            len.min(room),
            common,
            context,
            &mut self.store.deferred.wakeups,
        )?;
        if !items.tags.is_plain() && items.tags.get(0).attempts > 0 {
            self.store.sink.count(Counts { retries: 1, ..Counts::default() });
        }
        self.next_expiry =
            earliest(self.next_expiry, context.options.timing.expiry(self.store.now()));
        Some(self.executor.start(items, self.store.sink.watched(), context, self.store.now()))
    }

    pub(super) fn finish(
        &mut self,
        Completion { key, runner, exit }: Completion<'a, X, T, E>,
        context: &Context,
    ) {
        self.collect(key, context);
        let needed = self.executor.needed(key);
        let (slot, unstarted) = self.executor.finish(key, runner, self.store.now());
        unstarted.into_iter().for_each(|items| self.store.put_back(items, context));
        needed.into_iter().for_each(|index| self.require(index, context));
        match exit {
            Exit::Done => {}
            Exit::Failed(failure) => {
                self.store.settle(Segment::one(failure.index(), Err(failure), slot), true, context);
            }
            Exit::Fatal(failure) => {
                self.store.count(Segment::one(failure.index(), Err(failure), slot), true, context);
                self.halt(Stop::Cancelled, false, context);
            }
            Exit::Retry(tag, item, at) => {
                let entry = Entry::new(tag, item, slot.filter(|_| !context.ending.streams()));
                self.store.retry(entry, at, context);
            }
            Exit::Panicked(panic) => self.fail(panic, true, context),
        }
        // Items behind a slow one keep their turn, though no worker is short of work.
        self.interrupt_overdue(context);
    }

    /// Settles what a chunk has finished.
    fn collect(&mut self, key: usize, context: &Context) {
        let Finished { found, outputs, has_failures } = self.executor.take_finished(key);
        found.into_iter().for_each(|found| self.store.accept(found, false, context));
        let Some((tags, outputs)) = outputs else { return };
        self.store.settle_outputs(&tags, outputs, has_failures, context);
    }

    fn interrupt(&mut self, key: usize, context: &Context) {
        let unstarted = self.executor.interrupt(key);
        self.collect(key, context);
        unstarted.into_iter().for_each(|items| self.store.put_back(items, context));
    }

    /// Leaves every worker nothing but its current item.
    pub(super) fn interrupt_all(&mut self, context: &Context) {
        self.executor.long_keys().into_iter().for_each(|key| self.interrupt(key, context));
        self.react(context);
    }

    /// Brings out the results and items that slow items hide in their chunks.
    pub(super) fn interrupt_overdue(&mut self, context: &Context) {
        while let Some(key) = self.executor.overdue(self.store.now()) {
            self.interrupt(key, context);
        }
        self.react(context);
    }

    /// Brings the counts up to date.
    pub(super) fn collect_all(&mut self, context: &Context) {
        self.store.take_published(false, context);
        self.executor.long_keys().into_iter().for_each(|key| self.collect(key, context));
        self.react(context);
    }

    // Stopping.

    /// Stops the batch if the sink says so, or a crawl's ranks have panicked.
    fn react(&mut self, context: &Context) {
        if let Some(panic) = self.store.admission.take_panic() {
            self.fail(panic, true, context);
        }
        if self.store.sink.decision().is_some() || self.store.sink.has_failed_enough() {
            self.halt(Stop::Cancelled, self.store.sink.decision().is_some(), context);
        }
    }

    pub(super) fn pursue(&mut self, goal: Goal, context: &Context) {
        if self.store.sink.set_goal(goal) {
            self.interrupt_all(context); // The chunks under way do not watch for it.
        }
    }

    /// Applies the user's tokens and the deadline, whose hook or timer may be yet to come.
    pub(super) fn obey_options(&mut self, context: &Context) {
        if let Some(stop) = context.options.stop() {
            // Attempts see a deadline by themselves, and a late success may still stand.
            self.halt(stop, stop == Stop::Cancelled, context);
        }
    }

    /// Starts nothing more, and settles what waits and what is unread.
    pub(super) fn halt(&mut self, stop: Stop, tells: bool, context: &Context) {
        if self.store.is_settled() {
            return;
        }
        self.tells |= tells;
        if !self.store.is_stopped() {
            // Failures that the chunks hold come before the cancellations.
            self.executor.long_keys().into_iter().for_each(|key| self.interrupt(key, context));
            self.store.stop(stop, context);
        }
    }

    /// Keeps the first panic of the batch's own callbacks, and stops the batch if `halts`.
    pub(super) fn fail(&mut self, panic: Panic, halts: bool, context: &Context) {
        if halts {
            self.halt(Stop::Cancelled, true, context);
        }
        match self.panic {
            None => self.panic = Some(panic),
            Some(_) => self.store.deferred.garbage.push(Garbage::other(panic)),
        }
    }

    /// Whether a panic has stopped the batch. Then it is raised in place of further outcomes.
    pub(super) fn is_poisoned(&self) -> bool {
        self.panic.is_some() && self.store.is_stopped()
    }

    pub(super) fn has_panic(&self) -> bool {
        self.panic.is_some()
    }

    pub(super) fn take_panic(&mut self) -> Option<Panic> {
        self.panic.take()
    }

    // Time.

    /// When [`tick`](Self::tick) next has something to do.
    pub(super) fn next_tick(&self, context: &Context) -> Option<Instant> {
        let deadline = context
            .options
            .timing
            .deadline
            .filter(|_| !self.store.is_stopped() && !self.store.is_settled());
        // Nobody else may look at a background batch, whose pace must show when items turn slow.
        let hides_items = context.ending.is_background() && self.executor.has_long();
        earliest(
            earliest(deadline, self.next_expiry),
            hides_items.then(|| self.store.now() + PACE_INTERVAL),
        )
    }

    /// Stops the batch at its deadline, and reports the running attempts that are out of time.
    pub(super) fn tick(&mut self, context: &Context) {
        self.store.set_time(now());
        self.obey_options(context);
        self.interrupt_overdue(context);
        if self.next_expiry.take_if(|expiry| *expiry <= self.store.now()).is_some() {
            for key in self.executor.keys() {
                self.next_expiry = earliest(self.cut_off_if_due(key, context), self.next_expiry);
            }
            self.react(context);
        }
    }

    /// Returns when to look at the chunk again.
    fn cut_off_if_due(&mut self, key: usize, context: &Context) -> Option<Instant> {
        let (stamp, cutoff) = match self.executor.expiry(key, context, self.store.now()) {
            Expiry::NotBefore(at) => return at,
            Expiry::Expired(stamp, cutoff) => (stamp, cutoff),
        };
        self.interrupt(key, context);
        if cutoff? > self.store.now() || !self.executor.try_cut_off(key, stamp) {
            return cutoff;
        }
        self.collect(key, context);
        let tag = self.executor.current(key).expect("an attempt is under way");
        let failure = tag.failure(tag.attempts + 1, Cause::TimedOut);
        self.store.settle(Segment::one(tag.index, Err(failure), None), true, context);
        None
    }

    // The consumer.

    /// The next outcomes of a stream, which has delivered all that it took before.
    pub(super) fn deliver(&mut self, context: &Context) -> Option<Segment<T, E>> {
        self.store.confirm_delivery();
        if self.store.sink.results.deliverable() == 0 {
            self.interrupt_overdue(context);
        }
        (!self.is_poisoned()).then(|| self.store.deliver())?
    }

    /// Who has to wait for the batch. `is_served` says whether a worker is with it.
    pub(super) fn activity(&mut self, is_served: bool, context: &Context) -> Activity {
        let Store { admission, sink, .. } = &self.store;
        if context.ending != Ending::Stream || self.store.is_stopped() || self.store.is_settled() {
            return Activity::Busy;
        }
        let is_working = is_served || admission.has_retries();
        let has_items = admission.waiting() > 0 && !admission.awaits_whole_input();
        let has_results = !sink.results.has_nothing_to_deliver();
        let mut waits_for_consumer = || {
            has_results && self.store.start_room(context) == 0 && self.demand(false, context) == 0
        };
        if is_working || (has_items && !waits_for_consumer()) || self.store.read_room(context) > 0 {
            Activity::Streaming
        } else {
            Activity::Dormant
        }
    }

    /// Draws the conclusions that no single event does. `wants_items` says whether a new item would
    /// get a worker.
    pub(super) fn refresh(&mut self, wants_items: bool, context: &Context) {
        self.react(context);
        while wants_items
            && self.store.is_out_of_items()
            && self.store.take_published(true, context)
        {}
        let awaited = self.store.sink.results.awaited().filter(|_| context.ending.streams());
        if let Some(awaited) = awaited.filter(|_| {
            self.store.admission.waiting() > 0 && !self.store.admission.awaits_whole_input()
        }) {
            if self.store.consumer_has_nothing(context) && self.store.start_room(context) == 0 {
                self.store.needed_after(awaited, context).for_each(|i| self.require(i, context));
                self.require(awaited, context);
            }
        }
        self.store.wind_up(context);
        let unclaimed = self.panic.take_if(|_| self.store.sink.interest() != Interest::Waiting);
        self.store.deferred.garbage.extend(unclaimed.map(Garbage::Panic));
    }
}
