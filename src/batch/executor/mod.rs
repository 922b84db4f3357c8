//! The executor keeps track of the chunks that are running, and decides how long the next one is.
//!
//! A chunk is *long* while it may hold more than its current item. Stealing, stopping, pausing, a
//! timeout and a waiting consumer all do the same to it: they interrupt it.

pub(crate) mod item_loop;
pub(crate) mod job;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use slab::Slab;

use super::buffer::{self, Monitor, Outputs, Runner, Slots, Stopped, Unstarted};
use super::context::Context;
use super::item::{Arrivals, DetailList, Items, Tag, Tags};
use super::sink::Goal;
use crate::primitive::sync::{AcqRel, Acquire, AtomicBool, AtomicU64, Mutex, Relaxed};
use crate::tuning::{CHUNK_GROWTH, CHUNK_TIME, OVERDUE, POLL_INTERVAL, STEAL_TIME};

/// Values of [`ChunkData::attempt`] other than a start time.
const BETWEEN_ATTEMPTS: u64 = u64::MAX;
const CUT_OFF: u64 = u64::MAX - 1;

/// What a chunk's worker tells the executor, besides the outcomes.
pub(crate) struct ChunkData<'a, X, T, E> {
    /// Under a time limit: when the current attempt began, in nanoseconds since the batch did. The
    /// worker and the collector each try to replace it, and so agree on who reports the item.
    attempt: AtomicU64,
    has_failures: AtomicBool,
    /// What a crawl's items have found, before their outcomes are published.
    found: Mutex<(Vec<X>, DetailList<'a, T, E>)>,
}

/// A chunk, as its worker gets it.
pub(crate) struct Assignment<'a, X, T, E> {
    key: usize,
    runner: Runner<X, T, E, ChunkData<'a, X, T, E>>,
    tags: Tags<'a, T, E>,
    start: Instant,
    watched: Option<Goal>,
}

/// A chunk, as its worker gives it back.
pub(crate) struct Completion<'a, X, T, E> {
    pub(super) key: usize,
    pub(super) runner: Stopped<X, T, E, ChunkData<'a, X, T, E>>,
    pub(super) exit: item_loop::Exit<'a, X, T, E>,
}

/// What a chunk has finished since it was last asked.
pub(super) struct Finished<'a, X, T, E> {
    pub(super) found: Option<Arrivals<'a, X, T, E>>,
    pub(super) outputs: Option<(Tags<'a, T, E>, Outputs<T, E>)>,
    pub(super) has_failures: bool,
}

struct Running<'a, X, T, E> {
    monitor: Monitor<X, T, E, ChunkData<'a, X, T, E>>,
    tags: Tags<'a, T, E>,
    start: Instant,
    len: usize,
    /// Its current item has been reported as timed out. It keeps its worker and limits all the same.
    is_cut_off: bool,
    /// The index of its last item, if the window must not stop that should it come back unstarted.
    needed: Option<usize>,
}

/// The slot of the item that a worker left without an output, and the items that never started.
type Leftovers<'a, X, T, E> = (Option<Slots<T, E>>, Option<Items<'a, X, T, E>>);

/// What the collector finds when it looks at a chunk's attempt.
pub(super) enum Expiry {
    /// Look again then, if ever.
    NotBefore(Option<Instant>),
    /// The attempt with this stamp is out of time, and is to be reported at that time, if ever.
    Expired(u64, Option<Instant>),
}

pub(super) struct Executor<'a, X, T, E> {
    chunks: Slab<Running<'a, X, T, E>>,
    /// The keys of the long chunks, oldest first.
    long: VecDeque<usize>,
    /// The items with which those began.
    in_long: usize,
    cut_off: usize,
    /// How many items take about [`CHUNK_TIME`].
    chunk_len: usize,
    longest: usize,
}

