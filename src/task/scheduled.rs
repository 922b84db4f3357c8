//! A single job with options: it may wait for a time or a limit, be retried, or repeat.
//!
//! # Invariants
//!
//! 1. Whoever takes the body out of the state either puts it back to wait, or ends the job.
//! 2. A job that waits has a place in the pool's queue, unless it is periodic and between its runs.
//! 3. Ending drops the body, the ticket and the last error before the scope's membership.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::promise::{Joinable, Promise, joinable_methods};
use crate::attempt::context::JobContext;
use crate::attempt::options::{Hooks, Options, Settings};
use crate::attempt::trace::Subject;
use crate::attempt::verdict::{self, LastError, Ruling, Verdict};
use crate::limit::shared::Wakeups;
use crate::limit::ticket::{LineId, Owner, Ticket, serials};
use crate::primitive::sync::{Mutex, MutexGuard, is_past, later, now};
use crate::primitive::token::{CancelGuard, CancelToken};
use crate::primitive::unwind::{catch, discard};
use crate::runtime::registry::Activity;
use crate::runtime::scope::{Member, ScopeState};
use crate::runtime::shared::{Job, Occupation, Shared};
use crate::runtime::timers::{Action, Timer};
use crate::runtime::work::{Help, Node, PoolId, Ran, Reason, Signal, Signaller, Work, address};
use crate::value::{Cause, Counts, Outcome, Stop};

pub(crate) type Call<F, T, E> = fn(F, &JobContext) -> Result<T, E>;

/// When a job first starts.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    After(Duration),
    /// And again after each success, for which the hooks must be able to clone the closure.
    Every(Duration),
}

pub(crate) struct ScheduledJob<'a, F, T, E> {
    promise: Promise<(), T, E>,
    me: Weak<dyn Work>,
    options: Options,
    call: Call<F, T, E>,
    /// `None` once the job has ended.
    state: Mutex<Option<Box<State<'a, F, E>>>>,
}

struct State<'a, F, E> {
    /// `None` while an attempt runs.
    body: Option<(F, Hooks<'a, F, E>)>,
    is_queued: bool,
    attempts: u32,
    /// The period, and the time of the next or the current run.
    schedule: Option<(Duration, Instant)>,
    /// Whether a periodic job is between its runs (invariant 2).
    is_dormant: bool,
    /// Whether a worker has waited for this very job.
    is_awaited: bool,
    /// What the running attempt watches. It is fired with no lock held, so it trails `cancelled`.
    stop: CancelToken,
    cancelled: bool,
    /// For the deadline, or for the cutoff of the running attempt.
    timer: Option<Timer>,
    registry_key: usize,
    links: Vec<CancelGuard>,
    ticket: Ticket<'static>,
    last_error: LastError<E>,
    member: Option<Member>,
}

type Guard<'g, 'a, F, E> = MutexGuard<'g, Option<Box<State<'a, F, E>>>>;

impl<'a, F: Send, T: Send, E: Send> ScheduledJob<'a, F, T, E> {
    /// `me` must refer to the result, which the caller must then [`launch`](Self::launch).
    pub(crate) fn new(
        pool: &Arc<Shared>,
        scope: Option<&Arc<ScopeState>>,
        me: Weak<dyn Work>,
        (job, call): (F, Call<F, T, E>),
        Settings { options, hooks, ticket }: Settings<'a, F, E>,
    ) -> Self {
        let state = State {
            body: Some((job, hooks)),
            is_queued: false,
            attempts: 0,
            schedule: None,
            is_dormant: false,
            is_awaited: false,
            stop: CancelToken::new(),
            cancelled: false,
            timer: None,
            registry_key: 0,
            links: Vec::new(),
            ticket,
            last_error: LastError::default(),
            member: scope.map(Member::of),
        };
        let state = Mutex::new(Some(Box::new(state)));
        Self { promise: Promise::new(pool, scope, ()), me, options, call, state }
    }

    fn pool(&self) -> &Arc<Shared> {
        &self.promise.pool
    }

