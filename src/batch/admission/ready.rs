//! A priority queue that is a plain queue while keys arrive in order, as they mostly do.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// An item's place among the ranks, and its index. The lowest starts first.
pub(super) type Key = (usize, usize);

#[derive(Default)]
pub(super) struct ReadyQueue {
    sorted: VecDeque<Key>,
    others: BinaryHeap<Reverse<Key>>,
}

impl ReadyQueue {
    pub(super) fn push(&mut self, key: Key) {
        if self.sorted.back().is_none_or(|&last| last < key) {
            self.sorted.push_back(key);
        } else if key < self.sorted[0] {
            self.sorted.push_front(key);
        } else {
            self.others.push(Reverse(key));
        }
    }

    pub(super) fn peek(&self) -> Option<Key> {
        self.sorted
            .front()
            .into_iter()
            .chain(self.others.peek().map(|other| &other.0))
            .min()
            .copied()
    }

    pub(super) fn pop(&mut self) -> Option<Key> {
        if self.peek() == self.sorted.front().copied() {
            self.sorted.pop_front()
        } else {
            self.others.pop().map(|other| other.0)
        }
    }
}
