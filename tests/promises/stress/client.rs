//! What one thread of a stress round does.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use fastrand::Rng;
use workcrew::{CancelToken, Job, Limit, PerKey, Pool, Priority, RateLimit, Retry, Scope};

use super::records::{Records, Value};
use super::workload::{KEYS, Workload};
use super::{micros, pick};
use crate::support::*;

/// The limits that all clients of a round use.
#[derive(Clone)]
pub(super) struct SharedLimits {
    rate: RateLimit,
    queue: Limit,
    wide: Limit,
    per_key: PerKey<usize, Limit>,
    /// The attempts that run under `queue`.
    pub(super) in_queue: Peak,
}

impl SharedLimits {
    pub(super) fn new() -> Self {
        Self {
            rate: RateLimit::new(80, MS / 2),
            queue: Limit::new(1),
            wide: Limit::new(3),
            per_key: PerKey::new(|key| Limit::new(1 + key % 3)),
            in_queue: Peak::new(),
        }
    }

    fn change_one(&self, random: &mut Rng) {
        let time = micros(random, 1000);
        match random.u8(..6) {
            0 => self.rate.set(random.u32(20..100), MS / 2),
            1 => self.rate.hold_for(time),
            2 => self.queue.hold_for(time),
            3 => self.wide.set(random.usize(1..6)),
            4 => self.wide.hold_for(time),
            _ => self.per_key.get(random.usize(..KEYS)).hold_for(time),
        }
    }

    /// Checks that the limit of one held, and that no place under any limit has been lost.
    pub(super) fn check(&self) {
        assert!(self.in_queue.get() <= 1);
        let pool = Pool::new(5);
        let keyed = (0..KEYS).map(|key| self.per_key.get(key));
        for limit in keyed.chain([self.queue.clone(), self.wide.clone()]) {
            fill(&pool, &limit, limit.get()).open();
        }
    }
}

#[derive(Clone)]
pub(super) struct Client {
    pub(super) random: Rng,
    pub(super) records: Arc<Records>,
    pub(super) limits: SharedLimits,
    pub(super) is_nested: bool,
}

/// Runs `f`, which may raise the panics that the test has planted, and no others.
fn tolerate(f: impl FnOnce()) {
    match catch_unwind(AssertUnwindSafe(f)) {
        Err(payload) if !payload.is::<Boom>() => resume_unwind(payload),
        _ => {}
    }
}

impl Client {
    pub(super) fn new(random: Rng, records: &Arc<Records>, limits: &SharedLimits) -> Self {
        Self { random, records: Arc::clone(records), limits: limits.clone(), is_nested: false }
    }

    pub(super) fn operate(&mut self, pool: &Pool) {
        let record = self.records.open(0, 0..=0);
        let _returns = OnDrop(|| record.expect(!thread::panicking()));
        tolerate(|| match self.random.u8(..22) {
            0..=3 => self.single_jobs(pool),
            4 => self.control_pool(pool),
            5 => self.map(pool),
            6 => self.limits.change_one(&mut self.random),
            7 => self.fold(pool),
            8 => self.join(pool),
            9 => self.periodic_job(pool),
            10 | 11 => self.crawl(pool),
            _ => self.batch(pool),
        });
    }

    pub(super) fn one_in(&mut self, n: u8) -> bool {
        self.random.u8(..n) == 0
    }

    fn control_pool(&mut self, pool: &Pool) {
        match self.random.u8(..4) {
            0 => pool.cancel_all(),
            1 if !self.is_nested => pool.wait_idle(),
            2 if !self.is_nested => _ = pool.wait_idle_timeout(micros(&mut self.random, 500)),
            _ => {
                pool.pause();
                thread::sleep(micros(&mut self.random, 500));
                assert!(pool.stats().running <= pool.stats().workers);
                pool.resume();
            }
        }
    }

    /// `is_exact` says whether the pool must count one outcome for each item.
    pub(super) fn workload(&mut self, most: usize, is_exact: bool) -> Workload {
        let items = self.random.usize(..if self.is_nested { 12 } else { most });
        Workload {
            record: self.records.open(items, if is_exact { items..=items } else { 0..=items + 1 }),
            items,
            token: CancelToken::new().child(),
            fault_rate: pick(&mut self.random, [0, 2, 10, 40]),
            client: Self { random: self.random.fork(), ..self.clone() },
            concurrency: usize::MAX,
            per_key: usize::MAX,
            is_queued: false,
        }
    }