    /// Unless the job is periodic, the caller has taken a place in the queue for it.
    pub(crate) fn launch(&self, start: Start) {
        let (Start::After(delay) | Start::Every(delay)) = start;
        let first = (!delay.is_zero()).then(|| later(now(), delay));
        let mut guard = self.state.lock();
        let state = guard.as_mut().expect("nothing can reach the job yet");
        state.registry_key = self.pool().registry.insert(self.work(), Activity::Dormant);
        state.is_dormant = matches!(start, Start::Every(_));
        state.schedule = first.filter(|_| state.is_dormant).map(|first| (delay, first));
        state.cancelled = state.is_dormant && self.pool().registry.is_closing();
        self.wait(guard, first);
        if !self.options.tokens.is_empty() {
            let links = self.options.link(&self.me);
            self.state
                .lock()
                .iter_mut()
                .zip([links])
                .for_each(|(state, links)| state.links = links);
        }
    }

    fn work(&self) -> Arc<dyn Work> {
        self.me.upgrade().expect("work that is asking for itself is alive")
    }

    fn with_owner<R>(&self, is_awaited: bool, f: impl FnOnce(&Owner<'_>) -> R) -> R {
        // A job waits in line with those that would get a worker whenever it would.
        let line = match self.promise.scope.as_ref().filter(|scope| scope.is_nested()) {
            _ if is_awaited => LineId { owner: address(self), is_nested: true },
            Some(scope) => LineId { owner: address(&**scope), is_nested: true },
            None => LineId { owner: Arc::as_ptr(self.pool()).addr(), is_nested: false },
        };
        let wake = || Signaller(self.me.clone(), Signal::Wake(0));
        f(&Owner { line, timers: &self.pool().timers, wake: &wake })
    }

    fn set_timer(&self, state: &mut State<'a, F, E>, at: Option<Instant>) {
        if state.timer.as_ref().map(Timer::at) != at {
            let tick = || Action::Signal(Signaller(self.me.clone(), Signal::Tick));
            state.timer = at.map(|at| self.pool().timers.set(at, tick()));
        }
    }

    /// Why a job that waits must end.
    fn stop(&self, state: &State<'a, F, E>) -> Option<Stop> {
        let scope_failed = self.promise.scope.as_ref().is_some_and(|scope| scope.is_cancelled());
        if state.cancelled || scope_failed { Some(Stop::Cancelled) } else { self.options.stop() }
    }

    /// Makes the job wait for a worker, but first until `at`.
    fn wait(&self, mut guard: Guard<'_, 'a, F, E>, at: Option<Instant>) {
        let state = guard.as_mut().expect("the job has not ended");
        if let Some(stop) = self.stop(state) {
            return self.withdraw(guard, stop);
        }
        self.set_timer(state, self.options.timing.deadline);
        if !at.is_some_and(|at| self.with_owner(false, |owner| state.ticket.wait_until(at, owner)))
        {
            self.enqueue(guard, false);
        }
    }

    /// Queues a job whose time has come, or that a limit has woken.
    fn enqueue(&self, mut guard: Guard<'_, 'a, F, E>, was_parked: bool) {
        let state = guard.as_mut().expect("the job has not ended");
        let (queue, priority, work) = (&self.pool().queue, self.options.priority, self.work());
        if std::mem::take(&mut state.is_dormant) {
            self.pool().registry.capacity(priority).force_enter();
        }
        if state.ticket.has_limits() && !was_parked {
            let serial = serials(1);
            self.with_owner(state.is_awaited, |owner| {
                state.ticket.make_ready(serial, serial, owner)
            });
        }
        state.is_queued = true;
        self.promise.scope.iter().for_each(|scope| scope.job_is_ready(&work));
        // A periodic job keeps to its schedule, however long the queue is.
        if was_parked || state.schedule.is_some() {
            queue.push_woken_job(priority, Job::Shared(work));
        } else {
            queue.push_job(priority, Job::Shared(work));
        }
        drop(guard);
        self.promise.notify();
    }

    /// Ends a job that is waiting.
    fn withdraw(&self, mut guard: Guard<'_, 'a, F, E>, stop: Stop) {
        let mut state = guard.take().expect("the job has not ended");
        drop(guard);
        if state.is_dormant {
            self.pool().registry.capacity(self.options.priority).force_enter();
        }
        self.pool().job_left_queue(self.options.priority);
        let failure = state.last_error.failure(0, state.attempts, stop.cause());
        if let Some((_, hooks)) = &state.body {
            let subject = Subject { index: 0, attempt: state.attempts, name: None };
            hooks.origin.failed(subject, failure.cause());
        }
        drop(self.end(*state, Err(failure)));
    }

    /// Invariant 3. The membership is returned, so that it is dropped in no call that has a user's
    /// value as an argument.
    #[must_use]
    fn end(&self, state: State<'a, F, E>, outcome: Outcome<T, E>) -> Option<Member> {
        let State { body, ticket, last_error, timer, links, registry_key, member, .. } = state;
        self.pool().occupied(Occupation::Callback, || {
            body.into_iter().for_each(|(job, hooks)| (discard(job), discard(hooks)).0);
            drop((ticket, last_error, timer, links));
        });
        self.pool().unregister(registry_key);
        self.promise.settle(&mut Some(outcome), true, || self.pool().job_ended());
        self.pool().tell_watchers();
        member
    }

    /// Runs the next attempt. `guard` has taken its limits.
    fn attempt(&self, mut guard: Guard<'_, 'a, F, E>, wakeups: Wakeups) {
        let state = guard.as_mut().expect("the job has not ended");
        let (job, hooks) = state.body.take().expect("the job was waiting");
        state.attempts += 1;
        let (timing, start) = (&self.options.timing, now());
        let mut ctx = JobContext::new(Arc::clone(self.pool()), &self.options, state.stop.clone());
        ctx.begin(state.attempts, start);
        self.set_timer(state, timing.cutoff(timing.expiry(start), state.attempts));
        self.pool().count(Counts { retries: usize::from(state.attempts > 1), ..Counts::default() });
        let repeat = hooks.clone.filter(|_| state.schedule.is_some());
        let is_adaptive = state.ticket.is_adaptive();
        drop(guard);
        drop(wakeups);
        self.pool().job_left_queue(self.options.priority);

        let next_run = repeat.map(|clone| clone(&job));
        let ruling = self.pool().occupied(Occupation::Job, || {
            let mut spare = None;
            let returned = catch(|| {
                spare = verdict::spare(&hooks, &ctx, &job);
                hooks.origin.enter(|| (self.call)(job, &ctx))
            });
            verdict::judge(&hooks, &mut ctx, (None, is_adaptive), spare, returned)
        });
        drop(self.conclude(ruling, next_run, hooks));
    }

    /// Returns a membership, as [`end`](Self::end) does.
    #[must_use]
    fn conclude(
        &self,
        ruling: Ruling<F, T, E>,
        next_run: Option<F>,
        hooks: Hooks<'a, F, E>,
    ) -> Option<Member> {
        let Ruling { verdict, error, overloaded } = ruling;
        let (mut wakeups, mut guard) = (Wakeups::default(), self.state.lock());
        let state = guard.as_mut().expect("a running job is ended only by its worker");
        let older_error = state.last_error.update(error);
        state.ticket.note_attempt(
            state.attempts,
            matches!(verdict, Verdict::Success(_)),
            overloaded,
        );
        state.ticket.release(matches!(verdict, Verdict::Retry(..)), &mut wakeups);
        let (job, at) = match (verdict, next_run) {
            (Verdict::Retry(job, at), _) => (job, at),
            (Verdict::Success(_), Some(job)) => (job, state.advance_schedule()),
            (verdict, next_run) => {
                let mut state = guard.take().expect("it was just used");
                drop((guard, wakeups, older_error));
                self.pool().occupied(Occupation::Callback, || discard((next_run, hooks)));
                let outcome = match verdict {
                    Verdict::Failure(cause) => {
                        Err(state.last_error.failure(0, state.attempts, cause))
                    }
                    Verdict::Success(value) => Ok(value),
                    Verdict::Retry(..) => unreachable!("it was matched above"),
                };
                return self.end(*state, outcome);
            }
        };
        // Once the lock is released the job may end, and its scope with it.
        let member = self.promise.scope.as_ref().map(Member::of);
        state.body = Some((job, hooks));
        state.cancelled |= self.promise.has_ended();
        if !state.is_dormant {
            self.pool().registry.capacity(self.options.priority).force_enter();
        }
        self.pool().job_ended();
        self.wait(guard, Some(at));
        drop((wakeups, older_error));
        self.pool().tell_watchers();
        member
    }

    /// Reports the running attempt as timed out.
    fn cut_off(&self, mut guard: Guard<'_, 'a, F, E>) {
        let Some(state) =
            guard.as_mut().filter(|state| is_past(state.timer.as_ref().map(Timer::at)))
        else {
            return;
        };
        let failure = state.last_error.failure(0, state.attempts, Cause::TimedOut);
        let member = self.promise.scope.as_ref().map(Member::of);
        (state.cancelled, state.timer) = (true, None);
        // The worker must not end the job between this decision and its report.
        let unwanted = self.promise.settle_early(Err(failure));
        drop(guard);
        self.promise.notify();
        discard(unwanted);
        drop(member);
    }
}

impl<F, E> State<'_, F, E> {
    /// Ends a periodic job's run, and returns the time of the next. Missed ones are skipped.
    fn advance_schedule(&mut self) -> Instant {
        let (period, run) = self.schedule.as_mut().expect("the job is periodic");
        let (now, nanos) = (now(), period.as_nanos());
        let into_period = Duration::from_nanos(((now - *run).as_nanos() % nanos) as u64);
        *run = later(now - into_period, *period);
        (self.is_dormant, self.attempts) = (true, 0);
        *run
    }
}

