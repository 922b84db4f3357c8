//! Handing items to workers a run at a time, and taking them back.

use std::time::{Duration, Instant};

use super::lap::{Active, Exit, Lap, OVERDUE, Roll, SLICE, stamp};
use super::layout::Fate;
use super::state::Board;
use crate::batch::admission::Tag;
use crate::batch::run;
use crate::primitive::sync::earliest;
use crate::value::{Outcome, Stop};

/// A run's results should stay in the cache until they are slotted.
const MAX_RUN_BYTES: usize = 96 << 10;
/// How fast runs grow. Too long a run does little harm, as it can be recalled.
const GROWTH: usize = 64;
/// The fewest items that a worker reads, if they come quickly.
const MIN_READ: usize = 128;

/// A worker's place among those that serve the batch.
pub(crate) struct Seat(usize);

impl<X, T, E> Board<X, T, E> {
    /// How many workers serve the batch.
    pub(crate) fn seated(&self) -> usize {
        self.seats.len() - self.free_seats.len()
    }

    pub(crate) fn has_free_seat(&self) -> bool {
        self.seated() < self.concurrency
    }

    /// How many more workers would each find an item waiting.
    pub(crate) fn vacancies(&self) -> usize {
        (self.concurrency - self.seated()).min(self.waiting())
    }

    pub(crate) fn sit(&mut self) -> Seat {
        Seat(self.free_seats.pop().unwrap_or_else(|| {
            self.seats.push(None);
            self.seats.len() - 1
        }))
    }

    pub(crate) fn stand(&mut self, seat: Seat) {
        self.free_seats.push(seat.0);
    }

    pub(super) fn runs_under_way(&self) -> usize {
        let under_way =
            |run: &&Active<X, T, E>| !run.cut_off && run.monitor.outstanding().is_some();
        self.seats.iter().flatten().filter(under_way).count()
    }

    /// Workers that are still inside an attempt that was reported as timed out.
    pub(crate) fn stragglers(&self) -> usize {
        self.seats.iter().flatten().filter(|run| run.cut_off).count()
    }

    /// Whether a run may hold items that could start elsewhere, or results that nobody has seen.
    pub(crate) fn has_wide_run(&self) -> bool {
        self.wide_runs > 0
    }

    pub(crate) fn unstarted_in_runs(&self) -> usize {
        self.seats.iter().flatten().map(|run| run.monitor.unstarted()).sum()
    }

    /// The window has to hold a run for each of `crew` workers, and for a stream, their results too.
    fn longest_run(&self, crew: usize) -> usize {
        let parts = crew.max(1) * if self.fate == Fate::Streamed { 2 } else { 1 };
        self.pace.min(self.window.limit() / parts).max(1)
    }

    /// How many items a worker should read for itself.
    pub(crate) fn read_size(&self) -> usize {
        // One more than is left, to see the end.
        let all =
            self.window.total().map_or(usize::MAX, |_| self.window.unread().saturating_add(1));
        let whole = self.admission.limits().need_whole_input();
        all.min(if whole {
            self.window.limit()
        } else {
            self.longest_run(self.seated()).max(MIN_READ)
        })
    }

    /// Starts a run with the item that [`next_index`](Self::next_index) names, alone if `single`.
    pub(crate) fn claim(
        &mut self,
        seat: &Seat,
        single: bool,
        idle_workers: usize,
        now: Instant,
    ) -> Lap<X, T, E> {
        // What is left is shared among the workers that are here or could come and have no long run,
        // though not in parts that take less time than the lock.
        let crew = self.concurrency.min(self.seated() + idle_workers);
        let left = self.waiting().saturating_add(self.window.unread());
        let share = left.div_ceil(crew - self.wide_runs).max(self.pace / 64);
        let most = if single { 1 } else { share.min(self.longest_run(crew)) };
        let from_backlog = self.next_index() == self.backlog.first_index();
        let (roll, items) = match from_backlog.then(|| self.backlog.take(most)).flatten() {
            Some((first, items)) => (Roll::Backlog { first }, items),
            None => self.lease_run(most),
        };
        let Tag { index: first, attempts, .. } = roll.tag(0);
        let (len, wide) = (items.len(), items.len() > 1);
        let indices = match &roll {
            Roll::Admission { tags, .. } if wide => tags.iter().map(|tag| tag.index).collect(),
            _ => Vec::new(),
        };
        let (runner, monitor) = run::start(items, stamp(self.born, now));
        self.seats[seat.0] = Some(Active { monitor, roll, start: now, len, wide, cut_off: false });
        self.wide_runs += usize::from(wide);
        self.retries += usize::from(attempts > 0);
        self.next_expiry = earliest(self.next_expiry, self.timing.expiry(now));
        self.changed = true;
        Lap { runner, first, indices, attempt: attempts + 1, start: now, goal: self.goal }
    }

