//! The state that all threads of a pool share, and the workers' loop.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::counter::Counters;
use super::current;
use super::foreign_waits::ForeignWaits;
use super::queue::{Entry, Picker, Queue, QueuedJob};
use super::registry::{Drained, Registry};
use super::scope::Member;
use super::timers::Timers;
use super::wait;
use super::work::{Node, PoolId, Ran, Reason, Signal, Work};
use crate::primitive::inline_fn::InlineFn;
use crate::primitive::sync::{Acquire, AtomicU8, Relaxed, Release};
use crate::primitive::unwind::contain;
use crate::value::{Counts, Priority, Stats};

/// A job that has no handle, and so belongs to its queue entry alone. It is called with whether it
/// is cancelled, and with its membership of a scope, which it returns. It never unwinds.
pub(crate) type Detached<'a> = InlineFn<'a, Shared, (bool, Option<Member>), Option<Member>>;

/// A single job in the queue.
pub(crate) enum Job {
    Shared(Arc<dyn Work>),
    Detached(Detached<'static>, Option<Member>),
}

impl QueuedJob for Job {
    fn is_stale(&self) -> bool {
        matches!(self, Self::Shared(work) if work.has_ended())
    }
}

/// What a worker is in the middle of. It leaves `Free` only after it has claimed its work, so a
/// waiter that finds no worker free cannot take work that another was about to run.
#[derive(Clone, Copy)]
pub(crate) enum Occupation {
    /// Zero stands for a free worker. This is user code other than a job: an input or a destructor.
    Callback = 1,
    Job,
}

pub(crate) struct Shared {
    pub(crate) workers: usize,
    pub(crate) queue: Queue<Job>,
    pub(crate) registry: Registry,
    pub(crate) timers: Arc<Timers>,
    pub(crate) foreign_waits: Arc<ForeignWaits>,
    occupations: Box<[CachePadded<AtomicU8>]>,
    /// The fields of [`Counts`], in order.
    counts: Counters<6>,
}

impl Shared {
    pub(crate) fn new(workers: usize, capacity: usize) -> Self {
        Self {
            workers,
            queue: Queue::new(workers, capacity),
            registry: Registry::new(workers, capacity),
            timers: Arc::default(),
            foreign_waits: Arc::default(),
            occupations: (0..workers).map(|_| CachePadded::default()).collect(),
            counts: Counters::new(workers),
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        PoolId(std::ptr::from_ref(self).addr())
    }

    /// The life of a worker.
    pub(super) fn serve(&self, worker: usize) {
        current::set_foreign_waits(Arc::clone(&self.foreign_waits));
        let mut picker = Picker::default();
        let search = |picker: &mut Picker| {
            self.tell_watchers();
            self.queue.search(worker, picker)
        };
        while let Some(entry) = self.queue.take(&mut picker).or_else(|| search(&mut picker)) {
            self.run_entry(entry, &mut picker);
        }
    }

    /// Runs one entry of the queue on this thread, and returns whether there was one.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn serve_once(&self) -> bool {
        let mut picker = Picker::default();
        self.queue.take(&mut picker).map(|entry| self.run_entry(entry, &mut picker)).is_some()
    }

    #[inline(always)]
    fn run_entry(&self, entry: Entry<Job>, picker: &mut Picker) {
        contain(|| match entry {
            Entry::Job(Job::Shared(work)) => _ = wait::run(&work, Reason::Queued),
            Entry::Job(Job::Detached(job, member)) => self.call_detached(job, member, false),
            Entry::Stolen(work) => _ = wait::run(&work, Reason::Stolen),
            Entry::Batch(work) => {
                self.tell_watchers(); // A batch may keep the worker for long.
                if let Ran::Something(time) = wait::run(&work, Reason::Queued) {
                    picker.charge(&*work, time);
                }
            }
        });
    }

    #[inline(always)]
    fn call_detached(&self, job: Detached<'static>, member: Option<Member>, cancelled: bool) {
        self.job_left_queue(Priority::Normal);
        let cancelled = cancelled || member.as_ref().is_some_and(|m| m.scope().is_cancelled());
        let member = job.call(self, (cancelled, member));
        self.job_ended();
        drop(member);
    }

