//! Back-pressure: the count of single jobs of one priority that wait to start.
//!
//! It is the difference of two counts that only grow, so producers and workers share no cache line
//! until the queue is full. A blocked producer posts a wake threshold, fences and counts; a job that
//! leaves counts itself, fences and looks at the threshold. So one of them sees the other.

use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::counter::Counters;
use super::current;
use super::wait::wait_until;
use super::work::{Help, Work};
use crate::primitive::event::Event;
use crate::primitive::sync::{AtomicU64, Relaxed, SeqCst, earliest, fence, is_past, poll_deadline};
use crate::tuning::CAPACITY_CHECK_STRIDE;

const NO_THRESHOLD: u64 = u64::MAX;

pub(crate) struct Capacity {
    places: u64,
    stride_mask: u64,
    producers: CachePadded<Producers>,
    left: Counters<1>,
    thresholds: CachePadded<Thresholds>,
    freed: Event,
}

struct Producers {
    entered: AtomicU64,
    /// A value that `left + places` has had.
    limit: AtomicU64,
}

/// The values of `left` at which a blocked producer wants to be woken.
struct Thresholds {
    exact: AtomicU64,
    /// Then or a little later. That producer also looks again by itself.
    rough: AtomicU64,
}

impl Capacity {
    pub(super) fn new(workers: usize, places: usize) -> Self {
        let places = places as u64;
        let [entered, limit, exact, rough] =
            [0, places, NO_THRESHOLD, NO_THRESHOLD].map(AtomicU64::new);
        let stride = CAPACITY_CHECK_STRIDE.min(places / 8 / workers as u64);
        Self {
            places,
            stride_mask: stride.next_power_of_two() - 1,
            producers: Producers { entered, limit }.into(),
            left: Counters::new(workers),
            thresholds: Thresholds { exact, rough }.into(),
            freed: Event::default(),
        }
    }

    #[inline]
    pub(crate) fn try_enter(&self) -> bool {
        let Producers { entered, limit } = &*self.producers;
        let fits = |count: u64| {
            count < limit.load(Relaxed) || {
                let fresh = self.left.sum(0) + self.places;
                limit.store(fresh, Relaxed);
                count < fresh
            }
        };
        entered.fetch_update(Relaxed, Relaxed, |count| fits(count).then_some(count + 1)).is_ok()
    }

    /// Takes a place even if the queue is full.
    pub(crate) fn force_enter(&self) {
        self.producers.entered.fetch_add(1, Relaxed);
    }

    /// Blocks until there is a place. At `deadline`, or once `give_up` holds and someone has called
    /// [`interrupt`](Self::interrupt), it takes one anyway. `blocked` stands for this wait in the
    /// wait-for graph.
    pub(crate) fn enter(
        &self,
        blocked: &Arc<dyn Work>,
        deadline: Option<Instant>,
        give_up: impl Fn() -> bool,
    ) {
        // A wake-up costs as much as a hundred tiny jobs, so first wait briefly for many places.
        let Thresholds { exact, rough } = &*self.thresholds;
        let mut goal = (rough, self.places.div_ceil(2), earliest(deadline, poll_deadline()));
        while !self.try_enter() {
            if give_up() || is_past(deadline) {
                return self.force_enter();
            }
            let (threshold, places, until) = std::mem::replace(&mut goal, (exact, 1, deadline));
            let wanted = (self.entered() + places).saturating_sub(self.places);
            let is_ready = || {
                threshold.fetch_min(wanted, Relaxed); // Every wake-up clears it.
                fence(SeqCst);
                self.left.sum(0) >= wanted || give_up()
            };
            if current::is_nested() {
                let poll = || is_ready().then_some(());
                wait_until(|| Arc::clone(blocked), &self.freed, until, Help::LastResort, poll);
            } else {
                // It sleeps at once: a producer that yields loses its core for a whole time slice.
                self.freed.wait(until, is_ready);
            }
        }
    }

    #[inline]
    pub(super) fn leave(&self, worker: Option<usize>) {
        let own = self.left.add(worker, 0, 1);
        fence(SeqCst);
        self.wake_at(&self.thresholds.exact);
        if own & self.stride_mask == 0 {
            self.wake_at(&self.thresholds.rough);
        }
    }

    #[inline]
    fn wake_at(&self, threshold: &AtomicU64) {
        let wanted = threshold.load(Relaxed);
        if wanted != NO_THRESHOLD && self.left.sum(0) >= wanted {
            threshold.swap(NO_THRESHOLD, Relaxed);
            self.interrupt();
        }
    }

    /// Makes blocked producers look again.
    pub(crate) fn interrupt(&self) {
        self.freed.notify();
    }

    /// How many places have ever been taken.
    pub(super) fn entered(&self) -> u64 {
        self.producers.entered.load(Relaxed)
    }

    pub(super) fn waiting(&self) -> usize {
        let left = self.left.sum(0);
        (self.entered() - left) as usize
    }
}
