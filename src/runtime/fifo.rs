//! The single jobs of one priority: a bounded channel, and lists for what must not wait for it.
//!
//! Back-pressure is applied before this point. What arrives here is accepted work, which can be
//! neither refused nor blocked.

use std::collections::VecDeque;

use crate::primitive::sync::{Acquire, AtomicU8, Mutex, Receiver, Release, Sender, bounded};

/// Which of the lists hold anything.
const WOKEN: u8 = 1;
const OVERFLOW: u8 = 2;

/// Appends `entry`. The list drops its stale entries rather than grow for them.
pub(super) fn push_pruned<T>(list: &mut VecDeque<T>, entry: T, is_stale: impl Fn(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(|entry| !is_stale(entry));
        list.reserve(list.len()); // Keeps the pruning linear overall.
    }
    list.push_back(entry);
}

/// Entries leave from `woken`, then from the channel, then from `overflow`.
pub(super) struct Fifo<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
    lists: Mutex<Lists<T>>,
    /// Written under the lock of the lists.
    listed: AtomicU8,
    is_stale: fn(&T) -> bool,
}

struct Lists<T> {
    /// Jobs that a limit held back. They have been through the queue once already.
    woken: VecDeque<T>,
    overflow: VecDeque<T>,
}

impl<T> Fifo<T> {
    pub(super) fn new(slots: usize, is_stale: fn(&T) -> bool) -> Self {
        let (sender, receiver) = bounded(slots);
        let lists = Mutex::new(Lists { woken: VecDeque::new(), overflow: VecDeque::new() });
        Self { sender, receiver, lists, listed: AtomicU8::new(0), is_stale }
    }

    fn change_lists<R>(&self, change: impl FnOnce(&mut Lists<T>) -> R) -> R {
        let mut lists = self.lists.lock();
        let result = change(&mut lists);
        let flag = |list: &VecDeque<T>, flag| if list.is_empty() { 0 } else { flag };
        self.listed.store(flag(&lists.woken, WOKEN) | flag(&lists.overflow, OVERFLOW), Release);
        result
    }

    /// An entry pushed while `paused` goes to a list, where [`pop`](Self::pop) looks at the pause
    /// again. A worker that had already passed its own check could take it from the channel.
    #[inline]
    pub(super) fn push(&self, mut entry: T, paused: bool) {
        if !paused && self.listed.load(Acquire) & OVERFLOW == 0 {
            match self.sender.try_send(entry) {
                Ok(()) => return,
                Err(full) => entry = full.into_inner(),
            }
        }
        self.change_lists(|lists| push_pruned(&mut lists.overflow, entry, self.is_stale));
    }

    pub(super) fn push_woken(&self, entry: T) {
        self.change_lists(|lists| push_pruned(&mut lists.woken, entry, self.is_stale));
    }

    #[inline(always)]
    pub(super) fn pop(&self, paused: impl FnOnce() -> bool) -> Option<T> {
        if self.listed.load(Acquire) & WOKEN == 0 {
            let entry = self.receiver.try_recv().ok();
            if entry.is_some() || self.listed.load(Acquire) == 0 {
                return entry;
            }
        }
        self.change_lists(|lists| if paused() { None } else { self.pop_listed(lists) })
    }

    /// Also moves what fits from the overflow to the channel.
    #[cold]
    fn pop_listed(&self, Lists { woken, overflow }: &mut Lists<T>) -> Option<T> {
        while let Some(entry) = overflow.pop_front() {
            if let Err(full) = self.sender.try_send(entry) {
                overflow.push_front(full.into_inner());
                break;
            }
        }
        if overflow.is_empty() {
            *overflow = VecDeque::new();
        }
        woken.pop_front().or_else(|| self.receiver.try_recv().ok())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        // Entries move from the overflow to the channel, so look in that order.
        self.listed.load(Acquire) == 0 && self.receiver.is_empty()
    }

    /// Takes out the entries that `picks` accepts, and keeps the order of the others. A worker may
    /// find the queue empty meanwhile.
    pub(super) fn extract(&self, picks: impl Fn(&T) -> bool) -> VecDeque<T> {
        self.change_lists(|lists| {
            // Diverts pushes, which could otherwise keep the channel from running empty.
            self.listed.store(OVERFLOW, Release);
            let received = std::iter::from_fn(|| self.receiver.try_recv().ok());
            let all = lists.woken.drain(..).chain(received).chain(lists.overflow.drain(..));
            let (picked, kept) = all.partition(picks);
            lists.overflow = kept;
            picked
        })
    }
}
