//! The states of a waiting item, and the moves between them.

use std::collections::BTreeMap;
use std::time::Instant;

use super::graph::Graph;
use super::keys::{FreedKey, Lanes};
use super::ready::Ready;
use super::tag::{Claims, Entry, KeyId, Tag};

/// The limits that a batch was given.
#[derive(Default)]
pub(crate) struct Limits {
    pub(crate) per_key: Option<usize>,
    pub(crate) budget: Option<u64>,
    pub(crate) ranked: bool,
    pub(crate) graph: Option<Graph>,
}

impl Limits {
    pub(crate) fn need_whole_input(&self) -> bool {
        self.ranked || self.graph.is_some()
    }

    pub(crate) fn has_dependents(&self, index: usize) -> bool {
        self.graph.as_ref().is_some_and(|graph| !graph.dependents_of(index).is_empty())
    }

    /// Whether new items have to pass through admission. If not, only retries do.
    pub(crate) fn apply(&self) -> bool {
        self.per_key.is_some() || self.budget.is_some() || self.need_whole_input()
    }
}

/// The share of the limits that one worker holds for a run. Its items run one after another, so it
/// is one place for each of their keys, and the largest of their costs.
#[derive(Debug)]
pub(crate) struct Lease {
    serial: u64,
    keys: Vec<KeyId>,
    cost: u64,
}

pub(crate) struct Admission<X> {
    limits: Limits,
    /// By input index.
    stage: Vec<Option<Entry<X>>>,
    /// Each item's place in the order of starts, by input index. Empty for input order.
    ranks: Vec<usize>,
    ready: Ready<X>,
    lanes: Lanes<X>,
    backoff: BTreeMap<(Instant, usize), Entry<X>>,
    waiting: usize,
    leases_made: u64,
    leases_held: usize,
    spent: u64,
}

