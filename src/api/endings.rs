//! The ways to run a batch and get its outcomes. They differ in who reads and who receives.

use std::io;
use std::sync::Arc;

use super::batch::{Batch, Setup};
use super::erase::{Scope, Spawned, Spawner};
use crate::attempt::options::Settings;
use crate::batch::admission::OrderSpec;
use crate::batch::admission::frontier::Frontier;
use crate::batch::context::{Context, Ending};
use crate::batch::executor::item_loop::AttemptSpec;
use crate::batch::handle::Handle;
use crate::batch::reader::read_all;
use crate::batch::reporter::Reporter;
use crate::batch::shared::{BatchSpec, SharedBatch};
use crate::batch::sink::Interest;
use crate::batch::source::input::Input;
use crate::batch::source::{BoxedInput, SourceSpec};
use crate::batch::store::StoreSpec;
use crate::batch::stream::Stream;
use crate::limit::keys::LimitRef;
use crate::limit::ticket::Allowance;
use crate::primitive::sync::{Mutex, now};
use crate::primitive::unwind::catch;
use crate::runtime::current;
use crate::value::{Failure, Outcome};

/// A batch that has been launched.
struct Launched<'s, I: Iterator<Item: Send>, T: Send, E: Send, C> {
    batch: Arc<SharedBatch<'s, I::Item, T, E>>,
    /// Its handle or stream.
    consumer: C,
    /// Its input, unless the workers read that.
    input: Option<Input<'s, I, T, E>>,
}

/// Turns an input into one that the workers read.
type Share<'s, I, T, E> = fn(Input<'s, I, T, E>) -> BoxedInput<'s, <I as Iterator>::Item, T, E>;

impl<'s, I, T, E, M> Batch<'_, 's, I, T, E, M>
where
    I: Iterator<Item: Send + 's> + 's,
    T: Send + 's,
    E: Send + 's,
{
    /// With `share`, the workers read an input of known length, which is taken not to block. So they
    /// do any input of a worker that blocks for the batch.
    fn launch<C>(
        self,
        spawner: Spawner<'_, 's>,
        ending: Ending,
        share: Option<Share<'s, I, T, E>>,
        consumer: impl FnOnce(&Spawned<'s, I::Item, T, E>) -> C,
    ) -> Launched<'s, I, T, E, C> {
        let Self { pool, input, mut settings, setup, .. } = self;
        let Setup { job, is_crawl, concurrency, window, stop_after, graph, mut labeler, observers } =
            setup;
        settings.finish();
        let Settings { options, hooks, mut ticket } = settings;
        if concurrency < pool.shared.workers {
            ticket.add(LimitRef::new(Allowance::budget(concurrency as u64)), 1, true);
        }

        let (at_least, at_most) = input.size_hint();
        let exact = at_most.filter(|&at_most| at_most == at_least);
        let length = exact.filter(|_| labeler.unique.is_empty());
        // A crawl has no whole input to wait for, but can rank all of its seeds if they are there.
        let is_ranked = labeler.ranks.is_some() && (!is_crawl || exact.is_some());
        let frontier = labeler.ranks.take_if(|_| is_crawl).map(Frontier::new);
        let order = OrderSpec { needs_whole_input: is_ranked || graph.is_some(), graph, frontier };
        let is_prompt =
            exact.is_some() && !is_crawl && !ending.is_background() && !ending.streams();
        let labeler =
            labeler.finish(&ticket, is_prompt).map(|labeler| Arc::new(Mutex::new(labeler)));
        let attempts = AttemptSpec { hooks, crawl: is_crawl.then(|| labeler.clone()) };
        let mut input = Some(Input::new(input, labeler));
        let is_shared =
            exact.is_some() || (ending != Ending::Spawn && pool.shared.id().worker().is_some());
        let shared = share.and_then(|share| input.take_if(|_| is_shared).map(share));
        let source = SourceSpec { may_block: exact.is_none() || shared.is_none(), shared, length };

        let store = StoreSpec { source, order, window, stop_after };
        let (pool, is_nested) = (Arc::clone(&pool.shared), current::is_nested());
        let context =
            |me| Context { pool, me, ending, options, concurrency, is_nested, born: now() };
        let spawned = spawner.batch(context, BatchSpec { job, attempts, ticket, store });
        let (batch, consumer) = (Arc::clone(spawned.shared()), consumer(&spawned));
        let reporter = (!observers.is_empty()).then(|| Reporter::new(&batch, observers));
        batch.launch();
        if let Some(reporter) = reporter {
            spawn_thread(spawner, &batch, "progress", || reporter.run());
        }
        Launched { batch, consumer, input }
    }

    fn launch_streaming(
        self,
        spawner: Spawner<'_, 's>,
        ending: Ending,
    ) -> Launched<'s, I, T, E, Stream<'s, T, E>> {
        let on_drop = if ending == Ending::Stream { Interest::Gone } else { Interest::Satisfied };
        self.launch(spawner, ending, None, |spawned| Stream::new(spawned.shared().clone(), on_drop))
    }

    /// Runs the batch, and gives `sink` each outcome in input order.
    ///
    /// It blocks until none of the batch's jobs is running, so the batch may borrow anything. The
    /// input is read on this thread and need not be `Send`; the sink runs on another. Memory is
    /// bounded by the [`window`](Self::window).
    ///
    /// ```
    /// use std::io::{BufRead, Write};
    ///
    /// let (pool, mut output) = (workcrew::Pool::new(2), Vec::new());
    /// pool.try_batch("a\nb\n".as_bytes().lines(), |line, _| line.map(|line| line.to_uppercase()))
    ///     .try_for_each(|outcome| writeln!(output, "{}", outcome?))?;
    /// assert_eq!(output, b"A\nB\n");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The sink's first error, which cancels the rest. A read that is blocked then has to return
    /// first; [`stream`](Self::stream) does not wait for one.
    ///
    /// # Panics
    ///
    /// With a panic of the sink, the input or a callback, once the jobs have ended.
    pub fn try_for_each<B: Send>(
        self,
        sink: impl FnMut(Outcome<T, E>) -> Result<(), B> + Send,
    ) -> Result<(), B> {
        let mut result = None;
        let sunk = &mut result;
        self.pool.scope(|scope| {
            let batch: Batch<'_, '_, I, T, E, M> = self;
            let Launched { batch, consumer: mut stream, input } =
                batch.launch_streaming(scope.spawner(), Ending::TryForEach);
            let work = batch.work();
            spawn_thread(scope.spawner(), &batch, "sink", move || {
                current::with_work(&work, || {
                    *sunk = Some(catch(move || stream.try_for_each(sink)))
                });
            });
            input.into_iter().for_each(|input| read_all(&batch, input));
        });
        result.expect("the sink's thread has ended").unwrap_or_else(|panic| panic.resume())
    }
}

