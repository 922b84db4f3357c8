//! What one thread of a stress round does.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use workcrew::{
    Batch, CancelToken, Fallible, JobContext, Outcome, Pool, Priority, RateLimit, Retry, Scope,
};

use super::books::{Account, Books, Value};
use crate::support::*;

const KEYS: usize = 5;

#[derive(Clone)]
pub(super) struct Player {
    random: Rng,
    books: Arc<Books>,
    rate: RateLimit,
    is_nested: bool,
}

/// What the jobs of one move do. Each choice follows from the seed, the item and the attempt.
#[derive(Clone)]
struct Script {
    player: Player,
    account: Arc<Account>,
    items: usize,
    token: CancelToken,
    /// In how many of 1,000 attempts each kind of mischief happens.
    mischief: u32,
    concurrency: usize,
    per_key: usize,
}

type Plan<'p> = Batch<'p, 'static, Input<Value>, Value, Value, Fallible>;

impl Script {
    fn dice(&self, index: usize, attempt: u32) -> Rng {
        let seed = self.player.random.get_seed();
        Rng::with_seed(seed ^ (index as u64) << 20 ^ u64::from(attempt) << 50)
    }

    fn item(&self, index: usize) -> Value {
        Value::new(&self.account, index, self.dice(index, 0).u32(..1000) < self.mischief)
    }

    fn run(&self, item: Value, attempt: u32, ctx: Option<&JobContext>) -> Result<Value, Value> {
        let (index, account) = (item.index, &self.account);
        let _running = account.run(index, attempt);
        account.expect(account.running(|_| true) <= self.concurrency);
        account.expect(account.running(|other| other % KEYS == index % KEYS) <= self.per_key);
        let mut dice = self.dice(index, attempt);
        match (dice.u32(..1000).checked_div(self.mischief), ctx) {
            (Some(0), _) => boom(index),
            (Some(1..=3), _) => return Err(item),
            (Some(4), _) => thread::sleep(micros(&mut dice, 600)),
            (Some(5), Some(ctx)) => _ = ctx.sleep(micros(&mut dice, 600)),
            (Some(6), Some(ctx)) => drop(ctx.token().on_cancel(|| boom(0))),
            (Some(7), _) if dice.bool() => self.token.cancel(),
            (Some(8), Some(ctx)) if !self.player.is_nested => {
                Player { random: dice, is_nested: true, ..self.player.clone() }.play(ctx.pool());
            }
            _ => {}
        }
        Ok(item)
    }

    /// Checks a whole list of outcomes.
    fn audit(&self, outcomes: &[Outcome<Value, Value>]) {
        let unread = outcomes.iter().enumerate().filter(|(i, o)| self.account.report(*i, o));
        match unread.map(|(index, _)| index).collect::<Vec<_>>()[..] {
            [] => self.account.expect(outcomes.len() == self.items),
            [index] => self.account.expect(index + 1 == outcomes.len()),
            _ => self.account.expect(false),
        }
    }
}

fn micros(random: &mut Rng, most: u64) -> Duration {
    Duration::from_micros(random.u64(..most))
}

/// Runs `f`, which may raise the panics that the test has planted, and no others.
fn tolerate(f: impl FnOnce()) {
    match catch_unwind(AssertUnwindSafe(f)) {
        Err(payload) if !payload.is::<Boom>() => resume_unwind(payload),
        _ => {}
    }
}

impl Player {
    pub(super) fn new(random: Rng, books: &Arc<Books>, rate: &RateLimit) -> Self {
        Self { random, books: Arc::clone(books), rate: rate.clone(), is_nested: false }
    }

    pub(super) fn play(&mut self, pool: &Pool) {
        let witness = self.books.open(0, 0..=0);
        let _returns = OnDrop(|| witness.expect(!thread::panicking()));
        tolerate(|| match self.random.u8(..16) {
            0..=3 => self.single_jobs(pool),
            4 => self.meddle(pool),
            5 => self.map(pool),
            _ => self.batch(pool),
        });
    }

    fn one_in(&mut self, n: u8) -> bool {
        self.random.u8(..n) == 0
    }

