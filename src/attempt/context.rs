//! What a running job can ask.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::options::{Options, Timing};
use crate::primitive::sync::{is_past, now};
use crate::primitive::token::CancelToken;
use crate::runtime::pool::Pool;
use crate::runtime::shared::Shared;
use crate::runtime::timers::{Action, Timer};
use crate::value::Cancelled;

/// What has happened to an attempt.
const TOLD: u8 = 1;
const TOOK_TOKEN: u8 = 2;

/// A running job's view of itself: which item and attempt it is, and whether it should stop.
///
/// Nothing can stop a thread from outside, so a long job calls [`check`](Self::check) now and then.
///
/// ```
/// use workcrew::{Cancelled, Pool};
///
/// let places = Pool::new(2).try_batch(["a", "b"], |_, ctx| {
///     ctx.check()?;
///     Ok::<_, Cancelled>((ctx.index(), ctx.attempt()))
/// }).all()?;
/// assert_eq!(places, [(0, 1), (1, 1)]);
/// # Ok::<(), workcrew::Failure<Cancelled>>(())
/// ```
pub struct JobContext {
    pool: Pool,
    /// The job's or batch's own token. The user's tokens fire it, a moment after themselves.
    stop: CancelToken,
    tokens: Box<[CancelToken]>,
    pub(super) timing: Timing,
    index: usize,
    attempt: u32,
    pub(super) expiry: Option<Instant>,
    marks: AtomicU8,
    worker: usize,
    token: OnceLock<(CancelToken, Option<Timer>)>,
}

impl JobContext {
    /// One context serves all the items that a worker runs in a row.
    pub(crate) fn new(pool: Arc<Shared>, options: &Options, stop: CancelToken) -> Self {
        Self {
            worker: pool.id().worker().expect("jobs run on workers"),
            pool: Pool::view(pool),
            stop,
            tokens: options.tokens.as_slice().into(),
            timing: options.timing,
            index: 0,
            attempt: 0,
            expiry: None,
            marks: AtomicU8::new(0),
            token: OnceLock::new(),
        }
    }

    pub(crate) fn begin(&mut self, attempt: u32, start: Instant) {
        self.attempt = attempt;
        self.expiry = self.timing.expiry(start);
    }

    #[inline]
    pub(crate) fn move_to(&mut self, index: usize) {
        self.index = index;
    }

    /// Whether the attempt has neither been told to stop nor taken its token.
    #[inline]
    pub(crate) fn is_untouched(&mut self) -> bool {
        *self.marks.get_mut() == 0
    }

    /// Frees the attempt's token and timer, and returns whether it was told to stop.
    pub(super) fn end(&mut self) -> bool {
        self.token.take();
        std::mem::take(self.marks.get_mut()) & TOLD != 0
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.stop.is_cancelled() || self.tokens.iter().any(CancelToken::is_cancelled)
    }

    /// The item's position in the input; 0 for a single job.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// assert_eq!(pool.batch(["a", "b"], |_, ctx| ctx.index()).all().unwrap(), [0, 1]);
    /// ```
    pub fn index(&self) -> usize {
        self.index
    }

    /// Which attempt this is, counting from 1.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// assert_eq!(pool.job(|ctx| ctx.attempt()).submit().join().unwrap(), 1);
    /// ```
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The number of the worker that runs this attempt, from 0. It is the number that
    /// [`on_thread_start`](crate::PoolBuilder::on_thread_start) gets.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// assert_eq!(pool.job(|ctx| ctx.worker()).submit().join().unwrap(), 0);
    /// ```
    pub fn worker(&self) -> usize {
        self.worker
    }

    /// Asks whether to go on. It costs a few loads, and a clock read under a timeout or deadline.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let task = pool.job(|ctx| while ctx.check().is_ok() { /* One step of work. */ }).submit();
    /// task.cancel();
    /// assert!(task.join().unwrap_err().is_cancelled());
    /// ```
    ///
    /// # Errors
    ///
    /// Once the job is cancelled or out of time. From then on it settles as cancelled or timed out
    /// whatever it returns, so a half-done result never passes for a whole one.
    #[inline]
    pub fn check(&self) -> Result<(), Cancelled> {
        if self.is_cancelled() || is_past(self.expiry) {
            self.marks.fetch_or(TOLD, Relaxed);
            return Err(Cancelled);
        }
        Ok(())
    }

    /// Blocks for `duration`, keeping the worker.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = workcrew::Pool::new(1);
    /// let nap = pool.try_job(|ctx| ctx.sleep(Duration::MAX)).timeout(Duration::from_millis(1));
    /// assert!(nap.submit().join().unwrap_err().is_timeout());
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`check`](Self::check), and as soon as that would fail.
    pub fn sleep(&self, duration: Duration) -> Result<(), Cancelled> {
        self.check()?;
        self.stop.wait_timeout(self.remaining().map_or(duration, |left| left.min(duration)));
        self.check()
    }

    /// The time until the attempt's timeout or the deadline, if there is one. Pass it to blocking
    /// calls that take their own timeout.
    ///
    /// ```
    /// let (pool, minute) = (workcrew::Pool::new(1), std::time::Duration::from_secs(60));
    /// let left = pool.job(|ctx| ctx.remaining()).timeout(minute).submit().join().unwrap();
    /// assert!(left.unwrap() <= minute);
    /// ```
    pub fn remaining(&self) -> Option<Duration> {
        self.expiry.map(|expiry| expiry.saturating_duration_since(now()))
    }

    /// A token that fires when this attempt is cancelled or out of time. Give it to nested work,
    /// which inherits nothing, or hook it with [`on_cancel`](CancelToken::on_cancel).
    ///
    /// It only observes: unlike a failed `check`, it does not void the job's result.
    /// [`pool`](Self::pool) has an example.
    pub fn token(&self) -> CancelToken {
        let (token, _) = self.token.get_or_init(|| {
            let token = self.stop.child();
            let fire = token.clone();
            let fire = Action::Call(Box::new(move || fire.cancel()));
            self.marks.fetch_or(TOOK_TOKEN, Relaxed);
            (token, self.expiry.map(|at| self.pool.shared.timers.set(at, fire)))
        });
        if !token.is_cancelled() && (self.is_cancelled() || is_past(self.expiry)) {
            token.cancel();
        }
        token.clone()
    }

    /// The pool that runs this job. A job may wait for nested work without deadlock, even with one
    /// worker: its worker runs what that wait depends on, and nothing else, meanwhile.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// let outer = pool.try_job(|ctx| {
    ///     ctx.pool().batch(1..=3, |n, _| n * n).cancel_on(&ctx.token()).all()
    /// });
    /// assert_eq!(outer.submit().join().unwrap(), [1, 4, 9]);
    /// ```
    pub fn pool(&self) -> &Pool {
        &self.pool
    }
}

impl fmt::Debug for JobContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContext")
            .field("index", &self.index)
            .field("attempt", &self.attempt)
            .finish_non_exhaustive()
    }
}

impl std::panic::UnwindSafe for JobContext {}
impl std::panic::RefUnwindSafe for JobContext {}
