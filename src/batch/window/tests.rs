//! The window on a fake clock, with fake memory.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::Window;
use super::memory::MemoryBound;
use crate::tuning::{
    FIRST_MEMORY_PROBE, FLOW_SPAN, ITEMS_PER_WORKER, MAX_CHUNKS_PER_WORKER, MEMORY_READ_INTERVAL,
    STALL_BYTES, STALL_ITEMS, STALL_STEPS, UNMEASURED_STALL_ITEMS,
};

const WORKERS: usize = 2;
const LONGEST_CHUNK: usize = 256;
/// The window of a batch that has no flow.
const BASE: usize = ITEMS_PER_WORKER * WORKERS;
const MIB: usize = 1 << 20;
/// What a batch of large items may add between two readings of memory.
const OVERSHOOT: usize = 16 * MIB;

thread_local! {
    /// What the process has grown by, or `None` on a system that does not tell.
    static RESIDENT: Cell<Option<usize>> = const { Cell::new(None) };
    static READINGS: Cell<usize> = const { Cell::new(0) };
}

fn resident() -> usize {
    RESIDENT.get().unwrap_or(0)
}

fn set_resident(bytes: usize) {
    RESIDENT.set(RESIDENT.get().map(|_| bytes));
}

/// A stream in a process that reuses freed memory, and never gives it back.
struct Stream {
    window: Window,
    now: Instant,
    held: usize,
    /// The bytes of the items that are held, and the most that they have been.
    used: usize,
    heap: usize,
}

impl Stream {
    /// It is past its first span, in which the flow is only an estimate.
    fn new(fixed: Option<usize>) -> Self {
        RESIDENT.set(Some(0));
        let born = Instant::now();
        let mut window = Window::new(fixed, WORKERS, LONGEST_CHUNK, born);
        window.memory = MemoryBound::new(|| {
            READINGS.set(READINGS.get() + 1);
            RESIDENT.get()
        });
        Self { window, now: born + 2 * FLOW_SPAN, held: 0, used: 0, heap: 0 }
    }

    fn room(&mut self, is_stalled: bool) -> usize {
        self.window.room(self.held, is_stalled, self.now)
    }

    /// Runs items of so many `bytes` behind a straggler, one to a reading of memory if they are
    /// large, until the window refuses more. Returns how many it then holds.
    fn stall(&mut self, bytes: usize) -> usize {
        let pace = (MIB / 2 / bytes.max(1)).clamp(1, 1000);
        loop {
            self.now += MEMORY_READ_INTERVAL;
            let before = self.held;
            while let items @ 1.. = self.room(true).min(before + pace - self.held) {
                self.held += items;
                self.used += items * bytes;
                self.window.note_finished(items, self.now);
            }
            set_resident(resident() + self.used.saturating_sub(self.heap));
            self.heap = self.heap.max(self.used);
            if self.held == before {
                return self.held;
            }
        }
    }

    /// The straggler ends, the consumer takes everything, and `time` passes.
    fn deliver(&mut self, time: Duration) {
        self.window.note_released(self.held, self.now);
        (self.held, self.used) = (0, 0);
        self.now += time.max(2 * FLOW_SPAN);
        assert_eq!(self.room(false), BASE);
    }

    /// Stalls with items of no size, while another thread takes so many `bytes`.
    fn stall_beside_growth(&mut self, bytes: usize) -> usize {
        self.held = 100;
        assert!(self.room(true) > 0);
        set_resident(resident() + bytes);
        self.stall(0)
    }
}

#[test]
fn outside_a_stall_it_holds_a_few_items_a_worker_and_reads_no_memory() {
    let mut stream = Stream::new(None);
    for (held, room) in [(0, BASE), (BASE - 1, 1), (BASE, 0), (BASE + 1, 0)] {
        stream.held = held;
        assert_eq!(stream.room(false), room);
    }
    assert_eq!(READINGS.get(), 0);
}

#[test]
fn the_credit_for_released_items_fades_and_expires() {
    let Stream { mut window, now, .. } = Stream::new(None);
    window.note_released(1000, now);
    let credit = |half_spans| window.size(now + FLOW_SPAN / 2 * half_spans) - BASE;
    assert_eq!([0, 1, 2, 3, 4, 1000].map(credit), [1000, 1000, 1000, 500, 0, 0]);
}

