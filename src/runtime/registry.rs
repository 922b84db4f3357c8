//! What work is unfinished, for those who wait for all of it.
//!
//! # Invariants
//!
//! 1. Work that starts other work is counted until the new work is. So when everything reads zero
//!    at one instant, nothing can start again from inside.
//! 2. Batches are counted under the lock. Single jobs are the difference of two counts that only
//!    grow: the places taken in the queue, and the attempts that have ended. Reading the second
//!    first makes equality mean that there was such an instant.
//! 3. A watcher announces itself, fences and looks; a thread that has ended a job fences and looks
//!    for watchers. A worker puts that off while it goes from one single job to the next: till then
//!    a job is left anyway. A closing pool is a watcher for good.

use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use slab::Slab;

use super::capacity::Capacity;
use super::counter::Counters;
use super::current;
use super::wait::wait_until;
use super::work::{Help, Work};
use crate::primitive::event::Event;
use crate::primitive::remove_entry;
use crate::primitive::sync::{
    AtomicUsize, Condvar, Mutex, MutexGuard, Relaxed, SeqCst, fence, is_past, sleep,
};
use crate::value::Priority;

/// Who has to wait for registered work. All of it keeps the pool's threads alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    /// Both `wait_idle` and the pool's drop wait.
    Busy,
    /// An open stream that has work. Only `wait_idle` waits.
    Streaming,
    /// A stream that waits for its consumer or its input, or a single job, which is counted apart.
    Dormant,
}

pub(crate) struct Registry {
    capacities: [Capacity; 3],
    jobs_ended: Counters<1>,
    watchers: AtomicUsize,
    state: CachePadded<Mutex<State>>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Batches, and single jobs with options: all work that can be elsewhere than in the queue.
    work: Slab<(Arc<dyn Work>, Activity)>,
    /// By activity.
    counts: [usize; 3],
    threads: usize,
    closing: bool,
    /// For watchers that are inside other work, and so have to help while they wait.
    nested_watchers: Option<Arc<Event>>,
}

/// Whether the last work of a closing pool has ended. Then the receiver must end the threads.
#[must_use]
pub(super) struct Drained(pub(super) bool);

/// How the wait of a closing pool ended.
#[derive(PartialEq, Eq)]
pub(super) enum Closed {
    /// The threads have done their last user code, and can be joined.
    Fully,
    /// No work is owed, though open streams may be left. The threads end by themselves.
    InBackground,
    TimedOut,
}

impl Registry {
    pub(super) fn new(workers: usize, places: usize) -> Self {
        Self {
            capacities: [places; 3].map(|places| Capacity::new(workers, places)),
            jobs_ended: Counters::new(workers),
            watchers: AtomicUsize::new(0),
            state: CachePadded::default(),
            changed: Condvar::new(),
        }
    }

    #[inline]
    pub(crate) fn capacity(&self, priority: Priority) -> &Capacity {
        &self.capacities[priority as usize]
    }

    /// Returns the work's key.
    pub(crate) fn insert(&self, work: Arc<dyn Work>, activity: Activity) -> usize {
        let mut state = self.state.lock();
        state.counts[activity as usize] += 1;
        state.work.insert((work, activity))
    }

    pub(crate) fn set_activity(&self, key: usize, activity: Activity) {
        let mut state = self.state.lock();
        let before = std::mem::replace(&mut state.work[key].1, activity);
        state.counts[activity as usize] += 1;
        self.count_down(&mut state, before);
    }

    pub(super) fn remove(&self, key: usize) -> Drained {
        let mut state = self.state.lock();
        // Never the last reference: the work itself is calling.
        let (_, activity) = remove_entry(&mut state.work, key).expect("the key is in use");
        self.count_down(&mut state, activity);
        Drained(self.is_drained(&state))
    }

    fn count_down(&self, state: &mut State, activity: Activity) {
        state.counts[activity as usize] -= 1;
        if state.counts[activity as usize] == 0 {
            self.notify(state);
        }
    }

