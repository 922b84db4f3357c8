//! What one job or item needs in order to start, and what it has.

use std::cell::Cell;
use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use smallvec::SmallVec;

use super::allowance::Fits;
pub(crate) use super::allowance::{Allowance, Feedback};
use super::keys::LimitRef;
use super::shared::{Locked, Wakeups};
pub(crate) use super::waiters::LineId;
use super::waiters::{Order, STARVED, Status, Waiter};
use crate::primitive::sync::now;
use crate::runtime::timers::{Action, Timer, Timers};
use crate::runtime::work::Signaller;
use crate::tuning::MAX_PASSES;
use crate::value::Priority;

/// Reserves `count` numbers in the order in which work becomes ready, and returns the first.
pub(crate) fn serials(count: usize) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(count as u64, Relaxed)
}

/// The addresses of some limits.
pub(crate) type LimitSet = SmallVec<[usize; 1]>;

/// Where a ticket's owner waits, and how it is woken.
pub(crate) struct Owner<'o> {
    pub(crate) line: LineId,
    pub(crate) timers: &'o Arc<Timers>,
    pub(crate) wake: &'o dyn Fn() -> Signaller,
}

/// Why an attempt may not start yet. The owner is woken when it should try again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Refusal {
    /// The limit is one that all of the owner's items need.
    pub(crate) is_common: bool,
}

/// Dropping it gives back all that it has, and wakes others. So drop it with no lock held.
#[derive(Default)]
pub(crate) struct Ticket<'a> {
    /// In the order of their limits' addresses.
    claims: SmallVec<[Claim<'a>; 1]>,
    priority: Priority,
    is_adaptive: bool,
    /// `Order::rank` and `Order::serial`, once the work has a place in the order.
    place: Option<(u64, u64)>,
    waiting: Option<Box<Waiting>>,
    /// What the limits have not heard yet.
    news: Feedback,
}

/// What only a ticket that had to wait has.
#[derive(Default)]
struct Waiting {
    /// Where it is listed, under those of its limits that say so.
    listing: Option<(LineId, Order)>,
    refusals: u32,
    not_before: Option<Timer>,
}

/// The need of one limit.
struct Claim<'a> {
    limit: LimitRef<'a>,
    cost: u64,
    is_common: bool,
    is_listed: Cell<bool>,
    /// Present while the claim has its place. An adaptive limit needs the number back.
    held: Cell<Option<u64>>,
    /// What an adaptive limit has noted at the work's first failure.
    failing_since: Cell<u64>,
}

type Locks<'l> = SmallVec<[Locked<'l>; 3]>;

impl<'a> Ticket<'a> {
    /// A ticket for the same limits, which has nothing yet.
    pub(crate) fn duplicate<'t>(&self) -> Ticket<'t>
    where
        'a: 't,
    {
        self.duplicate_with_room(0)
    }

    /// Like [`duplicate`](Self::duplicate), with room to add so many `more`.
    pub(crate) fn duplicate_with_room<'t>(&self, more: usize) -> Ticket<'t>
    where
        'a: 't,
    {
        let mut ticket = Ticket::default();
        (ticket.priority, ticket.is_adaptive) = (self.priority, self.is_adaptive);
        ticket.claims.reserve_exact(self.claims.len() + more);
        ticket.claims.extend(self.claims.iter().map(|claim| Claim {
            failing_since: claim.failing_since.clone(),
            ..Claim::new(claim.limit.clone(), claim.cost, claim.is_common)
        }));
        ticket
    }

    pub(crate) fn set_priority(&mut self, priority: Priority) {
        self.priority = priority;
    }

    /// A limit that is given twice counts once, at the larger cost.
    pub(crate) fn add(&mut self, limit: LimitRef<'a>, cost: u64, is_common: bool) {
        self.is_adaptive |= limit.shared().is_adaptive;
        let address = |limit: &LimitRef<'_>| Arc::as_ptr(limit.shared());
        match self.claims.binary_search_by_key(&address(&limit), |claim| address(&claim.limit)) {
            Ok(index) => self.claims[index].cost = self.claims[index].cost.max(cost),
            Err(index) => self.claims.insert(index, Claim::new(limit, cost, is_common)),
        }
    }

    /// Says that other items of the owner can start without these limits.
    pub(crate) fn make_individual(&mut self) {
        self.claims.iter_mut().for_each(|claim| claim.is_common = false);
    }

    /// The limits that not all items of the owner need.
    pub(crate) fn individual_limits(&self) -> LimitSet {
        let individual = self.claims.iter().filter(|claim| !claim.is_common);
        individual.map(|claim| Arc::as_ptr(claim.limit.shared()).addr()).collect()
    }