    /// Runs user code, which must not unwind. Calls may nest.
    #[inline]
    pub(crate) fn occupied<T>(&self, occupation: Occupation, f: impl FnOnce() -> T) -> T {
        let Some(worker) = self.id().worker() else { return self.id().call_back(f) };
        let own = &self.occupations[worker];
        let outer = own.load(Relaxed);
        own.store(outer.max(occupation as u8), Release);
        let result = f();
        own.store(outer, Relaxed);
        result
    }

    /// Whether another worker is free to take work from the queue. It scans them, with no lock.
    pub(crate) fn has_free_worker(&self) -> bool {
        let mut others = (0..self.workers).filter(|&worker| Some(worker) != self.id().worker());
        !self.queue.is_paused() && others.any(|worker| self.occupations[worker].load(Acquire) == 0)
    }

    #[inline(always)]
    pub(crate) fn count(&self, counts: Counts) {
        let Counts { succeeded, failed, cancelled, panicked, timed_out, retries } = counts;
        let amounts = [succeeded, failed, cancelled, panicked, timed_out, retries];
        let worker = self.id().worker();
        for (counter, &amount) in amounts.iter().enumerate() {
            if amount > 0 {
                self.counts.add(worker, counter, amount as u64);
            }
        }
    }

    pub(super) fn stats(&self) -> Stats {
        let items = self.registry.snapshot().into_iter().map(|work| work.queued_items());
        let queued = items.fold(self.registry.waiting_jobs(), usize::saturating_add);
        let in_job = |own: &&CachePadded<AtomicU8>| own.load(Relaxed) == Occupation::Job as u8;
        let (workers, running) = (self.workers, self.occupations.iter().filter(in_job).count());
        let [succeeded, failed, cancelled, panicked, timed_out, retries] =
            std::array::from_fn(|counter| self.counts.sum(counter));
        Stats {
            workers,
            running,
            queued,
            succeeded,
            failed,
            cancelled,
            panicked,
            timed_out,
            retries,
        }
    }

    /// A single job gives up its place in the queue.
    #[inline]
    pub(crate) fn job_left_queue(&self, priority: Priority) {
        self.registry.capacity(priority).leave(self.id().worker());
    }

    /// A single job that had left the queue has ended, or has taken a new place there. Unless a
    /// worker has run it from the queue, [`tell_watchers`](Self::tell_watchers) must follow.
    #[inline]
    pub(crate) fn job_ended(&self) {
        self.registry.job_ended(self.id().worker());
    }

    /// Wakes those who wait for all work, if the jobs that this thread has ended were the last.
    pub(crate) fn tell_watchers(&self) {
        self.end_threads_if(self.registry.tell_watchers());
    }

    /// The last step of registered work, once everything that it owned is dropped.
    pub(crate) fn unregister(&self, key: usize) {
        self.end_threads_if(self.registry.remove(key));
    }

    /// Cancels the work of the scope with this node, or else all that is not essential.
    pub(super) fn cancel(&self, scope: Option<&Node>) {
        let in_scope =
            |own: Option<&Node>| own.map(std::ptr::from_ref) == scope.map(std::ptr::from_ref);
        let picks = |work: &dyn Work| match scope {
            Some(_) => in_scope(work.scope_node()),
            None => !work.is_essential(),
        };
        // The queue goes first. A running job that is told first would free its worker for it.
        let registered = self.registry.snapshot();
        let queued = self.queue.extract_jobs(|job| match job {
            Job::Shared(work) => picks(&**work),
            Job::Detached(_, member) => {
                in_scope(member.as_ref().map(|member| member.scope().node()))
            }
        });
        for job in queued {
            match job {
                Job::Shared(work) => work.signal(Signal::Cancel),
                Job::Detached(job, member) => self.call_detached(job, member, true),
            }
        }
        registered
            .iter()
            .filter(|work| picks(&***work))
            .for_each(|work| work.signal(Signal::Cancel));
        self.tell_watchers();
    }

    pub(super) fn signal_all(&self, signal: Signal) {
        self.registry.snapshot().iter().for_each(|work| work.signal(signal));
    }

    /// Resumes everything, and lets the threads end once all work has.
    pub(super) fn close(&self) {
        self.end_threads_if(self.registry.close());
        self.queue.set_paused(false);
        self.signal_all(Signal::PoolClosing);
    }

    #[inline]
    fn end_threads_if(&self, drained: Drained) {
        if drained.0 {
            self.queue.close();
            self.timers.stop();
        }
    }
}