impl<'a, X, T, E> Executor<'a, X, T, E> {
    pub(super) fn new(longest: usize) -> Self {
        Self {
            chunks: Slab::new(),
            long: VecDeque::new(),
            in_long: 0,
            cut_off: 0,
            chunk_len: 1,
            longest,
        }
    }

    pub(super) fn longest(&self) -> usize {
        self.longest
    }

    pub(super) fn chunk_len(&self) -> usize {
        self.chunk_len
    }

    /// The length of the next chunk. What is `left` and what the long chunks had is shared among the
    /// `workers`, though not in parts that take less time than the lock.
    pub(super) fn next_len(&self, left: usize, workers: usize) -> usize {
        let share = left.saturating_add(self.in_long).div_ceil(workers.max(1));
        let share = share.min(left.div_ceil(workers.saturating_sub(self.long.len()).max(1)));
        share.max(self.chunk_len / CHUNK_GROWTH).clamp(1, self.chunk_len)
    }

    /// Chunks whose current item has no outcome yet.
    pub(super) fn running(&self) -> usize {
        self.chunks.len() - self.cut_off
    }

    /// Workers that are still inside an attempt that was reported as timed out.
    pub(super) fn cut_off(&self) -> usize {
        self.cut_off
    }

    pub(super) fn keys(&self) -> Vec<usize> {
        self.chunks.iter().filter(|(_, chunk)| !chunk.is_cut_off).map(|(key, _)| key).collect()
    }

    pub(super) fn long_keys(&self) -> Vec<usize> {
        self.long.iter().copied().collect()
    }

    pub(super) fn has_long(&self) -> bool {
        !self.long.is_empty()
    }

    pub(super) fn unstarted(&self) -> usize {
        self.long.iter().map(|&key| self.chunks[key].monitor.unstarted()).sum()
    }

    /// The oldest long chunk, if it has met slow items.
    pub(super) fn overdue(&self, now: Instant) -> Option<usize> {
        self.long.front().copied().filter(|&key| now - self.chunks[key].start >= OVERDUE)
    }

    /// The oldest long chunk, unless at its pace it would end before its items could be stolen.
    pub(super) fn victim(&self, now: Instant) -> Option<usize> {
        let key = *self.long.front()?;
        let Running { monitor, start, len, .. } = &self.chunks[key];
        let (age, left) = (now - *start, monitor.unstarted());
        let ends_soon = age < OVERDUE && age * (left as u32 + 1) < STEAL_TIME * (len - left) as u32;
        (!ends_soon).then_some(key)
    }

