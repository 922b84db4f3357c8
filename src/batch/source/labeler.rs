//! The user's functions of an item. They run as it is read or found, outside the batch's lock.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::Arc;

use super::ranks::Ranks;
use crate::batch::item::{Checkpoint, DetailList, Details, Needs};
use crate::limit::keys::{KeyTable, LimitRef};
use crate::limit::shared::SharedLimit;
use crate::limit::ticket::{Allowance, Ticket};
use crate::primitive::unwind::{discard, discard_each};
use crate::tuning::KEPT_KEYS;

type Function<'a, X, R> = Box<dyn FnMut(&X) -> R + Send + 'a>;

/// Gives each item a limit. The limit of a key may borrow, as the key does.
pub(crate) trait LimitOf<X>: Send {
    /// The limit, the item's cost under it, and whether all items need that limit.
    fn of<'l>(&self, item: &X) -> (LimitRef<'l>, u64, bool)
    where
        Self: 'l;
}

impl<X, F: Fn(&X) -> (LimitRef<'static>, u64, bool) + Send> LimitOf<X> for F {
    fn of<'l>(&self, item: &X) -> (LimitRef<'l>, u64, bool)
    where
        Self: 'l,
    {
        self(item)
    }
}

/// The limits of `limit_by`.
pub(crate) struct LimitByKey<'a, F, K> {
    pub(crate) key: F,
    pub(crate) places: usize,
    pub(crate) table: Arc<KeyTable<'a, K, ()>>,
}

impl<'a, X, F: Fn(&X) -> K + Send, K: Hash + Eq + Send + 'a> LimitOf<X> for LimitByKey<'a, F, K> {
    fn of<'l>(&self, item: &X) -> (LimitRef<'l>, u64, bool)
    where
        Self: 'l,
    {
        let make = |_: &K| (SharedLimit::new(Allowance::count(self.places)), ());
        (self.table.get((self.key)(item), make).0, 1, false)
    }
}

pub(crate) struct Labeler<'a, X, T, E> {
    /// Each says whether it sees an item's key for the first time.
    pub(crate) unique: Vec<Function<'a, X, bool>>,
    pub(crate) name: Option<Function<'a, X, String>>,
    pub(crate) limits: Vec<Box<dyn LimitOf<X> + 'a>>,
    pub(crate) checkpoint: Option<Function<'a, X, Box<dyn Checkpoint<T, E>>>>,
    pub(crate) ranks: Option<Box<dyn Ranks<X> + 'a>>,
    /// Has the limits that all items need. It is present if each item gets details of its own.
    common: Option<Ticket<'static>>,
    /// The newest keys. It is absent if the next item may be long in coming.
    kept_keys: Option<VecDeque<LimitRef<'a>>>,
}

impl<X, T, E> Default for Labeler<'_, X, T, E> {
    fn default() -> Self {
        let (unique, name, limits, checkpoint, ranks, common, kept_keys) = Default::default();
        Self { unique, name, limits, checkpoint, ranks, common, kept_keys }
    }
}

impl<'a, X, T, E> Labeler<'a, X, T, E> {
    /// `None` if there is nothing to do for an item. `is_prompt` says that items never keep it waiting.
    pub(crate) fn finish(mut self, common: &Ticket<'static>, is_prompt: bool) -> Option<Self> {
        self.kept_keys = is_prompt.then(VecDeque::new);
        let has_details =
            self.name.is_some() || !self.limits.is_empty() || self.checkpoint.is_some();
        self.common = (has_details || common.has_queue()).then(|| common.duplicate());
        (self.common.is_some() || !self.unique.is_empty() || self.ranks.is_some()).then_some(self)
    }

    /// Gives `item` back, unless its key has been seen before.
    pub(crate) fn keep_new(&mut self, item: X) -> Option<X> {
        let mut item = Some(item);
        discard(item.take_if(|item| !self.unique.iter_mut().all(|is_new| is_new(item))));
        item
    }

    /// Like [`keep_new`](Self::keep_new), and appends the item's details if items have any.
    pub(in crate::batch) fn label(
        &mut self,
        item: X,
        details: &mut DetailList<'a, T, E>,
    ) -> Option<X>
    where
        X: 'a,
    {
        let item = self.keep_new(item)?;
        self.ranks.iter_mut().for_each(|ranks| ranks.note(&item));
        let Some(common) = &self.common else { return Some(item) };
        let name = self.name.as_mut().map(|name| name(&item).into_boxed_str());
        let checkpoint = self.checkpoint.as_mut().map(|checkpoint| checkpoint(&item));
        let mut ticket = Ticket::default();
        if !checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.is_settled()) {
            ticket = common.duplicate_with_room(self.limits.len());
            for (limit, cost, is_common) in self.limits.iter_mut().map(|limits| limits.of(&item)) {
                if let Some(kept) = self.kept_keys.as_mut().filter(|_| limit.is_last_of_key()) {
                    kept.truncate(KEPT_KEYS - 1);
                    kept.push_front(limit.clone());
                }
                ticket.add(limit, cost, is_common);
            }
        }
        if checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.precedes_settled()) {
            ticket.make_individual();
        }
        details.push(Details::new(name, Needs { ticket, checkpoint }));
        Some(item)
    }
}

impl<X, T, E> Drop for Labeler<'_, X, T, E> {
    fn drop(&mut self) {
        discard_each(self.unique.drain(..));
        discard_each(self.limits.drain(..));
        discard(self.name.take());
        discard(self.checkpoint.take());
        discard(self.ranks.take());
    }
}
