//! The ranks of `priority_by`, with their type hidden. Every method runs user code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::primitive::unwind::{discard, discard_each};

/// A batch either notes all of its items and then sorts them, or, as a crawl, pushes and pops.
pub(crate) trait Ranks<X>: Send {
    /// Takes the next item of the input.
    fn note(&mut self, item: &X);

    /// For each item noted, the number of different ranks above its own.
    fn sort(&mut self) -> Vec<usize>;

    /// Any number names a heap.
    fn push(&mut self, heap: usize, index: usize, item: &X);

    /// The index of the highest item in a heap, and of equal ones the first.
    fn pop(&mut self, heap: usize) -> Option<usize>;
}

pub(crate) struct RankList<F, K> {
    rank: F,
    noted: Vec<(K, usize)>,
    heaps: BTreeMap<usize, BinaryHeap<(K, Reverse<usize>)>>,
}

impl<F, K: Ord> RankList<F, K> {
    pub(crate) fn new(rank: F) -> Self {
        Self { rank, noted: Vec::new(), heaps: BTreeMap::new() }
    }
}

impl<X, F: Fn(&X) -> K + Send, K: Ord + Send> Ranks<X> for RankList<F, K> {
    fn note(&mut self, item: &X) {
        self.noted.push(((self.rank)(item), self.noted.len()));
    }

    fn sort(&mut self) -> Vec<usize> {
        self.noted.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        let mut places = vec![0; self.noted.len()];
        for (place, equals) in self.noted.chunk_by(|a, b| a.0 == b.0).enumerate() {
            equals.iter().for_each(|&(_, index)| places[index] = place);
        }
        discard_each(self.noted.drain(..));
        places
    }

    fn push(&mut self, heap: usize, index: usize, item: &X) {
        self.heaps.entry(heap).or_default().push(((self.rank)(item), Reverse(index)));
    }

    fn pop(&mut self, heap: usize) -> Option<usize> {
        let Some((rank, Reverse(index))) = self.heaps.get_mut(&heap)?.pop() else {
            self.heaps.remove(&heap);
            return None;
        };
        discard(rank);
        Some(index)
    }
}

impl<F, K> Drop for RankList<F, K> {
    fn drop(&mut self) {
        discard_each(self.noted.drain(..));
        discard_each(std::mem::take(&mut self.heaps).into_values().flatten());
    }
}
