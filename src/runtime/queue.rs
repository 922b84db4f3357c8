//! What workers pull from: single jobs and batches by priority, nested work, and the pause switch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::fifo::{Fifo, push_pruned};
use super::offers::Offers;
use super::sleep::Sleep;
use super::time_share::{Class, TimeShare};
use super::work::{Work, address};
use crate::primitive::sync::{
    Acquire, AtomicUsize, Mutex, Relaxed, Release, SeqCst, fence, lock_eagerly, now, relax,
};
use crate::tuning::{BACK_OFF_PER_JOB, CHANNEL_SLOTS, MAX_BACK_OFF, SLICE};
use crate::value::{Priority, Turns};

/// A single job in the queue.
pub(crate) trait QueuedJob {
    /// Whether the job has ended without this entry: it was cancelled, or its waiter ran it.
    fn is_stale(&self) -> bool;
}

/// What a worker is to do next.
pub(super) enum Entry<J> {
    Job(J),
    Batch(Arc<dyn Work>),
    Stolen(Arc<dyn Work>),
}

/// The state of the queue in one word. A batch compares it for every item, so it changes rarely.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Status(usize);

/// For each priority a bit that says "single jobs may wait". A push sets it only if it is clear,
/// and only a batch that would be held up by it clears it.
const JOBS: usize = 1;
/// For each priority a bit that says "batches wait".
const BATCHES: usize = 1 << 3;
const PAUSED: usize = 1 << 6;
const CLOSED: usize = 1 << 7;
/// The rest of the word counts the batches that have come.
const ARRIVAL: usize = 1 << 8;

const fn bit(kind: usize, priority: Priority) -> usize {
    kind << priority as usize
}

impl Status {
    /// Whether work of `priority` must give its worker back before its next item.
    pub(crate) fn preempts(self, priority: Priority) -> bool {
        let above = Priority::ASCENDING.into_iter().filter(|&other| other > priority);
        self.0 & above.fold(PAUSED, |bits, other| bits | bit(JOBS | BATCHES, other)) != 0
    }

    /// Whether the pool is paused, or any work waits.
    pub(crate) fn is_contended(self) -> bool {
        self.0 & (CLOSED - 1) != 0
    }
}

/// Requests for one more worker, each with the time when it was made.
type BatchList = VecDeque<(Arc<dyn Work>, Instant)>;

pub(crate) struct Queue<J> {
    jobs: [Fifo<J>; 3],
    batches: CachePadded<Mutex<[BatchList; 3]>>,
    pub(crate) offers: Offers,
    status: CachePadded<AtomicUsize>,
    sleep: CachePadded<Sleep>,
}

/// What a worker remembers from one entry to the next.
#[derive(Default)]
pub(super) struct Picker {
    turns: Turns,
    share: TimeShare,
    /// The class of the last entry, if that was a single job.
    job_class: Option<Class>,
    /// When the single jobs' turn began, if batches waited then.
    job_turn: Option<Instant>,
    /// Entries taken in a row without having to search.
    streak: u32,
}

impl Picker {
    pub(super) fn charge(&mut self, batch: &dyn Work, time: Duration) {
        self.share.charge(address(batch), time);
    }
}

impl<J: QueuedJob> Queue<J> {
    pub(super) fn new(workers: usize, capacity: usize) -> Self {
        Self {
            jobs: CHANNEL_SLOTS.map(|most| Fifo::new(capacity.min(most), J::is_stale)),
            batches: CachePadded::default(),
            offers: Offers::new(workers),
            status: CachePadded::default(),
            sleep: CachePadded::default(),
        }
    }

    /// Never blocks.
    #[inline]
    pub(crate) fn push_job(&self, priority: Priority, job: J) {
        self.jobs[priority as usize].push(job, self.is_paused());
        self.announce_job(priority);
    }

    /// Queues a job that has waited for a limit ahead of those that have not been tried.
    pub(crate) fn push_woken_job(&self, priority: Priority, job: J) {
        self.jobs[priority as usize].push_woken(job);
        self.announce_job(priority);
    }

