//! Every interface that gives one outcome for each input.

use std::convert::Infallible;

use workcrew::{Batch, CancelToken, JobContext, Outcome, Pool};

use super::{Gate, Options, beside, ok};

pub(crate) type Input<X> = Box<dyn Iterator<Item = X> + Send>;

/// What an input's `size_hint` gives away. It decides which thread reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    Exact,
    Unknown,
}

impl Length {
    pub(crate) const BOTH: [Self; 2] = [Self::Exact, Self::Unknown];

    pub(crate) fn of<I: IntoIterator<IntoIter: Send + 'static>>(self, items: I) -> Input<I::Item> {
        let mut items = items.into_iter();
        match self {
            Self::Exact => Box::new(items),
            Self::Unknown => Box::new(std::iter::from_fn(move || items.next())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    AllSettled,
    Spawn,
    SpawnIn,
    Sink,
    Stream,
    StreamIn,
    Unordered,
}

impl Ending {
    pub(crate) const ALL: [Self; 7] = {
        use Ending::{AllSettled, Sink, Spawn, SpawnIn, Stream, StreamIn, Unordered};
        [AllSettled, Spawn, SpawnIn, Sink, Stream, StreamIn, Unordered]
    };

    /// Each ending in turn. It is printed, so that a failure shows which one it was.
    pub(crate) fn each() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().inspect(|ending| println!("{ending:?}"))
    }

    /// The endings that hold a result until it is delivered.
    pub(crate) fn each_streaming() -> impl Iterator<Item = Self> {
        Self::each().filter(|ending| !ending.collects())
    }

    pub(crate) fn collects(self) -> bool {
        matches!(self, Self::AllSettled | Self::Spawn | Self::SpawnIn)
    }

    pub(crate) fn with_lengths() -> impl Iterator<Item = (Self, Length)> {
        let all = Self::each().flat_map(|ending| Length::BOTH.map(|length| (ending, length)));
        all.inspect(|(_, length)| println!("  {length:?}"))
    }

    /// The outcomes of `batch`, in input order.
    pub(crate) fn run<I, T, E, M>(
        self,
        pool: &Pool,
        batch: Batch<'_, 'static, I, T, E, M>,
    ) -> Vec<Outcome<T, E>>
    where
        I: Iterator<Item: Send> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let mut outcomes = Vec::new();
        self.consume(pool, batch, |index, outcome| outcomes.push((index, outcome)));
        outcomes.sort_by_key(|&(index, _)| index);
        assert!(outcomes.iter().map(|&(index, _)| index).eq(0..outcomes.len()));
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Gives `consumer` each outcome of `batch` and its position, as soon as this ending has it.
    pub(crate) fn consume<I, T, E, M>(
        self,
        pool: &Pool,
        batch: Batch<'_, 'static, I, T, E, M>,
        mut consumer: impl FnMut(usize, Outcome<T, E>) + Send,
    ) where
        I: Iterator<Item: Send> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let mut indices = 0..;
        let mut next = |outcome| consumer(indices.next().unwrap(), outcome);
        match self {
            Self::AllSettled => batch.all_settled().into_iter().for_each(next),
            Self::Spawn => batch.spawn().join_all().into_iter().for_each(next),
            Self::SpawnIn => {
                pool.scope(|s| batch.spawn_in(s)).join_all().into_iter().for_each(next);
            }
            Self::Sink => {
                let Ok(()) = batch.try_for_each(|outcome| {
                    next(outcome);
                    Ok::<(), Infallible>(())
                });
            }
            Self::Stream => batch.stream().for_each(next),
            Self::StreamIn => pool.scope(|s| batch.stream_in(s).for_each(next)),
            Self::Unordered => {
                batch.stream().unordered().for_each(|(index, outcome)| consumer(index, outcome));
            }
        }
    }
}

/// A way to run some jobs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Way {
    Jobs,
    ScopedJobs,
    Batch(Ending, Length),
}

impl Way {
    pub(crate) fn each() -> impl Iterator<Item = Self> {
        let singles = [Self::Jobs, Self::ScopedJobs].into_iter().inspect(|way| println!("{way:?}"));
        singles.chain(Ending::with_lengths().map(|(ending, length)| Self::Batch(ending, length)))
    }

    /// The ways that list every item of work that was stopped before it was read.
    pub(crate) fn each_listing() -> impl Iterator<Item = Self> {
        Self::each().filter(|way| !matches!(way, Self::Batch(_, Length::Unknown)))
    }

    /// Runs `job` on `0..items`.
    pub(crate) fn run<T: Send + 'static>(
        self,
        pool: &Pool,
        items: usize,
        options: &Options,
        job: impl Fn(usize, &JobContext) -> Result<T, &'static str> + Clone + Send + Sync + 'static,
    ) -> Vec<Outcome<T, &'static str>> {
        let single = |item| {
            let job = job.clone();
            options.on_job(item, pool.try_job(move |ctx| job(item, ctx)))
        };
        let tasks: Vec<_> = match self {
            Self::Jobs => (0..items).map(|item| single(item).submit()).collect(),
            Self::ScopedJobs => {
                pool.scope(|s| (0..items).map(|item| single(item).submit_in(s)).collect())
            }
            Self::Batch(ending, length) => {
                return ending
                    .run(pool, options.on_batch(pool.try_batch(length.of(0..items), job)));
            }
        };
        tasks.into_iter().map(|task| task.join()).collect()
    }

    /// Runs `job` on `0..items` while `driver` runs here, and then cancels what is left.
    pub(crate) fn run_during<T: Send + 'static>(
        self,
        pool: &Pool,
        items: usize,
        options: &Options,
        job: impl Fn(usize, &JobContext) -> Result<T, &'static str> + Clone + Send + Sync + 'static,
        driver: impl FnOnce(),
    ) -> Vec<Outcome<T, &'static str>> {
        let stop = CancelToken::new();
        let options = options.clone().cancel_on(&stop);
        beside(
            || self.run(pool, items, &options, job),
            || {
                driver();
                stop.cancel()
            },
        )
    }

    /// Checks that exactly `expected` of 20 jobs start while none of them ends.
    #[track_caller]
    pub(crate) fn assert_admits(self, pool: &Pool, options: &Options, expected: usize) {
        let (gate, mut started) = (Gate::new(), 0);
        let job = move |_, _: &_| ok(()).map(|()| gate.pass());
        self.run_during(pool, 20, options, job, || {
            started = gate.arrivals.settle_from(expected);
            gate.open();
        });
        assert_eq!(started, expected);
    }
}
