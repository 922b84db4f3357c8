//! Items on their way through a batch, and what is known of each besides its value.

use std::borrow::Cow;
use std::sync::Arc;

use super::buffer::{Filled, Slots};
use crate::attempt::verdict::LastError;
use crate::limit::ticket::Ticket;
use crate::primitive::sync::Mutex;
use crate::value::{Cause, Failure};

/// An item's place in a journal.
pub(crate) trait Checkpoint<T, E>: Send {
    /// Whether [`load`](Self::load) takes the place of the job.
    fn is_settled(&self) -> bool;

    /// Whether later items may be settled, and so need none of this one's limits.
    fn precedes_settled(&self) -> bool;

    /// What an earlier run has stored, or why the item cannot have a place.
    fn load(&mut self) -> Result<T, E>;

    fn store(&self, value: &T) -> Result<(), E>;
}

/// What the worker that runs an item takes along. Drop it with no lock held.
pub(crate) struct Needs<'a, T, E> {
    pub(crate) ticket: Ticket<'a>,
    pub(crate) checkpoint: Option<Box<dyn Checkpoint<T, E>>>,
}

impl<T, E> Default for Needs<'_, T, E> {
    fn default() -> Self {
        Self { ticket: Ticket::default(), checkpoint: None }
    }
}

/// What only some items have. It is shared, as the collector may report an item while it runs.
/// Whoever settles the item empties it.
pub(crate) struct Details<'a, T, E> {
    name: Option<Box<str>>,
    pub(super) needs: Mutex<Needs<'a, T, E>>,
    pub(super) last_error: Mutex<LastError<E>>,
}

impl<'a, T, E> Details<'a, T, E> {
    pub(super) fn new(name: Option<Box<str>>, needs: Needs<'a, T, E>) -> Arc<Self> {
        Arc::new(Self { name, needs: Mutex::new(needs), last_error: Mutex::default() })
    }

    /// For an item that has only the limits of `common`, and now has to wait with them.
    pub(super) fn with_limits_of(common: &Ticket<'a>) -> Arc<Self> {
        Self::new(None, Needs { ticket: common.duplicate(), checkpoint: None })
    }

    /// Runs destructors and wakes other work, so call it with no lock held.
    pub(super) fn clear(&self) {
        let needs = std::mem::take(&mut *self.needs.lock());
        let error = std::mem::take(&mut *self.last_error.lock());
        drop((needs, error));
    }
}

/// An item, apart from its value.
pub(crate) struct Tag<'a, T, E> {
    pub(super) index: usize,
    /// Attempts made so far.
    pub(super) attempts: u32,
    pub(super) details: Option<Arc<Details<'a, T, E>>>,
}

impl<T, E> Clone for Tag<'_, T, E> {
    fn clone(&self) -> Self {
        Self { index: self.index, attempts: self.attempts, details: self.details.clone() }
    }
}

impl<'a, T, E> Tag<'a, T, E> {
    pub(super) fn name(&self) -> Option<&str> {
        self.details.as_ref()?.name.as_deref()
    }

    /// `None` if the item has no ticket of its own.
    pub(super) fn with_ticket<R>(&self, f: impl FnOnce(&mut Ticket<'a>) -> R) -> Option<R> {
        self.details.as_ref().map(|details| f(&mut details.needs.lock().ticket))
    }

    pub(super) fn failure(&self, attempts: u32, cause: Cause<E>) -> Failure<E> {
        let Some(details) = &self.details else { return Failure::new(self.index, attempts, cause) };
        details
            .last_error
            .lock()
            .failure(self.index, attempts, cause)
            .with_name(details.name.clone())
    }
}

type TagList<'a, T, E> = Arc<Vec<Tag<'a, T, E>>>;

/// One for each of some items, or none if items have no details.
pub(crate) type DetailList<'a, T, E> = Vec<Arc<Details<'a, T, E>>>;

/// The tags of a run of items.
pub(crate) struct Tags<'a, T, E> {
    /// The index of the first item, if the others follow it.
    pub(super) first: Option<usize>,
    /// A list and the position of the first item in it, unless the tags follow from `first`.
    list: Option<(TagList<'a, T, E>, usize)>,
}

impl<'a, T, E> Tags<'a, T, E> {
    pub(super) fn plain(first: usize) -> Self {
        Self { first: Some(first), list: None }
    }

    pub(super) fn listed(tags: Vec<Tag<'a, T, E>>, is_consecutive: bool) -> Self {
        Self { first: is_consecutive.then(|| tags[0].index), list: Some((Arc::new(tags), 0)) }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.list.is_none()
    }

    #[inline]
    pub(super) fn get(&self, offset: usize) -> Cow<'_, Tag<'a, T, E>> {
        match &self.list {
            Some((list, start)) => Cow::Borrowed(&list[start + offset]),
            None => Cow::Owned(Tag {
                index: self.first.unwrap_or(0) + offset,
                attempts: 0,
                details: None,
            }),
        }
    }

    /// The tags from `offset` on.
    pub(super) fn skip(&self, offset: usize) -> Self {
        let list = self.list.as_ref().map(|(list, start)| (Arc::clone(list), start + offset));
        Self { first: self.first.map(|first| first + offset), list }
    }
}

/// A run of items that have not started, with the slots for their results.
pub(crate) struct Items<'a, X, T, E> {
    pub(super) values: Filled<X>,
    pub(super) slots: Slots<T, E>,
    pub(super) tags: Tags<'a, T, E>,
}

impl<X, T, E> Items<'_, X, T, E> {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn split_front(&mut self, len: usize) -> Self {
        let rest = self.tags.skip(len);
        let tags = std::mem::replace(&mut self.tags, rest);
        Self { values: self.values.split_front(len), slots: self.slots.split_front(len), tags }
    }
}

/// Items that have been read or found, and have no index yet.
pub(crate) struct Arrivals<'a, X, T, E> {
    pub(super) values: Filled<X>,
    pub(super) details: DetailList<'a, T, E>,
}