    pub(super) fn options(&mut self, workload: &Workload) -> Options<Value> {
        let backoff = micros(&mut self.random, 300);
        let mut options = Options {
            priority: pick(&mut self.random, [Priority::Low, Priority::Normal, Priority::High]),
            token: self.one_in(2).then(|| workload.token.clone()),
            timeout: self.one_in(4).then(|| micros(&mut self.random, 900)),
            deadline: self.one_in(6).then(|| Instant::now() + micros(&mut self.random, 5000)),
            retry: self.one_in(2).then(|| Retry::attempts(3).exponential(backoff, MS)),
            ..Options::default()
        };
        let SharedLimits { rate, queue, wide, per_key, .. } = self.limits.clone();
        if self.one_in(4) {
            options = options.rate_with(move |item| rate.cost(1 + item as u32 % 3));
        }
        if workload.is_queued {
            options = options.limit(&queue);
        }
        // Nested work could need a limit that its parent has filled.
        if !self.is_nested && self.one_in(4) {
            options = options.limit(&wide);
        }
        if !self.is_nested && self.one_in(4) {
            options = options.limit_with(move |item| per_key.get(item % KEYS));
        }
        options
    }

    fn single_jobs(&mut self, pool: &Pool) {
        let workload = self.workload(40, true);
        let tasks = pool.scope(|s| {
            let tasks = (0..workload.items).map(|index| self.single_job(pool, s, &workload, index));
            tasks.enumerate().filter_map(|(index, task)| Some((index, task?))).collect::<Vec<_>>()
        });
        for (index, task) in tasks {
            tolerate(|| _ = workload.record.report(index, &task.join()));
        }
    }

    fn single_job<'s>(
        &mut self,
        pool: &Pool,
        scope: &'s Scope<'s, '_>,
        workload: &Workload,
        index: usize,
    ) -> Option<workcrew::Task<Value, Value>> {
        let kind = self.random.u8(..8);
        let is_queued = kind >= 4 && !self.is_nested && self.one_in(6);
        let own = Workload { is_queued, ..workload.clone() };
        let (options, item) = (self.options(&own), workload.item(index));
        let delay = self.one_in(4).then(|| micros(&mut self.random, 600));
        let plain = |own: Workload, item| move || own.run(item, 1, None);
        let with_options = |own: Workload, item| {
            let job = pool.try_job(move |ctx| own.run(item, ctx.attempt(), Some(ctx)));
            delay.into_iter().fold(options.on_job(index, job), Job::delay)
        };
        let mut task = None;
        tolerate(|| match kind {
            0 => pool.execute(move || drop(own.run(item, 1, None))),
            1 => scope.execute(move || drop(own.run(item, 1, None))),
            2 => drop(scope.submit(plain(own, item))),
            3 => {
                let offer = pool.try_submit(plain(own, item));
                drop(offer.unwrap_or_else(|full| pool.submit(full.into_inner())).join());
            }
            4 => task = Some(with_options(own, item).submit_in(scope)),
            _ => task = Some(with_options(own, item).submit()),
        });
        task.iter().filter(|_| self.one_in(5)).for_each(|task| task.cancel());
        task.filter(|task| task.wait_timeout(micros(&mut self.random, 40)) || !self.one_in(5))
    }

    fn map(&mut self, pool: &Pool) {
        let workload = self.workload(600, true);
        let result = pool.try_map(0..workload.items, |n| workload.run(workload.item(n), 1, None));
        let in_order = |values: &Vec<Value>| values.iter().map(|v| v.index).eq(0..workload.items);
        workload.record.expect(result.as_ref().map_or(true, in_order));
    }

    fn fold(&mut self, pool: &Pool) {
        let workload = self.workload(600, false);
        let items = pick(&mut self.random, Length::BOTH).of(0..workload.items);
        let step = |count, n| {
            drop(workload.run(workload.item(n), 1, None));
            count + 1
        };
        let count = pool.fold_unordered(items, || 0, step, |a, b| a + b);
        workload.record.expect(count == workload.items);
    }

    fn join(&mut self, pool: &Pool) {
        fn split(pool: &Pool, workload: &Workload, items: Range<usize>) -> usize {
            if items.len() <= 1 {
                return items.map(|n| drop(workload.run(workload.item(n), 1, None))).count();
            }
            let middle = items.start + items.len().div_ceil(3);
            let [left, right] = [items.start..middle, middle..items.end];
            let counts = pool.join(|| split(pool, workload, left), || split(pool, workload, right));
            counts.0 + counts.1
        }
        let workload = self.workload(60, false);
        self.records.open(0, 0..=workload.items);
        workload.record.expect(split(pool, &workload, 0..workload.items) == workload.items);
    }

    /// Each run stands for one item, until they are used up.
    fn periodic_job(&mut self, pool: &Pool) {
        let workload = self.workload(20, false);
        let mut items = 0..workload.items;
        let task = pool.every(MS / 20 + micros(&mut self.random, 300), move |ctx| {
            let index = items.next().unwrap_or_else(|| boom(0));
            drop(workload.run(workload.item(index), 1, Some(ctx)));
        });
        if self.one_in(2) && !task.wait_timeout(micros(&mut self.random, 2000)) {
            task.cancel();
        }
        assert!(task.join().is_err());
    }
}
