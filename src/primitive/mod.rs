//! Building blocks that know nothing of pools or jobs.

pub(crate) mod event;
#[cfg(all(test, loom))]
mod loom_sync;
pub(crate) mod parcel;
pub(crate) mod roster;
#[cfg(not(all(test, loom)))]
mod spin;
pub(crate) mod sync;
pub(crate) mod timers;
pub(crate) mod token;
pub(crate) mod unwind;
