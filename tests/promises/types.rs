//! The auto traits of the public types. What must not compile is among the doctests.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use static_assertions::{assert_impl_all, assert_not_impl_any};
use workcrew::*;

macro_rules! assert_shareable {
    ($($name:ty),+) => {
        $(assert_impl_all!($name: Send, Sync, Unpin, UnwindSafe, RefUnwindSafe, Debug);)+
    };
}

assert_shareable!(Pool, CancelToken, CancelGuard, RateLimit, JobContext, Retry, Priority);
assert_shareable!(Progress, Stats, Panic, Failure<String>, Cause<String>, AllFailed<String>);
assert_shareable!(Task<Cell<u8>>, Handle<Cell<u8>>, Stream<'static, u8>, Unordered<'static, u8>);
assert_impl_all!(Stream<'static, Cell<u8>>: Send);
assert_impl_all!(Scope<'static, 'static>: Send, Sync, Debug);
assert_impl_all!(PoolBuilder: Send, Sync, Clone, Debug, Default);
assert_impl_all!(Batch<'static, 'static, std::ops::Range<u8>, u8>: Send, Debug);
assert_impl_all!(Job<'static, 'static, fn(&JobContext), ()>: Send, Debug);

assert_impl_all!(Failure<String>: Error);
assert_impl_all!(AllFailed<String>: Error);
assert_impl_all!(BuildError: Error, Send, Sync);
assert_impl_all!(GraphError: Error, Send, Sync);
assert_impl_all!(Cancelled: Error, Send, Sync, Copy);
assert_impl_all!(QueueFull<fn()>: Error, Send, Sync);
assert_impl_all!(Retry: Copy, Default);

assert_not_impl_any!(Pool: Clone);
assert_not_impl_any!(Failure<Rc<u8>>: Send, Sync);
assert_not_impl_any!(Stream<'static, Cell<u8>>: Sync);

assert_shareable!(Limit, PerKey<String, Limit>, PerKey<String, RateLimit>);
assert_impl_all!(Limit: Clone);
assert_impl_all!(PerKey<String, Limit>: Clone);
assert_impl_all!(Failure<String>: PartialEq);
assert_not_impl_any!(Failure<std::io::Error>: PartialEq);
assert_impl_all!(Task<u8, String>: IntoFuture<Output = Outcome<u8, String>>);
assert_impl_all!(<Task<Cell<u8>> as IntoFuture>::IntoFuture: Send, Unpin, Debug);
#[cfg(feature = "journal")]
assert_impl_all!(Journal: Send, Sync, Debug);

// These are what keep `dependencies` from a crawl, and `unique_by` from following `dependencies`.
assert_not_impl_any!(Crawl: NotCrawl);
assert_not_impl_any!(Numbered<u8>: Unpin);
