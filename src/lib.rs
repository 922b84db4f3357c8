#![doc = include_str!("../docs/guide.md")]

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/migration.md")]
mod manual {}

mod api;
mod attempt;
mod batch;
#[cfg(feature = "journal")]
mod journal;
mod limit;
#[cfg(all(test, loom))]
mod models;
mod primitive;
mod runtime;
#[cfg(all(test, not(loom)))]
mod scaling;
mod task;
mod tuning;
mod value;

pub use api::batch::Batch;
pub use api::erase::Scope;
pub use api::job::Job;
pub use api::markers::{CanFail, Crawl, Fallible, NotCrawl, Numbered, Plain};
pub use attempt::context::JobContext;
pub use batch::handle::Handle;
pub use batch::stream::{Stream, Unordered};
#[cfg(feature = "journal")]
pub use journal::Journal;
pub use limit::handles::{Limit, RateLimit};
pub use limit::per_key::{AnyLimit, PerKey};
pub use primitive::token::{CancelGuard, CancelToken};
pub use runtime::builder::PoolBuilder;
pub use runtime::pool::Pool;
pub use task::handle::{Task, TaskFuture};
pub use value::{
    AllFailed, BuildError, Cancelled, Cause, Failure, GraphError, Outcome, Panic, Priority,
    Progress, QueueFull, Retry, Stats,
};
