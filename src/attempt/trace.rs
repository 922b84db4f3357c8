//! The `tracing` feature. Without it, [`Origin`] has no size and its methods are empty.

#[cfg(not(feature = "tracing"))]
pub(crate) use off::Origin;
#[cfg(feature = "tracing")]
pub(crate) use on::Origin;

/// The attempt that an event is about.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "tracing"), expect(dead_code))]
pub(crate) struct Subject<'n> {
    pub(crate) index: usize,
    pub(crate) attempt: u32,
    pub(crate) name: Option<&'n str>,
}

#[cfg(feature = "tracing")]
mod on {
    use std::time::Duration;

    use tracing::subscriber::NoSubscriber;
    use tracing::{Dispatch, Span, dispatcher, error, info, warn};

    use super::Subject;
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

        pub(crate) fn retrying(
            &self,
            Subject { index, attempt, name }: Subject<'_>,
            delay: Duration,
        ) {
            self.emit(
                || info!(target: "workcrew", index, attempt, name, ?delay, "job will be retried"),
            );
        }

        pub(crate) fn failed<E>(
            &self,
            Subject { index, attempt, name }: Subject<'_>,
            cause: &Cause<E>,
        ) {
            match cause {
                Cause::TimedOut => {
                    self.emit(|| warn!(target: "workcrew", index, attempt, name, "job timed out"));
                }
                Cause::Panicked(panic) => {
                    self.emit(
                        || error!(target: "workcrew", index, attempt, name, %panic, "job panicked"),
                    );
                }
                _ => {}
            }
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

    use super::Subject;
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

        pub(crate) fn retrying(&self, _: Subject<'_>, _: Duration) {}

        pub(crate) fn failed<E>(&self, _: Subject<'_>, _: &Cause<E>) {}
    }
}
