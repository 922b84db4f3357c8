//! Admission: when an attempt may start, for single jobs and batch items alike.
//!
//! Each job or item has a [`Ticket`](ticket::Ticket), with its limits and the time before which it
//! must not start. A limit is an [`Allowance`](allowance::Allowance) and the
//! [`Waiters`](waiters::Waiters) for it, neither of which has a lock or a clock, behind one lock.

mod adaptive;
mod allowance;
pub(crate) mod handles;
pub(crate) mod keys;
pub(crate) mod per_key;
pub(crate) mod shared;
#[cfg(all(test, not(loom)))]
mod tests;
pub(crate) mod ticket;
mod waiters;
