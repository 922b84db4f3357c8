//! Parts of one allocation that have different owners, and that split and join without copying.
//!
//! # Invariants
//!
//! 1. The spans of a buffer are disjoint and within its capacity. Only [`Vacant::alias`] can break
//!    that, and its caller answers for it.
//! 2. Every slot of a [`Filled`] holds a value. The buffer itself drops none.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, needs_drop};
use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use crate::primitive::sync::AccessCheck;
use crate::primitive::unwind::discard_each;

struct Buffer<V> {
    first: *mut V,
    /// Its length is zero.
    memory: Vec<V>,
    check: AccessCheck,
}

// SAFETY: a buffer gives no access by itself, and a slot has one owner (invariant 1). So values only
// ever move between threads. `Filled`, which also lends them, has a marker for that.
unsafe impl<V: Send> Send for Buffer<V> {}
// SAFETY: as above.
unsafe impl<V: Send> Sync for Buffer<V> {}

/// Slots that hold nothing.
pub(crate) struct Vacant<V> {
    buffer: Arc<Buffer<V>>,
    range: Range<usize>,
}

/// Slots that hold values. Dropping it never unwinds.
pub(crate) struct Filled<V> {
    slots: Vacant<V>,
    values: PhantomData<V>,
}

impl<V> Vacant<V> {
    /// The first `len` slots of `memory`, whose values are forgotten.
    fn over(mut memory: Vec<V>, len: usize) -> Self {
        assert!(len <= memory.capacity());
        // SAFETY: shortening a vector only forgets its elements.
        unsafe { memory.set_len(0) };
        let buffer = Buffer { first: memory.as_mut_ptr(), memory, check: AccessCheck::new(len) };
        Self { buffer: Arc::new(buffer), range: 0..len }
    }

    pub(crate) fn new(len: usize) -> Self {
        Self::over(Vec::with_capacity(len), len)
    }

    /// Like [`new`](Self::new), for a length that may be absurd.
    pub(crate) fn try_new(len: usize) -> Option<Self> {
        let mut memory = Vec::new();
        memory.try_reserve_exact(len).ok().map(|()| Self::over(memory, len))
    }

    pub(crate) fn len(&self) -> usize {
        self.range.len()
    }

    pub(crate) fn split_front(&mut self, len: usize) -> Self {
        assert!(len <= self.len());
        self.range.start += len;
        Self { buffer: Arc::clone(&self.buffer), range: self.range.start - len..self.range.start }
    }

    /// Fills a span of one slot.
    pub(crate) fn fill(self, value: V) -> Filled<V> {
        assert_eq!(self.len(), 1);
        self.check_access(0..1);
        // SAFETY: the slot is ours, and this write fills the whole span.
        unsafe {
            self.as_ptr().write(value);
            self.assume_filled()
        }
    }

    pub(super) fn as_ptr(&self) -> *mut V {
        // SAFETY: the start is within the capacity, or just past it (invariant 1).
        unsafe { self.buffer.first.add(self.range.start) }
    }

    /// Shows loom an access to the slots at `offsets`.
    #[inline]
    pub(super) fn check_access(&self, offsets: Range<usize>) {
        self.buffer.check.access(self.range.start + offsets.start..self.range.start + offsets.end);
    }

    /// A second span over the slots at `offsets`.
    ///
    /// # Safety
    ///
    /// Nothing touches those slots through `self` any more, and they are given out only once.
    pub(super) unsafe fn alias(&self, offsets: Range<usize>) -> Self {
        assert!(offsets.start <= offsets.end && offsets.end <= self.len());
        let range = self.range.start + offsets.start..self.range.start + offsets.end;
        Self { buffer: Arc::clone(&self.buffer), range }
    }

    /// # Safety
    ///
    /// Every slot holds a value, which the caller owns and gives up.
    pub(super) unsafe fn assume_filled(self) -> Filled<V> {
        self.check_access(0..self.len());
        Filled { slots: self, values: PhantomData }
    }
}

