//! Moves a batch's items from the source through admission and the executor to the sink. It never
//! waits, and leaves users' destructors to [`Deferred`].
//!
//! # Invariants
//!
//! 1. An item that has an index is in exactly one place: admission, a chunk, or the sink's counts.
//! 2. Once the batch has stopped, nothing waits and every chunk has been interrupted. An item that
//!    comes back or is found later is settled on the spot.

use std::time::Instant;

use super::admission::{Admission, Entry, OrderSpec};
use super::buffer::Outputs;
use super::context::Context;
use super::deferred::{Deferred, Garbage};
use super::executor::item_loop::Exit;
use super::executor::{Assignment, Completion, Executor, Expiry, Finished};
use super::item::{Arrivals, Items, Tag, Tags};
use super::sink::{Goal, Interest, Segment, Sink};
use super::source::input::{Read, ReadResult};
use super::source::{BoxedInput, Permit, Source, SourceSpec};
use super::window::Window;
use crate::limit::ticket::Ticket;
use crate::primitive::sync::{earliest, now};
use crate::tuning::{CHUNK_BYTES, CHUNK_LIMITS, MIN_READ, OVERDUE, PACE_INTERVAL, SMALL_INPUT};
use crate::value::{Cause, Counts, Failure, Outcome, Panic, Stop};

