//! Every interface that gives one outcome for each input.

use std::convert::Infallible;

use workcrew::{Batch, JobContext, Outcome, Pool};

use super::options::Options;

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
    /// Each ending in turn. It is printed, so that a failure shows which one it was.
    pub(crate) fn each() -> impl Iterator<Item = Self> {
        use Ending::{AllSettled, Sink, Spawn, SpawnIn, Stream, StreamIn, Unordered};
        let all = [AllSettled, Spawn, SpawnIn, Sink, Stream, StreamIn, Unordered];
        all.into_iter().inspect(|ending| println!("{ending:?}"))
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
        match self {
            Self::AllSettled => batch.all_settled(),
            Self::Spawn => batch.spawn().join_all(),
            Self::SpawnIn => pool.scope(|s| batch.spawn_in(s)).join_all(),
            Self::Sink => {
                let mut outcomes = Vec::new();
                let Ok(()) = batch.try_for_each(|outcome| {
                    outcomes.push(outcome);
                    Ok::<(), Infallible>(())
                });
                outcomes
            }
            Self::Stream => batch.stream().collect(),
            Self::StreamIn => pool.scope(|s| batch.stream_in(s).collect()),
            Self::Unordered => {
                let mut outcomes: Vec<_> = batch.stream().unordered().collect();
                outcomes.sort_by_key(|&(index, _)| index);
                assert!(outcomes.iter().map(|&(index, _)| index).eq(0..outcomes.len()));
                outcomes.into_iter().map(|(_, outcome)| outcome).collect()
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
            options.on_job(pool.try_job(move |ctx| job(item, ctx)))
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
}
