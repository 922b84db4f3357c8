//! The one allocation that holds a single job's closure, state and result.
//!
//! # Invariants
//!
//! 1. Whoever takes the body out of the cell, to run it or to cancel it, either puts it back for a
//!    retry or calls `conclude`. So a job concludes once, however many tickets it has.
//! 2. The first outcome that reaches `settle` stands. Only a timeout comes before `conclude`.
//! 3. After `conclude` the cell holds no user value, apart from an outcome that its `Task` owns.
//!    The scope and the pool are told only once every call with one as an argument has returned.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use super::schedule::Schedule;
use crate::attempt::context::JobContext;
use crate::attempt::terms::{Contact, Rules, Terms};
use crate::attempt::trace::Origin;
use crate::attempt::verdict::{Verdict, run_attempt, run_plain};
use crate::primitive::sync::{
    Acquire, AtomicBool, Condvar, Mutex, MutexGuard, Release, is_past, now, sleep, spin_until,
};
use crate::primitive::unwind::discard;
use crate::runtime::latch::{Latch, Member};
use crate::runtime::shared::{Errand, Shared, Work};
use crate::value::{Counts, Outcome, Priority, Stop};

/// Everything of a job that may borrow. The function pointers say how to call the closure.
pub(crate) enum Body<'a, F, T, E> {
    Plain(F, fn(F) -> Result<T, E>, Origin),
    Planned(F, CallWithContext<F, T, E>, Box<Rules<'a, F, E>>),
}

impl<T, F: FnOnce() -> T> Body<'_, F, T, Infallible> {
    #[inline]
    pub(crate) fn plain(job: F) -> Self {
        Self::Plain(job, |job| Ok(job()), Origin::current())
    }
}

pub(crate) type CallWithContext<F, T, E> = fn(F, &JobContext) -> Result<T, E>;

pub(crate) struct Cell<'a, F, T, E> {
    /// Written under the lock; read without it by a waiter that spins.
    settled: AtomicBool,
    changed: Condvar,
    scope: Option<Arc<Latch>>,
    state: Mutex<State<'a, F, T, E>>,
}

struct State<'a, F, T, E> {
    body: Option<Body<'a, F, T, E>>,
    /// Present for a planned body, from launch until the job concludes.
    schedule: Option<Box<Schedule>>,
    outcome: Option<Outcome<T, E>>,
    attempts: u32,
    has_handle: bool,
}

type Guard<'g, 'a, F, T, E> = MutexGuard<'g, State<'a, F, T, E>>;

/// The job has concluded, and the receiver must say so (invariant 3).
#[must_use]
struct Concluded;

/// A cell, as its `Task` sees it.
pub(crate) trait Joinable<T, E>: Work {
    /// Returns whether the job has settled. On a worker, it runs the job.
    fn wait(&self, pool: &Shared, deadline: Option<Instant>) -> bool;

    fn take_outcome(&self) -> Option<Outcome<T, E>>;

    /// Gives up the outcome, present or future.
    fn detach(&self);
}

impl<'a, F: Send, T: Send, E: Send> Cell<'a, F, T, E> {
    /// The caller has entered the pool's room, and must [`launch`](Self::launch) the cell.
    #[inline]
    pub(crate) fn new(body: Body<'a, F, T, E>, scope: Option<&Arc<Latch>>) -> Self {
        let state = State {
            body: Some(body),
            schedule: None,
            outcome: None,
            attempts: 0,
            has_handle: true,
        };
        Self {
            settled: AtomicBool::new(false),
            changed: Condvar::new(),
            scope: scope.inspect(|scope| scope.enter(Member::Job)).cloned(),
            state: Mutex::new(state),
        }
    }

