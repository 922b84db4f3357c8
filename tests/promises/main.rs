//! What the library promises, a module for each promise, through its public interface.
//!
//! Events are ordered with gates. "At once" means while the thing that must not be waited for is
//! still gated. Where a real timer is under test, only lower bounds on time are asserted.

mod adaptive;
mod back_pressure;
mod cancellation;
mod combined_limits;
mod crawls;
mod dependencies;
mod estimates;
mod failure;
mod failure_details;
#[cfg(any(feature = "indicatif", feature = "tracing"))]
mod features;
mod folds;
mod futures;
mod inference;
mod joins;
mod lifetimes;
mod limit_of_one;
mod limits;
mod nesting;
mod outcomes;
mod panics;
mod pause;
mod per_key;
mod placement;
mod priority;
mod progress;
mod queue;
mod rates;
mod retry;
mod schedules;
mod scope_panics;
mod scopes;
mod settings;
mod shared_limits;
mod shares;
mod shutdown;
mod slow_input;
mod stalls;
mod stop_after;
mod stress;
mod support;
mod time;
mod timed_waits;
mod tokens;
mod types;
mod unique;
mod wait_chains;
mod window;
