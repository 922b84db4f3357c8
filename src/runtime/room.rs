//! Back-pressure: the count of single jobs that wait for their first start.
//!
//! Producers and workers each write their own cache line, and both counters only grow.

use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::primitive::event::Event;
use crate::primitive::sync::{
    Acquire, AtomicU64, NAP, Relaxed, Release, SeqCst, after, earliest, fence, is_past,
};

pub(crate) struct Room {
    capacity: u64,
    door: CachePadded<Door>,
    exit: CachePadded<Exit>,
    freed: Event,
}

struct Door {
    entered: AtomicU64,
    /// A value that `left + capacity` has had. Spares producers a look at the workers' line.
    limit: AtomicU64,
}

struct Exit {
    left: AtomicU64,
    /// The value of `left` at which a blocked producer wants to be woken.
    wake_at: AtomicU64,
}

impl Room {
    pub(super) fn new(capacity: usize) -> Self {
        let capacity = capacity as u64;
        let door = Door { entered: AtomicU64::new(0), limit: AtomicU64::new(capacity) };
        let exit = Exit { left: AtomicU64::new(0), wake_at: AtomicU64::new(u64::MAX) };
        Self { capacity, door: door.into(), exit: exit.into(), freed: Event::default() }
    }

    #[inline]
    pub(crate) fn try_enter(&self) -> bool {
        let Door { entered, limit } = &*self.door;
        let fits = |count: u64| {
            count < limit.load(Relaxed) || {
                let fresh = self.exit.left.load(Relaxed) + self.capacity;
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
        let mut goal = (self.capacity.div_ceil(2), earliest(deadline, after(NAP)));
        while !self.try_enter() {
            if give_up() || is_past(deadline) {
                return self.force_enter();
            }
            let (places, until) = std::mem::replace(&mut goal, (1, deadline));
            let wanted = (self.entered() + places).saturating_sub(self.capacity);
            self.freed.wait(until, || {
                // Pairs with the fence in `leave`. Every wake-up clears the request, so renew it.
                self.exit.wake_at.fetch_min(wanted, Relaxed);
                fence(SeqCst);
                self.exit.left.load(Relaxed) >= wanted || give_up()
            });
        }
    }

    #[inline]
    pub(crate) fn leave(&self) {
        let left = self.exit.left.fetch_add(1, Release) + 1;
        fence(SeqCst);
        if left >= self.exit.wake_at.load(Relaxed) {
            self.exit.wake_at.swap(u64::MAX, Relaxed);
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
        let left = self.exit.left.load(Acquire);
        (self.entered() - left) as usize
    }
}
