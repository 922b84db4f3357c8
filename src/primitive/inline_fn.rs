//! A `Box<dyn FnOnce>` that holds a small closure in place.
//!
//! A box is made on the producer's core and freed on a worker's. Fetching that memory back for the
//! next box takes longer than all the rest of queueing and running a tiny job.
//!
//! # Invariant
//!
//! `space` holds a value of the type that `invoke` was instantiated with. Only `call`, which consumes
//! the closure, reads it.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;

type Space = MaybeUninit<[usize; 2]>;

/// A `FnOnce(&A, B) -> R + Send + 'a`. It must be called: dropping it leaks the closure.
pub(crate) struct InlineFn<'a, A, B, R> {
    space: Space,
    invoke: unsafe fn(Space, &A, B) -> R,
    closure: PhantomData<Box<dyn Send + 'a>>,
}

impl<'a, A, B, R> InlineFn<'a, A, B, R> {
    #[inline]
    pub(crate) fn new<F: FnOnce(&A, B) -> R + Send + 'a>(f: F) -> Self {
        if fits::<F>() { Self::in_place(f) } else { Self::in_place(Box::new(f)) }
    }

    #[inline]
    fn in_place<F: FnOnce(&A, B) -> R + Send + 'a>(f: F) -> Self {
        assert!(fits::<F>());
        let mut space = Space::uninit();
        // SAFETY: the space is large enough and aligned, as just checked.
        unsafe { space.as_mut_ptr().cast::<F>().write(f) };
        Self { space, invoke: invoke::<A, B, R, F>, closure: PhantomData }
    }

    #[inline]
    pub(crate) fn call(self, a: &A, b: B) -> R {
        // SAFETY: the invariant.
        unsafe { (self.invoke)(self.space, a, b) }
    }
}

/// # Safety
///
/// `space` holds an `F`, which the caller gives up.
unsafe fn invoke<A, B, R, F: FnOnce(&A, B) -> R>(space: Space, a: &A, b: B) -> R {
    // SAFETY: the caller answers for the contents, and only an `F` that fits is ever stored.
    let f = unsafe { space.as_ptr().cast::<F>().read() };
    f(a, b)
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Space>() && align_of::<F>() <= align_of::<Space>()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(64))]
    struct Aligned;

    fn round_trip<T: Send>(value: T) -> T {
        InlineFn::new(move |&(): &(), ()| value).call(&(), ())
    }

    #[test]
    fn captures_of_any_size_and_alignment_come_out_once() {
        let shared = Arc::new(7);
        assert_eq!(round_trip((Arc::clone(&shared), 1_u8)), (Arc::new(7), 1));
        assert_eq!(round_trip((Arc::clone(&shared), [2_u64; 9])), (Arc::new(7), [2; 9]));
        assert_eq!((round_trip(Aligned), round_trip(3_u128)), (Aligned, 3));
        assert_eq!(Arc::strong_count(&shared), 1);
    }
}
