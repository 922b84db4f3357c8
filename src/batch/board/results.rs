//! Outcomes that wait to be delivered, a run at a time.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use crate::value::{Outcome, Stop};

/// The outcomes of consecutive items.
pub(crate) struct Segment<T, E> {
    indices: Range<usize>,
    outcomes: Outcomes<T, E>,
    /// The time that went into results that may own memory.
    cost: Duration,
}

enum Outcomes<T, E> {
    Listed(VecDeque<Outcome<T, E>>),
    /// There may be millions, so they are made when they are asked for.
    Unstarted(Stop),
}

impl<T, E> Segment<T, E> {
    pub(super) fn new(first: usize, outcomes: Vec<Outcome<T, E>>, cost: Duration) -> Self {
        Self {
            indices: first..first + outcomes.len(),
            outcomes: Outcomes::Listed(outcomes.into()),
            cost,
        }
    }

    pub(super) fn unstarted(indices: Range<usize>, stop: Stop) -> Self {
        Self { indices, outcomes: Outcomes::Unstarted(stop), cost: Duration::ZERO }
    }

    pub(crate) fn indices(&self) -> Range<usize> {
        self.indices.clone()
    }

    /// Splits off the first `len` outcomes, with their share of the cost.
    fn split_front(&mut self, len: usize) -> Self {
        let cost = self.cost.mul_f64(len as f64 / self.indices.len() as f64).min(self.cost);
        let indices = self.indices.start..self.indices.start + len;
        let outcomes = match &mut self.outcomes {
            Outcomes::Listed(list) => Outcomes::Listed(list.drain(..len).collect()),
            Outcomes::Unstarted(stop) => Outcomes::Unstarted(*stop),
        };
        (self.indices.start, self.cost) = (indices.end, self.cost - cost);
        Self { indices, outcomes, cost }
    }

    pub(crate) fn into_vec(self) -> Vec<Outcome<T, E>> {
        match self.outcomes {
            Outcomes::Listed(list) => list.into(),
            Outcomes::Unstarted(stop) => {
                self.indices.map(|index| Err(stop.failure(index, 0))).collect()
            }
        }
    }

    /// The outcomes that exist as values, and so have destructors to run.
    pub(crate) fn into_listed(self) -> VecDeque<Outcome<T, E>> {
        match self.outcomes {
            Outcomes::Listed(list) => list,
            Outcomes::Unstarted(_) => VecDeque::new(),
        }
    }

    /// Takes out the outcome at `index`, if it is here. The rest is only good for dropping then.
    pub(crate) fn extract(&mut self, index: usize) -> Option<Outcome<T, E>> {
        match &mut self.outcomes {
            _ if !self.indices.contains(&index) => None,
            Outcomes::Listed(list) => list.swap_remove_back(index - self.indices.start),
            Outcomes::Unstarted(stop) => Some(Err(stop.failure(index, 0))),
        }
    }
}

/// A size of results: their number, and the time that went into those that may own memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) outcomes: usize,
    pub(crate) cost: Duration,
}

impl Load {
    fn add<T, E>(&mut self, segment: &Segment<T, E>) {
        self.outcomes += segment.indices.len();
        self.cost += segment.cost;
    }

    fn remove<T, E>(&mut self, segment: &Segment<T, E>) {
        self.outcomes -= segment.indices.len();
        self.cost -= segment.cost;
    }
}

pub(crate) struct Results<T, E> {
    /// In order of delivery.
    ready: VecDeque<Segment<T, E>>,
    /// Segments that wait for an earlier item, by their first index.
    ahead: BTreeMap<usize, Segment<T, E>>,
    /// The first item that is neither ready nor delivered. `None` when order does not matter.
    awaited: Option<usize>,
    /// The outcome that stands for unread input, until all others are in.
    last: Option<Segment<T, E>>,
    pub(crate) held: Load,
    pub(crate) deliverable: Load,
}

impl<T, E> Default for Results<T, E> {
    fn default() -> Self {
        let (ready, ahead, held, deliverable) = Default::default();
        Self { ready, ahead, awaited: Some(0), last: None, held, deliverable }
    }
}

impl<T, E> Results<T, E> {
    pub(super) fn insert(&mut self, segment: Segment<T, E>) {
        self.held.add(&segment);
        if self.awaited.is_some_and(|awaited| awaited != segment.indices.start) {
            self.ahead.insert(segment.indices.start, segment);
            return;
        }
        self.make_ready(segment);
        while let Some(next) =
            self.ahead.first_entry().filter(|next| Some(*next.key()) == self.awaited)
        {
            let next = next.remove();
            self.make_ready(next);
        }
    }

    fn make_ready(&mut self, segment: Segment<T, E>) {
        self.awaited = self.awaited.map(|_| segment.indices.end);
        self.deliverable.add(&segment);
        self.ready.push_back(segment);
    }

    pub(super) fn hold_last(&mut self, segment: Segment<T, E>) {
        self.last = Some(segment);
    }

    pub(super) fn release_last(&mut self) {
        if let Some(last) = self.last.take() {
            self.insert(last);
        }
    }

    pub(crate) fn awaited(&self) -> Option<usize> {
        self.awaited
    }

    pub(crate) fn ready_segments(&self) -> usize {
        self.ready.len()
    }

    /// From now on outcomes are delivered as they come.
    pub(crate) fn unorder(&mut self) {
        self.awaited = None;
        std::mem::take(&mut self.ahead).into_values().for_each(|segment| self.make_ready(segment));
    }

    /// The next outcomes, at most `most` of them.
    pub(crate) fn pop(&mut self, most: usize) -> Option<Segment<T, E>> {
        let segment = match self.ready.front_mut()? {
            long if long.indices.len() > most => long.split_front(most),
            _ => self.ready.pop_front()?,
        };
        self.held.remove(&segment);
        self.deliverable.remove(&segment);
        Some(segment)
    }

    /// Everything, in input order unless [`unorder`](Self::unorder) was called.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Segment<T, E>> + use<T, E> {
        let Self { ready, ahead, last, .. } = std::mem::take(self);
        ready.into_iter().chain(ahead.into_values()).chain(last)
    }
}
