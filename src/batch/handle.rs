//! The handle of a background batch.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::consumer::Consumer;
use super::sink::{self, Goal, Interest, Segment};
use crate::primitive::sync::after;
use crate::runtime::work::Signal;
use crate::value::{AllFailed, Failure, Outcome, Progress};

/// A batch that runs in the background, from [`Batch::spawn`](crate::Batch::spawn).
///
/// The four ways to join it block, resume it if it is paused, and raise any panic of its input,
/// key functions or progress callback once its jobs have ended. A job's own panic is an outcome.
/// On a worker they run the batch's items meanwhile; those that can return early do so only if no
/// worker is idle, and return between items.
///
/// Dropping the handle resumes the batch and lets it go on; its results are dropped as they come.
pub struct Handle<T, E = Infallible> {
    batch: Arc<dyn Consumer<T, E>>,
    joined: bool,
}

impl<T, E> Handle<T, E> {
    pub(crate) fn new(batch: Arc<dyn Consumer<T, E>>) -> Self {
        Self { batch, joined: false }
    }

    fn join(mut self, goal: Option<Goal>) -> Result<Vec<Segment<T, E>>, Outcome<T, E>> {
        let result = self.batch.join(goal);
        self.joined = true;
        result
    }

    /// Waits for one outcome for each input, in input order.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let outcomes = pool.try_batch(["1", "x"], |text, _| text.parse::<u8>()).spawn().join_all();
    /// assert!(matches!(outcomes[..], [Ok(1), Err(_)]));
    /// ```
    #[doc(alias = "allSettled")]
    pub fn join_all(self) -> Vec<Outcome<T, E>> {
        self.join(None).map_or_else(|_| unreachable!("there is no goal"), sink::into_outcomes)
    }

    /// Waits for all values, in input order.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// assert_eq!(pool.batch(1..=3, |n, _| n * n).spawn().try_join_all().unwrap(), [1, 4, 9]);
    /// ```
    ///
    /// # Errors
    ///
    /// The first failure observed. The rest is cancelled, and not waited for here; the end of the
    /// scope or the drop of the pool still waits.
    pub fn try_join_all(self) -> Result<Vec<T>, Failure<E>> {
        match self.join(Some(Goal::Failure)) {
            Ok(all) => Ok(sink::into_values(all)),
            Err(outcome) => outcome.map(|_| unreachable!("the goal is a failure")),
        }
    }

    /// Waits for the first success. The rest is cancelled, and not waited for here; the end of the
    /// scope or the drop of the pool still waits.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let parse = |texts| pool.try_batch(texts, |text: &str, _| text.parse::<u8>()).spawn().any();
    /// assert_eq!(parse(["x", "7"]).unwrap(), 7);
    /// assert_eq!(parse(["x", "y"]).unwrap_err().into_failures().len(), 2);
    /// ```
    ///
    /// # Errors
    ///
    /// If nothing succeeds: every failure, in input order.
    pub fn any(self) -> Result<T, AllFailed<E>> {
        match self.join(Some(Goal::Success)) {
            Ok(all) => Err(AllFailed(
                sink::into_outcomes(all).into_iter().filter_map(Result::err).collect(),
            )),
            Err(outcome) => outcome.map_err(|_| unreachable!("the goal is a success")),
        }
    }

    /// Waits for the first outcome, good or bad; `None` if there is no input. The rest is
    /// cancelled, and not waited for here; the end of the scope or the drop of the pool still waits.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = workcrew::Pool::new(2);
    /// let naps = pool.try_batch([3600, 0], |s, ctx| ctx.sleep(Duration::from_secs(s)).map(|()| s));
    /// assert_eq!(naps.spawn().race().unwrap().unwrap(), 0);
    /// ```
    pub fn race(self) -> Option<Outcome<T, E>> {
        self.join(Some(Goal::Either)).err()
    }

    /// Cancels the batch, without waiting for it. Items that have not started settle at once and
    /// are dropped here; running ones are told through their context.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let handle = pool.try_batch(0..100, |_, ctx| ctx.sleep(std::time::Duration::MAX)).spawn();
    /// handle.cancel();
    /// assert_eq!(handle.join_all().len(), 100);
    /// ```
    pub fn cancel(&self) {
        self.batch.signal(Signal::Cancel);
    }

    /// Stops new starts, without waiting for running items. Timeouts and the deadline keep running.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let handle = pool.batch(0..100, |n, _| n).spawn();
    /// handle.pause();
    /// println!("paused at {}", handle.progress());
    /// handle.resume();
    /// while !handle.wait_timeout(std::time::Duration::from_millis(100)) {
    ///     println!("{}", handle.progress());
    /// }
    /// assert!(handle.is_finished());
    /// ```
    pub fn pause(&self) {
        self.batch.set_paused(true);
    }

    /// Ends a [`pause`](Self::pause), which has an example.
    pub fn resume(&self) {
        self.batch.set_paused(false);
    }

    /// Where the batch stands now. It does not block; [`pause`](Self::pause) has an example.
    pub fn progress(&self) -> Progress {
        self.batch.progress(true)
    }

    /// Whether [`join_all`](Self::join_all) would return at once. [`pause`](Self::pause) has an example.
    pub fn is_finished(&self) -> bool {
        self.wait_timeout(Duration::ZERO)
    }

    /// Blocks until the batch has finished or `limit` has passed, and returns whether it has
    /// finished. It neither cancels nor resumes; [`pause`](Self::pause) has an example.
    ///
    /// On a worker of the same pool it leaves the items to idle workers. If there is none, it runs
    /// items itself, and may then overstay `limit` by one of them. A zero limit only polls.
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        self.batch.wait_finished(after(limit))
    }
}

impl<T, E> Drop for Handle<T, E> {
    fn drop(&mut self) {
        if !self.joined {
            self.batch.detach(Segment::default(), Interest::Gone);
        }
    }
}

impl<T, E> fmt::Debug for Handle<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("progress", &self.batch.progress(false))
            .finish_non_exhaustive()
    }
}

impl<T, E> std::panic::UnwindSafe for Handle<T, E> {}
impl<T, E> std::panic::RefUnwindSafe for Handle<T, E> {}
