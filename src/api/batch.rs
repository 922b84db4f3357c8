//! Setting up a batch.

use std::collections::HashSet;
use std::convert::Infallible;
use std::fmt::{self, Debug};
use std::hash::Hash;
use std::marker::{PhantomData, PhantomPinned};

use super::markers::{CanFail, Fallible, NotCrawl, Numbered, Plain};
use super::options::{retry_options, scheduling_options};
use crate::attempt::context::JobContext;
use crate::attempt::options::Settings;
use crate::batch::admission::graph::Graph;
use crate::batch::executor::job::{JobFn, Stateful, Stateless, WorkerStates};
use crate::batch::reporter::Observer;
use crate::batch::source::labeler::{Labeler, LimitByKey};
use crate::batch::source::ranks::RankList;
use crate::limit::handles::{Limit, RateLimit};
use crate::limit::keys::{KeyTable, LimitRef};
use crate::limit::ticket::Allowance;
use crate::primitive::unwind::Guarded;
use crate::runtime::pool::Pool;
use crate::value::{GraphError, Progress, require_positive};

/// A job for each item of an input, being set up, from [`Pool::batch`], [`Pool::try_batch`] or
/// [`Pool::try_batch_with`]. Nothing runs until it is given [an ending](crate#choosing-an-ending).
///
/// All options work together and under every ending. `limit`, `rate`, `budget` and their variants,
/// `cancel_on`, `on_progress` and `unique_by` add up; any other option that is given twice keeps its
/// last value. A panic in the input or in a function of the items or of the progress stops the batch,
/// and is raised in whoever waits for it.
///
/// A key or rank may borrow only if the items are references; for owned items, clone it. A closure
/// that is stored in a variable first needs its context annotated as `&JobContext`.
///
/// `'p` is the borrow of the pool, and `'a` that of the closures, which `spawn` and `stream` need
/// to be `'static`. `M` is [`Plain`], [`Fallible`] or [`Crawl`](crate::Crawl). So a function can add a policy to any batch:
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
    pub(super) settings: Settings<'a, I::Item, E>,
    pub(super) setup: Setup<'a, I::Item, T, E>,
    mode: PhantomData<M>,
}

/// What only a batch has.
pub(super) struct Setup<'a, X, T, E> {
    pub(super) job: Box<dyn JobFn<X, T, E> + 'a>,
    pub(super) is_crawl: bool,
    pub(super) concurrency: usize,
    pub(super) window: Option<usize>,
    pub(super) stop_after: Option<usize>,
    pub(super) graph: Option<Graph>,
    pub(super) labeler: Labeler<'a, X, T, E>,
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
        let job = move |item, _: &mut Vec<_>, ctx: &JobContext| Ok(job(item, ctx));
        Batch::new(self, items.into_iter(), Stateless::<_, true>(job))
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
        let job = move |item, _: &mut Vec<_>, ctx: &JobContext| job(item, ctx);
        Batch::new(self, items.into_iter(), Stateless::<_, true>(job))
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
        let (states, init) = (Box::new(WorkerStates::new(self.shared.workers)), Guarded::new(init));
        let job = move |slot: &mut Option<Box<Guarded<S>>>, item, ctx: &JobContext| {
            // It is out of its slot while the job runs, so a panic drops what may be half-changed.
            let mut state = slot.take().unwrap_or_else(|| Box::new(Guarded::new(init())));
            let result = job(&mut state, item, ctx);
            *slot = Some(state);
            result
        };
        Batch::new(self, items.into_iter(), Stateful::<_, _, true> { states, job })
    }
}

impl<'p, 'a, I: Iterator, T, E, M> Batch<'p, 'a, I, T, E, M> {
    pub(super) fn new(pool: &'p Pool, input: I, job: impl JobFn<I::Item, T, E> + 'a) -> Self {
        let setup = Setup {
            job: Box::new(job),
            is_crawl: false,
            concurrency: pool.shared.workers,
            window: None,
            stop_after: None,
            graph: None,
            labeler: Labeler::default(),
            observers: Vec::new(),
        };
        Self { pool, input, settings: Settings::default(), setup, mode: PhantomData }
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
    pub fn max_concurrency(mut self, n: usize) -> Self {
        require_positive("max_concurrency", n);
        self.setup.concurrency = n.min(self.pool.shared.workers);
        self
    }

    /// Holds at most `items` that are read and not yet finished; for [`stream`](Self::stream) and
    /// [`try_for_each`](Self::try_for_each), not yet delivered.
    ///
    /// By default a batch holds what keeps its workers busy: a few items for each, plus what it got
    /// through in the last millisecond or so. It goes further only in a stall, when a straggler, a
    /// backoff or a limit on some items would leave a worker idle, and then only as far as a bound on
    /// memory allows. Set a window for items that hold something scarcer, such as open files.
    ///
    /// The window stops starts as well as reads, but never a retry, the item that a stream awaits,
    /// or what that needs.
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

    /// Calls `report` at the start, soon after each change, each second while items run, and with the final counts before the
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

    /// Runs at most `n` items of one key at once. A full key holds back no other, and an item that
    /// waits for its key holds no worker. With an `n` of one, the items of a key run in order, even
    /// through retries.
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
        self.setup.labeler.limits.push(Box::new(LimitByKey {
            key,
            places: n,
            table: KeyTable::new(),
        }));
        self
    }

