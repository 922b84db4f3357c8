//! A blocked input, job, sink or callback holds up nothing that does not need it.

use std::rc::Rc;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

use workcrew::Pool;

use crate::support::*;

#[test]
fn items_already_read_run_while_the_input_blocks() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let ((sender, input), ran) = (mpsc::channel(), Count::new());
        let run = || {
            ending.run(
                &pool,
                pool.batch(input, move |n, _| {
                    ran.bump();
                    n
                }),
            )
        };
        let outcomes = beside(run, || {
            for n in 0..20 {
                sender.send(n).unwrap();
                ran.reach(n + 1);
            }
            assert_eq!(pool.map(0..3, |n| n), upto(3));
            let timed = pool.try_job(|ctx| ctx.sleep(HOUR)).timeout(MS).submit();
            assert!(timed.join().unwrap_err().is_timeout());
            drop(sender);
        });
        assert_eq!(values(outcomes), upto(20));
    }
}

#[test]
fn results_are_delivered_while_the_input_blocks() {
    let _watch = watch();
    let (pool, (sender, input)) = (Pool::new(1), mpsc::channel());
    let mut stream = pool.batch(input, |n, _| n).stream();
    for burst in [1, 5000, 1, 3] {
        (0..burst).for_each(|n| sender.send(n).unwrap());
        assert_eq!(values(stream.by_ref().take(burst)), upto(burst));
        assert!(stream.next_timeout(MS).is_pending());
    }

    let (sender, input) = mpsc::channel();
    sender.send(0).unwrap();
    let mut sender = Some(sender);
    let echoed = pool.batch(input, |n, _| n + 1).try_for_each(|outcome| {
        let next = outcome.unwrap();
        sender.take_if(|_| next == 50);
        sender.as_ref().map_or(Ok(()), |sender| sender.send(next))
    });
    assert_eq!((echoed, sender.is_none()), (Ok(()), true));
}

#[test]
fn reading_overlaps_running() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let (reads, runs) = (Count::new(), Count::new());
        let input = Length::Unknown.of((0..5).inspect(move |&n| {
            reads.bump();
            runs.reach(n)
        }));
        let batch = pool.batch(input, move |n, _| {
            runs.bump();
            reads.reach((n + 2).min(5));
            n
        });
        assert_eq!(values(ending.run(&pool, batch)), upto(5));
    }
}

#[test]
fn a_slow_item_hides_no_earlier_result() {
    let _watch = watch();
    for workers in [1, 2] {
        let (pool, gate) = (Pool::new(workers), Gate::new());
        let batch = || {
            pool.batch(0..9000, move |n, _| {
                gate.pass_if(n == 7777);
                n
            })
        };
        let mut stream = batch().stream();
        assert_eq!(values(stream.by_ref().take(7777)), upto(7777));
        gate.open();
    }
}

#[test]
fn polling_alone_finds_results_behind_a_slow_item() {
    let _watch = watch();
    let (pool, gate, mut seen) = (Pool::new(1), Gate::new(), 0);
    let mut stream = pool.batch(0..9000, move |n, _| gate.pass_if(n == 7777)).stream();
    while seen < 7777 {
        seen += usize::from(matches!(stream.next_timeout(Duration::ZERO), Poll::Ready(Some(_))));
    }
    assert!(stream.next_timeout(Duration::ZERO).is_pending());
    gate.open();
}

#[test]
fn a_blocked_read_does_not_hold_up_the_end() {
    let _watch = watch();
    let endings: [fn(&Pool, Input<()>, Gate); 4] = [
        |pool, input, gate| drop((pool.batch(input, |(), _| ()).stream(), gate.await_arrivals(1))),
        |pool, input, gate| {
            (pool.batch(input, |(), _| ()).spawn(), gate.await_arrivals(1)).0.cancel();
        },
        |pool, input, gate| {
            let (stream, ()) = (pool.batch(input, |(), _| ()).stream(), gate.await_arrivals(1));
            stream.cancel();
            assert_eq!(sketch(&stream.collect::<Vec<_>>()), "u");
        },
        |pool, input, gate| {
            let (handle, ()) = (pool.batch(input, |(), _| ()).spawn(), gate.await_arrivals(1));
            handle.cancel();
            assert_eq!(sketch(&handle.join_all()), "u");
        },
    ];
    for end in endings {
        let (pool, gate, dropped) = (Pool::new(1), Gate::new(), Count::new());
        let token = dropped.token();
        end(
            &pool,
            Length::Unknown.of((0..1).map(move |_| {
                let _captured = &token;
                gate.pass()
            })),
            gate,
        );
        drop(pool);
        gate.open();
        dropped.reach(1);
    }
}

#[test]
fn try_for_each_reads_here_and_sinks_elsewhere() {
    let _watch = watch();
    let (pool, caller, mut seen) = (Pool::new(2), std::thread::current().id(), Vec::new());
    let not_send = Rc::new(0);
    let result = pool.batch((0..).map(|n| n + *not_send), |n, _| n).try_for_each(|outcome| {
        assert_ne!(std::thread::current().id(), caller);
        seen.push(outcome.unwrap());
        if seen.len() < 100 { Ok(()) } else { Err("enough") }
    });
    assert_eq!((result, seen), (Err("enough"), upto(100)));
}

#[test]
fn a_slow_sink_delays_only_its_own_batch() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(1), Gate::new());
    let sunk = beside(
        || pool.batch(0..50_000, |n, _| n).try_for_each(|outcome| outcome.map(|_| gate.pass())),
        || {
            gate.await_arrivals(1);
            assert_eq!(values(pool.batch(0..5000, |n, _| n).spawn().join_all()), upto(5000));
            gate.open();
        },
    );
    sunk.unwrap();
}

#[test]
fn a_slow_callback_delays_no_job() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let (gate, ran) = (Gate::new(), Count::new());
        let run = || {
            ending.run(
                &pool,
                pool.batch(0..100, move |_, _| ran.bump()).on_progress(move |_| gate.pass()),
            )
        };
        beside(run, || {
            gate.await_arrivals(1);
            ran.reach(100);
            let other = pool.batch(0..5000, |n, _| n).on_progress(|_| ()).spawn();
            assert_eq!(other.join_all().len(), 5000);
            gate.open();
        });
    }
}

#[test]
fn a_slow_item_hides_no_result_that_was_ranked_just_before_it() {
    let _watch = watch();
    for before in [1, 5, 20, 70, 300] {
        let (pool, gate) = (Pool::new(1), Gate::new());
        let job = move |n, _: &_| {
            if n == 1 {
                linger(); // The consumer falls asleep.
            }
            gate.pass_if(n == before + 1);
        };
        let rank = move |&n: &usize| if n == 0 { 1 } else { 2 * usize::from(n <= before) };
        let mut stream = pool.batch(0..1000, job).priority_by(rank).stream();
        assert!(stream.next().unwrap().is_ok());
        gate.open();
    }
}
