//! One small error for each operation that can be refused.

use std::convert::Infallible;
use std::error::Error;
use std::{fmt, io};

use super::failure::Failure;

/// Rejects a zero setting, blaming the caller of the public method.
#[track_caller]
pub(crate) fn require_positive(setting: &str, value: usize) {
    assert!(value > 0, "`{setting}` must be at least 1, but is 0");
}

/// The job should stop: it was cancelled or is out of time.
///
/// It converts to an [`io::Error`] that is never [`io::ErrorKind::Interrupted`], because the
/// standard library's read and write loops retry on that kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the job was cancelled or is out of time")
    }
}

impl Error for Cancelled {}

impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> Self {
        Self::other(cancelled)
    }
}

/// The queue was full. Holds the refused work, so that it can be offered again.
pub struct QueueFull<F>(pub(crate) F);

impl<F> QueueFull<F> {
    /// The refused work, untouched. [`Pool::try_submit`](crate::Pool::try_submit) has an example.
    pub fn into_inner(self) -> F {
        self.0
    }
}

impl<F> fmt::Debug for QueueFull<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("QueueFull").finish_non_exhaustive()
    }
}

impl<F> fmt::Display for QueueFull<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the pool's queue is full")
    }
}

impl<F> Error for QueueFull<F> {}

/// No job succeeded. Returned by [`Handle::any`](crate::Handle::any), which has an example.
#[derive(Debug)]
pub struct AllFailed<E = Infallible>(pub(crate) Vec<Failure<E>>);

impl<E> AllFailed<E> {
    /// Every failure, in input order. Empty if there was no input.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let error = pool.try_batch(["a", "b"], |name, _| Err::<(), _>(name)).spawn().any().unwrap_err();
    /// assert_eq!(error.failures()[1].index(), 1);
    /// ```
    pub fn failures(&self) -> &[Failure<E>] {
        &self.0
    }

    /// Every failure, in input order, owned.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let error = pool.try_batch(["a", "b"], |name, _| Err::<(), _>(name)).spawn().any().unwrap_err();
    /// assert_eq!(error.into_failures().len(), 2);
    /// ```
    pub fn into_failures(self) -> Vec<Failure<E>> {
        self.0
    }
}

impl<E: fmt::Display> fmt::Display for AllFailed<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failures() {
            [] => f.write_str("no job succeeded: the input was empty"),
            [only] => write!(f, "no job succeeded: {only}"),
            [first, rest @ ..] => write!(f, "no job succeeded: {first} (and {} more)", rest.len()),
        }
    }
}

impl<E: fmt::Display + fmt::Debug> Error for AllFailed<E> {}

/// A pool could not be built. The message names the setting and its value. If the operating system
/// refused a thread, its error is the [`source`](Error::source).
#[derive(Debug)]
pub struct BuildError(pub(crate) BuildFault);

#[derive(Debug)]
pub(crate) enum BuildFault {
    OutOfRange { setting: &'static str, value: usize, max: usize },
    NulInName(String),
    Refused { thread: String, workers: usize, stack_size: Option<usize>, source: io::Error },
    StartPanicked { worker: usize, message: String },
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            BuildFault::OutOfRange { setting, value, max } => {
                write!(f, "`{setting}` must be from 1 to {max}, but is {value}")
            }
            BuildFault::NulInName(name) => {
                write!(f, "`thread_name` must not contain NUL, but is {name:?}")
            }
            BuildFault::Refused { thread, workers, stack_size, source } => {
                write!(f, "could not spawn thread {thread:?} (`workers` is {workers}")?;
                if let Some(bytes) = stack_size {
                    write!(f, ", `stack_size` is {bytes}")?;
                }
                write!(f, "): {source}")
            }
            BuildFault::StartPanicked { worker, message } => {
                write!(f, "`on_thread_start` panicked on worker {worker}: {message}")
            }
        }
    }
}

impl Error for BuildError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            BuildFault::Refused { source, .. } => Some(source),
            _ => None,
        }
    }
}

/// The dependencies of a batch cannot be met. Keys are held in their `Debug` form.
///
/// [`Batch::dependencies`](crate::Batch::dependencies) has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GraphError {
    /// Two items have the same key.
    DuplicateKey {
        /// That key.
        key: String,
    },
    /// An item needs a key that no item has.
    UnknownKey {
        /// The missing key.
        key: String,
        /// The key of the item that needs it.
        needed_by: String,
    },
    /// Items need each other.
    Cycle {
        /// Each of these needs the next, and the last needs the first.
        keys: Vec<String>,
    },
}

impl fmt::Display for GraphError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 32;
        match self {
            Self::DuplicateKey { key } => write!(f, "duplicate key {key}"),
            Self::UnknownKey { key, needed_by } => write!(f, "{needed_by} needs unknown key {key}"),
            Self::Cycle { keys } => {
                f.write_str("dependency cycle: ")?;
                keys.iter().take(SHOWN).try_for_each(|key| write!(f, "{key} -> "))?;
                if keys.len() > SHOWN {
                    write!(f, "({} more) -> ", keys.len() - SHOWN)?;
                }
                f.write_str(keys.first().map_or("", String::as_str))
            }
        }
    }
}

impl Error for GraphError {}
