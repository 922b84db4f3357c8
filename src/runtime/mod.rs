//! The threads of a pool and what they share. It runs [`Work`](work::Work), and knows nothing of
//! tasks or batches.

pub(crate) mod builder;
pub(crate) mod capacity;
mod counter;
pub(crate) mod current;
mod fifo;
mod foreign_waits;
mod offers;
pub(crate) mod pool;
pub(crate) mod queue;
pub(crate) mod registry;
pub(crate) mod scope;
pub(crate) mod shared;
mod sleep;
mod time_share;
pub(crate) mod timers;
pub(crate) mod wait;
pub(crate) mod work;
