//! Plain values and errors. Nothing here starts a thread or waits.

mod counts;
mod error;
mod failure;
mod pace;
mod panic;
mod priority;
mod progress;
mod retry;

pub(crate) use counts::{Counts, Stop};
pub use error::{AllFailed, BuildError, Cancelled, GraphError, QueueFull};
pub(crate) use error::{BuildFault, require_positive};
pub use failure::{Cause, Failure, Outcome};
pub(crate) use pace::Pace;
pub use panic::Panic;
pub use priority::Priority;
pub(crate) use priority::Turns;
pub use progress::{Progress, Stats};
pub use retry::Retry;
