//! Keys and values come back exactly, or their item fails and the batch stops.

use std::collections::BTreeMap;
use std::io;
use std::io::ErrorKind::{InvalidData, InvalidInput};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use workcrew::Pool;

use crate::scratch::{Scratch, Storable, noted};
use crate::support::{Ending, Log, at_once, attempts, sketch, values, watch};

/// Stores `originals`, and returns what a second run loads.
#[track_caller]
fn reloaded<T: Storable + Clone + Sync>(originals: &[T]) -> Vec<T> {
    let scratch = Scratch::new();
    assert_eq!(values(scratch.run(originals.len(), |item| originals[item].clone()).0), originals);
    values(scratch.run(originals.len(), |_| panic!("it is stored")).0)
}

#[test]
fn floats_come_back_bit_for_bit() {
    let _watch = watch();
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = [0.0, -0.0, 0.1 + 0.2, 5e-324, f64::MIN_POSITIVE, f64::MAX, 1e23];
    let doubles = edges.into_iter().chain(std::iter::repeat_with(|| f64::from_bits(rng.u64(..))));
    let pairs = doubles.map(|double| (double, f32::from_bits(double.to_bits() as u32)));
    let pairs: Vec<_> = pairs.filter(|(a, b)| a.is_finite() && b.is_finite()).take(5000).collect();
    let bits = |(a, b): &(f64, f32)| (a.to_bits(), b.to_bits());
    assert!(reloaded(&pairs).iter().map(bits).eq(pairs.iter().map(bits)));
}

#[test]
fn values_of_other_shapes_come_back() {
    let _watch = watch();
    assert_eq!(reloaded(&[()]), [()]);
    assert_eq!(reloaded(&[None, Some(0)]), [None, Some(0)]);
    assert_eq!(reloaded(&[(u128::MAX, i128::MIN)]), [(u128::MAX, i128::MIN)]);
    let map = [BTreeMap::from([(2, Ok(1)), (1, Err("\n".to_owned()))])];
    assert_eq!(reloaded(&map), map);
    let json = [serde_json::json!({"z": [1.25, null], "a": {"big": u64::MAX}})];
    assert_eq!(reloaded(&json), json);
}

#[test]
fn raw_json_with_line_breaks_stays_on_one_line() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Raw(Box<RawValue>);
    impl PartialEq for Raw {
        fn eq(&self, other: &Self) -> bool {
            self.0.get().split_whitespace().eq(other.0.get().split_whitespace())
        }
    }
    let _watch = watch();
    let raw = [Raw(RawValue::from_string("[\n1,\r\n2\n]".into()).unwrap())];
    assert_eq!(reloaded(&raw), raw);
}

#[test]
fn any_text_is_a_key() {
    let _watch = watch();
    let keys = ["", " ", "a\nb", "a\r\nb", "a\\nb", "\"]", "\0", "\u{feff}", "\u{2028}", "🦀"];
    let (pool, scratch, ran) = (Pool::new(2), Scratch::new(), Log::new());
    for _ in 0..2 {
        let batch = pool.try_batch(0..keys.len(), |item, _| noted(ran, item));
        let results = batch.resume(scratch.open(), |&item| keys[item].into()).all().unwrap();
        assert!(results.into_iter().eq(100..100 + keys.len()));
        assert_eq!(ran.get().len(), keys.len());
    }
}

/// Item 1 of three gives `bad`, which must not be stored.
#[track_caller]
fn assert_not_stored<T: Storable + Clone + Sync>(good: T, bad: T, cause: &str) {
    let (pool, scratch) = (Pool::new(1), Scratch::new());
    let batch = pool.try_batch(0..3, |item, _| Ok(if item == 1 { &bad } else { &good }.clone()));
    let outcomes = batch.retry(at_once(3)).resume(scratch.open(), usize::to_string).all_settled();
    assert_eq!((sketch(&outcomes).as_str(), attempts(&outcomes[1])), (".ec", 1));
    scratch.assert_failed(&outcomes[1], InvalidData, &["\"1\"", cause]);
    assert_eq!(scratch.run(3, |_| good.clone()).1, [1, 2]);
}

#[test]
fn a_value_that_would_not_come_back_is_not_written() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Partial {
        #[serde(skip)]
        hidden: u8,
    }
    let _watch = watch();
    assert_not_stored(1.0, f64::NAN, "null");
    assert_not_stored(Some(1.0), Some(f64::INFINITY), "different value");
    assert_not_stored(Some(Some(1)), Some(None), "different value");
    assert_not_stored(Partial { hidden: 0 }, Partial { hidden: 1 }, "different value");
    assert_not_stored(BTreeMap::new(), BTreeMap::from([((1, 2), 3)]), "key must be a string");
}

#[test]
fn a_changed_result_type_fails_with_the_line_and_loses_nothing() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(1), Scratch::with([2, 0]));
    let before = scratch.bytes();
    let batch = pool.try_batch(0..3, |item, _| Ok(format!("{item}"))).retry(at_once(3));
    let outcomes = batch.resume(scratch.open(), usize::to_string).all_settled();
    assert_eq!(sketch(&outcomes), "ecc");
    scratch.assert_failed(&outcomes[0], InvalidData, &["line 3:", "\"0\"", "expected a string"]);
    assert_eq!(scratch.bytes(), before);
}

#[test]
fn a_key_that_comes_twice_fails_the_second_item_and_stops_the_batch() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        for scratch in [Scratch::new(), Scratch::with([0])] {
            let ran = Log::new();
            let batch = pool.try_batch([0, 1, 0, 3], move |item, _| noted(ran, item)).window(1);
            let batch = batch.retry(at_once(3)).resume(scratch.open(), usize::to_string);
            let outcomes = ending.run(&pool, batch);
            assert_eq!(sketch(&outcomes), "..ec");
            scratch.assert_failed(&outcomes[2], InvalidInput, &["\"0\"", "twice"]);
            assert_eq!((ran.get().last(), scratch.stored()), (Some(&1), vec![0, 1]));
        }
    }
}

#[test]
fn all_returns_the_journals_error_in_the_jobs_own_type() {
    let _watch = watch();
    let (pool, scratch) = (Pool::new(4), Scratch::new());
    let batch = pool.try_batch(0..1000, |item, _| anyhow::Ok(1.0 / (item as f64 - 500.0)));
    let failure = batch.resume(scratch.open(), usize::to_string).all().unwrap_err();
    assert_eq!(failure.index(), 500);
    assert!(failure.into_error().unwrap().is::<io::Error>());
}
