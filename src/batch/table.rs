//! A map from an item's index.

use std::collections::BTreeMap;

pub(super) enum Table<V> {
    /// For a few items out of any number.
    Sparse(BTreeMap<usize, V>),
    /// For a batch that holds all of its items anyway, and visits them in no order.
    Dense(Vec<Option<V>>),
}

impl<V> Table<V> {
    pub(super) fn new(is_dense: bool) -> Self {
        if is_dense { Self::Dense(Vec::new()) } else { Self::Sparse(BTreeMap::new()) }
    }

    pub(super) fn insert(&mut self, index: usize, value: V) {
        match self {
            Self::Sparse(map) => _ = map.insert(index, value),
            Self::Dense(list) => {
                list.resize_with(list.len().max(index + 1), || None);
                list[index] = Some(value);
            }
        }
    }

    pub(super) fn get_mut(&mut self, index: usize) -> Option<&mut V> {
        match self {
            Self::Sparse(map) => map.get_mut(&index),
            Self::Dense(list) => list.get_mut(index)?.as_mut(),
        }
    }

    pub(super) fn remove(&mut self, index: usize) -> Option<V> {
        match self {
            Self::Sparse(map) => map.remove(&index),
            Self::Dense(list) => list.get_mut(index)?.take(),
        }
    }

    /// Takes every value, in order.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = V> + use<V> {
        let (map, list) = match self {
            Self::Sparse(map) => (std::mem::take(map), Vec::new()),
            Self::Dense(list) => (BTreeMap::new(), std::mem::take(list)),
        };
        map.into_values().chain(list.into_iter().flatten())
    }
}