    /// A retry runs alone, so that all items of a run are on the same attempt. A run also ends at an
    /// item whose result must not be hidden behind a later, slow one: the one that a stream awaits, or
    /// one with dependents that a stream may await or that may outrank the rest.
    fn lease_run(&mut self, most: usize) -> (Roll, Vec<X>) {
        let mut lease = self.admission.lease();
        let (mut tags, mut items) = (Vec::with_capacity(most), Vec::with_capacity(most));
        let before = self.backlog.first_index().unwrap_or(usize::MAX);
        let awaited = self.results.awaited().filter(|_| self.fate == Fate::Streamed);
        while tags.len() < most {
            let follows =
                |first: &Tag, tag: Tag| first.attempts + tag.attempts == 0 && tag.index < before;
            let wanted = |tag| tags.first().is_none_or(|first| follows(first, tag));
            let Some((tag, item)) = self.admission.take(&mut lease, wanted) else { break };
            tags.push(tag);
            items.push(item);
            let limits = self.admission.limits();
            if (Some(tag.index) == awaited && tags.len() > 1)
                || ((limits.ranked || awaited.is_some()) && limits.has_dependents(tag.index))
            {
                break;
            }
        }
        (Roll::Admission { tags, lease }, items)
    }

    /// Ends the run in `seat`.
    pub(crate) fn finish(&mut self, seat: &Seat, exit: Option<Exit<X, T, E>>, now: Instant) {
        let mut run = self.seats[seat.0].take().expect("the worker has a run");
        let time = now - run.start;
        self.take_back_unstarted(&mut run);
        let Active { monitor, roll, cut_off, .. } = run;
        let (from, mut outcomes) = monitor.finish();
        let mut returned = None;
        match exit {
            Some(Exit::Settled(outcome)) => outcomes.push(outcome),
            Some(Exit::Retry(item, at)) => returned = Some((item, Some(at))),
            Some(Exit::Unstarted(item)) => returned = Some((item, None)),
            None => {}
        }
        let done = from + outcomes.len();
        let per_slice = (done as u128 * SLICE.as_nanos()) / time.as_nanos().max(1);
        let fits_cache = MAX_RUN_BYTES / size_of::<(X, Outcome<T, E>)>();
        self.pace = (per_slice.min((done * GROWTH).min(fits_cache) as u128) as usize).max(1);
        if cut_off {
            self.trash.late.extend(outcomes);
            self.trash.items.extend(returned.map(|(item, _)| item));
        } else {
            self.settle_run(&roll, from, outcomes, time);
            if let Some((item, at)) = returned {
                let tag = roll.tag(done);
                let entry = (Tag { attempts: tag.attempts + u32::from(at.is_some()), ..tag }, item);
                match self.stop {
                    Some(stop) => self.settle_waiting(entry, stop),
                    None => self.admission.put_back(entry, at),
                }
            }
        }
        if let Roll::Admission { lease, .. } = roll {
            self.admission.release(lease);
        }
        if self.admission.limits().ranked {
            // Items behind a slow one keep their turn, though no worker is short of work.
            self.recall_where(|run| run.wide && now > run.start + OVERDUE);
        }
        self.changed = true;
        self.react();
    }

    /// Settles the items of a run from offset `from` on.
    fn settle_run(
        &mut self,
        roll: &Roll,
        from: usize,
        outcomes: Vec<Outcome<T, E>>,
        time: Duration,
    ) {
        let len = outcomes.len();
        let tags = match roll {
            _ if len == 0 => return,
            Roll::Backlog { first } => return self.settle(first + from, outcomes, time),
            Roll::Admission { tags, .. } => &tags[from..from + len],
        };
        let succeeded: Vec<bool> = outcomes.iter().map(Result::is_ok).collect();
        let mut outcomes = outcomes.into_iter();
        for group in tags.chunk_by(|a, b| a.index + 1 == b.index) {
            let share = time / len as u32 * group.len() as u32;
            self.settle(group[0].index, outcomes.by_ref().take(group.len()).collect(), share);
        }
        self.follow_up(tags.iter().copied().zip(succeeded));
    }