    #[inline]
    fn announce_job(&self, priority: Priority) {
        fence(SeqCst);
        if self.status.load(Relaxed) & bit(JOBS, priority) == 0 {
            self.status.fetch_or(bit(JOBS, priority), Release);
        }
        self.sleep.wake(1);
    }

    /// Asks for so many more `workers` for a batch.
    pub(crate) fn push_batch(&self, priority: Priority, batch: &Arc<dyn Work>, workers: usize) {
        let (since, mut lists) = (now(), lock_eagerly(&self.batches));
        for _ in 0..workers {
            let entry = (Arc::clone(batch), since);
            push_pruned(&mut lists[priority as usize], entry, |(batch, _)| batch.has_ended());
        }
        let arrive = |status: usize| Some(status.wrapping_add(ARRIVAL) | bit(BATCHES, priority));
        let before = self.status.fetch_update(Release, Relaxed, arrive);
        drop(lists);
        if before.is_ok_and(|status| status & CLOSED != 0) {
            return self.close(); // The batch has ended since it decided to ask.
        }
        fence(SeqCst);
        self.sleep.wake(workers);
    }

    /// Lets an idle worker steal `work` from `worker`, until it is withdrawn by its `id`.
    pub(crate) fn offer(&self, worker: usize, id: usize, work: Arc<dyn Work>) {
        self.offers.push(worker, id, work);
        self.sleep.wake(1);
    }

    /// An entry, if there is one now.
    #[inline(always)]
    pub(super) fn take(&self, picker: &mut Picker) -> Option<Entry<J>> {
        self.pop(picker).inspect(|_| picker.streak = picker.streak.saturating_add(1))
    }

    /// Blocks until there is an entry. `None` tells the worker to end.
    pub(super) fn search(&self, worker: usize, picker: &mut Picker) -> Option<Entry<J>> {
        let streak = std::mem::take(&mut picker.streak).saturating_sub(1);
        let streak = picker.job_class.take().map_or(0, |_| streak);
        picker.share.forgive();
        self.offers.reset(worker);
        let next = self.sleep.search((BACK_OFF_PER_JOB * streak).min(MAX_BACK_OFF), || {
            while self.has_work() {
                if let Some(entry) = self.pop(picker) {
                    return Some(Some(entry));
                }
                relax();
            }
            let stolen = self.offers.steal(worker).map(Entry::Stolen);
            (stolen.is_some() || self.status.load(Acquire) & CLOSED != 0).then_some(stolen)
        });
        if self.has_work() || self.offers.may_exist() {
            self.sleep.wake(1);
        }
        next
    }

    #[inline(always)] // Each copy of an entry from frame to frame stalls the CPU.
    fn pop(&self, picker: &mut Picker) -> Option<Entry<J>> {
        let status = self.status.load(Acquire);
        if status & PAUSED != 0 {
            return None;
        }
        let has_batches = |priority| status & bit(BATCHES, priority) != 0;
        let waits = |priority| has_batches(priority) || !self.jobs[priority as usize].is_empty();
        let (low, high) = (waits(Priority::Low), waits(Priority::High));
        // The usual channel is asked only when that matters: its tail is the producers' cache line.
        let waiting = [low, !(low || high) || waits(Priority::Normal), high];
        let priority = picker.turns.next(waiting)?;
        let entry = if has_batches(priority) {
            self.pop_fairly(priority, picker)
        } else {
            picker.job_turn = None;
            self.pop_job(priority, picker)
        };
        if entry.is_some() {
            picker.turns.record(priority, waiting);
        }
        entry
    }

    #[inline(always)]
    fn pop_job(&self, priority: Priority, picker: &mut Picker) -> Option<Entry<J>> {
        let job = self.jobs[priority as usize].pop(|| self.is_paused())?;
        picker.job_class = Some(priority as Class);
        Some(Entry::Job(job))
    }

