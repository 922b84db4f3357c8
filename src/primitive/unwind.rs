//! Panic guards. All user code runs inside one of these, destructors included.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::value::Panic;

/// Runs `f`, and returns its panic as a value.
#[inline]
pub(crate) fn catch<T>(f: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(f)).map_err(Panic::new)
}

/// Runs `f`, whose panic has nobody to go to. The panic hook has already reported it.
#[inline]
pub(crate) fn contain(f: impl FnOnce()) {
    if let Err(panic) = catch(f) {
        drop_payload(panic);
    }
}

/// Drops a user's value.
#[inline]
pub(crate) fn discard<T>(value: T) {
    contain(|| drop(value));
}

/// Drops values one by one. Dropping their collection would abort on the second panic.
pub(crate) fn discard_each<T>(values: impl IntoIterator<Item = T>) {
    values.into_iter().for_each(discard);
}

/// A payload may panic when dropped, with another such payload. An endless chain is leaked.
#[cold]
fn drop_payload(mut panic: Panic) {
    for _ in 0..16 {
        match catch(|| drop(panic)) {
            Ok(()) => return,
            Err(next) => panic = next,
        }
    }
    mem::forget(panic);
}
