//! Random graphs, beside a search for cycles that is slow and plainly right.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Graph;
use crate::value::GraphError;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_graph_is_refused_exactly_if_it_has_a_cycle_and_that_is_named(
        needs in vec(prop_oneof![vec(0..8_usize, 0..2), vec(0..8_usize, 0..3)], 8),
    ) {
        let keys: Vec<usize> = (0..needs.len()).collect();
        let mut done = Vec::new();
        while let Some(&next) = keys.iter().find(|&key| {
            !done.contains(key) && needs[*key].iter().all(|need| done.contains(need))
        }) {
            done.push(next);
        }
        match Graph::new(&keys, |key| needs[key].clone()) {
            Ok(_) => assert_eq!(done.len(), keys.len()),
            Err(GraphError::Cycle { keys }) => {
                let cycle: Vec<usize> = keys.iter().map(|key| key.parse().unwrap()).collect();
                let mut steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
                assert!(!cycle.is_empty() && steps.all(|(&key, next)| needs[key].contains(next)));
            }
            Err(other) => panic!("{other}"),
        }
    }
}
