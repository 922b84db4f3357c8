//! The threads of a pool and what they share. It runs [`Work`](shared::Work), and knows nothing of
//! tasks or batches.

pub(crate) mod builder;
pub(crate) mod census;
pub(crate) mod current;
mod idle;
mod lane;
pub(crate) mod latch;
pub(crate) mod pool;
mod queue;
pub(crate) mod rate;
mod room;
pub(crate) mod shared;
mod tally;
