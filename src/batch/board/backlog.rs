//! Items that have been read and need no admission, in input order.

use std::collections::VecDeque;

/// Consecutive items, and the index of the first.
type Chunk<X> = (usize, VecDeque<X>);

pub(super) struct Backlog<X> {
    chunks: VecDeque<Chunk<X>>,
    len: usize,
}

impl<X> Default for Backlog<X> {
    fn default() -> Self {
        Self { chunks: VecDeque::new(), len: 0 }
    }
}

impl<X> Backlog<X> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn first_index(&self) -> Option<usize> {
        self.chunks.front().map(|&(first, _)| first)
    }

    pub(super) fn insert(&mut self, first: usize, items: Vec<X>) {
        if !items.is_empty() {
            self.len += items.len();
            let place = self.chunks.partition_point(|&(other, _)| other < first);
            self.chunks.insert(place, (first, items.into()));
        }
    }

    /// Up to `most` consecutive items from the front, and the index of the first.
    pub(super) fn take(&mut self, most: usize) -> Option<(usize, Vec<X>)> {
        let (next, chunk) = self.chunks.front_mut()?;
        let first = *next;
        let items: Vec<X> = if chunk.len() > most {
            *next += most;
            chunk.drain(..most).collect()
        } else {
            self.chunks.pop_front()?.1.into()
        };
        self.len -= items.len();
        Some((first, items))
    }
}
