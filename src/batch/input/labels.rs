//! The user's key, cost and rank functions. They run as items are read, outside the batch's lock,
//! and reduce each item to numbers, so that admission runs no user code.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use crate::batch::admission::{Claims, FreedKey, KeyId};
use crate::primitive::sync::Mutex;
use crate::primitive::unwind::{discard, discard_each};

pub(crate) struct Labels<'a, X> {
    pub(crate) keys: Option<Arc<dyn Keys<X> + 'a>>,
    pub(crate) cost: Option<Cost<'a, X>>,
    pub(crate) ranks: Option<Box<dyn Ranks<X> + 'a>>,
}

type Cost<'a, X> = Box<dyn Fn(&X) -> u64 + Send + 'a>;

impl<X> Default for Labels<'_, X> {
    fn default() -> Self {
        Self { keys: None, cost: None, ranks: None }
    }
}

impl<X> Drop for Labels<'_, X> {
    fn drop(&mut self) {
        discard(self.keys.take());
        discard(self.cost.take());
        discard(self.ranks.take());
    }
}

impl<X> Labels<'_, X> {
    #[inline]
    pub(super) fn are_used(&self) -> bool {
        self.keys.is_some() || self.cost.is_some() || self.ranks.is_some()
    }

    pub(super) fn label(&mut self, item: &X) -> Claims {
        self.ranks.iter_mut().for_each(|ranks| ranks.note(item));
        let cost = self.cost.as_ref().map_or(0, |cost| cost(item));
        Claims { key: self.keys.as_ref().map(|keys| keys.acquire(item)), cost }
    }
}

pub(crate) trait Keys<X>: Send + Sync {
    fn acquire(&self, item: &X) -> KeyId;

    /// Runs no `Hash` or `Eq`, and never unwinds.
    fn release(&self, freed: Vec<FreedKey>);
}

/// The keys that unfinished items have.
pub(crate) struct KeyTable<F, K> {
    key: F,
    hasher: RandomState,
    table: Mutex<Table<K>>,
}

struct Table<K> {
    /// The first of the slots with each hash.
    by_hash: HashMap<u64, usize>,
    slots: Vec<Option<Slot<K>>>,
    vacant: Vec<usize>,
}

struct Slot<K> {
    key: K,
    hash: u64,
    same_hash: Option<usize>,
    items: usize,
}

impl<F, K> KeyTable<F, K> {
    pub(crate) fn new(key: F) -> Self {
        let table = Table { by_hash: HashMap::new(), slots: Vec::new(), vacant: Vec::new() };
        Self { key, hasher: RandomState::new(), table: Mutex::new(table) }
    }
}

impl<K> Drop for Table<K> {
    fn drop(&mut self) {
        discard_each(self.slots.drain(..));
    }
}

impl<K> Table<K> {
    fn slot(&mut self, id: usize) -> &mut Slot<K> {
        self.slots[id].as_mut().expect("an id in use has a key")
    }

    fn find(&mut self, hash: u64, matches: impl Fn(&Slot<K>) -> bool) -> Option<usize> {
        let mut id = *self.by_hash.get(&hash)?;
        while !matches(self.slot(id)) {
            id = self.slot(id).same_hash?;
        }
        Some(id)
    }

    fn insert(&mut self, key: K, hash: u64) -> usize {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[id] =
            Some(Slot { key, hash, same_hash: self.by_hash.insert(hash, id), items: 0 });
        id
    }

    fn remove(&mut self, id: usize) -> Option<K> {
        let Slot { hash, same_hash, .. } = *self.slot(id);
        match (self.find(hash, |slot| slot.same_hash == Some(id)), same_hash) {
            (Some(before), _) => self.slot(before).same_hash = same_hash,
            (None, Some(next)) => _ = self.by_hash.insert(hash, next),
            (None, None) => _ = self.by_hash.remove(&hash),
        }
        self.vacant.push(id);
        self.slots[id].take().map(|slot| slot.key)
    }
}

impl<X, F: Fn(&X) -> K + Send + Sync, K: Hash + Eq + Send> Keys<X> for KeyTable<F, K> {
    fn acquire(&self, item: &X) -> KeyId {
        let key = (self.key)(item);
        let hash = self.hasher.hash_one(&key);
        let mut table = self.table.lock();
        let (id, duplicate) = match table.find(hash, |slot| slot.key == key) {
            Some(id) => (id, Some(key)),
            None => (table.insert(key, hash), None),
        };
        table.slot(id).items += 1;
        drop(table);
        discard(duplicate);
        KeyId(id)
    }

    fn release(&self, freed: Vec<FreedKey>) {
        let mut table = self.table.lock();
        let mut unused = Vec::new();
        for FreedKey { key: KeyId(id), items } in freed {
            table.slot(id).items -= items;
            if table.slot(id).items == 0 {
                unused.extend(table.remove(id));
            }
        }
        drop(table);
        discard_each(unused);
    }
}

pub(crate) trait Ranks<X>: Send {
    fn note(&mut self, item: &X);

    /// Each item's place in the order of starts: highest rank first, equal ones in input order.
    fn places(&mut self) -> Vec<usize>;
}

pub(crate) struct RankList<F, K> {
    rank: F,
    ranks: Vec<(K, usize)>,
}

impl<F, K> RankList<F, K> {
    pub(crate) fn new(rank: F) -> Self {
        Self { rank, ranks: Vec::new() }
    }
}

impl<F, K> Drop for RankList<F, K> {
    fn drop(&mut self) {
        discard_each(self.ranks.drain(..));
    }
}

impl<X, F: Fn(&X) -> K + Send, K: Ord + Send> Ranks<X> for RankList<F, K> {
    fn note(&mut self, item: &X) {
        self.ranks.push(((self.rank)(item), self.ranks.len()));
    }

    fn places(&mut self) -> Vec<usize> {
        self.ranks.sort_by(|a, b| b.0.cmp(&a.0));
        let mut places = vec![0; self.ranks.len()];
        for (place, &(_, index)) in self.ranks.iter().enumerate() {
            places[index] = place;
        }
        discard_each(self.ranks.drain(..));
        places
    }
}
