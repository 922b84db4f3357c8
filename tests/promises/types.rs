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
