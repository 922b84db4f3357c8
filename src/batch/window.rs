//! How many items a batch may hold. There is no lock or clock here.
//!
//! The default keeps the workers busy: a few items for each, plus what the batch got through in the
//! last millisecond. It goes further only in a stall, and then only while memory allows.

mod memory;
#[cfg(test)]
mod tests;

use std::time::Instant;

use memory::MemoryBound;

use crate::tuning::{FLOW_SPAN, ITEMS_PER_WORKER, MAX_CHUNKS_PER_WORKER, STALL_STEPS};

pub(super) struct Window {
    /// The user's own bound, which replaces all else.
    fixed: Option<usize>,
    workers: usize,
    max_flow: usize,
    /// Items that have left the window.
    released: Flow,
    /// Items that have finished. In a stream that stalls, they stay in the window.
    finished: Flow,
    memory: MemoryBound,
}

impl Window {
    pub(super) fn new(
        fixed: Option<usize>,
        workers: usize,
        longest_chunk: usize,
        now: Instant,
    ) -> Self {
        let flow = Flow { since: now, current: 0, previous: None };
        let max_flow = workers * longest_chunk * MAX_CHUNKS_PER_WORKER;
        let memory =
            MemoryBound::new(|| memory_stats::memory_stats().map(|stats| stats.physical_mem));
        Self { fixed, workers, max_flow, released: flow, finished: flow, memory }
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.fixed.is_some()
    }

    pub(super) fn note_finished(&mut self, items: usize, now: Instant) {
        self.finished.add(items, now);
    }

    pub(super) fn note_released(&mut self, items: usize, now: Instant) {
        self.released.add(items, now);
    }

    /// The bound outside a stall.
    pub(super) fn size(&self, now: Instant) -> usize {
        let flow = || self.released.recent(now).min(self.max_flow);
        self.fixed.unwrap_or_else(|| ITEMS_PER_WORKER * self.workers + flow())
    }

    /// How many items may join the `held` ones.
    pub(super) fn room(&mut self, held: usize, is_stalled: bool, now: Instant) -> usize {
        let room = self.size(now).saturating_sub(held);
        if room > 0 {
            self.memory.end_stall();
        }
        if room > 0 || self.is_fixed() || !is_stalled {
            return room;
        }
        // Items that are parked at once are not in the flow, so the steps also grow with the stall.
        let step = self.workers + self.finished.recent(now).min(self.max_flow) + held / STALL_STEPS;
        self.memory.allowed(held, now).saturating_sub(held).min(step)
    }
}

/// Counts the items of the last [`FLOW_SPAN`].
#[derive(Clone, Copy)]
struct Flow {
    /// When the current span began.
    since: Instant,
    current: usize,
    /// `None` in the batch's first span.
    previous: Option<usize>,
}

impl Flow {
    fn at(self, now: Instant) -> Self {
        match now - self.since {
            age if age < FLOW_SPAN => self,
            age if age < 2 * FLOW_SPAN => {
                Self { since: self.since + FLOW_SPAN, current: 0, previous: Some(self.current) }
            }
            _ => Self { since: now, current: 0, previous: Some(0) },
        }
    }

    fn add(&mut self, items: usize, now: Instant) {
        *self = self.at(now);
        self.current = self.current.saturating_add(items);
    }

    fn recent(self, now: Instant) -> usize {
        let Self { since, current, previous } = self.at(now);
        let elapsed = (now - since).subsec_nanos() as f32 / FLOW_SPAN.subsec_nanos() as f32;
        match previous {
            Some(previous) => current.saturating_add((previous as f32 * (1.0 - elapsed)) as usize),
            // A batch that is younger than a span is taken to keep its pace.
            None => (current as f32 / elapsed.max(1e-3)) as usize,
        }
    }
}
