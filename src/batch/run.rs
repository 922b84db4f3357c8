//! A run: items that one worker works through, while another thread may take back those not yet
//! started and collect the results so far.
//!
//! The worker pays one atomic addition for each item, on a cache line that is its own until someone
//! looks. That addition publishes one result, claims the next item, and reports a recall.
//!
//! # Invariants
//!
//! With `n` the count in the word:
//!
//! 1. The runner owns input 0 from the start, and input `n` if the addition that made the count
//!    `n` found no recall. The recall owns the inputs after the `n` that it found. Both are
//!    read-modify-writes of one word, so they agree, and each input has one owner.
//! 2. Outputs before `n` are written and belong to the monitor; the rest belong to the runner.
//!    The addition releases them, and the monitor acquires.
//! 3. The two vectors only lend their memory: their length is zero, so they drop no element. A run
//!    that is not driven and finished leaks its elements, and that is all.

#![allow(unsafe_code)]

use std::ops::{ControlFlow, Range};
use std::ptr;
use std::sync::Arc;

use crate::primitive::sync::{Acquire, AtomicU64, AtomicUsize, Relaxed, Release, Witness};

const RECALLED: usize = 1 << (usize::BITS - 1);

/// This much of the output is written in one go first. The addition waits for the store before it,
/// so cache lines that another core still holds would otherwise be fetched one after another.
const WARM_BYTES: usize = 4096;

struct Run<X, O> {
    word: AtomicUsize,
    /// A number that the runner attaches to its current item.
    note: AtomicU64,
    len: usize,
    inputs: Slots<X>,
    outputs: Slots<O>,
}

// SAFETY: a run moves each element from one thread to another and never shares one (invariants 1
// and 2), so `Send` is all that it asks of them.
unsafe impl<X: Send, O: Send> Send for Run<X, O> {}
// SAFETY: as above.
unsafe impl<X: Send, O: Send> Sync for Run<X, O> {}

/// The memory of a vector, with no record of which slots hold a value.
struct Slots<T> {
    first: *mut T,
    memory: Vec<T>,
    witness: Witness,
}

impl<T> Slots<T> {
    fn new(mut memory: Vec<T>, len: usize) -> Self {
        // SAFETY: shortening a vector only forgets its elements.
        unsafe { memory.set_len(0) };
        Self { first: memory.as_mut_ptr(), memory, witness: Witness::new(len) }
    }

    /// # Safety
    ///
    /// The caller owns the values in `range`, and gives them up.
    unsafe fn take(&self, range: Range<usize>) -> Vec<T> {
        self.witness.access(range.clone());
        let mut values = Vec::with_capacity(range.len());
        // SAFETY: the source is initialized and ours; the target is new, and large enough.
        unsafe {
            ptr::copy_nonoverlapping(self.first.add(range.start), values.as_mut_ptr(), range.len());
            values.set_len(range.len());
        }
        values
    }
}

/// The worker's end of a run.
pub(crate) struct Runner<X, O>(Arc<Run<X, O>>);

/// The other end of a run.
pub(crate) struct Monitor<X, O> {
    run: Arc<Run<X, O>>,
    /// Outputs before this have been taken.
    harvested: usize,
    /// Inputs from here on have been recalled, or do not exist.
    end: usize,
}

/// Starts a run. Its first item counts as started at once.
pub(crate) fn start<X, O>(items: Vec<X>, note: u64) -> (Runner<X, O>, Monitor<X, O>) {
    let len = items.len();
    assert!((1..RECALLED).contains(&len), "a run has at least one item");
    let run = Arc::new(Run {
        word: AtomicUsize::new(0),
        note: AtomicU64::new(note),
        len,
        inputs: Slots::new(items, len),
        outputs: Slots::new(Vec::with_capacity(len), len),
    });
    (Runner(Arc::clone(&run)), Monitor { run, harvested: 0, end: len })
}

impl<X, O> Runner<X, O> {
    /// Calls `step` with each item and its offset until the run ends, is recalled, or `step`
    /// breaks. A note that `step` stores is published with its output, and belongs to the next item.
    #[inline(always)]
    pub(crate) fn drive<B>(
        self,
        mut step: impl FnMut(usize, X, &AtomicU64) -> ControlFlow<B, O>,
    ) -> Option<B> {
        let Run { word, note, len, inputs, outputs } = &*self.0;
        let (from, to) = (inputs.first, outputs.first);
        let warm = (*len).min(WARM_BYTES / size_of::<O>().max(1));
        outputs.witness.access(0..warm);
        // SAFETY: the slots are within the capacity, hold nothing, and are ours (invariant 2).
        unsafe { to.write_bytes(0, warm) };
        for offset in 0..*len {
            inputs.witness.access(offset..offset + 1);
            // SAFETY: `offset` is in bounds and equals the count, and no recall has been seen, so
            // this input is ours (invariant 1). Each offset comes once, as `self` is consumed.
            let item = unsafe { from.add(offset).read() };
            let output = match step(offset, item, note) {
                ControlFlow::Continue(output) => output,
                ControlFlow::Break(exit) => return Some(exit),
            };
            outputs.witness.access(offset..offset + 1);
            // SAFETY: the slot is within the capacity, and ours until the addition (invariant 2).
            unsafe { to.add(offset).write(output) };
            if word.fetch_add(1, Release) & RECALLED != 0 {
                break;
            }
        }
        None
    }
}

impl<X, O> Monitor<X, O> {
    fn done(&self) -> usize {
        self.run.word.load(Acquire) & !RECALLED
    }

    /// How many items a recall would get, at most.
    pub(crate) fn unstarted(&self) -> usize {
        self.end.saturating_sub(self.done() + 1)
    }

    /// The offset of the first output that has not been harvested, unless there will be none.
    pub(crate) fn outstanding(&self) -> Option<usize> {
        Some(self.harvested).filter(|&offset| offset < self.end)
    }

    /// The note of the outstanding item, or of a later one.
    pub(crate) fn note(&self) -> u64 {
        self.run.note.load(Relaxed)
    }

    /// Takes back the items that have not started, with the offset of the first. The runner stops
    /// after its current item.
    pub(crate) fn recall(&mut self) -> (usize, Vec<X>) {
        let word = self.run.word.fetch_or(RECALLED, Relaxed);
        let from = if word & RECALLED == 0 { self.end.min(word + 1) } else { self.end };
        let range = from..std::mem::replace(&mut self.end, from);
        // SAFETY: the first recall owns the inputs after the count that it found (invariant 1),
        // and the runner has never touched them. For a later recall the range is empty.
        (from, unsafe { self.run.inputs.take(range) })
    }

    /// Takes the outputs published since the last harvest, with the offset of the first.
    pub(crate) fn harvest(&mut self) -> (usize, Vec<O>) {
        let done = self.done();
        let from = std::mem::replace(&mut self.harvested, done);
        // SAFETY: outputs before the count are written and ours (invariant 2). The count only
        // grows, and `harvested` keeps us from taking one twice.
        (from, unsafe { self.run.outputs.take(from..done) })
    }

    /// The last harvest. If it is the only one, the outputs stay where they are.
    pub(crate) fn finish(mut self) -> (usize, Vec<O>) {
        let done = self.done();
        match Arc::get_mut(&mut self.run) {
            Some(run) if self.harvested == 0 => {
                run.outputs.witness.access(0..done);
                let mut outputs = std::mem::take(&mut run.outputs.memory);
                // SAFETY: the runner is gone, and it wrote the first `done` slots of this vector.
                unsafe { outputs.set_len(done) };
                (0, outputs)
            }
            _ => self.harvest(),
        }
    }
}
