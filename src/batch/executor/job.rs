//! A batch's job function. The item loop is compiled together with the user's closure; the rest of
//! a batch only sees it through [`JobFn`].

use super::item_loop::ItemLoop;
use super::{Assignment, Completion};
use crate::attempt::context::JobContext;
use crate::primitive::sync::Mutex;
use crate::primitive::unwind::discard_each;

pub(crate) trait JobFn<X, T, E>: Send + Sync {
    /// Works through a chunk. Never unwinds.
    fn run<'a>(
        &self,
        items: &mut ItemLoop<'_, 'a, X, T, E>,
        chunk: Assignment<'a, X, T, E>,
    ) -> Completion<'a, X, T, E>
    where
        X: 'a;
}

/// A job that may add items to a list, as that of a crawl does. `CONTEXT` says whether it may look
/// at its context, which otherwise is not kept up to date.
pub(crate) struct Stateless<F, const CONTEXT: bool>(pub(crate) F);

impl<X, T, E, F, const CONTEXT: bool> JobFn<X, T, E> for Stateless<F, CONTEXT>
where
    F: Fn(X, &mut Vec<X>, &JobContext) -> Result<T, E> + Send + Sync,
{
    fn run<'a>(
        &self,
        items: &mut ItemLoop<'_, 'a, X, T, E>,
        chunk: Assignment<'a, X, T, E>,
    ) -> Completion<'a, X, T, E>
    where
        X: 'a,
    {
        items.run::<CONTEXT>(chunk, &self.0)
    }
}

/// A value for each worker that has needed one. A worker has more if it has helped with the batch
/// while one of the batch's own items waited on its stack.
pub(crate) struct WorkerStates<S>(Vec<Mutex<Vec<S>>>);

impl<S> WorkerStates<S> {
    pub(crate) fn new(workers: usize) -> Self {
        Self((0..workers).map(|_| Mutex::default()).collect())
    }

    pub(crate) fn take_all(&self) -> impl Iterator<Item = S> {
        self.0.iter().flat_map(|states| std::mem::take(&mut *states.lock()))
    }
}

impl<S> Drop for WorkerStates<S> {
    fn drop(&mut self) {
        discard_each(self.take_all());
    }
}

/// A job that takes its worker's value out of an `Option` and puts it back, so that a panic leaves
/// none behind. `P` is or points to the [`WorkerStates`].
pub(crate) struct Stateful<P, F, const CONTEXT: bool> {
    pub(crate) states: P,
    pub(crate) job: F,
}

impl<X, T, E, S, P, F, const CONTEXT: bool> JobFn<X, T, E> for Stateful<P, F, CONTEXT>
where
    P: std::ops::Deref<Target = WorkerStates<S>> + Send + Sync,
    F: Fn(&mut Option<S>, X, &JobContext) -> Result<T, E> + Send + Sync,
{
    fn run<'a>(
        &self,
        items: &mut ItemLoop<'_, 'a, X, T, E>,
        chunk: Assignment<'a, X, T, E>,
    ) -> Completion<'a, X, T, E>
    where
        X: 'a,
    {
        let home = &self.states.0[items.worker()];
        let mut state = home.lock().pop();
        let completion =
            items.run::<CONTEXT>(chunk, |item, _, ctx| (self.job)(&mut state, item, ctx));
        home.lock().extend(state);
        completion
    }
}
