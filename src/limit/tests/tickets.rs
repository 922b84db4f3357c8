//! Tickets of several owners, which try, finish and lose their workers in any order.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::ledger::{Costs, Kind, Ledger, limit};
use super::{LIMITS, LONG_TIME, TICK, claims, config, priority};
use crate::limit::shared::Wakeups;
use crate::limit::ticket::{LineId, Owner, Ticket, serials};
use crate::primitive::sync::{Mutex, fake_clock, now};
use crate::runtime::timers::Timers;
use crate::runtime::work::{Node, PoolId, Ran, Reason, Signal, Signaller, Work};
use crate::tuning::{MAX_PASSES, TURN_TIME};
use crate::value::Priority;

/// The work of the last one is nested.
const OWNERS: usize = 3;

#[derive(Clone, Debug)]
struct JobSpec {
    owner: usize,
    priority: Priority,
    claims: Vec<(usize, u32)>,
}

#[derive(Clone, Debug)]
enum Event {
    Submit(JobSpec),
    /// A worker tries one of the queued jobs.
    Try(Index),
    Finish(Index),
    /// A running attempt fails, and is retried after so many ticks.
    Fail(Index, u32),
    Cancel(Index),
    Tick,
    Hold(usize, u32),
    Set(usize, u32, u32),
    SetHasWorker(usize, bool),
    /// The owners that have workers try all that they can, and then nothing may wait in vain.
    CatchUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    /// It waits for a worker.
    Queued,
    Parked,
    BackingOff,
    Running,
    Ended,
}

struct Job {
    spec: JobSpec,
    costs: Costs,
    ticket: Ticket<'static>,
    status: Status,
}

/// Collects the indices of the jobs that limits and timers wake.
#[derive(Default)]
pub(super) struct Inbox(Mutex<Vec<usize>>, Node);

impl Work for Inbox {
    fn pool_id(&self) -> PoolId {
        unreachable!("a limit knows nothing of pools")
    }

    fn node(&self) -> &Node {
        &self.1
    }

    fn run(&self, _: Reason) -> Ran {
        unreachable!("a limit runs nothing")
    }

    fn signal(&self, signal: Signal) {
        if let Signal::Wake(index) = signal {
            self.0.lock().push(index);
        }
    }

    fn has_ended(&self) -> bool {
        false
    }
}

struct World {
    ledger: Ledger,
    jobs: Vec<Job>,
    has_worker: [bool; OWNERS],
    timers: [Arc<Timers>; OWNERS],
    inbox: Arc<Inbox>,
}

impl World {
    fn new(limits: &[(Kind, u32)]) -> Self {
        fake_clock::advance(Duration::ZERO);
        let (jobs, timers, inbox) = Default::default();
        Self { ledger: Ledger::new(limits), jobs, has_worker: [true; OWNERS], timers, inbox }
    }

    fn apply(&mut self, event: Event) {
        let pick = |index: Index, jobs: Vec<usize>| (!jobs.is_empty()).then(|| *index.get(&jobs));
        let running = self.with_status(Status::Running);
        match event {
            Event::Submit(spec) => self.submit(spec),
            Event::Try(job) => {
                pick(job, self.triable()).into_iter().for_each(|j| self.try_start(j))
            }
            Event::Finish(job) => pick(job, running).into_iter().for_each(|j| self.end(j, None)),
            Event::Fail(job, ticks) => {
                pick(job, running).into_iter().for_each(|j| self.end(j, Some(TICK * ticks)));
            }
            Event::Cancel(job) => {
                pick(job, self.waiting().collect()).into_iter().for_each(|j| self.end(j, None));
            }
            Event::Tick => self.pass(TICK),
            Event::Hold(limit, ticks) => self.ledger.0[limit].hold_for(ticks),
            Event::Set(limit, total, ticks) => self.ledger.0[limit].set(total, ticks),
            Event::SetHasWorker(owner, has_worker) => self.has_worker[owner] = has_worker,
            Event::CatchUp => self.catch_up(),
        }
        self.deliver_wakeups();
    }

    fn with_status(&self, status: Status) -> Vec<usize> {
        (0..self.jobs.len()).filter(|&job| self.jobs[job].status == status).collect()
    }

    fn waiting(&self) -> impl Iterator<Item = usize> {
        let waits =
            |&job: &usize| !matches!(self.jobs[job].status, Status::Running | Status::Ended);
        (0..self.jobs.len()).filter(waits)
    }

    fn triable(&self) -> Vec<usize> {
        let mut queued = self.with_status(Status::Queued);
        queued.retain(|&job| self.has_worker[self.jobs[job].spec.owner]);
        queued
    }

