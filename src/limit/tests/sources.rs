//! Random jobs and batches, and what should become of their items.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{LIMITS, TICK, claims, priority};
use crate::{Priority, Retry};

/// The workers of each pool.
pub(super) const WORKERS: [usize; 2] = [1, 3];
pub(super) const ATTEMPTS: u32 = 3;

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub(super) claim: (usize, u32),
    pub(super) budget_cost: u32,
    pub(super) rank: u8,
    /// An item needs only items of a lower level, so there is no cycle.
    level: u8,
    needs: Vec<Index>,
    /// How many attempts fail.
    pub(super) failures: u32,
    /// How many events an attempt lasts. With none it takes no time, so chunks grow.
    pub(super) length: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// A single job for each item.
    Jobs,
    Spawn,
    Stream,
}

/// Work that is submitted together.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) form: Form,
    pub(super) pool: usize,
    pub(super) priority: Priority,
    backoff: u32,
    pub(super) common_claims: Vec<(usize, u32)>,
    pub(super) has_item_claims: bool,
    // The options that only a batch has.
    pub(super) budget: Option<u32>,
    pub(super) window: Option<usize>,
    pub(super) is_ranked: bool,
    pub(super) has_dependencies: bool,
    pub(super) items: Vec<Item>,
}

impl Source {
    pub(super) fn needs(&self, index: usize) -> Vec<usize> {
        let needs = self.items[index].needs.iter().map(|need| need.index(self.items.len()));
        let is_lower = |&need: &usize| self.items[need].level < self.items[index].level;
        needs.filter(is_lower).filter(|_| self.has_dependencies).collect()
    }

    pub(super) fn runs(&self, index: usize) -> bool {
        let succeeds = |need: usize| self.items[need].failures < ATTEMPTS && self.runs(need);
        self.needs(index).into_iter().all(succeeds)
    }

    pub(super) fn retry(&self) -> Retry {
        Retry::attempts(ATTEMPTS).fixed(TICK * self.backoff).jitter(false)
    }

    pub(super) fn claims(&self, index: usize) -> impl Iterator<Item = &(usize, u32)> {
        self.common_claims.iter().chain(self.has_item_claims.then_some(&self.items[index].claim))
    }
}

prop_compose! {
    fn item()(
        claim in (0..LIMITS, 0..6_u32),
        budget_cost in 0..6_u32,
        (rank, level) in (0..3_u8, 0..4_u8),
        needs in vec(any::<Index>(), 0..3),
        failures in prop_oneof![2 => Just(0), 1 => 0..=ATTEMPTS],
        length in prop_oneof![Just(0), 0..12_usize],
    ) -> Item {
        Item { claim, budget_cost, rank, level, needs, failures, length }
    }
}

prop_compose! {
    pub(super) fn source()(
        form in prop_oneof![Just(Form::Jobs), Just(Form::Spawn), Just(Form::Stream)],
        (pool, priority, backoff) in (0..WORKERS.len(), priority(), 0..4_u32),
        (common_claims, has_item_claims) in (claims(2), any::<bool>()),
        (budget, window) in (option::weighted(0.2, 1..8_u32), option::of(1..5_usize)),
        [is_ranked, has_dependencies] in [prop::bool::weighted(0.3); 2],
        items in vec(item(), 1..10),
    ) -> Source {
        let is_batch = form != Form::Jobs;
        Source {
            form, pool, priority, backoff, common_claims, has_item_claims, items,
            budget: budget.filter(|_| is_batch),
            window: window.filter(|_| is_batch),
            is_ranked: is_ranked && is_batch,
            has_dependencies: has_dependencies && is_batch,
        }
    }
}
