//! Setting up a batch.

use std::convert::Infallible;
use std::fmt::{self, Debug};
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

use super::options::{Fallible, Plain, retry_options, scheduling_options};
use crate::attempt::context::JobContext;
use crate::attempt::terms::{Rules, Terms};
use crate::batch::admission::{Graph, Limits};
use crate::batch::engine::Observer;
use crate::batch::input::labels::{KeyTable, Labels, RankList};
use crate::batch::routine::{Routine, Stateful, Stateless};
use crate::runtime::pool::Pool;
use crate::value::{GraphError, Progress, require_positive};

/// A job for each item of an input, being set up, from [`Pool::batch`], [`Pool::try_batch`] or
/// [`Pool::try_batch_with`]. Nothing runs until it is given [an ending](crate#choosing-an-ending).
///
/// All options work together and under every ending. An option that is given twice keeps its last
/// value, apart from `cancel_on` and `on_progress`, which add up. A panic in the input or in a key,
/// cost, rank or progress function stops the batch, and is raised in whoever waits for it.
///
/// A key or rank may borrow only if the items are references; for owned items, clone it. A closure
/// that is stored in a variable first needs its context annotated as `&JobContext`.
///
/// `'p` is the borrow of the pool, and `'a` that of the closures, which `spawn` and `stream` need
/// to be `'static`. `M` is [`Plain`] or [`Fallible`]. So a function can add a policy to any batch:
///
/// ```
/// use workcrew::{Batch, Fallible, Retry};
///
/// fn patient<'p, 'a, I: Iterator<Item: Clone>, T, E>(
///     batch: Batch<'p, 'a, I, T, E, Fallible>,
/// ) -> Batch<'p, 'a, I, T, E, Fallible> {
///     batch.retry(Retry::attempts(5)).max_concurrency(4)
/// }
/// ```
#[must_use = "a batch does nothing until it is given an ending, such as `all` or `spawn`"]
pub struct Batch<'p, 'a, I: Iterator, T, E = Infallible, M = Plain> {
    pub(super) pool: &'p Pool,
    pub(super) input: I,
    pub(super) terms: Terms,
    pub(super) rules: Rules<'a, I::Item, E>,
    pub(super) setup: Setup<'a, I::Item, T, E>,
    mode: PhantomData<M>,
}

/// What only a batch has.
pub(super) struct Setup<'a, X, T, E> {
    pub(super) routine: Box<dyn Routine<X, T, E> + 'a>,
    pub(super) concurrency: usize,
    pub(super) window: Option<usize>,
    pub(super) limits: Limits,
    pub(super) labels: Labels<'a, X>,
    pub(super) observers: Vec<Observer<'a>>,
}

impl Pool {
    /// Sets up `job` for each of `items`. The input is read lazily, and may be endless or block.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let labels = pool.batch(["a", "b"], |name, ctx| format!("{}:{name}", ctx.index())).all();
    /// assert_eq!(labels.unwrap(), ["0:a", "1:b"]);
    /// ```
    pub fn batch<'a, I: IntoIterator, T>(
        &self,
        items: I,
        job: impl Fn(I::Item, &JobContext) -> T + Send + Sync + 'a,
    ) -> Batch<'_, 'a, I::IntoIter, T> {
        Batch::new(
            self,
            items.into_iter(),
            Stateless(move |item, ctx: &JobContext| Ok(job(item, ctx))),
        )
    }

    /// Like [`batch`](Self::batch), for a job whose `Err` is a failure. If the items are `Clone`, it
    /// can be retried: each attempt gets a copy.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let numbers = pool.try_batch(["1", "x"], |text, _| text.parse::<u8>()).all_settled();
    /// assert!(matches!(numbers[..], [Ok(1), Err(_)]));
    /// ```
    pub fn try_batch<'a, I: IntoIterator, T, E>(
        &self,
        items: I,
        job: impl Fn(I::Item, &JobContext) -> Result<T, E> + Send + Sync + 'a,
    ) -> Batch<'_, 'a, I::IntoIter, T, E, Fallible> {
        Batch::new(self, items.into_iter(), Stateless(job))
    }

    /// Like [`try_batch`](Self::try_batch), with a value of its own for each worker: a buffer, or a
    /// connection. `init` makes it for the worker's first item, and again after a panic; a panic in
    /// `init` counts as that item's. The values are dropped when the batch ends.
    ///
    /// ```
    /// use std::fmt::Write;
    ///
    /// let pool = workcrew::Pool::new(2);
    /// let digits = pool.try_batch_with([7, 4096], String::new, |buffer, n, _| {
    ///     buffer.clear();
    ///     write!(buffer, "{n}").map(|()| buffer.len())
    /// });
    /// assert_eq!(digits.all().unwrap(), [1, 4]);
    /// ```
    #[doc(alias = "map_init")]
    pub fn try_batch_with<'a, I: IntoIterator, S: Send + 'a, T, E>(
        &self,
        items: I,
        init: impl Fn() -> S + Send + Sync + 'a,
        job: impl Fn(&mut S, I::Item, &JobContext) -> Result<T, E> + Send + Sync + 'a,
    ) -> Batch<'_, 'a, I::IntoIter, T, E, Fallible> {
        Batch::new(self, items.into_iter(), Stateful::new(self.shared.workers, init, job))
    }
}

