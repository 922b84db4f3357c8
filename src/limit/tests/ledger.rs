//! What the documentation allows under a set of limits, given all that has happened to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::TICK;
use crate::limit::allowance::Allowance;
use crate::limit::keys::LimitRef;
use crate::limit::shared::Wakeups;
use crate::primitive::sync::now;
use crate::value::Priority;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Count,
    Adaptive,
    Budget,
    Rate { span: Duration },
}

/// A kind of limit and its total.
pub(super) fn limit() -> impl Strategy<Value = (Kind, u32)> {
    let rate = (0..6_u32).prop_map(|ticks| Kind::Rate { span: TICK * ticks });
    let kind = prop_oneof![
        2 => Just(Kind::Count),
        1 => Just(Kind::Adaptive),
        1 => Just(Kind::Budget),
        1 => rate,
    ];
    (kind, prop_oneof![Just(1), 1..5_u32])
}

/// A job or an item, as a source and an index.
pub(super) type WorkId = (usize, usize);

/// The cost of some work under each of its limits.
pub(super) type Costs = BTreeMap<usize, u32>;

/// Within a queue, work of one class must start in order: a priority, and what it has in common.
pub(super) type Class = (Priority, Option<usize>);

/// A real limit, and the record of it.
pub(super) struct Account {
    pub(super) real: LimitRef<'static>,
    kind: Kind,
    total: u32,
    held_until: Instant,
    /// The work that has a place, or under a rate that has had one, with its cost and its start.
    places: Vec<(WorkId, u32, Instant)>,
    /// The work that has joined the queue and not started, in order.
    queue: Vec<(WorkId, Class)>,
}

impl Account {
    /// Makes `real` a limit of this kind.
    fn new(real: LimitRef<'static>, (kind, total): (Kind, u32)) -> Self {
        let mut locked = real.shared().lock();
        locked.state.allowance = match kind {
            Kind::Count => Allowance::count(total as usize),
            Kind::Adaptive => Allowance::adaptive(total as usize),
            Kind::Budget => Allowance::budget(total.into()),
            Kind::Rate { span } => Allowance::rate(total, span),
        };
        locked.commit(&mut Wakeups::default());
        Self { real, kind, total, held_until: now(), places: Vec::new(), queue: Vec::new() }
    }

    pub(super) fn is_queue(&self) -> bool {
        (self.kind, self.total) == (Kind::Count, 1)
    }

    /// The policy of an adaptive limit has its own tests, so its total and its pause are taken on trust.
    fn total_and_hold(&self) -> (u32, Instant) {
        if self.kind != Kind::Adaptive {
            return (self.total, self.held_until);
        }
        let allowance = &self.real.shared().lock().state.allowance;
        let until = allowance.held_until().unwrap_or(self.held_until).max(self.held_until);
        (self.total.min(allowance.total() as u32), until)
    }

    pub(super) fn is_held(&self) -> bool {
        now() < self.total_and_hold().1
    }

    fn counts(&self, start: Instant) -> bool {
        !matches!(self.kind, Kind::Rate { span } if start + span <= now())
    }

    /// Whether `work` has kept its place since its last attempt.
    pub(super) fn is_kept_by(&self, work: WorkId) -> bool {
        self.kind == Kind::Count && self.places.iter().any(|place| place.0 == work)
    }

    pub(super) fn has_room(&self, work: WorkId, cost: u32) -> bool {
        let costs = || self.places.iter().filter(|p| self.counts(p.2)).map(|p| p.1);
        let is_alone = costs().all(|cost| cost == 0 && matches!(self.kind, Kind::Rate { .. }));
        let fits = is_alone || costs().sum::<u32>() + cost <= self.total_and_hold().0;
        !self.is_held() && (fits || self.is_kept_by(work))
    }

    pub(super) fn hold_for(&mut self, ticks: u32) {
        self.held_until = self.held_until.max(now() + TICK * ticks);
        self.real.shared().hold_for(TICK * ticks);
    }

    /// Only a rate takes the new span.
    pub(super) fn set(&mut self, total: u32, ticks: u32) {
        self.places = self.places.iter().copied().filter(|place| self.counts(place.2)).collect();
        if let Kind::Rate { span } = &mut self.kind {
            *span = TICK * ticks;
        }
        self.total = total;
        if !self.is_queue() {
            self.queue.clear();
        }
        self.real.shared().set(total.into(), Some(TICK * ticks));
    }
}

pub(super) struct Ledger(pub(super) Vec<Account>);

impl Ledger {
    /// A ticket asks its limits in the order of their addresses, which is fixed here so that a case
    /// can be replayed. All begin as adaptive, since only those are told of failures.
    pub(super) fn new(limits: &[(Kind, u32)]) -> Self {
        let mut real: Vec<_> =
            limits.iter().map(|_| LimitRef::new(Allowance::adaptive(1))).collect();
        real.sort_by_key(|limit| Arc::as_ptr(limit.shared()));
        Self(real.into_iter().zip(limits).map(|(real, &limit)| Account::new(real, limit)).collect())
    }

    /// Adds the record of a budget that a batch keeps to itself, and returns its number.
    pub(super) fn add_budget(&mut self, total: u32) -> usize {
        self.0.push(Account::new(LimitRef::new(Allowance::budget(0)), (Kind::Budget, total)));
        self.0.len() - 1
    }

    /// A limit that counts attempts ignores the cost, and one that comes twice takes the larger.
    pub(super) fn costs<'c>(&self, claims: impl IntoIterator<Item = &'c (usize, u32)>) -> Costs {
        let mut costs = Costs::new();
        for &(limit, cost) in claims {
            let counts_attempts = matches!(self.0[limit].kind, Kind::Count | Kind::Adaptive);
            let entry = costs.entry(limit).or_default();
            *entry = if counts_attempts { 1 } else { cost.max(*entry) };
        }
        costs
    }

    pub(super) fn join_queues(&mut self, work: WorkId, class: Class, costs: &Costs) {
        for &limit in costs.keys() {
            let account = &mut self.0[limit];
            account.queue.extend(account.is_queue().then_some((work, class)));
        }
    }

    /// Books a start, and panics if it exceeds a limit or passes other work in a queue.
    pub(super) fn start(&mut self, work: WorkId, costs: &Costs) {
        for (&limit, &cost) in costs {
            let account = &mut self.0[limit];
            assert!(account.has_room(work, cost), "{work:?} exceeds limit {limit}");
            if let Some(position) = account.queue.iter().position(|entry| entry.0 == work) {
                let (_, class) = account.queue.remove(position);
                let passed = account.queue[..position].iter().find(|entry| entry.1 == class);
                assert_eq!(passed, None, "passed by {work:?} in queue {limit}");
            }
            if !account.is_kept_by(work) {
                account.places.push((work, cost, now()));
            }
        }
    }

    /// Books the end of an attempt, or of work that waited.
    pub(super) fn end(&mut self, work: WorkId, will_retry: bool) {
        for account in &mut self.0 {
            account.queue.retain(|entry| entry.0 != work);
            if !(matches!(account.kind, Kind::Rate { .. }) || will_retry && account.is_queue()) {
                account.places.retain(|place| place.0 != work);
            }
        }
    }
}
