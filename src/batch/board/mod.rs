//! Where every item of a batch is: waiting, in a run, or settled. The engine keeps the board behind
//! its lock. The board itself never waits, reads no clock and runs no user code.
//!
//! # Invariants
//!
//! 1. An item that has been read is in exactly one place: the backlog, admission, a run, or the
//!    counts. It gets to the counts only through `book`.
//! 2. Once the batch has stopped, nothing waits and every run has been recalled. An item that comes
//!    back or arrives late is settled on the spot.
//! 3. A user's value that is not wanted goes to the trash, for the engine to drop outside the lock.

mod backlog;
mod lap;
mod layout;
pub(crate) mod results;
mod runs;
mod settle;
mod state;

pub(crate) use lap::{Exit, HANDOVER, Lap, OVERDUE, SLICE, stamp};
pub(crate) use layout::{Fate, Goal, Layout};
pub(crate) use runs::Seat;
pub(crate) use state::{Board, Trash};