impl<V> From<Vec<V>> for Filled<V> {
    fn from(values: Vec<V>) -> Self {
        let len = values.len();
        // SAFETY: those slots held the vector's values, which it has forgotten.
        unsafe { Vacant::over(values, len).assume_filled() }
    }
}

impl<V> Filled<V> {
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn as_slice(&self) -> &[V] {
        // SAFETY: the slots are ours and hold values (invariants 1 and 2).
        unsafe { slice::from_raw_parts(self.slots.as_ptr(), self.len()) }
    }

    pub(crate) fn split_front(&mut self, len: usize) -> Self {
        Self { slots: self.slots.split_front(len), values: PhantomData }
    }

    /// Takes over the values of `next`, if they lie right behind these.
    pub(crate) fn try_join(&mut self, next: &mut Self) -> bool {
        let (own, next) = (&mut self.slots, &mut next.slots);
        let adjoins = Arc::ptr_eq(&own.buffer, &next.buffer) && own.range.end == next.range.start;
        if adjoins {
            (own.range.end, next.range.start) = (next.range.end, next.range.end);
        }
        adjoins
    }

    /// The slots, with the values still in them but owned by nobody.
    pub(super) fn forget_values(self) -> Vacant<V> {
        // SAFETY: the field is read once, from a value that is never dropped.
        unsafe { ptr::read(&ManuallyDrop::new(self).slots) }
    }

    /// Moves the values to the end of `list`. A list with no memory takes over the whole buffer, if
    /// these are its first values and it has no other span.
    pub(crate) fn append_to(self, list: &mut Vec<V>, total: usize) {
        let mut slots = self.forget_values();
        let (len, is_first) = (slots.len(), slots.range.start == 0 && list.is_empty());
        if let Some(buffer) = Arc::get_mut(&mut slots.buffer).filter(|_| is_first) {
            *list = std::mem::take(&mut buffer.memory);
            // SAFETY: the first `len` slots hold values, which we have given up.
            return unsafe { list.set_len(len) };
        }
        list.reserve(len.max(total.saturating_sub(list.len())));
        // SAFETY: the source holds values that we have given up; the target is other memory, and
        // has just been reserved.
        unsafe {
            ptr::copy_nonoverlapping(slots.as_ptr(), list.as_mut_ptr().add(list.len()), len);
            list.set_len(list.len() + len);
        }
    }
}

impl<V> Iterator for Filled<V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        let index = self.slots.range.next()?;
        // SAFETY: the slot held a value, and has just left the span.
        Some(unsafe { self.slots.buffer.first.add(index).read() })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.slots.range.size_hint()
    }
}

impl<V> Drop for Filled<V> {
    fn drop(&mut self) {
        if needs_drop::<V>() {
            discard_each(self);
        }
    }
}

/// Lets each worker use its buffer again once all of its spans are gone. A large allocation is slow
/// in itself, and on a worker it makes glibc merge the small freed blocks that jobs would have reused.
pub(crate) struct Recycler<V> {
    unused: Vec<Vec<V>>,
    last: Vec<Option<Arc<Buffer<V>>>>,
}

impl<V> Default for Recycler<V> {
    fn default() -> Self {
        Self { unused: Vec::new(), last: Vec::new() }
    }
}

impl<V> Recycler<V> {
    /// Allocates `count` buffers of `len` slots, on this thread.
    pub(crate) fn new(count: usize, len: usize) -> Self {
        Self { unused: (0..count).map(|_| Vec::with_capacity(len)).collect(), last: Vec::new() }
    }

    /// An empty vector.
    pub(crate) fn take(&mut self, worker: usize) -> Vec<V> {
        let own = self.last.get_mut(worker).and_then(Option::take).and_then(Arc::into_inner);
        own.map(|buffer| buffer.memory).or_else(|| self.unused.pop()).unwrap_or_default()
    }

    /// `span` is what the worker's vector has become.
    pub(crate) fn watch(&mut self, worker: usize, span: &Filled<V>) {
        self.last.resize(self.last.len().max(worker + 1), None);
        self.last[worker] = Some(Arc::clone(&span.slots.buffer));
    }
}
