//! The record of a stress round: what ran, what was reported, and what is alive.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use workcrew::{Cause, Outcome, Stats};

use crate::support::{OnDrop, boom};

#[derive(Default)]
pub(super) struct Records(Mutex<Vec<Arc<Record>>>);

/// The record of one batch, or of one group of single jobs.
pub(super) struct Record {
    /// How many outcomes the pool may count for it.
    outcomes: RangeInclusive<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    items: Vec<Item>,
    values_made: usize,
    values_alive: HashSet<usize>,
    /// A panic in a job would only become its outcome, so violations are collected.
    violations: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Item {
    attempts: u32,
    is_running: bool,
    /// The attempts that its failure reported, and whether that was a timeout.
    failure: Option<(u32, bool)>,
}

impl Records {
    pub(super) fn open(&self, items: usize, outcomes: RangeInclusive<usize>) -> Arc<Record> {
        let state = State { items: vec![Item::default(); items], ..State::default() };
        let outcomes = *outcomes.start() as u64..=*outcomes.end() as u64;
        let record = Arc::new(Record { outcomes, state: Mutex::new(state) });
        self.0.lock().unwrap().push(Arc::clone(&record));
        record
    }

    pub(super) fn check_totals(&self, stats: Stats) {
        let records = self.0.lock().unwrap();
        let least = records.iter().map(|record| record.outcomes.start()).sum();
        let most = records.iter().map(|record| record.outcomes.end()).sum();
        let settled = stats.succeeded + stats.failed + stats.cancelled;
        assert!((least..=most).contains(&settled), "{stats:?}, for {least} to {most} jobs");
        assert!(stats.panicked + stats.timed_out <= stats.failed, "{stats:?}");
        assert_eq!((stats.running, stats.queued), (0, 0));
    }

    /// Whether every value and closure has been dropped.
    pub(super) fn is_at_rest(&self) -> bool {
        self.0.lock().unwrap().iter().all(|record| Arc::strong_count(record) == 1)
    }

    pub(super) fn check(&self) {
        for record in self.0.lock().unwrap().iter() {
            let state = record.state();
            assert_eq!(state.violations, [""; 0]);
            for item in &state.items {
                // An attempt can be cut off between its claim and its start.
                let agrees = |(reported, timed_out)| {
                    reported == item.attempts || (timed_out && reported == item.attempts + 1)
                };
                assert!(item.failure.is_none_or(agrees), "{item:?}");
            }
        }
    }
}

impl Record {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    #[track_caller]
    pub(super) fn expect(&self, holds: bool) {
        if !holds {
            self.state().violations.push(std::panic::Location::caller().to_string());
        }
    }

    pub(super) fn values_alive(&self) -> usize {
        self.state().values_alive.len()
    }

    /// Marks an attempt as running until the guard is dropped.
    pub(super) fn run(&self, index: usize, attempt: u32) -> impl Sized {
        let next = Item { attempts: attempt, is_running: true, failure: None };
        let mut state = self.state();
        let before = state.items[index];
        state.items[index] = Item { failure: before.failure, ..next };
        drop(state);
        self.expect(before.attempts + 1 == attempt && !before.is_running);
        OnDrop(move || self.state().items[index].is_running = false)
    }

    /// How many of the items that `picks` accepts are running.
    pub(super) fn running(&self, picks: impl Fn(usize) -> bool) -> usize {
        let state = self.state();
        (0..state.items.len()).filter(|&i| state.items[i].is_running && picks(i)).count()
    }

    /// Notes the outcome of the item at `index`, and returns whether it stands for unread input.
    pub(super) fn report(&self, index: usize, outcome: &Outcome<Value, Value>) -> bool {
        match outcome.as_ref().map_err(|failure| (failure, failure.cause())) {
            Ok(value) => self.expect(value.index == index),
            Err((_, Cause::InputUnread)) => return true,
            Err((failure, cause)) => {
                self.expect(!matches!(cause, Cause::Failed(value) if value.index != index));
                self.expect(failure.last_error().is_none_or(|value| value.index == index));
                self.expect(failure.name().is_none_or(|name| name == index.to_string()));
                let report = (failure.attempts(), failure.is_timeout());
                let earlier = self.state().items[index].failure.replace(report);
                self.expect(earlier.is_none());
            }
        }
        false
    }
}

/// An item, result or error that must be dropped exactly once.
pub(super) struct Value {
    pub(super) index: usize,
    serial: usize,
    panics_on_drop: bool,
    record: Arc<Record>,
}

impl Value {
    pub(super) fn new(record: &Arc<Record>, index: usize, panics_on_drop: bool) -> Self {
        let mut state = record.state();
        let serial = state.values_made;
        state.values_made += 1;
        state.values_alive.insert(serial);
        Self { index, serial, panics_on_drop, record: Arc::clone(record) }
    }
}

impl Borrow<usize> for Value {
    fn borrow(&self) -> &usize {
        &self.index
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self::new(&self.record, self.index, self.panics_on_drop)
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        let was_alive = self.record.state().values_alive.remove(&self.serial);
        self.record.expect(was_alive);
        if self.panics_on_drop && !thread::panicking() {
            boom(self.index);
        }
    }
}
