//! The state that all threads of a pool share, and the interface of the work that it runs.

use std::sync::Arc;
use std::time::Instant;

use super::census::{Activity, Census, Closed, Drained};
use super::current::PoolId;
use super::lane::Ticket;
pub(crate) use super::queue::Deference;
use super::queue::{Queue, Taker};
use super::tally::Tally;
use crate::primitive::parcel::Parcel;
use crate::primitive::roster::Place;
use crate::primitive::timers::Timers;
use crate::primitive::unwind::contain;
use crate::value::{Counts, Priority, Stats, Stop};

/// Why a worker runs some work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Errand {
    /// It took the work's ticket from the queue.
    Ticket,
    /// Its own job waits for that work. Priorities and the pool's pause do not apply.
    Nested,
}

/// A single job or a batch, as the pool sees it.
///
/// Every method may be called at any time, even long after the work has ended, and then does
/// nothing. None of them unwinds.
pub(crate) trait Work: Send + Sync {
    /// Runs some of the work, if any can start. Called on workers only.
    fn run(&self, pool: &Shared, errand: Errand);

    /// Returns false for work that cannot be cancelled.
    fn cancel(&self, pool: &Shared) -> bool;

    /// An alarm of this work has rung.
    fn tick(&self, pool: &Shared);

    fn has_ended(&self) -> bool;

    /// Ends a pause.
    fn resume(&self) {}

    /// Ends a pause if this thread began it.
    fn end_own_pause(&self) {}

    /// Cancels a stream and drops its results, as dropping the stream would.
    fn abandon_stream(&self) {}

    /// How many items a batch has read, if its handle is gone.
    fn detached_reads(&self) -> Option<usize> {
        None
    }

    /// Brings the pool's tally up to date, and counts the waiting jobs that the room does not.
    fn backlog(&self) -> usize;
}

/// A job that belongs to its ticket alone. Calling it runs the job or, given a stop, drops it. It
/// never unwinds, and returns the scope that it is a member of.
pub(crate) type Chore<'a> = Parcel<'a, Shared, Option<Stop>, Option<Arc<dyn Awaiter>>>;

/// Someone who counts single jobs until they end: their scope.
pub(crate) trait Awaiter {
    fn job_ended(&self);
}

/// What the queue holds.
pub(crate) enum Order {
    Work(Arc<dyn Work>),
    Chore(Chore<'static>),
}

impl From<Arc<dyn Work>> for Order {
    fn from(work: Arc<dyn Work>) -> Self {
        Self::Work(work)
    }
}

impl Ticket for Order {
    fn is_stale(&self) -> bool {
        matches!(self, Self::Work(work) if work.has_ended())
    }
}

impl Ticket for Arc<dyn Work> {
    fn is_stale(&self) -> bool {
        self.has_ended()
    }
}

pub(crate) struct Shared {
    pub(crate) workers: usize,
    pub(crate) queue: Queue<Order>,
    pub(crate) census: Census<Arc<dyn Work>>,
    pub(crate) timers: Arc<Timers>,
    tally: Tally,
}

impl Shared {
    pub(super) fn new(workers: usize, capacity: usize) -> Self {
        Self {
            workers,
            queue: Queue::new(capacity),
            census: Census::new(workers, capacity),
            timers: Arc::default(),
            tally: Tally::new(workers),
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        PoolId(std::ptr::from_ref(self).addr())
    }

    /// The life of a worker.
    pub(super) fn serve(&self) {
        let mut taker = Taker::default();
        let search = |taker: &mut Taker| {
            self.tell_watchers();
            self.queue.search(taker)
        };
        while let Some(order) = self.queue.take(&mut taker).or_else(|| search(&mut taker)) {
            contain(move || match order {
                Order::Work(work) => work.run(self, Errand::Ticket),
                Order::Chore(chore) => self.job_ended(chore.call(self, None).as_deref()),
            });
        }
    }

    /// Invites a worker to run `work`. Never blocks.
    #[inline]
    pub(crate) fn dispatch(&self, priority: Priority, work: impl Into<Order>) {
        self.queue.push(priority, work.into());
        self.queue.announce(priority);
    }

    #[inline]
    pub(crate) fn running<T>(&self, job: impl FnOnce() -> T) -> T {
        self.tally.running(self.id().worker().expect("jobs run on workers"), job)
    }

    #[inline]
    pub(crate) fn count(&self, outcomes: Counts) {
        self.tally.add(self.id().worker(), outcomes);
    }

    pub(super) fn stats(&self) -> Stats {
        let backlogs = self.census.roster().into_iter().map(|work| work.backlog());
        self.tally.stats(backlogs.fold(self.census.room.waiting(), usize::saturating_add))
    }

    /// A single job no longer waits for its first start.
    #[inline]
    pub(crate) fn job_left_queue(&self) {
        self.census.room.leave(self.id().worker());
    }

    /// The last step of a single job, once everything that it owned is dropped. Unless a worker has
    /// run it for its ticket, [`tell_watchers`](Self::tell_watchers) must follow.
    #[inline]
    pub(crate) fn job_ended(&self, scope: Option<&(impl Awaiter + ?Sized)>) {
        if let Some(scope) = scope {
            scope.job_ended();
        }
        self.census.job_ended(self.id().worker());
    }

    /// Wakes those who wait for all work, if the jobs that this thread has ended were the last.
    pub(crate) fn tell_watchers(&self) {
        self.end_threads_if(self.census.tell_watchers());
    }

    /// The last step of a batch, once everything that it owned is dropped.
    pub(crate) fn batch_ended(&self, place: Place, activity: Activity) {
        self.end_threads_if(self.census.batch_ended(place, activity));
    }

    pub(super) fn cancel_all(&self) {
        // The queue goes first. A running job that is told first would free its worker for it.
        let roster = self.census.roster();
        for (priority, order) in self.queue.drain() {
            match order {
                Order::Work(work) if !work.cancel(self) => self.dispatch(priority, work),
                Order::Work(_) => {}
                Order::Chore(chore) => {
                    self.job_ended(chore.call(self, Some(Stop::Cancelled)).as_deref())
                }
            }
        }
        for work in roster {
            work.cancel(self);
        }
        // If the pool has closed meanwhile, this also drains a ticket that was put back.
        self.tell_watchers();
    }

    /// Resumes everything, and lets the threads end once all work has.
    pub(super) fn close(&self) {
        self.end_threads_if(self.census.close());
        self.queue.resume();
        self.census.roster().iter().for_each(|work| work.resume());
    }

    /// A read cannot be told from a blocked one except by time, but giving up on it cancels nothing:
    /// the threads stay for that batch.
    pub(super) fn wait_closed(&self, deadline: Option<Instant>) -> Closed {
        let count_reads = || -> Vec<_> {
            self.census.roster().iter().filter_map(|work| work.detached_reads()).collect()
        };
        loop {
            let (reads, closed) = (count_reads(), self.census.wait_closed(deadline));
            if closed != Closed::Reading || reads == count_reads() {
                return closed;
            }
        }
    }

    #[inline]
    fn end_threads_if(&self, drained: Drained) {
        if drained.0 {
            self.queue.close();
            self.timers.stop();
        }
    }
}
