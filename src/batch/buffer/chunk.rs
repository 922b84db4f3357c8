//! A chunk: items that one thread works through, while another may take the results so far, and
//! take back the items that have not started.
//!
//! For each item the runner stores its count of finished items and loads the interrupt flag, on a
//! cache line that is its own until someone looks. The monitor stores the flag and loads the count.
//! That takes a fence on both sides; for very quick items the monitor pays for both.
//!
//! # Invariants
//!
//! 1. The runner reads input `n` only after it has stored the count `n`, and then found no
//!    interrupt; input 0 is its own from the start. So an interrupt that finds the count `n`, after
//!    the fence or after the runner has stopped, owns the inputs and slots after `n`.
//! 2. Slots before the count are written, and belong to the monitor. The store releases them.
//! 3. A chunk drops no value. One that is not stopped and finished leaks, and that is all.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::compiler_fence;

use super::span::{Filled, Vacant};
use crate::primitive::barrier::Barrier;
use crate::primitive::sync::{
    Acquire, AtomicBool, AtomicUsize, Relaxed, Release, SeqCst, fence, relax,
};
use crate::tuning::INTERRUPT_SPINS;
use crate::value::{Failure, Outcome};

/// Where results will be written, in the form that the batch's ending returns.
pub(crate) enum Slots<T, E> {
    Values(Vacant<T>),
    Outcomes(Vacant<Outcome<T, E>>),
}

/// [`Slots`] that have been written.
pub(crate) enum Outputs<T, E> {
    Values(Filled<T>),
    Outcomes(Filled<Outcome<T, E>>),
}

impl<T, E> Slots<T, E> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Values(slots) => slots.len(),
            Self::Outcomes(slots) => slots.len(),
        }
    }

    pub(crate) fn split_front(&mut self, len: usize) -> Self {
        match self {
            Self::Values(slots) => Self::Values(slots.split_front(len)),
            Self::Outcomes(slots) => Self::Outcomes(slots.split_front(len)),
        }
    }

    /// # Safety
    ///
    /// As for [`Vacant::alias`].
    unsafe fn alias(&self, offsets: Range<usize>) -> Self {
        // SAFETY: the caller answers for it.
        unsafe {
            match self {
                Self::Values(slots) => Self::Values(slots.alias(offsets)),
                Self::Outcomes(slots) => Self::Outcomes(slots.alias(offsets)),
            }
        }
    }

    #[inline]
    fn check_access(&self, offset: usize) {
        match self {
            Self::Values(slots) => slots.check_access(offset..offset + 1),
            Self::Outcomes(slots) => slots.check_access(offset..offset + 1),
        }
    }
}

/// Who pays for the fence between the runner's store and its load.
#[derive(Clone, Copy)]
pub(crate) enum Fence {
    Runner,
    Monitor(Barrier),
}

/// `D` is whatever else the two ends share.
struct Chunk<X, T, E, D> {
    done: AtomicUsize,
    interrupted: AtomicBool,
    stopped: AtomicBool,
    fence: Fence,
    /// The values in these slots are owned as invariant 1 says.
    inputs: Vacant<X>,
    slots: Slots<T, E>,
    data: D,
}

/// The end of a chunk that runs it.
pub(crate) struct Runner<X, T, E, D> {
    chunk: Arc<Chunk<X, T, E, D>>,
    /// Whether the input at the count has been read, and has no output yet.
    in_item: bool,
    /// The last offset whose input is known to be this runner's.
    owned: usize,
}

/// A runner that will touch nothing more.
pub(crate) struct Stopped<X, T, E, D>(Runner<X, T, E, D>);

/// The other end of a chunk.
pub(crate) struct Monitor<X, T, E, D> {
    chunk: Arc<Chunk<X, T, E, D>>,
    /// Outputs before this have been taken.
    taken: usize,
    /// Inputs from here on have been taken back, or do not exist.
    end: usize,
}

/// Items that never started, from an offset on, with their slots.
pub(crate) type Unstarted<X, T, E> = Option<(usize, Filled<X>, Slots<T, E>)>;

type Ends<X, T, E, D> = (Runner<X, T, E, D>, Monitor<X, T, E, D>);

