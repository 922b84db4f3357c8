//! The places of each key, and the items that wait for one.
//!
//! # Invariant
//!
//! If a key has a free place and parked items, one of its items is in the ready list. So
//! [`Lanes::promote`] follows whenever a place is vacated or such an item is taken.

use super::ready::{Ranked, Ready};
use super::tag::{Entry, KeyId};

/// A key whose items have all ended. The reader may already have met it again, so this says for
/// how many items it speaks.
#[derive(Debug)]
pub(crate) struct FreedKey {
    pub(crate) key: KeyId,
    pub(crate) items: usize,
}

pub(super) struct Lanes<X> {
    places: usize,
    lanes: Vec<Lane<X>>,
    freed: Vec<FreedKey>,
}

struct Lane<X> {
    occupied: usize,
    /// The last lease that took a place.
    newest_lease: u64,
    arrived: usize,
    departed: usize,
    parked: Ready<X>,
}

impl<X> Lanes<X> {
    pub(super) fn new(places: usize) -> Self {
        Self { places, lanes: Vec::new(), freed: Vec::new() }
    }

    pub(super) fn arrive(&mut self, key: Option<KeyId>) {
        let Some(KeyId(id)) = key else { return };
        while self.lanes.len() <= id {
            let parked = Ready::default();
            self.lanes.push(Lane { occupied: 0, newest_lease: 0, arrived: 0, departed: 0, parked });
        }
        self.lanes[id].arrived += 1;
    }

    pub(super) fn depart(&mut self, key: Option<KeyId>) {
        if let Some(key) = key {
            self.lanes[key.0].departed += 1;
            self.free_if_unused(key);
        }
    }

    pub(super) fn is_full(&self, key: KeyId) -> bool {
        self.lanes[key.0].occupied >= self.places
    }

    pub(super) fn admits(&self, key: KeyId, lease: u64) -> bool {
        !self.is_full(key) || self.lanes[key.0].newest_lease == lease
    }

    /// Returns whether the lease has taken a place that it did not have.
    pub(super) fn occupy(&mut self, key: KeyId, lease: u64) -> bool {
        let lane = &mut self.lanes[key.0];
        let is_new = std::mem::replace(&mut lane.newest_lease, lease) != lease;
        lane.occupied += usize::from(is_new);
        is_new
    }

    pub(super) fn vacate(&mut self, key: KeyId) {
        self.lanes[key.0].occupied -= 1;
        self.free_if_unused(key);
    }

    fn free_if_unused(&mut self, key: KeyId) {
        let lane = &mut self.lanes[key.0];
        if lane.occupied == 0 && lane.departed == lane.arrived {
            self.freed.push(FreedKey { key, items: lane.arrived });
            (lane.arrived, lane.departed, lane.parked) = (0, 0, Ready::default());
        }
    }

    pub(super) fn park(&mut self, key: KeyId, ranked: Ranked<X>) {
        self.lanes[key.0].parked.push(ranked.rank, ranked.entry);
    }

    pub(super) fn promote(&mut self, key: Option<KeyId>, ready: &mut Ready<X>) {
        let with_place = key.filter(|&key| !self.is_full(key));
        if let Some(first) = with_place.and_then(|key| self.lanes[key.0].parked.pop()) {
            ready.push(first.rank, first.entry);
        }
    }

    pub(super) fn take_freed(&mut self) -> Vec<FreedKey> {
        std::mem::take(&mut self.freed)
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Entry<X>> {
        self.lanes.iter_mut().flat_map(|lane| lane.parked.drain())
    }
}
