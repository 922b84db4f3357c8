//! Random trees of work, in which each node waits for its children in a different way.
//!
//! The trees leave out only the deadlocks that the library documents:
//!
//! - Only leaves use the shared limits, so no parent fills one that its children need, and none of
//!   those is a limit of one.
//! - All roots are on one pool. A node has all its children on one pool, and where that is not its
//!   own, it waits for all that it has started. So the pools never wait for each other's unrelated
//!   jobs.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use fastrand::Rng;
use workcrew::{Cause, JobContext, Limit, PerKey, Pool, Priority, RateLimit, Retry};

use super::{micros, pick};
use crate::support::*;

const DEPTH: u32 = 4;

pub(super) struct Tree {
    pools: [Pool; 2],
    limit: Limit,
    per_key: PerKey<usize, Limit>,
    rate: RateLimit,
    leaves_run: Count,
}

/// All that a node does follows from its seed.
#[derive(Clone, Copy)]
struct Node {
    seed: u64,
    height: u32,
    /// The pool of the nearest job that this node is part of, or waited for by.
    pool: usize,
}

/// The children of one node, with the pool that they run on.
#[derive(Clone)]
struct Children {
    tree: Arc<Tree>,
    parent: Node,
    pool: usize,
    count: usize,
}

impl Node {
    fn child_count(self) -> usize {
        if self.height == 0 { 0 } else { Rng::with_seed(self.seed).usize(1..=3) }
    }

    fn child(self, n: usize, pool: usize) -> Self {
        let seed = Rng::with_seed(self.seed ^ (n as u64 + 1) << 32).u64(..);
        Self { seed, height: self.height - 1, pool }
    }

    fn leaves(self) -> usize {
        (0..self.child_count()).map(|n| self.child(n, 0).leaves()).sum::<usize>().max(1)
    }
}

impl Tree {
    pub(super) fn new(workers: [usize; 2], queue_capacity: usize) -> Arc<Self> {
        Arc::new(Self {
            pools: workers.map(|workers| pool_with_queue(workers, queue_capacity)),
            limit: Limit::new(2),
            per_key: PerKey::new(|_| Limit::adaptive(2)),
            rate: RateLimit::new(5, MS / 5),
            leaves_run: Count::new(),
        })
    }

    pub(super) fn run_on_every_worker(self: Arc<Self>, random: &mut Rng) {
        let (first, taken) = (random.u64(..1 << 60), Count::new());
        let counts = on_every_worker(&self.pools[0], || {
            let root = Node { seed: first + taken.bump() as u64, height: DEPTH, pool: 0 };
            (self.run(root), root.leaves())
        });
        assert!(counts.iter().all(|(counted, expected)| counted == expected), "{counts:?}");
        self.pools.iter().for_each(Pool::wait_idle);
        let total: usize = counts.iter().map(|(counted, _)| counted).sum();
        assert_eq!(self.leaves_run.get(), total);
    }

    /// Runs `node`, and returns how many leaves it has.
    fn run(self: &Arc<Self>, node: Node) -> usize {
        let random = &mut Rng::with_seed(!node.seed);
        if node.height == 0 {
            std::thread::sleep(micros(random, 200) * u32::from(random.u8(..4) == 0));
            self.leaves_run.bump();
            return 1;
        }
        let pool = node.pool ^ usize::from(random.u8(..4) == 0);
        let children =
            Children { tree: self.clone(), parent: node, pool, count: node.child_count() };
        let wait = random.usize(..WAITS.len());
        let leaves = WAITS[wait](&children, random);
        assert_eq!(leaves, node.leaves(), "in wait {wait} of node {}", node.seed);
        leaves
    }
}

/// Runs all of the children once, and returns the sum of their leaves.
type Wait = fn(&Children, &mut Rng) -> usize;

const WAITS: [Wait; 16] = [
    Children::in_any_way,
    Children::in_any_way,
    Children::in_a_map,
    Children::in_a_fold,
    Children::in_joins,
    Children::in_a_scope,
    Children::in_a_pipeline,
    Children::in_an_input,
    Children::in_a_consumer,
    Children::in_a_callback,
    Children::in_a_crawl,
    Children::with_timed_waits,
    Children::in_races,
    Children::delayed,
    Children::periodically,
    Children::until_a_failure,
];