#[test]
fn the_credit_has_a_ceiling() {
    let mut stream = Stream::new(None);
    (0..2).for_each(|_| stream.window.note_released(usize::MAX, stream.now));
    assert_eq!(stream.room(false), BASE + WORKERS * LONGEST_CHUNK * MAX_CHUNKS_PER_WORKER);
}

#[test]
fn a_new_batch_is_taken_to_keep_its_pace() {
    let born = Instant::now();
    let mut window = Window::new(None, WORKERS, LONGEST_CHUNK, born);
    assert_eq!(window.size(born), BASE);
    window.note_released(10, born + FLOW_SPAN / 4);
    assert_eq!(window.size(born + FLOW_SPAN / 4), BASE + 40);
}

#[test]
fn results_that_a_slow_consumer_has_not_taken_earn_no_credit() {
    let mut stream = Stream::new(None);
    stream.window.note_finished(1000, stream.now);
    assert_eq!(stream.room(false), BASE);
}

#[test]
fn a_fixed_window_is_exact_whatever_the_flow_and_in_a_stall() {
    let mut stream = Stream::new(Some(3));
    stream.window.note_released(1000, stream.now);
    assert_eq!((stream.stall(0), READINGS.get()), (3, 0));
}

#[test]
fn a_stall_advances_at_the_pace_at_which_items_finish() {
    let mut stream = Stream::new(None);
    stream.held = BASE;
    let step = stream.room(true);
    stream.window.note_finished(100, stream.now);
    assert_eq!(stream.room(true), step + 100);
    stream.now += 2 * FLOW_SPAN;
    assert_eq!(stream.room(true), step);
}

#[test]
fn the_steps_of_a_stall_grow_with_it_though_nothing_finishes() {
    let mut stream = Stream::new(None);
    stream.held = 100 * STALL_STEPS;
    assert_eq!(stream.room(true), WORKERS + 100);
}

#[test]
fn memory_is_read_once_in_an_interval() {
    let mut stream = Stream::new(None);
    stream.held = BASE;
    for _ in 0..30 {
        stream.room(true);
        stream.now += MEMORY_READ_INTERVAL / 10;
    }
    assert_eq!(READINGS.get(), 3);
}

#[test]
fn small_items_stop_at_the_count_and_large_ones_at_the_bytes() {
    assert_eq!(Stream::new(None).stall(8), STALL_ITEMS);
    for bytes in [40_000, MIB] {
        let held = Stream::new(None).stall(bytes) * bytes;
        assert!((STALL_BYTES..STALL_BYTES + OVERSHOOT).contains(&held), "{held}");
    }
}

#[test]
fn without_a_reading_a_stall_stops_at_a_modest_count() {
    let mut stream = Stream::new(None);
    RESIDENT.set(None);
    assert_eq!(stream.stall(0), UNMEASURED_STALL_ITEMS);
    RESIDENT.set(Some(8 * STALL_BYTES));
    assert_eq!(stream.stall(0), STALL_ITEMS);
}

#[test]
fn large_items_after_many_small_ones_stop_at_the_bytes() {
    let mut stream = Stream::new(None);
    stream.window.note_released(55_000, stream.now);
    stream.deliver(Duration::ZERO);
    stream.stall(MIB);
    assert!(resident() < STALL_BYTES + OVERSHOOT, "{} MiB", resident() / MIB);
}

/// Returns by how many MiB the process has grown, after so many stalls with a `gap` between them.
fn growth_after(stalls: usize, bytes: usize, gap: Duration) -> usize {
    let mut stream = Stream::new(None);
    for _ in 0..stalls {
        assert!(stream.stall(bytes) * bytes >= STALL_BYTES / 2);
        stream.deliver(gap);
    }
    resident() / MIB
}

#[test]
fn repeated_stalls_do_not_push_memory_higher_and_higher() {
    for (stalls, gap) in [(20, Duration::ZERO), (300, FIRST_MEMORY_PROBE)] {
        for bytes in [40_000, MIB] {
            let growth = growth_after(stalls, bytes, gap);
            assert!(growth < (STALL_BYTES + 2 * OVERSHOOT) / MIB, "{growth} MiB, {gap:?} apart");
        }
    }
}

