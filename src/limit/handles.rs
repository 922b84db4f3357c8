//! The limits that users make and share.

use std::fmt;
use std::time::Duration;

use super::allowance::Allowance;
use super::keys::LimitRef;
use crate::value::require_positive;

/// At most so many attempts at once. Clones share the limit, across jobs, batches and pools.
///
/// Work that waits for it holds no worker. It starts by priority, and then in the order in which it
/// became ready, though work that cannot start now for another reason is passed.
///
/// **A limit of one is a queue**: work of one priority starts strictly in order, is never passed,
/// and keeps the limit through its retries.
///
/// ```
/// use workcrew::{Limit, Pool};
///
/// let (pool, database) = (Pool::new(8), Limit::new(2));
/// let report = pool.job(|_| "report").limit(&database).submit();
/// let rows = pool.batch(1..=3, |row, _| row).limit(&database).all()?;
/// assert_eq!((report.join()?, rows), ("report", vec![1, 2, 3]));
/// # Ok::<(), workcrew::Failure>(())
/// ```
///
/// A job that waits for nested work under a limit that it has filled itself waits for ever.
#[derive(Clone)]
#[doc(alias = "Semaphore", alias = "bulkhead")]
pub struct Limit(pub(crate) LimitRef<'static>);

impl Limit {
    /// At most `n` attempts run at once. [`Limit`] has an example.
    ///
    /// # Panics
    ///
    /// If `n` is zero.
    #[track_caller]
    pub fn new(n: usize) -> Self {
        require_positive("limit", n);
        Self(LimitRef::new(Allowance::count(n)))
    }

    /// A limit that finds out how much a service can take, from one to `max`. It is never a queue.
    ///
    /// It starts at `max`, falls when attempts time out or fail with an error that `retry_if`
    /// accepts (any error, if there is none), and rises with successes. If attempts go on failing
    /// at one, it spaces them by a growing pause until one succeeds, so an outage costs few items.
    /// The pause grows to 30 s, so give work on a service that may never come back a deadline. Many
    /// items in a row that always fail look like an outage, unless `retry_if` rejects their errors.
    ///
    /// ```
    /// use workcrew::{Limit, Pool};
    ///
    /// let server = Limit::adaptive(32);
    /// Pool::new(4).try_batch(0..4, |_, _| Err::<(), _>("busy")).limit(&server).all_settled();
    /// assert!(server.get() < 32);
    /// ```
    ///
    /// # Panics
    ///
    /// If `max` is zero.
    #[track_caller]
    #[doc(alias = "circuit_breaker", alias = "aimd")]
    pub fn adaptive(max: usize) -> Self {
        require_positive("limit", max);
        Self(LimitRef::new(Allowance::adaptive(max)))
    }

    /// How many attempts may run at once now. [`set`](Self::set) has an example.
    pub fn get(&self) -> usize {
        self.0.shared().lock().state.allowance.total() as usize
    }

    /// Changes the limit, or the maximum of an adaptive one. It takes effect at once, and stops
    /// nothing that is running.
    ///
    /// ```
    /// let limit = workcrew::Limit::new(2);
    /// limit.set(8);
    /// assert_eq!(limit.get(), 8);
    /// ```
    ///
    /// # Panics
    ///
    /// If `n` is zero.
    #[track_caller]
    pub fn set(&self, n: usize) {
        require_positive("limit", n);
        self.0.shared().set(n as u64, None);
    }

    /// Lets nothing start under this limit for `duration`, as when a server says to come back
    /// later. It never shortens an earlier hold.
    ///
    /// ```
    /// workcrew::Limit::new(4).hold_for(std::time::Duration::from_secs(1));
    /// ```
    pub fn hold_for(&self, duration: Duration) {
        self.0.shared().hold_for(duration);
    }
}

/// At most so many starts in any span of time. Clones share the allowance.
///
/// It is a sliding window: each attempt starts as early as it can, across all the jobs, batches
/// and pools that were given the limit. Nothing is saved up while idle, and work that waits for
/// it holds no worker.
///
/// ```
/// use workcrew::{Pool, RateLimit};
///
/// let (pool, api) = (Pool::new(4), RateLimit::per_second(50));
/// let login = pool.job(|_| "token").rate(&api).submit();
/// let pages = pool.batch(1..=3, |page, _| page).rate(&api).all()?;
/// assert_eq!((login.join()?, pages), ("token", vec![1, 2, 3]));
/// # Ok::<(), workcrew::Failure>(())
/// ```
#[derive(Clone)]
#[doc(alias = "throttle")]
pub struct RateLimit {
    pub(crate) limit: LimitRef<'static>,
    pub(crate) cost: u32,
}

impl RateLimit {
    /// At most `starts` attempts begin in any span of `per`. A zero span limits nothing.
    ///
    /// ```
    /// let hundred_a_minute = workcrew::RateLimit::new(100, std::time::Duration::from_secs(60));
    /// ```
    ///
    /// # Panics
    ///
    /// If `starts` is zero.
    #[track_caller]
    pub fn new(starts: u32, per: Duration) -> Self {
        require_positive("rate: starts", starts as usize);
        Self { limit: LimitRef::new(Allowance::rate(starts, per)), cost: 1 }
    }

    /// At most `starts` attempts begin in any second. [`RateLimit`] has an example.
    ///
    /// # Panics
    ///
    /// If `starts` is zero.
    #[track_caller]
    pub fn per_second(starts: u32) -> Self {
        Self::new(starts, Duration::from_secs(1))
    }

    /// The same limit, where a start through the returned value counts `units` times. A cost above
    /// the limit takes a whole span alone.
    ///
    /// ```
    /// let (pool, tokens) = (workcrew::Pool::new(2), workcrew::RateLimit::per_second(10_000));
    /// let prompts = pool.batch([120, 4000], |length, _| length);
    /// prompts.rate_with(|&length| tokens.cost(length)).all().unwrap();
    /// ```
    #[must_use]
    #[doc(alias = "weight")]
    pub fn cost(&self, units: u32) -> Self {
        Self { limit: self.limit.clone(), cost: units }
    }

    /// Changes the limit. It takes effect at once, and recent starts still count.
    ///
    /// ```
    /// workcrew::RateLimit::per_second(50).set(10, std::time::Duration::from_secs(1));
    /// ```
    ///
    /// # Panics
    ///
    /// If `starts` is zero.
    #[track_caller]
    pub fn set(&self, starts: u32, per: Duration) {
        require_positive("rate: starts", starts as usize);
        self.limit.shared().set(starts.into(), Some(per));
    }

    /// See [`Limit::hold_for`], and its example.
    pub fn hold_for(&self, duration: Duration) {
        self.limit.shared().hold_for(duration);
    }
}

impl fmt::Debug for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let adaptive = self.0.shared().is_adaptive;
        f.debug_struct("Limit").field("attempts", &self.get()).field("adaptive", &adaptive).finish()
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let locked = self.limit.shared().lock();
        let (starts, per) = (locked.state.allowance.total(), locked.state.allowance.span());
        drop(locked);
        let mut fields = f.debug_struct("RateLimit");
        fields.field("starts", &starts).field("per", &per.unwrap_or_default());
        fields.field("cost", &self.cost).finish()
    }
}

impl std::panic::UnwindSafe for Limit {}
impl std::panic::RefUnwindSafe for Limit {}
impl std::panic::UnwindSafe for RateLimit {}
impl std::panic::RefUnwindSafe for RateLimit {}
