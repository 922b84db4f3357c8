//! Property tests of admission. They drive the real code on one thread and a fake clock, and hold
//! each start against a [`ledger`] that works its answers out from scratch.
//!
//! The seed is fixed. `PROPTEST_CASES=100000` tries more cases.

mod cases;
mod ledger;
mod pools;
mod sources;
mod tickets;

use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::value::Priority;

/// The unit of spans, holds and backoffs.
const TICK: Duration = Duration::from_millis(1);
/// Longer than all of those, and than the pause of an adaptive limit.
const LONG_TIME: Duration = Duration::from_secs(60);
/// How many shared limits a case has.
const LIMITS: usize = 4;

fn config() -> ProptestConfig {
    let (rng_seed, failure_persistence, max_shrink_iters) = (RngSeed::Fixed(1), None, 20_000);
    ProptestConfig { rng_seed, failure_persistence, max_shrink_iters, ..ProptestConfig::default() }
}

fn priority() -> impl Strategy<Value = Priority> {
    select(&[Priority::Low, Priority::Normal, Priority::Normal, Priority::High][..])
}

/// Up to `most` limits, each with a cost. A limit may come twice, and a cost may exceed any total.
fn claims(most: usize) -> impl Strategy<Value = Vec<(usize, u32)>> {
    vec((0..LIMITS, 0..6_u32), 0..=most)
}
