//! The board's data, its input side, and the questions that the engine asks of it.

use std::time::{Duration, Instant};

use super::backlog::Backlog;
use super::lap::Active;
use super::layout::{Fate, Goal, Layout};
use super::results::{Results, Segment};
use crate::attempt::terms::Timing;
use crate::batch::admission::{Admission, Tag};
use crate::batch::input::source::Lot;
use crate::batch::input::window::Window;
use crate::value::{Counts, Outcome, Progress, Stop};

/// Like the window's bound on input: the time that may have gone into undelivered results.
const RESULT_COST_PER_WORKER: Duration = Duration::from_micros(1500);
const MIN_RESULTS_PER_WORKER: usize = 8;

/// The board's invariant 3.
pub(crate) struct Trash<X, T, E> {
    pub(crate) items: Vec<X>,
    /// Results that nobody will receive.
    pub(crate) unclaimed: Vec<Segment<T, E>>,
    /// Results of attempts that had already been reported as timed out.
    pub(crate) late: Vec<Outcome<T, E>>,
}

impl<X, T, E> Default for Trash<X, T, E> {
    fn default() -> Self {
        Self { items: Vec::new(), unclaimed: Vec::new(), late: Vec::new() }
    }
}

impl<X, T, E> Trash<X, T, E> {
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty() && self.unclaimed.is_empty() && self.late.is_empty()
    }
}

pub(crate) struct Board<X, T, E> {
    pub(crate) window: Window,
    pub(super) backlog: Backlog<X>,
    pub(crate) admission: Admission<X>,
    /// One for each worker that serves the batch, holding its run while it has one.
    pub(super) seats: Vec<Option<Active<X, T, E>>>,
    pub(super) free_seats: Vec<usize>,
    pub(crate) results: Results<T, E>,
    pub(crate) trash: Trash<X, T, E>,

    pub(super) concurrency: usize,
    pub(super) timing: Timing,
    pub(super) born: Instant,
    pub(super) fate: Fate,
    /// Whether the time spent on undelivered results holds back new starts.
    pub(super) bounds_results: bool,
    /// How many items take about one slice of time.
    pub(super) pace: usize,
    /// Runs that may hold more than their current item.
    pub(super) wide_runs: usize,
    /// When a running attempt may next be out of time.
    pub(super) next_expiry: Option<Instant>,

    pub(super) goal: Option<Goal>,
    /// By goal, the index of the first outcome seen that meets it.
    pub(super) firsts: [Option<usize>; 3],
    pub(super) stop: Option<Stop>,
    pub(super) counts: Counts,
    pub(super) retries: usize,
    /// Outcomes that the pool's tally has not had.
    pub(crate) untallied: Counts,
    /// Whether [`progress`](Self::progress) may have changed since the reporter cleared this.
    pub(crate) changed: bool,
}

impl<X, T, E> Board<X, T, E> {
    pub(crate) fn new(layout: Layout, born: Instant) -> Self {
        let Layout { concurrency, hint, window, limits, timing, fate, goal } = layout;
        Self {
            bounds_results: window.is_none(),
            window: match window {
                _ if limits.need_whole_input() => Window::fixed(hint, usize::MAX),
                Some(items) => Window::fixed(hint, items),
                None => Window::adaptive(hint, concurrency, size_of::<(X, Outcome<T, E>)>()),
            },
            backlog: Backlog::default(),
            admission: Admission::new(limits),
            seats: Vec::new(),
            free_seats: Vec::new(),
            results: Results::default(),
            trash: Trash::default(),
            concurrency,
            timing,
            born,
            fate,
            pace: 1,
            wide_runs: 0,
            next_expiry: None,
            goal,
            firsts: [None; 3],
            stop: None,
            counts: Counts::default(),
            retries: 0,
            untallied: Counts::default(),
            changed: true,
        }
    }

    /// Takes in items that have been read.
    pub(crate) fn accept(&mut self, lot: Lot<X>) {
        let Lot { items, claims, costs } = lot;
        if !self.window.is_open() {
            // The read began before the batch stopped, and these have been settled as unread.
            return self.trash.items.extend(items);
        }
        let total = self.window.total();
        let first = self.window.admit(items.len(), &costs);
        self.changed |= total != self.window.total();
        if let Some(stop) = self.stop {
            self.settle_unstarted(first, items, stop);
        } else if self.admission.limits().apply() {
            for (offset, item) in items.into_iter().enumerate() {
                let claims = claims.get(offset).copied().unwrap_or_default();
                self.admission.arrive((Tag { index: first + offset, attempts: 0, claims }, item));
            }
        } else {
            self.backlog.insert(first, items);
        }
    }