    /// Like [`limit`](Self::limit), with the limit that `limit` gives for each item. It is asked
    /// once for each.
    ///
    /// ```
    /// use workcrew::{Limit, PerKey, Pool};
    ///
    /// let (pool, hosts) = (Pool::new(8), PerKey::new(|_: &&str| Limit::new(2)));
    /// let pages = [("a.example", "/1"), ("a.example", "/2"), ("b.example", "/1")];
    /// pool.batch(pages, |page, _| page.1).limit_with(|page| hosts.get(page.0)).all().unwrap();
    /// ```
    pub fn limit_with(mut self, limit: impl Fn(&I::Item) -> Limit + Send + 'a) -> Self {
        self.setup.labeler.limits.push(Box::new(move |item: &I::Item| (limit(item).0, 1, false)));
        self
    }

    /// Like [`rate`](Self::rate), with the limit and the cost that `limit` gives for each item. It is
    /// asked once for each. [`RateLimit::cost`] has an example.
    pub fn rate_with(mut self, limit: impl Fn(&I::Item) -> RateLimit + Send + 'a) -> Self {
        self.setup.labeler.limits.push(Box::new(move |item: &I::Item| {
            let RateLimit { limit, cost } = limit(item);
            (limit, cost.into(), false)
        }));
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
        let limit = LimitRef::new(Allowance::budget(total));
        self.setup
            .labeler
            .limits
            .push(Box::new(move |item: &I::Item| (limit.clone(), cost(item), true)));
        self
    }

    /// Drops each item whose key has been seen before, ahead of giving it a position. So the length
    /// of the input counts as unknown. The keys are kept until the batch ends.
    ///
    /// It has to come before [`dependencies`](Self::dependencies), whose input is not `Unpin`.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let firsts = pool.batch(["a", "b", "A"], |word, _| word).unique_by(|word| word.to_lowercase());
    /// assert_eq!(firsts.all().unwrap(), ["a", "b"]);
    /// ```
    #[doc(alias = "dedup", alias = "visited")]
    pub fn unique_by<K: Hash + Eq + Send + 'a>(
        mut self,
        key: impl Fn(&I::Item) -> K + Send + 'a,
    ) -> Self
    where
        I: Unpin,
    {
        let mut seen = HashSet::new();
        self.setup.labeler.unique.push(Box::new(move |item| seen.insert(Guarded::new(key(item)))));
        self
    }

    /// Gives each item a name, which its [`Failure`](crate::Failure) shows beside its position.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let files = pool.try_batch(["missing"], |path, _| std::fs::read(path));
    /// let failure = files.name_by(|path| path.to_string()).all().unwrap_err();
    /// assert_eq!(failure.name(), Some("missing"));
    /// ```
    pub fn name_by(mut self, name: impl Fn(&I::Item) -> String + Send + 'a) -> Self {
        self.setup.labeler.name = Some(Box::new(name));
        self
    }

    /// Starts nothing more once so many items have failed, as [`Progress::failed`] counts them.
    /// Running attempts finish undisturbed and keep their results; the rest settle as cancelled.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(1);
    /// let outcomes = pool.try_batch(0..5, |_, _| Err::<(), _>("down")).stop_after(2).all_settled();
    /// assert!(outcomes[2].as_ref().is_err_and(|failure| failure.is_cancelled()));
    /// ```
    ///
    /// # Panics
    ///
    /// If `failures` is zero.
    #[track_caller]
    #[doc(alias = "halt", alias = "max_failures")]
    pub fn stop_after(mut self, failures: usize) -> Self {
        require_positive("stop_after", failures);
        self.setup.stop_after = Some(failures);
        self
    }

    /// Starts the items with the highest rank first, and equal ones in input order. Results stay in
    /// input order. The whole input is read before anything starts, whatever the window. An item
    /// ranks at least as high as any that depends on it. A stream holds results that come early, and
    /// once they fill its window, items start in input order.
    ///
    /// A crawl ranks the items known so far. It calls `rank` while it holds its lock, and again for an
    /// item that has waited for a limit, so keep `rank` quick there.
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
        self.setup.labeler.ranks = Some(Box::new(RankList::new(rank)));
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
    ) -> Result<Ordered<'p, 'a, I::Item, T, E, M>, GraphError>
    where
        M: NotCrawl,
    {
        let Self { pool, input, settings, mut setup, mode } = self;
        let items: Vec<_> = input.filter_map(|item| setup.labeler.keep_new(item)).collect();
        setup.labeler.unique.clear();
        let keys: Vec<K> = items.iter().map(key).collect();
        setup.graph = Some(Graph::new(&keys, |index| needs(&items[index]))?);
        Ok(Batch { pool, input: Numbered(items.into_iter(), PhantomPinned), settings, setup, mode })
    }
}

/// A batch that has dependencies.
type Ordered<'p, 'a, X, T, E, M> = Batch<'p, 'a, Numbered<X>, T, E, M>;

impl<'a, I: Iterator<Item: Clone>, T, E, M: CanFail> Batch<'_, 'a, I, T, E, M> {
    retry_options!('a, "pool.try_batch(0..3, |_, ctx| fetch(ctx))", ".all()?;");
}

impl<I: Iterator, T, E, M> Debug for Batch<'_, '_, I, T, E, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("options", &self.settings.options)
            .field("max_concurrency", &self.setup.concurrency)
            .field("window", &self.setup.window)
            .finish_non_exhaustive()
    }
}