impl<'p, 'a, I: Iterator, T, E, M> Batch<'p, 'a, I, T, E, M> {
    fn new(pool: &'p Pool, input: I, routine: impl Routine<I::Item, T, E> + 'a) -> Self {
        let setup = Setup {
            routine: Box::new(routine),
            concurrency: pool.shared.workers,
            window: None,
            limits: Limits::default(),
            labels: Labels::default(),
            observers: Vec::new(),
        };
        Self {
            pool,
            input,
            terms: Terms::default(),
            rules: Rules::default(),
            setup,
            mode: PhantomData,
        }
    }

    scheduling_options!("pool.try_batch(0..3, |_, ctx| fetch(ctx))", ".all()?;");

    /// Runs at most `n` of this batch's items at once. The pool's workers are the limit otherwise.
    ///
    /// ```
    /// workcrew::Pool::new(8).batch(0..10, |n, _| n).max_concurrency(2).all().unwrap();
    /// ```
    ///
    /// # Panics
    ///
    /// If `n` is zero.
    #[track_caller]
    #[doc(alias = "limit")]
    pub fn max_concurrency(mut self, n: usize) -> Self {
        require_positive("max_concurrency", n);
        self.setup.concurrency = n.min(self.pool.shared.workers);
        self
    }

    /// Holds at most `items` that are read and not yet finished; for [`stream`](Self::stream) and
    /// [`try_for_each`](Self::try_for_each), not yet delivered.
    ///
    /// The default adapts: thousands of small items, but few large ones. It judges a value that owns
    /// memory by the time that it took to make, so a stream of slow jobs that return a `String` runs
    /// only a few items for each worker ahead of a straggler. Set a window if you know better.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let first = pool.batch(0.., |n: u64, _| n).window(8).stream().next();
    /// assert_eq!(first.unwrap().unwrap(), 0); // At most 9 items were read.
    /// ```
    ///
    /// # Panics
    ///
    /// If `items` is zero.
    #[track_caller]
    #[doc(alias = "buffer")]
    pub fn window(mut self, items: usize) -> Self {
        require_positive("window", items);
        self.setup.window = Some(items);
        self
    }

    /// Calls `report` at the start, soon after each change, and with the final counts before the
    /// batch's ending returns. Changes may be merged. It runs on a thread of its own, so calls never
    /// overlap and a slow one holds up no job.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// pool.batch(0..100, |n, _| n).on_progress(|progress| eprint!("\r{progress}")).all_settled();
    /// ```
    pub fn on_progress(mut self, mut report: impl FnMut(&Progress) + Send + 'a) -> Self {
        self.setup.observers.push(Box::new(move |progress, _| report(progress)));
        self
    }

