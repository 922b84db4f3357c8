//! Outcomes that wait for the consumer, put in input order unless it has said otherwise.

use std::collections::VecDeque;

use super::segment::Segment;
use crate::batch::buffer::Outputs;
use crate::batch::table::Table;
use crate::tuning::{PARTS_TO_SLOT, RESULT_BLOCK_BYTES};
use crate::value::Outcome;

pub(in crate::batch) struct Results<T, E> {
    /// The first outcomes of a background batch that were not written in place.
    slotted: Vec<Outcome<T, E>>,
    /// In order of delivery.
    ready: VecDeque<Segment<T, E>>,
    /// Segments that wait for an earlier item, by their first index.
    ahead: Table<Segment<T, E>>,
    /// The first item that is neither ready nor delivered. `None` when order does not matter.
    awaited: Option<usize>,
    held: usize,
    deliverable: usize,
    /// Outcomes that a stream has taken, and is not known to have delivered.
    taken: usize,
}

impl<T, E> Results<T, E> {
    pub(super) fn new(is_scattered: bool) -> Self {
        let (slotted, ready, ahead) = (Vec::new(), VecDeque::new(), Table::new(is_scattered));
        Self { slotted, ready, ahead, awaited: Some(0), held: 0, deliverable: 0, taken: 0 }
    }

    pub(super) fn insert(&mut self, segment: Segment<T, E>) {
        self.held += segment.len();
        let first = segment.indices().start;
        if self.awaited.is_some_and(|awaited| awaited != first) {
            return self.ahead.insert(first, segment);
        }
        self.make_ready(segment);
        while let Some(next) = self.awaited.and_then(|awaited| self.ahead.remove(awaited)) {
            self.make_ready(next);
        }
    }

    fn make_ready(&mut self, mut segment: Segment<T, E>) {
        self.awaited = self.awaited.map(|_| segment.indices().end);
        self.deliverable += segment.len();
        if !self.ready.back_mut().is_some_and(|last| last.try_join(&mut segment)) {
            self.ready.push_back(segment);
        }
    }

    /// The item that an ordered consumer needs next.
    pub(in crate::batch) fn awaited(&self) -> Option<usize> {
        self.awaited
    }

    pub(in crate::batch) fn undelivered(&self) -> usize {
        self.held + self.taken
    }

    pub(in crate::batch) fn deliverable(&self) -> usize {
        self.deliverable
    }

    pub(in crate::batch) fn has_nothing_to_deliver(&self) -> bool {
        self.deliverable + self.taken == 0
    }

    /// From now on outcomes are delivered as they come.
    pub(in crate::batch) fn unorder(&mut self) {
        self.awaited = None;
        self.ahead.drain().for_each(|segment| self.make_ready(segment));
    }

    /// The next outcomes, at most `most` of them. The first counts as delivered.
    pub(in crate::batch) fn take(&mut self, most: usize) -> Option<Segment<T, E>> {
        let segment = match self.ready.front_mut()? {
            long if long.len() > most => long.split_front(most),
            _ => self.ready.pop_front()?,
        };
        self.held -= segment.len();
        self.deliverable -= segment.len();
        self.taken = segment.len() - 1;
        Some(segment)
    }

    /// The stream has come back for more. Returns how many outcomes it has delivered meanwhile.
    pub(in crate::batch) fn confirm_delivery(&mut self) -> usize {
        std::mem::take(&mut self.taken)
    }

    pub(in crate::batch) fn is_worth_slotting(&self) -> bool {
        self.ready.len() >= PARTS_TO_SLOT
    }

    /// Moves a bounded amount of the ready segments into one list.
    pub(in crate::batch) fn slot(&mut self) {
        let enough =
            self.slotted.len() + RESULT_BLOCK_BYTES.div_ceil(size_of::<Outcome<T, E>>().max(1));
        while let Some(segment) =
            (self.slotted.len() < enough).then(|| self.ready.pop_front()).flatten()
        {
            segment.append_outcomes(&mut self.slotted, 0);
        }
    }

    /// Everything, in input order unless [`unorder`](Self::unorder) was called.
    pub(super) fn drain(&mut self) -> Vec<Segment<T, E>> {
        let Self { slotted, mut ready, mut ahead, .. } = std::mem::replace(self, Self::new(false));
        if !slotted.is_empty() {
            ready.push_front(Segment::new(0, Outputs::Outcomes(slotted.into())));
        }
        ready.extend(ahead.drain());
        ready.into()
    }
}
