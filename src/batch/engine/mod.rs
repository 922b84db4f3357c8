//! A running batch: the board behind a lock, and the threads that meet there.
//!
//! # Invariants
//!
//! 1. Whoever changes the state unlocks it through `commit`, which derives every consequence from
//!    the new state: tickets, alarms, wake-ups, the batch's end. No caller has to remember one.
//! 2. User code never runs under the lock. A thread that holds users' values outside the lock has a
//!    seat, is counted in `State::sweepers`, is the reporter, or is a member of the scope itself.
//! 3. The batch closes when every item is settled and no such thread is left, and only after its
//!    kit is dropped. A closed batch holds no user value but results that its handle owns.
//! 4. Locks nest in this order: `gathered`, `state`, then any one of `inbox`, the rate limit and
//!    the pool's.

mod bells;
mod blueprint;
mod commit;
mod gather;
mod gathered;
mod outlet;
mod read;
pub(crate) mod report;
mod serve;
mod state;
mod wait;
mod work;

pub(crate) use blueprint::{Blueprint, Kit, Mode};
pub(crate) use gathered::Gathered;
pub(crate) use outlet::Outlet;
pub(crate) use report::{Observer, Reporter};
pub(crate) use state::{Audience, Engine};
