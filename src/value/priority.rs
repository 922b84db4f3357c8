//! Priorities, and the rule that keeps low ones from starving.

use crate::tuning::MAX_PASSES;

/// Which waiting work a free worker takes first. Running work is never interrupted.
///
/// Lower work does not starve: it gets a turn after several dozen higher jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// After everything else.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before everything else, even in the middle of a batch.
    High,
}

impl Priority {
    pub(crate) const ASCENDING: [Self; 3] = [Self::Low, Self::Normal, Self::High];
}

/// Chooses among the priorities that have work waiting. Arrays are indexed by
/// `Priority as usize`.
#[derive(Debug, Default)]
pub(crate) struct Turns {
    passed_over: [u32; 3],
}

impl Turns {
    /// Whose turn it is, of the priorities that have work waiting.
    pub(crate) fn next(&self, waiting: [bool; 3]) -> Option<Priority> {
        let mut levels = Priority::ASCENDING.into_iter().filter(|&level| waiting[level as usize]);
        let starved = levels.clone().find(|&level| self.passed_over[level as usize] >= MAX_PASSES);
        starved.or_else(|| levels.next_back())
    }

    /// Notes that `served` took a turn.
    pub(crate) fn record(&mut self, served: Priority, waiting: [bool; 3]) {
        for level in Priority::ASCENDING {
            let count = &mut self.passed_over[level as usize];
            if level == served || !waiting[level as usize] {
                *count = 0;
            } else if level < served {
                *count += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lower_priority_gets_one_turn_after_the_most_passes() {
        let mut turns = Turns::default();
        let served: Vec<_> = (0..MAX_PASSES + 3)
            .map(|_| {
                let next = turns.next([true; 3]).unwrap();
                turns.record(next, [true; 3]);
                next
            })
            .collect();
        let (first, then) = served.split_at(MAX_PASSES as usize);
        assert!(first.iter().all(|&level| level == Priority::High));
        assert_eq!(then, Priority::ASCENDING);
    }
}
