//! Real jobs and batches that share limits, on pools that have no threads.
//!
//! The test's thread stands in for every worker. A slow attempt applies the next few events from
//! inside its closure, and those may start more attempts. So attempts overlap, and end in the reverse
//! order of their starts. A failed assertion inside one shows as that item's panic.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::ledger::{Costs, Kind, Ledger, WorkId, limit};
use super::sources::{ATTEMPTS, Form, Source, WORKERS, source};
use super::{LIMITS, LONG_TIME, TICK, config};
use crate::primitive::sync::{Mutex, fake_clock};
use crate::runtime::current::Role;
use crate::runtime::shared::Shared;
use crate::{Cause, Handle, JobContext, Outcome, Pool, RateLimit, Stream, Task};

#[derive(Clone, Copy, Debug)]
enum Event {
    SubmitNext,
    /// A free worker of this pool takes an entry from its queue.
    Work(usize),
    /// The consumer of a stream takes an outcome, if there is one.
    Consume(Index),
    Tick,
    Hold(usize, u32),
    /// It makes and unmakes no queue, since an item joins one at a moment that no test can see.
    Set(usize, u32, u32),
    SetPaused(usize, bool),
}

enum Consumer {
    Tasks(Vec<Task<(), ()>>),
    Handle(Handle<(), ()>),
    Stream(Stream<'static, (), ()>, Vec<Outcome<(), ()>>),
}

struct World {
    pools: [Pool; 2],
    sources: Vec<Source>,
    /// Never locked while an attempt could start.
    state: Mutex<State>,
}

struct State {
    events: std::vec::IntoIter<Event>,
    ledger: Ledger,
    costs: BTreeMap<WorkId, Costs>,
    consumers: Vec<Consumer>,
    /// The pool of each worker that is busy, innermost last.
    busy: Vec<usize>,
    attempts: BTreeMap<WorkId, u32>,
    succeeded: BTreeSet<WorkId>,
    /// The items that have started, and still count against their window.
    in_window: BTreeSet<WorkId>,
}

impl World {
    fn new(limits: &[(Kind, u32)], sources: Vec<Source>, events: Vec<Event>) -> Arc<Self> {
        fake_clock::advance(Duration::ZERO);
        let (costs, consumers, busy, attempts, succeeded, in_window) = Default::default();
        let (events, ledger) = (events.into_iter(), Ledger::new(limits));
        let state =
            State { events, ledger, costs, consumers, busy, attempts, succeeded, in_window };
        let pools = WORKERS.map(|workers| Pool::view(Arc::new(Shared::new(workers, 64))));
        Arc::new(Self { pools, sources, state: Mutex::new(state) })
    }

    /// Returns whether there was an event left.
    fn apply_next(self: &Arc<Self>) -> bool {
        let Some(event) = self.state.lock().events.next() else { return false };
        match event {
            Event::SubmitNext => self.submit_next(),
            Event::Work(pool) => _ = self.work(pool),
            Event::Consume(source) => _ = self.consume(source.index(self.sources.len())),
            Event::Tick => self.pass(TICK),
            Event::Hold(limit, ticks) => self.state.lock().ledger.0[limit].hold_for(ticks),
            Event::Set(limit, total, ticks) => {
                let account = &mut self.state.lock().ledger.0[limit];
                if !account.is_queue() {
                    account.set(total, ticks);
                }
            }
            Event::SetPaused(pool, true) => self.pools[pool].pause(),
            Event::SetPaused(pool, false) => self.pools[pool].resume(),
        }
        true
    }

    fn pass(&self, time: Duration) {
        fake_clock::advance(time);
        self.pools.iter().for_each(|pool| pool.shared.timers.run_due());
    }

    /// Makes this thread the innermost busy worker.
    fn adopt_role(&self, busy: &[usize]) {
        let pool = busy.last().copied().unwrap_or(0);
        let worker = busy.iter().filter(|&&other| other == pool).count().checked_sub(1);
        self.pools[pool].shared.id().adopt_thread(worker.map_or(Role::Helper, Role::Worker));
    }

    /// Returns whether a worker was free and found an entry.
    fn work(&self, pool: usize) -> bool {
        let mut state = self.state.lock();
        if state.busy.iter().filter(|&&other| other == pool).count() == WORKERS[pool] {
            return false;
        }
        state.busy.push(pool);
        self.adopt_role(&state.busy);
        drop(state);
        let has_worked = self.pools[pool].shared.serve_once();
        let mut state = self.state.lock();
        state.busy.pop();
        self.adopt_role(&state.busy);
        has_worked
    }

