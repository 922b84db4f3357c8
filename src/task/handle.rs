//! The handle of a single job.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::promise::Joinable;
use crate::primitive::sync::{after, is_past, spin_until};
use crate::runtime::current;
use crate::runtime::wait::wait_until;
use crate::runtime::work::{Help, Signal};
use crate::value::Outcome;

/// The handle of a single job.
///
/// Dropping it lets the job go on, and drops the result when there is one. In a
/// [`scope`](crate::Pool::scope), the panic of a job whose task is dropped is raised by the scope.
///
/// Async code can `.await` it under any executor, in place of [`join`](Self::join).
#[doc(alias = "JoinHandle", alias = "Future")]
pub struct Task<T, E = Infallible> {
    job: Arc<dyn Joinable<'static, T, E>>,
    joined: bool,
}

impl<T, E> Task<T, E> {
    pub(crate) fn new(job: Arc<dyn Joinable<'static, T, E>>) -> Self {
        Self { job, joined: false }
    }

    /// Waits until `poll` gives something, which it must once the job has settled.
    #[inline]
    fn wait<R>(&self, deadline: Option<Instant>, poll: impl Fn() -> Option<R>) -> Option<R> {
        let job = &self.job;
        let ends_soon = || current::worker_pool().is_none() && spin_until(|| job.has_ended());
        if job.has_ended() || is_past(deadline) || ends_soon() {
            return poll();
        }
        wait_until(|| job.clone().into_work(), &job.node().changed, deadline, Help::Always, poll)
    }

    /// Blocks until the job has an outcome. A timeout is reported on time, without waiting for the
    /// job to return. On a worker, it runs the job and what that waits for meanwhile.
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
        let outcome = self.wait(None, || self.job.take_outcome());
        self.joined = true;
        outcome.expect("a settled job keeps its outcome for its task")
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
        self.job.signal(Signal::Cancel);
    }

    /// Whether [`join`](Self::join) would return at once. [`cancel`](Self::cancel) has an example.
    pub fn is_finished(&self) -> bool {
        self.job.is_settled()
    }

    /// Blocks until the job has an outcome or `limit` has passed, and returns whether it has one.
    /// It cancels nothing, and a zero limit only polls.
    ///
    /// On a worker of the same pool it leaves the job to an idle worker. If there is none, it runs
    /// the job itself, and may then overstay `limit`.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// let task = pool.submit(|| 1);
    /// while !task.wait_timeout(std::time::Duration::from_millis(100)) {
    ///     eprint!(".");
    /// }
    /// ```
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        self.wait(after(limit), || self.is_finished().then_some(())).is_some()
    }
}

impl<T, E> Drop for Task<T, E> {
    fn drop(&mut self) {
        if !self.joined {
            self.job.detach();
        }
    }
}

impl<T, E> IntoFuture for Task<T, E> {
    type Output = Outcome<T, E>;
    type IntoFuture = TaskFuture<T, E>;

    fn into_future(self) -> TaskFuture<T, E> {
        TaskFuture { task: self, waker: None }
    }
}

/// What `.await` makes of a [`Task`]. Dropping it lets the job go on.
///
/// It never runs the job, so a job that blocks on it keeps its worker from doing so.
#[derive(Debug)]
#[must_use = "a future does nothing until it is awaited"]
pub struct TaskFuture<T, E = Infallible> {
    task: Task<T, E>,
    /// The one that the job will wake.
    waker: Option<Waker>,
}

impl<T, E> Future for TaskFuture<T, E> {
    type Output = Outcome<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { task, waker } = self.get_mut();
        assert!(!task.joined, "a task was polled after it had given its outcome");
        let changed = &task.job.node().changed;
        waker.replace(context.waker().clone()).into_iter().for_each(|old| changed.unlisten(&old));
        changed.listen(context.waker());
        let outcome = task.job.take_outcome();
        task.joined = outcome.is_some();
        outcome.map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T, E> fmt::Debug for Task<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}

impl<T, E> std::panic::UnwindSafe for Task<T, E> {}
impl<T, E> std::panic::RefUnwindSafe for Task<T, E> {}
