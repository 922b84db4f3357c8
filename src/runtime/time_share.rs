//! How one worker divides its time among the work of one priority: deficit round robin.
//!
//! Each batch is a class, and so are all single jobs together. A class owes the time that it ran
//! while others waited, and is skipped until they have had as much. Each worker keeps its own
//! accounts, so nothing is shared, and a worker that is stuck in a long job distorts no other's.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::tuning::{MAX_COMPARED_BATCHES, SLICE};

/// A batch's address, or for single jobs their priority.
pub(super) type Class = usize;

#[derive(Default)]
pub(super) struct TimeShare {
    debts: BTreeMap<Class, Duration>,
}

impl TimeShare {
    pub(super) fn charge(&mut self, class: Class, time: Duration) {
        if self.debts.len() > 16 * MAX_COMPARED_BATCHES {
            self.forgive(); // Most are of batches that have ended.
        }
        *self.debts.entry(class).or_default() += time;
    }

    /// Call when nothing waits.
    pub(super) fn forgive(&mut self) {
        self.debts.clear();
    }

    /// The position of the first of the `waiting` classes that owes nothing. If all owe, a round has
    /// ended, and they are paid up until one is free.
    pub(super) fn choose(&mut self, waiting: impl Iterator<Item = Class> + Clone) -> Option<usize> {
        let waiting = waiting.take(MAX_COMPARED_BATCHES);
        let first_free =
            |debts: &BTreeMap<_, _>| waiting.clone().position(|class| !debts.contains_key(&class));
        first_free(&self.debts).or_else(|| {
            let paid = waiting.clone().map(|class| self.debts[&class]).min()?.max(SLICE);
            self.debts.retain(|_, debt| {
                *debt = debt.saturating_sub(paid);
                !debt.is_zero()
            });
            first_free(&self.debts)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_get_equal_time_whatever_the_length_of_their_turns() {
        let turns = [SLICE, 10 * SLICE, 2000 * SLICE];
        let (mut share, mut used) = (TimeShare::default(), [Duration::ZERO; 3]);
        for _ in 0..50_000 {
            let class = share.choose(0..3).unwrap();
            share.charge(class, turns[class]);
            used[class] += turns[class];
        }
        assert!(used.iter().all(|time| time.abs_diff(used[0]) <= turns[2]), "{used:?}");
    }
}
