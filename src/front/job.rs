//! Single jobs with options.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;

use super::options::{Fallible, Plain, retry_options, scheduling_options};
use super::region::{Region, Scope};
use super::submit::wait_for_room;
use crate::attempt::context::JobContext;
use crate::attempt::terms::{Rules, Terms};
use crate::attempt::trace::Origin;
use crate::runtime::pool::Pool;
use crate::task::cell::{Body, CallWithContext};
use crate::task::handle::Task;
use crate::value::QueueFull;

/// A single job that is being set up, from [`Pool::job`] or [`Pool::try_job`]. Nothing runs until
/// it is submitted.
///
/// `'p` is the borrow of the pool, and `'a` that of the option closures. `M` is [`Plain`] or
/// [`Fallible`].
#[must_use = "a job does nothing until it is submitted"]
pub struct Job<'p, 'a, F, T, E = Infallible, M = Plain> {
    pool: &'p Pool,
    job: F,
    call: CallWithContext<F, T, E>,
    terms: Box<Terms>,
    rules: Box<Rules<'a, F, E>>,
    mode: PhantomData<M>,
}

impl Pool {
    /// Sets up a job that has a [`JobContext`] and options.
    ///
    /// ```
    /// use workcrew::{Pool, Priority};
    ///
    /// let task = Pool::new(1).job(|ctx| ctx.attempt()).priority(Priority::High).submit();
    /// assert_eq!(task.join().unwrap(), 1);
    /// ```
    pub fn job<'a, T, F: FnOnce(&JobContext) -> T>(&self, job: F) -> Job<'_, 'a, F, T> {
        Job::new(self, job, |job, ctx| Ok(job(ctx)))
    }

    /// Like [`job`](Self::job), for a job whose `Err` is a failure. If its closure is `Clone`, it
    /// can be retried: each attempt gets a fresh copy.
    ///
    /// ```
    /// use std::time::Duration;
    /// use workcrew::{Pool, Retry};
    ///
    /// let pool = Pool::new(1);
    /// let flaky = pool.try_job(|ctx| if ctx.attempt() < 3 { Err("busy") } else { Ok("done") });
    /// let task = flaky.retry(Retry::attempts(3).fixed(Duration::from_millis(1))).submit();
    /// assert_eq!(task.join().unwrap(), "done");
    /// ```
    pub fn try_job<'a, T, E, F>(&self, job: F) -> Job<'_, 'a, F, T, E, Fallible>
    where
        F: FnOnce(&JobContext) -> Result<T, E>,
    {
        Job::new(self, job, |job, ctx| job(ctx))
    }
}

impl<'p, F, T, E, M> Job<'p, '_, F, T, E, M> {
    fn new(pool: &'p Pool, job: F, call: CallWithContext<F, T, E>) -> Self {
        Self { pool, job, call, terms: Box::default(), rules: Box::default(), mode: PhantomData }
    }

    scheduling_options!("pool.try_job(|ctx| fetch(ctx))", ".submit()\n    .join()?;");
}

impl<'a, F: Clone, T, E> Job<'_, 'a, F, T, E, Fallible> {
    retry_options!('a, "pool.try_job(|ctx| fetch(ctx))", ".submit()\n    .join()?;");
}

impl<F: Send + 'static, T: Send + 'static, E: Send + 'static, M> Job<'_, 'static, F, T, E, M> {
    /// Queues the job. It blocks while the queue is full, except on one of the pool's own workers;
    /// the job's tokens and deadline end that wait. [`Pool::job`] has an example.
    pub fn submit(self) -> Task<T, E> {
        let region = Region::unscoped(&self.pool.shared);
        wait_for_room(region.pool(), Some(&self.terms));
        self.launch(region)
    }

    /// Like [`submit`](Self::submit), but never blocks.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// let task = pool.job(|_| 1).try_submit().unwrap_or_else(|full| full.into_inner().submit());
    /// assert_eq!(task.join().unwrap(), 1);
    /// ```
    ///
    /// # Errors
    ///
    /// If the queue is full. The error holds the job with its options.
    pub fn try_submit(self) -> Result<Task<T, E>, QueueFull<Self>> {
        let region = Region::unscoped(&self.pool.shared);
        if region.pool().census.room.try_enter() {
            Ok(self.launch(region))
        } else {
            Err(QueueFull(self))
        }
    }
}

impl<'s, F: Send + 's, T: Send + 's, E: Send + 's, M> Job<'_, 's, F, T, E, M> {
    /// Like [`submit`](Self::submit), for a job that borrows.
    ///
    /// ```
    /// let (pool, text) = (workcrew::Pool::new(1), String::from("borrowed"));
    /// let length = pool.scope(|s| pool.job(|_| text.len()).submit_in(s).join());
    /// assert_eq!(length.unwrap(), 8);
    /// ```
    ///
    /// # Panics
    ///
    /// If the scope is another pool's.
    #[track_caller]
    pub fn submit_in(self, scope: &'s Scope<'s, '_>) -> Task<T, E> {
        let region = scope.region_of(self.pool, "submit_in");
        wait_for_room(region.pool(), Some(&self.terms));
        self.launch(region)
    }

    fn launch(mut self, region: Region<'_, 's>) -> Task<T, E> {
        self.rules.origin = Origin::current();
        region.submit(Body::Planned(self.job, self.call, self.rules), Some(*self.terms))
    }
}

impl<F, T, E, M> fmt::Debug for Job<'_, '_, F, T, E, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("options", &self.terms).finish_non_exhaustive()
    }
}