impl<F: Send, T: Send, E: Send> Work for ScheduledJob<'_, F, T, E> {
    fn pool_id(&self) -> PoolId {
        self.pool().id()
    }

    fn node(&self) -> &Node {
        self.promise.node()
    }

    fn scope_node(&self) -> Option<&Node> {
        self.promise.scope_node()
    }

    fn run(&self, reason: Reason) -> Ran {
        let (mut wakeups, mut guard) = (Wakeups::default(), self.state.lock());
        let Some(state) = guard.as_mut().filter(|state| state.body.is_some()) else {
            return Ran::Nothing;
        };
        let is_awaited = matches!(reason, Reason::Awaited(_));
        // Those ahead of it in its line might need this very worker, so it moves to its own.
        let moves = is_awaited && !std::mem::replace(&mut state.is_awaited, true);
        if moves && !state.is_queued && state.ticket.is_parked() {
            self.enqueue(guard, true);
            return Ran::Something(Duration::ZERO);
        }
        if !state.is_queued {
            return Ran::Nothing;
        }
        let defers = reason.help() == Some(Help::LastResort) || (is_awaited && self.is_timed());
        if defers && self.pool().has_free_worker() {
            return Ran::Deferred;
        }
        state.is_queued = false;
        if let Some(stop) = self.stop(state) {
            self.withdraw(guard, stop);
        } else if self
            .with_owner(state.is_awaited, |o| state.ticket.try_start(o, true, &mut wakeups))
            .is_ok()
        {
            self.attempt(guard, wakeups);
        }
        Ran::Something(Duration::ZERO)
    }

    fn signal(&self, signal: Signal) {
        let (mut wakeups, mut guard) = (Wakeups::default(), self.state.lock());
        let Some(state) = guard.as_mut() else { return };
        let cancels =
            signal == Signal::Cancel || (signal == Signal::PoolClosing && state.schedule.is_some());
        state.cancelled |= cancels;
        if state.body.is_none() && cancels {
            let stop = state.stop.clone();
            drop(guard);
            stop.cancel();
        } else if state.body.is_none() {
            self.cut_off(guard);
        } else if let Signal::Wake(_) = signal {
            // Withdrawing it here would wake the next job, which would do the same, and so on.
            state.ticket.note_wakeup(&mut wakeups);
            let was_parked = state.ticket.is_parked();
            if !state.is_queued && state.ticket.is_due() {
                self.enqueue(guard, was_parked);
            }
        } else if let Some(stop) = self.stop(state).filter(|_| cancels || signal == Signal::Tick) {
            self.withdraw(guard, stop);
        }
    }

    fn has_ended(&self) -> bool {
        self.promise.has_ended()
    }

    fn is_timed(&self) -> bool {
        self.options.timing.is_limited()
    }
}

impl<'a, F: Send + 'a, T: Send + 'a, E: Send + 'a> Joinable<'a, T, E>
    for ScheduledJob<'a, F, T, E>
{
    joinable_methods!('a, T, E);
}
