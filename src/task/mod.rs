//! Single jobs.

pub(crate) mod cell;
pub(crate) mod chore;
pub(crate) mod handle;
mod schedule;
