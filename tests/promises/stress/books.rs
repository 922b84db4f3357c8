//! The record of a stress round: what ran, what was reported, and what is alive.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use workcrew::{Cause, Outcome, Stats};

use crate::support::{OnDrop, boom};

#[derive(Default)]
pub(super) struct Books(Mutex<Vec<Arc<Account>>>);

/// The record of one batch, or of one group of single jobs.
pub(super) struct Account {
    /// How many outcomes the pool may count for it.
    outcomes: RangeInclusive<u64>,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    items: Vec<Item>,
    values_made: usize,
    values_alive: HashSet<usize>,
    /// A panic in a job would only become its outcome, so faults are collected.
    faults: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Item {
    attempts: u32,
    is_running: bool,
    /// The attempts that its failure reported, and whether that was a timeout.
    failure: Option<(u32, bool)>,
}

impl Books {
    pub(super) fn open(&self, items: usize, outcomes: RangeInclusive<usize>) -> Arc<Account> {
        let entries = Entries { items: vec![Item::default(); items], ..Entries::default() };
        let outcomes = *outcomes.start() as u64..=*outcomes.end() as u64;
        let account = Arc::new(Account { outcomes, entries: Mutex::new(entries) });
        self.0.lock().unwrap().push(Arc::clone(&account));
        account
    }

    pub(super) fn check_totals(&self, stats: Stats) {
        let accounts = self.0.lock().unwrap();
        let least = accounts.iter().map(|account| account.outcomes.start()).sum();
        let most = accounts.iter().map(|account| account.outcomes.end()).sum();
        let settled = stats.succeeded + stats.failed + stats.cancelled;
        assert!((least..=most).contains(&settled), "{stats:?}, for {least} to {most} jobs");
        assert_eq!((stats.running, stats.queued), (0, 0));
    }

    /// Whether every value and closure has been dropped.
    pub(super) fn is_at_rest(&self) -> bool {
        self.0.lock().unwrap().iter().all(|account| Arc::strong_count(account) == 1)
    }

    pub(super) fn check(&self) {
        for account in self.0.lock().unwrap().iter() {
            let entries = account.entries();
            assert_eq!(entries.faults, [""; 0]);
            for item in &entries.items {
                // An attempt can be cut off between its claim and its start.
                let agrees = |(reported, timed_out)| {
                    reported == item.attempts || (timed_out && reported == item.attempts + 1)
                };
                assert!(item.failure.is_none_or(agrees), "{item:?}");
            }
        }
    }
}

impl Account {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap()
    }

    #[track_caller]
    pub(super) fn expect(&self, holds: bool) {
        if !holds {
            self.entries().faults.push(std::panic::Location::caller().to_string());
        }
    }

    pub(super) fn values_alive(&self) -> usize {
        self.entries().values_alive.len()
    }

    /// Marks an attempt as running until the guard is dropped.
    pub(super) fn run(&self, index: usize, attempt: u32) -> impl Sized {
        let next = Item { attempts: attempt, is_running: true, failure: None };
        let mut entries = self.entries();
        let before = entries.items[index];
        entries.items[index] = Item { failure: before.failure, ..next };
        drop(entries);
        self.expect(before.attempts + 1 == attempt && !before.is_running);
        OnDrop(move || self.entries().items[index].is_running = false)
    }

    /// How many of the items that `picks` accepts are running.
    pub(super) fn running(&self, picks: impl Fn(usize) -> bool) -> usize {
        let entries = self.entries();
        (0..entries.items.len()).filter(|&i| entries.items[i].is_running && picks(i)).count()
    }

    /// Notes the outcome of the item at `index`, and returns whether it stands for unread input.
    pub(super) fn report(&self, index: usize, outcome: &Outcome<Value, Value>) -> bool {
        match outcome.as_ref().map_err(|failure| (failure, failure.cause())) {
            Ok(value) => self.expect(value.index == index),
            Err((_, Cause::InputUnread)) => return true,
            Err((failure, cause)) => {
                self.expect(!matches!(cause, Cause::Failed(value) if value.index != index));
                let report = (failure.attempts(), failure.is_timeout());
                let earlier = self.entries().items[index].failure.replace(report);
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
    explodes: bool,
    account: Arc<Account>,
}

impl Value {
    pub(super) fn new(account: &Arc<Account>, index: usize, explodes: bool) -> Self {
        let mut entries = account.entries();
        let serial = entries.values_made;
        entries.values_made += 1;
        entries.values_alive.insert(serial);
        Self { index, serial, explodes, account: Arc::clone(account) }
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self::new(&self.account, self.index, self.explodes)
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        let was_alive = self.account.entries().values_alive.remove(&self.serial);
        self.account.expect(was_alive);
        if self.explodes && !thread::panicking() {
            boom(self.index);
        }
    }
}
