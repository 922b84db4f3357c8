//! A limit for each key, made on first use and forgotten after the last.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Weak};
use std::time::Instant;

use hashbrown::HashTable;

use super::allowance::Allowance;
use super::shared::SharedLimit;
use crate::primitive::sync::{Mutex, lock_eagerly, now};
use crate::primitive::unwind::{discard, discard_each};

/// A use of a limit. If the limit belongs to a key, it keeps that key from being forgotten.
#[derive(Clone)]
pub(crate) struct LimitRef<'a>(Arc<Usage<'a>>);

struct Usage<'a> {
    limit: Arc<SharedLimit>,
    /// The table of the key, and the key's hash.
    key: Option<(Weak<dyn Forget + 'a>, u64)>,
}

trait Forget: Send + Sync {
    /// The last use of a key with this hash has ended.
    fn forget(&self, hash: u64);
}

impl LimitRef<'_> {
    pub(crate) fn new(allowance: Allowance) -> Self {
        Self(Arc::new(Usage { limit: SharedLimit::new(allowance), key: None }))
    }

    /// Whether dropping this would make a key unused.
    pub(crate) fn is_last_of_key(&self) -> bool {
        self.0.key.is_some() && Arc::strong_count(&self.0) == 1
    }

    #[inline]
    pub(super) fn shared(&self) -> &Arc<SharedLimit> {
        &self.0.limit
    }
}

impl Drop for Usage<'_> {
    fn drop(&mut self) {
        if let Some((table, hash)) = &self.key {
            table.upgrade().into_iter().for_each(|table| table.forget(*hash));
        }
    }
}

/// `V` is what is kept with each limit.
pub(crate) struct KeyTable<'a, K, V> {
    hasher: RandomState,
    state: Mutex<State<'a, K, V>>,
}

struct State<'a, K, V> {
    entries: HashTable<Entry<'a, K, V>>,
    /// The hashes of unused keys, by the time when their holds and recent starts stop counting.
    lingering: BTreeSet<(Instant, u64)>,
}

struct Entry<'a, K, V> {
    key: K,
    hash: u64,
    limit: Arc<SharedLimit>,
    value: V,
    usage: Weak<Usage<'a>>,
}

impl<'a, K: Hash + Eq + Send + 'a, V: Clone + Send + 'a> KeyTable<'a, K, V> {
    pub(crate) fn new() -> Arc<Self> {
        let state = State { entries: HashTable::new(), lingering: BTreeSet::new() };
        Arc::new(Self { hasher: RandomState::new(), state: Mutex::new(state) })
    }

    /// The limit of `key`. `make` runs with no lock held, so it may use the table.
    pub(crate) fn get(
        self: &Arc<Self>,
        key: K,
        make: impl FnOnce(&K) -> (Arc<SharedLimit>, V),
    ) -> (LimitRef<'a>, V) {
        let hash = self.hasher.hash_one(&key);
        let found = self.find(hash, &key, &mut lock_eagerly(&self.state));
        if let Some(found) = found {
            discard(key);
            return found;
        }
        let (limit, value) = make(&key);
        let mut state = lock_eagerly(&self.state);
        if let Some(found) = self.find(hash, &key, &mut state) {
            drop(state);
            discard(key);
            return found;
        }
        let mut entry = Entry { key, hash, limit, value, usage: Weak::new() };
        let made = self.use_entry(&mut entry);
        state.entries.insert_unique(hash, entry, |entry| entry.hash);
        let expired = state.take_expired();
        drop(state);
        discard_each(expired);
        made
    }

    fn find(
        self: &Arc<Self>,
        hash: u64,
        key: &K,
        state: &mut State<'a, K, V>,
    ) -> Option<(LimitRef<'a>, V)> {
        state.entries.find_mut(hash, |entry| entry.key == *key).map(|entry| self.use_entry(entry))
    }

    fn use_entry(self: &Arc<Self>, entry: &mut Entry<'a, K, V>) -> (LimitRef<'a>, V) {
        let usage = entry.usage.upgrade().unwrap_or_else(|| {
            let table: Weak<Self> = Arc::downgrade(self);
            let key = Some((table as Weak<dyn Forget + 'a>, entry.hash));
            let usage = Arc::new(Usage { limit: Arc::clone(&entry.limit), key });
            entry.usage = Arc::downgrade(&usage);
            usage
        });
        (LimitRef(usage), entry.value.clone())
    }
}

impl<'a, K, V> State<'a, K, V> {
    /// Takes out a key with this hash that is unused and has nothing to remember.
    fn take_unused(&mut self, hash: u64) -> Option<Entry<'a, K, V>> {
        let Self { entries, lingering } = self;
        let is_forgettable = |entry: &Entry<'a, K, V>| {
            if entry.hash != hash || entry.usage.strong_count() > 0 {
                return false;
            }
            let locked = entry.limit.lock();
            let until = locked.state.allowance.remembers_until().filter(|_| !locked.state.was_set);
            lingering.extend(until.map(|until| (until, hash)));
            until.is_none() && !locked.state.was_set
        };
        let (entry, _) = entries.find_entry(hash, is_forgettable).ok()?.remove();
        if entries.capacity() > 256.max(8 * entries.len()) {
            entries.shrink_to(2 * entries.len(), |entry| entry.hash);
        }
        Some(entry)
    }

    fn take_expired(&mut self) -> Vec<Entry<'a, K, V>> {
        let mut expired = Vec::new();
        while let Some(&(_, hash)) = self.lingering.first().filter(|first| first.0 <= now()) {
            self.lingering.pop_first();
            expired.extend(self.take_unused(hash));
        }
        expired
    }
}

impl<K: Send, V: Send> Forget for KeyTable<'_, K, V> {
    fn forget(&self, hash: u64) {
        let mut state = lock_eagerly(&self.state);
        let unused = (state.take_unused(hash), state.take_expired());
        drop(state);
        discard_each(unused.0.into_iter().chain(unused.1));
    }
}

impl<K, V> Drop for State<'_, K, V> {
    fn drop(&mut self) {
        discard_each(self.entries.drain());
    }
}