    fn meddle(&mut self, pool: &Pool) {
        match self.random.u8(..3) {
            0 => pool.cancel_all(),
            1 if !self.is_nested => pool.wait_idle(),
            _ => {
                pool.pause();
                thread::sleep(micros(&mut self.random, 500));
                assert!(pool.stats().running <= pool.stats().workers);
                pool.resume();
            }
        }
    }

    /// `is_exact` says whether the pool must count one outcome for each item.
    fn script(&mut self, most: usize, is_exact: bool) -> Script {
        let items = self.random.usize(..if self.is_nested { 12 } else { most });
        Script {
            account: self.books.open(items, if is_exact { items..=items } else { 0..=items + 1 }),
            items,
            token: CancelToken::new().child(),
            mischief: [0, 2, 10, 40][self.random.usize(..4)],
            player: Self { random: self.random.fork(), ..self.clone() },
            concurrency: usize::MAX,
            per_key: usize::MAX,
        }
    }

    fn options(&mut self, script: &Script) -> Options<Value> {
        let backoff = micros(&mut self.random, 300);
        Options {
            priority: [Priority::Low, Priority::Normal, Priority::High][self.random.usize(..3)],
            token: self.one_in(2).then(|| script.token.clone()),
            timeout: self.one_in(4).then(|| micros(&mut self.random, 900)),
            deadline: self.one_in(6).then(|| Instant::now() + micros(&mut self.random, 5000)),
            rate: self.one_in(4).then(|| self.rate.clone()),
            retry: self.one_in(2).then(|| Retry::attempts(3).exponential(backoff, MS)),
            ..Options::default()
        }
    }

    fn single_jobs(&mut self, pool: &Pool) {
        let script = self.script(40, true);
        let tasks = pool.scope(|s| {
            let tasks = (0..script.items).map(|index| self.single_job(pool, s, &script, index));
            tasks.enumerate().filter_map(|(index, task)| Some((index, task?))).collect::<Vec<_>>()
        });
        for (index, task) in tasks {
            tolerate(|| _ = script.account.report(index, &task.join()));
        }
    }