impl<'s, I, T, E, M> Batch<'_, 's, I, T, E, M>
where
    I: Iterator<Item: Send + 's> + Send + 's,
    T: Send + 's,
    E: Send + 's,
{
    fn launch_collecting(
        self,
        spawner: Spawner<'_, 's>,
        ending: Ending,
    ) -> Launched<'s, I, T, E, Handle<T, E>> {
        self.launch(spawner, ending, Some(|input| Box::new(input)), Spawned::handle)
    }

    /// Runs the batch to its end, and returns its finished handle.
    pub(super) fn complete(self, ending: Ending) -> Handle<T, E> {
        Scope::enclose(&self.pool.shared, false, |scope| {
            let batch: Batch<'_, '_, I, T, E, M> = self;
            let Launched { batch, consumer, input } =
                batch.launch_collecting(scope.spawner(), ending);
            input.into_iter().for_each(|input| read_all(&batch, input));
            batch.wait_closed();
            consumer
        })
    }

    /// Runs the batch, and returns all values in input order. It blocks until none of the batch's
    /// jobs is running, so the batch may borrow anything.
    ///
    /// ```
    /// let (pool, words) = (workcrew::Pool::new(2), vec![String::from("borrowed")]);
    /// assert_eq!(pool.batch(&words, |word, _| word.len()).all().unwrap(), [8]);
    /// ```
    ///
    /// # Errors
    ///
    /// The first failure observed, a job's panic included. It cancels the rest.
    ///
    /// # Panics
    ///
    /// With a panic of the input or a callback, once the jobs have ended.
    pub fn all(self) -> Result<Vec<T>, Failure<E>> {
        self.complete(Ending::All).try_join_all()
    }

    /// Runs the batch, and returns one outcome for each input, in input order. It blocks until none
    /// of the batch's jobs is running, so the batch may borrow anything.
    ///
    /// If the batch stops early, unread items of an input of known length settle as cancelled or
    /// timed out. Otherwise one last [`InputUnread`](crate::Cause::InputUnread) stands for them.
    /// [`Pool::try_batch`](crate::Pool::try_batch) has an example.
    ///
    /// # Panics
    ///
    /// With a panic of the input or a callback, once the jobs have ended.
    #[doc(alias = "allSettled")]
    pub fn all_settled(self) -> Vec<Outcome<T, E>> {
        self.complete(Ending::AllSettled).join_all()
    }

    /// Like [`spawn`](Self::spawn), for a batch that borrows. The scope waits for it.
    ///
    /// ```
    /// let (pool, words) = (workcrew::Pool::new(2), vec![String::from("borrowed")]);
    /// let first = pool.scope(|s| pool.batch(&words, |word, _| word.len()).spawn_in(s).any());
    /// assert_eq!(first.unwrap(), 8);
    /// ```
    ///
    /// # Panics
    ///
    /// If the scope is another pool's, or the OS refuses a thread.
    #[track_caller]
    pub fn spawn_in(self, scope: &'s Scope<'s, '_>) -> Handle<T, E> {
        let spawner = scope.spawner_of(self.pool, "spawn_in");
        self.launch_collecting(spawner, Ending::Spawn).read_in_background(spawner)
    }

    /// Like [`stream`](Self::stream), for a batch that borrows. The end of the scope cancels the
    /// stream if it is still open, and waits for its running jobs and for a read under way.
    ///
    /// ```
    /// let (pool, text) = (workcrew::Pool::new(2), String::from("one three"));
    /// pool.scope(|s| {
    ///     let lengths = pool.batch(text.split(' '), |word, _| word.len()).stream_in(s);
    ///     assert_eq!(lengths.map(Result::unwrap).sum::<usize>(), 8);
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If the scope is another pool's, or the OS refuses a thread.
    #[track_caller]
    pub fn stream_in(self, scope: &'s Scope<'s, '_>) -> Stream<'s, T, E> {
        let spawner = scope.spawner_of(self.pool, "stream_in");
        self.launch_streaming(spawner, Ending::Stream).read_in_background(spawner)
    }
}

