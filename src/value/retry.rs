//! The retry policy.

use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::error::require_positive;

/// How often a failed job is tried again, and after what delay.
///
/// The default is 3 attempts, with delays that double from 100 ms up to 30 s, and jitter. Errors
/// and attempt timeouts are retried; panics and cancellation never are.
///
/// ```
/// use std::time::Duration;
/// use workcrew::Retry;
///
/// let patient = Retry::attempts(8).exponential(Duration::from_secs(1), Duration::from_secs(60));
/// let exact = patient.jitter(false);
/// let polling = Retry::attempts(100).fixed(Duration::from_millis(50)).on_timeout(false);
/// # assert_ne!(exact, polling);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retry {
    attempts: u32,
    first: Duration,
    cap: Duration,
    jitter: bool,
    on_timeout: bool,
}

impl Default for Retry {
    fn default() -> Self {
        let (first, cap) = (Duration::from_millis(100), Duration::from_secs(30));
        Self { attempts: 3, first, cap, jitter: true, on_timeout: true }
    }
}

impl Retry {
    /// At most `total` attempts, the first included, with the default delays.
    ///
    /// ```
    /// let retry = workcrew::Retry::attempts(5);
    /// ```
    ///
    /// # Panics
    ///
    /// If `total` is zero.
    #[track_caller]
    pub fn attempts(total: u32) -> Self {
        require_positive("attempts", total as usize);
        Self { attempts: total, ..Self::default() }
    }

    /// Waits `first` after the first attempt and twice as long after each later one, but never
    /// longer than `cap`.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let (first, cap) = (Duration::from_secs(1), Duration::from_secs(60));
    /// let retry = workcrew::Retry::attempts(8).exponential(first, cap);
    /// ```
    pub fn exponential(self, first: Duration, cap: Duration) -> Self {
        Self { first, cap, ..self }
    }

    /// Waits exactly `delay` between attempts, with no jitter.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let retry = workcrew::Retry::attempts(100).fixed(Duration::from_millis(50));
    /// ```
    pub fn fixed(self, delay: Duration) -> Self {
        self.exponential(delay, delay).jitter(false)
    }

    /// Whether each delay is drawn between half and all of its nominal value, so that jobs that
    /// failed together do not return together.
    ///
    /// ```
    /// let retry = workcrew::Retry::default().jitter(false);
    /// ```
    pub fn jitter(self, on: bool) -> Self {
        Self { jitter: on, ..self }
    }

    /// Whether an attempt that timed out is retried. The default is true.
    ///
    /// ```
    /// let retry = workcrew::Retry::default().on_timeout(false);
    /// ```
    pub fn on_timeout(self, retry: bool) -> Self {
        Self { on_timeout: retry, ..self }
    }

    pub(crate) fn follows_error(&self, attempt: u32) -> bool {
        attempt < self.attempts
    }

    pub(crate) fn follows_timeout(&self, attempt: u32) -> bool {
        self.on_timeout && self.follows_error(attempt)
    }

    /// The shortest and the longest delay after `attempt`.
    pub(crate) fn delay_range(&self, attempt: u32) -> RangeInclusive<Duration> {
        // A hundred doublings take one nanosecond past `Duration::MAX`.
        let doublings = 1..attempt.min(100);
        let nominal = doublings.fold(self.first, |delay, _| delay.saturating_mul(2)).min(self.cap);
        (if self.jitter { nominal - nominal / 2 } else { nominal })..=nominal
    }

    /// Draws the delay after `attempt`.
    pub(crate) fn delay(&self, attempt: u32) -> Duration {
        let (shortest, longest) = self.delay_range(attempt).into_inner();
        let spread = u64::try_from((longest - shortest).as_nanos()).unwrap_or(u64::MAX);
        // Jobs may seed fastrand's own generator. Each `RandomState` has new keys that no job sets.
        let mut rng = fastrand::Rng::with_seed(RandomState::new().hash_one(()));
        shortest + Duration::from_nanos(rng.u64(..=spread))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn delays_double_up_to_the_cap() {
        let retry = Retry::default().exponential(100 * MS, 500 * MS).jitter(false);
        assert_eq!([1, 2, 3, 4].map(|n| retry.delay(n)), [100, 200, 400, 500].map(|n| n * MS));
    }

    #[test]
    fn jitter_varies_between_half_and_all_of_the_nominal_delay() {
        let retry = Retry::attempts(u32::MAX).exponential(MS, 64 * MS);
        let delays: Vec<_> = (7..200).chain([u32::MAX]).map(|n| retry.delay(n)).collect();
        assert!(delays.iter().all(|delay| (32 * MS..=64 * MS).contains(delay)));
        assert!(delays.iter().any(|&delay| delay != delays[0]));
    }

    #[test]
    fn jitter_is_independent_of_the_generator_that_jobs_use() {
        let draw = || {
            fastrand::seed(42);
            let delays = [1, 2].map(|attempt| Retry::default().delay(attempt));
            assert_eq!(fastrand::get_seed(), 42);
            delays
        };
        let [first, second] = [(); 2].map(|()| std::thread::spawn(draw).join().unwrap());
        assert_ne!(first, second);
    }

    #[test]
    fn extreme_delays_do_not_overflow() {
        let huge = Retry::default().exponential(Duration::from_nanos(1), Duration::MAX);
        assert!(huge.delay(u32::MAX) >= Duration::MAX / 2);
        assert_eq!(Retry::default().fixed(Duration::ZERO).delay(u32::MAX), Duration::ZERO);
    }
}
