//! How much a limit lets start. There is no lock or clock here.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::adaptive::Adaptive;
use crate::primitive::sync::later;

/// When a cost fits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fits {
    Now,
    At(Instant),
    /// Once a running attempt has ended.
    OnRelease,
}

/// What attempts say about the service behind a limit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Feedback {
    pub(crate) successes: usize,
    /// The last one timed out, or failed with an error that is worth a retry.
    pub(crate) overloaded: bool,
    /// The last one was not the first of its job or item.
    pub(crate) is_retry: bool,
}

#[repr(C)]
pub(crate) struct Allowance {
    used: u128,
    running: usize,
    /// The most units that may be in use. A cost above it fits when nothing else is.
    total: u64,
    held_until: Option<Instant>,
    kind: Kind,
}

enum Kind {
    /// Attempts at once. With a total of one it is a queue.
    Count,
    /// The cost of the running attempts. It is never a queue.
    Budget,
    Adaptive(Box<Adaptive>),
    /// Units in any span of `per`. `starts` has the recent ones, oldest first.
    Rate {
        per: Duration,
        starts: VecDeque<(Instant, u64)>,
    },
}

impl Allowance {
    fn new(total: u64, kind: Kind) -> Self {
        Self { total, used: 0, running: 0, held_until: None, kind }
    }

    pub(crate) fn count(attempts: usize) -> Self {
        Self::new(attempts as u64, Kind::Count)
    }

    pub(crate) fn budget(total: u64) -> Self {
        Self::new(total, Kind::Budget)
    }

    pub(super) fn adaptive(max: usize) -> Self {
        Self::new(max as u64, Kind::Adaptive(Box::new(Adaptive::new(max))))
    }

    pub(super) fn rate(units: u32, per: Duration) -> Self {
        Self::new(units.into(), Kind::Rate { per, starts: VecDeque::new() })
    }

    pub(super) fn total(&self) -> u64 {
        self.total
    }

    /// The span of a rate limit.
    pub(super) fn span(&self) -> Option<Duration> {
        if let Kind::Rate { per, .. } = self.kind { Some(per) } else { None }
    }

    pub(super) fn is_queue(&self) -> bool {
        matches!(self.kind, Kind::Count) && self.total == 1
    }

    pub(super) fn is_adaptive(&self) -> bool {
        matches!(self.kind, Kind::Adaptive(_))
    }

    /// Whether the answers of [`fits`](Self::fits) depend on the time.
    pub(super) fn is_timed(&self) -> bool {
        self.held_until.is_some() || self.span().is_some()
    }

    /// Whether an attempt that ends could hand its place to another, without anybody being wronged.
    pub(super) fn is_renewable(&self) -> bool {
        let within = self.running <= 1 || self.used <= self.total.into();
        within && !self.is_timed() && !self.is_queue()
    }

    pub(super) fn set(&mut self, total: u64, span: Option<Duration>) {
        self.total = total;
        match (&mut self.kind, span) {
            (Kind::Adaptive(policy), _) => {
                policy.set_max(total as usize);
                self.total = policy.limit() as u64;
            }
            (Kind::Rate { per, .. }, Some(span)) => *per = span,
            _ => {}
        }
    }

    pub(super) fn hold_until(&mut self, until: Instant) {
        self.held_until = self.held_until.max(Some(until));
    }

    pub(super) fn held_until(&self) -> Option<Instant> {
        self.held_until
    }

    /// Until when a new limit would differ from this one, if that is unused.
    pub(super) fn remembers_until(&self) -> Option<Instant> {
        let Kind::Rate { per, starts } = &self.kind else { return self.held_until };
        self.held_until.max(starts.back().map(|&(start, _)| later(start, *per)))
    }

    /// Forgets the hold and the starts that no longer count.
    pub(super) fn advance(&mut self, now: Instant) {
        self.held_until.take_if(|until| *until <= now);
        if let Kind::Rate { per, starts } = &mut self.kind {
            while let Some(&(_, cost)) = starts.front().filter(|first| later(first.0, *per) <= now)
            {
                self.used -= u128::from(cost);
                starts.pop_front();
            }
        }
    }

    pub(super) fn fits(&self, cost: u64) -> Fits {
        let excess = (self.used + u128::from(cost)).saturating_sub(self.total.into());
        let fits = match &self.kind {
            Kind::Rate { per, starts } if excess > 0 && self.used > 0 => {
                let mut freed = 0;
                let enough = starts.iter().find(|&&(_, cost)| {
                    freed += u128::from(cost);
                    freed >= excess.min(self.used)
                });
                enough.map_or(Fits::Now, |&(start, _)| Fits::At(later(start, *per)))
            }
            _ if excess > 0 && self.running > 0 => Fits::OnRelease,
            _ => Fits::Now,
        };
        match (self.held_until, fits) {
            (Some(until), Fits::At(at)) => Fits::At(until.max(at)),
            (Some(until), _) => Fits::At(until),
            (None, fits) => fits,
        }
    }

    /// Books a start. Returns what [`release`](Self::release) needs, unless there is no release.
    pub(super) fn take(&mut self, cost: u64, now: impl FnOnce() -> Instant) -> Option<u64> {
        self.used += u128::from(cost);
        if let Kind::Rate { starts, .. } = &mut self.kind {
            starts.extend((cost > 0).then(|| (now(), cost)));
            return None;
        }
        self.running += 1;
        Some(if let Kind::Adaptive(policy) = &mut self.kind { policy.start() } else { 0 })
    }

    /// Returns for how long nothing should start. `failing_since` is kept for the work's next attempt.
    pub(super) fn release(
        &mut self,
        cost: u64,
        number: u64,
        news: Feedback,
        failing_since: &Cell<u64>,
    ) -> Option<Duration> {
        self.used -= u128::from(cost);
        self.running -= 1;
        let Kind::Adaptive(policy) = &mut self.kind else { return None };
        policy.succeeded(number, news.successes);
        if news.overloaded && !news.is_retry {
            failing_since.set(policy.next_number());
        }
        let pause = news.overloaded.then(|| policy.failed(number, failing_since.get())).flatten();
        self.total = policy.limit() as u64;
        pause
    }
}
