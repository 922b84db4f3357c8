//! Memory stays within its bounds, and grows no faster than the job needs.
//!
//! This is a binary of its own because it counts the allocations of the whole process. To run the
//! large sizes, and see the times:
//!
//! ```text
//! GROWTH_SCALE=100 cargo test --release --test growth -- --nocapture
//! ```

mod heap;
#[cfg(target_os = "linux")]
mod resident;
#[allow(dead_code, unused_imports, reason = "most of it is for the other binary")]
#[path = "../promises/support/mod.rs"]
mod support;

const MIB: usize = 1 << 20;
