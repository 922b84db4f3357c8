//! Fingerprints, by which the contenders' answers are compared.

use std::collections::HashMap;

/// A fingerprint that depends on the order.
pub fn digest(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, mix)
}

/// One step of a [`digest`].
pub fn mix(digest: u64, value: u64) -> u64 {
    digest.rotate_left(1).wrapping_add(value)
}

/// A fingerprint that does not depend on the order.
pub fn sum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::wrapping_add)
}

/// What a contender returns.
pub trait Answer {
    fn fingerprint(self) -> u64;
}

impl Answer for () {
    fn fingerprint(self) -> u64 {
        0
    }
}

impl Answer for u64 {
    fn fingerprint(self) -> u64 {
        self
    }
}

impl Answer for &str {
    fn fingerprint(self) -> u64 {
        digest(self.bytes().map(u64::from))
    }
}

impl Answer for String {
    fn fingerprint(self) -> u64 {
        self.as_str().fingerprint()
    }
}

impl<const N: usize> Answer for [u64; N] {
    fn fingerprint(self) -> u64 {
        digest(self)
    }
}

impl<T: Answer, E> Answer for Result<T, E> {
    fn fingerprint(self) -> u64 {
        self.ok().expect("nothing fails").fingerprint()
    }
}

impl<T: Answer> Answer for Vec<T> {
    fn fingerprint(self) -> u64 {
        digest(self.into_iter().map(T::fingerprint))
    }
}

impl<K: Answer> Answer for HashMap<K, u64> {
    fn fingerprint(self) -> u64 {
        sum(self.into_iter().map(|(key, count)| key.fingerprint().wrapping_mul(count)))
    }
}
