//! Back-pressure: the count of single jobs that wait for their first start.
//!
//! It is the difference of two counts that only grow, so producers and workers share no cache line
//! until the room is full. A blocked producer posts its wish, fences and counts; a job that leaves
//! counts itself, fences and looks for a wish. So one of them sees the other.

use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::tally::Counter;
use crate::primitive::event::Event;
use crate::primitive::sync::{AtomicU64, NAP, Relaxed, SeqCst, after, earliest, fence, is_past};

const NO_WISH: u64 = u64::MAX;
/// Adding up the workers' counts is dear, so a wish for many places is checked only now and then.
const MAX_STRIDE: u64 = 64;

pub(crate) struct Room {
    capacity: u64,
    stride_mask: u64,
    door: CachePadded<Door>,
    left: Counter,
    wishes: CachePadded<Wishes>,
    freed: Event,
}

struct Door {
    entered: AtomicU64,
    /// A value that `left + capacity` has had.
    limit: AtomicU64,
}

/// The values of `left` at which a blocked producer wants to be woken.
struct Wishes {
    /// Exactly then.
    urgent: AtomicU64,
    /// Then or a little later. That producer also looks again by itself.
    patient: AtomicU64,
}

impl Room {
    pub(super) fn new(workers: usize, capacity: usize) -> Self {
        let capacity = capacity as u64;
        let door = Door { entered: AtomicU64::new(0), limit: AtomicU64::new(capacity) };
        let wishes = Wishes { urgent: AtomicU64::new(NO_WISH), patient: AtomicU64::new(NO_WISH) };
        let (left, freed) = (Counter::new(workers), Event::default());
        let stride_mask = MAX_STRIDE.min(capacity / 8 / workers as u64).next_power_of_two() - 1;
        Self { capacity, stride_mask, door: door.into(), left, wishes: wishes.into(), freed }
    }

    #[inline]
    pub(crate) fn try_enter(&self) -> bool {
        let Door { entered, limit } = &*self.door;
        let fits = |count: u64| {
            count < limit.load(Relaxed) || {
                let fresh = self.left.sum() + self.capacity;
                limit.store(fresh, Relaxed);
                count < fresh
            }
        };
        entered.fetch_update(Relaxed, Relaxed, |count| fits(count).then_some(count + 1)).is_ok()
    }

    /// Enters even if the room is full.
    pub(crate) fn force_enter(&self) {
        self.door.entered.fetch_add(1, Relaxed);
    }

    /// Blocks until there is room. At `deadline`, or once `give_up` holds and someone has called
    /// [`interrupt`](Self::interrupt), it enters anyway: that job is about to settle.
    pub(crate) fn enter(&self, deadline: Option<Instant>, give_up: impl Fn() -> bool) {
        // A wake-up costs as much as a hundred tiny jobs, so first wait briefly for many places.
        let Wishes { urgent, patient } = &*self.wishes;
        let mut goal = (patient, self.capacity.div_ceil(2), earliest(deadline, after(NAP)));
        while !self.try_enter() {
            if give_up() || is_past(deadline) {
                return self.force_enter();
            }
            let (wish, places, until) = std::mem::replace(&mut goal, (urgent, 1, deadline));
            let wanted = (self.entered() + places).saturating_sub(self.capacity);
            self.freed.wait(until, || {
                wish.fetch_min(wanted, Relaxed); // Every wake-up clears it.
                fence(SeqCst);
                self.left.sum() >= wanted || give_up()
            });
        }
    }

    #[inline]
    pub(super) fn leave(&self, worker: Option<usize>) {
        let own = self.left.add(worker, 1);
        fence(SeqCst);
        self.grant(&self.wishes.urgent);
        if own & self.stride_mask == 0 {
            self.grant(&self.wishes.patient);
        }
    }

    #[inline]
    fn grant(&self, wish: &AtomicU64) {
        let wanted = wish.load(Relaxed);
        if wanted != NO_WISH && self.left.sum() >= wanted {
            wish.swap(NO_WISH, Relaxed);
            self.interrupt();
        }
    }

    /// Makes blocked producers look again.
    pub(crate) fn interrupt(&self) {
        self.freed.notify();
    }

    /// How many single jobs the pool has ever accepted.
    pub(super) fn entered(&self) -> u64 {
        self.door.entered.load(Relaxed)
    }

    pub(super) fn waiting(&self) -> usize {
        let left = self.left.sum();
        (self.entered() - left) as usize
    }
}
