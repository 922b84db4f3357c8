//! The options that single jobs and batches share, as a value.

use std::time::{Duration, Instant};

use workcrew::{Batch, CancelToken, Fallible, Job, Priority, RateLimit, Retry};

#[derive(Clone)]
pub(crate) struct Options<E = &'static str> {
    pub priority: Priority,
    pub token: Option<CancelToken>,
    pub timeout: Option<Duration>,
    pub deadline: Option<Instant>,
    pub rate: Option<RateLimit>,
    pub retry: Option<Retry>,
    pub retry_if: Option<fn(&E) -> bool>,
    pub retry_after: Option<fn(&E, u32) -> Option<Duration>>,
}

impl<E> Default for Options<E> {
    fn default() -> Self {
        let (priority, token, timeout, deadline, rate, retry, retry_if, retry_after) =
            Default::default();
        Self { priority, token, timeout, deadline, rate, retry, retry_if, retry_after }
    }
}

/// Gives a `Job` or a `Batch` each option that is set.
macro_rules! apply {
    ($options:expr, $builder:expr) => {
        apply!($options, $builder, token => cancel_on(&), rate => rate(&), timeout => timeout(),
            deadline => deadline(), retry => retry(), retry_if => retry_if(),
            retry_after => retry_after())
    };
    ($options:expr, $builder:expr, $($field:ident => $method:ident($($by:tt)?)),+) => {{
        let mut builder = $builder.priority($options.priority);
        $(if let Some(value) = $options.$field.clone() {
            builder = builder.$method($($by)? value);
        })+
        builder
    }};
}

impl<E: 'static> Options<E> {
    pub(crate) fn on_job<'p, F: Clone, T>(
        &self,
        job: Job<'p, 'static, F, T, E, Fallible>,
    ) -> Job<'p, 'static, F, T, E, Fallible> {
        apply!(self, job)
    }

    pub(crate) fn on_batch<'p, I: Iterator<Item: Clone>, T>(
        &self,
        batch: Batch<'p, 'static, I, T, E, Fallible>,
    ) -> Batch<'p, 'static, I, T, E, Fallible> {
        apply!(self, batch)
    }
}