    /// Returns whether it got an outcome.
    fn consume(&self, source: usize) -> bool {
        let State { consumers, in_window, .. } = &mut *self.state.lock();
        let Some(Consumer::Stream(stream, outcomes)) = consumers.get_mut(source) else {
            return false;
        };
        let Poll::Ready(Some(outcome)) = stream.next_timeout(Duration::ZERO) else { return false };
        in_window.remove(&(source, outcomes.len()));
        outcomes.push(outcome);
        true
    }

    /// Enters the work of a source in the ledger, in the order that its queues must keep.
    fn register(&self, id: usize, State { ledger, costs, .. }: &mut State) {
        let source = &self.sources[id];
        let budget = source.budget.map(|total| ledger.add_budget(total));
        let mut order: Vec<usize> = (0..source.items.len()).collect();
        order.sort_by_key(|&index| source.is_ranked.then_some(Reverse(source.items[index].rank)));
        for index in order {
            let budget = budget.map(|budget| (budget, source.items[index].budget_cost));
            let own = ledger.costs(source.claims(index).chain(&budget));
            if !source.has_dependencies {
                let class = (source.priority, (source.form != Form::Jobs).then_some(id));
                ledger.join_queues((id, index), class, &own);
            }
            costs.insert((id, index), own);
        }
    }

    fn submit_next(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let id = state.consumers.len();
        let Some(source) = self.sources.get(id) else { return };
        self.register(id, &mut state);
        // A `RateLimit` is a limit and a cost, and so can stand for every kind.
        let limit = |claim: &(usize, u32)| RateLimit {
            limit: state.ledger.0[claim.0].real.clone(),
            cost: state.ledger.costs([claim])[&claim.0],
        };
        let consumer = match source.form {
            Form::Jobs => self.submit_jobs(id, limit),
            Form::Spawn | Form::Stream => self.submit_batch(id, limit),
        };
        state.consumers.push(consumer);
    }

    fn submit_jobs(
        self: &Arc<Self>,
        id: usize,
        limit: impl Fn(&(usize, u32)) -> RateLimit,
    ) -> Consumer {
        let source = &self.sources[id];
        let submit = |index| {
            let world = Arc::clone(self);
            let job = self.pools[source.pool].try_job(move |ctx| world.attempt((id, index), ctx));
            let job = job.priority(source.priority).retry(source.retry());
            source.claims(index).fold(job, |job, claim| job.rate(&limit(claim))).submit()
        };
        Consumer::Tasks((0..source.items.len()).map(submit).collect())
    }

    fn submit_batch(
        self: &Arc<Self>,
        id: usize,
        limit: impl Fn(&(usize, u32)) -> RateLimit,
    ) -> Consumer {
        let (source, world) = (&self.sources[id], Arc::clone(self));
        let job = move |index, ctx: &JobContext| world.attempt((id, index), ctx);
        let batch = self.pools[source.pool].try_batch(0..source.items.len(), job);
        let mut batch = batch.priority(source.priority).retry(source.retry());
        batch = source.common_claims.iter().fold(batch, |batch, claim| batch.rate(&limit(claim)));
        if source.has_item_claims {
            let limits: Vec<_> = source.items.iter().map(|item| limit(&item.claim)).collect();
            batch = batch.rate_with(move |&index| limits[index].clone());
        }
        if let Some(total) = source.budget {
            let items = source.items.clone();
            batch = batch.budget(total.into(), move |&index| items[index].budget_cost.into());
        }
        if source.is_ranked {
            let items = source.items.clone();
            batch = batch.priority_by(move |&index| items[index].rank);
        }
        if let Some(window) = source.window {
            batch = batch.window(window);
        }
        // `dependencies` changes the batch's type.
        macro_rules! launch {
            ($batch:expr) => {
                match source.form {
                    Form::Stream => Consumer::Stream($batch.stream_read_by_workers(), Vec::new()),
                    _ => Consumer::Handle($batch.spawn()),
                }
            };
        }
        if source.has_dependencies {
            launch!(batch.dependencies(|&index| index, |&index| source.needs(index)).unwrap())
        } else {
            launch!(batch)
        }
    }

