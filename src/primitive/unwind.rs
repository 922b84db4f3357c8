//! Panic guards. All user code runs inside one of these, destructors included.

use std::mem;
use std::ops::{Deref, DerefMut};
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

/// A user's value that is kept among others, and so must not unwind when it is dropped.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Guarded<T>(Option<T>);

impl<T> Guarded<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn into_inner(mut self) -> T {
        self.0.take().expect("it has not been dropped")
    }
}

impl<T> Deref for Guarded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it has not been dropped")
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it has not been dropped")
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}
