//! The memory that items and results are in. This is all the `unsafe` code of a batch.

#![allow(unsafe_code)]

mod chunk;
mod span;

pub(crate) use chunk::{Fence, Monitor, Outputs, Runner, Slots, Stopped, Unstarted, start};
pub(crate) use span::{Filled, Recycler, Vacant};
