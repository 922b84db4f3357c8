//! What the library promises, a module for each promise, through its public interface.
//!
//! Events are ordered with gates. "At once" means while the thing that must not be waited for is
//! still gated. Where a real timer is under test, only lower bounds on time are asserted.

mod back_pressure;
mod cancellation;
mod dependencies;
mod failure;
#[cfg(any(feature = "indicatif", feature = "tracing"))]
mod features;
mod lifetimes;
mod limits;
mod nesting;
mod outcomes;
mod panics;
mod pause;
mod placement;
mod priority;
mod progress;
mod retry;
mod scopes;
mod settings;
mod slow_input;
mod stress;
mod support;
mod time;
mod tokens;
mod types;
