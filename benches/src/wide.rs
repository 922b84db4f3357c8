//! A survey for cliffs: every interface, over sizes, item types and worker counts.

use std::cell::LazyCell;
use std::convert::Infallible;
use std::hint::black_box;
use std::sync::Arc;

use rayon::prelude::*;
use workcrew::{Limit, Pool};

use crate::answer::{Answer, sum};
use crate::folds::{in_place, our_sum};
use crate::joins::{Node, tree_sum};
use crate::peers::{with_pariter, with_rayon};
use crate::race::{Race, Rounds, Standings};
use crate::table::Table;
use crate::work::{WORKERS, Work, numbers, repeat, short_strings, unknown};
use crate::{crawls, maps};

pub fn rows(table: &mut Table) {
    let work = Work::of(100);
    let f = move |&n: &u64| work.run(n);
    for count in [0, 1, 10, 1000, 10_000_000] {
        interfaces(table, WORKERS, &format!("{count} items"), || numbers(count), f);
    }
    for workers in [1, 8, 64] {
        interfaces(table, workers, &format!("{workers} workers"), || numbers(200_000), f);
    }
    interfaces(table, WORKERS, "`String`", || short_strings(200_000), |line| line.to_uppercase());
    let blocks = || (0..50_000).map(|n| [n; 128]).collect();
    interfaces(table, WORKERS, "1 KiB", blocks, |block: &[u64; 128]| block.map(|n| n + 1));

    for workers in [1, 2, 8, 64] {
        let name = |work| format!("{work}, {workers} workers");
        table.row(name("nested `map`"), |rounds| {
            maps::nested(rounds, workers, &numbers(400), &numbers(400), work).run()
        });
        table.row(name("`join`"), |rounds| tree_sum(rounds, workers, &Node::tree(500_000)).run());
        table
            .row(name("`try_crawl` of a tree"), |rounds| crawls::tree(rounds, workers, work).run());
        table.row(name("`scope`"), |rounds| scope(rounds, workers, work));
        table.row(name("build, use and drop a pool"), |rounds| lifetime(rounds, workers));
    }
}

fn scope(rounds: Rounds, workers: usize, work: Work) -> Standings {
    let (ours, rayon, count) = (Pool::new(workers), with_rayon::pool(workers), 50_000);
    let on_ours = |items: &mut [u64]| {
        ours.scope(|s| items.iter_mut().for_each(|n| s.execute(move || *n = work.run(*n))));
    };
    let on_rayon = |items: &mut [u64]| {
        rayon
            .in_place_scope(|s| items.iter_mut().for_each(|n| s.spawn(move |_| *n = work.run(*n))));
    };
    rounds
        .race(count)
        .prepared("workcrew", in_place(count, on_ours))
        .prepared("rayon", in_place(count, on_rayon))
        .run()
}

fn lifetime(rounds: Rounds, workers: usize) -> Standings {
    let on_rayon = || {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(workers);
        builder.build_scoped(|thread| thread.run(), |pool| pool.install(|| 1_u64))
    };
    rounds
        .race(20)
        .ours(|| repeat(20, || Pool::new(workers).submit(|| 1_u64).join()))
        .peer("rayon", || repeat(20, on_rayon))
        .run()
}

/// The pools and the input that the rows of one size, type or worker count share.
struct Setup<X> {
    ours: Pool,
    rayon: rayon::ThreadPool,
    items: Arc<Vec<X>>,
}

impl<X: Clone + Send + Sync + 'static> Setup<X> {
    /// Small inputs are run many times.
    fn race<'a, A: Answer, B: Answer>(
        &self,
        rounds: Rounds,
        ours: impl Fn() -> A + 'a,
        (name, peer): (&'static str, impl Fn() -> B + 'a),
    ) -> Race<'a> {
        let count = self.items.len().max(1);
        let calls = (100_000 / count).clamp(1, 200);
        let rounds = if count > 1_000_000 { rounds.few() } else { rounds };
        let race = rounds.race(count * calls).ours(move || repeat(calls, &ours));
        race.peer(name, move || repeat(calls, &peer))
    }

    /// Copies of the items, from an input of unknown length.
    fn input(&self) -> impl Iterator<Item = X> + Send + use<X> {
        let items = Arc::clone(&self.items);
        unknown(items.len()).map(move |n| items[n as usize].clone())
    }
}

fn interfaces<X, T>(
    table: &mut Table,
    workers: usize,
    label: &str,
    items: impl FnOnce() -> Vec<X>,
    f: impl Fn(&X) -> T + Copy + Send + Sync + 'static,
) where
    X: Clone + Send + Sync + 'static,
    T: Answer + Send + 'static,
{
    let s = LazyCell::new(|| Setup {
        ours: Pool::new(workers),
        rayon: with_rayon::pool(workers),
        items: Arc::new(items()),
    });
    let name = |interface| format!("`{interface}`, {label}");

    let collected = ("rayon", || with_rayon::map(&s.rayon, &s.items, f));
    let map = || s.ours.map(s.items.iter(), f);
    table.row(name("map"), |rounds| s.race(rounds, map, collected).run());
    let try_map = || s.ours.try_map(s.items.iter(), |item| Ok::<_, String>(f(item)));
    table.row(name("try_map"), |rounds| s.race(rounds, try_map, collected).run());
    let borrowing = || s.ours.batch(s.items.iter(), move |item, _| f(item));
    let all_settled = || borrowing().all_settled();
    table.row(name("all_settled"), |rounds| s.race(rounds, all_settled, collected).run());
    let limited = || borrowing().limit(&Limit::new(workers + 1)).all();
    table.row(name("limit"), |rounds| s.race(rounds, limited, collected).run());
    let crawl = || s.ours.try_crawl(s.items.iter(), |item, _, _| Ok::<_, String>(f(item))).all();
    table.row(name("try_crawl"), |rounds| s.race(rounds, crawl, collected).run());

    let value = move |item: &X| f(item).fingerprint();
    let summed = ("rayon", || with_rayon::sum(&s.rayon, &s.items, value));
    let fold = || our_sum(&s.ours, s.items.iter(), value);
    table.row(name("fold_unordered"), |rounds| s.race(rounds, fold, summed).run());

    // These have no answer to compare. The main table's rows have.
    let discard = move |item: &X| drop(black_box(f(item)));
    let visited = || {
        let items = s.items.par_iter();
        s.rayon.install(|| items.for_each(discard));
    };
    let for_each = || s.ours.for_each(s.items.iter(), discard);
    table.row(name("for_each"), |rounds| s.race(rounds, for_each, ("rayon", visited)).run());

    let piped = ("pariter", || {
        let values = with_pariter::map(workers, 1024, s.input(), move |item| f(&item));
        sum(values.map(T::fingerprint))
    });
    let owning = || s.ours.batch(s.input(), move |item, _| f(&item));
    let sink = || {
        let mut sum = 0_u64;
        let Ok(()) = owning().try_for_each(|outcome| {
            sum = sum.wrapping_add(outcome.fingerprint());
            Ok::<(), Infallible>(())
        });
        sum
    };
    table.row(name("try_for_each"), |rounds| s.race(rounds, sink, piped).run());
    let unordered = || sum(owning().stream().unordered().map(|(_, outcome)| outcome.fingerprint()));
    table.row(name("unordered"), |rounds| s.race(rounds, unordered, piped).run());
}