    fn take_back_unstarted(&mut self, run: &mut Active<X, T, E>) {
        if !std::mem::take(&mut run.wide) {
            return;
        }
        self.wide_runs -= 1;
        let (from, items) = run.monitor.recall();
        match &run.roll {
            Roll::Backlog { first } => self.backlog.insert(first + from, items),
            Roll::Admission { tags, .. } => {
                let entries = tags[from..from + items.len()].iter().copied().zip(items);
                entries.rev().for_each(|entry| self.admission.put_back(entry, None));
            }
        }
    }

    /// Calls `f` on the run in `seat`, if it has one whose outcomes still count.
    fn visit(&mut self, seat: usize, f: impl FnOnce(&mut Self, &mut Active<X, T, E>)) {
        if let Some(mut run) = self.seats[seat].take_if(|run| !run.cut_off) {
            f(self, &mut run);
            self.seats[seat] = Some(run);
        }
    }

    fn harvest_run(&mut self, run: &mut Active<X, T, E>) {
        let (from, outcomes) = run.monitor.harvest();
        self.settle_run(&run.roll, from, outcomes, Duration::ZERO);
    }

    /// Leaves a run nothing but its current item. Its worker comes back to the lock after that.
    fn recall_run(&mut self, run: &mut Active<X, T, E>) {
        self.take_back_unstarted(run);
        self.harvest_run(run);
        if let Roll::Admission { tags, lease } = &mut run.roll {
            let running = run.monitor.outstanding().map(|offset| tags[offset].claims);
            self.admission.narrow(lease, running.unwrap_or_default());
        }
    }

    pub(super) fn recall_where(&mut self, picks: impl Fn(&Active<X, T, E>) -> bool) {
        for seat in 0..self.seats.len() {
            if self.seats[seat].as_ref().is_some_and(&picks) {
                self.visit(seat, Self::recall_run);
            }
        }
    }

    /// Recalls the run that has the item at `index`, or every run.
    pub(crate) fn recall(&mut self, index: Option<usize>) {
        self.recall_where(|run| index.is_none_or(|index| run.roll.lists(index, run.len)));
        self.react();
    }

    /// Recalls the wide run with the most items left, and returns whether there was one. Given the
    /// time, it spares the runs that look about to end.
    pub(crate) fn steal(&mut self, now: Option<Instant>) -> bool {
        let left = |seat: usize| {
            let run = self.seats[seat].as_ref().filter(|run| run.wide)?;
            let left = run.monitor.unstarted();
            now.is_none_or(|now| !run.ends_soon(left, now)).then_some(left)
        };
        let fattest = (0..self.seats.len()).filter_map(|seat| Some((left(seat)?, seat))).max();
        fattest.inspect(|&(_, seat)| self.visit(seat, Self::recall_run));
        self.react();
        fattest.is_some()
    }

    /// Settles what the runs under way have finished.
    pub(crate) fn harvest(&mut self) {
        (0..self.seats.len()).for_each(|seat| self.visit(seat, Self::harvest_run));
        self.react();
    }

    /// Reports the attempts that are past their cutoff, and notes when to look again.
    pub(super) fn cut_off_overdue(&mut self, now: Instant) {
        self.next_expiry = None;
        for seat in 0..self.seats.len() {
            self.visit(seat, |board, run| {
                let next = board.cut_off_if_overdue(run, now);
                board.next_expiry = earliest(board.next_expiry, next);
            });
        }
    }

    fn cut_off_if_overdue(&mut self, run: &mut Active<X, T, E>, now: Instant) -> Option<Instant> {
        let (born, timing) = (self.born, self.timing);
        let expiry =
            |run: &Active<X, T, E>| timing.expiry(born + Duration::from_nanos(run.monitor.note()));
        if Some(now) >= expiry(run) {
            // Pins the current item down. The note may be newer afterwards, so it is read again.
            self.recall_run(run);
        }
        let (tag, expiry) = (run.roll.tag(run.monitor.outstanding()?), expiry(run)?);
        let cutoff =
            if now < expiry { expiry } else { timing.cutoff(Some(expiry), tag.attempts + 1)? };
        if now < cutoff {
            return Some(cutoff);
        }
        run.cut_off = true;
        let failure = Stop::TimedOut.failure(tag.index, tag.attempts + 1);
        self.settle(tag.index, vec![Err(failure)], Duration::ZERO);
        self.follow_up([(tag, false)]);
        None
    }
}
