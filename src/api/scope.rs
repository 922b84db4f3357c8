//! Jobs that borrow.

use super::erase::{Scope, Spawner};
use super::submit::wait_for_place;
use crate::runtime::current;
use crate::runtime::pool::Pool;
use crate::task::handle::Task;

impl Pool {
    /// Runs `body`, whose jobs may borrow from the caller's stack.
    ///
    /// It then blocks until those jobs have ended, cancels the streams that are still open, and
    /// returns once everything that could borrow is dropped. That holds after a panic and after
    /// [`mem::forget`](std::mem::forget). A [`Task`] or [`Handle`](crate::Handle) that leaves the
    /// scope is finished, and keeps its results.
    ///
    /// A batch that the body left paused is resumed when the body returns; one that a job paused,
    /// once no job is left.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let (mut left, right) = (vec![3, 1, 2], vec![4, 5]);
    /// let sum = pool.scope(|s| {
    ///     s.execute(|| left.sort());
    ///     s.submit(|| right.iter().sum::<i32>())
    /// });
    /// assert_eq!((left, sum.join().unwrap()), (vec![1, 2, 3], 9));
    /// ```
    ///
    /// A job cannot borrow what the body owns, which is gone before the wait:
    ///
    /// ```compile_fail,E0373
    /// workcrew::Pool::new(1).scope(|s| {
    ///     let local = 1;
    ///     s.execute(|| println!("{local}"));
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// After the wait: with the first panic of `body` or of an [`execute`](Scope::execute) job,
    /// which cancels the rest of the scope's work; or else with that of a job that nobody joined.
    pub fn scope<'env, R>(&self, body: impl for<'s> FnOnce(&'s Scope<'s, 'env>) -> R) -> R {
        Scope::enclose(&self.shared, current::is_nested(), body)
    }
}

impl<'s> Scope<'s, '_> {
    /// Like [`Pool::execute`], for a job that borrows. Its panic is raised by the scope,
    /// and [`cancel_all`](Pool::cancel_all) spares it.
    /// [`Pool::scope`] has an example.
    pub fn execute(&'s self, job: impl FnOnce() + Send + 's) {
        wait_for_place(self.spawner().pool(), None);
        self.spawner().execute(job);
    }

    /// Like [`Pool::submit`], for a job that borrows. [`Pool::scope`] has an example.
    pub fn submit<T: Send + 's>(&'s self, job: impl FnOnce() -> T + Send + 's) -> Task<T> {
        wait_for_place(self.spawner().pool(), None);
        self.spawner().submit(job)
    }

    /// The spawner of this scope, for a builder of `pool`.
    #[track_caller]
    pub(super) fn spawner_of(&'s self, pool: &Pool, method: &str) -> Spawner<'s, 's> {
        let spawner = self.spawner();
        assert!(
            spawner.pool().id() == pool.shared.id(),
            "`{method}` was given the scope of another pool"
        );
        spawner
    }
}