    /// Queues the job. A planned body comes with `terms`.
    #[inline]
    pub(crate) fn launch(
        self: Arc<Self>,
        pool: &Arc<Shared>,
        terms: Option<Terms>,
        as_work: impl FnOnce(Arc<Self>) -> Arc<dyn Work>,
    ) {
        if terms.is_none() && self.scope.is_none() {
            return pool.dispatch(Priority::Normal, as_work(self));
        }
        let work = as_work(Arc::clone(&self));
        let priority = terms.as_ref().map_or(Priority::Normal, |terms| terms.priority);
        if let Some(terms) = terms {
            let contact = Contact::new(Arc::clone(pool), &work);
            let links = Terms::link(&terms.tokens, &contact);
            let mut state = self.state.lock();
            if state.body.is_none() {
                return; // A token has fired.
            }
            state.schedule = Some(Box::new(Schedule::new(contact, terms, links)));
        }
        self.enqueue(pool, priority, work);
    }

    #[inline]
    fn enqueue(&self, pool: &Shared, priority: Priority, work: Arc<dyn Work>) {
        if let Some(scope) = &self.scope {
            scope.offer(Member::Job, &work);
        }
        pool.dispatch(priority, work);
    }

    /// Queues a waiting job again if its time has come.
    fn requeue_if_ripe(&self, pool: &Shared, schedule: &mut Schedule, now: Instant) {
        if schedule.ripen(now) {
            self.enqueue(pool, schedule.urgency(), schedule.contact.work());
            self.changed.notify_all(); // A worker that waits for this job has to run it.
        }
    }

    fn back_off(
        &self,
        pool: &Shared,
        body: Body<'a, F, T, E>,
        until: Instant,
    ) -> Option<Concluded> {
        let mut state = self.state.lock();
        state.body = Some(body);
        let schedule = state.schedule.as_mut().expect("only a planned job is retried");
        if schedule.cancelled || self.has_ended() {
            return Some(self.withdraw(pool, state, Stop::Cancelled));
        }
        schedule.wait_until(Some(until));
        self.requeue_if_ripe(pool, schedule, now());
        None
    }

    /// Ends a job that is waiting.
    fn withdraw(&self, pool: &Shared, mut state: Guard<'_, 'a, F, T, E>, stop: Stop) -> Concluded {
        let (body, attempts) = (state.body.take(), state.attempts);
        state.schedule = None;
        drop(state);
        if attempts == 0 {
            pool.job_left_queue();
        }
        let failure = stop.failure(0, attempts);
        if let Some(Body::Planned(.., rules)) = &body {
            rules.origin.failed(0, attempts, failure.cause());
        }
        pool.id().as_guest(|| discard(body));
        self.conclude(pool, Err(failure))
    }

    #[inline]
    fn conclude(&self, pool: &Shared, outcome: Outcome<T, E>) -> Concluded {
        let mut state = self.state.lock();
        state.schedule = None;
        if let Some(unwanted) = self.settle(pool, state, outcome) {
            Latch::dispose(self.scope.as_deref(), unwanted);
        }
        Concluded
    }

    /// `errand` is the one on which a worker has run the job, if any has.
    #[inline]
    fn announce(&self, pool: &Shared, _: Concluded, errand: Option<Errand>) {
        pool.job_ended(self.scope.as_deref());
        if errand != Some(Errand::Ticket) {
            pool.tell_watchers();
        }
    }

    /// Invariant 2. Hands back an outcome that is late, or that has no `Task` to go to.
    #[inline]
    fn settle(
        &self,
        pool: &Shared,
        mut state: Guard<'_, 'a, F, T, E>,
        outcome: Outcome<T, E>,
    ) -> Option<Outcome<T, E>> {
        let mut outcome = Some(outcome);
        if !self.has_ended() {
            pool.count(Counts::of(outcome.as_slice()));
            if state.has_handle {
                state.outcome = outcome.take();
            }
            self.settled.store(true, Release);
            drop(state);
            self.changed.notify_all();
        }
        outcome
    }