    fn with_ticket<R>(
        &mut self,
        job: usize,
        f: impl FnOnce(&mut Ticket<'_>, &Owner<'_>) -> R,
    ) -> R {
        let Job { spec: JobSpec { owner, .. }, ticket, .. } = &mut self.jobs[job];
        let line = LineId { owner: *owner, is_nested: *owner == OWNERS - 1 };
        let wake = || Signaller(Arc::<Inbox>::downgrade(&self.inbox), Signal::Wake(job));
        f(ticket, &Owner { line, timers: &self.timers[*owner], wake: &wake })
    }

    fn submit(&mut self, spec: JobSpec) {
        let (job, costs) = (self.jobs.len(), self.ledger.costs(&spec.claims));
        let mut ticket = Ticket::default();
        ticket.set_priority(spec.priority);
        for claim in &spec.claims {
            let cost = self.ledger.costs([claim])[&claim.0];
            ticket.add(self.ledger.0[claim.0].real.clone(), cost.into(), false);
        }
        self.ledger.join_queues((0, job), (spec.priority, None), &costs);
        self.jobs.push(Job { spec, costs, ticket, status: Status::Queued });
        let serial = serials(1);
        self.with_ticket(job, |ticket, owner| ticket.make_ready(serial, serial, owner));
    }

    fn try_start(&mut self, job: usize) {
        let started = self.with_ticket(job, |ticket, owner| {
            ticket.try_start(owner, true, &mut Wakeups::default()).is_ok()
        });
        self.jobs[job].status = if started { Status::Running } else { Status::Parked };
        if started {
            self.ledger.start((0, job), &self.jobs[job].costs);
        }
        self.deliver_wakeups();
    }

    /// Ends a job, or only its attempt if there is a `backoff`.
    fn end(&mut self, job: usize, backoff: Option<Duration>) {
        self.ledger.end((0, job), backoff.is_some());
        self.jobs[job].status = self.with_ticket(job, |ticket, owner| {
            ticket.note_attempt(1, backoff.is_none(), backoff.is_some());
            ticket.release(backoff.is_some(), &mut Wakeups::default());
            match backoff {
                None => Status::Ended,
                Some(delay) if ticket.wait_until(now() + delay, owner) => Status::BackingOff,
                Some(_) => Status::Queued,
            }
        });
        self.check_woken_by(job);
        self.deliver_wakeups();
    }

    /// A release wakes at most one job for each limit, and only one that this limit has room for.
    fn check_woken_by(&self, job: usize) {
        let (woken, released) = (self.inbox.0.lock(), &self.jobs[job].costs);
        if released.keys().any(|&limit| self.ledger.0[limit].is_held()) {
            return; // The pause of an adaptive limit tells starved work to give up what it reserves.
        }
        assert!(woken.len() <= released.len(), "job {job} woke {woken:?}");
        for &other in woken.iter() {
            let mut shared = self.jobs[other].costs.iter().filter(|c| released.contains_key(c.0));
            let has_room = shared.any(|(&l, &cost)| self.ledger.0[l].has_room((0, other), cost));
            assert!(has_room, "job {job} woke {other} in vain");
        }
    }

    fn deliver_wakeups(&mut self) {
        let next = |inbox: &Inbox| inbox.0.lock().pop();
        while let Some(job) = next(&self.inbox) {
            let Job { ticket, status, .. } = &mut self.jobs[job];
            ticket.note_wakeup(&mut Wakeups::default());
            if matches!(status, Status::Parked | Status::BackingOff) && ticket.is_due() {
                *status = Status::Queued;
            }
        }
    }

    fn pass(&mut self, time: Duration) {
        fake_clock::advance(time);
        self.timers.iter().for_each(|timers| timers.run_due());
        self.deliver_wakeups();
    }

    fn try_all(&mut self) {
        for tries in 0.. {
            self.pass(Duration::ZERO);
            let Some(&job) = self.triable().first() else { break };
            assert!(tries < 10_000, "jobs wake each other for ever");
            self.try_start(job);
        }
    }

    /// Whether a job has a worker and room, and no other job could be ahead of it: in a queue,
    /// waiting for more room than it does, or reserving its limits because it keeps a queue.
    fn waits_in_vain(&self, job: usize) -> bool {
        let Job { spec, costs, status, .. } = &self.jobs[job];
        let is_free = |(&limit, &cost): (&usize, &u32)| {
            let account = &self.ledger.0[limit];
            let could_be_ahead = |other: usize| {
                let cost = self.jobs[other].costs.get(&limit).filter(|_| other != job);
                let reserves = || self.ledger.0.iter().any(|kept| kept.is_kept_by((0, other)));
                cost.is_some_and(|&cost| {
                    account.is_queue() || !account.has_room((0, other), cost) || reserves()
                })
            };
            account.has_room((0, job), cost) && !self.waiting().any(could_be_ahead)
        };
        *status == Status::Parked && self.has_worker[spec.owner] && costs.iter().all(is_free)
    }

