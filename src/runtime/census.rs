//! What work is unfinished, for those who wait for all of it.
//!
//! # Invariants
//!
//! 1. Work that starts other work is counted until the new work is. So when everything reads zero
//!    at one instant, nothing can start again from inside.
//! 2. Batches are counted under the lock. Single jobs are the difference of two counters that only
//!    grow; reading `ended` first makes equality mean that there was such an instant.
//! 3. A watcher announces itself, fences and looks; a thread that has ended a job fences and looks
//!    for watchers. A worker puts that off while it goes from one single job to the next: till then
//!    a job is left anyway. A closing pool is a watcher for good.

use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::room::Room;
use super::tally::Counter;
use crate::primitive::roster::{Place, Roster};
use crate::primitive::sync::{
    AtomicUsize, Condvar, Mutex, MutexGuard, Relaxed, SeqCst, after, earliest, fence, is_past,
    sleep,
};

/// How long `wait_idle` gives a stream's reader before it takes it for blocked.
const IDLE_GRACE: Duration = Duration::from_millis(10);
/// How long a closing pool waits on one read of a batch whose handle is gone.
const CLOSE_GRACE: Duration = Duration::from_millis(250);

/// What an unfinished batch is up to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// Someone waits for all of it, or it has been told to stop.
    Awaited,
    /// Its handle is gone, and it has work.
    Detached,
    /// Its handle is gone, and it only waits for input.
    DetachedReading,
    /// An open stream that has work.
    Streaming,
    /// An open stream that only waits for input.
    StreamReading,
    /// An open stream that only waits for its consumer.
    StreamParked,
}

pub(crate) struct Census<T> {
    pub(crate) room: Room,
    jobs_ended: Counter,
    watchers: AtomicUsize,
    books: CachePadded<Mutex<Books<T>>>,
    changed: Condvar,
}

struct Books<T> {
    /// Batches, and single jobs with options: all work that can be elsewhere than in the queue.
    roster: Roster<T>,
    batches: [usize; 6],
    threads: usize,
    closing: bool,
}

impl<T> Books<T> {
    fn any(&self, activities: &[Activity]) -> bool {
        activities.iter().any(|&activity| self.batches[activity as usize] > 0)
    }
}

/// The last work of a closing pool has ended, and the receiver must end the threads.
#[must_use]
pub(super) struct Drained(pub(super) bool);

/// How the wait of a closing pool ended.
#[derive(PartialEq, Eq)]
pub(super) enum Closed {
    /// The threads have done their last user code, and can be joined.
    Fully,
    /// No work is owed, though open streams may be left. The threads end by themselves.
    InBackground,
    /// Detached batches have had nothing to run for a while, and may be stuck in a read.
    Reading,
    TimedOut,
}

impl<T: Clone> Census<T> {
    pub(super) fn new(workers: usize, capacity: usize) -> Self {
        let roster = Roster::default();
        let books = Books { roster, batches: [0; 6], threads: 0, closing: false };
        Self {
            room: Room::new(workers, capacity),
            jobs_ended: Counter::new(workers),
            watchers: AtomicUsize::new(0),
            books: Mutex::new(books).into(),
            changed: Condvar::new(),
        }
    }

    /// Lists work for [`roster`](Self::roster). A batch also gives its first activity.
    pub(crate) fn enrol(&self, work: T, activity: Option<Activity>) -> Place {
        let mut books = self.books.lock();
        if let Some(activity) = activity {
            books.batches[activity as usize] += 1;
        }
        books.roster.insert(work)
    }

    pub(crate) fn strike(&self, place: Place) {
        let work = self.books.lock().roster.remove(place);
        drop(work);
    }

    pub(super) fn roster(&self) -> Vec<T> {
        self.books.lock().roster.snapshot()
    }

    pub(crate) fn batch_changed(&self, from: Activity, to: Activity) {
        let mut books = self.books.lock();
        books.batches[from as usize] -= 1;
        books.batches[to as usize] += 1;
        if books.batches[from as usize] == 0 {
            self.changed.notify_all();
        }
    }

    pub(super) fn batch_ended(&self, place: Place, activity: Activity) -> Drained {
        let mut books = self.books.lock();
        books.roster.remove(place); // Never the last reference: the batch itself is calling.
        books.batches[activity as usize] -= 1;
        if books.batches[activity as usize] == 0 {
            self.changed.notify_all();
        }
        Drained(self.is_drained(&books))
    }

    /// [`tell_watchers`](Self::tell_watchers) must follow (invariant 3).
    #[inline]
    pub(super) fn job_ended(&self, worker: Option<usize>) {
        self.jobs_ended.add(worker, 1);
    }

    pub(super) fn tell_watchers(&self) -> Drained {
        fence(SeqCst);
        if self.watchers.load(Relaxed) == 0 || self.has_jobs() {
            return Drained(false);
        }
        let books = self.books.lock();
        self.changed.notify_all();
        Drained(self.is_drained(&books))
    }

    pub(super) fn thread_started(&self) {
        self.books.lock().threads += 1;
    }

    pub(super) fn thread_ended(&self) {
        let mut books = self.books.lock();
        books.threads -= 1;
        if books.threads == 0 {
            self.changed.notify_all();
        }
    }

    fn has_jobs(&self) -> bool {
        self.jobs_ended.sum() != self.room.entered()
    }

    fn is_drained(&self, books: &Books<T>) -> bool {
        books.closing && books.batches == [0; 6] && !self.has_jobs()
    }

    fn watch(&self) -> MutexGuard<'_, Books<T>> {
        let books = self.books.lock();
        self.watchers.fetch_add(1, Relaxed);
        fence(SeqCst);
        books
    }

    pub(super) fn wait_idle(&self) {
        use Activity::{Awaited, Detached, DetachedReading, StreamReading, Streaming};
        let grace = after(IDLE_GRACE);
        let mut books = self.watch();
        loop {
            if books.any(&[Awaited, Detached, DetachedReading, Streaming]) || self.has_jobs() {
                self.changed.wait(&mut books);
            } else if books.any(&[StreamReading]) && !is_past(grace) {
                sleep(&self.changed, &mut books, grace);
            } else {
                break;
            }
        }
        self.watchers.fetch_sub(1, Relaxed);
    }

    /// From now on the threads end as soon as no work is left.
    pub(super) fn close(&self) -> Drained {
        let mut books = self.watch();
        books.closing = true;
        Drained(self.is_drained(&books))
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.books.lock().closing
    }

    /// Waits for the work that a closing pool owes.
    pub(super) fn wait_closed(&self, deadline: Option<Instant>) -> Closed {
        let mut books = self.books.lock();
        let mut grace = None;
        loop {
            let (on_deadline, until) =
                if books.any(&[Activity::Awaited, Activity::Detached]) || self.has_jobs() {
                    grace = None;
                    (Closed::TimedOut, deadline)
                } else if books.any(&[Activity::DetachedReading]) {
                    grace = grace.or_else(|| after(CLOSE_GRACE));
                    (Closed::TimedOut, earliest(deadline, grace))
                } else if books.batches != [0; 6] {
                    return Closed::InBackground;
                } else if books.threads == 0 {
                    return Closed::Fully;
                } else {
                    (Closed::InBackground, deadline)
                };
            if is_past(until) {
                return if is_past(deadline) { on_deadline } else { Closed::Reading };
            }
            sleep(&self.changed, &mut books, until);
        }
    }
}