    pub(super) fn snapshot(&self) -> Vec<Arc<dyn Work>> {
        self.state.lock().work.iter().map(|(_, (work, _))| Arc::clone(work)).collect()
    }

    /// [`tell_watchers`](Self::tell_watchers) must follow (invariant 3).
    #[inline]
    pub(super) fn job_ended(&self, worker: Option<usize>) {
        self.jobs_ended.add(worker, 0, 1);
    }

    pub(super) fn tell_watchers(&self) -> Drained {
        fence(SeqCst);
        if self.watchers.load(Relaxed) == 0 || self.has_jobs() {
            return Drained(false);
        }
        let state = self.state.lock();
        self.notify(&state);
        Drained(self.is_drained(&state))
    }

    pub(super) fn thread_started(&self) {
        self.state.lock().threads += 1;
    }

    pub(super) fn thread_ended(&self) {
        let mut state = self.state.lock();
        state.threads -= 1;
        self.notify(&state);
    }

    pub(super) fn waiting_jobs(&self) -> usize {
        self.capacities.iter().map(Capacity::waiting).sum()
    }

    fn has_jobs(&self) -> bool {
        self.jobs_ended.sum(0) != self.capacities.iter().map(Capacity::entered).sum::<u64>()
    }

    fn is_drained(&self, state: &State) -> bool {
        state.closing && state.work.is_empty() && !self.has_jobs()
    }

    fn is_busy(&self, state: &State) -> bool {
        state.counts[Activity::Busy as usize] > 0 || self.has_jobs()
    }

    fn watch(&self) -> MutexGuard<'_, State> {
        let state = self.state.lock();
        self.watchers.fetch_add(1, Relaxed);
        fence(SeqCst);
        state
    }

    fn notify(&self, state: &State) {
        self.changed.notify_all();
        state.nested_watchers.iter().for_each(|event| event.notify());
    }

    /// Returns whether the state `is_ready` by `deadline`. `pool` stands for all of the work.
    fn wait(
        &self,
        mut state: MutexGuard<'_, State>,
        pool: Arc<dyn Work>,
        deadline: Option<Instant>,
        mut is_ready: impl FnMut(&State) -> bool,
    ) -> bool {
        if current::is_nested() {
            let event = Arc::clone(state.nested_watchers.get_or_insert_default());
            drop(state);
            let poll = || is_ready(&self.state.lock()).then_some(());
            return wait_until(|| pool, &event, deadline, Help::Always, poll).is_some();
        }
        loop {
            let is_ready = is_ready(&state);
            if is_ready || is_past(deadline) {
                return is_ready;
            }
            sleep(&self.changed, &mut state, deadline);
        }
    }

    /// Returns whether the pool was idle by `deadline`.
    pub(super) fn wait_idle(&self, pool: Arc<dyn Work>, deadline: Option<Instant>) -> bool {
        let is_idle =
            |state: &State| state.counts[Activity::Streaming as usize] == 0 && !self.is_busy(state);
        let was_idle = self.wait(self.watch(), pool, deadline, is_idle);
        self.watchers.fetch_sub(1, Relaxed);
        was_idle
    }

    /// From now on the threads end as soon as no work is left.
    pub(super) fn close(&self) -> Drained {
        let mut state = self.watch();
        state.closing = true;
        Drained(self.is_drained(&state))
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.state.lock().closing
    }

    /// Waits for the work that a closing pool owes.
    pub(super) fn wait_closed(&self, pool: Arc<dyn Work>, deadline: Option<Instant>) -> Closed {
        let mut closed = Closed::TimedOut;
        self.wait(self.state.lock(), pool, deadline, |state| {
            let (is_busy, has_streams) = (self.is_busy(state), !state.work.is_empty());
            closed = match (is_busy, has_streams, state.threads) {
                (true, ..) => Closed::TimedOut,
                (_, false, 0) => Closed::Fully,
                _ => Closed::InBackground,
            };
            !is_busy && (has_streams || state.threads == 0)
        });
        closed
    }
}
