//! The queue of one priority: a bounded channel, and a list for what must not wait for it.
//!
//! Back-pressure is applied before this point. What arrives here is accepted work, which can be
//! neither refused nor blocked: a worker's own submits, retries, a batch's runners.

use std::collections::VecDeque;

use crate::primitive::sync::{Acquire, AtomicBool, Mutex, Receiver, Release, Sender, bounded};

/// An invitation to run some work.
pub(crate) trait Ticket {
    /// Whether the work has ended without this ticket: it was cancelled, or its waiter ran it.
    fn is_stale(&self) -> bool;
}

/// An unbounded list of tickets that sheds stale ones, rather than grow for them.
pub(super) struct Tickets<T>(VecDeque<T>);

impl<T> Default for Tickets<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: Ticket> Tickets<T> {
    pub(super) fn push(&mut self, ticket: T) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|ticket| !ticket.is_stale());
            self.0.reserve(self.0.len()); // Keeps the sweeps linear overall.
        }
        self.0.push_back(ticket);
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        self.0.pop_front()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// First in, first out: everything in the channel is older than everything in the spill.
pub(super) struct Lane<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
    spill: Mutex<Tickets<T>>,
    /// Whether the spill holds anything. Written under its lock.
    spilled: AtomicBool,
}

impl<T: Ticket> Lane<T> {
    pub(super) fn new(slots: usize) -> Self {
        let (sender, receiver) = bounded(slots);
        Self { sender, receiver, spill: Mutex::default(), spilled: AtomicBool::new(false) }
    }

    /// A ticket pushed while `paused` goes to the spill, where [`pop`](Self::pop) looks at the pause
    /// again. A worker that had already passed its own check could take it from the channel.
    #[inline]
    pub(super) fn push(&self, mut ticket: T, paused: bool) {
        if !paused && !self.spilled.load(Acquire) {
            match self.sender.try_send(ticket) {
                Ok(()) => return,
                Err(full) => ticket = full.into_inner(),
            }
        }
        let mut spill = self.spill.lock();
        spill.push(ticket);
        self.spilled.store(true, Release);
    }

    #[inline]
    pub(super) fn pop(&self, paused: impl FnOnce() -> bool) -> Option<T> {
        match self.receiver.try_recv() {
            Ok(ticket) => Some(ticket),
            Err(_) if self.spilled.load(Acquire) => self.refill(paused),
            Err(_) => None,
        }
    }

    /// Moves what fits from the spill to the channel, and pops.
    #[cold]
    fn refill(&self, paused: impl FnOnce() -> bool) -> Option<T> {
        let mut spill = self.spill.lock();
        if paused() {
            return None;
        }
        while let Some(ticket) = spill.pop() {
            if let Err(full) = self.sender.try_send(ticket) {
                spill.0.push_front(full.into_inner());
                break;
            }
        }
        if spill.is_empty() {
            *spill = Tickets::default();
            self.spilled.store(false, Release);
        }
        self.receiver.try_recv().ok()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        // Tickets move from the spill to the channel, so look in that order.
        !self.spilled.load(Acquire) && self.receiver.is_empty()
    }

    /// Takes every ticket that was pushed before the call.
    pub(super) fn drain(&self) -> Vec<T> {
        let mut spill = self.spill.lock();
        // Diverts pushes, which could otherwise keep the loop below going for ever.
        self.spilled.store(true, Release);
        let mut tickets: Vec<T> = std::iter::from_fn(|| self.receiver.try_recv().ok()).collect();
        tickets.extend(std::mem::take(&mut spill.0));
        self.spilled.store(false, Release);
        tickets
    }
}