    /// Trades places in line with a ticket for the same limits. The one that gets a place must try
    /// to start next: until then the limits would wake the other's owner.
    pub(crate) fn swap_places(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.place, &mut other.place);
        std::mem::swap(&mut self.waiting, &mut other.waiting);
        self.claims.iter().zip(&other.claims).for_each(|(a, b)| a.is_listed.swap(&b.is_listed));
    }

    pub(crate) fn has_limits(&self) -> bool {
        !self.claims.is_empty()
    }

    pub(crate) fn has_queue(&self) -> bool {
        self.claims.iter().any(|claim| claim.limit.shared().is_queue())
    }

    pub(crate) fn is_adaptive(&self) -> bool {
        self.is_adaptive
    }

    fn order(&self, level: u8) -> Order {
        let (rank, serial) = self.place.unwrap_or((u64::MAX, u64::MAX));
        Order { level: Reverse(level), rank, serial }
    }

    fn listing(&self) -> Option<(LineId, Order)> {
        self.waiting.as_ref()?.listing
    }

    /// The work has become ready, at this place in the order. It joins its queues.
    pub(crate) fn make_ready(&mut self, rank: u64, serial: u64, owner: &Owner<'_>) {
        if self.place.is_some() {
            return;
        }
        self.place = Some((rank, serial));
        let order = self.order(self.priority as u8);
        for claim in self.claims.iter().filter(|claim| claim.limit.shared().is_queue()) {
            // This can give nobody a turn, so there is nothing to commit.
            let mut locked = claim.limit.shared().lock();
            if locked.state.allowance.is_queue() {
                claim.list(&mut locked, order, Status::Elsewhere, owner);
                self.waiting.get_or_insert_default().listing = Some((owner.line, order));
            }
        }
    }

    /// Lets no attempt start before `at`, and wakes the owner then. Returns false if it has come.
    pub(crate) fn wait_until(&mut self, at: Instant, owner: &Owner<'_>) -> bool {
        let timer = (at > now()).then(|| owner.timers.set(at, Action::Signal((owner.wake)())));
        timer.map(|timer| self.waiting.get_or_insert_default().not_before = Some(timer)).is_some()
    }

    /// Whether a limit has refused the work since its last attempt.
    pub(crate) fn is_parked(&self) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.refusals > 0)
    }

    /// Whether the time of [`wait_until`](Self::wait_until) has come.
    pub(crate) fn is_due(&mut self) -> bool {
        self.waiting.as_mut().is_none_or(|waiting| {
            waiting.not_before.take_if(|timer| timer.at() <= now());
            waiting.not_before.is_none()
        })
    }

    /// Takes all limits at once, or none. After a refusal the work waits in line, if it may `park`.
    pub(crate) fn try_start(
        &mut self,
        owner: &Owner<'_>,
        park: bool,
        wakeups: &mut Wakeups,
    ) -> Result<(), Refusal> {
        if !self.is_due() {
            return Err(Refusal::default());
        }
        let mut locks: Locks<'_> = self.claims.iter().map(|c| c.limit.shared().lock()).collect();
        let level = self.level(&locks);
        let listing = self.listing();
        let refuser = self.refuser(&locks, owner.line, level);
        if refuser.is_some() && !park {
            return Err(Refusal::default());
        }
        if refuser.is_some() && self.place.is_none() {
            self.place = Some(serials(1)).map(|serial| (serial, serial));
        }
        let order = self.order(level);
        // Starved work reserves all its limits, unless what stops it is no matter of luck.
        let reserves = level == STARVED
            && refuser.is_some_and(|index| {
                let allowance = &locks[index].state.allowance;
                !allowance.is_queue() && allowance.held_until().is_none()
            });
        for (index, (claim, locked)) in self.claims.iter().zip(&mut locks).enumerate() {
            let has_place = claim.held.get().is_some();
            let stays = !has_place && (reserves || locked.state.allowance.is_queue());
            let status = match refuser {
                _ if has_place => None,
                Some(refuser) if refuser == index => Some(Status::Parked),
                _ => refuser.filter(|_| stays).map(|_| Status::Elsewhere),
            };
            if status.is_none() || listing != Some((owner.line, order)) {
                claim.unlist(locked, listing);
            }
            match status {
                Some(status) => claim.list(locked, order, status, owner),
                None if refuser.is_some() || has_place => {}
                None => claim.held.set(locked.take(claim.cost, level, wakeups)),
            }
        }
        // A retry that a hold keeps from using its own place waits for no release, only for time.
        let in_own_place = refuser.filter(|&index| self.claims[index].held.get().is_some());
        let hold = in_own_place.and_then(|index| locks[index].state.allowance.held_until());
        locks.into_iter().for_each(|locked| locked.commit(wakeups));
        let Some(refuser) = refuser else {
            self.waiting = None;
            return Ok(());
        };
        let waiting = self.waiting.get_or_insert_default();
        waiting.listing = Some((owner.line, order));
        waiting.not_before = hold.map(|at| owner.timers.set(at, Action::Signal((owner.wake)())));
        waiting.refusals = waiting.refusals.saturating_add(1);
        Err(Refusal { is_common: self.claims[refuser].is_common })
    }

    /// The priority, or the level above all if the work has been passed too often. It never passes
    /// work of its own priority in a queue. A retry that keeps a queue holds up others, so it too
    /// goes first.
    fn level(&self, locks: &Locks<'_>) -> u8 {
        if self.claims.iter().any(|claim| claim.held.get().is_some()) {
            return STARVED;
        }
        let Some(Waiting { listing: Some((line, order)), refusals, .. }) = self.waiting.as_deref()
        else {
            return self.priority as u8;
        };
        let states = || locks.iter().map(|locked| &*locked.state);
        let is_starved = *refusals >= MAX_PASSES
            || states().any(|state| state.waiters.is_starved(*line, *order));
        let leads =
            || states().all(|s| !s.allowance.is_queue() || s.waiters.leads_its_level(*order));
        if is_starved && leads() { STARVED } else { order.level.0 }
    }

    /// The position of a limit that does not let the work start: a queue or a hold, if one does.
    fn refuser(&self, locks: &Locks<'_>, line: LineId, level: u8) -> Option<usize> {
        let order = self.order(level);
        let refuses = |&index: &usize| {
            let (claim, locked) = (&self.claims[index], &locks[index]);
            let (allowance, waiters) = (&locked.state.allowance, &locked.state.waiters);
            if claim.held.get().is_some() {
                return allowance.held_until().is_some();
            }
            allowance.fits(claim.cost) != Fits::Now
                || (!waiters.is_empty() && waiters.is_behind(line, order, allowance, locked.now()))
        };
        (0..locks.len()).filter(refuses).min_by_key(|&index| {
            let allowance = &locks[index].state.allowance;
            (!allowance.is_queue(), allowance.held_until().is_none())
        })
    }

    /// Call when the owner is woken. If it then lacks a worker, what it has reserved is passed.
    pub(crate) fn note_wakeup(&self, wakeups: &mut Wakeups) {
        let Some((line, order)) = self.listing().filter(|(_, order)| order.level.0 == STARVED)
        else {
            return;
        };
        for claim in &self.claims {
            let mut locked = claim.limit.shared().lock();
            let woken = Status::Woken(locked.now());
            locked.state.waiters.get_mut(line, order).into_iter().for_each(|w| w.status = woken);
            locked.commit(wakeups);
        }
    }

    /// After a success, keeps the limits for the owner's next item, if no limit has to hear of it.
    #[inline]
    pub(crate) fn renew(&mut self) -> bool {
        let level = self.priority as u8;
        let is_kept =
            |c: &Claim<'_>| c.held.get().is_some() && c.limit.shared().is_renewable_at(level);
        self.claims.iter().all(is_kept)
    }

    /// Notes for the next [`release`](Self::release) how the work's `attempt`, counted from one, ended.
    #[inline]
    pub(crate) fn note_attempt(&mut self, attempt: u32, succeeded: bool, overloaded: bool) {
        let successes = self.news.successes + usize::from(succeeded);
        self.news = Feedback { successes, overloaded, is_retry: attempt > 1 };
    }

    /// Gives back the limits that an attempt took. Work that `will_retry` keeps its queues.
    pub(crate) fn release(&mut self, will_retry: bool, wakeups: &mut Wakeups) {
        let news = std::mem::take(&mut self.news);
        let listing = self.waiting.take().and_then(|waiting| waiting.listing);
        for claim in self.claims.iter().filter(|c| c.held.get().is_some() || c.is_listed.get()) {
            let mut locked = claim.limit.shared().lock();
            claim.unlist(&mut locked, listing);
            let number =
                claim.held.get().filter(|_| !(will_retry && locked.state.allowance.is_queue()));
            if let Some(number) = number {
                claim.held.set(None);
                let pause =
                    locked.state.allowance.release(claim.cost, number, news, &claim.failing_since);
                pause.into_iter().for_each(|pause| locked.hold_for(pause, wakeups));
            }
            locked.commit(wakeups);
        }
    }
}

impl<'a> Claim<'a> {
    fn new(limit: LimitRef<'a>, cost: u64, is_common: bool) -> Self {
        let (is_listed, held) = Default::default();
        Self { limit, cost, is_common, is_listed, held, failing_since: Cell::new(u64::MAX) }
    }

    fn list(&self, locked: &mut Locked<'_>, order: Order, status: Status, owner: &Owner<'_>) {
        let (wake, timers) = ((owner.wake)(), Arc::clone(owner.timers));
        locked.state.waiters.insert(
            owner.line,
            order,
            Waiter { cost: self.cost, status, blocks_others: false, wake, timers },
        );
        self.is_listed.set(true);
    }

    fn unlist(&self, locked: &mut Locked<'_>, listing: Option<(LineId, Order)>) {
        if let Some((line, order)) = listing.filter(|_| self.is_listed.replace(false)) {
            locked.state.waiters.remove(line, order);
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.release(false, &mut Wakeups::default());
    }
}
