//! The shortest way to run a batch.

use std::convert::Infallible;

use crate::batch::engine::Mode;
use crate::runtime::pool::Pool;
use crate::value::{Cause, Failure};

impl Pool {
    /// Applies `job` to each item on the workers, and returns the results in input order. It blocks
    /// until then, so it may borrow anything. [`batch`](Self::batch) is the same with options.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// assert_eq!(pool.map(1..=3, |n| n * n), [1, 4, 9]);
    /// ```
    ///
    /// # Panics
    ///
    /// With the first panic of a job or of the input. That stops the rest, and is raised once the
    /// running jobs have ended.
    #[doc(alias = "par_iter", alias = "parallel_map")]
    pub fn map<I, T: Send>(&self, items: I, job: impl Fn(I::Item) -> T + Sync) -> Vec<T>
    where
        I: IntoIterator<IntoIter: Send, Item: Send>,
    {
        let Ok(values) = self.try_map(items, |item| Ok::<T, Infallible>(job(item)));
        values
    }

    /// Like [`map`](Self::map), for a job that can fail.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// assert_eq!(pool.try_map(["1", "2"], str::parse::<u8>), Ok(vec![1, 2]));
    /// assert!(pool.try_map(["1", "x"], str::parse::<u8>).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// The first error observed. It stops the rest, and is returned once the running jobs have ended.
    ///
    /// # Panics
    ///
    /// As `map` does.
    pub fn try_map<I, T: Send, E: Send>(
        &self,
        items: I,
        job: impl Fn(I::Item) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E>
    where
        I: IntoIterator<IntoIter: Send, Item: Send>,
    {
        let result = self.try_batch(items, |item, _| job(item)).complete(Mode::Map).try_join_all();
        result.map_err(Failure::into_cause).map_err(|cause| match cause {
            Cause::Failed(error) => error,
            Cause::Panicked(panic) => panic.resume(),
            _ => unreachable!("a map is stopped by nothing but its own failure"),
        })
    }
}
