//! The source gives a batch its items, and numbers them.
//!
//! The workers read an input of known length for a collecting ending. Any other input may block, so
//! a thread of its own reads it, or the caller does. The jobs of a crawl add items too.

pub(crate) mod input;
pub(crate) mod labeler;
pub(crate) mod ranks;

use std::convert::Infallible;
use std::ops::Range;
use std::time::Instant;

use input::{End, Method, Published, Read, ReadItems, ReadResult, SendInput};

use super::buffer::{self, Monitor, Outputs, Recycler, Slots, Vacant};
use super::context::Context;
use super::item::Arrivals;
use crate::tuning::MAX_LISTED_UNREAD;

pub(crate) type BoxedInput<'a, X, T, E> = Box<dyn SendInput<'a, X, T, E> + 'a>;

/// Leave to read, with the input if a worker is to do that.
pub(super) type Permit<'a, X, T, E> = (Read<'a, X, T, E>, Option<BoxedInput<'a, X, T, E>>);

type ReadMonitor<'a, X, T, E> = Monitor<(), X, Infallible, Published<'a, T, E>>;

/// How a batch reads its input.
pub(crate) struct SourceSpec<'a, X, T, E> {
    /// The input, if workers read it. Otherwise a thread must call [`read_all`](super::reader::read_all).
    pub(crate) shared: Option<BoxedInput<'a, X, T, E>>,
    pub(crate) may_block: bool,
    /// The exact number of items, as far as the input can be trusted.
    pub(crate) length: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Open,
    Ended,
    /// The batch stopped first, and one last outcome is still to stand for the rest.
    OwesMarker,
    Abandoned,
}

pub(super) struct Source<'a, X, T, E> {
    /// Absent while a worker reads it.
    shared: Option<BoxedInput<'a, X, T, E>>,
    is_shared: bool,
    may_block: bool,
    status: Status,
    /// How many items the input has left, until it proves that wrong.
    unread: Option<usize>,
    numbered: usize,
    read_start: Option<Instant>,
    /// The streaming read under way, and whether it has been told to end after its current item.
    stream: Option<(ReadMonitor<'a, X, T, E>, bool)>,
    /// What the last streaming read did not use of its buffer.
    spare: Option<Slots<X, Infallible>>,
    /// For the workers' reads.
    buffers: Recycler<X>,
}

impl<'a, X, T, E> Source<'a, X, T, E> {
    /// So many `workers` each read up to `longest` items at a time.
    pub(super) fn new(spec: SourceSpec<'a, X, T, E>, workers: usize, longest: usize) -> Self {
        let SourceSpec { shared, may_block, length } = spec;
        let full_reads = length.filter(|_| !may_block).map_or(0, |length| length / longest);
        Self {
            is_shared: shared.is_some(),
            shared,
            may_block,
            status: Status::Open,
            unread: length,
            numbered: 0,
            read_start: None,
            stream: None,
            spare: None,
            buffers: Recycler::new(full_reads.min(2 * workers), longest),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.status == Status::Open
    }

    pub(super) fn may_block(&self) -> bool {
        self.may_block
    }

    /// Whether a worker could take the input now.
    pub(super) fn is_available(&self) -> bool {
        self.shared.is_some()
    }

    /// When the read under way began, and whether a worker does it.
    pub(super) fn current_read(&self) -> Option<(Instant, bool)> {
        self.read_start.map(|start| (start, self.is_shared))
    }

    /// How many items have an index.
    pub(super) fn numbered(&self) -> usize {
        self.numbered
    }

    /// How many items are still to be read, if that is known.
    pub(super) fn unread(&self) -> Option<usize> {
        self.unread
    }

    pub(super) fn total(&self) -> Option<usize> {
        self.unread.map(|unread| self.numbered.saturating_add(unread))
    }

    /// Whether only a crawl's running jobs could bring another outcome than those of the items so far.
    pub(super) fn is_complete(&self) -> bool {
        matches!(self.status, Status::Ended | Status::Abandoned)
    }

    /// Gives `count` items their indices.
    pub(super) fn number(&mut self, count: usize, were_read: bool) -> Range<usize> {
        if were_read {
            self.unread = self.unread.and_then(|unread| unread.checked_sub(count));
        }
        self.numbered += count;
        self.numbered - count..self.numbered
    }

    /// Starts a read of up to `most` items. A worker also gets the input.
    pub(super) fn begin_read(
        &mut self,
        context: &Context,
        most: usize,
        start: Instant,
    ) -> Permit<'a, X, T, E> {
        self.read_start = Some(start);
        let method = if self.is_shared && !self.may_block {
            // One more than is left, to see the end.
            let most = most.min(self.unread.map_or(most, |unread| unread.saturating_add(1)));
            let worker = context.pool.id().worker();
            Method::Bulk(most, worker.map(|worker| self.buffers.take(worker)).unwrap_or_default())
        } else {
            let spare = self.spare.take().filter(|spare| spare.len() >= most.div_ceil(4));
            let mut spare = spare.unwrap_or_else(|| Slots::Values(Vacant::new(most)));
            let slots = spare.split_front(most.min(spare.len()));
            let (reads, fence) = (vec![(); slots.len()].into(), context.fence_for(slots.len()));
            let (runner, monitor) = buffer::start(reads, slots, fence, Published::default());
            (self.stream, self.spare) = (Some((monitor, false)), Some(spare));
            Method::Streaming(runner)
        };
        (Read { start, method }, self.shared.take())
    }