fn ending(random: &mut Rng) -> Ending {
    pick(random, Ending::ALL)
}

impl Children {
    fn pool(&self) -> &Pool {
        &self.tree.pools[self.pool]
    }

    fn run(&self, n: usize) -> usize {
        self.tree.run(self.parent.child(n, self.pool))
    }

    /// Runs child `n`, from any thread, in a job of its own.
    fn run_in_job(&self, n: usize) -> usize {
        in_job(self.pool(), || self.run(n))
    }

    fn job(&self) -> impl Fn(usize, &JobContext) -> Result<usize, &'static str> + Clone + use<> {
        let children = self.clone();
        move |n, _| Ok(children.run(n))
    }

    fn input(&self, random: &mut Rng) -> Input<usize> {
        pick(random, Length::BOTH).of(0..self.count)
    }

    fn options(&self, random: &mut Rng) -> Options {
        let mut options = Options {
            priority: pick(random, [Priority::Low, Priority::Normal, Priority::High]),
            timeout: pick(random, [None, None, Some(HOUR)]),
            deadline: pick(random, [None, None, Some(Instant::now() + HOUR)]),
            ..options()
        };
        if random.bool() {
            options = options.rate(&self.tree.rate.cost(random.u32(1..4)));
        }
        if self.parent.height == 1 {
            let per_key = self.tree.per_key.clone();
            options = options.limit(&self.tree.limit).limit_with(move |n| per_key.get(n));
        }
        options
    }

    fn in_any_way(&self, random: &mut Rng) -> usize {
        let singles = if self.pool == self.parent.pool { Way::Jobs } else { Way::ScopedJobs };
        let batch = Way::Batch(ending(random), pick(random, Length::BOTH));
        let way = pick(random, [singles, Way::ScopedJobs, batch, batch, batch]);
        values(way.run(self.pool(), self.count, &self.options(random), self.job())).iter().sum()
    }

    fn in_a_map(&self, random: &mut Rng) -> usize {
        self.pool().map(self.input(random), |n| self.run(n)).iter().sum()
    }

    fn in_a_fold(&self, random: &mut Rng) -> usize {
        self.pool().fold_unordered(
            self.input(random),
            || 0,
            |sum, n| sum + self.run(n),
            |a, b| a + b,
        )
    }

    fn in_joins(&self, _: &mut Rng) -> usize {
        let run = |n| if n < self.count { self.run(n) } else { 0 };
        let (a, (b, c)) = self.pool().join(|| run(0), || self.pool().join(|| run(1), || run(2)));
        a + b + c
    }

    /// Each job of the scope starts the next.
    fn in_a_scope(&self, _: &mut Rng) -> usize {
        fn start<'s>(
            all: &'s Children,
            s: &'s workcrew::Scope<'s, '_>,
            n: usize,
            sums: Log<usize>,
        ) {
            if n < all.count {
                s.execute(move || {
                    start(all, s, n + 1, sums);
                    sums.push(all.run(n))
                });
            }
        }
        let sums = Log::new();
        self.pool().scope(|s| start(self, s, 0, sums));
        sums.get().iter().sum()
    }

    fn in_a_pipeline(&self, random: &mut Rng) -> usize {
        let pool = self.pool();
        let first = pool.try_batch(self.input(random), self.job()).window(random.usize(1..4));
        let first = if random.bool() { first.limit_by(1, |n| n % 2) } else { first };
        let second = pool.try_batch(first.stream().map(Result::unwrap), fails_once);
        let second = second.retry(Retry::attempts(2).fixed(micros(random, 200)));
        values(ending(random).run(pool, second)).iter().sum()
    }

    fn in_an_input(&self, random: &mut Rng) -> usize {
        let children = self.clone();
        let input = self.input(random).map(move |n| children.run_in_job(n));
        values(ending(random).run(self.pool(), self.pool().batch(input, |n, _| n))).iter().sum()
    }

    fn in_a_consumer(&self, random: &mut Rng) -> usize {
        let (batch, mut sum) = (self.pool().batch(self.input(random), |_, _| ()), 0);
        let ending = pick(random, [Ending::Sink, Ending::Sink, Ending::Stream, Ending::StreamIn]);
        ending.consume(self.pool(), batch, |n, _| sum += self.run_in_job(n));
        sum
    }

    fn in_a_callback(&self, random: &mut Rng) -> usize {
        let (children, sums, mut next) = (self.clone(), Log::new(), 0);
        let batch = self.pool().batch(self.input(random), |_, _| ()).on_progress(move |progress| {
            (next..progress.finished).for_each(|n| sums.push(children.run_in_job(n)));
            next = progress.finished;
        });
        ending(random).run(self.pool(), batch);
        sums.get().iter().sum()
    }

    fn in_a_crawl(&self, random: &mut Rng) -> usize {
        let (job, count) = (self.job(), self.count);
        let crawl = self.pool().try_crawl([0], move |n, found, ctx| {
            found.extend(0..count);
            job(n, ctx)
        });
        let crawl = self.options(random).on_batch(crawl).unique_by(|&n| n);
        values(ending(random).run(self.pool(), crawl)).iter().sum()
    }

    fn with_timed_waits(&self, random: &mut Rng) -> usize {
        let patience = MS / 20 + micros(random, 500);
        let batch = self.pool().try_batch(self.input(random), self.job());
        if random.bool() {
            let handle = batch.spawn();
            while !handle.wait_timeout(patience) {}
            return handle.try_join_all().unwrap().iter().sum();
        }
        let (mut stream, mut sum) = (batch.stream(), 0);
        loop {
            match stream.next_timeout(patience) {
                Poll::Ready(Some(leaves)) => sum += leaves.unwrap(),
                Poll::Ready(None) => return sum,
                Poll::Pending => {}
            }
        }
    }

    /// Each child is alone in a race, or the only item of an `any` that can succeed.
    fn in_races(&self, random: &mut Rng) -> usize {
        let winner = |n| {
            let job = self.job();
            if random.bool() {
                return self.pool().try_batch([n], job).spawn().race().unwrap().unwrap();
            }
            let items = [None, Some(n), None];
            let batch = self.pool().try_batch(items, move |n, ctx| job(n.ok_or("lost")?, ctx));
            batch.spawn().any().unwrap()
        };
        (0..self.count).map(winner).sum()
    }

    fn delayed(&self, random: &mut Rng) -> usize {
        let wait_for = |n| {
            let job = self.job();
            let job = self.options(random).on_job(n, self.pool().try_job(move |ctx| job(n, ctx)));
            let task = job.delay(micros(random, 300)).submit();
            while random.bool() && !task.wait_timeout(micros(random, 300)) {}
            task.join().unwrap()
        };
        (0..self.count).map(wait_for).sum()
    }

    /// Each run takes one child. The last one ends the job, with the sum as its panic.
    fn periodically(&self, random: &mut Rng) -> usize {
        let (children, mut left, mut sum) = (self.clone(), 0..self.count, 0);
        let task = self.pool().every(MS / 20 + micros(random, 200), move |_| {
            sum += children.run(left.next().unwrap_or_else(|| boom(sum)));
        });
        let Cause::Panicked(panic) = task.join().unwrap_err().into_cause() else { unreachable!() };
        boom_id(panic.into_payload())
    }

    /// One more item fails and stops the batch. The children that this cancels are run afterwards.
    fn until_a_failure(&self, random: &mut Rng) -> usize {
        let mut items: Vec<_> = (0..self.count).map(Some).chain([None]).collect();
        random.shuffle(&mut items);
        let job = self.job();
        let batch = self.pool().try_batch(items.clone(), move |n, ctx| job(n.ok_or("stop")?, ctx));
        let outcomes = ending(random).run(self.pool(), batch.stop_after(1));
        let leaves = |(item, outcome): (Option<usize>, workcrew::Outcome<usize, _>)| {
            outcome.unwrap_or_else(|_| item.map_or(0, |n| self.run_in_job(n)))
        };
        items.into_iter().zip(outcomes).map(leaves).sum()
    }
}
