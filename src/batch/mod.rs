//! Batches. An item comes from the [`source`], waits in [`admission`], runs in a chunk of the
//! [`executor`], and leaves its outcome in the [`sink`]; the [`window`] bounds how many are held.
//!
//! All of those but the executor make up the [`store`]. The [`scheduler`] moves items between the
//! two, and [`shared`] puts it behind a lock. The threads that take that lock are the [`worker`]s, the
//! [`reader`], the [`reporter`] and the [`consumer`], which is a [`handle`] or a [`stream`].

pub(crate) mod admission;
pub(crate) mod buffer;
pub(crate) mod consumer;
pub(crate) mod context;
mod deferred;
pub(crate) mod executor;
pub(crate) mod handle;
pub(crate) mod item;
mod progress;
pub(crate) mod reader;
pub(crate) mod reporter;
mod scheduler;
pub(crate) mod shared;
pub(crate) mod sink;
pub(crate) mod source;
pub(crate) mod store;
pub(crate) mod stream;
mod table;
mod ties;
mod window;
mod worker;
