//! A shared limit for each host, tenant or account.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use super::handles::{Limit, RateLimit};
use super::keys::{KeyTable, LimitRef};

/// A [`Limit`] or a [`RateLimit`] for each key. Clones share the limits.
///
/// A key is forgotten once nothing uses its limit and no hold or recent start would be lost with
/// it, unless the limit has been `set`. So keys may come and go without bound.
///
/// ```
/// use workcrew::{Limit, PerKey, Pool};
///
/// let (pool, accounts) = (Pool::new(8), PerKey::new(|_: &u32| Limit::new(1)));
/// for (account, event) in [(7, "open"), (9, "open"), (7, "close")] {
///     // In order for each account, and in parallel between them.
///     pool.job(move |_| println!("{account}: {event}")).limit(&accounts.get(account)).submit();
/// }
/// ```
#[doc(alias = "keyed")]
pub struct PerKey<K, L> {
    /// Each key's limit is kept as `make` gave it, which may be as the use of another table's key.
    table: Arc<KeyTable<'static, K, (LimitRef<'static>, u32)>>,
    make: Arc<dyn Fn(&K) -> L + Send + Sync>,
}

/// [`Limit`] or [`RateLimit`]. No other type can implement it.
pub trait AnyLimit: sealed::Parts {}

impl AnyLimit for Limit {}
impl AnyLimit for RateLimit {}

mod sealed {
    use super::{Limit, RateLimit};

    /// A `RateLimit` is a limit and a cost, and so can stand for either type.
    pub trait Parts {
        fn into_parts(self) -> RateLimit;
        fn from_parts(parts: RateLimit) -> Self;
    }

    impl Parts for Limit {
        fn into_parts(self) -> RateLimit {
            RateLimit { limit: self.0, cost: 1 }
        }

        fn from_parts(parts: RateLimit) -> Self {
            Self(parts.limit)
        }
    }

    impl Parts for RateLimit {
        fn into_parts(self) -> Self {
            self
        }

        fn from_parts(parts: Self) -> Self {
            parts
        }
    }
}

impl<K: Hash + Eq + Send + 'static, L: AnyLimit> PerKey<K, L> {
    /// `make` gives the limit of a key that is new, or was forgotten. [`PerKey`] has an example.
    pub fn new(make: impl Fn(&K) -> L + Send + Sync + 'static) -> Self {
        Self { table: KeyTable::new(), make: Arc::new(make) }
    }

    /// The limit of `key`: the same one for all equal keys. [`PerKey`] has an example.
    pub fn get(&self, key: K) -> L {
        let (limit, (_, cost)) = self.table.get(key, |key| {
            let RateLimit { limit, cost } = (self.make)(key).into_parts();
            (Arc::clone(limit.shared()), (limit, cost))
        });
        L::from_parts(RateLimit { limit, cost })
    }
}

impl<K, L> Clone for PerKey<K, L> {
    fn clone(&self) -> Self {
        Self { table: Arc::clone(&self.table), make: Arc::clone(&self.make) }
    }
}

impl<K, L> fmt::Debug for PerKey<K, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerKey").finish_non_exhaustive()
    }
}

impl<K, L> std::panic::UnwindSafe for PerKey<K, L> {}
impl<K, L> std::panic::RefUnwindSafe for PerKey<K, L> {}
