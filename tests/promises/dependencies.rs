//! Dependencies between the items of a batch.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use workcrew::{Cause, GraphError, Outcome, Pool};

use crate::support::*;

type Step = (char, &'static str);

fn blamed<T, E>(outcome: &Outcome<T, E>) -> Option<usize> {
    match outcome.as_ref().err()?.cause() {
        &Cause::DependencyFailed { index } => Some(index),
        _ => None,
    }
}

#[test]
fn dependents_of_a_failure_are_skipped_and_name_their_direct_dependency() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let steps: [Step; 5] = [('c', "b"), ('b', "a"), ('a', ""), ('d', ""), ('e', "dbb")];
        let batch = pool.try_batch(steps, |step, _| if step.0 == 'a' { Err("no") } else { Ok(()) });
        let outcomes =
            ending.run(&pool, batch.dependencies(|step| step.0, |step| step.1.chars()).unwrap());
        assert_eq!(sketch(&outcomes), "dde.d");
        assert_eq!(
            outcomes.iter().map(blamed).collect::<Vec<_>>(),
            [Some(1), Some(2), None, None, Some(1)]
        );
        assert_eq!(attempts(&outcomes[0]), 0);
    }
}

#[test]
fn a_bad_graph_is_named_and_nothing_runs() {
    let pool = Pool::new(1);
    let refusal = |steps: &[Step]| {
        let batch = pool.batch(steps, |_, _| unreachable!());
        batch.dependencies(|step| step.0, |step| step.1.chars()).unwrap_err().to_string()
    };
    assert_eq!(
        refusal(&[('x', "a"), ('a', "b"), ('b', "fa"), ('f', "")]),
        "dependency cycle: 'a' -> 'b' -> 'a'"
    );
    assert_eq!(refusal(&[('a', "a")]), "dependency cycle: 'a' -> 'a'");
    assert_eq!(refusal(&[('a', "z")]), "'a' needs unknown key 'z'");
    assert_eq!(refusal(&[('a', ""), ('a', "")]), "duplicate key 'a'");
    assert_eq!(pool.stats().failed, 0);
}

#[test]
fn an_item_sees_the_writes_of_what_it_needs() {
    let _watch = watch();
    let pool = Pool::new(4);
    let sizes: Vec<_> = (0..20_000).map(|_| AtomicUsize::new(0)).collect();
    let children = |&n: &usize| (2 * n + 1..=2 * n + 2).filter(|&child| child < 20_000);
    let batch = pool.batch(0..20_000, |n, _| {
        sizes[n].store(
            1 + children(&n).map(|child| sizes[child].load(Relaxed)).sum::<usize>(),
            Relaxed,
        );
    });
    batch.dependencies(|&n| n, children).unwrap().all().unwrap();
    assert_eq!(sizes[0].load(Relaxed), 20_000);
}

#[test]
fn a_dependent_does_not_wait_for_a_slow_neighbour_of_its_dependency() {
    let _watch = watch();
    let (pool, done) = (Pool::new(2), Count::new());
    let batch = pool.batch(0..9000, |n, _| match n {
        7777 => done.reach(1),
        8999 => _ = done.bump(),
        _ => {}
    });
    batch.dependencies(|&n| n, |&n| (n == 8999).then_some(7776)).unwrap().all().unwrap();
}

#[test]
fn a_retried_dependency_counts_once_it_succeeds_and_a_timed_out_one_never() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(2), Gate::new());
    let previous = |&n: &usize| n.checked_sub(1);
    let flaky = pool.try_batch(0..3, |n, ctx| if ctx.attempt() == 1 { Err("once") } else { Ok(n) });
    assert_eq!(
        flaky.retry(at_once(2)).dependencies(|&n| n, previous).unwrap().all().unwrap(),
        upto(3)
    );
    let stuck = pool.batch(0..3, move |_, _| gate.pass()).timeout(MS);
    assert_eq!(sketch(&stuck.dependencies(|&n| n, previous).unwrap().spawn().join_all()), "tdd");
    gate.open();
}

#[test]
fn dependents_in_a_stopping_batch_are_cancelled() {
    let _watch = watch();
    let (pool, started) = (Pool::new(2), Count::new());
    let previous = |&n: &usize| n.checked_sub(1);
    let batch = pool.try_batch(0..3, move |_, ctx| {
        started.bump();
        ctx.sleep(HOUR)
    });
    let handle = batch.dependencies(|&n| n, previous).unwrap().spawn();
    started.reach(1);
    handle.cancel();
    assert_eq!(sketch(&handle.join_all()), "ccc");
    let failing = pool
        .try_batch(0..3, |n, _| Err::<(), _>(n))
        .dependencies(|&n| 2 - n, |&n| (n < 2).then(|| 1 - n));
    assert_eq!(failing.unwrap().all().unwrap_err().into_error().unwrap(), 2);
}

#[test]
fn long_chains_need_no_recursion() {
    let _watch = watch();
    const ITEMS: usize = 100_000;
    let pool = Pool::new(2);
    let batch = || pool.try_batch(0..ITEMS, |n, _| if n == 100 { Err("no") } else { Ok(()) });
    let outcomes = batch().dependencies(|&n| n, |&n| n.checked_sub(1)).unwrap().all_settled();
    assert_eq!(blamed(&outcomes[ITEMS - 1]), Some(ITEMS - 2));
    let error = batch().dependencies(|&n| n, |&n| [(n + 1) % ITEMS]).unwrap_err();
    assert!(matches!(&error, GraphError::Cycle { keys } if keys.len() == ITEMS));
    assert!(error.to_string().len() < 400);
}

#[test]
fn a_stream_hears_of_a_failed_dependency_that_a_slow_item_follows() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(1), Gate::new());
    let job = move |n, _: &_| {
        if n == 5000 { Err("no") } else { Ok(n).inspect(|_| gate.pass_if(n == 5001)) }
    };
    let batch = pool.try_batch(0..6000, job).dependencies(|&n| n, |&n| (n == 0).then_some(5000));
    assert_eq!(sketch(&[batch.unwrap().stream().next().unwrap()]), "d");
    gate.open();
}

#[test]
fn dependents_of_the_failure_that_stops_a_batch_count_as_cancelled() {
    let _watch = watch();
    let (pool, mut last) = (Pool::new(1), (0, 0));
    let batch = pool.try_batch(0..6_usize, |_, _| Err::<(), _>("no"));
    let batch = batch.on_progress(|progress| last = (progress.failed, progress.cancelled));
    assert!(batch.dependencies(|&n| n, |n| n.checked_sub(1)).unwrap().all().is_err());
    assert_eq!(last, (1, 5));
}
