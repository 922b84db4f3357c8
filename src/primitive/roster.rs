//! A list whose entries can leave in any order.

use std::collections::BTreeMap;

/// An entry's place in a [`Roster`]. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(u64);

/// Entries in order of arrival. Memory is returned as they leave.
pub(crate) struct Roster<T> {
    entries: BTreeMap<Place, T>,
    arrivals: u64,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), arrivals: 0 }
    }
}

impl<T> Roster<T> {
    pub(crate) fn insert(&mut self, entry: T) -> Place {
        self.arrivals += 1;
        let place = Place(self.arrivals);
        self.entries.insert(place, entry);
        place
    }

    pub(crate) fn remove(&mut self, place: Place) -> Option<T> {
        self.entries.remove(&place)
    }

    pub(crate) fn first(&self) -> Option<(Place, &T)> {
        self.entries.first_key_value().map(|(&place, entry)| (place, entry))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(&mut self.entries).into_values()
    }

    /// A copy of the entries, for use after the roster's lock is released.
    pub(crate) fn snapshot(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.entries.values().cloned().collect()
    }
}
