//! The items of a batch that wait, and which of them starts next.
//!
//! Waiting is a state here, never a sleeping worker. Items that nothing has held up stay in runs, in
//! input order. Any other item is an [`Entry`] of its own: it is blocked by its dependencies or its
//! rank, parked until a limit or a timer wakes it, or ready.
//!
//! # Invariants
//!
//! 1. The first item of a chunk takes its limits here, under the batch's lock, so items take them in
//!    order. Only here is an item parked, so no wake-up can come before its entry.
//! 2. A ready entry has a key in `ready` or `exempt`. Keys may be stale.

pub(crate) mod frontier;
pub(crate) mod graph;
mod ready;

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use frontier::Frontier;
use graph::Graph;
use ready::ReadyQueue;

use super::buffer::Slots;
use super::context::Context;
use super::item::{Details, Items, Tag, Tags};
use super::table::Table;
use crate::limit::shared::Wakeups;
use crate::limit::ticket::{Ticket, serials};
use crate::tuning::MAX_PARKED_AT_ONCE;
use crate::value::Panic;

/// What orders a batch's starts, other than the input.
pub(crate) struct OrderSpec<'a, X> {
    pub(crate) graph: Option<Graph>,
    /// For a crawl with ranks, which has to keep sorting.
    pub(crate) frontier: Option<Frontier<'a, X>>,
    /// Whether nothing starts before the input has ended.
    pub(crate) needs_whole_input: bool,
}

impl<X> OrderSpec<'_, X> {
    /// Whether all items are there before the first starts, and then go in any order.
    pub(super) fn is_scattered(&self) -> bool {
        self.needs_whole_input && self.frontier.is_none()
    }
}

pub(super) struct Entry<'a, X, T, E> {
    pub(super) tag: Tag<'a, T, E>,
    pub(super) item: X,
    pub(super) slot: Option<Slots<T, E>>,
    state: State,
    /// Whether a stream cannot go on without it.
    is_needed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Blocked,
    Parked,
    Ready,
}

impl<'a, X, T, E> Entry<'a, X, T, E> {
    pub(super) fn new(tag: Tag<'a, T, E>, item: X, slot: Option<Slots<T, E>>) -> Self {
        Self { tag, item, slot, state: State::Blocked, is_needed: false }
    }

    /// Whether it starts even if the window is full.
    fn is_exempt(&self) -> bool {
        self.is_needed || self.tag.attempts > 0
    }
}

pub(super) struct Admission<'a, X, T, E> {
    runs: VecDeque<Items<'a, X, T, E>>,
    entries: Table<Entry<'a, X, T, E>>,
    ready: ReadyQueue,
    exempt: ReadyQueue,
    /// The parked items that wait for a limit which all items need. Later ones need not try.
    blockers: BTreeSet<usize>,
    order: OrderSpec<'a, X>,
    /// Each item's place among the ranks, and where the places begin in the limits' order.
    places: (Vec<usize>, u64),
    counts: Counts,
}

/// Items, by where they are.
#[derive(Default)]
struct Counts {
    in_runs: usize,
    entries: usize,
    /// By whether they are exempt.
    ready: [usize; 2],
    retries: usize,
}

impl<'a, X, T, E> Admission<'a, X, T, E> {
    pub(super) fn new(order: OrderSpec<'a, X>) -> Self {
        let (runs, ready, exempt, blockers, places, counts) = Default::default();
        let entries = Table::new(order.is_scattered());
        Self { runs, entries, ready, exempt, blockers, order, places, counts }
    }

    pub(super) fn waiting(&self) -> usize {
        self.counts.in_runs + self.counts.entries
    }

    pub(super) fn has_retries(&self) -> bool {
        self.counts.retries > 0
    }

    /// Whether nothing can start before the input has ended.
    pub(super) fn awaits_whole_input(&self) -> bool {
        self.order.needs_whole_input
    }

    /// Whether every item has to become an entry.
    pub(super) fn reorders(&self) -> bool {
        self.order.needs_whole_input || self.order.frontier.is_some()
    }

    pub(super) fn has_ranks(&self) -> bool {
        !self.places.0.is_empty() || self.order.frontier.is_some()
    }

    /// Whether a limit holds back all items alike.
    pub(super) fn is_blocked(&self) -> bool {
        !self.blockers.is_empty()
    }

    /// How many items are worth a try, if the window has room or does not.
    pub(super) fn startable(&self, has_room: bool) -> usize {
        let Counts { in_runs, ready: [ready, exempt], .. } = self.counts;
        if !has_room || self.order.needs_whole_input {
            return exempt;
        }
        let in_runs = self.next_in_runs().map_or(0, |_| in_runs);
        let frontier = self.order.frontier.as_ref().filter(|_| !self.is_blocked());
        exempt + ready + in_runs + frontier.map_or(0, Frontier::startable)
    }

