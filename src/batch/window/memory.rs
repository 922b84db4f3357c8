//! How far a batch may go in a stall, judged by the resident memory of the process.
//!
//! Only growth while a stall advances counts as the batch's own. Freed memory mostly stays resident, so the
//! count is kept from one stall to the next: once it has reached the bound, the batch stays below
//! the number of items that it held then, and reuses that memory. Its items may become small, or the
//! growth may have been another thread's, so at ever longer intervals it tries going further.

use std::time::{Duration, Instant};

use crate::primitive::sync::later;
use crate::tuning::{
    FIRST_MEMORY_PROBE, MEMORY_NOISE, MEMORY_READ_INTERVAL, STALL_BYTES, STALL_ITEMS,
    UNMEASURED_STALL_ITEMS,
};

pub(super) struct MemoryBound {
    read: fn() -> Option<usize>,
    /// When memory was last read, and the bytes if the system told them.
    reading: Option<(Instant, Option<usize>)>,
    /// Whether the stall has lasted since that reading.
    in_stall: bool,
    /// Whether the batch has been let go further since that reading.
    has_advanced: bool,
    grown: usize,
    cap: Option<Cap>,
}

/// What applies since the bound was reached.
#[derive(Clone, Copy)]
struct Cap {
    items: usize,
    /// The most that the process has grown.
    peak: usize,
    lifts_at: Instant,
    interval: Duration,
}

impl MemoryBound {
    pub(super) fn new(read: fn() -> Option<usize>) -> Self {
        Self { read, reading: None, in_stall: false, has_advanced: false, grown: 0, cap: None }
    }

    pub(super) fn end_stall(&mut self) {
        self.in_stall = false;
    }

    /// The most items that a batch in a stall may hold, which now holds `held`.
    pub(super) fn allowed(&mut self, held: usize, now: Instant) -> usize {
        if self.reading.is_none_or(|(at, _)| now - at >= MEMORY_READ_INTERVAL) {
            self.measure(held, now);
        }
        let allowed = match (self.reading, self.cap) {
            (Some((_, None)), _) => UNMEASURED_STALL_ITEMS,
            (_, Some(cap)) if now < cap.lifts_at => cap.items,
            _ => STALL_ITEMS,
        };
        self.has_advanced |= held < allowed;
        allowed
    }

    fn measure(&mut self, held: usize, now: Instant) {
        let (bytes, was_stalled) = ((self.read)(), std::mem::replace(&mut self.in_stall, true));
        let is_own = std::mem::take(&mut self.has_advanced) && was_stalled;
        let before = self.reading.replace((now, bytes)).and_then(|(_, bytes)| bytes);
        let Some((before, bytes)) = before.zip(bytes) else { return };
        if is_own || bytes < before {
            self.grown = (self.grown + bytes).saturating_sub(before);
        }
        let ceiling = self.cap.map_or(STALL_BYTES, |cap| cap.peak + MEMORY_NOISE);
        if self.grown >= ceiling {
            let interval = match self.cap {
                Some(cap) if now < cap.lifts_at => cap.interval,
                Some(cap) => cap.interval.saturating_mul(2),
                None => FIRST_MEMORY_PROBE,
            };
            let (items, lifts_at) = ((held - held / 4).min(STALL_ITEMS), later(now, interval));
            self.cap = Some(Cap { items, peak: self.grown, lifts_at, interval });
        } else if self.grown < STALL_BYTES / 2 {
            self.cap = None;
        }
    }
}