impl<I, T, E, M> Batch<'_, 'static, I, T, E, M>
where
    I: Iterator<Item: Send + 'static> + Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    /// Starts the batch in the background, and returns its [`Handle`] without blocking. An input of
    /// unknown length gets a thread that reads it. Keep the pool in a variable: dropping it waits for
    /// the batch.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let handle = pool.batch(vec![1, 2, 3], |n, _| n * n).spawn();
    /// println!("{}", handle.progress());
    /// assert_eq!(handle.try_join_all().unwrap(), [1, 4, 9]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the OS refuses a thread.
    pub fn spawn(self) -> Handle<T, E> {
        let spawner = Spawner::unscoped(&self.pool.shared);
        self.launch_collecting(spawner, Ending::Spawn).read_in_background(spawner)
    }

    /// Starts the batch in the background, and returns its outcomes as a [`Stream`] without
    /// blocking. Memory is bounded by the [`window`](Self::window). A thread of its own reads the
    /// input, so a read that blocks holds up no result.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let squares = pool.batch(1.., |n: u64, _| n * n).stream().map(Result::unwrap);
    /// assert_eq!(squares.take(3).collect::<Vec<_>>(), [1, 4, 9]);
    /// ```
    ///
    /// # Panics
    ///
    /// If the OS refuses a thread.
    #[doc(alias = "imap")]
    pub fn stream(self) -> Stream<'static, T, E> {
        let spawner = Spawner::unscoped(&self.pool.shared);
        self.launch_streaming(spawner, Ending::Stream).read_in_background(spawner)
    }

    /// A stream with no thread of its own, for a simulation. The input's length must be known.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn stream_read_by_workers(self) -> Stream<'static, T, E> {
        let spawner = Spawner::unscoped(&self.pool.shared);
        let stream =
            |batch: &Spawned<'static, _, _, _>| Stream::new(batch.shared().clone(), Interest::Gone);
        self.launch(spawner, Ending::Stream, Some(|input| Box::new(input)), stream).consumer
    }
}

impl<'s, I, T, E, C> Launched<'s, I, T, E, C>
where
    I: Iterator<Item: Send + 's> + Send + 's,
    T: Send + 's,
    E: Send + 's,
{
    fn read_in_background(self, spawner: Spawner<'_, 's>) -> C {
        let Self { batch, consumer, input } = self;
        if let Some(input) = input {
            let reader = Arc::clone(&batch);
            spawn_thread(spawner, &batch, "input", move || read_all(&reader, input));
        }
        consumer
    }
}

/// A batch cannot go on without one of its threads.
fn spawn_thread<'s, X: Send + 's, T: Send + 's, E: Send + 's>(
    spawner: Spawner<'_, 's>,
    batch: &SharedBatch<'s, X, T, E>,
    purpose: &str,
    body: impl FnOnce() + Send + 's,
) {
    spawner.spawn_thread(&format!("workcrew-{purpose}"), body).unwrap_or_else(
        |error: io::Error| {
            batch.cancel();
            panic!("could not spawn the {purpose} thread of a batch: {error}")
        },
    );
}
