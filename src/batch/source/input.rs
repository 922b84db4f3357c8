//! The user's iterator, and the two ways to read it. This runs outside the batch's lock.

use std::convert::Infallible;
use std::mem::needs_drop;
use std::sync::Arc;
use std::time::Instant;

use super::labeler::Labeler;
use crate::batch::buffer::{Filled, Runner, Stopped};
use crate::batch::item::{Arrivals, DetailList};
use crate::primitive::sync::{Mutex, now};
use crate::primitive::unwind::{catch, discard};
use crate::tuning::{CLOCK_STRIDE, FLOW_SPAN, PLAIN_CLOCK_STRIDE, SLICE};
use crate::value::Panic;

/// The labeler of a crawl also serves its workers.
pub(crate) type SharedLabeler<'a, X, T, E> = Arc<Mutex<Labeler<'a, X, T, E>>>;

/// The details of the items that a streaming read has published.
pub(super) type Published<'a, T, E> = Mutex<DetailList<'a, T, E>>;

/// Present if the input has ended, with the places of its ranks if it has any.
pub(in crate::batch) type End = Result<Option<Vec<usize>>, Panic>;

/// Leave to read.
pub(crate) struct Read<'a, X, T, E> {
    pub(super) start: Instant,
    pub(super) method: Method<'a, X, T, E>,
}

pub(super) enum Method<'a, X, T, E> {
    /// Up to so many items at once into this buffer, from an input that does not block.
    Bulk(usize, Vec<X>),
    /// As a chunk whose outputs are the items, so that each can be taken while the next read blocks.
    Streaming(Runner<(), X, Infallible, Published<'a, T, E>>),
}

pub(crate) struct ReadResult<'a, X, T, E> {
    pub(super) items: ReadItems<'a, X, T, E>,
    pub(super) end: End,
}

pub(super) enum ReadItems<'a, X, T, E> {
    Bulk(Arrivals<'a, X, T, E>),
    Streaming(Stopped<(), X, Infallible, Published<'a, T, E>>),
}

impl<X, T, E> ReadResult<'_, X, T, E> {
    pub(in crate::batch) fn is_last(&self) -> bool {
        !matches!(self.end, Ok(None))
    }
}

pub(crate) struct Input<'a, I: Iterator, T, E> {
    items: I,
    labeler: Option<SharedLabeler<'a, I::Item, T, E>>,
    /// How many items are read between two looks at the clock. It grows while they come quickly.
    stride: usize,
}

/// An [`Input`] that can change threads.
pub(crate) trait SendInput<'a, X, T, E>: Send {
    fn read(&mut self, read: Read<'a, X, T, E>) -> ReadResult<'a, X, T, E>;
}

impl<'a, I: Iterator<Item: Send + 'a> + Send, T: Send, E: Send> SendInput<'a, I::Item, T, E>
    for Input<'a, I, T, E>
{
    fn read(&mut self, read: Read<'a, I::Item, T, E>) -> ReadResult<'a, I::Item, T, E> {
        Input::read(self, read)
    }
}

impl<'a, I: Iterator<Item: 'a>, T, E> Input<'a, I, T, E> {
    /// Sizes can change at any moment, so the strides of items that can own memory stay short.
    const LONGEST_STRIDE: usize =
        if needs_drop::<I::Item>() { CLOCK_STRIDE } else { PLAIN_CLOCK_STRIDE };

    pub(crate) fn new(items: I, labeler: Option<SharedLabeler<'a, I::Item, T, E>>) -> Self {
        Self { items, labeler, stride: CLOCK_STRIDE / 2 }
    }

    /// Never unwinds.
    pub(in crate::batch) fn read(
        &mut self,
        Read { start, method }: Read<'a, I::Item, T, E>,
    ) -> ReadResult<'a, I::Item, T, E> {
        let (items, has_ended) = match method {
            Method::Bulk(most, mut values) => {
                let mut details = Vec::new();
                let has_ended = catch(|| self.read_bulk(most, start, &mut values, &mut details));
                (ReadItems::Bulk(Arrivals { values: Filled::from(values), details }), has_ended)
            }
            Method::Streaming(mut runner) => {
                let has_ended = catch(|| self.read_streaming(&mut runner, start));
                (ReadItems::Streaming(runner.stop()), has_ended)
            }
        };
        let sort = |labeler: &SharedLabeler<'a, _, T, E>| {
            labeler.lock().ranks.as_mut().map(|ranks| ranks.sort())
        };
        let places = || self.labeler.as_ref().and_then(sort).unwrap_or_default();
        ReadResult { items, end: has_ended.and_then(|has_ended| catch(|| has_ended.then(places))) }
    }

    /// Returns whether the input has ended. After a slice of time it leaves off, so that what it
    /// has can run.
    fn read_bulk(
        &mut self,
        mut left: usize,
        start: Instant,
        values: &mut Vec<I::Item>,
        details: &mut DetailList<'a, T, E>,
    ) -> bool {
        values.reserve(left);
        let mut since = start;
        loop {
            let (wanted, mut got) = (self.stride.min(left), 0);
            let items = self.items.by_ref().take(wanted);
            if let Some(labeler) = &self.labeler {
                let mut labeler = labeler.lock();
                values.extend(
                    items.inspect(|_| got += 1).filter_map(|item| labeler.label(item, details)),
                );
            } else {
                let before = values.len();
                values.extend(items);
                got = values.len() - before;
            }
            left -= got;
            if got < wanted || left == 0 {
                return got < wanted;
            }
            let now = now();
            let is_quick = now - std::mem::replace(&mut since, now) < SLICE / 4;
            self.stride = if is_quick { (self.stride * 8).min(Self::LONGEST_STRIDE) } else { 1 };
            if now - start >= SLICE {
                return false;
            }
        }
    }

    /// Returns whether the input has ended. It leaves off when the flow that allowed it is stale.
    fn read_streaming(
        &mut self,
        runner: &mut Runner<(), I::Item, Infallible, Published<'a, T, E>>,
        start: Instant,
    ) -> bool {
        let mut details = Vec::new();
        let is_current =
            |offset| offset == 0 || offset % Self::LONGEST_STRIDE != 0 || now() - start < FLOW_SPAN;
        while runner.has_next() && is_current(runner.offset()) {
            let Some(labeler) = &self.labeler else {
                let end = runner.offset() + Self::LONGEST_STRIDE;
                match runner.drive::<false, _>(
                    end,
                    || false,
                    |_, (), _| self.items.next().ok_or(()),
                ) {
                    Ok(()) => continue,
                    Err(()) => return true,
                }
            };
            // The details have to be there before their item is, so each item is put by hand.
            _ = runner.drive::<false, _>(0, || true, |_, (), _| Err(()));
            let mut duplicates = 0;
            let item = loop {
                let Some(item) = self.items.next() else { return true };
                match labeler.lock().label(item, &mut details) {
                    None if duplicates >= CLOCK_STRIDE && runner.is_interrupted() => return false,
                    None => duplicates += 1,
                    Some(item) => break item,
                }
            };
            runner.data().lock().append(&mut details);
            discard(runner.put(Ok(item)));
        }
        false
    }
}