    pub(crate) fn end_input(&mut self, ranks: Vec<usize>) {
        if self.window.is_open() {
            self.window.end();
            self.changed = true;
            if self.stop.is_none() {
                self.admission.open(ranks);
            }
        }
    }

    /// Items that have been read, and wait to start or to be retried.
    pub(crate) fn waiting(&self) -> usize {
        self.backlog.len() + self.admission.waiting()
    }

    /// The index of the item that would start next.
    pub(crate) fn next_index(&mut self) -> Option<usize> {
        self.admission
            .next()
            .map(|tag| tag.index)
            .into_iter()
            .chain(self.backlog.first_index())
            .min()
    }

    /// Whether nothing can start before the input has ended.
    pub(crate) fn is_staging(&self) -> bool {
        self.window.is_open() && self.admission.limits().need_whole_input()
    }

    /// Whether a worker that looks for a run could use more items than there are.
    pub(crate) fn wants_items(&self) -> bool {
        self.waiting() < self.pace * self.concurrency
    }

    /// Whether the next item that is read would make a difference at once.
    pub(crate) fn is_starved(&mut self) -> bool {
        !self.is_staging()
            && (self.waiting() == 0 || (self.has_free_seat() && self.next_index().is_none()))
    }

    /// Whether a reader that is waiting for a worthwhile amount of room should go on.
    pub(crate) fn is_worth_reading(&mut self) -> bool {
        self.window
            .permit()
            .is_some_and(|permit| permit.items >= self.waiting() / 2 || self.is_starved())
    }

    /// Whether a stream holds so much that nothing more should start, apart from the item that it
    /// cannot do without.
    pub(crate) fn is_throttled(&mut self) -> bool {
        let held = self.results.held;
        let full = self.fate == Fate::Streamed
            && self.bounds_results
            && held.cost >= self.max_result_cost()
            && held.outcomes >= MIN_RESULTS_PER_WORKER * self.concurrency;
        full && (self.results.deliverable.outcomes > 0 || !self.is_needed_next())
    }

    /// With ranks or dependencies, any item may stand between the stream and the one it awaits.
    fn is_needed_next(&mut self) -> bool {
        self.admission.limits().need_whole_input() || self.next_index() == self.results.awaited()
    }

    pub(super) fn max_result_cost(&self) -> Duration {
        RESULT_COST_PER_WORKER * self.concurrency as u32
    }

    /// Whether a consumer that is waiting for a worthwhile amount should have what there is.
    pub(crate) fn is_worth_delivering(&self) -> bool {
        let ready = self.results.deliverable;
        ready.outcomes > 0
            && (self.waiting() == 0
                || ready.outcomes >= self.window.limit() / 4
                || ready.cost >= self.max_result_cost() / 4)
    }

    pub(crate) fn fate(&self) -> Fate {
        self.fate
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        self.stop
    }

    /// The index of the outcome that met the goal.
    pub(crate) fn decision(&self) -> Option<usize> {
        self.firsts[self.goal? as usize]
    }

    /// Whether every item has its outcome.
    pub(crate) fn is_settled(&self) -> bool {
        self.window.outcomes() == Some(self.counts.total())
    }

    /// Whether every item read so far has its outcome.
    pub(crate) fn has_caught_up(&self) -> bool {
        self.counts.total() >= self.window.read()
    }

    /// When [`expire`](Self::expire) or admission next has something to do.
    pub(crate) fn next_due(&self) -> Option<Instant> {
        let deadline = self.timing.deadline.filter(|_| self.stop.is_none() && !self.is_settled());
        [deadline, self.next_expiry, self.admission.next_due()].into_iter().flatten().min()
    }

    pub(crate) fn progress(&self, now: Instant) -> Progress {
        let Counts { succeeded, failed, cancelled } = self.counts;
        Progress {
            total: self.window.total(),
            finished: self.counts.total(),
            succeeded,
            failed,
            cancelled,
            running: self.runs_under_way(),
            retries: self.retries,
            elapsed: now - self.born,
        }
    }
}
