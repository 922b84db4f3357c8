//! The work that waits for one limit, and whose turn it is. There is no lock or clock here.
//!
//! Waiters form lines. Work that gets its workers in the same way shares a line: the single jobs of
//! a pool, or the items of a batch. Within a line the order is strict, and only the first is ever
//! woken. Between lines the order holds too, but a woken waiter that does not come in time lacks a
//! worker, or is paused. Its whole line is then passed until it does come, unless the limit is a
//! queue. So a release wakes one waiter, and nothing that cannot start holds up what can.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::allowance::{Allowance, Fits};
use crate::runtime::timers::Timers;
use crate::runtime::work::{Signal, Signaller};
use crate::tuning::{MAX_PASSES, TURN_TIME};

/// The level of work that has been passed too often. The levels below it are the priorities.
pub(super) const STARVED: u8 = 3;

/// The place of a waiter in the order of starts, which is the same under all of its limits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order {
    pub(super) level: Reverse<u8>,
    /// Follows the rank for the items of a ranked batch, and is `serial` otherwise.
    pub(super) rank: u64,
    /// Counts up as work becomes ready.
    pub(super) serial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LineId {
    /// An address that is the same for all work that shares the line.
    pub(crate) owner: usize,
    /// Whether a worker may be waiting for this work. It then passes work that waits for a release,
    /// which might have to come from that very worker.
    pub(crate) is_nested: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// It waits for this limit.
    Parked,
    /// It keeps its place here, and will try again without being woken by this limit.
    Elsewhere,
    Woken(Instant),
}

pub(super) struct Waiter {
    pub(super) cost: u64,
    pub(super) status: Status,
    /// Whether it has been told that it holds up another line.
    pub(super) blocks_others: bool,
    pub(super) wake: Signaller,
    /// Those of the waiter's pool, which runs for as long as it waits.
    pub(super) timers: Arc<Timers>,
}

/// Never empty, and all of one level.
struct Line {
    id: LineId,
    waiters: BTreeMap<Order, Waiter>,
    /// Starts of a higher level since the first waiter became the first.
    passes: u32,
}

impl Line {
    fn first(&self) -> (Order, &Waiter) {
        self.waiters.first_key_value().map(|(&order, w)| (order, w)).expect("it is never empty")
    }

    fn level(&self) -> u8 {
        self.first().0.level.0
    }

    /// Whether its work would get a worker before that of line `id` at `level`.
    fn outranks(&self, id: LineId, level: u8) -> bool {
        self.id == id && (level + 1..STARVED).contains(&self.level())
    }

    fn holds(&self, id: LineId, order: Order) -> bool {
        self.id == id && self.first().0.level == order.level
    }
}

#[derive(Default)]
pub(super) struct Waiters(Vec<Line>);

impl Waiters {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The highest level that waits.
    pub(super) fn top_level(&self) -> Option<u8> {
        self.0.iter().map(|line| line.level()).max()
    }

    pub(super) fn insert(&mut self, id: LineId, order: Order, waiter: Waiter) {
        match self.0.iter_mut().find(|line| line.holds(id, order)) {
            Some(line) => _ = line.waiters.insert(order, waiter),
            None => self.0.push(Line { id, waiters: [(order, waiter)].into(), passes: 0 }),
        }
    }

    pub(super) fn remove(&mut self, id: LineId, order: Order) {
        let Some(index) = self.0.iter().position(|line| line.holds(id, order)) else { return };
        let line = &mut self.0[index];
        if line.first().0 == order {
            line.passes = 0;
        }
        line.waiters.remove(&order);
        if line.waiters.is_empty() {
            self.0.swap_remove(index);
        }
    }

    pub(super) fn get_mut(&mut self, id: LineId, order: Order) -> Option<&mut Waiter> {
        self.0.iter_mut().find(|line| line.holds(id, order))?.waiters.get_mut(&order)
    }

    /// Whether this waiter is the first of a line that higher levels have passed too often.
    pub(super) fn is_starved(&self, id: LineId, order: Order) -> bool {
        self.0.iter().any(|l| l.id == id && l.passes >= MAX_PASSES && l.first().0 == order)
    }

    /// Whether no waiter of the same level is ahead.
    pub(super) fn leads_its_level(&self, order: Order) -> bool {
        self.0.iter().map(|line| line.first().0).all(|o| o.level != order.level || o >= order)
    }