pub(crate) struct SchedulerSpec<'a, X, T, E> {
    pub(crate) source: SourceSpec<'a, X, T, E>,
    pub(crate) order: OrderSpec<'a, X>,
    pub(crate) window: Option<usize>,
    pub(crate) stop_after: Option<usize>,
}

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
    pub(super) source: Source<'a, X, T, E>,
    pub(super) admission: Admission<'a, X, T, E>,
    pub(super) executor: Executor<'a, X, T, E>,
    pub(super) sink: Sink<T, E>,
    pub(super) deferred: Deferred<'a, X, T, E>,
    window: Window,
    /// The latest time that anyone has told. Whoever starts or reads an item tells it first.
    now: Instant,
    stop: Option<Stop>,
    /// Whether the running attempts are to be told to stop.
    tells: bool,
    /// When a running attempt may next be out of time.
    next_expiry: Option<Instant>,
    /// A panic in the input, a key function or a callback, to be raised in whoever waits.
    panic: Option<Panic>,
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> Scheduler<'a, X, T, E> {
    pub(super) fn new(spec: SchedulerSpec<'a, X, T, E>, context: &Context) -> Self {
        let SchedulerSpec { source, order, window, stop_after } = spec;
        let bytes =
            if context.ending.streams() { size_of::<(X, Outcome<T, E>)>() } else { size_of::<X>() };
        let longest = (CHUNK_BYTES / bytes.max(1)).clamp(CHUNK_LIMITS.0, CHUNK_LIMITS.1);
        Self {
            source: Source::new(source, context.concurrency, longest),
            sink: Sink::new(
                context,
                stop_after,
                order.needs_whole_input && order.frontier.is_none(),
            ),
            admission: Admission::new(order),
            executor: Executor::new(longest),
            deferred: Deferred::default(),
            window: Window::new(window, context.concurrency, longest, context.born),
            now: context.born,
            stop: None,
            tells: false,
            next_expiry: None,
            panic: None,
        }
    }

    pub(super) fn now(&self) -> Instant {
        self.now
    }

    pub(super) fn set_time(&mut self, now: Instant) {
        self.now = self.now.max(now);
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop.is_some()
    }

    pub(super) fn tells(&self) -> bool {
        self.tells
    }

    /// Whether every item has its outcome.
    pub(super) fn is_settled(&self) -> bool {
        self.source.is_complete() && self.unsettled() == 0
    }

    fn unsettled(&self) -> usize {
        self.source.numbered() - self.sink.counts().total()
    }

    // The window.

    pub(super) fn window_size(&self) -> usize {
        self.window.size(self.now)
    }

    fn undelivered(&self, context: &Context) -> usize {
        if context.ending.streams() { self.sink.results.undelivered() } else { 0 }
    }

    fn consumer_has_nothing(&self, context: &Context) -> bool {
        !context.ending.streams() || self.sink.results.has_nothing_to_deliver()
    }

    /// How many more items may start. Collected results are kept anyway, so by default they stop none.
    pub(super) fn start_room(&mut self, context: &Context) -> usize {
        if !context.ending.streams() && !self.window.is_fixed() {
            return usize::MAX;
        }
        let (undelivered, waiting) = (self.undelivered(context), self.admission.waiting());
        let held = self.unsettled() - waiting + undelivered;
        let room = self.window_size().saturating_sub(held);
        if room > 0 && self.source.is_open() {
            return room; // Waiting items may fill the window, so this must not end a stall.
        }
        let is_stalled = undelivered > 0 && waiting > 0 && self.consumer_has_nothing(context);
        self.window.room(held, is_stalled, self.now)
    }

    /// How many more items may be read now.
    pub(super) fn read_room(&mut self, context: &Context) -> usize {
        if !self.source.is_open() || self.source.current_read().is_some() {
            return 0;
        }
        if self.admission.awaits_whole_input() {
            return usize::MAX;
        }
        let undelivered = self.undelivered(context);
        let is_stalled = self.is_out_of_items()
            && undelivered + self.admission.waiting() > 0
            && self.consumer_has_nothing(context);
        self.window.room(self.unsettled() + undelivered, is_stalled, self.now)
    }

    /// Whether only a new item could give a worker something to do.
    pub(super) fn is_out_of_items(&self) -> bool {
        let admission = &self.admission;
        admission.startable(true) == 0 && !admission.is_blocked() && !admission.awaits_whole_input()
    }

    /// Whether there is enough room to be worth waking a reader for.
    pub(super) fn is_worth_reading(&mut self, context: &Context) -> bool {
        self.read_room(context) >= (self.admission.startable(true) / 2).max(1)
    }

    /// Lets the item at `index` start even if the window is full, and all that it needs.
    fn require(&mut self, index: usize, context: &Context) {
        if self.admission.is_blocked_and_not_needed(index) {
            self.interrupt_all(context); // What it needs may be in a chunk.
        }
        self.admission.require(index, context);
    }

    /// Other work waits for the item at `index` in a queue, so the window must not stop it.
    pub(super) fn unblock(&mut self, index: usize, context: &Context) {
        if context.ending.streams() {
            self.interrupt_all(context);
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
        let size = match self.source.unread() {
            _ if self.source.may_block() && is_urgent => 1,
            _ if self.source.may_block() || self.admission.awaits_whole_input() => {
                self.executor.longest()
            }
            Some(..=SMALL_INPUT) => self.executor.longest(),
            // What one worker reads and runs stays in its cache.
            _ => self.executor.chunk_len().max(MIN_READ),
        };
        let most = Some(self.read_room(context).min(size)).filter(|&most| most > 0)?;
        Some(self.source.begin_read(context, most, self.now))
    }

    pub(super) fn end_read(
        &mut self,
        result: ReadResult<'a, X, T, E>,
        input: Option<BoxedInput<'a, X, T, E>>,
        context: &Context,
    ) {
        let (arrivals, end) = self.source.end_read(result, input, context);
        arrivals.into_iter().for_each(|arrivals| self.accept(arrivals, true, context));
        // After a panic in the input, a stream still gets the items already read, unless their
        // order depends on the rest.
        let goes_on = context.ending.streams() && !self.admission.awaits_whole_input();
        let places = end.unwrap_or_else(|panic| {
            self.fail(panic, !goes_on, context);
            Some(Vec::new())
        });
        if let Some(places) = places.filter(|_| self.source.is_open()) {
            self.source.end();
            self.admission.end_input(places, context);
        }
        self.react(context);
    }

    /// Takes in what a reader has published. With `or_next`, if that is nothing, the reader will
    /// come back with its next item. After a stop only the reader may take its items: nothing else
    /// keeps the scope from ending while they are dropped.
    pub(super) fn take_published(&mut self, or_next: bool, context: &Context) -> bool {
        let arrivals = self.stop.is_none().then(|| self.source.take_published(or_next)).flatten();
        arrivals.map(|arrivals| self.accept(arrivals, true, context)).is_some()
    }

    fn accept(
        &mut self,
        Arrivals { values, details }: Arrivals<'a, X, T, E>,
        were_read: bool,
        context: &Context,
    ) {
        if were_read && !self.source.is_open() {
            // The read began before the batch stopped, and these have been settled as unread.
            self.deferred.garbage.push(Garbage::Items(values));
            return self.deferred.garbage.extend(details.into_iter().map(Garbage::Details));
        }
        let indices = self.source.number(values.len(), were_read);
        let (first, len, is_plain) = (indices.start, indices.len(), details.is_empty());
        let mut details = details.into_iter();
        let tags = indices.map(|index| Tag { index, attempts: 0, details: details.next() });
        if self.admission.reorders() && self.stop.is_none() {
            tags.zip(values)
                .for_each(|(tag, item)| self.admission.add_entry(Entry::new(tag, item, None)));
        } else if len > 0 {
            let tags =
                if is_plain { Tags::plain(first) } else { Tags::listed(tags.collect(), true) };
            let slots = self.sink.slots(context, first, len, self.source.unread().unwrap_or(0));
            match self.stop {
                None => self.admission.add_run(Items { values, slots, tags }, context),
                Some(stop) => self.settle_unstarted(Items { values, slots, tags }, stop, context),
            }
        }
    }

    // Running.

    /// Whether a worker may take the input. One that may block is left to the worker whose job
    /// waits for the batch, unless that might be in an item.
    fn is_readable_by(&self, is_waiter: bool) -> bool {
        self.source.is_available()
            && (is_waiter || !self.source.may_block() || self.executor.running() > 0)
    }

    /// About how many more workers would find something to run, read or steal.
    pub(super) fn demand(&mut self, is_waiter: bool, context: &Context) -> usize {
        if self.stop.is_some() {
            return 0;
        }
        let has_room = self.admission.waiting() > 0 && self.start_room(context) > 0;
        let can_read = self.is_readable_by(is_waiter) && self.read_room(context) > 0;
        let can_steal = self.executor.has_long() && !self.admission.is_blocked();
        self.admission.startable(has_room) + usize::from(can_read) + usize::from(can_steal)
    }

    /// `common` has the limits that all items need, and takes them for an item that has no ticket.
    pub(super) fn next(
        &mut self,
        request: Request,
        common: &mut Ticket<'a>,
        context: &Context,
    ) -> Step<'a, X, T, E> {
        loop {
            if self.admission.startable(true) < self.executor.chunk_len() * context.concurrency {
                self.take_published(false, context);
            }
            self.react(context);
            if self.stop.is_some() {
                return Step::Nothing;
            }
            let is_readable = self.is_readable_by(request.is_waiter);
            // A read that may block goes first only if another worker can run what waits.
            let reads_ahead = is_readable && self.source.may_block() && request.workers > 1;
            if !(reads_ahead && self.is_worth_reading(context)) {
                let room = self.start_room(context);
                if let Some(chunk) = self.start_chunk(room, request, common, context) {
                    return Step::Run(chunk);
                }
                if self.admission.startable(room > 0) > 0 {
                    return Step::Later;
                }
            }
            let is_urgent = self.is_out_of_items();
            if let Some((read, Some(input))) =
                is_readable.then(|| self.begin_read(is_urgent, context)).flatten()
            {
                return Step::Read(read, input);
            }
            let brings_items = |(start, _)| !self.source.may_block() && self.now - start < OVERDUE;
            if self.source.current_read().is_some_and(brings_items) {
                return Step::Later;
            }
            if !self.executor.has_long() || self.admission.is_blocked() {
                return Step::Nothing;
            }
            match self.executor.victim(self.now) {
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
        let left = self.admission.waiting().saturating_add(self.source.unread().unwrap_or(0));
        let len = if request.is_single { 1 } else { self.executor.next_len(left, request.workers) };
        let items =
            self.admission.take(len.min(room), common, context, &mut self.deferred.wakeups)?;
        if !items.tags.is_plain() && items.tags.get(0).attempts > 0 {
            self.sink.count(Counts { retries: 1, ..Counts::default() });
        }
        self.next_expiry = earliest(self.next_expiry, context.options.timing.expiry(self.now));
        Some(self.executor.start(items, self.sink.watched(), context, self.now))
    }

    pub(super) fn finish(
        &mut self,
        Completion { key, runner, exit }: Completion<'a, X, T, E>,
        context: &Context,
    ) {
        self.collect(key, context);
        let (slot, unstarted) = self.executor.finish(key, runner, self.now);
        unstarted.into_iter().for_each(|items| self.put_back(items, context));
        match exit {
            Exit::Done => {}
            Exit::Failed(failure) => {
                self.settle(Segment::one(failure.index(), Err(failure), slot), true, context);
            }
            Exit::Fatal(failure) => {
                self.count(Segment::one(failure.index(), Err(failure), slot), true, context);
                self.halt(Stop::Cancelled, false, context);
            }
            Exit::Retry(tag, item, at) => {
                let entry = Entry::new(tag, item, slot.filter(|_| !context.ending.streams()));
                match self.stop {
                    None => self.admission.retry(entry, at, context),
                    Some(stop) => self.settle_waiting(entry, stop.cause(), context),
                }
            }
            Exit::Panicked(panic) => self.fail(panic, true, context),
        }
        // Items behind a slow one keep their turn, though no worker is short of work.
        self.interrupt_overdue(context);
    }

    fn put_back(&mut self, items: Items<'a, X, T, E>, context: &Context) {
        match self.stop {
            None => self.admission.put_back(items, context),
            Some(stop) => self.settle_unstarted(items, stop, context),
        }
    }

    /// Settles what a chunk has finished.
    fn collect(&mut self, key: usize, context: &Context) {
        let Finished { found, outputs, has_failures } = self.executor.take_finished(key);
        found.into_iter().for_each(|found| self.accept(found, false, context));
        let Some((tags, outputs)) = outputs else { return };
        self.settle_outputs(&tags, outputs, has_failures, context);
    }

    fn settle_outputs(
        &mut self,
        tags: &Tags<'a, T, E>,
        outputs: Outputs<T, E>,
        has_failures: bool,
        context: &Context,
    ) {
        match tags.first {
            Some(first) => self.settle(Segment::new(first, outputs), has_failures, context),
            None => Segment::new(0, outputs).for_each(|(offset, outcome)| {
                self.settle(
                    Segment::one(tags.get(offset).index, outcome, None),
                    has_failures,
                    context,
                );
            }),
        }
    }

    fn interrupt(&mut self, key: usize, context: &Context) {
        let unstarted = self.executor.interrupt(key);
        self.collect(key, context);
        unstarted.into_iter().for_each(|items| self.put_back(items, context));
    }

    /// Leaves every worker nothing but its current item.
    pub(super) fn interrupt_all(&mut self, context: &Context) {
        self.executor.long_keys().into_iter().for_each(|key| self.interrupt(key, context));
        self.react(context);
    }

    /// Brings out the results and items that slow items hide in their chunks.
    pub(super) fn interrupt_overdue(&mut self, context: &Context) {
        while let Some(key) = self.executor.overdue(self.now) {
            self.interrupt(key, context);
        }
        self.react(context);
    }

    /// Brings the counts up to date.
    pub(super) fn collect_all(&mut self, context: &Context) {
        self.take_published(false, context);
        self.executor.long_keys().into_iter().for_each(|key| self.collect(key, context));
        self.react(context);
    }

    // Settling.

    fn settle(&mut self, segment: Segment<T, E>, has_failures: bool, context: &Context) {
        let follows_up = self.admission.has_dependencies() && self.stop.is_none();
        let outcomes = segment.indices().take(if follows_up { usize::MAX } else { 0 });
        let outcomes: smallvec::SmallVec<[_; 1]> =
            outcomes.map(|i| (i, segment.succeeded(i))).collect();
        self.count(segment, has_failures, context);
        // The dependents of a failure that stops the batch are left for the stop.
        if self.sink.decision().is_none() && !self.sink.has_failed_enough() {
            for (index, succeeded) in outcomes {
                for (entry, index) in self.admission.settle(index, succeeded, context) {
                    self.settle_waiting(entry, Cause::DependencyFailed { index }, context);
                }
            }
        }
    }

    fn count(&mut self, segment: Segment<T, E>, has_failures: bool, context: &Context) {
        self.window.note_finished(segment.len(), self.now);
        if !context.ending.streams() {
            self.window.note_released(segment.len(), self.now);
        }
        if let Some(unwanted) = self.sink.settle(segment, has_failures) {
            self.deferred
                .garbage
                .push(Garbage::Results(unwanted, self.sink.interest() == Interest::Gone));
        }
    }

    fn settle_waiting(
        &mut self,
        Entry { tag, item, slot, .. }: Entry<'a, X, T, E>,
        cause: Cause<E>,
        context: &Context,
    ) {
        self.count(
            Segment::one(tag.index, Err(tag.failure(tag.attempts, cause)), slot),
            true,
            context,
        );
        self.deferred.garbage.push(Garbage::Item(item));
        self.deferred.clear_details(tag);
    }

    fn settle_unstarted(
        &mut self,
        Items { values, tags, .. }: Items<'a, X, T, E>,
        stop: Stop,
        context: &Context,
    ) {
        if let Some(first) = tags.first.filter(|_| tags.is_plain()) {
            self.count(Segment::unstarted(first..first + values.len(), stop), true, context);
            return self.deferred.garbage.push(Garbage::Items(values));
        }
        for (offset, item) in values.enumerate() {
            self.settle_waiting(
                Entry::new(tags.get(offset).into_owned(), item, None),
                stop.cause(),
                context,
            );
        }
    }

    // Stopping.

    /// Stops the batch if the sink says so, or a crawl's ranks have panicked.
    fn react(&mut self, context: &Context) {
        if let Some(panic) = self.admission.take_panic() {
            self.fail(panic, true, context);
        }
        if self.sink.decision().is_some() || self.sink.has_failed_enough() {
            self.halt(Stop::Cancelled, self.sink.decision().is_some(), context);
        }
    }

    pub(super) fn pursue(&mut self, goal: Goal, context: &Context) {
        if self.sink.set_goal(goal) {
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
        if self.is_settled() {
            return;
        }
        self.tells |= tells;
        if self.stop.is_some() {
            return;
        }
        while self.take_published(true, context) {}
        self.stop = Some(stop);
        let (runs, entries) = (self.admission.drain_runs(), self.admission.drain_entries());
        self.executor.long_keys().into_iter().for_each(|key| self.interrupt(key, context));
        runs.into_iter().for_each(|items| self.settle_unstarted(items, stop, context));
        entries.for_each(|entry| self.settle_waiting(entry, stop.cause(), context));
        if let Some(unread) =
            self.source.is_open().then(|| self.source.abandon()).filter(|r| !r.is_empty())
        {
            self.count(Segment::unstarted(unread, stop), true, context);
        }
    }

    /// Keeps the first panic of the batch's own callbacks, and stops the batch if `halts`.
    pub(super) fn fail(&mut self, panic: Panic, halts: bool, context: &Context) {
        if halts {
            self.halt(Stop::Cancelled, true, context);
        }
        match self.panic {
            None => self.panic = Some(panic),
            Some(_) => self.deferred.garbage.push(Garbage::Other(Box::new(panic))),
        }
    }

    /// Whether a panic has stopped the batch. Then it is raised in place of further outcomes.
    pub(super) fn is_poisoned(&self) -> bool {
        self.panic.is_some() && self.stop.is_some()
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
        let deadline =
            context.options.timing.deadline.filter(|_| self.stop.is_none() && !self.is_settled());
        // Nobody else may look at a background batch, whose pace must show when items turn slow.
        let hides_items = context.ending.is_background() && self.executor.has_long();
        earliest(
            earliest(deadline, self.next_expiry),
            hides_items.then(|| self.now + PACE_INTERVAL),
        )
    }

    /// Stops the batch at its deadline, and reports the running attempts that are out of time.
    pub(super) fn tick(&mut self, context: &Context) {
        self.set_time(now());
        self.obey_options(context);
        self.interrupt_overdue(context);
        if self.next_expiry.take_if(|expiry| *expiry <= self.now).is_some() {
            for key in self.executor.keys() {
                self.next_expiry = earliest(self.cut_off_if_due(key, context), self.next_expiry);
            }
            self.react(context);
        }
    }

    /// Returns when to look at the chunk again.
    fn cut_off_if_due(&mut self, key: usize, context: &Context) -> Option<Instant> {
        let (stamp, cutoff) = match self.executor.expiry(key, context, self.now) {
            Expiry::NotBefore(at) => return at,
            Expiry::Expired(stamp, cutoff) => (stamp, cutoff),
        };
        self.interrupt(key, context);
        if cutoff? > self.now || !self.executor.try_cut_off(key, stamp) {
            return cutoff;
        }
        self.collect(key, context);
        let tag = self.executor.current(key).expect("an attempt is under way");
        let failure = tag.failure(tag.attempts + 1, Cause::TimedOut);
        self.settle(Segment::one(tag.index, Err(failure), None), true, context);
        None
    }

    // The consumer.

    /// The next outcomes of a stream, which has delivered all that it took before.
    pub(super) fn deliver(&mut self, context: &Context) -> Option<Segment<T, E>> {
        self.window.note_released(self.sink.results.confirm_delivery(), self.now);
        if self.sink.results.deliverable() == 0 {
            self.interrupt_overdue(context);
        }
        // The window counts what the stream has taken, so it takes only a part of that.
        let most = (self.window_size() / 4).max(1);
        let segment = (!self.is_poisoned()).then(|| self.sink.results.take(most))??;
        self.window.note_released(1, self.now);
        Some(segment)
    }

    /// Draws the conclusions that no single event does. `wants_items` says whether a new item would
    /// get a worker.
    pub(super) fn refresh(&mut self, wants_items: bool, context: &Context) {
        while wants_items && self.is_out_of_items() && self.take_published(true, context) {}
        let awaited = self.sink.results.awaited().filter(|_| context.ending.streams());
        if let Some(awaited) =
            awaited.filter(|_| self.admission.waiting() > 0 && !self.admission.awaits_whole_input())
        {
            if self.consumer_has_nothing(context) && self.start_room(context) == 0 {
                self.require(awaited, context);
            }
        }
        if let Some(index) = (self.unsettled() == 0).then(|| self.source.take_marker()).flatten() {
            self.count(
                Segment::one(index, Err(Failure::new(index, 0, Cause::InputUnread)), None),
                true,
                context,
            );
        }
        let is_over = self.stop.is_some() || self.is_settled();
        let garbage = &mut self.deferred.garbage;
        garbage
            .extend(self.source.take_unused_input().map(|input| Garbage::Other(Box::new(input))));
        garbage.extend(
            is_over
                .then(|| self.admission.take_frontier())
                .flatten()
                .map(|f| Garbage::Other(Box::new(f))),
        );
        garbage.extend(
            self.panic.take_if(|_| self.sink.interest() != Interest::Waiting).map(Garbage::Panic),
        );
    }
}
