//! The shortest ways to run a batch.

use std::convert::Infallible;

use super::batch::Batch;
use super::markers::Plain;
use super::short_map::{FirstFailure, short_map};
use crate::attempt::context::JobContext;
use crate::batch::context::Ending;
use crate::batch::executor::job::{JobFn, Stateful, Stateless, WorkerStates};
use crate::runtime::pool::Pool;
use crate::tuning::SHORT_MAP;
use crate::value::{Cause, Failure, Panic};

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
        let Ok(values) = self.try_map(items, move |item| Ok::<T, Infallible>(job(item)));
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
        let items = items.into_iter();
        let (at_least, at_most) = items.size_hint();
        let is_short = at_most == Some(at_least) && at_least <= SHORT_MAP;
        let Some(worker) = self.shared.id().worker().filter(|_| is_short) else {
            return run_to_end(self, items, stateless(&job)).map_err(raise_or_return);
        };
        let as_batch = |rest, first: &FirstFailure| {
            let job = |item| first.run(|| job(item));
            run_to_end(self, rest, stateless(&job)).map_err(Result::transpose)
        };
        let result = short_map(self, worker, items, &job, as_batch);
        result.map_err(|stopped| raise_or_return(stopped.expect("a failure comes before a skip")))
    }

    /// Like [`map`](Self::map), for a job that has no result. It holds no list, so the input may be
    /// of any length.
    ///
    /// ```
    /// let mut rows = [[3, 1, 2], [9, 8, 7]];
    /// workcrew::Pool::new(2).for_each(&mut rows, |row| row.sort());
    /// assert_eq!(rows, [[1, 2, 3], [7, 8, 9]]);
    /// ```
    ///
    /// # Panics
    ///
    /// As `map` does.
    pub fn for_each<I>(&self, items: I, job: impl Fn(I::Item) + Sync)
    where
        I: IntoIterator<IntoIter: Send, Item: Send>,
    {
        self.map(items, job);
    }

    /// Folds the items into one value. Each worker that takes part makes one accumulator with `init`
    /// and adds its items with `step`; this thread then combines them with `merge`. No items give
    /// `init()`.
    ///
    /// Items reach the accumulators in no fixed order, so the result should not depend on it.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let total = pool.fold_unordered(1..=100, || 0, |sum, n| sum + n, |a, b| a + b);
    /// assert_eq!(total, 5050);
    /// ```
    ///
    /// # Panics
    ///
    /// As [`map`](Self::map) does.
    #[doc(alias = "reduce", alias = "sum")]
    pub fn fold_unordered<I, A: Send>(
        &self,
        items: I,
        init: impl Fn() -> A + Sync,
        step: impl Fn(A, I::Item) -> A + Sync,
        merge: impl Fn(A, A) -> A,
    ) -> A
    where
        I: IntoIterator<IntoIter: Send, Item: Send>,
    {
        let states = WorkerStates::new(self.shared.workers);
        let job = |state: &mut Option<A>, item, _: &JobContext| {
            *state = Some(step(state.take().unwrap_or_else(&init), item));
            Ok::<(), Infallible>(())
        };
        let job = Stateful::<_, _, false> { states: &states, job };
        let Ok(_) = run_to_end(self, items.into_iter(), job).map_err(raise_or_return);
        states.take_all().reduce(merge).unwrap_or_else(init)
    }
}

/// Runs a batch that nothing but its own failure can stop.
fn run_to_end<I: Iterator<Item: Send> + Send, T: Send, E: Send>(
    pool: &Pool,
    items: I,
    job: impl JobFn<I::Item, T, E>,
) -> Result<Vec<T>, Result<E, Panic>> {
    let batch: Batch<'_, '_, _, _, _, Plain> = Batch::new(pool, items, job);
    let result = batch.complete(Ending::Map).try_join_all();
    result.map_err(Failure::into_cause).map_err(|cause| match cause {
        Cause::Failed(error) => Ok(error),
        Cause::Panicked(panic) => Err(panic),
        _ => unreachable!("a map is stopped by nothing but its own failure"),
    })
}

fn stateless<X, T, E>(job: &(impl Fn(X) -> Result<T, E> + Sync)) -> impl JobFn<X, T, E> {
    Stateless::<_, false>(move |item, _: &mut Vec<X>, _: &JobContext| job(item))
}

fn raise_or_return<E>(failure: Result<E, Panic>) -> E {
    failure.unwrap_or_else(|panic| panic.resume())
}
