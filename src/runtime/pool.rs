//! The pool's handle: its controls and its end. Each way to start work adds its own `impl` block.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::foreign_waits::WholePool;
use super::registry::Closed;
use super::shared::Shared;
use super::work::Signal;
use super::work::Work;
use crate::primitive::sync::{after, thread};
use crate::value::Stats;

/// A fixed set of worker threads. The [crate documentation](crate) is the guide.
///
/// Jobs run only on the workers, never on the caller, so the number of workers is the limit on
/// concurrency. To share a pool, lend it or put it in an [`Arc`].
///
/// # Dropping
///
/// Dropping the pool resumes everything, ends its periodic jobs, blocks until all accepted work has
/// finished, however slowly a batch's input comes, and joins the threads. With a
/// [`Stream`](crate::Stream) still open it finishes the other work and returns, and the threads end
/// when that stream does. From its own job or callback it returns at once.
#[doc(alias = "ThreadPool", alias = "Executor")]
pub struct Pool {
    pub(crate) shared: Arc<Shared>,
    /// `None` in the view that a job gets from its context.
    pub(super) threads: Option<Vec<thread::JoinHandle<()>>>,
}

impl Pool {
    /// A second handle, whose drop does nothing.
    pub(crate) fn view(shared: Arc<Shared>) -> Self {
        Self { shared, threads: None }
    }

    /// Stops new starts. Running jobs, and the nested work that they wait for, go on. It does not
    /// block. Timeouts and deadlines keep running.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// pool.pause();
    /// let task = pool.submit(|| 1);
    /// assert_eq!(pool.stats().queued, 1);
    /// pool.resume();
    /// assert_eq!(task.join().unwrap(), 1);
    /// ```
    pub fn pause(&self) {
        self.set_paused(true);
        // Once the owner is gone, a job's pause might never be lifted.
        if self.shared.registry.is_closing() {
            self.resume();
        }
    }

    /// Ends a [`pause`](Self::pause), which has an example.
    pub fn resume(&self) {
        self.set_paused(false);
    }

    fn set_paused(&self, paused: bool) {
        self.shared.queue.set_paused(paused);
        self.shared.signal_all(Signal::Tick);
    }

    /// Cancels all work accepted so far. It does not wait for running jobs, and the pool stays
    /// usable.
    ///
    /// It spares work whose caller would go on as if it had run: [`map`](Self::map),
    /// [`try_map`](Self::try_map), [`for_each`](Self::for_each),
    /// [`fold_unordered`](Self::fold_unordered), [`join`](Self::join) and
    /// [`Scope::execute`](crate::Scope::execute).
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// let task = pool.job(|ctx| ctx.sleep(std::time::Duration::MAX)).submit();
    /// pool.cancel_all();
    /// assert!(task.join().unwrap_err().is_cancelled());
    /// ```
    pub fn cancel_all(&self) {
        self.shared.cancel(None);
    }

    /// Blocks until no work is running or waiting. A periodic job between its runs does not count,
    /// nor does a stream that only waits for its consumer or its input.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// (0..10).for_each(|_| pool.execute(|| ()));
    /// pool.wait_idle();
    /// assert_eq!(pool.stats().succeeded, 10);
    /// ```
    ///
    /// # Panics
    ///
    /// From the pool's own worker or callback, where it would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        self.wait_idle_timeout(Duration::MAX);
    }

    /// Like [`wait_idle`](Self::wait_idle), but blocks for at most `limit`, and returns whether the
    /// pool is idle. It cancels nothing. This is how a pool in an [`Arc`] shuts down gracefully:
    ///
    /// ```
    /// use std::{sync::Arc, time::Duration};
    ///
    /// let pool = Arc::new(workcrew::Pool::new(2));
    /// pool.execute(|| println!("the last request"));
    /// if !pool.wait_idle_timeout(Duration::from_secs(30)) {
    ///     pool.cancel_all();
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// As `wait_idle` does.
    #[track_caller]
    pub fn wait_idle_timeout(&self, limit: Duration) -> bool {
        assert!(
            !self.shared.id().depends_on_this_thread(),
            "`wait_idle` was called from the pool's own worker or callback, and would wait for itself"
        );
        self.shared.registry.wait_idle(self.all_work(), after(limit))
    }

    /// Counts the pool's jobs. It does not block; [`wait_idle`](Self::wait_idle) has an example.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// Like dropping the pool, but blocks for at most `limit`, and returns whether the work
    /// finished. If not, it cancels everything and leaves stuck threads behind.
    ///
    /// From the pool's own job it returns false at once, and the cancelling follows after `limit`.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// pool.execute(|| ());
    /// assert!(pool.shutdown_timeout(std::time::Duration::from_secs(60)));
    /// ```
    pub fn shutdown_timeout(mut self, limit: Duration) -> bool {
        self.shut_down(after(limit))
    }

    fn all_work(&self) -> Arc<dyn Work> {
        Arc::new(WholePool(self.shared.id(), Arc::clone(&self.shared.foreign_waits)))
    }

    fn shut_down(&mut self, deadline: Option<Instant>) -> bool {
        let Some(threads) = self.threads.take() else { return true };
        self.shared.close();
        if self.shared.id().depends_on_this_thread() {
            if let Some(deadline) = deadline {
                let pool = Arc::downgrade(&self.shared);
                let cancel = move || pool.upgrade().iter().for_each(|pool| pool.cancel(None));
                self.shared.timers.call_at(deadline, cancel);
            }
            return false;
        }
        let closed = self.shared.registry.wait_closed(self.all_work(), deadline);
        match closed {
            // The threads contain every panic.
            Closed::Fully => threads.into_iter().for_each(|thread| _ = thread.join()),
            Closed::InBackground => {}
            Closed::TimedOut => self.cancel_all(),
        }
        closed != Closed::TimedOut
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shut_down(None);
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("workers", &self.shared.workers)
            .field("paused", &self.shared.queue.is_paused())
            .finish_non_exhaustive()
    }
}

// No panic leaves the pool half-changed: user code runs behind guards.
impl std::panic::UnwindSafe for Pool {}
impl std::panic::RefUnwindSafe for Pool {}
