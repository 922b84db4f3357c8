//! A thread pool for blocking programs.

mod attempt;
mod batch;
mod front;
#[cfg(all(test, loom))]
mod models;
mod primitive;
mod runtime;
mod task;
mod value;

pub use attempt::context::JobContext;
pub use batch::handle::Handle;
pub use batch::stream::{Stream, Unordered};
pub use front::batch::Batch;
pub use front::job::Job;
pub use front::options::{Fallible, Plain};
pub use front::region::Scope;
pub use primitive::token::{CancelGuard, CancelToken};
pub use runtime::builder::PoolBuilder;
pub use runtime::pool::Pool;
pub use runtime::rate::RateLimit;
pub use task::handle::Task;
pub use value::{
    AllFailed, BuildError, Cancelled, Cause, Failure, GraphError, Outcome, Panic, Priority,
    Progress, QueueFull, Retry, Stats,
};
