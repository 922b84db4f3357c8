//! The ways to run a batch and get its outcomes. They differ in who reads and who receives.

use std::sync::Arc;
use std::{io, thread};

use super::batch::{Batch, Setup};
use super::region::{Region, Scope};
use crate::attempt::trace::Origin;
use crate::batch::board::{Goal, Layout};
use crate::batch::engine::{Audience, Blueprint, Engine, Kit, Mode, Outlet, Reporter};
use crate::batch::handle::Handle;
use crate::batch::input::source::{Source, Supply};
use crate::batch::stream::Stream;
use crate::value::{Failure, Outcome};

/// A batch that has been launched.
struct Launched<'s, I: Iterator, T, E, O> {
    engine: Arc<Engine<'s, I::Item, T, E>>,
    /// Its handle or stream.
    outlet: O,
    /// Its input, unless the workers read that.
    source: Option<Source<'s, I>>,
}

/// Turns an input into one that the workers read.
type Share<'s, I> = fn(Source<'s, I>) -> Box<dyn Supply<<I as Iterator>::Item> + 's>;

impl<'s, I, T, E, M> Batch<'_, 's, I, T, E, M>
where
    I: Iterator<Item: Send + 's> + 's,
    T: Send + 's,
    E: Send + 's,
{
    /// With `share`, the workers read an input of known length. It is taken not to block.
    fn launch<O>(
        self,
        region: Region<'_, 's>,
        mode: Mode,
        share: Option<Share<'s, I>>,
        outlet: impl FnOnce(&Arc<Engine<'s, I::Item, T, E>>) -> O,
    ) -> Launched<'s, I, T, E, O> {
        let Self { input, terms, mut rules, setup, .. } = self;
        let Setup { routine, concurrency, window, limits, labels, observers } = setup;
        rules.origin = Origin::current();
        let (at_least, at_most) = input.size_hint();
        let hint = at_most.filter(|&at_most| at_most == at_least);
        let kit = Kit { routine, rules, keys: labels.keys.clone() };
        let mut source = Some(Source::new(input, labels));
        let supply = share.and_then(|share| source.take_if(|_| hint.is_some()).map(share));
        let goal = mode.collects_values().then_some(Goal::Failure);
        let layout = Layout {
            concurrency,
            hint,
            window,
            limits,
            timing: terms.timing,
            fate: mode.fate(),
            goal,
        };

        let mut reporter = None;
        let (engine, outlet) =
            region.launch(Blueprint { mode, terms, layout, kit, supply }, |engine| {
                reporter = (!observers.is_empty()).then(|| Reporter::new(engine, observers));
                (Arc::clone(engine), outlet(engine))
            });
        if let Some(reporter) = reporter {
            expect_thread(
                &*engine,
                "progress",
                region.spawn_thread("workcrew-progress", || reporter.run()),
            );
        }
        Launched { engine, outlet, source }
    }

    fn launch_streaming(
        self,
        region: Region<'_, 's>,
        mode: Mode,
    ) -> Launched<'s, I, T, E, Stream<'s, T, E>> {
        let on_drop = if mode == Mode::Sink { Audience::Satisfied } else { Audience::Left };
        self.launch(region, mode, None, |engine| Stream::new(engine.clone(), on_drop))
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
        let pool = self.pool.shared.id();
        self.pool.scope(|scope| {
            let batch: Batch<'_, '_, I, T, E, M> = self;
            let Launched { engine, outlet: mut stream, source } =
                batch.launch_streaming(scope.region(), Mode::Sink);
            thread::scope(|threads| {
                let builder = thread::Builder::new().name("workcrew-sink".to_owned());
                let sink =
                    builder.spawn_scoped(threads, pool.helper(move || stream.try_for_each(sink)));
                let sink = expect_thread(&*engine, "sink", sink);
                source.into_iter().for_each(|source| engine.read(source));
                engine.wait(None); // A worker has to go on running items.
                sink.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
            })
        })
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
        region: Region<'_, 's>,
        mode: Mode,
    ) -> Launched<'s, I, T, E, Handle<T, E>> {
        self.launch(region, mode, Some(|source| Box::new(source)), |engine| region.handle(engine))
    }

    /// Runs the batch to its end, and returns its finished handle.
    pub(super) fn complete(self, mode: Mode) -> Handle<T, E> {
        let on_worker = self.pool.shared.id().worker().is_some();
        self.pool.scope(|scope| {
            let batch: Batch<'_, '_, I, T, E, M> = self;
            let Launched { engine, outlet, source } = batch.launch_collecting(scope.region(), mode);
            match source {
                Some(source) if on_worker => engine.read_and_lend(Box::new(source)),
                Some(source) => engine.read(source),
                None => {}
            }
            outlet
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
        self.complete(Mode::All).try_join_all()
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
        self.complete(Mode::AllSettled).join_all()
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
        let region = scope.region_of(self.pool, "spawn_in");
        self.launch_collecting(region, Mode::Handle).read_in_background(region)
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
        let region = scope.region_of(self.pool, "stream_in");
        self.launch_streaming(region, Mode::Stream).read_in_background(region)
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
        let region = Region::unscoped(&self.pool.shared);
        self.launch_collecting(region, Mode::Handle).read_in_background(region)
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
        let region = Region::unscoped(&self.pool.shared);
        self.launch_streaming(region, Mode::Stream).read_in_background(region)
    }
}

impl<'s, I, T, E, O> Launched<'s, I, T, E, O>
where
    I: Iterator<Item: Send + 's> + Send + 's,
    T: Send + 's,
    E: Send + 's,
{
    fn read_in_background(self, region: Region<'_, 's>) -> O {
        let Self { engine, outlet, source } = self;
        if let Some(source) = source {
            let reader = Arc::clone(&engine);
            expect_thread(
                &*engine,
                "input",
                region.spawn_thread("workcrew-input", move || reader.read(source)),
            );
        }
        outlet
    }
}

/// A batch cannot go on without one of its threads.
fn expect_thread<T, E, H>(batch: &impl Outlet<T, E>, purpose: &str, spawned: io::Result<H>) -> H {
    spawned.unwrap_or_else(|error| {
        batch.halt();
        panic!("could not spawn the {purpose} thread of a batch: {error}")
    })
}
