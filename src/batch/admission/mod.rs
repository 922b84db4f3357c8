//! Decides which waiting item starts next: by rank, key, budget, dependencies and backoff.
//!
//! This is a state machine with no threads, locks or clock. Waiting is a state here, never a
//! sleeping worker. An item moves from the stage (until the whole input is read, if ranks or
//! dependencies need that, and until its dependencies succeed) to the ready list; from there to a
//! [`Lease`], with a stop in its key's lane if that is full; and back through the backoff list if
//! it is retried.

mod graph;
mod keys;
mod machine;
mod ready;
mod tag;
#[cfg(all(test, not(loom)))]
mod tests;

pub(crate) use graph::Graph;
pub(crate) use keys::FreedKey;
pub(crate) use machine::{Admission, Lease, Limits};
pub(crate) use tag::{Claims, Entry, KeyId, Tag};
