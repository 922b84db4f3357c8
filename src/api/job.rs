//! Single jobs with options.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::erase::{Scope, Spawner};
use super::markers::{Fallible, Plain};
use super::options::{retry_options, scheduling_options};
use super::submit::wait_for_place;
use crate::attempt::context::JobContext;
use crate::attempt::options::Settings;
use crate::primitive::sync::Mutex;
use crate::runtime::pool::Pool;
use crate::task::handle::Task;
use crate::task::scheduled::{Call, Start};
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
    call: Call<F, T, E>,
    settings: Box<Settings<'a, F, E>>,
    delay: Duration,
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

    /// Runs `job` once in each `period`, on a fixed schedule that begins one period from now. Runs
    /// never overlap, and missed ones are skipped. Between runs it holds no worker and no place in
    /// the queue. A run that is due goes ahead of the waiting jobs of normal priority.
    ///
    /// The task ends as cancelled by its [`cancel`](Task::cancel), by
    /// [`cancel_all`](Self::cancel_all) or by the pool's drop, or else with the job's panic.
    /// Dropping the task lets the job go on.
    ///
    /// ```
    /// let (pool, (sender, ticks)) = (workcrew::Pool::new(1), std::sync::mpsc::channel());
    /// let task = pool.every(std::time::Duration::from_millis(1), move |_| _ = sender.send(()));
    /// assert_eq!(ticks.iter().take(3).count(), 3);
    /// task.cancel();
    /// assert!(task.join().unwrap_err().is_cancelled());
    /// ```
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    #[doc(alias = "interval", alias = "periodic", alias = "cron")]
    pub fn every<F: FnMut(&JobContext) + Send + 'static>(
        &self,
        period: Duration,
        job: F,
    ) -> Task<()> {
        assert!(!period.is_zero(), "`every`: the period must be more than zero, but is {period:?}");
        let mut settings = Settings::default();
        settings.hooks.clone = Some(Arc::clone);
        settings.finish();
        let call: Call<Arc<Mutex<F>>, (), Infallible> = |job, ctx| {
            job.lock()(ctx);
            Ok(())
        };
        let job = (Arc::new(Mutex::new(job)), call);
        Spawner::unscoped(&self.shared).schedule(job, settings, Start::Every(period))
    }
}

impl<'p, F, T, E, M> Job<'p, '_, F, T, E, M> {
    fn new(pool: &'p Pool, job: F, call: Call<F, T, E>) -> Self {
        Self { pool, job, call, settings: Box::default(), delay: Duration::ZERO, mode: PhantomData }
    }

    scheduling_options!("pool.try_job(|ctx| fetch(ctx))", ".submit()\n    .join()?;");

    /// Starts the job no sooner than `delay` after it is submitted. Meanwhile it holds no worker
    /// and no limit, but has its place in the queue. Dropping the pool waits for it.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// let later = pool.job(|_| "done").delay(std::time::Duration::from_millis(1)).submit();
    /// assert_eq!(later.join().unwrap(), "done");
    /// ```
    #[doc(alias = "schedule", alias = "after")]
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

impl<'a, F: Clone, T, E> Job<'_, 'a, F, T, E, Fallible> {
    retry_options!('a, "pool.try_job(|ctx| fetch(ctx))", ".submit()\n    .join()?;");
}

impl<F: Send + 'static, T: Send + 'static, E: Send + 'static, M> Job<'_, 'static, F, T, E, M> {
    /// Queues the job. It blocks while the queue is full, except on one of the pool's own workers;
    /// the job's tokens and deadline end that wait. [`Pool::job`] has an example.
    pub fn submit(self) -> Task<T, E> {
        let spawner = Spawner::unscoped(&self.pool.shared);
        wait_for_place(spawner.pool(), Some(&self.settings.options));
        self.launch(spawner)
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
        let spawner = Spawner::unscoped(&self.pool.shared);
        if spawner.pool().registry.capacity(self.settings.options.priority).try_enter() {
            Ok(self.launch(spawner))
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
        let spawner = scope.spawner_of(self.pool, "submit_in");
        wait_for_place(spawner.pool(), Some(&self.settings.options));
        self.launch(spawner)
    }

    fn launch(mut self, spawner: Spawner<'_, 's>) -> Task<T, E> {
        self.settings.finish();
        spawner.schedule((self.job, self.call), *self.settings, Start::After(self.delay))
    }
}

impl<F, T, E, M> fmt::Debug for Job<'_, '_, F, T, E, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("options", &self.settings.options).finish_non_exhaustive()
    }
}