    /// Runs at most `n` items of one key at once. A full key holds back no other key in the window,
    /// and an item that waits for its key holds no worker.
    ///
    /// ```
    /// let pages = [("a.example", "/1"), ("a.example", "/2"), ("b.example", "/1")];
    /// let pool = workcrew::Pool::new(8);
    /// pool.batch(pages, |page, _| page.1).limit_by(1, |page| page.0).all().unwrap();
    /// ```
    ///
    /// # Panics
    ///
    /// If `n` is zero.
    #[track_caller]
    pub fn limit_by<K>(mut self, n: usize, key: impl Fn(&I::Item) -> K + Send + Sync + 'a) -> Self
    where
        K: Hash + Eq + Send + 'a,
    {
        require_positive("limit_by", n);
        self.setup.limits.per_key = Some(n);
        self.setup.labels.keys = Some(Arc::new(KeyTable::new(key)));
        self
    }

    /// Keeps the cost of the running items within `total`, taking them in order. An item that costs
    /// more than `total` runs alone.
    ///
    /// ```
    /// let megabytes = [300, 900, 100, 4000];
    /// let pool = workcrew::Pool::new(4);
    /// pool.batch(megabytes, |size, _| size).budget(1000, |&size| size).all().unwrap();
    /// ```
    #[doc(alias = "weight")]
    pub fn budget(mut self, total: u64, cost: impl Fn(&I::Item) -> u64 + Send + 'a) -> Self {
        self.setup.limits.budget = Some(total);
        self.setup.labels.cost = Some(Box::new(cost));
        self
    }

    /// Starts the items with the highest rank first, and equal ones in input order. Results stay in
    /// input order. The whole input is read before anything starts, whatever the window.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let largest_first = pool.batch([1, 9, 5], |size, _| size).priority_by(|&size| size);
    /// assert_eq!(largest_first.all().unwrap(), [1, 9, 5]);
    /// ```
    pub fn priority_by<K: Ord + Send + 'a>(
        mut self,
        rank: impl Fn(&I::Item) -> K + Send + 'a,
    ) -> Self {
        self.setup.limits.ranked = true;
        self.setup.labels.ranks = Some(Box::new(RankList::new(rank)));
        self
    }

    /// Starts each item only after all that it `needs` have succeeded, and lets it see their writes.
    /// If one does not, its dependents settle as
    /// [`DependencyFailed`](crate::Cause::DependencyFailed) without running.
    ///
    /// It reads the whole input now, on this thread, whatever the window.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let plan = |steps: [(&'static str, Option<&'static str>); 2]| {
    ///     pool.batch(steps, |step, _| step.0).dependencies(|step| step.0, |step| step.1)
    /// };
    /// assert_eq!(plan([("link", Some("cc")), ("cc", None)])?.all()?, ["link", "cc"]);
    ///
    /// let cycle = plan([("a", Some("b")), ("b", Some("a"))]).unwrap_err();
    /// assert_eq!(cycle.to_string(), r#"dependency cycle: "a" -> "b" -> "a""#);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// For a cycle, an unknown key or a duplicate key. Nothing has run then.
    #[doc(alias = "dag")]
    pub fn dependencies<K: Hash + Eq + Debug, D: IntoIterator<Item = K>>(
        self,
        key: impl Fn(&I::Item) -> K,
        needs: impl Fn(&I::Item) -> D,
    ) -> Result<Listed<'p, 'a, I::Item, T, E, M>, GraphError> {
        let Self { pool, input, terms, rules, mut setup, mode } = self;
        let items: Vec<_> = input.collect();
        let keys: Vec<K> = items.iter().map(key).collect();
        setup.limits.graph = Some(Graph::new(&keys, |index| needs(&items[index]))?);
        Ok(Batch { pool, input: items.into_iter(), terms, rules, setup, mode })
    }
}

/// A batch whose input has been read into a list.
type Listed<'p, 'a, X, T, E, M> = Batch<'p, 'a, std::vec::IntoIter<X>, T, E, M>;

impl<'a, I: Iterator<Item: Clone>, T, E> Batch<'_, 'a, I, T, E, Fallible> {
    retry_options!('a, "pool.try_batch(0..3, |_, ctx| fetch(ctx))", ".all()?;");
}

impl<I: Iterator, T, E, M> Debug for Batch<'_, '_, I, T, E, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("options", &self.terms)
            .field("max_concurrency", &self.setup.concurrency)
            .field("window", &self.setup.window)
            .finish_non_exhaustive()
    }
}