impl<X> Admission<X> {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            lanes: Lanes::new(limits.per_key.unwrap_or(usize::MAX)),
            limits,
            stage: Vec::new(),
            ranks: Vec::new(),
            ready: Ready::default(),
            backoff: BTreeMap::new(),
            waiting: 0,
            leases_made: 0,
            leases_held: 0,
            spent: 0,
        }
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn waiting(&self) -> usize {
        self.waiting
    }

    /// Takes in a new item. Items arrive in input order.
    pub(crate) fn arrive(&mut self, entry: Entry<X>) {
        self.waiting += 1;
        self.lanes.arrive(entry.0.claims.key);
        if self.limits.need_whole_input() {
            self.stage.push(Some(entry))
        } else {
            self.ready(entry)
        }
    }

    /// The input has ended, so staged items may go on.
    pub(crate) fn open(&mut self, ranks: Vec<usize>) {
        self.ranks = ranks;
        let mut in_order: Vec<usize> = (0..self.stage.len()).collect();
        for (index, &rank) in self.ranks.iter().enumerate() {
            in_order[rank] = index;
        }
        for index in in_order {
            if self.limits.graph.as_ref().is_none_or(|graph| graph.is_free(index)) {
                self.unstage(index);
            }
        }
        if self.limits.graph.is_none() {
            self.stage = Vec::new();
        }
    }

    fn unstage(&mut self, index: usize) {
        if let Some(entry) = self.stage.get_mut(index).and_then(Option::take) {
            self.ready(entry);
        }
    }

    fn ready(&mut self, entry: Entry<X>) {
        let index = entry.0.index;
        self.ready.push(self.ranks.get(index).copied().unwrap_or(index), entry);
    }

    /// Takes back an item that was leased: to start when it can, but not before `at`.
    pub(crate) fn put_back(&mut self, entry: Entry<X>, at: Option<Instant>) {
        self.waiting += 1;
        match at {
            Some(at) => _ = self.backoff.insert((at, entry.0.index), entry),
            None => self.ready(entry),
        }
    }

    /// When the first backoff ends.
    pub(crate) fn next_due(&self) -> Option<Instant> {
        self.backoff.keys().next().map(|&(at, _)| at)
    }

    /// Ends the backoffs that are due.
    pub(crate) fn advance(&mut self, now: Instant) {
        while let Some(due) = self.backoff.first_entry().filter(|first| first.key().0 <= now) {
            let entry = due.remove();
            self.ready(entry);
        }
    }

    /// The item that may start now, if any. A full key steps aside; the budget is taken in order.
    pub(crate) fn next(&mut self) -> Option<Tag> {
        loop {
            let tag = self.ready.peek()?;
            match tag.claims.key.filter(|&key| self.lanes.is_full(key)) {
                Some(key) => self.lanes.park(key, self.ready.pop()?),
                None => return self.affords(self.leases_held, self.spent, tag).then_some(tag),
            }
        }
    }

    /// Whether an item fits beside `others` leases that cost `spent`. Alone, anything does.
    fn affords(&self, others: usize, spent: u64, tag: Tag) -> bool {
        let fits = |total| spent.checked_add(tag.claims.cost).is_some_and(|sum| sum <= total);
        others == 0 || self.limits.budget.is_none_or(fits)
    }

    /// A lease that covers nothing yet.
    pub(crate) fn lease(&mut self) -> Lease {
        self.leases_made += 1;
        self.leases_held += 1;
        Lease { serial: self.leases_made, keys: Vec::new(), cost: 0 }
    }

    /// Adds the first ready item to the newest lease, if it fits and `wanted` agrees. For an empty
    /// lease, that is the item that [`next`](Self::next) has just named.
    pub(crate) fn take(
        &mut self,
        lease: &mut Lease,
        wanted: impl FnOnce(Tag) -> bool,
    ) -> Option<Entry<X>> {
        let tag = self.ready.peek()?;
        let key = tag.claims.key;
        let has_place = key.is_none_or(|key| self.lanes.admits(key, lease.serial));
        if !(has_place
            && self.affords(self.leases_held - 1, self.spent - lease.cost, tag)
            && wanted(tag))
        {
            return None;
        }
        let entry = self.ready.pop()?.entry;
        self.waiting -= 1;
        self.cover(lease, tag.claims);
        self.lanes.promote(key, &mut self.ready);
        Some(entry)
    }

    fn cover(&mut self, lease: &mut Lease, claims: Claims) {
        self.spent += claims.cost.saturating_sub(lease.cost);
        lease.cost = lease.cost.max(claims.cost);
        lease.keys.extend(claims.key.filter(|&key| self.lanes.occupy(key, lease.serial)));
    }

    /// Gives back all of a lease but what its `running` item needs.
    pub(crate) fn narrow(&mut self, lease: &mut Lease, running: Claims) {
        self.spent -= lease.cost - running.cost;
        lease.cost = running.cost;
        lease.keys.retain(|&key| {
            let keep = Some(key) == running.key;
            if !keep {
                self.lanes.vacate(key);
                self.lanes.promote(Some(key), &mut self.ready);
            }
            keep
        });
    }

    pub(crate) fn release(&mut self, mut lease: Lease) {
        self.narrow(&mut lease, Claims::default());
        self.leases_held -= 1;
    }

    /// A leased item has its outcome. Each item that can now never run goes to `skip`, with its
    /// direct dependency.
    pub(crate) fn settle(
        &mut self,
        tag: Tag,
        succeeded: bool,
        mut skip: impl FnMut(Entry<X>, usize),
    ) {
        self.lanes.depart(tag.claims.key);
        let Some(mut graph) = self.limits.graph.take() else { return };
        if succeeded {
            graph.succeed(tag.index, |freed| self.unstage(freed));
        } else {
            graph.fail(tag.index, |dependent, dependency| {
                let entry = self.stage.get_mut(dependent).and_then(Option::take);
                let waited = entry.is_some();
                if let Some(entry) = entry {
                    self.waiting -= 1;
                    self.lanes.depart(entry.0.claims.key);
                    skip(entry, dependency);
                }
                waited
            });
        }
        self.limits.graph = Some(graph);
    }

    /// Keys that no item has any more, since the last call.
    pub(crate) fn take_freed_keys(&mut self) -> Vec<FreedKey> {
        self.lanes.take_freed()
    }

    /// Takes every waiting item, in input order.
    pub(crate) fn drain(&mut self) -> Vec<Entry<X>> {
        let mut entries: Vec<_> = std::mem::take(&mut self.stage).into_iter().flatten().collect();
        entries.extend(self.ready.drain().chain(self.lanes.drain()));
        entries.extend(std::mem::take(&mut self.backoff).into_values());
        entries.sort_unstable_by_key(|(tag, _)| tag.index);
        self.waiting = 0;
        entries
    }
}
