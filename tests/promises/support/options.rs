//! The options that single jobs and batches share, as a value.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use workcrew::{Batch, CanFail, CancelToken, Fallible, Job, Limit, Priority, RateLimit, Retry};

/// Gives the limit for the item with this number.
type ForItem<L> = Arc<dyn Fn(usize) -> L + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Options<E = &'static str> {
    pub priority: Priority,
    pub token: Option<CancelToken>,
    pub timeout: Option<Duration>,
    pub deadline: Option<Instant>,
    pub retry: Option<Retry>,
    pub retry_if: Option<fn(&E) -> bool>,
    pub retry_after: Option<fn(&E, u32) -> Option<Duration>>,
    pub limits: Vec<Limit>,
    pub rates: Vec<RateLimit>,
    pub item_limits: Vec<ForItem<Limit>>,
    pub item_rates: Vec<ForItem<RateLimit>>,
}

impl<E> Default for Options<E> {
    fn default() -> Self {
        Self {
            priority: Priority::default(),
            token: None,
            timeout: None,
            deadline: None,
            retry: None,
            retry_if: None,
            retry_after: None,
            limits: Vec::new(),
            rates: Vec::new(),
            item_limits: Vec::new(),
            item_rates: Vec::new(),
        }
    }
}

/// No options yet. The methods that add them have the names of the library's.
pub(crate) fn options() -> Options {
    Options::default()
}

/// Gives a `Job` or a `Batch` each option that is set and is the same for all items.
macro_rules! apply {
    ($options:expr, $builder:expr) => {
        apply!($options, $builder, token => cancel_on(&), timeout => timeout(),
            deadline => deadline(), retry => retry(), retry_if => retry_if(),
            retry_after => retry_after(), limits => limit(&), rates => rate(&))
    };
    ($options:expr, $builder:expr, $($field:ident => $method:ident($($by:tt)?)),+) => {{
        let builder = $builder.priority($options.priority);
        $(
            let values = $options.$field.clone().into_iter();
            let builder = values.fold(builder, |builder, value| builder.$method($($by)? value));
        )+
        builder
    }};
}

impl<E: 'static> Options<E> {
    pub(crate) fn cancel_on(self, token: &CancelToken) -> Self {
        Self { token: Some(token.clone()), ..self }
    }

    pub(crate) fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    pub(crate) fn deadline(self, at: Instant) -> Self {
        Self { deadline: Some(at), ..self }
    }

    pub(crate) fn retry(self, retry: Retry) -> Self {
        Self { retry: Some(retry), ..self }
    }

    pub(crate) fn limit(mut self, limit: &Limit) -> Self {
        self.limits.push(limit.clone());
        self
    }

    pub(crate) fn rate(mut self, rate: &RateLimit) -> Self {
        self.rates.push(rate.clone());
        self
    }

    pub(crate) fn limit_with(mut self, f: impl Fn(usize) -> Limit + Send + Sync + 'static) -> Self {
        self.item_limits.push(Arc::new(f));
        self
    }

    pub(crate) fn rate_with(
        mut self,
        f: impl Fn(usize) -> RateLimit + Send + Sync + 'static,
    ) -> Self {
        self.item_rates.push(Arc::new(f));
        self
    }

    /// Sets up the single job that stands for `item`.
    pub(crate) fn on_job<'p, F: Clone, T>(
        &self,
        item: usize,
        job: Job<'p, 'static, F, T, E, Fallible>,
    ) -> Job<'p, 'static, F, T, E, Fallible> {
        let job = self.item_limits.iter().fold(job, |job, limit| job.limit(&limit(item)));
        apply!(self, self.item_rates.iter().fold(job, |job, rate| job.rate(&rate(item))))
    }

    pub(crate) fn on_batch<'p, I: Iterator<Item: Clone + Borrow<usize>>, T, M: CanFail>(
        &self,
        mut batch: Batch<'p, 'static, I, T, E, M>,
    ) -> Batch<'p, 'static, I, T, E, M> {
        for limit in self.item_limits.iter().cloned() {
            batch = batch.limit_with(move |item| limit(*item.borrow()));
        }
        for rate in self.item_rates.iter().cloned() {
            batch = batch.rate_with(move |item| rate(*item.borrow()));
        }
        apply!(self, batch)
    }
}