    fn single_job<'s>(
        &mut self,
        pool: &Pool,
        scope: &'s Scope<'s, '_>,
        script: &Script,
        index: usize,
    ) -> Option<workcrew::Task<Value, Value>> {
        let (options, own, item) = (self.options(script), script.clone(), script.item(index));
        let plain = |own: Script, item| move || own.run(item, 1, None);
        let planned = |own: Script, item| {
            options.on_job(pool.try_job(move |ctx| own.run(item, ctx.attempt(), Some(ctx))))
        };
        let mut task = None;
        tolerate(|| match self.random.u8(..8) {
            0 => pool.execute(move || drop(own.run(item, 1, None))),
            1 => scope.execute(move || drop(own.run(item, 1, None))),
            2 => drop(scope.submit(plain(own, item))),
            3 => {
                let offer = pool.try_submit(plain(own, item));
                drop(offer.unwrap_or_else(|full| pool.submit(full.into_inner())).join());
            }
            4 => task = Some(planned(own, item).submit_in(scope)),
            _ => task = Some(planned(own, item).submit()),
        });
        task.iter().filter(|_| self.one_in(5)).for_each(|task| task.cancel());
        task.filter(|task| task.wait_timeout(micros(&mut self.random, 40)) || !self.one_in(5))
    }

    fn map(&mut self, pool: &Pool) {
        let script = self.script(600, true);
        let result = pool.try_map(0..script.items, |n| script.run(script.item(n), 1, None));
        let in_order = |values: &Vec<Value>| values.iter().map(|v| v.index).eq(0..script.items);
        script.account.expect(result.as_ref().map_or(true, in_order));
    }

    fn batch(&mut self, pool: &Pool) {
        let (length, fault) = (Length::BOTH[self.random.usize(..2)], self.random.u8(..24));
        let mut script = self.script(300, length == Length::Exact && fault > 0);
        script.concurrency = [1, 2, usize::MAX, usize::MAX][self.random.usize(..4)];
        script.per_key = [1, 2, usize::MAX, usize::MAX][self.random.usize(..4)];
        let batch = self.plan(pool, &script, length, fault);
        if self.one_in(2) {
            return self.end(batch, &script, None);
        }
        let _all_dropped = OnDrop(|| script.account.expect(script.account.values_alive() == 0));
        pool.scope(|s| self.end(batch, &script, Some(s)));
    }

    /// A low `fault` picks the callback that panics.
    fn plan<'p>(&mut self, pool: &'p Pool, script: &Script, length: Length, fault: u8) -> Plan<'p> {
        let at = self.random.usize(..=script.items);
        let trip = move |callback: u8, n: usize| {
            if (callback, n) == (fault, at) { boom(n) } else { n }
        };
        let [reader, init, job, reporter] = [(); 4].map(|()| script.clone());
        let input = length.of((0..script.items).map(move |n| reader.item(trip(0, n))));
        let batch = pool.try_batch_with(
            input,
            move || init.item(0),
            move |_, item, ctx| job.run(item, ctx.attempt(), Some(ctx)),
        );
        let mut batch = self.options(script).on_batch(batch).max_concurrency(script.concurrency);
        if script.per_key < usize::MAX {
            batch = batch.limit_by(script.per_key, move |item| trip(0, item.index) % KEYS);
        }
        if self.one_in(3) {
            batch = batch.window(self.random.usize(1..30));
        }
        if self.one_in(4) {
            batch = batch.budget(10, |item| item.index as u64 % 13);
        }
        if self.one_in(5) {
            batch = batch.priority_by(|item| item.index % 7);
        }
        if self.one_in(4) {
            let mut before = 0;
            batch = batch.on_progress(move |progress| {
                reporter.account.expect((before..=reporter.items + 1).contains(&progress.finished));
                trip(1, progress.finished.min(at));
                before = progress.finished;
            });
        }
        batch
    }

    fn end<'s>(&mut self, batch: Plan<'_>, script: &Script, scope: Option<&'s Scope<'s, '_>>) {
        if self.one_in(6) {
            let needs = |item: &Value| [3, 10].map(|back| item.index.checked_sub(back));
            let batch = batch.dependencies(|item| item.index, |i| needs(i).into_iter().flatten());
            return self.end_any(batch.unwrap(), script, scope);
        }
        self.end_any(batch, script, scope);
    }

    fn end_any<'s, I: Iterator<Item = Value> + Send + 'static>(
        &mut self,
        batch: Batch<'_, 'static, I, Value, Value, Fallible>,
        script: &Script,
        scope: Option<&'s Scope<'s, '_>>,
    ) {
        let (account, quit) = (&script.account, self.random.usize(..=2 * script.items));
        match self.random.u8(..8) {
            0 => script.audit(&batch.all_settled()),
            1 => account.expect(batch.all().map_or(true, |all| all.len() == script.items)),
            2 => {
                let mut indices = 0..quit;
                _ = batch.try_for_each(|outcome| {
                    indices.next().map(|index| _ = account.report(index, &outcome)).ok_or(())
                });
            }
            3..=5 => {
                let handle = if let Some(s) = scope { batch.spawn_in(s) } else { batch.spawn() };
                for _ in 0..self.random.u8(..4) {
                    match self.random.u8(..8) {
                        0 => handle.cancel(),
                        1 | 2 => handle.pause(),
                        3 => handle.resume(),
                        4 => account.expect(handle.progress().finished <= script.items + 1),
                        _ => _ = handle.wait_timeout(micros(&mut self.random, 300)),
                    }
                }
                match self.random.u8(..7) {
                    0 => drop(handle),
                    1 => drop(handle.any()),
                    2 => drop(handle.race()),
                    3 => drop(handle.try_join_all()),
                    _ => script.audit(&handle.join_all()),
                }
            }
            _ => {
                let stream = if let Some(s) = scope { batch.stream_in(s) } else { batch.stream() };
                if self.one_in(2) {
                    return script.audit(&stream.collect::<Vec<_>>());
                }
                let mut stream = stream.unordered();
                for _ in 0..quit {
                    match stream.next_timeout(micros(&mut self.random, 200)) {
                        Poll::Ready(Some((index, outcome))) => _ = account.report(index, &outcome),
                        Poll::Ready(None) => break,
                        Poll::Pending if self.one_in(20) => stream.cancel(),
                        Poll::Pending => {}
                    }
                }
            }
        }
    }
}
