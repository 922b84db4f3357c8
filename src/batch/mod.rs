//! Batches. From the bottom up: [`run`] and [`admission`], the [`input`] side, the [`board`] that
//! tracks every item, the [`engine`] that puts it behind a lock, and the public handles.

pub(crate) mod admission;
pub(crate) mod board;
pub(crate) mod engine;
pub(crate) mod handle;
pub(crate) mod input;
pub(crate) mod routine;
pub(crate) mod run;
pub(crate) mod stream;
