//! A survey for cliffs: every interface, over sizes, item types and worker counts.

use std::convert::Infallible;
use std::sync::Arc;

use workcrew::Pool;

use crate::maps::{repeat, with_rayon};
use crate::race::{Answer, Race, Table};
use crate::streams::{unknown, with_pariter};
use crate::work::{WORKERS, Work, digest, numbers, rayon_pool};

pub fn rows(table: &mut Table) {
    let work = Work::of(100);
    for count in [0, 1, 10, 1000, 10_000_000] {
        interfaces(table, WORKERS, &format!("{count} items"), numbers(count), move |&n| {
            work.run(n)
        });
    }
    for workers in [1, 8, 64] {
        interfaces(table, workers, &format!("{workers} workers"), numbers(200_000), move |&n| {
            work.run(n)
        });
    }
    let strings = (0..200_000).map(|n| format!("line number {n}")).collect();
    interfaces(table, WORKERS, "`String`", strings, |line: &String| line.to_uppercase());
    let blocks = (0..50_000).map(|n| [n; 128]).collect();
    interfaces(table, WORKERS, "1 KiB", blocks, |block: &[u64; 128]| block.map(|n| n + 1));

    for workers in [1, 2, 8, 64] {
        let (ours, rayon, items) = (Pool::new(workers), rayon_pool(workers), numbers(400));
        let f = |&n: &u64| work.run(n);
        let race = Race::new(format!("nested `map`, {workers} workers"), items.len() * items.len())
            .ours(|| ours.map(&items, |_| digest(ours.map(&items, f))))
            .peer("rayon", || {
                with_rayon::map(&rayon, &items, |_| digest(with_rayon::map(&rayon, &items, f)))
            });
        table.run(race);

        let race = Race::new(format!("`scope`, {workers} workers"), 50_000)
            .ours(|| {
                let mut items = numbers(50_000);
                ours.scope(|s| items.iter_mut().for_each(|n| s.execute(move || *n = work.run(*n))));
                items
            })
            .peer("rayon", || {
                let mut items = numbers(50_000);
                rayon.in_place_scope(|s| {
                    items.iter_mut().for_each(|n| s.spawn(move |_| *n = work.run(*n)))
                });
                items
            });
        table.run(race);

        let race = Race::new(format!("build, use and drop a pool, {workers} workers"), 20)
            .ours(|| repeat(20, || Pool::new(workers).submit(|| 1_u64).join().unwrap()))
            .peer("rayon", || {
                let builder = || rayon::ThreadPoolBuilder::new().num_threads(workers);
                repeat(20, || {
                    builder()
                        .build_scoped(|thread| thread.run(), |pool| pool.install(|| 1_u64))
                        .unwrap()
                })
            });
        table.run(race);
    }
}

fn interfaces<X, T>(
    table: &mut Table,
    workers: usize,
    label: &str,
    items: Vec<X>,
    f: impl Fn(&X) -> T + Copy + Send + Sync + 'static,
) where
    X: Clone + Send + Sync + 'static,
    T: Answer + Send + 'static,
{
    let (ours, rayon, count) = (Pool::new(workers), rayon_pool(workers), items.len());
    let items = Arc::new(items);
    let times = (100_000 / count.max(1)).clamp(1, 200);
    let race = |name: &str| Race::new(format!("`{name}`, {label}"), count.max(1) * times);
    let collected = || repeat(times, || with_rayon::map(&rayon, &items, f));
    table.run(
        race("map").ours(|| repeat(times, || ours.map(items.iter(), f))).peer("rayon", collected),
    );
    let try_map = || ours.try_map(items.iter(), |item| Ok::<_, String>(f(item)));
    table.run(race("try_map").ours(|| repeat(times, try_map)).peer("rayon", collected));
    let all_settled = || ours.batch(items.iter(), |item, _| f(item)).all_settled();
    table.run(race("all_settled").ours(|| repeat(times, all_settled)).peer("rayon", collected));

    let input = || {
        let items = Arc::clone(&items);
        unknown(count).map(move |n| items[n as usize].clone())
    };
    let add = |sum: u64, value: T| sum.wrapping_add(value.fingerprint());
    let piped = || {
        repeat(times, || {
            with_pariter(workers, Some(1024), input(), move |item| f(&item)).fold(0, add)
        })
    };
    let batch = || ours.batch(input(), move |item, _| f(&item));
    let sink = || {
        let mut sum = 0;
        let Ok(()) = batch().try_for_each(|outcome| {
            sum = add(sum, outcome.unwrap());
            Ok::<(), Infallible>(())
        });
        sum
    };
    table.run(race("try_for_each").ours(|| repeat(times, sink)).peer("pariter", piped));
    let unordered =
        || batch().stream().unordered().map(|(_, outcome)| outcome.unwrap()).fold(0, add);
    table.run(race("unordered").ours(|| repeat(times, unordered)).peer("pariter", piped));
}
