//! The user's iterator, and the two ways to read it: in bulk, or handing over each item at once.

use std::mem::needs_drop;
use std::time::{Duration, Instant};

use super::labels::Labels;
use super::window::Permit;
use crate::batch::admission::Claims;
use crate::primitive::sync::{Mutex, now};
use crate::primitive::token::CancelToken;
use crate::primitive::unwind::{catch, discard};
use crate::value::Panic;

/// A full window of items that are read this fast is still within its bound on cost.
const CHEAP_ITEM: Duration = Duration::from_nanos(150);
/// A stride that takes this long may have met large items.
const SLOW_STRIDE: Duration = Duration::from_micros(25);
/// A worker that has read for this long runs what it has.
const LONG_READ: Duration = Duration::from_micros(100);

/// Items that were read together.
pub(crate) struct Lot<X> {
    pub(crate) items: Vec<X>,
    /// One for each item, or none if there are no labels.
    pub(crate) claims: Vec<Claims>,
    /// Noticeable reading time, by the offset of the last item that it covers.
    pub(crate) costs: Vec<(usize, Duration)>,
}

impl<X> Default for Lot<X> {
    fn default() -> Self {
        Self { items: Vec::new(), claims: Vec::new(), costs: Vec::new() }
    }
}

impl<X> Lot<X> {
    fn charge(&mut self, cost: Duration) -> Duration {
        if !cost.is_zero() {
            self.costs.push((self.items.len() - 1, cost));
        }
        cost
    }
}

/// Where a reader leaves items. It takes the lock for each one, since its next read may block, but
/// the workers come only once for each run.
pub(crate) struct Inbox<X> {
    pub(crate) lot: Lot<X>,
    /// The batch wants to hear of the next item.
    pub(crate) hungry: bool,
    pub(crate) closed: bool,
}

impl<X> Inbox<X> {
    /// Leaves as much room behind as was used, which saves the reader from growing it again.
    pub(crate) fn take(&mut self) -> Lot<X> {
        let items = Vec::with_capacity(self.lot.items.len());
        std::mem::replace(&mut self.lot, Lot { items, ..Lot::default() })
    }
}

pub(crate) enum Ending {
    /// With each item's place in the order of starts, if there are ranks.
    Exhausted(Vec<usize>),
    Panicked(Panic),
}

/// Times reading. It looks at the clock less and less often while items come quickly.
struct Meter {
    stride: usize,
    since: Instant,
}

impl Meter {
    /// Ends a stride of `items`, and returns what they count against the window. Only items that
    /// can own memory count, and sizes can change at any moment, so their strides stay short.
    fn lap<X>(&mut self, items: usize) -> Duration {
        let start = std::mem::replace(&mut self.since, now());
        let spent = self.since - start;
        let longest = if needs_drop::<X>() { 32 } else { 512 };
        self.stride =
            if spent < SLOW_STRIDE { (items * 4).max(self.stride).min(longest) } else { 1 };
        if needs_drop::<X>() && spent > CHEAP_ITEM * items as u32 { spent } else { Duration::ZERO }
    }
}

pub(crate) struct Source<'a, I: Iterator> {
    items: I,
    labels: Labels<'a, I::Item>,
    meter: Meter,
}

impl<'a, I: Iterator> Source<'a, I> {
    pub(crate) fn new(items: I, labels: Labels<'a, I::Item>) -> Self {
        Self { items, labels, meter: Meter { stride: 1, since: now() } }
    }

    /// Runs `read`, which returns whether the input has ended, behind a panic guard.
    fn guarded(&mut self, read: impl FnOnce(&mut Self) -> bool) -> Option<Ending> {
        self.meter.since = now();
        let ending = catch(|| {
            let ended = read(self);
            let ranks = self.labels.ranks.as_mut();
            ended.then(|| ranks.map_or_else(Vec::new, |ranks| ranks.places()))
        });
        ending.map_or_else(
            |panic| Some(Ending::Panicked(panic)),
            |ranks| ranks.map(Ending::Exhausted),
        )
    }

    /// Reads into `inbox`, until the permit is spent or the batch is hungry or has stopped.
    pub(crate) fn feed(
        &mut self,
        inbox: &Mutex<Inbox<I::Item>>,
        mut permit: Permit,
    ) -> Option<Ending> {
        self.guarded(|Self { items, labels, meter }| {
            let mut unmetered = 0;
            for item in items {
                let claims = labels.are_used().then(|| labels.label(&item));
                let mut inbox = inbox.lock();
                if inbox.closed {
                    drop(inbox);
                    discard(item);
                    return false;
                }
                inbox.lot.items.push(item);
                inbox.lot.claims.extend(claims);
                unmetered += 1;
                if inbox.hungry || unmetered == meter.stride.min(permit.items) {
                    let cost = inbox.lot.charge(meter.lap::<I::Item>(unmetered));
                    if !permit.spend(std::mem::take(&mut unmetered), cost) || inbox.hungry {
                        return false;
                    }
                }
            }
            true
        })
    }
}

/// An input that the workers read themselves.
pub(crate) trait Supply<X>: Send {
    /// Reads what the permit allows, unless that takes long or `stop` fires.
    fn fill(&mut self, permit: Permit, stop: &CancelToken) -> (Lot<X>, Option<Ending>);

    /// [`Source::feed`].
    fn feed(&mut self, inbox: &Mutex<Inbox<X>>, permit: Permit) -> Option<Ending>;
}

impl<I: Iterator + Send> Supply<I::Item> for Source<'_, I> {
    fn feed(&mut self, inbox: &Mutex<Inbox<I::Item>>, permit: Permit) -> Option<Ending> {
        Source::feed(self, inbox, permit)
    }

    fn fill(&mut self, mut permit: Permit, stop: &CancelToken) -> (Lot<I::Item>, Option<Ending>) {
        let mut lot = Lot { items: Vec::with_capacity(permit.items), ..Lot::default() };
        let ending = self.guarded(|Self { items, labels, meter }| {
            let until = meter.since + LONG_READ;
            loop {
                let (before, wanted) = (lot.items.len(), meter.stride.min(permit.items));
                let stride = items.by_ref().take(wanted);
                if labels.are_used() {
                    lot.items.extend(stride.inspect(|item| lot.claims.push(labels.label(item))));
                } else {
                    lot.items.extend(stride);
                }
                if lot.items.len() - before < wanted {
                    return true;
                }
                let cost = lot.charge(meter.lap::<I::Item>(wanted));
                if !permit.spend(wanted, cost) || meter.since >= until || stop.is_cancelled() {
                    return false;
                }
            }
        });
        (lot, ending)
    }
}
