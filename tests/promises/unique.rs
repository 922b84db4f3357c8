//! `unique_by` drops an item whose key it has seen, before the item gets a number.

use workcrew::{CancelToken, Pool};

use crate::support::*;

#[test]
fn the_first_item_of_each_key_is_kept_and_the_numbers_have_no_gaps() {
    let _watch = watch();
    let pool = Pool::new(3);
    for (ending, length) in Ending::with_lengths() {
        let (dropped, reports) = (Count::new(), Log::new());
        let input = length.of((0..3000).map(move |n| (n, dropped.token())));
        let batch = pool.batch(input, |(n, _), ctx| (ctx.index(), n)).unique_by(|(n, _)| n / 3);
        let batch = batch.on_progress(move |p| reports.push((p.finished, p.total)));
        assert!(values(ending.run(&pool, batch)).into_iter().eq((0..1000).map(|n| (n, 3 * n))));
        assert_eq!((dropped.get(), reports.get().pop()), (3000, Some((1000, Some(1000)))));
    }
}

#[test]
fn the_length_of_the_input_becomes_unknown() {
    let _watch = watch();
    let (pool, stop) = (Pool::new(1), CancelToken::new());
    stop.cancel();
    for ending in Ending::each() {
        let batch = pool.batch(0..100, |n, _| n).unique_by(|&n| n).cancel_on(&stop);
        assert_eq!(sketch(&ending.run(&pool, batch)), "u");
    }
}

#[test]
fn a_crawl_of_a_graph_with_cycles_visits_each_node_once() {
    let _watch = watch();
    let pool = Pool::new(4);
    for (ending, length) in Ending::with_lengths() {
        let crawl = pool.try_crawl(length.of([0, 0, 7]), |n, found, ctx| {
            found.extend([n, n + 1, n + 1, 3 * n].map(|next| next % 500));
            fails_once(n, ctx)
        });
        let crawl = crawl.unique_by(|&n| n).retry(at_once(2));
        assert_eq!(sorted(values(ending.run(&pool, crawl))), upto(500));
    }
}

#[test]
fn a_duplicate_reaches_no_other_option_whatever_their_order() {
    let _watch = watch();
    let (pool, asked) = (Pool::new(2), Log::new());
    let batch = pool.batch([1, 1, 2, 1], |n, _| n).limit_by(1, |&n| asked.push(n));
    assert_eq!(batch.unique_by(|&n| n).priority_by(|&n| n).all().unwrap(), [1, 2]);
    assert_eq!(asked.get(), [1, 2]);
}

#[test]
fn it_may_come_before_dependencies_or_be_given_twice() {
    let _watch = watch();
    let pool = Pool::new(2);
    let batch = || pool.batch([2, 1, 2, 0, 1, 3], |n: usize, _| n).unique_by(|&n| n);
    let chain = batch().dependencies(|&n| n, |&n| n.checked_sub(1)).unwrap();
    assert_eq!(chain.all().unwrap(), [2, 1, 0, 3]);
    assert_eq!(batch().unique_by(|n| n % 2).all().unwrap(), [2, 1]);
}

#[test]
fn a_stop_ends_the_reading_of_an_endless_run_of_duplicates() {
    let _watch = watch();
    let pool = Pool::new(2);
    let batch = || pool.try_batch((0..10).cycle(), |n, _| Err::<(), _>(n)).unique_by(|&n| n);
    for ending in Ending::each() {
        let soon = std::time::Instant::now() + 10 * MS;
        assert!(sketch(&ending.run(&pool, batch().deadline(soon))).ends_with('u'));
        assert_eq!(sketch(&ending.run(&pool, batch().stop_after(10))), "eeeeeeeeeeu");
    }
}
