//! `map`, beside the libraries for data parallelism.

use workcrew::Pool;

use crate::answer::{Answer, digest};
use crate::peers::{with_orx, with_paralight, with_rayon};
use crate::race::{Race, Rounds, Standings};
use crate::table::Table;
use crate::work::{WORKERS, Work, duration_label, numbers, repeat, short_strings, sleep_ms};

pub fn rows(table: &mut Table) {
    // The time of an item, the number of items, the number of calls, and the target.
    let even_work = [
        (5, 4_000_000, 1, 0.75),
        (20, 2_000_000, 1, 0.95),
        (250, 300_000, 1, 0.95),
        (50_000, 2000, 1, 0.97),
        (100, 900, 400, 1.0),
        (250, 60, 1000, 1.5),
    ];
    for (nanos, count, calls, target) in even_work {
        let size = if calls > 1 { format!("{count} ") } else { String::new() };
        table.row(format!("`map`, {size}items of {}", duration_label(nanos)), |rounds| {
            let work = Work::of(nanos);
            even(rounds, &numbers(count), calls, move |&n| work.run(n)).target(target).run()
        });
    }
    table.row("`map`, short `String`s", |rounds| {
        even(rounds, &short_strings(200_000), 1, |line| line.to_uppercase()).target(0.9).run()
    });
    table.row("`map`, results of 800 bytes", |rounds| {
        even(rounds, &numbers(40_000), 5, |&n| [n; 100]).target(0.9).run()
    });
    table.row("nested `map`, 40 inner items of 250 ns", |rounds| {
        nested(rounds, WORKERS, &numbers(5000), &numbers(40), Work::of(250)).target(0.95).run()
    });
    for (place, first) in [("start", 0), ("middle", 6100), ("end", 9900)] {
        table.row(format!("`map`, 1% slow items at the {place}"), |rounds| cluster(rounds, first));
    }
    table.row("`map`, 1% sleeping items, 32 workers", sleeping_cluster);
}

fn even<'a, X: Sync, T: Answer + Send>(
    rounds: Rounds,
    items: &'a [X],
    calls: usize,
    f: impl Fn(&X) -> T + Copy + Send + Sync + 'a,
) -> Race<'a> {
    let (ours, rayon) = (Pool::new(WORKERS), with_rayon::pool(WORKERS));
    let mut paralight = with_paralight::pool();
    rounds
        .race(items.len() * calls)
        .ours(move || repeat(calls, || ours.map(items, f)))
        .peer("rayon", move || repeat(calls, || with_rayon::map(&rayon, items, f)))
        .peer("paralight", move || repeat(calls, || with_paralight::map(&mut paralight, items, f)))
        .peer("orx-parallel", move || repeat(calls, || with_orx::map(items, f)))
}

/// A map of `inner` for each of `outer`.
pub fn nested<'a>(
    rounds: Rounds,
    workers: usize,
    outer: &'a [u64],
    inner: &'a [u64],
    work: Work,
) -> Race<'a> {
    let (ours, rayon) = (Pool::new(workers), with_rayon::pool(workers));
    let f = move |&n: &u64| work.run(n);
    rounds
        .race(outer.len() * inner.len())
        .ours(move || ours.map(outer, |_| digest(ours.map(inner, f))))
        .peer("rayon", move || {
            with_rayon::map(&rayon, outer, |_| digest(with_rayon::nested_map(inner, f)))
        })
}

fn cluster(rounds: Rounds, first: u64) -> Standings {
    let (ours, rayon) = (Pool::new(WORKERS), with_rayon::pool(WORKERS));
    let mut paralight = with_paralight::pool();
    let (items, quick, slow) = (numbers(10_000), Work::of(250), Work::of(1_000_000));
    let f = |&n: &u64| if (first..first + 100).contains(&n) { slow.run(n) } else { quick.run(n) };
    rounds
        .race(items.len())
        .target(0.95)
        .ours(|| ours.map(&items, f))
        .peer("rayon", || with_rayon::map(&rayon, &items, f))
        .peer("rayon `with_max_len(1)`", || with_rayon::map_singly(&rayon, &items, f))
        .peer("paralight", || with_paralight::map(&mut paralight, &items, f))
        .run()
}

fn sleeping_cluster(rounds: Rounds) -> Standings {
    let (ours, rayon) = (Pool::new(32), with_rayon::pool(32));
    let (items, quick) = (numbers(20_000), Work::of(250));
    let f = |&n: &u64| {
        if (12_200..12_400).contains(&n) {
            sleep_ms(10);
        }
        quick.run(n)
    };
    rounds
        .race(items.len())
        .target(0.95)
        .ours(|| ours.map(&items, f))
        .peer("rayon `with_max_len(1)`", || with_rayon::map_singly(&rayon, &items, f))
        .run()
}
