//! `fold_unordered` and `for_each`.

use std::collections::HashMap;

use rayon::prelude::*;
use workcrew::Pool;

use crate::peers::{with_orx, with_paralight, with_rayon};
use crate::race::{Rounds, Standings, Stopwatch};
use crate::table::Table;
use crate::work::{WORKERS, Work, duration_label, numbers, unknown};

pub fn rows(table: &mut Table) {
    for (nanos, count, target) in [(5, 4_000_000, 0.8), (20, 2_000_000, 0.95)] {
        let label = duration_label(nanos);
        table.row(format!("`fold_unordered`, items of {label}"), |rounds| {
            fold(rounds, Work::of(nanos), count, target)
        });
        table.row(format!("`for_each`, items of {label}"), |rounds| {
            for_each(rounds, Work::of(nanos), count, target)
        });
    }
    table.row("`fold_unordered`, a word count", word_count);
    table.row("`fold_unordered`, unknown length, 20 ns", unknown_length);
}

pub fn our_sum<I>(pool: &Pool, items: I, f: impl Fn(I::Item) -> u64 + Send + Sync) -> u64
where
    I: IntoIterator<IntoIter: Send, Item: Send>,
{
    pool.fold_unordered(items, || 0_u64, |sum, item| sum.wrapping_add(f(item)), u64::wrapping_add)
}

fn fold(rounds: Rounds, work: Work, count: usize, target: f64) -> Standings {
    let (ours, rayon) = (Pool::new(WORKERS), with_rayon::pool(WORKERS));
    let (mut paralight, items) = (with_paralight::pool(), numbers(count));
    let f = |&n: &u64| work.run(n);
    rounds
        .race(count)
        .target(target)
        .ours(|| our_sum(&ours, &items, f))
        .peer("rayon", || with_rayon::sum(&rayon, &items, f))
        .peer("paralight", || with_paralight::sum(&mut paralight, &items, f))
        .peer("orx-parallel", || with_orx::sum(&items, f))
        .run()
}

/// A contender that changes fresh numbers in place.
pub fn in_place(
    count: usize,
    mut change: impl FnMut(&mut [u64]),
) -> impl FnMut(&mut Stopwatch) -> Vec<u64> {
    move |watch| {
        let mut items = numbers(count);
        watch.time(|| change(&mut items));
        items
    }
}

fn for_each(rounds: Rounds, work: Work, count: usize, target: f64) -> Standings {
    let (ours, rayon) = (Pool::new(WORKERS), with_rayon::pool(WORKERS));
    let mut paralight = with_paralight::pool();
    let f = |n: &mut u64| *n = work.run(*n);
    rounds
        .race(count)
        .target(target)
        .prepared("workcrew", in_place(count, |items| ours.for_each(items, f)))
        .prepared("rayon", in_place(count, |items| with_rayon::for_each(&rayon, items, f)))
        .prepared(
            "paralight",
            in_place(count, |items| with_paralight::for_each(&mut paralight, items, f)),
        )
        .prepared("orx-parallel", in_place(count, |items| with_orx::for_each(items, f)))
        .run()
}

type Counts<'a> = HashMap<&'a str, u64>;

fn count_words<'a>(mut counts: Counts<'a>, line: &'a str) -> Counts<'a> {
    line.split_ascii_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
    counts
}

fn merge<'a>(a: Counts<'a>, b: Counts<'a>) -> Counts<'a> {
    let (mut large, small) = if a.len() < b.len() { (b, a) } else { (a, b) };
    small.into_iter().for_each(|(word, count)| *large.entry(word).or_default() += count);
    large
}

/// Lines of ten words out of 30,000, whose frequencies follow Zipf's law.
fn text(lines: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let word = |n| {
        let rank = 30_000_f64.powf(random.f64()) as u32;
        format!("word{rank}{}", if n % 10 == 9 { '\n' } else { ' ' })
    };
    (0..lines * 10).map(word).collect()
}

fn word_count(rounds: Rounds) -> Standings {
    let (ours, rayon, text) = (Pool::new(WORKERS), with_rayon::pool(WORKERS), text(100_000));
    let lines: Vec<_> = text.lines().collect();
    let in_parts_of = |least| {
        let parts = lines.par_iter().with_min_len(least).copied();
        rayon.install(|| parts.fold(Counts::new, count_words).reduce(Counts::new, merge))
    };
    rounds
        .race(lines.len())
        .target(1.0)
        .ours(|| ours.fold_unordered(lines.iter().copied(), Counts::new, count_words, merge))
        .peer("rayon", || in_parts_of(1))
        .peer("rayon, one part a worker", || in_parts_of(lines.len() / WORKERS))
        .run()
}

fn unknown_length(rounds: Rounds) -> Standings {
    let (ours, rayon) = (Pool::new(WORKERS), with_rayon::pool(WORKERS));
    let (count, work) = (500_000, Work::of(20));
    let f = |n| work.run(n);
    rounds
        .race(count)
        .target(3.0)
        .ours(|| our_sum(&ours, unknown(count), f))
        .peer("rayon `par_bridge`", || {
            rayon.install(|| unknown(count).par_bridge().map(f).reduce(|| 0, u64::wrapping_add))
        })
        .run()
}
