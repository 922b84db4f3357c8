//! The items of a ranked crawl that have not been tried yet, highest first.
//!
//! A limit keeps its waiters in the order in which they came, but a crawl may find a higher item at
//! any time. So of the items that need the same limits, only one waits in line. The others are set
//! aside by rank, and when the turn of that one comes, the highest of them all takes it.
//!
//! # Invariant
//!
//! While a group has items set aside, one of its others waits in line, is ready or is in the main
//! heap. When that one starts, the next moves to the main heap.

use std::collections::HashMap;

use super::{Entry, State};
use crate::batch::item::Details;
use crate::batch::source::ranks::Ranks;
use crate::batch::table::Table;
use crate::limit::ticket::LimitSet;
use crate::primitive::unwind::catch;
use crate::value::Panic;

const MAIN_HEAP: usize = 0;

pub(crate) struct Frontier<'a, X> {
    /// Its heaps may name items that have left, as a stream needed them.
    ranks: Box<dyn Ranks<X> + 'a>,
    in_main_heap: usize,
    groups: HashMap<LimitSet, Group>,
    last_heap: usize,
    /// The first panic of the ranks.
    panic: Option<Panic>,
}

/// Items that need the same limits.
struct Group {
    heap: usize,
    /// The item that waits in line for all of them.
    waiter: Option<usize>,
}

type Entries<'a, X, T, E> = Table<Entry<'a, X, T, E>>;

fn limits_of<X, T, E>(entry: &Entry<'_, X, T, E>) -> LimitSet {
    entry.tag.with_ticket(|ticket| ticket.individual_limits()).unwrap_or_default()
}

impl<'a, X> Frontier<'a, X> {
    pub(crate) fn new(ranks: Box<dyn Ranks<X> + 'a>) -> Self {
        Self { ranks, in_main_heap: 0, groups: HashMap::new(), last_heap: MAIN_HEAP, panic: None }
    }

    /// About how many items are worth a try.
    pub(super) fn startable(&self) -> usize {
        self.in_main_heap
    }

    pub(super) fn take_panic(&mut self) -> Option<Panic> {
        self.panic.take()
    }

    fn ask<R>(&mut self, call: impl FnOnce(&mut dyn Ranks<X>) -> R) -> Option<R> {
        catch(|| call(&mut *self.ranks)).map_err(|panic| _ = self.panic.get_or_insert(panic)).ok()
    }

    /// The group of `entry`, if it has one.
    fn group<T, E>(&mut self, entry: &Entry<'a, X, T, E>) -> Option<&mut Group> {
        (!self.groups.is_empty()).then(|| self.groups.get_mut(&limits_of(entry)))?
    }

    /// The heap in which `entry` belongs.
    fn heap_for<T, E>(&mut self, entry: &Entry<'a, X, T, E>) -> usize {
        self.group(entry).filter(|group| group.waiter.is_some()).map_or(MAIN_HEAP, |g| g.heap)
    }

    pub(super) fn push<T, E>(&mut self, entry: &Entry<'a, X, T, E>) {
        let heap = self.heap_for(entry);
        self.in_main_heap += usize::from(heap == MAIN_HEAP);
        self.ask(|ranks| ranks.push(heap, entry.tag.index, &entry.item));
    }

    /// The highest item of a heap that has not left.
    fn pop_from<T, E>(&mut self, heap: usize, entries: &mut Entries<'a, X, T, E>) -> Option<usize> {
        loop {
            let index = self.ask(|ranks| ranks.pop(heap))??;
            self.in_main_heap -= usize::from(heap == MAIN_HEAP);
            if entries.get_mut(index).is_some_and(|entry| entry.state == State::Blocked) {
                return Some(index);
            }
        }
    }

    /// The highest item of the main heap, unless that has to be set aside.
    pub(super) fn pop<T, E>(&mut self, entries: &mut Entries<'a, X, T, E>) -> Option<usize> {
        let index = self.pop_from(MAIN_HEAP, entries)?;
        let entry = entries.get_mut(index)?;
        if self.heap_for(entry) == MAIN_HEAP {
            return Some(index);
        }
        self.push(entry);
        None
    }

    /// A limit has refused the first attempt of `entry`.
    pub(super) fn note_refusal<T, E>(&mut self, entry: &Entry<'a, X, T, E>) {
        let group = self.groups.entry(limits_of(entry)).or_insert_with(|| {
            self.last_heap += 1;
            Group { heap: self.last_heap, waiter: None }
        });
        group.waiter.get_or_insert(entry.tag.index);
    }

    /// The turn of `entry` has come. Returns the item that takes it, which is out of `entries`.
    pub(super) fn promote<T, E>(
        &mut self,
        mut entry: Entry<'a, X, T, E>,
        entries: &mut Entries<'a, X, T, E>,
    ) -> Entry<'a, X, T, E> {
        let own = entry.tag.index;
        let Some(&mut Group { heap, .. }) = self.group(&entry).filter(|g| g.waiter == Some(own))
        else {
            return entry;
        };
        self.push(&entry);
        entry.state = State::Blocked;
        entries.insert(own, entry);
        let index = self.pop_from(heap, entries).unwrap_or(own);
        let mut highest = entries.remove(index).expect("it waits");
        // It is still there only if it is another.
        if let Some(details) = entries.get_mut(own).and_then(|entry| entry.tag.details.as_ref()) {
            let ticket = &mut details.needs.lock().ticket;
            highest.tag.details.get_or_insert_with(|| Details::with_limits_of(ticket));
            highest.tag.with_ticket(|other| other.swap_places(ticket));
            self.group(&highest).into_iter().for_each(|group| group.waiter = Some(index));
        }
        highest
    }

    /// `entry` has got its limits.
    pub(super) fn note_start<T, E>(
        &mut self,
        entry: &Entry<'a, X, T, E>,
        entries: &mut Entries<'a, X, T, E>,
    ) {
        let is_next = |group: &&mut Group| group.waiter.is_none_or(|own| own == entry.tag.index);
        let Some(group) = self.group(entry).filter(is_next) else { return };
        group.waiter = None;
        let heap = group.heap;
        match self.pop_from(heap, entries).and_then(|index| entries.get_mut(index)) {
            Some(next) => self.push(next),
            None => _ = self.groups.remove(&limits_of(entry)),
        }
    }
}
