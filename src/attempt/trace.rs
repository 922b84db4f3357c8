//! The `tracing` feature. Without it, [`Origin`] has no size and its methods are empty.

#[cfg(not(feature = "tracing"))]
pub(crate) use off::Origin;
#[cfg(feature = "tracing")]
pub(crate) use on::Origin;

#[cfg(feature = "tracing")]
mod on {
    use std::time::Duration;

    use tracing::subscriber::NoSubscriber;
    use tracing::{Dispatch, Span, dispatcher};

    use crate::primitive::unwind::contain;
    use crate::value::Cause;

    /// The subscriber and span that were current where work was submitted.
    pub(crate) struct Origin(Option<(Dispatch, Span)>);

    impl Origin {
        pub(crate) fn none() -> Self {
            Self(None)
        }

        pub(crate) fn current() -> Self {
            let subscriber =
                dispatcher::get_default(|d| (!d.is::<NoSubscriber>()).then(|| d.clone()));
            Self(subscriber.map(|subscriber| (subscriber, Span::current())))
        }

        #[inline]
        pub(crate) fn enter<T>(&self, f: impl FnOnce() -> T) -> T {
            match &self.0 {
                Some((subscriber, span)) => {
                    dispatcher::with_default(subscriber, || span.in_scope(f))
                }
                None => f(),
            }
        }

        pub(crate) fn retrying<E>(
            &self,
            index: usize,
            attempt: u32,
            cause: &Cause<E>,
            delay: Duration,
        ) {
            self.failed(index, attempt, cause);
            self.emit(|| tracing::info!(target: "workcrew", index, attempt, ?delay, "job will be retried"));
        }

        pub(crate) fn failed<E>(&self, index: usize, attempt: u32, cause: &Cause<E>) {
            self.emit(|| match cause {
                Cause::TimedOut => {
                    tracing::warn!(target: "workcrew", index, attempt, "job timed out")
                }
                Cause::Panicked(panic) => {
                    tracing::error!(target: "workcrew", index, attempt, %panic, "job panicked");
                }
                _ => {}
            });
        }

        /// The subscriber is user code.
        fn emit(&self, event: impl FnOnce()) {
            contain(|| self.enter(event));
        }
    }
}

#[cfg(not(feature = "tracing"))]
mod off {
    use std::time::Duration;

    use crate::value::Cause;

    pub(crate) struct Origin;

    impl Origin {
        pub(crate) fn none() -> Self {
            Self
        }

        pub(crate) fn current() -> Self {
            Self
        }

        #[inline]
        pub(crate) fn enter<T>(&self, f: impl FnOnce() -> T) -> T {
            f()
        }

        pub(crate) fn retrying<E>(&self, _: usize, _: u32, _: &Cause<E>, _: Duration) {}

        pub(crate) fn failed<E>(&self, _: usize, _: u32, _: &Cause<E>) {}
    }
}
