//! Nested work that a worker will run itself, unless an idle worker steals it first.
//!
//! Each worker has a list of its own, so forks and short nested maps touch no shared cache line.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::work::Work;
use crate::primitive::sync::{
    Acquire, AtomicBool, AtomicUsize, Mutex, Relaxed, Release, SeqCst, fence,
};
use crate::tuning::{LONG_JOIN, MAX_FORKS, MIN_FORKS, SLICE, STEAL_TIME};

pub(crate) struct Offers {
    lists: Box<[CachePadded<List>]>,
    /// Set after each offer, and cleared by a thief that finds none. It spares searchers the lists.
    any: CachePadded<AtomicBool>,
}

#[derive(Default)]
struct List {
    /// Written under the lock.
    len: AtomicUsize,
    /// The length from which `join` adds nothing. Only the worker itself uses it.
    enough: AtomicUsize,
    /// The joins on the worker's stack that have made an offer. Only the worker itself uses it.
    depth: AtomicUsize,
    /// Oldest first, each with the number by which it is withdrawn.
    entries: Mutex<VecDeque<(usize, Arc<dyn Work>)>>,
}

impl List {
    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<(usize, Arc<dyn Work>)>) -> R) -> R {
        let mut entries = self.entries.lock();
        let result = change(&mut entries);
        self.len.store(entries.len(), Relaxed);
        result
    }
}

/// Counts a join on its worker's stack, until it is dropped.
pub(crate) struct Depth<'o>(&'o AtomicUsize);

impl Drop for Depth<'_> {
    fn drop(&mut self) {
        self.0.store(self.0.load(Relaxed) - 1, Relaxed);
    }
}

impl Offers {
    pub(super) fn new(workers: usize) -> Self {
        let lists = (0..workers).map(|_| CachePadded::default()).collect();
        let offers = Self { lists, any: CachePadded::default() };
        (0..workers).for_each(|worker| offers.reset(worker));
        offers
    }

    fn most_forks(&self) -> usize {
        if self.lists.len() == 1 { 0 } else { MAX_FORKS }
    }

    /// Forgets how long the worker's joins have taken.
    pub(super) fn reset(&self, worker: usize) {
        let enough = &self.lists[worker].enough;
        if enough.load(Relaxed) != self.most_forks() {
            enough.store(self.most_forks(), Relaxed);
        }
    }

    /// Whether a further `join` should offer nothing, as those this deep have proved short.
    #[inline]
    pub(crate) fn has_enough(&self, worker: usize) -> bool {
        let List { len, enough, .. } = &*self.lists[worker];
        len.load(Relaxed) >= enough.load(Relaxed)
    }

    /// `None` if a further `join` should offer nothing, as that takes several times the stack.
    pub(crate) fn descend(&self, worker: usize) -> Option<Depth<'_>> {
        let depth = &self.lists[worker].depth;
        let deeper = Some(depth.load(Relaxed) + 1).filter(|&deeper| deeper <= MAX_FORKS)?;
        depth.store(deeper, Relaxed);
        Some(Depth(depth))
    }

    /// A `join` that made an offer has taken this `time`. After a short one the worker makes none that
    /// deep, beyond one for each worker, or beyond a few if it was too short to share. After a longer
    /// one it goes one deeper, within that bound, and after a very long one it starts afresh.
    pub(crate) fn note_join(&self, worker: usize, time: Duration) {
        let List { len, enough, .. } = &*self.lists[worker];
        let fewest = if time < STEAL_TIME { MIN_FORKS } else { self.lists.len() };
        let wanted = match enough.load(Relaxed) {
            before if time < SLICE => before.min(len.load(Relaxed).max(fewest)),
            before if time < LONG_JOIN => before + usize::from(before < fewest),
            _ => MAX_FORKS,
        };
        enough.store(wanted.min(self.most_forks()), Relaxed);
    }

    /// Ends with a fence, after which searchers see the offer.
    pub(super) fn push(&self, worker: usize, id: usize, work: Arc<dyn Work>) {
        self.lists[worker].change(|entries| entries.push_back((id, work)));
        fence(SeqCst);
        if !self.any.load(Relaxed) {
            self.any.store(true, Release);
            fence(SeqCst);
        }
    }

    pub(crate) fn withdraw(&self, worker: usize, id: usize) {
        let list = &self.lists[worker];
        let entry = list.change(|entries| entries.remove(entries.iter().rposition(|e| e.0 == id)?));
        drop(entry);
    }

    /// Whether a thief might find something.
    pub(super) fn may_exist(&self) -> bool {
        self.any.load(Acquire)
    }

    /// The oldest offer of the first worker after `thief` that has one.
    pub(super) fn steal(&self, thief: usize) -> Option<Arc<dyn Work>> {
        let take = || {
            let (before, after) = self.lists.split_at(thief);
            let mut lists = after.iter().chain(before).filter(|list| list.len.load(Relaxed) > 0);
            lists.find_map(|list| list.change(VecDeque::pop_front)).map(|(_, work)| work)
        };
        self.may_exist().then(take)?.or_else(|| {
            // Pairs with the fence in `push`: a racing offer sets the flag again, or is seen.
            self.any.store(false, Relaxed);
            fence(SeqCst);
            take().inspect(|_| self.any.store(true, Release))
        })
    }
}
