//! `for_each` and `fold_unordered` see each item once, on the workers.

use std::collections::{HashMap, HashSet};
use std::thread;

use workcrew::Pool;

use crate::support::*;

fn gather(pool: &Pool, items: impl Iterator<Item = usize> + Send) -> Vec<usize> {
    let push = |mut seen: Vec<_>, n| {
        seen.push(n);
        seen
    };
    sorted(pool.fold_unordered(items, Vec::new, push, |a, b| [a, b].concat()))
}

#[test]
fn each_item_is_seen_once_at_every_size() {
    let _watch = watch();
    for workers in [1, 2, 7] {
        let pool = Pool::new(workers);
        for length in Length::BOTH {
            for items in [0, 1, 2, 63, 1000, 30_000] {
                assert_eq!(gather(&pool, length.of(0..items)), upto(items));
                let seen = Log::new();
                pool.for_each(length.of(0..items), |n| seen.push(n));
                assert_eq!(sorted(seen.get()), upto(items));
            }
        }
    }
}

#[test]
fn a_wrong_size_hint_costs_no_item() {
    struct Claims(usize, std::ops::Range<usize>);
    impl Iterator for Claims {
        type Item = usize;
        fn next(&mut self) -> Option<usize> {
            self.1.next()
        }
        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.0, Some(self.0))
        }
    }
    let _watch = watch();
    let pool = Pool::new(2);
    for claimed in [0, 10, 5000, usize::MAX] {
        assert_eq!(gather(&pool, Claims(claimed, 0..1000)), upto(1000));
    }
}

#[test]
fn items_and_accumulators_may_borrow() {
    let _watch = watch();
    let (pool, text, mut slots) = (Pool::new(3), "a b a c a b".repeat(100), [0; 500]);
    pool.for_each(slots.iter_mut().zip(0..), |(slot, n)| *slot = n);
    assert_eq!(slots[..], upto(500));

    fn add<'t>(
        mut all: HashMap<&'t str, usize>,
        (word, n): (&'t str, usize),
    ) -> HashMap<&'t str, usize> {
        *all.entry(word).or_default() += n;
        all
    }
    let words = text.split(' ').map(|word| (word, 1));
    let counts = pool.fold_unordered(words, HashMap::new, add, |a, b| b.into_iter().fold(a, add));
    assert_eq!(counts, HashMap::from([("a", 201), ("b", 101), ("c", 100), ("ba", 99)]));
}

#[test]
fn no_items_give_the_initial_value() {
    let _watch = watch();
    let pool = Pool::new(2);
    for length in Length::BOTH {
        assert_eq!(pool.fold_unordered(length.of(0..0), || 7, |_, n| n, |a, b| a + b), 7);
    }
}

#[test]
fn there_is_at_most_one_accumulator_for_each_worker_and_each_is_merged() {
    let _watch = watch();
    let pool = Pool::builder().workers(3).thread_name("crew").build().unwrap();
    for (length, is_nested) in Length::BOTH.into_iter().flat_map(|l| [(l, false), (l, true)]) {
        let (made, started) = (Count::new(), Count::new());
        let init = || {
            made.bump();
            HashSet::new()
        };
        let step = |mut threads: HashSet<_>, _| {
            started.meet(3);
            threads.insert(thread::current().name().unwrap().to_owned());
            threads
        };
        let fold = || pool.fold_unordered(length.of(0..10_000), init, step, |a, b| &a | &b);
        let threads = if is_nested { in_job(&pool, fold) } else { fold() };
        assert_eq!(sorted(Vec::from_iter(threads)), ["crew-0", "crew-1", "crew-2"]);
        assert_eq!(made.get(), 3);
    }
}

#[test]
fn no_item_waits_behind_a_slow_one_while_a_worker_idles() {
    let _watch = watch();
    let pool = Pool::new(2);
    for length in Length::BOTH {
        let meet = |both: Count, n| {
            if matches!(n, 7777 | 7778) {
                both.meet(2);
            }
        };
        let [first, second] = [(); 2].map(|()| Count::new());
        pool.for_each(length.of(0..10_000), |n| meet(first, n));
        pool.fold_unordered(length.of(0..10_000), || (), |(), n| meet(second, n), |(), ()| ());
    }
}

#[test]
fn a_step_may_fold_in_turn() {
    let _watch = watch();
    for workers in [1, 3] {
        let pool = Pool::new(workers);
        let step = |sum, n| sum + gather(&pool, 0..n).len();
        assert_eq!(pool.fold_unordered(0..100, || 0, step, |a, b| a + b), 4950);
    }
}

#[test]
fn a_panic_stops_the_rest_and_is_raised_once_nothing_is_running() {
    let _watch = watch();
    let pool = Pool::new(2);
    for is_fold in [false, true] {
        let (started, ended) = (Count::new(), Count::new());
        let job = |n: usize| {
            started.meet(2);
            match n {
                0 => boom(7),
                _ => {
                    linger();
                    ended.bump();
                }
            }
        };
        let panic = panic_of(|| match is_fold {
            true => pool.fold_unordered(0.., || (), |(), n| job(n), |(), ()| ()),
            false => pool.for_each(0.., job),
        });
        assert_eq!((boom_id(panic), ended.get() + 1), (7, started.get()));
    }
}

#[test]
fn every_accumulator_is_dropped_whichever_function_panics() {
    let _watch = watch();
    let pool = Pool::new(2);
    for culprit in 0..4 {
        let (made, dropped, started) = (Count::new(), Count::new(), Count::new());
        let trip = |function: usize| {
            if function == culprit {
                boom(culprit);
            }
        };
        let input = Length::Unknown.of(0..1000).inspect(|&n| {
            if n == 900 {
                trip(0);
            }
        });
        let init = || {
            trip(1);
            made.bump();
            dropped.token()
        };
        let step = |sum, _| {
            started.meet(2);
            trip(2);
            sum
        };
        let panic = panic_of(|| {
            pool.fold_unordered(input, init, step, |a, _| {
                trip(3);
                a
            })
        });
        assert_eq!((boom_id(panic), dropped.get()), (culprit, made.get()));
    }
}

#[test]
fn no_step_is_lost_when_a_waiting_step_helps_with_its_own_fold() {
    let _watch = watch();
    let (folding, full) = (Pool::new(1), pool_with_queue(1, 1));
    let step = |sum, n| {
        (0..3).for_each(|_| full.execute(|| ()));
        sum + n
    };
    for _ in 0..20 {
        assert_eq!(in_job(&full, || folding.fold_unordered(0..20, || 0, step, |a, b| a + b)), 190);
    }
}
