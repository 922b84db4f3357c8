//! The items of a batch that are not running: unread, waiting or settled. The window bounds them.
//!
//! # Invariant
//!
//! Once the batch has stopped, nothing waits. An item that comes back or is found later is settled on
//! the spot.

use std::ops::Range;
use std::time::Instant;

use super::admission::{Admission, Entry, OrderSpec};
use super::buffer::Outputs;
use super::context::Context;
use super::deferred::{Deferred, Garbage};
use super::item::{Arrivals, Items, Tag, Tags};
use super::sink::{Interest, Segment, Sink};
use super::source::{Source, SourceSpec};
use super::window::Window;
use crate::tuning::ITEMS_PER_WORKER;
use crate::value::{Cause, Failure, Stop};

pub(crate) struct StoreSpec<'a, X, T, E> {
    pub(crate) source: SourceSpec<'a, X, T, E>,
    pub(crate) order: OrderSpec<'a, X>,
    pub(crate) window: Option<usize>,
    pub(crate) stop_after: Option<usize>,
}

pub(super) struct Store<'a, X, T, E> {
    pub(super) source: Source<'a, X, T, E>,
    pub(super) admission: Admission<'a, X, T, E>,
    pub(super) sink: Sink<T, E>,
    pub(super) deferred: Deferred<'a, X, T, E>,
    window: Window,
    /// The latest time that anyone has told. Whoever starts or reads an item tells it first.
    now: Instant,
    stop: Option<Stop>,
    /// Where the last answer of [`needed_after`](Self::needed_after) ended.
    needed_until: usize,
}

impl<'a, X: Send + 'a, T: Send + 'a, E: Send + 'a> Store<'a, X, T, E> {
    /// No chunk has more than `longest` items.
    pub(super) fn new(spec: StoreSpec<'a, X, T, E>, longest: usize, context: &Context) -> Self {
        let StoreSpec { source, order, window, stop_after } = spec;
        Self {
            source: Source::new(source, context.concurrency, longest),
            sink: Sink::new(context, stop_after, order.is_scattered()),
            admission: Admission::new(order),
            deferred: Deferred::default(),
            window: Window::new(window, context.concurrency, longest, context.born),
            now: context.born,
            stop: None,
            needed_until: 0,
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

    pub(super) fn consumer_has_nothing(&self, context: &Context) -> bool {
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

    // Items that come in.

    /// Takes in what a reader has published. With `or_next`, if that is nothing, the reader will
    /// come back with its next item. After a stop only the reader may take its items: nothing else
    /// keeps the scope from ending while they are dropped.
    pub(super) fn take_published(&mut self, or_next: bool, context: &Context) -> bool {
        let arrivals = self.stop.is_none().then(|| self.source.take_published(or_next)).flatten();
        arrivals.map(|arrivals| self.accept(arrivals, true, context)).is_some()
    }

    pub(super) fn accept(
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

    pub(super) fn put_back(&mut self, items: Items<'a, X, T, E>, context: &Context) {
        match self.stop {
            None => self.admission.put_back(items, context),
            Some(stop) => self.settle_unstarted(items, stop, context),
        }
    }

    /// Takes back an item for another attempt, not before `at`.
    pub(super) fn retry(&mut self, entry: Entry<'a, X, T, E>, at: Instant, context: &Context) {
        match self.stop {
            None => self.admission.retry(entry, at, context),
            Some(stop) => self.settle_waiting(entry, stop.cause(), context),
        }
    }

    // Settling.

    pub(super) fn settle_outputs(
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

    pub(super) fn settle(&mut self, segment: Segment<T, E>, has_failures: bool, context: &Context) {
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

    pub(super) fn count(&mut self, segment: Segment<T, E>, has_failures: bool, context: &Context) {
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

    /// Settles what waits and what is unread.
    pub(super) fn stop(&mut self, stop: Stop, context: &Context) {
        while self.take_published(true, context) {}
        self.stop = Some(stop);
        let (runs, entries) = (self.admission.drain_runs(), self.admission.drain_entries());
        runs.into_iter().for_each(|items| self.settle_unstarted(items, stop, context));
        entries.for_each(|entry| self.settle_waiting(entry, stop.cause(), context));
        let unread = self.source.is_open().then(|| self.source.abandon());
        if let Some(unread) = unread.filter(|unread| !unread.is_empty()) {
            self.count(Segment::unstarted(unread, stop), true, context);
        }
    }

    /// Settles the marker of unread input once it is the last, and lets go of what is of no more use.
    pub(super) fn wind_up(&mut self, context: &Context) {
        if let Some(index) = (self.unsettled() == 0).then(|| self.source.take_marker()).flatten() {
            let marker = Err(Failure::new(index, 0, Cause::InputUnread));
            self.count(Segment::one(index, marker, None), true, context);
        }
        let is_over = self.is_stopped() || self.is_settled();
        let frontier = is_over.then(|| self.admission.take_frontier()).flatten();
        let garbage = &mut self.deferred.garbage;
        garbage.extend(self.source.take_unused_input().map(Garbage::other));
        garbage.extend(frontier.map(Garbage::other));
    }

    // Streams.

    /// The items after `awaited` that should now start though the window is full. Results that ranks
    /// have brought forward may fill it for long, which would leave one worker busy.
    pub(super) fn needed_after(&mut self, awaited: usize, context: &Context) -> Range<usize> {
        let applies = self.admission.has_ranks() && !self.window.is_fixed();
        let ahead = if applies { ITEMS_PER_WORKER * context.concurrency } else { 0 };
        let end = (awaited + ahead).min(self.source.numbered());
        std::mem::replace(&mut self.needed_until, end).max(awaited + 1)..end
    }

    /// The stream has delivered all that it took before.
    pub(super) fn confirm_delivery(&mut self) {
        self.window.note_released(self.sink.results.confirm_delivery(), self.now);
    }

    /// The next outcomes. The window counts what the stream has taken, so they are only a part of it.
    pub(super) fn deliver(&mut self) -> Option<Segment<T, E>> {
        let segment = self.sink.results.take((self.window_size() / 4).max(1))?;
        self.window.note_released(1, self.now);
        Some(segment)
    }
}
