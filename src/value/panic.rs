//! A caught panic.

use std::any::Any;
use std::fmt;

use parking_lot::Mutex;

/// A panic caught in a job, with its payload intact.
///
/// ```
/// use workcrew::{Cause, Pool};
///
/// let failure = Pool::new(1).submit(|| panic!("no disk")).join().unwrap_err();
/// let Cause::Panicked(panic) = failure.into_cause() else { unreachable!() };
/// assert_eq!(panic.message(), Some("no disk"));
/// assert!(panic.into_payload().is::<&str>());
/// ```
pub struct Panic(Box<Caught>);

struct Caught {
    message: Option<String>,
    /// Never locked: the mutex only makes a `Send` payload `Sync`.
    payload: Mutex<Box<dyn Any + Send>>,
}

impl Panic {
    #[cold]
    pub(crate) fn new(payload: Box<dyn Any + Send>) -> Self {
        let literal = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned());
        Self(Box::new(Caught { message, payload: Mutex::new(payload) }))
    }

    /// The panic's text, if the payload is a string, as it is for `panic!`.
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let cause = pool.submit(|| panic!("broken")).join().unwrap_err().into_cause();
    /// let workcrew::Cause::Panicked(panic) = cause else { unreachable!() };
    /// assert_eq!(panic.message(), Some("broken"));
    /// ```
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The payload, ready for [`std::panic::resume_unwind`].
    ///
    /// ```
    /// # let pool = workcrew::Pool::new(1);
    /// let cause = pool.submit(|| std::panic::panic_any(7)).join().unwrap_err().into_cause();
    /// let workcrew::Cause::Panicked(panic) = cause else { unreachable!() };
    /// assert_eq!(panic.into_payload().downcast_ref(), Some(&7));
    /// ```
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0.payload.into_inner()
    }

    /// Raises the panic again on this thread.
    pub(crate) fn resume(self) -> ! {
        std::panic::resume_unwind(self.into_payload())
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panic").field("message", &self.message()).finish_non_exhaustive()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message().unwrap_or("the payload is not text"))
    }
}

/// Compares the messages, so all panics whose payload is not text are equal.
impl PartialEq for Panic {
    fn eq(&self, other: &Self) -> bool {
        self.message() == other.message()
    }
}

impl Eq for Panic {}

impl std::panic::UnwindSafe for Panic {}
impl std::panic::RefUnwindSafe for Panic {}
