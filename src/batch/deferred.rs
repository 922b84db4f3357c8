//! What a batch has decided under its lock, and does after releasing it.

use std::sync::Arc;

use super::buffer::Filled;
use super::item::{Details, Tag};
use super::sink::Segment;
use crate::limit::shared::Wakeups;
use crate::primitive::unwind::{discard, discard_each};
use crate::runtime::scope::ScopeState;
use crate::value::Panic;

/// Users' values that are no longer wanted. Their destructors may be slow, panic or use the batch.
pub(super) enum Garbage<'a, X, T, E> {
    Item(X),
    Items(Filled<X>),
    Details(Arc<Details<'a, T, E>>),
    /// Results that nobody joined, and whether their panics go to the scope.
    Results(Segment<T, E>, bool),
    /// The panic of a callback, with nobody left to raise it in.
    Panic(Panic),
    Other(Box<dyn Send + 'a>),
}

pub(super) struct Deferred<'a, X, T, E> {
    pub(super) garbage: Vec<Garbage<'a, X, T, E>>,
    pub(super) wakeups: Wakeups,
}

impl<X, T, E> Default for Deferred<'_, X, T, E> {
    fn default() -> Self {
        Self { garbage: Vec::new(), wakeups: Wakeups::default() }
    }
}

impl<'a, X, T, E> Deferred<'a, X, T, E> {
    pub(super) fn clear_details(&mut self, tag: Tag<'a, T, E>) {
        self.garbage.extend(tag.details.map(Garbage::Details));
    }
}

impl<'a, X, T, E> Garbage<'a, X, T, E> {
    pub(super) fn other(value: impl Send + 'a) -> Self {
        Self::Other(Box::new(value))
    }

    /// Never unwinds.
    pub(super) fn dispose(self, scope: Option<&ScopeState>) {
        match (self, scope) {
            (Self::Item(item), _) => discard(item),
            (Self::Items(items), _) => discard_each(items),
            (Self::Details(details), _) => details.clear(),
            (Self::Results(results, reports), _) => results.dispose(scope.filter(|_| reports)),
            (Self::Panic(panic), Some(scope)) => scope.report_unjoined(panic),
            (Self::Panic(panic), None) => discard(panic),
            (Self::Other(value), _) => discard(value),
        }
    }
}