    /// The line whose turn it is, as work that is nested, or is not, sees it.
    fn front(&self, allowance: &Allowance, is_nested: bool, now: Instant) -> Option<usize> {
        let is_late = |line: &Line| matches!(line.first().1.status, Status::Woken(at) if now >= at + TURN_TIME && !allowance.is_queue());
        let has_levels = self.0.iter().any(|line| line.level() != self.0[0].level());
        let is_present = |line: &Line| {
            let above = |other: &&Line| other.outranks(line.id, line.level());
            !(is_late(line) || (has_levels && self.0.iter().filter(above).any(is_late)))
        };
        let first_of = |only_nested: bool| {
            let lines = self.0.iter().enumerate().filter(|(_, line)| is_present(line));
            let lines = lines.filter(|(_, line)| line.id.is_nested || !only_nested);
            lines.min_by_key(|(_, line)| line.first().0).map(|(index, _)| index)
        };
        let front = first_of(false)?;
        let (_, waiter) = self.0[front].first();
        let is_stuck =
            waiter.status == Status::Elsewhere || allowance.fits(waiter.cost) == Fits::OnRelease;
        if is_nested && is_stuck && !allowance.is_queue() { first_of(true) } else { Some(front) }
    }

    /// Whether work at `order` in line `id` has to let another go first.
    pub(super) fn is_behind(
        &self,
        id: LineId,
        order: Order,
        allowance: &Allowance,
        now: Instant,
    ) -> bool {
        let front = self.front(allowance, id.is_nested, now).map(|index| &self.0[index]);
        let own =
            self.0.iter().filter(|line| line.holds(id, order) || line.outranks(id, order.level.0));
        front.into_iter().chain(own).any(|line| line.first().0 < order)
    }

    /// Notes a start at `level`, and wakes the lower work that has now been passed too often.
    pub(super) fn count_pass(&mut self, level: u8, mut wake: impl FnMut(Signaller)) {
        for line in self.0.iter_mut().filter(|line| line.level() < level) {
            line.passes += 1;
            if line.passes % MAX_PASSES == 0 && line.first().1.status == Status::Parked {
                wake(line.first().1.wake.clone());
            }
        }
    }

    /// Wakes the waiter whose turn it is, if it fits. Returns when to do this again at the latest.
    pub(super) fn wake_next(
        &mut self,
        allowance: &Allowance,
        now: Instant,
        mut wake: impl FnMut(Signaller),
    ) -> Option<(Instant, Arc<Timers>)> {
        let (has_others, is_queue) = (self.0.len() > 1, allowance.is_queue());
        let mut look_again = |is_nested: bool| {
            let front = self.front(allowance, is_nested, now)?;
            let waiter = self.0[front].waiters.values_mut().next()?;
            let fits = allowance.fits(waiter.cost);
            if (waiter.status, fits) == (Status::Parked, Fits::Now) {
                waiter.status = Status::Woken(now);
                wake(waiter.wake.clone());
            }
            // Nothing passes it, so its owner must not hold it back either.
            if let (Signal::Wake(index), false) = (waiter.wake.1, waiter.status == Status::Parked) {
                if has_others && is_queue && !std::mem::replace(&mut waiter.blocks_others, true) {
                    wake(Signaller(waiter.wake.0.clone(), Signal::Unblock(index)));
                }
            }
            let at = match (waiter.status, fits) {
                (Status::Woken(at), _) if has_others && !is_queue => at + TURN_TIME,
                (Status::Parked, Fits::At(at)) => at,
                _ => return None,
            };
            Some((at, Arc::clone(&waiter.timers)))
        };
        look_again(false).or_else(|| look_again(true))
    }

    /// Wakes the starved waiters that wait for this limit, so that they give up their other places.
    pub(super) fn wake_starved(&self, mut wake: impl FnMut(Signaller)) {
        let starved = self.0.iter().filter(|line| line.level() == STARVED);
        starved.flat_map(|line| line.waiters.values()).for_each(|waiter| wake(waiter.wake.clone()));
    }

    /// For a limit that is no longer a queue: forgets the work that only kept its place in it.
    pub(super) fn forget_queued(&mut self) {
        self.0.retain_mut(|line| {
            line.waiters
                .retain(|order, w| w.status != Status::Elsewhere || order.level.0 == STARVED);
            !line.waiters.is_empty()
        });
    }
}
