//! Recursion, with `join` and with `map`.

use std::num::NonZero;
use std::ops::Range;

use workcrew::Pool;

use crate::answer::{digest, mix};
use crate::peers::with_rayon;
use crate::race::{Race, Rounds, Standings, Stopwatch};
use crate::table::Table;
use crate::work::{WORKERS, repeat, sleep_ms};

pub fn rows(table: &mut Table) {
    table.row("`join`, the sum of an unbalanced tree", |rounds| {
        tree_sum(rounds, WORKERS, &Node::tree(1_000_000)).target(2.0).run()
    });
    table.row("`join`, two closures that block", blocking);
    table.row("`join`, quicksort with a cutoff", sorting);
    table.row("recursive `map`, a lopsided tree, 8 workers", |rounds| {
        lopsided(rounds, |pool| visit_with_map(pool, LEAVES))
    });
    table.row("`join`, a lopsided tree, 8 workers", |rounds| {
        lopsided(rounds, |pool| visit(pool, LEAVES))
    });
}

/// Lets one recursion run on our pool and on rayon's.
trait Fork: Sync {
    fn fork<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B);
}

impl Fork for Pool {
    fn fork<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.join(a, b)
    }
}

/// The rayon pool that the caller is on.
struct Rayon;

impl Fork for Rayon {
    fn fork<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        rayon::join(a, b)
    }
}

pub struct Node {
    value: u64,
    children: [Option<Box<Node>>; 2],
}

impl Node {
    /// A tree whose left branches have a quarter of the nodes. Each value is its subtree's size.
    pub fn tree(nodes: u64) -> Self {
        let left = (nodes - 1) / 4;
        let child = |nodes| (nodes > 0).then(|| Box::new(Self::tree(nodes)));
        Self { value: nodes, children: [left, nodes - 1 - left].map(child) }
    }

    fn sum(&self, pool: &impl Fork) -> u64 {
        let side = |side: usize| self.children[side].as_ref().map_or(0, |node| node.sum(pool));
        let (left, right) = pool.fork(move || side(0), move || side(1));
        self.value + left + right
    }

    fn sum_with_chili(&self, scope: &mut chili::Scope<'_>) -> u64 {
        let side = |side: usize, scope: &mut chili::Scope<'_>| {
            self.children[side].as_ref().map_or(0, |node| node.sum_with_chili(scope))
        };
        let (left, right) = scope.join(move |s| side(0, s), move |s| side(1, s));
        self.value + left + right
    }
}

/// chili is not ranked: it shares work only at a heartbeat, so it cannot run closures that block.
pub fn tree_sum(rounds: Rounds, workers: usize, tree: &Node) -> Race<'_> {
    let (ours, rayon) = (Pool::new(workers), with_rayon::pool(workers));
    let config = chili::Config { thread_count: NonZero::new(workers), ..Default::default() };
    let chili = chili::ThreadPool::with_config(config);
    rounds
        .race(tree.value as usize)
        .ours(move || tree.sum(&ours))
        .peer("rayon", move || rayon.install(|| tree.sum(&Rayon)))
        .unranked("chili", move || tree.sum_with_chili(&mut chili.scope()))
}

fn leaf(n: u64) -> u64 {
    sleep_ms(2);
    n
}

fn blocking(rounds: Rounds) -> Standings {
    let (ours, rayon, calls) = (Pool::new(WORKERS), with_rayon::pool(WORKERS), 15);
    rounds
        .race(calls)
        .target(0.97)
        .ours(|| repeat(calls, || <[_; 2]>::from(ours.join(|| leaf(1), || leaf(2)))))
        .peer("rayon", || repeat(calls, || <[_; 2]>::from(rayon.join(|| leaf(1), || leaf(2)))))
        .run()
}

fn quicksort(pool: &impl Fork, items: &mut [u64]) {
    if items.len() <= 2048 {
        return items.sort_unstable();
    }
    let (pivot, mut smaller) = (items[items.len() - 1], 0);
    for index in 0..items.len() {
        let is_smaller = items[index] <= pivot;
        items.swap(index, smaller);
        smaller += usize::from(is_smaller);
    }
    let (left, right) = items.split_at_mut(smaller);
    pool.fork(|| quicksort(pool, &mut left[..smaller - 1]), || quicksort(pool, right));
}

fn sorting(rounds: Rounds) -> Standings {
    let (ours, rayon) = (Pool::new(WORKERS), with_rayon::pool(WORKERS));
    let mut random = fastrand::Rng::with_seed(1);
    let items: Vec<_> = (0..1_000_000).map(|_| random.u64(..)).collect();
    let sorted = |watch: &mut Stopwatch, sort: &dyn Fn(&mut [u64])| {
        let mut items = items.clone();
        watch.time(|| sort(&mut items));
        assert!(items.is_sorted());
        items
    };
    let on_rayon = |items: &mut [u64]| rayon.install(|| quicksort(&Rayon, items));
    rounds
        .race(items.len())
        .target(0.97)
        .prepared("workcrew", |watch| sorted(watch, &|items| quicksort(&ours, items)))
        .prepared("rayon", |watch| sorted(watch, &on_rayon))
        .run()
}

const LEAVES: Range<u64> = 0..512;

/// The top levels split off one leaf each, and there are more of them than workers. So every worker
/// comes to wait for the one that has the balanced rest.
fn branches(Range { start, end }: Range<u64>) -> Option<[Range<u64>; 2]> {
    let middle = if start < 16 { start + 1 } else { start.midpoint(end) };
    (end - start > 1).then_some([start..middle, middle..end])
}

fn visit(pool: &impl Fork, leaves: Range<u64>) -> u64 {
    let Some([left, right]) = branches(leaves.clone()) else { return leaf(leaves.start) };
    let (left, right) = pool.fork(|| visit(pool, left), || visit(pool, right));
    mix(left, right)
}

fn visit_with_map(pool: &Pool, leaves: Range<u64>) -> u64 {
    let Some(branches) = branches(leaves.clone()) else { return leaf(leaves.start) };
    digest(pool.map(branches, |branch| visit_with_map(pool, branch)))
}

fn lopsided(rounds: Rounds, visit_ours: impl Fn(&Pool) -> u64) -> Standings {
    let (ours, rayon) = (Pool::new(8), with_rayon::pool(8));
    rounds
        .few()
        .race(LEAVES.count())
        .target(0.9)
        .ours(|| visit_ours(&ours))
        .peer("rayon", || rayon.install(|| visit(&Rayon, LEAVES)))
        .run()
}