#[test]
fn stalls_that_are_far_apart_do_not_push_memory_higher_and_higher() {
    let growth = growth_after(300, MIB, Duration::from_secs(3600));
    assert!(growth < (STALL_BYTES + 2 * OVERSHOOT) / MIB, "{growth} MiB");
}

#[test]
fn one_long_stall_does_not_push_memory_higher_and_higher() {
    let mut stream = Stream::new(None);
    for _ in 0..3600 {
        stream.stall(MIB);
        stream.now += Duration::from_secs(1);
    }
    assert!(resident() < STALL_BYTES + 2 * OVERSHOOT, "{} MiB", resident() / MIB);
}

#[test]
fn a_stream_whose_items_become_small_recovers_from_its_cap() {
    let mut stream = Stream::new(None);
    let large = stream.stall(MIB);
    stream.deliver(Duration::ZERO);
    assert!(stream.stall(8) < large);
    stream.deliver(FIRST_MEMORY_PROBE);
    assert_eq!(stream.stall(8), STALL_ITEMS);
}

#[test]
fn memory_that_is_given_back_lifts_the_cap_at_once() {
    let mut stream = Stream::new(None);
    stream.stall(MIB);
    stream.deliver(Duration::ZERO);
    set_resident(0);
    assert_eq!(stream.stall(0), STALL_ITEMS);
}

#[test]
fn growth_between_stalls_is_not_held_against_the_batch() {
    let mut stream = Stream::new(None);
    for _ in 0..3 {
        assert_eq!(stream.stall(0), STALL_ITEMS);
        stream.deliver(Duration::ZERO);
        set_resident(resident() + 8 * STALL_BYTES);
    }
}

#[test]
fn a_stream_recovers_from_growth_in_a_stall_that_was_not_its_own() {
    let mut stream = Stream::new(None);
    assert!(stream.stall_beside_growth(8 * STALL_BYTES) <= 100);
    stream.now += FIRST_MEMORY_PROBE;
    assert_eq!(stream.stall(0), STALL_ITEMS);
}

#[test]
fn steady_growth_that_is_not_its_own_does_not_keep_a_stream_at_its_cap() {
    let mut stream = Stream::new(None);
    let capped = stream.stall_beside_growth(8 * STALL_BYTES);
    for _ in 0..10 {
        assert_eq!(stream.stall(0), capped);
        set_resident(resident() + 4 * MIB);
        stream.now += FIRST_MEMORY_PROBE / 10;
    }
    assert_eq!(stream.stall(0), STALL_ITEMS);
}

#[test]
fn growth_after_a_stall_that_ended_early_is_not_held_against_the_batch() {
    let mut stream = Stream::new(None);
    stream.held = 100;
    assert!(stream.room(true) > 0);
    stream.deliver(Duration::ZERO);
    set_resident(8 * STALL_BYTES);
    assert_eq!(stream.stall(0), STALL_ITEMS);
}

#[test]
fn a_stall_adds_nothing_while_there_is_room() {
    assert_eq!(Stream::new(None).room(true), BASE);
}

#[test]
fn later_stalls_stop_at_three_quarters_of_the_count_that_reached_the_bytes() {
    let mut stream = Stream::new(None);
    assert_eq!(stream.stall_beside_growth(2 * STALL_BYTES), 100);
    stream.deliver(Duration::ZERO);
    assert_eq!(stream.stall(0), 75);
}

#[test]
fn growth_under_a_cap_does_not_lengthen_the_time_until_the_next_try() {
    let mut stream = Stream::new(None);
    stream.stall_beside_growth(2 * STALL_BYTES);
    stream.deliver(Duration::ZERO);
    stream.held = 40;
    assert!(stream.room(true) > 0);
    set_resident(resident() + STALL_BYTES);
    assert_eq!(stream.stall(0), 40);
    stream.now += FIRST_MEMORY_PROBE;
    assert_eq!(stream.stall(0), STALL_ITEMS);
}