    /// Runs the next attempt, if it may start.
    #[inline]
    fn attempt(&self, pool: &Shared, errand: Errand) -> Option<Concluded> {
        let mut state = self.state.lock();
        state.body.as_ref()?;
        let attempt = state.attempts + 1;
        let ctx = match state.schedule.as_mut().map(|schedule| schedule.admit(attempt, errand)) {
            None => None,
            Some(Ok(ctx)) => Some(ctx?),
            Some(Err(stop)) => return Some(self.withdraw(pool, state, stop)),
        };
        state.attempts = attempt;
        let body = state.body.take();
        drop(state);
        if attempt == 1 {
            pool.job_left_queue();
        }
        let outcome = match (body, ctx) {
            (Some(Body::Plain(job, call, origin)), _) => {
                let outcome = pool.running(|| run_plain(&origin, || call(job)));
                discard(origin);
                outcome
            }
            (Some(Body::Planned(job, call, rules)), Some(mut ctx)) => {
                match pool.running(|| run_attempt(&rules, rules.clone, &mut ctx, job, call)) {
                    Verdict::Retry(job, at) => {
                        return self.back_off(pool, Body::Planned(job, call, rules), at);
                    }
                    Verdict::Settle(outcome) => {
                        discard(rules);
                        outcome
                    }
                }
            }
            _ => unreachable!("a planned body has a schedule"),
        };
        Some(self.conclude(pool, outcome))
    }
}

impl<F: Send, T: Send, E: Send> Work for Cell<'_, F, T, E> {
    fn run(&self, pool: &Shared, errand: Errand) {
        if let Some(concluded) = self.attempt(pool, errand) {
            self.announce(pool, concluded, Some(errand));
        }
    }

    fn cancel(&self, pool: &Shared) -> bool {
        let mut state = self.state.lock();
        if state.body.is_some() {
            self.announce(pool, self.withdraw(pool, state, Stop::Cancelled), None);
        } else if let Some(schedule) = &mut state.schedule {
            schedule.cancelled = true;
            let stop = schedule.stop.clone();
            drop(state);
            stop.cancel();
        }
        true
    }

    fn tick(&self, pool: &Shared) {
        let mut state = self.state.lock();
        let (now, running, attempts) = (now(), state.body.is_none(), state.attempts);
        let Some(schedule) = &mut state.schedule else { return };
        if running {
            if schedule.is_cut_off(now) {
                self.settle(pool, state, Err(Stop::TimedOut.failure(0, attempts)));
            }
        } else if let Some(stop) = schedule.terms.stop(now) {
            self.announce(pool, self.withdraw(pool, state, stop), None);
        } else {
            self.requeue_if_ripe(pool, schedule, now);
        }
    }

    #[inline]
    fn has_ended(&self) -> bool {
        self.settled.load(Acquire)
    }

    fn backlog(&self) -> usize {
        let state = self.state.lock();
        usize::from(state.body.is_some() && state.attempts > 0)
    }
}

impl<F: Send, T: Send, E: Send> Joinable<T, E> for Cell<'_, F, T, E> {
    fn wait(&self, pool: &Shared, deadline: Option<Instant>) -> bool {
        while !self.has_ended() && !is_past(deadline) {
            let nested = pool.id().worker().is_some();
            if nested {
                self.run(pool, Errand::Nested);
            }
            if !spin_until(|| self.has_ended()) {
                let mut state = self.state.lock();
                let due =
                    state.body.is_some() && state.schedule.as_ref().is_none_or(|s| s.is_due());
                if !(self.has_ended() || nested && due) {
                    sleep(&self.changed, &mut state, deadline);
                }
            }
        }
        self.has_ended()
    }

    fn take_outcome(&self) -> Option<Outcome<T, E>> {
        let mut state = self.state.lock();
        state.has_handle = false;
        state.outcome.take()
    }

    fn detach(&self) {
        if let Some(outcome) = self.take_outcome() {
            Latch::dispose(self.scope.as_deref(), outcome);
        }
    }
}
