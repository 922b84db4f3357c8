//! How a job ends.

use std::convert::Infallible;
use std::error::Error;
use std::{fmt, io};

use super::panic::Panic;

/// How one job ended: its value, or why there is none.
pub type Outcome<T, E = Infallible> = Result<T, Failure<E>>;

/// Why a job has no value.
#[derive(Debug)]
pub enum Cause<E = Infallible> {
    /// The job returned this error, and no retry followed.
    Failed(E),
    /// The job panicked.
    Panicked(Panic),
    /// The job was cancelled before it started, or its context told it to stop.
    Cancelled,
    /// The job outlived its timeout or deadline.
    TimedOut,
    /// The job never ran, because an item that it needs did not succeed.
    DependencyFailed {
        /// The input position of that direct dependency.
        index: usize,
    },
    /// The batch stopped, and this last outcome stands for the input that it did not read. That
    /// rest may be empty.
    InputUnread,
}

/// A job that has no value: which one, after how many attempts, and why.
///
/// It is an [`Error`] for any `E` that can be printed, so `?` works with `anyhow::Error` and
/// `String` too. `Failure<io::Error>` converts to [`io::Error`].
///
/// As `E` need not be an error type, a failure has no `source`, and `?` keeps only the message. To
/// keep the error's type and causes, take it out with [`into_error`](Self::into_error).
///
/// ```
/// use workcrew::{Cause, Pool};
///
/// let pool = Pool::new(2);
/// let failure = pool.try_batch(["1", "x"], |text, _| text.parse::<u8>()).all().unwrap_err();
/// assert_eq!((failure.index(), failure.attempts()), (1, 1));
/// assert!(matches!(failure.cause(), Cause::Failed(_)));
/// assert!(!failure.is_cancelled() && !failure.is_timeout() && !failure.is_panic());
/// assert_eq!(failure.to_string(), "job 1 failed: invalid digit found in string");
/// assert!(failure.into_error().is_ok());
/// ```
pub struct Failure<E = Infallible>(Box<Details<E>>);

/// Boxed, so that a list of outcomes is hardly larger than a list of values.
struct Details<E> {
    index: usize,
    attempts: u32,
    cause: Cause<E>,
}

impl<E> Failure<E> {
    pub(crate) fn new(index: usize, attempts: u32, cause: Cause<E>) -> Self {
        Self(Box::new(Details { index, attempts, cause }))
    }

    /// The item's position in the input; 0 for a single job.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch([Ok(1), Err("bad")], |item, _| item).all().unwrap_err();
    /// assert_eq!(failure.index(), 1);
    /// ```
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// How many attempts started; 0 if the job never ran.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch([Ok(1), Err("bad")], |item, _| item).all().unwrap_err();
    /// assert_eq!(failure.attempts(), 1);
    /// ```
    pub fn attempts(&self) -> u32 {
        self.0.attempts
    }

    /// Why the job has no value.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch([Ok(1), Err("bad")], |item, _| item).all().unwrap_err();
    /// assert!(matches!(failure.cause(), workcrew::Cause::Failed("bad")));
    /// ```
    pub fn cause(&self) -> &Cause<E> {
        &self.0.cause
    }

    /// Why the job has no value, owned.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch([Ok(1), Err("bad")], |item, _| item).all().unwrap_err();
    /// assert!(matches!(failure.into_cause(), workcrew::Cause::Failed("bad")));
    /// ```
    pub fn into_cause(self) -> Cause<E> {
        self.0.cause
    }

    /// The job's own error.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch([Ok(1), Err("bad")], |item, _| item).all().unwrap_err();
    /// assert_eq!(failure.into_error().unwrap(), "bad");
    /// ```
    ///
    /// # Errors
    ///
    /// The failure itself, if its cause is not [`Cause::Failed`].
    pub fn into_error(self) -> Result<E, Self> {
        let Details { index, attempts, cause } = *self.0;
        match cause {
            Cause::Failed(error) => Ok(error),
            cause => Err(Self::new(index, attempts, cause)),
        }
    }

    /// Whether the cause is [`Cause::Cancelled`] or [`Cause::InputUnread`].
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let task = pool.job(|ctx| ctx.sleep(std::time::Duration::MAX)).submit();
    /// task.cancel();
    /// assert!(task.join().unwrap_err().is_cancelled());
    /// ```
    pub fn is_cancelled(&self) -> bool {
        matches!(self.cause(), Cause::Cancelled | Cause::InputUnread)
    }