    fn catch_up(&mut self) {
        self.try_all();
        let mut idle: Vec<usize> = self.waiting().filter(|&job| self.waits_in_vain(job)).collect();
        // Each line that lacks a worker may keep each limit for one turn.
        let absent = self.has_worker.iter().filter(|&&has_worker| !has_worker).count();
        for _ in 0..absent * Priority::ASCENDING.len() * LIMITS {
            if !idle.is_empty() {
                self.pass(TURN_TIME);
                self.try_all();
                idle.retain(|&job| self.waits_in_vain(job));
            }
        }
        assert!(idle.is_empty(), "jobs {idle:?} could start:{self}");
    }

    /// Gives workers to all owners but an `absent` one, and finishes jobs for as long as any start.
    fn run_down(&mut self, absent: Option<usize>) {
        self.has_worker = std::array::from_fn(|owner| Some(owner) != absent);
        loop {
            self.with_status(Status::Running).into_iter().for_each(|job| self.end(job, None));
            self.pass(LONG_TIME);
            self.catch_up();
            if self.with_status(Status::Running).is_empty() {
                break;
            }
        }
    }

    fn check_all_ended(&self) {
        assert_eq!(self.waiting().count(), 0, "jobs are deadlocked:{self}");
        assert!(self.ledger.0.iter().all(|l| l.real.shared().lock().state.waiters.is_empty()));
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.jobs.iter().enumerate().try_for_each(|(index, Job { spec, costs, status, .. })| {
            write!(f, "\n{index}: {status:?}, owner {}, {:?}, {costs:?}", spec.owner, spec.priority)
        })
    }
}

fn job(owners: usize) -> impl Strategy<Value = JobSpec> {
    (0..owners, priority(), claims(3)).prop_map(|(owner, priority, claims)| JobSpec {
        owner,
        priority,
        claims,
    })
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        6 => job(OWNERS).prop_map(Event::Submit),
        6 => any::<Index>().prop_map(Event::Try),
        3 => any::<Index>().prop_map(Event::Finish),
        2 => (any::<Index>(), 0..4_u32).prop_map(|(job, ticks)| Event::Fail(job, ticks)),
        1 => any::<Index>().prop_map(Event::Cancel),
        3 => Just(Event::Tick),
        1 => (0..LIMITS, 0..5_u32).prop_map(|(limit, ticks)| Event::Hold(limit, ticks)),
        1 => (0..LIMITS, 1..4_u32, 0..6_u32).prop_map(|(l, total, ticks)| Event::Set(l, total, ticks)),
        1 => (0..OWNERS, any::<bool>()).prop_map(|(owner, has)| Event::SetHasWorker(owner, has)),
        2 => Just(Event::CatchUp),
    ]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn limits_and_queues_hold_and_no_job_waits_or_wakes_in_vain(
        limits in vec(limit(), LIMITS),
        events in vec(event(), 0..120),
        absent in 0..OWNERS,
    ) {
        let mut world = World::new(&limits);
        events.into_iter().for_each(|event| world.apply(event));
        world.run_down(Some(absent));
        world.run_down(None);
        world.check_all_ended();
    }

    /// Each rival comes back as soon as it ends, so the limits need never have room all at once.
    /// No rival is nested: such work passes a reservation, which could otherwise deadlock it.
    #[test]
    fn no_job_starves_among_rivals_that_keep_coming(
        limits in vec(limit(), LIMITS),
        rivals in vec(job(OWNERS - 1), 1..8),
        victim in job(OWNERS),
    ) {
        let (mut world, index) = (World::new(&limits), rivals.len());
        for spec in rivals.into_iter().chain([victim]) {
            world.submit(spec);
            world.try_all();
        }
        let most_starts = (index + 1) * LIMITS * MAX_PASSES as usize;
        loop {
            if world.with_status(Status::Running).is_empty() {
                world.pass(LONG_TIME);
                world.try_all();
            }
            let running = world.with_status(Status::Running);
            if running.contains(&index) {
                break;
            }
            assert!(world.jobs.len() < most_starts, "the job starves");
            let oldest = *running.first().expect("the jobs are deadlocked");
            world.end(oldest, None);
            world.submit(world.jobs[oldest].spec.clone());
            world.try_all();
            world.pass(TICK);
            world.try_all();
        }
    }
}
