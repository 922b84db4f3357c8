//! Rate limits: a sliding window of starts, and the lines that wait for it.
//!
//! Waiting work forms one line for each pool, so a busy or paused pool holds up no other. Only the
//! first in a line sets an alarm; whoever leaves the front invites the next. So a free start wakes
//! one job, however many wait.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::current::PoolId;
use super::shared::{Errand, Shared, Work};
use crate::primitive::roster::{Place, Roster};
use crate::primitive::sync::{Mutex, later, now};
use crate::value::{Priority, Turns, require_positive};

/// At most so many starts in any span of time. Clones share the allowance.
///
/// It is a sliding window: each attempt starts as early as it can, across all the jobs, batches
/// and pools that were given the limit. Nothing is saved up while idle, and work that waits for
/// it holds no worker.
///
/// ```
/// use workcrew::{Pool, RateLimit};
///
/// let (pool, api) = (Pool::new(4), RateLimit::per_second(50));
/// let login = pool.job(|_| "token").rate(&api).submit();
/// let pages = pool.batch(1..=3, |page, _| page).rate(&api).all()?;
/// assert_eq!((login.join()?, pages), ("token", vec![1, 2, 3]));
/// # Ok::<(), workcrew::Failure>(())
/// ```
#[derive(Clone)]
#[doc(alias = "throttle")]
pub struct RateLimit(Arc<Mutex<Limit>>);

struct Limit {
    window: Window,
    lines: Vec<Line>,
}

impl RateLimit {
    /// At most `starts` attempts begin in any span of `per`. A zero span limits nothing.
    ///
    /// ```
    /// let hundred_a_minute = workcrew::RateLimit::new(100, std::time::Duration::from_secs(60));
    /// ```
    ///
    /// # Panics
    ///
    /// If `starts` is zero.
    #[track_caller]
    pub fn new(starts: u32, per: Duration) -> Self {
        require_positive("rate: starts", starts as usize);
        Self(Arc::new(Mutex::new(Limit { window: Window::new(starts, per), lines: Vec::new() })))
    }

    /// At most `starts` attempts begin in any second.
    ///
    /// ```
    /// let limit = workcrew::RateLimit::per_second(50);
    /// ```
    ///
    /// # Panics
    ///
    /// If `starts` is zero.
    #[track_caller]
    pub fn per_second(starts: u32) -> Self {
        Self::new(starts, Duration::from_secs(1))
    }

    /// Uses up one start, if there is one and nothing in `pool` is in line for it.
    pub(crate) fn try_start(&self, pool: &Shared) -> bool {
        let mut limit = self.0.lock();
        limit.lines.iter().all(|line| line.pool != pool.id())
            && limit.window.try_start(now()).is_ok()
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Window { starts, per, .. } = self.0.lock().window;
        f.debug_struct("RateLimit").field("starts", &starts).field("per", &per).finish()
    }
}

impl std::panic::UnwindSafe for RateLimit {}
impl std::panic::RefUnwindSafe for RateLimit {}

/// The arithmetic of a limit, with no lock or clock.
pub(crate) struct Window {
    starts: u32,
    per: Duration,
    /// When each recent start stops counting, oldest first.
    expiries: VecDeque<Instant>,
}

impl Window {
    pub(crate) fn new(starts: u32, per: Duration) -> Self {
        Self { starts, per, expiries: VecDeque::new() }
    }

    /// Records a start, or says when the next one is possible.
    pub(crate) fn try_start(&mut self, now: Instant) -> Result<(), Instant> {
        while self.expiries.front().is_some_and(|&expiry| expiry <= now) {
            self.expiries.pop_front();
        }
        if self.expiries.len() >= self.starts as usize {
            return Err(self.expiries[0]);
        }
        self.expiries.push_back(later(now, self.per));
        Ok(())
    }
}

/// The work of one pool that waits for a limit.
struct Line {
    pool: PoolId,
    waiting: [Roster<Arc<dyn Work>>; 3],
    turns: Turns,
}

/// A place in a [`Line`].
type Spot = (Priority, Place);

