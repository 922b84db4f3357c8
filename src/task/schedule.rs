//! When a single job with options may start, and when it is out of time.

use std::sync::Arc;
use std::time::Instant;

use crate::attempt::context::JobContext;
use crate::attempt::terms::{Contact, Terms};
use crate::primitive::roster::Place;
use crate::primitive::sync::{earliest, now};
use crate::primitive::timers::Alarm;
use crate::primitive::token::{CancelGuard, CancelToken};
use crate::runtime::rate::{Refusal, Turnstile};
use crate::runtime::shared::Errand;
use crate::value::{Priority, Stop};

/// Dropping it frees everything that the job had registered.
pub(super) struct Schedule {
    pub(super) contact: Contact,
    pub(super) terms: Terms,
    /// What the running attempt watches. It is fired with no lock held, so it trails `cancelled`.
    pub(super) stop: CancelToken,
    pub(super) cancelled: bool,
    /// The end of a backoff, or of a wait for the rate limit.
    not_before: Option<Instant>,
    /// When the running attempt is reported as timed out.
    cutoff: Option<Instant>,
    turnstile: Option<Turnstile>,
    alarm: Option<Alarm>,
    place: Place,
    _links: Vec<CancelGuard>,
}

impl Schedule {
    pub(super) fn new(contact: Contact, mut terms: Terms, links: Vec<CancelGuard>) -> Self {
        let mut schedule = Self {
            place: contact.pool.census.enrol(contact.work(), None),
            turnstile: terms.rate.take().map(|limit| Turnstile::new(limit, terms.priority)),
            contact,
            terms,
            stop: CancelToken::new(),
            cancelled: false,
            not_before: None,
            cutoff: None,
            alarm: None,
            _links: links,
        };
        schedule.wait_until(None);
        schedule
    }

    /// The priority of the job's next ticket.
    pub(super) fn urgency(&self) -> Priority {
        self.turnstile.as_ref().map_or(self.terms.priority, |t| t.urgency(&self.contact.pool))
    }

    pub(super) fn is_due(&self) -> bool {
        self.not_before.is_none()
    }

    /// The context for `attempt` if it starts now, or `None` if the job goes on waiting.
    pub(super) fn admit(
        &mut self,
        attempt: u32,
        errand: Errand,
    ) -> Result<Option<JobContext>, Stop> {
        let now = now();
        if let Some(stop) = self.terms.stop(now) {
            return Err(stop);
        }
        if !self.is_due() {
            return Ok(None);
        }
        let contact = &self.contact;
        match self.turnstile.as_mut().map(|t| t.pass(&contact.pool, errand, || contact.work())) {
            None | Some(Ok(())) => {}
            Some(Err(Refusal::Behind)) => return Ok(None),
            Some(Err(Refusal::Until(at))) => {
                self.wait_until(Some(at));
                return Ok(None);
            }
        }
        let mut ctx = JobContext::new(Arc::clone(&contact.pool), &self.terms, self.stop.clone());
        ctx.begin(attempt, now);
        self.cutoff = self.terms.timing.cutoff(self.terms.timing.expiry(now), attempt);
        contact.set_alarm(&mut self.alarm, self.cutoff);
        Ok(Some(ctx))
    }

    /// Makes the job wait, with an alarm for the end of the wait or for the deadline.
    pub(super) fn wait_until(&mut self, at: Option<Instant>) {
        self.not_before = at;
        self.contact.set_alarm(&mut self.alarm, earliest(at, self.terms.timing.deadline));
    }

    /// Ends the wait if its time has come, and returns whether it has.
    pub(super) fn ripen(&mut self, now: Instant) -> bool {
        let ripe = self.not_before.is_some_and(|at| now >= at);
        if ripe {
            self.wait_until(None);
        }
        ripe
    }

    pub(super) fn is_cut_off(&self, now: Instant) -> bool {
        self.cutoff.is_some_and(|cutoff| now >= cutoff)
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        if let Some(turnstile) = &mut self.turnstile {
            turnstile.leave(&self.contact.pool);
        }
        self.contact.pool.census.strike(self.place);
    }
}