pub(crate) fn start<X, T, E, D>(
    inputs: Filled<X>,
    slots: Slots<T, E>,
    fence: Fence,
    data: D,
) -> Ends<X, T, E, D> {
    let end = inputs.len();
    assert!(end > 0 && slots.len() == end, "a chunk has items, and a slot for each");
    let (done, interrupted, stopped) = Default::default();
    let inputs = inputs.forget_values();
    let chunk = Arc::new(Chunk { done, interrupted, stopped, fence, inputs, slots, data });
    (
        Runner { chunk: Arc::clone(&chunk), in_item: false, owned: 0 },
        Monitor { chunk, taken: 0, end },
    )
}

impl<X, T, E, D> Runner<X, T, E, D> {
    pub(crate) fn data(&self) -> &D {
        &self.chunk.data
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.chunk.interrupted.load(Relaxed)
    }

    /// The offset of the current item, or of the next.
    pub(crate) fn offset(&self) -> usize {
        self.chunk.done.load(Relaxed)
    }

    /// Whether the monitor pays for the fence.
    pub(crate) fn is_unfenced(&self) -> bool {
        matches!(self.chunk.fence, Fence::Monitor(_))
    }

    /// Whether the next item is there, and has not been taken back. If so, it now cannot be.
    #[inline]
    pub(crate) fn has_next(&mut self) -> bool {
        let offset = self.offset();
        if offset < self.chunk.inputs.len() && !self.is_interrupted() {
            self.owned = offset;
        }
        self.owned == offset
    }

    /// Calls `step` with each item, its offset and the data, up to `end`, until the chunk is interrupted or
    /// `pauses` holds after an item. If `step` gives an `Err` or unwinds, that item has no output,
    /// and the chunk can go on only after [`put`](Self::put). `UNFENCED` only saves a test.
    #[inline(always)]
    pub(crate) fn drive<const UNFENCED: bool, B>(
        &mut self,
        end: usize,
        pauses: impl Fn() -> bool,
        mut step: impl FnMut(usize, X, &D) -> Result<T, B>,
    ) -> Result<(), B> {
        assert!(!self.in_item && (self.is_unfenced() || !UNFENCED));
        if !self.has_next() {
            return Ok(());
        }
        self.in_item = true;
        let (mut offset, is_fenced) = (self.offset(), !UNFENCED && !self.is_unfenced());
        let Chunk { done, interrupted, inputs, slots, data, .. } = &*self.chunk;
        let (from, end) = (inputs.as_ptr(), end.min(inputs.len()));
        let to = match slots {
            Slots::Values(slots) => Ok(slots.as_ptr()),
            Slots::Outcomes(slots) => Err(slots.as_ptr()),
        };
        loop {
            inputs.check_access(offset..offset + 1);
            // SAFETY: `offset` is in bounds and is the count, and there is no interrupt, so this
            // input is ours (invariant 1). `in_item` keeps it from being read again.
            let value = step(offset, unsafe { from.add(offset).read() }, data)?;
            slots.check_access(offset);
            // SAFETY: the slot is in bounds, and ours until the count passes it (invariant 2).
            unsafe {
                match to {
                    Ok(values) => values.add(offset).write(value),
                    Err(outcomes) => outcomes.add(offset).write(Ok(value)),
                }
            }
            offset += 1;
            publish(done, offset, is_fenced);
            if offset >= end || interrupted.load(Relaxed) || pauses() {
                self.in_item = false;
                return Ok(());
            }
        }
    }

    /// Gives the item at which [`drive`](Self::drive) broke off its output. A failure comes back if
    /// the slots are for values.
    pub(crate) fn put(&mut self, outcome: Outcome<T, E>) -> Result<(), Failure<E>> {
        let offset = self.offset();
        assert!(self.in_item && offset < self.chunk.inputs.len());
        self.chunk.slots.check_access(offset);
        // SAFETY: the slot is in bounds, and ours until the count passes it (invariant 2).
        unsafe {
            match &self.chunk.slots {
                Slots::Values(slots) => slots.as_ptr().add(offset).write(outcome?),
                Slots::Outcomes(slots) => slots.as_ptr().add(offset).write(outcome),
            }
        }
        self.in_item = false;
        publish(&self.chunk.done, offset + 1, !self.is_unfenced());
        Ok(())
    }

