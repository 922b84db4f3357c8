//! How a job ends.

use std::convert::Infallible;
use std::error::Error;
use std::{fmt, io};

use super::panic::Panic;

/// How one job ended: its value, or why there is none.
pub type Outcome<T, E = Infallible> = Result<T, Failure<E>>;

/// Why a job has no value.
#[derive(Debug, PartialEq, Eq)]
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
/// keep the error's type and causes, use [`into_boxed`](Self::into_boxed) or
/// [`into_error`](Self::into_error).
///
/// Failures are equal if all their parts are. Panics compare by message.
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
#[derive(PartialEq, Eq)]
pub struct Failure<E = Infallible>(Box<Details<E>>);

/// Boxed, so that a list of outcomes is hardly larger than a list of values.
#[derive(PartialEq, Eq)]
struct Details<E> {
    index: usize,
    name: Option<Box<str>>,
    attempts: u32,
    cause: Cause<E>,
    /// The error of an earlier attempt. It is `None` if the cause holds an error.
    earlier_error: Option<E>,
}

impl<E> Failure<E> {
    pub(crate) fn new(index: usize, attempts: u32, cause: Cause<E>) -> Self {
        Self(Box::new(Details { index, name: None, attempts, cause, earlier_error: None }))
    }

    pub(crate) fn with_name(mut self, name: Option<Box<str>>) -> Self {
        self.0.name = name;
        self
    }

    /// Keeps the error of an earlier attempt, unless the cause holds a later one.
    pub(crate) fn with_last_error(mut self, error: Option<E>) -> Self {
        self.0.earlier_error = error.filter(|_| !matches!(self.cause(), Cause::Failed(_)));
        self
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

    /// The name that [`name_by`](crate::Batch::name_by) gave the item, if the item was read.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let batch = pool.try_batch(["x"], |text, _| text.parse::<u8>());
    /// let failure = batch.name_by(|text| text.to_string()).all().unwrap_err();
    /// assert_eq!(failure.name(), Some("x"));
    /// assert_eq!(failure.to_string(), "job 0 (x) failed: invalid digit found in string");
    /// ```
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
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

    /// The error of the last attempt that returned one, whatever the cause. It tells why a job that
    /// was cancelled or ran out of time was being retried.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch([Ok(1), Err("bad")], |item, _| item).all().unwrap_err();
    /// assert_eq!(failure.last_error(), Some(&"bad"));
    /// ```
    pub fn last_error(&self) -> Option<&E> {
        match self.cause() {
            Cause::Failed(error) => Some(error),
            _ => self.0.earlier_error.as_ref(),
        }
    }

    /// Converts the [last error](Self::last_error), if there is one, and keeps everything else.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch([Ok(1), Err("bad")], |item, _| item).all().unwrap_err();
    /// assert_eq!(failure.map_error(str::len).last_error(), Some(&3));
    /// ```
    #[doc(alias = "map_err")]
    pub fn map_error<F>(self, convert: impl FnOnce(E) -> F) -> Failure<F> {
        let Details { index, name, attempts, cause, earlier_error } = *self.0;
        let failure = |cause| Failure::new(index, attempts, cause).with_name(name);
        let cause = match cause {
            Cause::Failed(error) => return failure(Cause::Failed(convert(error))),
            Cause::Panicked(panic) => Cause::Panicked(panic),
            Cause::Cancelled => Cause::Cancelled,
            Cause::TimedOut => Cause::TimedOut,
            Cause::DependencyFailed { index } => Cause::DependencyFailed { index },
            Cause::InputUnread => Cause::InputUnread,
        };
        failure(cause).with_last_error(earlier_error.map(convert))
    }

    /// An error with the same message, whose [`source`](Error::source) is the
    /// [last error](Self::last_error).
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let failure = pool.try_batch(["x"], |text, _| text.parse::<u8>()).all().unwrap_err();
    /// assert!(failure.into_boxed().source().unwrap().is::<std::num::ParseIntError>());
    /// ```
    pub fn into_boxed(self) -> Box<dyn Error + Send + Sync>
    where
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        Box::new(WithSource(self.map_error(Into::into)))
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
        match self.0.cause {
            Cause::Failed(error) => Ok(error),
            _ => Err(self),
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
        let Details { index, name, attempts, cause, earlier_error } = &*self.0;
        let mut fields = f.debug_struct("Failure");
        fields.field("index", index);
        if let Some(name) = name {
            fields.field("name", name);
        }
        fields.field("attempts", attempts).field("cause", cause);
        if let Some(error) = earlier_error {
            fields.field("last_error", error);
        }
        fields.finish()
    }
}

impl<E: fmt::Display> fmt::Display for Failure<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { index, name, attempts, cause, earlier_error } = &*self.0;
        let verb = match cause {
            Cause::Failed(_) => "failed",
            Cause::Panicked(_) => "panicked",
            Cause::Cancelled => "was cancelled",
            Cause::TimedOut => "timed out",
            Cause::DependencyFailed { .. } => "was skipped",
            Cause::InputUnread => "and later ones were not read",
        };
        match name {
            Some(name) => write!(f, "job {index} ({name}) {verb}")?,
            None => write!(f, "job {index} {verb}")?,
        }
        if *attempts > 1 {
            write!(f, " after {attempts} attempts")?;
        }
        match cause {
            Cause::Cancelled | Cause::TimedOut | Cause::InputUnread => {
                earlier_error.iter().try_for_each(|error| write!(f, "; last error: {error:#}"))
            }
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

/// A failure whose error is known to be an [`Error`], and so can be its source.
struct WithSource(Failure<Box<dyn Error + Send + Sync>>);

impl fmt::Debug for WithSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for WithSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Error for WithSource {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.0.last_error()?.as_ref())
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    fn retried(cause: Cause<&'static str>) -> Failure<&'static str> {
        Failure::new(4, 2, cause).with_name(Some("a.txt".into())).with_last_error(Some("busy"))
    }

    #[test]
    fn a_stopped_job_shows_its_name_and_last_error() {
        let failure = retried(Cause::TimedOut).into_error().unwrap_err();
        let message = "job 4 (a.txt) timed out after 2 attempts; last error: busy";
        assert_eq!(failure.to_string(), message);
        assert!(["a.txt", "busy"].iter().all(|part| format!("{failure:?}").contains(part)));
        let boxed = failure.into_boxed();
        assert_eq!(boxed.to_string(), message);
        assert_eq!(boxed.source().unwrap().to_string(), "busy");
    }

    #[test]
    fn the_error_in_the_cause_is_the_last() {
        let failure = retried(Cause::Failed("gone"));
        assert_eq!(failure.last_error(), Some(&"gone"));
        assert_eq!(failure.map_error(|error| error), retried(Cause::Failed("gone")));
    }

    #[test]
    fn panics_compare_by_message() {
        let literal = retried(Cause::Panicked(Panic::new(Box::new("a"))));
        let formatted =
            |text: &str| retried(Cause::Panicked(Panic::new(Box::new(text.to_owned()))));
        assert_eq!(literal, formatted("a"));
        assert_ne!(literal, formatted("b"));
    }
}