    /// Whether the cause is [`Cause::TimedOut`].
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let task = pool.job(|_| ()).deadline(std::time::Instant::now()).submit();
    /// assert!(task.join().unwrap_err().is_timeout());
    /// ```
    pub fn is_timeout(&self) -> bool {
        matches!(self.cause(), Cause::TimedOut)
    }

    /// Whether the cause is [`Cause::Panicked`].
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// assert!(pool.submit(|| panic!()).join().unwrap_err().is_panic());
    /// ```
    pub fn is_panic(&self) -> bool {
        matches!(self.cause(), Cause::Panicked(_))
    }
}

impl<E: fmt::Debug> fmt::Debug for Failure<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failure")
            .field("index", &self.index())
            .field("attempts", &self.attempts())
            .field("cause", self.cause())
            .finish()
    }
}

impl<E: fmt::Display> fmt::Display for Failure<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { index, attempts, cause } = &*self.0;
        let verb = match cause {
            Cause::Failed(_) => "failed",
            Cause::Panicked(_) => "panicked",
            Cause::Cancelled => "was cancelled",
            Cause::TimedOut => "timed out",
            Cause::DependencyFailed { .. } => "was skipped",
            Cause::InputUnread => "and later ones were not read",
        };
        write!(f, "job {index} {verb}")?;
        if *attempts > 1 {
            write!(f, " after {attempts} attempts")?;
        }
        match cause {
            Cause::Cancelled | Cause::TimedOut | Cause::InputUnread => Ok(()),
            Cause::Panicked(panic) => write!(f, ": {panic}"),
            Cause::Failed(_) | Cause::DependencyFailed { .. } => write!(f, ": {cause}"),
        }
    }
}

/// Shows the cause alone, for callers that name the job their own way.
impl<E: fmt::Display> fmt::Display for Cause<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => write!(f, "{error:#}"),
            Self::Panicked(panic) => write!(f, "panicked: {panic}"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::TimedOut => f.write_str("timed out"),
            Self::DependencyFailed { index } => write!(f, "job {index} did not succeed"),
            Self::InputUnread => f.write_str("the rest of the input was not read"),
        }
    }
}

impl<E: fmt::Display + fmt::Debug> Error for Failure<E> {}

/// The job's own error comes out unchanged; a timeout becomes [`io::ErrorKind::TimedOut`].
impl From<Failure<io::Error>> for io::Error {
    fn from(failure: Failure<io::Error>) -> Self {
        failure.into_error().unwrap_or_else(wrap_in_io_error)
    }
}

/// A timeout becomes [`io::ErrorKind::TimedOut`].
impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        wrap_in_io_error(failure)
    }
}

fn wrap_in_io_error<E: Error + Send + Sync + 'static>(failure: Failure<E>) -> io::Error {
    let kind = if failure.is_timeout() { io::ErrorKind::TimedOut } else { io::ErrorKind::Other };
    io::Error::new(kind, failure)
}

/// Why work was stopped from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Cancelled,
    TimedOut,
}

impl Stop {
    pub(crate) fn failure<E>(self, index: usize, attempts: u32) -> Failure<E> {
        let cause = match self {
            Self::Cancelled => Cause::Cancelled,
            Self::TimedOut => Cause::TimedOut,
        };
        Failure::new(index, attempts, cause)
    }
}

/// Outcomes counted by kind, as [`Progress`](super::Progress) and [`Stats`](super::Stats) do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub(crate) succeeded: usize,
    pub(crate) failed: usize,
    pub(crate) cancelled: usize,
}

impl Counts {
    pub(crate) fn of<T, E>(outcomes: &[Outcome<T, E>]) -> Self {
        let mut counts = Self::default();
        if outcomes.iter().fold(true, |all_ok, outcome| all_ok & outcome.is_ok()) {
            return Self { succeeded: outcomes.len(), ..counts };
        }
        for failure in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            *(if failure.is_cancelled() { &mut counts.cancelled } else { &mut counts.failed }) += 1;
        }
        Self { succeeded: outcomes.len() - counts.total(), ..counts }
    }

    pub(crate) fn stopped(jobs: usize, stop: Stop) -> Self {
        match stop {
            Stop::Cancelled => Self { cancelled: jobs, ..Self::default() },
            Stop::TimedOut => Self { failed: jobs, ..Self::default() },
        }
    }

    pub(crate) fn total(self) -> usize {
        self.succeeded + self.failed + self.cancelled
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.failed += other.failed;
        self.cancelled += other.cancelled;
    }
}