    fn attempt(self: &Arc<Self>, work @ (id, index): WorkId, ctx: &JobContext) -> Result<(), ()> {
        let (source, item) = (&self.sources[id], &self.sources[id].items[index]);
        self.check_start(work, ctx.attempt());
        if item.length > 0 {
            self.pass(TICK);
            (0..item.length).for_each(|_| _ = self.apply_next());
        }
        let succeeds = ctx.attempt() > item.failures;
        let will_retry = !succeeds && ctx.attempt() < ATTEMPTS;
        let mut state = self.state.lock();
        state.ledger.end(work, will_retry);
        state.succeeded.extend(succeeds.then_some(work));
        if !will_retry && source.form != Form::Stream {
            state.in_window.remove(&work);
        }
        succeeds.then_some(()).ok_or(())
    }

    fn check_start(&self, work @ (id, index): WorkId, attempt: u32) {
        let (source, state) = (&self.sources[id], &mut *self.state.lock());
        state.ledger.start(work, &state.costs[&work]);
        assert_eq!(state.attempts.insert(work, attempt).unwrap_or(0) + 1, attempt);
        assert!(source.needs(index).iter().all(|&need| state.succeeded.contains(&(id, need))));
        state.in_window.insert(work);
        // A batch that reads its whole input first has to make exceptions.
        if let Some(window) =
            source.window.filter(|_| !source.is_ranked && !source.has_dependencies)
        {
            assert!(state.in_window.range((id, 0)..(id + 1, 0)).count() <= window);
        }
    }

    /// Gives workers, consumers and time to all work, until nothing moves any more.
    fn drain(self: &Arc<Self>) {
        self.sources.iter().for_each(|_| self.submit_next());
        self.pools.iter().for_each(Pool::resume);
        let step = || {
            (0..WORKERS.len()).any(|pool| self.work(pool))
                || (0..self.sources.len()).any(|source| self.consume(source))
        };
        // Work that a window stops may keep a limit's turn, until a timer passes it on.
        let step_in_time = || (0..4 * LIMITS).inspect(|_| self.pass(LONG_TIME)).any(|_| step());
        assert!((0..10_000).any(|_| !(step() || step_in_time())), "the pools are busy for ever");
    }

    fn check_outcomes(&self) {
        let consumers = std::mem::take(&mut self.state.lock().consumers);
        for (id, (source, consumer)) in self.sources.iter().zip(consumers).enumerate() {
            let outcomes = match consumer {
                Consumer::Tasks(tasks) => {
                    tasks.into_iter().filter(Task::is_finished).map(Task::join).collect()
                }
                Consumer::Handle(handle) if handle.is_finished() => handle.join_all(),
                Consumer::Handle(_) => Vec::new(),
                Consumer::Stream(_, outcomes) => outcomes,
            };
            assert_eq!(outcomes.len(), source.items.len(), "source {id} is deadlocked");
            for (index, (item, outcome)) in source.items.iter().zip(outcomes).enumerate() {
                let is_right = match outcome.as_ref().map_err(|failure| failure.cause()) {
                    Ok(()) => item.failures < ATTEMPTS,
                    Err(Cause::Failed(())) => item.failures >= ATTEMPTS,
                    Err(Cause::DependencyFailed { .. }) => !source.runs(index),
                    Err(_) => false,
                };
                assert!(is_right, "item {index} of source {id} gave {outcome:?}");
                let attempts = source.runs(index).then_some(ATTEMPTS.min(item.failures + 1));
                assert_eq!(self.state.lock().attempts.get(&(id, index)), attempts.as_ref());
            }
        }
    }
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        3 => Just(Event::SubmitNext),
        12 => (0..WORKERS.len()).prop_map(Event::Work),
        4 => any::<Index>().prop_map(Event::Consume),
        3 => Just(Event::Tick),
        1 => (0..LIMITS, 0..5_u32).prop_map(|(limit, ticks)| Event::Hold(limit, ticks)),
        1 => (0..LIMITS, 2..5_u32, 0..6_u32).prop_map(|(l, total, ticks)| Event::Set(l, total, ticks)),
        1 => (0..WORKERS.len(), prop::bool::weighted(0.3)).prop_map(|(p, is)| Event::SetPaused(p, is)),
    ]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn limits_queues_windows_and_dependencies_hold_and_every_item_settles(
        limits in vec(limit(), LIMITS),
        sources in vec(source(), 1..4),
        events in vec(event(), 0..120),
    ) {
        let world = World::new(&limits, sources, events);
        world.adopt_role(&[]);
        while world.apply_next() {}
        world.drain();
        world.check_outcomes();
    }
}
