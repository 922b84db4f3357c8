//! `map`, beside the libraries for data parallelism.

use std::cell::RefCell;
use std::time::Duration;

use workcrew::Pool;

use crate::race::{Race, Table};
use crate::work::{WORKERS, Work, duration_label, numbers, rayon_pool};

/// The three preludes name the same methods, so each gets a module.
pub mod with_rayon {
    use rayon::prelude::*;

    pub fn map<X: Sync, T: Send>(
        pool: &rayon::ThreadPool,
        items: &[X],
        f: impl Fn(&X) -> T + Sync + Send,
    ) -> Vec<T> {
        pool.install(|| items.par_iter().map(f).collect())
    }

    pub fn map_singly(
        pool: &rayon::ThreadPool,
        items: &[u64],
        f: impl Fn(&u64) -> u64 + Sync + Send,
    ) -> Vec<u64> {
        pool.install(|| items.par_iter().with_max_len(1).map(f).collect())
    }
}

mod with_paralight {
    use paralight::prelude::*;

    pub fn pool() -> ThreadPool {
        let num_threads = ThreadCount::try_from(super::WORKERS).unwrap();
        let (range_strategy, cpu_pinning) = (RangeStrategy::WorkStealing, CpuPinningPolicy::No);
        ThreadPoolBuilder { num_threads, range_strategy, cpu_pinning }.build()
    }

    pub fn map(pool: &mut ThreadPool, items: &[u64], f: impl Fn(&u64) -> u64 + Sync) -> Vec<u64> {
        items.par_iter().map(f).with_thread_pool(pool).collect()
    }
}

mod with_orx {
    use orx_parallel::*;

    pub fn map(items: &[u64], f: impl Fn(&u64) -> u64 + Copy + Send + Sync) -> Vec<u64> {
        items.par().num_threads(super::WORKERS).map(f).collect()
    }
}

pub fn repeat<T>(times: usize, mut map: impl FnMut() -> T) -> T {
    (1..times).for_each(|_| drop(std::hint::black_box(map())));
    map()
}

pub fn rows(table: &mut Table) {
    let (ours, rayon, paralight) =
        (Pool::new(WORKERS), rayon_pool(WORKERS), RefCell::new(with_paralight::pool()));

    let even = [
        (20, 2_000_000, 1, 0.85),
        (250, 300_000, 1, 0.95),
        (50_000, 2000, 1, 0.97),
        (250, 64, 2000, 1.5),
    ];
    for (nanos, count, times, target) in even {
        let (items, work) = (numbers(count), Work::of(nanos));
        let f = |&n: &u64| work.run(n);
        let size = if times > 1 { format!("{count} ") } else { String::new() };
        let race =
            Race::new(format!("`map`, {size}items of {}", duration_label(nanos)), count * times)
                .target(target)
                .ours(|| repeat(times, || ours.map(&items, f)))
                .peer("rayon", || repeat(times, || with_rayon::map(&rayon, &items, f)))
                .peer("paralight", || {
                    repeat(times, || with_paralight::map(&mut paralight.borrow_mut(), &items, f))
                })
                .peer("orx-parallel", || repeat(times, || with_orx::map(&items, f)));
        table.run(race);
    }

    let (items, quick, slow) = (numbers(10_000), Work::of(250), Work::of(1_000_000));
    for (place, first) in [("start", 0), ("middle", 6100), ("end", 9900)] {
        let f =
            |&n: &u64| if (first..first + 100).contains(&n) { slow.run(n) } else { quick.run(n) };
        let race = Race::new(format!("`map`, 1% slow items at the {place}"), items.len())
            .target(0.95)
            .ours(|| ours.map(&items, f))
            .peer("rayon", || with_rayon::map(&rayon, &items, f))
            .peer("rayon `with_max_len(1)`", || with_rayon::map_singly(&rayon, &items, f))
            .peer("paralight", || with_paralight::map(&mut paralight.borrow_mut(), &items, f));
        table.run(race);
    }

    let (ours, rayon, items) = (Pool::new(32), rayon_pool(32), numbers(20_000));
    let f = |&n: &u64| {
        if (12_200..12_400).contains(&n) {
            std::thread::sleep(Duration::from_millis(10));
        }
        quick.run(n)
    };
    let race = Race::new("`map`, 1% sleeping items, 32 workers", items.len())
        .target(0.95)
        .ours(|| ours.map(&items, f))
        .peer("rayon `with_max_len(1)`", || with_rayon::map_singly(&rayon, &items, f));
    table.run(race);
}
