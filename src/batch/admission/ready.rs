//! A priority queue that is a plain queue while entries arrive in order, as they mostly do.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use super::tag::{Entry, Tag};

/// Ordered so that the lowest rank is the greatest, as a heap wants.
pub(super) struct Ranked<X> {
    pub(super) rank: usize,
    pub(super) entry: Entry<X>,
}

impl<X> Ord for Ranked<X> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.rank.cmp(&self.rank)
    }
}

impl<X> PartialOrd for Ranked<X> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<X> PartialEq for Ranked<X> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl<X> Eq for Ranked<X> {}

pub(super) struct Ready<X> {
    sorted: VecDeque<Ranked<X>>,
    strays: BinaryHeap<Ranked<X>>,
}

impl<X> Default for Ready<X> {
    fn default() -> Self {
        Self { sorted: VecDeque::new(), strays: BinaryHeap::new() }
    }
}

impl<X> Ready<X> {
    pub(super) fn push(&mut self, rank: usize, entry: Entry<X>) {
        let ranked = Ranked { rank, entry };
        if self.sorted.back().is_none_or(|last| last.rank < rank) {
            self.sorted.push_back(ranked);
        } else if rank < self.sorted[0].rank {
            self.sorted.push_front(ranked);
        } else {
            self.strays.push(ranked);
        }
    }

    pub(super) fn peek(&self) -> Option<Tag> {
        self.sorted.front().max(self.strays.peek()).map(|first| first.entry.0)
    }

    pub(super) fn pop(&mut self) -> Option<Ranked<X>> {
        if self.strays.peek() > self.sorted.front() {
            self.strays.pop()
        } else {
            self.sorted.pop_front()
        }
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Entry<X>> + use<X> {
        let Self { sorted, strays } = std::mem::take(self);
        sorted.into_iter().chain(strays).map(|ranked| ranked.entry)
    }
}