    pub(super) fn start(
        &mut self,
        Items { values, slots, tags }: Items<'a, X, T, E>,
        watched: Option<Goal>,
        context: &Context,
        start: Instant,
    ) -> Assignment<'a, X, T, E> {
        let (len, (has_failures, found)) = (values.len(), Default::default());
        let data = ChunkData { attempt: AtomicU64::new(BETWEEN_ATTEMPTS), has_failures, found };
        let (runner, monitor) = buffer::start(values, slots, context.fence_for(len), data);
        let key = self.chunks.insert(Running {
            monitor,
            tags: tags.skip(0),
            start,
            len,
            is_cut_off: false,
            needed: None,
        });
        if len > 1 {
            self.long.push_back(key);
            self.in_long += len;
        }
        Assignment { key, runner, tags, start, watched }
    }

    pub(super) fn take_finished(&mut self, key: usize) -> Finished<'a, X, T, E> {
        let Running { monitor, tags, .. } = &mut self.chunks[key];
        let outputs = monitor.take_outputs().map(|(from, outputs)| (tags.skip(from), outputs));
        let (values, details) = std::mem::take(&mut *monitor.data().found.lock());
        let found = (!values.is_empty()).then(|| Arrivals { values: values.into(), details });
        Finished { found, outputs, has_failures: monitor.data().has_failures.load(Relaxed) }
    }

    fn unlist(&mut self, key: usize) -> bool {
        let Some(position) = self.long.iter().position(|&long| long == key) else { return false };
        self.long.remove(position);
        self.in_long -= self.chunks[key].len;
        true
    }

    /// Leaves a chunk nothing but its current item. Its worker comes back to the lock after that.
    pub(super) fn interrupt(&mut self, key: usize) -> Option<Items<'a, X, T, E>> {
        self.unlist(key).then_some(())?;
        let Running { monitor, tags, .. } = &mut self.chunks[key];
        with_tags(monitor.interrupt(), tags)
    }

    /// Notes that the item at `index` is needed, if an interrupted chunk still has it.
    pub(super) fn note_needed(&mut self, index: usize) {
        for (_, Running { monitor, tags, needed, .. }) in &mut self.chunks {
            if tags.get(monitor.last()).index == index {
                *needed = Some(index);
            }
        }
    }

    pub(super) fn needed(&self, key: usize) -> Option<usize> {
        self.chunks[key].needed
    }

    /// Ends a chunk whose outputs have been taken.
    pub(super) fn finish(
        &mut self,
        key: usize,
        runner: Stopped<X, T, E, ChunkData<'a, X, T, E>>,
        now: Instant,
    ) -> Leftovers<'a, X, T, E> {
        self.unlist(key);
        let Running { monitor, tags, start, len, is_cut_off, .. } = self.chunks.remove(key);
        self.cut_off -= usize::from(is_cut_off);
        let done = monitor.done().clamp(1, len);
        let fitting =
            done as f32 * CHUNK_TIME.div_duration_f32((now - start).max(Duration::from_nanos(1)));
        // A short chunk's time is mostly overhead, so it cannot show that items have become slower.
        let floor =
            if now - start < STEAL_TIME { self.chunk_len.min(done * CHUNK_GROWTH) } else { 1 };
        self.chunk_len = (fitting as usize).min(done * CHUNK_GROWTH).clamp(floor, self.longest);
        let (slot, unstarted) = monitor.finish(runner);
        (slot, with_tags(unstarted, &tags))
    }

    pub(super) fn expiry(&self, key: usize, context: &Context, now: Instant) -> Expiry {
        let (Running { monitor, tags, .. }, timing) = (&self.chunks[key], &context.options.timing);
        let stamp = monitor.data().attempt.load(Acquire);
        if stamp == BETWEEN_ATTEMPTS {
            return Expiry::NotBefore(timing.expiry(now).map(|at| at.max(now + POLL_INTERVAL)));
        }
        match timing.expiry(context.born + Duration::from_nanos(stamp)) {
            // All items of a chunk are on the same attempt.
            Some(at) if at <= now => {
                Expiry::Expired(stamp, timing.cutoff(Some(at), tags.get(0).attempts + 1))
            }
            at => Expiry::NotBefore(at),
        }
    }

    /// Claims the report of the attempt with `stamp`, unless its worker has been quicker.
    pub(super) fn try_cut_off(&mut self, key: usize, stamp: u64) -> bool {
        let chunk = &mut self.chunks[key];
        let attempt = &chunk.monitor.data().attempt;
        chunk.is_cut_off = attempt.compare_exchange(stamp, CUT_OFF, AcqRel, Acquire).is_ok();
        self.cut_off += usize::from(chunk.is_cut_off);
        chunk.is_cut_off
    }

    /// The item that a chunk is at, once its finished ones have been taken.
    pub(super) fn current(&self, key: usize) -> Option<Tag<'a, T, E>> {
        let Running { monitor, tags, .. } = &self.chunks[key];
        monitor.outstanding().map(|offset| tags.get(offset).into_owned())
    }
}

fn with_tags<'a, X, T, E>(
    unstarted: Unstarted<X, T, E>,
    tags: &Tags<'a, T, E>,
) -> Option<Items<'a, X, T, E>> {
    unstarted.map(|(from, values, slots)| Items { values, slots, tags: tags.skip(from) })
}