impl Line {
    fn occupied(&self) -> [bool; 3] {
        self.waiting.each_ref().map(|roster| !roster.is_empty())
    }

    /// The front holds up all behind it, so its ticket has the priority of the highest of them.
    fn urgency(&self) -> Priority {
        let is_waiting = |&priority: &Priority| self.occupied()[priority as usize];
        Priority::ASCENDING.into_iter().rfind(is_waiting).unwrap_or_default()
    }

    fn front(&self) -> Option<(Spot, &Arc<dyn Work>)> {
        let priority = self.turns.next(self.occupied())?;
        self.waiting[priority as usize].first().map(|(place, work)| ((priority, place), work))
    }
}

/// Why an attempt may not start yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// Ask again at this time.
    Until(Instant),
    /// Others are ahead. The work gets a ticket when its turn comes.
    Behind,
}

impl Refusal {
    pub(crate) fn until(self) -> Option<Instant> {
        match self {
            Self::Until(at) => Some(at),
            Self::Behind => None,
        }
    }
}

/// The access of one job or batch to a limit.
pub(crate) struct Turnstile {
    limit: RateLimit,
    priority: Priority,
    place: Option<Place>,
}

impl Turnstile {
    pub(crate) fn new(limit: RateLimit, priority: Priority) -> Self {
        Self { limit, priority, place: None }
    }

    /// Uses up one start, or puts `work` in line. A nested errand skips the line: those ahead may
    /// need the very worker that it is on.
    pub(crate) fn pass(
        &mut self,
        pool: &Shared,
        errand: Errand,
        work: impl FnOnce() -> Arc<dyn Work>,
    ) -> Result<(), Refusal> {
        let mut limit = self.limit.0.lock();
        let Limit { window, lines } = &mut *limit;
        let mut attempt = || window.try_start(now()).map_err(Refusal::Until);
        let (line, verdict) = match lines.iter().position(|line| line.pool == pool.id()) {
            Some(index) => (&mut lines[index], None),
            None => {
                let Err(refusal) = attempt() else { return Ok(()) };
                let (waiting, turns) = Default::default();
                lines.push(Line { pool: pool.id(), waiting, turns });
                (lines.last_mut().expect("just pushed"), Some(Err(refusal)))
            }
        };
        let roster = &mut line.waiting[self.priority as usize];
        let place = *self.place.get_or_insert_with(|| roster.insert(work()));
        let first = line.front().is_some_and(|(front, _)| front == (self.priority, place));
        let may_ask = first || errand == Errand::Nested;
        verdict.unwrap_or_else(|| if may_ask { attempt() } else { Err(Refusal::Behind) })?;
        line.turns.record(self.priority, line.occupied());
        drop(limit);
        self.step_out(pool, true);
        Ok(())
    }

    /// The priority of the work's next ticket.
    pub(crate) fn urgency(&self, pool: &Shared) -> Priority {
        let Some(place) = self.place else { return self.priority };
        let limit = self.limit.0.lock();
        let line = limit.lines.iter().find(|line| line.pool == pool.id());
        let leads = |line: &&Line| line.front().is_some_and(|(at, _)| at == (self.priority, place));
        line.filter(leads).map_or(self.priority, Line::urgency)
    }

    /// Leaves the line. Work must do so whenever it could not use its turn.
    pub(crate) fn leave(&mut self, pool: &Shared) {
        self.step_out(pool, false);
    }

    fn step_out(&mut self, pool: &Shared, started: bool) {
        let Some(place) = self.place.take() else { return };
        let mut limit = self.limit.0.lock();
        let index = limit.lines.iter().position(|line| line.pool == pool.id());
        let index = index.expect("a line lasts as long as a place in it");
        let line = &mut limit.lines[index];
        let before = line.front().map(|(front, _)| front);
        line.waiting[self.priority as usize].remove(place);
        match line.front() {
            None => drop(limit.lines.swap_remove(index)),
            // A start has moved the turns on, so it may have changed the front already.
            Some((front, work)) if started || Some(front) != before => {
                pool.dispatch(line.urgency(), Arc::clone(work));
            }
            Some(_) => {}
        }
    }
}