    fn next_in_runs(&self) -> Option<usize> {
        self.runs
            .front()?
            .tags
            .first
            .filter(|first| self.blockers.first().is_none_or(|b| first < b))
    }

    /// Takes in new items that can start in input order.
    pub(super) fn add_run(&mut self, items: Items<'a, X, T, E>, context: &Context) {
        if !items.tags.is_plain() {
            let serials = serials(items.len())..;
            for (tag, serial) in (0..items.len()).map(|offset| items.tags.get(offset)).zip(serials)
            {
                tag.with_ticket(|t| {
                    context.as_owner(tag.index, false, |o| t.make_ready(serial, serial, o))
                });
            }
        }
        self.counts.in_runs += items.len();
        self.runs.push_back(items);
    }

    /// Takes in a new item of a batch that [`reorders`](Self::reorders).
    pub(super) fn add_entry(&mut self, entry: Entry<'a, X, T, E>) {
        self.order.frontier.iter_mut().for_each(|frontier| frontier.push(&entry));
        self.insert(entry);
    }

    fn insert(&mut self, entry: Entry<'a, X, T, E>) -> usize {
        let index = entry.tag.index;
        self.counts.entries += 1;
        self.counts.retries += usize::from(entry.tag.attempts > 0);
        self.entries.insert(index, entry);
        index
    }