    /// Call before waiting for a lock that the monitor's thread may hold.
    pub(crate) fn stop(self) -> Stopped<X, T, E, D> {
        self.chunk.stopped.store(true, Release);
        Stopped(self)
    }
}

#[inline(always)]
fn publish(done: &AtomicUsize, count: usize, is_fenced: bool) {
    done.store(count, Release);
    if is_fenced { fence(SeqCst) } else { compiler_fence(SeqCst) }
}

impl<X, T, E, D> Monitor<X, T, E, D> {
    pub(crate) fn data(&self) -> &D {
        &self.chunk.data
    }

    /// How many items have an output.
    pub(crate) fn done(&self) -> usize {
        self.chunk.done.load(Acquire)
    }

    /// How many items an interrupt would get, at most.
    pub(crate) fn unstarted(&self) -> usize {
        self.end.saturating_sub(self.done() + 1)
    }

    /// The offset of the first output that has not been taken, unless there will be none.
    pub(crate) fn outstanding(&self) -> Option<usize> {
        Some(self.taken).filter(|&offset| offset < self.end)
    }

    /// The offset of the last item that has not been taken back.
    pub(crate) fn last(&self) -> usize {
        self.end - 1
    }

    /// Takes the outputs published since the last call, with the offset of the first.
    pub(crate) fn take_outputs(&mut self) -> Option<(usize, Outputs<T, E>)> {
        let done = self.done();
        let from = Some(std::mem::replace(&mut self.taken, done)).filter(|&from| from < done)?;
        // SAFETY: slots before the count are written and ours (invariant 2). The count only grows,
        // and `taken` keeps us from taking one twice.
        let outputs = unsafe {
            match self.chunk.slots.alias(from..done) {
                Slots::Values(slots) => Outputs::Values(slots.assume_filled()),
                Slots::Outcomes(slots) => Outputs::Outcomes(slots.assume_filled()),
            }
        };
        Some((from, outputs))
    }

    /// Takes back the items after the current one. The runner stops after that item.
    pub(crate) fn interrupt(&mut self) -> Unstarted<X, T, E> {
        let Chunk { interrupted, stopped, .. } = &*self.chunk;
        interrupted.store(true, Relaxed);
        let answers = || (0..INTERRUPT_SPINS).inspect(|_| relax()).any(|_| stopped.load(Acquire));
        match self.chunk.fence {
            Fence::Runner => fence(SeqCst),
            Fence::Monitor(_) if answers() => {}
            Fence::Monitor(barrier) => barrier.run(),
        }
        // SAFETY: the runner reads no input after the one at this count (invariant 1).
        unsafe { self.take_from(self.done() + 1) }
    }

    /// # Safety
    ///
    /// The runner has read no input from `offset` on, and never will.
    unsafe fn take_from(&mut self, offset: usize) -> Unstarted<X, T, E> {
        let rest = Some(offset..self.end).filter(|rest| !rest.is_empty())?;
        self.end = offset;
        let Chunk { inputs, slots, .. } = &*self.chunk;
        // SAFETY: the caller answers for the runner, and `end` keeps us from taking an item twice.
        unsafe { Some((offset, inputs.alias(rest.clone()).assume_filled(), slots.alias(rest))) }
    }

    /// Ends the chunk, whose outputs the caller has taken. Returns the slot of the item that was
    /// left without an output, if one was, and the items that never started.
    pub(crate) fn finish(
        mut self,
        runner: Stopped<X, T, E, D>,
    ) -> (Option<Slots<T, E>>, Unstarted<X, T, E>) {
        let Runner { chunk, in_item, .. } = runner.0;
        assert!(Arc::ptr_eq(&chunk, &self.chunk));
        let done = self.done();
        let in_item = in_item && done < self.end;
        // SAFETY: the runner is gone. It has neither written the slot at the count nor read a later
        // input, and has read the one at the count only if `in_item` says so.
        unsafe {
            let slot = in_item.then(|| chunk.slots.alias(done..done + 1));
            (slot, self.take_from(done + usize::from(in_item)))
        }
    }
}
