//! What a scope waits for.
//!
//! # Invariants
//!
//! 1. A member leaves only after it has dropped everything that may borrow. Leaving releases and
//!    the wait acquires, so the scope sees all of its writes.
//! 2. Members join only from the scope's body or from other members, so a count of zero after the
//!    body is final.
//! 3. If the scope is on a worker, members offer themselves whenever they can start. That worker
//!    may be the only one.
//! 4. A stale ticket may be the latch's last owner, and is dropped with no panic guard. So the
//!    latch takes no user's value once the wait has ended.

use std::sync::Arc;

use super::lane::Tickets;
use super::shared::{Awaiter, Errand, Shared, Work};
use crate::primitive::event::Event;
use crate::primitive::roster::{Place, Roster};
use crate::primitive::sync::{AcqRel, Acquire, AtomicBool, AtomicU64, Mutex, Relaxed, Release};
use crate::primitive::unwind::discard;
use crate::value::{Cause, Failure, Outcome, Panic};

/// A kind of member, and its unit in the count.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub(crate) enum Member {
    /// A job or a batch, which ends by itself.
    Job = 1 << 24,
    /// A stream, a paused batch or a helper thread, which may have to be told to end.
    Service = 1,
}

pub(crate) struct Latch {
    members: AtomicU64,
    on_worker: bool,
    /// Whether `lists` may hold an offer, or a batch that the wait has not seen.
    news: AtomicBool,
    lists: Mutex<Lists>,
    changed: Event,
}

#[derive(Default)]
struct Lists {
    batches: Roster<Arc<dyn Work>>,
    /// Those of jobs, then those of services, whose items may run until they are cancelled.
    offers: [Tickets<Arc<dyn Work>>; 2],
    panic: Option<Panic>,
    ended: bool,
}

impl Latch {
    /// A latch that this thread will wait for.
    pub(crate) fn new(pool: &Shared) -> Self {
        Self {
            members: AtomicU64::new(0),
            on_worker: pool.id().worker().is_some(),
            news: AtomicBool::new(false),
            lists: Mutex::default(),
            changed: Event::default(),
        }
    }

    pub(crate) fn enter(&self, member: Member) {
        self.members.fetch_add(member as u64, Relaxed);
    }

    pub(crate) fn leave(&self, member: Member) {
        let left = self.members.fetch_sub(member as u64, AcqRel) - member as u64;
        if left < Member::Job as u64 {
            self.changed.notify();
        }
    }

    /// A batch has been paused or resumed.
    pub(crate) fn reclassify(&self, from: Member, to: Member) {
        self.enter(to);
        self.leave(from);
        self.post(|_| ());
    }

    /// Lists a background batch, which may be paused or be a stream when the scope ends.
    pub(crate) fn enrol(&self, batch: Arc<dyn Work>) -> Place {
        self.post(|lists| lists.batches.insert(batch))
    }

    pub(crate) fn strike(&self, place: Place) {
        let batch = self.lists.lock().batches.remove(place);
        drop(batch);
    }

    pub(crate) fn wants_offers(&self) -> bool {
        self.on_worker
    }

    /// Invariant 3.
    pub(crate) fn offer(&self, member: Member, work: &Arc<dyn Work>) {
        if self.on_worker {
            let list = usize::from(member == Member::Service);
            self.post(|lists| lists.offers[list].push(Arc::clone(work)));
        }
    }

    fn post<T>(&self, change: impl FnOnce(&mut Lists) -> T) -> T {
        let mut lists = self.lists.lock();
        let result = change(&mut lists);
        self.news.store(true, Release);
        drop(lists);
        self.changed.notify();
        result
    }

    /// Drops an outcome that nobody joined. In a scope, its panic is kept to be raised.
    #[inline]
    pub(crate) fn dispose<T, E>(scope: Option<&Self>, outcome: Outcome<T, E>) {
        match (scope, outcome.map_err(Failure::into_cause)) {
            (Some(scope), Err(Cause::Panicked(panic))) => scope.report(panic),
            (_, other) => discard(other),
        }
    }

    /// Keeps the first panic that nobody joined.
    pub(crate) fn report(&self, panic: Panic) {
        let mut lists = self.lists.lock();
        if lists.panic.is_none() && !lists.ended {
            lists.panic = Some(panic);
        } else {
            drop(lists);
            discard(panic);
        }
    }

    /// Waits for all jobs, then for the batches that were left paused, ends the open streams,
    /// and waits for everything else.
    pub(crate) fn wait(&self, pool: &Shared) -> Option<Panic> {
        let batches = || self.lists.lock().batches.snapshot();
        // The body cannot end its pauses any more, and a job may need those batches.
        batches().iter().for_each(|batch| batch.end_own_pause());
        let mut streams_ended = false;
        loop {
            let members = self.members.load(Acquire);
            if members == 0 {
                break;
            }
            if members < Member::Job as u64 && !streams_ended {
                let batches = batches();
                batches.iter().for_each(|batch| batch.resume());
                streams_ended = self.members.load(Acquire) < Member::Job as u64;
                batches.iter().filter(|_| streams_ended).for_each(|batch| batch.abandon_stream());
            } else if self.news.load(Acquire) {
                // A stream's last jobs may have opened another stream, or paused a batch.
                streams_ended = false;
                if let Some(work) = self.take_offer() {
                    work.run(pool, Errand::Nested);
                }
            } else {
                let goal = if streams_ended { Member::Service } else { Member::Job };
                let reached = || self.members.load(Acquire) < goal as u64;
                self.changed.spin_and_wait(None, || reached() || self.news.load(Acquire));
            }
        }
        let ended = Lists { ended: true, ..Lists::default() }; // Invariant 4.
        let lists = std::mem::replace(&mut *self.lists.lock(), ended);
        lists.panic
    }

    fn take_offer(&self) -> Option<Arc<dyn Work>> {
        let mut lists = self.lists.lock();
        let offer = lists.offers.iter_mut().find_map(Tickets::pop);
        self.news.store(!lists.offers.iter().all(Tickets::is_empty), Release);
        offer
    }
}

impl Awaiter for Latch {
    fn job_ended(&self) {
        self.leave(Member::Job);
    }
}