    fn remove(&mut self, index: usize) -> Option<Entry<'a, X, T, E>> {
        let entry = self.entries.remove(index)?;
        self.counts.entries -= 1;
        self.counts.retries -= usize::from(entry.tag.attempts > 0);
        self.counts.ready[usize::from(entry.is_exempt())] -=
            usize::from(entry.state == State::Ready);
        Some(entry)
    }

    /// Makes an entry ready that is blocked or parked. It joins its queues if it has not yet.
    fn make_ready(&mut self, index: usize, context: &Context) {
        let Some(entry) = self.entries.get_mut(index) else { return };
        let (place, is_exempt) = (self.places.0.get(index).copied(), entry.is_exempt());
        if std::mem::replace(&mut entry.state, State::Ready) == State::Blocked {
            entry.tag.with_ticket(|ticket| {
                let serial = serials(1);
                let rank = place.map_or(serial, |place| self.places.1 + place as u64);
                context.as_owner(index, is_exempt, |owner| ticket.make_ready(rank, serial, owner));
            });
        }
        self.blockers.remove(&index);
        self.counts.ready[usize::from(is_exempt)] += 1;
        (if is_exempt { &mut self.exempt } else { &mut self.ready })
            .push((place.unwrap_or(0), index));
    }

    /// The input has ended, with these `places` among the ranks if it has any.
    pub(super) fn end_input(&mut self, mut places: Vec<usize>, context: &Context) {
        if !std::mem::take(&mut self.order.needs_whole_input) || self.order.frontier.is_some() {
            return;
        }
        let graph = self.order.graph.as_ref();
        graph.filter(|_| !places.is_empty()).inspect(|graph| graph.inherit_places(&mut places));
        let free = (0..self.counts.entries).filter(|&index| graph.is_none_or(|g| g.is_free(index)));
        let mut free: Vec<usize> = free.collect();
        free.sort_by_key(|&index| places.get(index).copied());
        let base = serials(places.len());
        self.places = (places, base);
        free.into_iter().for_each(|index| self.make_ready(index, context));
    }

    /// Takes back items of a chunk that have not started.
    pub(super) fn put_back(&mut self, items: Items<'a, X, T, E>, context: &Context) {
        let Items { values, tags, .. } = match items.tags.first {
            None => items,
            Some(_) => {
                self.counts.in_runs += items.len();
                let position = self.runs.partition_point(|run| run.tags.first < items.tags.first);
                return self.runs.insert(position, items);
            }
        };
        for (offset, item) in values.enumerate() {
            let index = self.insert(Entry::new(tags.get(offset).into_owned(), item, None));
            self.make_ready(index, context);
        }
    }

    /// Takes back an item for another attempt, not before `at`. It has a ticket of its own.
    pub(super) fn retry(&mut self, mut entry: Entry<'a, X, T, E>, at: Instant, context: &Context) {
        let wait =
            |t: &mut Ticket<'a>| context.as_owner(entry.tag.index, true, |o| t.wait_until(at, o));
        let waits = entry.tag.with_ticket(wait) == Some(true);
        entry.state = State::Parked;
        let index = self.insert(entry);
        if !waits {
            self.make_ready(index, context);
        }
    }

    /// A limit or a timer says that the item at `index` should try again.
    pub(super) fn wake(&mut self, index: usize, context: &Context, wakeups: &mut Wakeups) {
        let Some(entry) = self.entries.get_mut(index) else { return };
        let is_due =
            entry.tag.with_ticket(|ticket| (ticket.note_wakeup(wakeups), ticket.is_due()).1);
        if entry.state == State::Parked && is_due == Some(true) {
            self.make_ready(index, context);
        }
    }

    pub(super) fn is_blocked_and_not_needed(&mut self, index: usize) -> bool {
        self.entries.get_mut(index).is_some_and(|e| e.state == State::Blocked && !e.is_needed)
    }

    /// Exempts the item at `index` from the window, and all that it needs.
    pub(super) fn require(&mut self, index: usize, context: &Context) {
        while self.runs.front().is_some_and(|run| run.tags.first <= Some(index)) {
            self.separate_next(context);
        }
        let (mut next, mut needed) = (Some(index), Vec::new());
        while let Some(index) = next.take().or_else(|| needed.pop()) {
            let Some(entry) = self.entries.get_mut(index).filter(|e| !e.is_exempt()) else {
                continue;
            };
            entry.is_needed = true;
            match (entry.state, &self.order.graph) {
                (State::Blocked, Some(graph)) => needed.extend(graph.needs_of(index)),
                (state, _) => {
                    self.counts.ready[0] -= usize::from(state == State::Ready);
                    self.make_ready(index, context);
                }
            }
        }
    }

    /// Up to `most` items from the front of the runs.
    fn take_from_runs(&mut self, most: usize) -> Option<Items<'a, X, T, E>> {
        let items = match self.runs.front_mut()? {
            long if long.len() > most => long.split_front(most),
            _ => self.runs.pop_front()?,
        };
        self.counts.in_runs -= items.len();
        Some(items)
    }

    /// Makes the first item of the runs a ready entry.
    fn separate_next(&mut self, context: &Context) {
        let Some(Items { mut values, slots, tags }) = self.take_from_runs(1) else { return };
        // A slot keeps its whole block alive, which only a collecting ending does anyway.
        let slot = (!context.ending.streams()).then_some(slots);
        let index = self.insert(Entry::new(
            tags.get(0).into_owned(),
            values.next().expect("a run has items"),
            slot,
        ));
        self.make_ready(index, context);
    }

    /// The first ready entry that is exempt, or the first that is not.
    fn peek(&mut self, is_exempt: bool) -> Option<usize> {
        let queue = if is_exempt { &mut self.exempt } else { &mut self.ready };
        loop {
            let (_, index) = queue.peek()?;
            let entry = self.entries.get_mut(index);
            if entry
                .is_some_and(|entry| entry.state == State::Ready && entry.is_exempt() == is_exempt)
            {
                return Some(index);
            }
            queue.pop();
        }
    }

    fn pop(&mut self, is_exempt: bool) -> Option<Entry<'a, X, T, E>> {
        let index = self.peek(is_exempt)?;
        (if is_exempt { &mut self.exempt } else { &mut self.ready }).pop();
        self.remove(index)
    }

    /// The items of the next chunk: at most `most`, or one that is exempt. The first has taken its
    /// limits, with `common` if it has no ticket of its own. Items that cannot start are parked.
    pub(super) fn take(
        &mut self,
        most: usize,
        common: &mut Ticket<'a>,
        context: &Context,
        wakeups: &mut Wakeups,
    ) -> Option<Items<'a, X, T, E>> {
        let try_common = |common: &mut Ticket<'a>, wakeups: &mut Wakeups| {
            !common.has_limits()
                || context.as_owner(0, false, |o| common.try_start(o, false, wakeups)).is_ok()
        };
        for _ in 0..MAX_PARKED_AT_ONCE {
            if self.startable(most > 0) == 0 {
                return None;
            }
            let is_exempt = self.counts.ready[1] > 0;
            let (ready, in_runs) = (self.peek(is_exempt), self.next_in_runs());
            if let Some(first) =
                in_runs.filter(|&first| !is_exempt && ready.is_none_or(|r| first < r))
            {
                let own = |ticket: &mut Ticket<'a>| {
                    context
                        .as_owner(first, false, |owner| ticket.try_start(owner, false, wakeups))
                        .is_ok()
                };
                if self.runs[0]
                    .tags
                    .get(0)
                    .with_ticket(own)
                    .unwrap_or_else(|| try_common(common, wakeups))
                {
                    return self.take_from_runs(most);
                }
                self.separate_next(context);
            } else if let Some(mut entry) = self.pop(is_exempt) {
                if let Some(frontier) = self.order.frontier.as_mut().filter(|_| !is_exempt) {
                    entry = frontier.promote(entry, &mut self.entries);
                }
                if entry.tag.details.is_none() && !try_common(common, wakeups) {
                    entry.tag.details = Some(Details::with_limits_of(common));
                }
                if let Some(entry) = self.start_or_park(entry, context, wakeups) {
                    return Some(self.gather(entry, most, context));
                }
            } else if let Some(index) = self.order.frontier.as_mut()?.pop(&mut self.entries) {
                self.make_ready(index, context);
            }
        }
        None
    }

    fn start_or_park(
        &mut self,
        mut entry: Entry<'a, X, T, E>,
        context: &Context,
        wakeups: &mut Wakeups,
    ) -> Option<Entry<'a, X, T, E>> {
        let (index, is_exempt) = (entry.tag.index, entry.is_exempt());
        let start = |t: &mut Ticket<'a>| {
            context.as_owner(index, is_exempt, |o| t.try_start(o, true, wakeups))
        };
        let frontier = self.order.frontier.as_mut().filter(|_| entry.tag.attempts == 0);
        let Some(Err(refusal)) = entry.tag.with_ticket(start) else {
            frontier.into_iter().for_each(|f| f.note_start(&entry, &mut self.entries));
            return Some(entry);
        };
        frontier.into_iter().for_each(|frontier| frontier.note_refusal(&entry));
        if refusal.is_common {
            self.blockers.insert(index);
        }
        entry.state = State::Parked;
        self.insert(entry);
        None
    }

    /// A chunk of `first` and, if the whole input is in entries, those that are ready after it. It
    /// ends at an item whose dependents might outrank the rest.
    fn gather(
        &mut self,
        first: Entry<'a, X, T, E>,
        most: usize,
        context: &Context,
    ) -> Items<'a, X, T, E> {
        let is_alone = first.is_exempt() || !matches!(self.entries, Table::Dense(_));
        let Entry { tag, item, slot, .. } = first;
        let most = if is_alone { 1 } else { most.min(self.counts.ready[0] + 1) };
        let (mut tags, mut values) = (Vec::with_capacity(most), Vec::with_capacity(most));
        let mut next = Some((tag, item));
        while let Some((tag, item)) = next {
            let graph = self.order.graph.as_ref().filter(|_| !self.places.0.is_empty());
            let is_last = tags.len() + 1 == most
                || graph.is_some_and(|g| !g.dependents_of(tag.index).is_empty());
            tags.push(tag);
            values.push(item);
            next =
                if is_last { None } else { self.pop(false).map(|entry| (entry.tag, entry.item)) };
        }
        let slots = slot.unwrap_or_else(|| context.new_slots(values.len()));
        Items { tags: Tags::listed(tags, is_alone), values: values.into(), slots }
    }

    pub(super) fn has_dependencies(&self) -> bool {
        self.order.graph.is_some()
    }

    /// The item at `index` has its outcome. Returns the items that can now never run, each with its
    /// direct dependency.
    pub(super) fn settle(
        &mut self,
        index: usize,
        succeeded: bool,
        context: &Context,
    ) -> Vec<(Entry<'a, X, T, E>, usize)> {
        let mut skipped = Vec::new();
        let Some(mut graph) = self.order.graph.take() else { return skipped };
        if succeeded {
            graph.succeed(index, |freed| self.make_ready(freed, context));
        } else {
            graph.fail(index, |dependent, dependency| {
                self.remove(dependent).map(|entry| skipped.push((entry, dependency))).is_some()
            });
        }
        self.order.graph = Some(graph);
        skipped
    }

    pub(super) fn take_panic(&mut self) -> Option<Panic> {
        self.order.frontier.as_mut()?.take_panic()
    }

    /// The ranks of a crawl, once they are of no more use.
    pub(super) fn take_frontier(&mut self) -> Option<Frontier<'a, X>> {
        self.order.frontier.take()
    }

    /// Leaves nothing waiting, and returns the runs. [`drain_entries`](Self::drain_entries) must follow.
    pub(super) fn drain_runs(&mut self) -> VecDeque<Items<'a, X, T, E>> {
        (self.ready, self.exempt, self.blockers, self.counts) = Default::default();
        std::mem::take(&mut self.runs)
    }

    pub(super) fn drain_entries(
        &mut self,
    ) -> impl Iterator<Item = Entry<'a, X, T, E>> + use<'a, X, T, E> {
        self.entries.drain()
    }
}
