//! The options that [`Job`](crate::Job) and [`Batch`](crate::Batch) share.
//!
//! Each macro expands inside an `impl` block of a builder with the field `settings`. It
//! is given two pieces of code that begin and end a call chain, for the examples.

macro_rules! example {
    ($start:literal, $option:literal, $end:literal) => {
        concat!(
            "```\n# use std::time::{Duration, Instant};\n# use workcrew::*;\n",
            "# let pool = Pool::new(2);\n",
            "# let (token, limit) = (CancelToken::new(), RateLimit::per_second(100));\n",
            "# fn fetch(_: &JobContext) -> std::io::Result<u8> { Ok(1) }\n",
            $start,
            "\n    ",
            $option,
            "\n    ",
            $end,
            "\n",
            "# Ok::<(), std::io::Error>(())\n```"
        )
    };
}

macro_rules! scheduling_options {
    ($start:literal, $end:literal) => {
        /// Higher work starts first, and equal work in order. Nothing running is interrupted.
        ///
        #[doc = $crate::api::options::example!($start, ".priority(Priority::High)", $end)]
        pub fn priority(mut self, priority: $crate::value::Priority) -> Self {
            self.settings.options.priority = priority;
            self
        }

        /// Cancels the work when `token` fires, or at once if it has. It may be given more than
        /// once, and then any of the tokens cancels.
        ///
        #[doc = $crate::api::options::example!($start, ".cancel_on(&token)", $end)]
        pub fn cancel_on(mut self, token: &$crate::primitive::token::CancelToken) -> Self {
            self.settings.options.tokens.push(token.clone());
            self
        }

        /// Limits each attempt, from its own start. A huge duration means never.
        ///
        /// An attempt that outlives it has timed out, and its late value is dropped; only where a
        /// retry would follow does a late success stand. No thread can be stopped from outside, so
        /// the job keeps its worker and its place under every limit until it returns. Tasks, handles
        /// and streams report the timeout without waiting for that.
        ///
        #[doc = $crate::api::options::example!($start, ".timeout(Duration::from_secs(30))", $end)]
        pub fn timeout(mut self, per_attempt: std::time::Duration) -> Self {
            self.settings.options.timing.timeout = Some(per_attempt).filter(|&t| t < $crate::primitive::sync::FOREVER);
            self
        }

        /// Like [`timeout`](Self::timeout), for the whole of the work: a delay, queueing and retries
        /// count too. If a retry would start too late, the last failure is reported at once.
        ///
        #[doc = $crate::api::options::example!($start, ".deadline(Instant::now() + Duration::from_secs(60))", $end)]
        pub fn deadline(mut self, at: std::time::Instant) -> Self {
            self.settings.options.timing.deadline = Some(at);
            self
        }

        /// Makes every attempt, retries included, wait for `limit` without holding a worker. Each
        /// call adds a limit.
        ///
        #[doc = $crate::api::options::example!($start, ".rate(&limit)", $end)]
        pub fn rate(mut self, limit: &$crate::RateLimit) -> Self {
            self.settings.ticket.add(limit.limit.clone(), limit.cost.into(), true);
            self
        }

        /// Makes every attempt wait for a place under `limit`, without holding a worker. Each call
        /// adds a limit. An attempt takes all its limits at once or none, so their order cannot
        /// deadlock.
        ///
        #[doc = $crate::api::options::example!($start, ".limit(&Limit::new(4))", $end)]
        pub fn limit(mut self, limit: &$crate::Limit) -> Self {
            self.settings.ticket.add(limit.0.clone(), 1, true);
            self
        }
    };
}

macro_rules! retry_options {
    ($a:lifetime, $start:literal, $end:literal) => {
        /// Tries again after an error or an attempt's timeout, never after a panic or a
        /// cancellation. Attempts never overlap, and the wait between them holds no worker. The last
        /// failure is reported with its attempt count.
        ///
        #[doc = $crate::api::options::example!($start, ".retry(Retry::attempts(5))", $end)]
        pub fn retry(mut self, retry: $crate::value::Retry) -> Self {
            self.settings.options.timing.retry = Some(retry);
            self.settings.hooks.clone = Some(Clone::clone);
            self
        }

        /// Retries only the errors that `transient` accepts. Alone, it turns on
        /// [`Retry::default`](crate::Retry). A panic in it counts as the job's.
        ///
        #[doc = $crate::api::options::example!($start, ".retry_if(|error| error.kind() == std::io::ErrorKind::ConnectionReset)", $end)]
        pub fn retry_if(mut self, transient: impl Fn(&E) -> bool + Send + Sync + $a) -> Self {
            self.settings.hooks.retry_if = Some(Box::new(transient));
            let retry = self.settings.options.timing.retry.unwrap_or_default();
            self.retry(retry)
        }

        /// Lets an error, with the number of its attempt, name the exact delay before the next
        /// attempt; `None` keeps the backoff. Alone, it turns on [`Retry::default`](crate::Retry).
        /// A panic in it counts as the job's.
        ///
        #[doc = $crate::api::options::example!($start, ".retry_after(|_error, attempt| (attempt == 1).then_some(Duration::ZERO))", $end)]
        pub fn retry_after(
            mut self,
            delay: impl Fn(&E, u32) -> Option<std::time::Duration> + Send + Sync + $a,
        ) -> Self {
            self.settings.hooks.retry_after = Some(Box::new(delay));
            let retry = self.settings.options.timing.retry.unwrap_or_default();
            self.retry(retry)
        }
    };
}

pub(super) use {example, retry_options, scheduling_options};
