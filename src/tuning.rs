//! Every tuning constant of the scheduler. Speed and look-ahead depend on them; no outcome does.

use std::time::Duration;

const fn micros(n: u64) -> Duration {
    Duration::from_micros(n)
}

// Spinning and polling.

/// About what sleeping and being woken costs the two threads.
pub(crate) const SPIN_TIME: Duration = micros(20);
pub(crate) const SPINS: u32 = 32;
/// A yield that takes longer has let another thread run.
pub(crate) const SHORT_YIELD: Duration = micros(1);
/// A yield that takes longer has given a busy thread a whole time slice.
pub(crate) const LONG_YIELD: Duration = micros(500);
/// How many waits go without yielding after a long yield.
pub(crate) const WAITS_WITHOUT_YIELD: u32 = 64;
/// How often a waiter looks for a change that is too frequent or too cheap to announce.
pub(crate) const POLL_INTERVAL: Duration = micros(1000);

// The pool's queue.

pub(crate) const DEFAULT_QUEUE_CAPACITY: usize = 4096;
/// By priority. A channel allocates all its slots up front, so the rest overflows into a list.
pub(crate) const CHANNEL_SLOTS: [usize; 3] = [256, 4096, 256];
/// A worker that has caught up with a producer stays away for this long for each job that it took.
/// Right behind it, each job would move the same cache lines between their cores.
pub(crate) const BACK_OFF_PER_JOB: Duration = Duration::from_nanos(400);
pub(crate) const MAX_BACK_OFF: Duration = micros(20);
/// Adding up the workers' counts is costly, so a worker does it at most once in so many jobs for a
/// producer that waits for many free places.
pub(crate) const CAPACITY_CHECK_STRIDE: u64 = 64;
/// How many waiting batches a worker compares to find the one whose turn it is.
pub(crate) const MAX_COMPARED_BATCHES: usize = 64;
/// How many forks a worker keeps stealable, however short its joins are.
pub(crate) const MIN_FORKS: usize = 2;
/// After a join this long, finding out anew which are too short costs next to nothing.
pub(crate) const LONG_JOIN: Duration = micros(10_000);
/// How many joins that have made an offer may be on a worker's stack: about a megabyte's worth.
pub(crate) const MAX_FORKS: usize = if cfg!(debug_assertions) { 200 } else { 800 };

// Chunks.

/// The unit in which work shares a worker.
pub(crate) const SLICE: Duration = micros(100);
/// How long a chunk should take: long enough to hide the lock, short enough to share the worker.
pub(crate) const CHUNK_TIME: Duration = micros(200);
/// A chunk that has taken this long has met slow items.
pub(crate) const OVERDUE: Duration = micros(400);
/// About what stealing costs the two workers.
pub(crate) const STEAL_TIME: Duration = micros(6);
/// How fast chunks grow. Too long a chunk does little harm, as it can be interrupted.
pub(crate) const CHUNK_GROWTH: usize = 64;
/// A chunk's buffers should stay in the cache.
pub(crate) const CHUNK_BYTES: usize = 128 << 10;
/// The longest chunk is within these bounds, whatever the size of an item.
pub(crate) const CHUNK_LIMITS: (usize, usize) = (256, 16384);
/// From this length on, a chunk's items are so quick that a fence for each would show.
pub(crate) const UNFENCED_CHUNK: usize = 1024;
/// How long a thief waits for a worker to answer, before it pays for a barrier.
pub(crate) const INTERRUPT_SPINS: u32 = 64;
/// Items between two looks at the clock, if they or their results can own memory.
pub(crate) const CLOCK_STRIDE: usize = 32;
/// The same for plain data.
pub(crate) const PLAIN_CLOCK_STRIDE: usize = 1024;
/// The same while other work waits for a worker.
pub(crate) const CONTENDED_CLOCK_STRIDE: usize = 8;
/// The fewest items that a worker reads at once, if the window allows.
pub(crate) const MIN_READ: usize = 16;
/// Up to this many items of known length are read in one go, if the window allows.
pub(crate) const SMALL_INPUT: usize = 2048;
/// A map of up to this many items inside a job starts without a batch.
pub(crate) const SHORT_MAP: usize = 256;
/// How many items are parked behind limits before the batch's lock is released.
pub(crate) const MAX_PARKED_AT_ONCE: usize = 256;

// The default window.

pub(crate) const ITEMS_PER_WORKER: usize = 4;
/// A batch may also hold as many items as it got through in this time.
pub(crate) const FLOW_SPAN: Duration = micros(1000);
/// The flow counts for at most so many of the longest chunks for each worker.
pub(crate) const MAX_CHUNKS_PER_WORKER: usize = 4;
pub(crate) const STALL_ITEMS: usize = 131_072;
/// A stall goes on by this fraction of what it holds at a time.
pub(crate) const STALL_STEPS: usize = 8;
/// An allocator may keep this much for each worker that has run in a stall.
pub(crate) const STALL_BYTES: usize = 96 << 20;
/// The bound in a stall on a system that does not tell its resident memory.
pub(crate) const UNMEASURED_STALL_ITEMS: usize = 128;
pub(crate) const MEMORY_READ_INTERVAL: Duration = micros(500);
/// Growth below this is not taken for a batch's.
pub(crate) const MEMORY_NOISE: usize = 1 << 20;
/// When a batch that has reached its memory bound first tries whether it still applies.
pub(crate) const FIRST_MEMORY_PROBE: Duration = Duration::from_secs(1);

// Results.

/// A `size_hint` is trusted with this much memory up front.
pub(crate) const MAX_RESERVED_BYTES: usize = 1 << 30;
/// The most that is allocated at once for the results of an input of unknown length.
pub(crate) const RESULT_BLOCK_BYTES: usize = 256 << 10;
/// The collector slots a background batch's separate results once there are so many parts.
pub(crate) const PARTS_TO_SLOT: usize = 16;
/// Up to this many unread items get an outcome each when a batch stops.
pub(crate) const MAX_LISTED_UNREAD: usize = 1 << 24;

// Limits.

/// How often work may be passed before it goes first.
pub(crate) const MAX_PASSES: u32 = 64;
/// A blocking batch of known length keeps so many of its newest keys until its input has ended. It
/// would otherwise make and forget one for each item.
pub(crate) const KEPT_KEYS: usize = 256;
/// How long work that a limit has woken keeps its turn against work that has a worker.
pub(crate) const TURN_TIME: Duration = micros(1000);

// Progress.

/// Changes within this time are merged into one report.
pub(crate) const REPORT_INTERVAL: Duration = micros(15_000);
/// How often the collector looks for slow items in the long chunks of a background batch.
pub(crate) const PACE_INTERVAL: Duration = micros(4000);
/// While items run, there is a report this often even if nothing has changed.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