    /// The items that a streaming read has published. With `or_next`, if there are none, the reader
    /// will come back with its next one.
    pub(super) fn take_published(&mut self, or_next: bool) -> Option<Arrivals<'a, X, T, E>> {
        let (monitor, is_interrupted) = self.stream.as_mut()?;
        let outputs = monitor.take_outputs().or_else(|| {
            (or_next && !std::mem::replace(is_interrupted, true)).then_some(())?;
            keep_larger(&mut self.spare, monitor.interrupt());
            monitor.take_outputs()
        });
        let (_, Outputs::Values(values)) = outputs? else {
            unreachable!("the slots are for values")
        };
        let mut details = monitor.data().lock();
        let count = values.len().min(details.len());
        Some(Arrivals { values, details: details.drain(..count).collect() })
    }

    /// Ends a read. A worker gives the `input` back, unless that has ended.
    pub(super) fn end_read(
        &mut self,
        ReadResult { items, end }: ReadResult<'a, X, T, E>,
        input: Option<BoxedInput<'a, X, T, E>>,
        context: &Context,
    ) -> (Option<Arrivals<'a, X, T, E>>, End) {
        (self.read_start, self.shared) = (None, input);
        let arrivals = match items {
            ReadItems::Bulk(arrivals) => {
                let worker = context.pool.id().worker().filter(|_| self.shared.is_some());
                worker.into_iter().for_each(|worker| self.buffers.watch(worker, &arrivals.values));
                Some(arrivals)
            }
            ReadItems::Streaming(runner) => {
                let arrivals = self.take_published(false);
                let (monitor, _) = self.stream.take().expect("a streaming read has a monitor");
                keep_larger(&mut self.spare, monitor.finish(runner).1);
                arrivals
            }
        };
        (arrivals, end)
    }

    pub(super) fn end(&mut self) {
        (self.status, self.unread, self.spare) = (Status::Ended, Some(0), None);
        self.buffers = Recycler::default();
    }

    /// Reads nothing more. Returns the indices of the unread items, if they get an outcome each.
    pub(super) fn abandon(&mut self) -> Range<usize> {
        let listed = self.unread.filter(|&unread| unread <= MAX_LISTED_UNREAD);
        self.status = if listed.is_some() { Status::Abandoned } else { Status::OwesMarker };
        self.number(listed.unwrap_or(0), true)
    }

    /// The index of the outcome that stands for the unread input, if one is owed. Ask for it once
    /// no other can follow.
    pub(super) fn take_marker(&mut self) -> Option<usize> {
        self.owes_marker().then(|| {
            self.status = Status::Abandoned;
            self.number(1, true).start
        })
    }

    pub(super) fn owes_marker(&self) -> bool {
        self.status == Status::OwesMarker
    }

    /// The workers' input, once it is of no more use.
    pub(super) fn take_unused_input(&mut self) -> Option<BoxedInput<'a, X, T, E>> {
        self.shared.take_if(|_| self.status != Status::Open)
    }
}

fn keep_larger<X>(
    spare: &mut Option<Slots<X, Infallible>>,
    unused: buffer::Unstarted<(), X, Infallible>,
) {
    *spare = spare.take().into_iter().chain(unused.map(|(.., slots)| slots)).max_by_key(Slots::len);
}
