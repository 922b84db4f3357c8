//! How much input has been read, and how much more may be.
//!
//! The size of an item that owns heap memory is unknown, but a thread can write only so many bytes
//! in a millisecond. So the default window bounds the time that it took to produce the items held.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

const MAX_ITEMS: usize = 16_384;
/// For the part of an item, or of its result, whose size is known.
const MAX_BYTES: usize = 16 << 20;
/// About 100 MiB at the speed of `memset`.
const MAX_COST: Duration = Duration::from_millis(3);
/// Held however large they are, so that the workers have something to do.
const MIN_ITEMS_PER_WORKER: usize = 4;
/// Up to this many unread items get an outcome each when a batch stops.
const MAX_LISTED_REST: usize = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Open,
    Ended,
    /// The batch stopped first, and this many outcomes stand for the rest.
    Cut(usize),
}

/// What was not read of a stopped batch.
pub(crate) enum Rest {
    Listed(Range<usize>),
    Unknown { index: usize },
}

/// Leave to read.
#[derive(Clone, Copy)]
pub(crate) struct Permit {
    pub(crate) items: usize,
    /// Of those, how many may be read whatever they cost.
    at_any_cost: usize,
    cost: Duration,
}

impl Permit {
    pub(crate) fn at_most(self, items: usize) -> Self {
        Self { items: self.items.min(items), ..self }
    }

    /// Books items that were read, and returns whether more may be.
    #[inline]
    pub(crate) fn spend(&mut self, items: usize, cost: Duration) -> bool {
        self.items -= items;
        self.at_any_cost = self.at_any_cost.saturating_sub(items);
        if !cost.is_zero() {
            self.cost = self.cost.saturating_sub(capped(cost));
        }
        if self.cost.is_zero() {
            self.items = self.items.min(self.at_any_cost);
        }
        self.items > 0
    }
}

/// One stall, such as a quiet pipe or a preempted thread, must not close the window by itself.
fn capped(cost: Duration) -> Duration {
    cost.min(MAX_COST / 2)
}

pub(crate) struct Window {
    /// An exact `size_hint`, until the input proves it wrong.
    hint: Option<usize>,
    status: Status,
    read: usize,
    /// Items that no longer count: they are finished, or for a stream, delivered.
    retired: usize,
    limit: usize,
    floor: usize,
    /// What the held items took to read, where that was noticeable, by index.
    costs: BTreeMap<usize, Duration>,
    cost: Duration,
}

impl Window {
    pub(crate) fn fixed(hint: Option<usize>, limit: usize) -> Self {
        let (costs, cost) = Default::default();
        Self { hint, status: Status::Open, read: 0, retired: 0, limit, floor: limit, costs, cost }
    }

    pub(crate) fn adaptive(hint: Option<usize>, workers: usize, item_bytes: usize) -> Self {
        let floor = (MIN_ITEMS_PER_WORKER * workers).min(MAX_ITEMS.max(workers));
        Self {
            floor,
            ..Self::fixed(hint, (MAX_BYTES / item_bytes.max(1)).min(MAX_ITEMS).max(floor))
        }
    }

    /// A size to plan with: the limit, unless that is huge.
    pub(crate) fn limit(&self) -> usize {
        self.limit.min(MAX_ITEMS)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    pub(crate) fn read(&self) -> usize {
        self.read
    }

    /// How many items are still to be read, as far as is known.
    pub(crate) fn unread(&self) -> usize {
        self.hint.filter(|_| self.is_open()).map_or(0, |total| total - self.read)
    }

    pub(crate) fn total(&self) -> Option<usize> {
        if self.status == Status::Ended { Some(self.read) } else { self.hint }
    }

    /// How many outcomes the batch has in the end.
    pub(crate) fn outcomes(&self) -> Option<usize> {
        match self.status {
            Status::Open => None,
            Status::Ended => Some(self.read),
            Status::Cut(rest) => Some(self.read + rest),
        }
    }

    pub(crate) fn permit(&self) -> Option<Permit> {
        let held = self.read - self.retired;
        let mut permit = Permit {
            items: self.limit.saturating_sub(held),
            at_any_cost: self.floor.saturating_sub(held),
            cost: MAX_COST.saturating_sub(self.cost),
        };
        (self.is_open() && permit.spend(0, Duration::ZERO)).then_some(permit)
    }

    /// Counts new items, and returns the index of the first. `costs` are by offset among them.
    pub(crate) fn admit(&mut self, items: usize, costs: &[(usize, Duration)]) -> usize {
        let first = self.read;
        self.read += items;
        self.hint = self.hint.filter(|&total| self.read <= total);
        if self.floor < self.limit {
            for &(offset, cost) in costs {
                self.costs.insert(first + offset, capped(cost));
                self.cost += capped(cost);
            }
        }
        first
    }

    pub(crate) fn retire(&mut self, indices: Range<usize>) {
        // Outcomes for unread input were never held.
        self.retired += indices.end.min(self.read).saturating_sub(indices.start);
        while let Some((&index, &cost)) = self.costs.range(indices.clone()).next() {
            self.costs.remove(&index);
            self.cost -= cost;
        }
    }

    pub(crate) fn end(&mut self) {
        self.status = Status::Ended;
    }

    pub(crate) fn cut(&mut self) -> Rest {
        let (outcomes, rest) = match self.hint {
            Some(total) if self.unread() <= MAX_LISTED_REST => {
                (self.unread(), Rest::Listed(self.read..total))
            }
            _ => (1, Rest::Unknown { index: self.read }),
        };
        self.status = Status::Cut(outcomes);
        rest
    }
}