    /// Chooses between the single jobs and the batches of one priority.
    fn pop_fairly(&self, priority: Priority, picker: &mut Picker) -> Option<Entry<J>> {
        let jobs = (!self.jobs[priority as usize].is_empty()).then_some(priority as Class);
        let now = jobs.or(picker.job_class).map(|_| now());
        let elapsed = |since: Instant| now.map_or(Duration::ZERO, |now| now - since);
        let in_turn = picker.job_turn.is_some_and(|start| elapsed(start) < SLICE);
        if in_turn && jobs.is_some() && jobs == picker.job_class {
            return self.pop_job(priority, picker);
        }
        let mut lists = lock_eagerly(&self.batches);
        let list = &mut lists[priority as usize];
        if let Some(class) = picker.job_class.take() {
            // A job that began before any batch waited was not timed.
            let since = picker.job_turn.take().or(list.front().map(|&(_, since)| since));
            picker.share.charge(class, since.map_or(Duration::ZERO, elapsed));
        }
        let classes = jobs.into_iter().chain(list.iter().map(|(batch, _)| address(&**batch)));
        let chosen = picker.share.choose(classes).filter(|_| !self.is_paused())?;
        let Some(position) = chosen.checked_sub(usize::from(jobs.is_some())) else {
            drop(lists);
            picker.job_turn = now;
            return self.pop_job(priority, picker);
        };
        let (batch, _) = list.remove(position)?;
        if list.is_empty() {
            self.status.fetch_and(!bit(BATCHES, priority), Relaxed);
        }
        Some(Entry::Batch(batch))
    }

    /// Whether a worker that asked now would get a job or a batch.
    pub(crate) fn has_work(&self) -> bool {
        let status = self.status.load(Acquire);
        status & PAUSED == 0
            && (status & (PAUSED - BATCHES) != 0 || self.jobs.iter().any(|jobs| !jobs.is_empty()))
    }

    /// The workers that are searching or asleep.
    #[inline]
    pub(crate) fn idle_workers(&self) -> usize {
        self.sleep.idle()
    }

    /// Whether [`status`](Self::status) may differ from `seen`. One load.
    #[inline]
    pub(crate) fn has_changed(&self, seen: Status) -> bool {
        self.status.load(Relaxed) != seen.0
    }

    /// The status now. Any later push changes it, unless work of that kind waits already.
    pub(crate) fn status(&self) -> Status {
        let status = self.status.load(Acquire);
        for priority in Priority::ASCENDING {
            let (jobs, flag) = (&self.jobs[priority as usize], bit(JOBS, priority));
            if status & flag != 0 && jobs.is_empty() {
                // Pairs with the fence in `announce_job`: a racing push sets the bit or is seen.
                self.status.fetch_and(!flag, Relaxed);
                fence(SeqCst);
                if !jobs.is_empty() {
                    self.status.fetch_or(flag, Release);
                }
            }
        }
        Status(self.status.load(Acquire))
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.status.load(Acquire) & PAUSED != 0
    }

    pub(super) fn set_paused(&self, paused: bool) {
        if paused {
            self.status.fetch_or(PAUSED, Release);
        } else {
            self.status.fetch_and(!PAUSED, Release);
            fence(SeqCst);
            self.sleep.wake(1);
        }
    }

    /// Takes out the single jobs that were pushed before the call and that `picks` accepts.
    pub(super) fn extract_jobs(&self, picks: impl Fn(&J) -> bool) -> Vec<J> {
        let extract = |priority: Priority| {
            let picked = self.jobs[priority as usize].extract(&picks);
            self.announce_job(priority);
            picked
        };
        Priority::ASCENDING.into_iter().flat_map(extract).collect()
    }

    /// Ends the workers. All work is done, so any entry that is left is stale; it may own the
    /// pool's shared state, and has to go.
    pub(super) fn close(&self) {
        self.status.fetch_or(CLOSED, Release);
        fence(SeqCst);
        self.sleep.wake(usize::MAX);
        let jobs = self.jobs.each_ref().map(|jobs| jobs.extract(|_| true));
        let mut lists = lock_eagerly(&self.batches);
        self.status.fetch_and(!(PAUSED - BATCHES), Relaxed);
        let batches = std::mem::take(&mut *lists);
        drop((lists, jobs, batches));
    }
}
