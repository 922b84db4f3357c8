//! The handle of a single job.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::cell::Joinable;
use crate::primitive::sync::after;
use crate::runtime::shared::Shared;
use crate::value::Outcome;

/// The handle of a single job.
///
/// Dropping it lets the job go on, and drops the result when there is one. In a
/// [`scope`](crate::Pool::scope), the panic of a job whose task is dropped is raised by the scope.
#[doc(alias = "JoinHandle", alias = "Future")]
pub struct Task<T, E = Infallible> {
    cell: Arc<dyn Joinable<T, E>>,
    pool: Arc<Shared>,
    joined: bool,
}

impl<T, E> Task<T, E> {
    pub(crate) fn new(cell: Arc<dyn Joinable<T, E>>, pool: &Arc<Shared>) -> Self {
        Self { cell, pool: Arc::clone(pool), joined: false }
    }

    /// Blocks until the job has an outcome. A timeout is reported on time, without waiting for the
    /// job to return. On a worker of the same pool, it runs the job if that has not started.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// assert_eq!(pool.submit(|| 6 * 7).join().unwrap(), 42);
    /// assert!(pool.submit(|| panic!()).join().unwrap_err().is_panic());
    /// ```
    ///
    /// # Errors
    ///
    /// If the job failed, panicked, was cancelled or timed out. Its panic is not raised here.
    pub fn join(mut self) -> Outcome<T, E> {
        self.cell.wait(&self.pool, None);
        self.joined = true;
        self.cell.take_outcome().expect("a settled job keeps its outcome for its task")
    }

    /// Cancels the job, without waiting for it. If it has not started, it settles at once and its
    /// closure is dropped here. If it is running, its context tells it.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// pool.pause();
    /// let task = pool.submit(|| 1);
    /// task.cancel();
    /// assert!(task.is_finished());
    /// assert!(task.join().unwrap_err().is_cancelled());
    /// ```
    pub fn cancel(&self) {
        self.cell.cancel(&self.pool);
    }

    /// Whether [`join`](Self::join) would return at once. [`cancel`](Self::cancel) has an example.
    pub fn is_finished(&self) -> bool {
        self.cell.has_ended()
    }

    /// Blocks until the job has an outcome or `limit` has passed, and returns whether it has one.
    /// It cancels nothing.
    ///
    /// On a worker of the same pool it runs the job, as `join` does, and so may overstay `limit`.
    /// A zero limit only polls.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// let task = pool.submit(|| 1);
    /// while !task.wait_timeout(std::time::Duration::from_millis(100)) {
    ///     eprint!(".");
    /// }
    /// ```
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        self.cell.wait(&self.pool, after(limit))
    }
}

impl<T, E> Drop for Task<T, E> {
    fn drop(&mut self) {
        if !self.joined {
            self.cell.detach();
        }
    }
}

impl<T, E> fmt::Debug for Task<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}

impl<T, E> std::panic::UnwindSafe for Task<T, E> {}
impl<T, E> std::panic::RefUnwindSafe for Task<T, E> {}
