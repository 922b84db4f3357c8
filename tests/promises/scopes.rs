//! A scope returns only when nothing is left that could borrow.

use std::mem::forget;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use workcrew::{Pool, Scope};

use crate::support::*;

/// A value whose slow destructor writes to borrowed data.
fn writer(dropped: &AtomicUsize) -> OnDrop<impl FnMut() + Clone + Send + Sync> {
    OnDrop(move || {
        std::thread::sleep(MS);
        dropped.fetch_add(1, Relaxed);
    })
}

/// Starts work that owns 12 writers in the end: in closures, input, callbacks, state and results.
fn start<'s>(pool: &Pool, s: &'s Scope<'s, '_>, dropped: &'s AtomicUsize, length: Length) {
    let [a, b, c, d, e, f, g] = [(); 7].map(|()| writer(dropped));
    drop(s.submit(move || {
        drop(a);
        writer(dropped)
    }));
    drop(
        pool.try_job(|_| ok(()))
            .retry_if(move |_| {
                let _captured = &b;
                true
            })
            .submit_in(s),
    );
    let mut input = (0..3).inspect(move |_| _ = &c);
    let input: Box<dyn Iterator<Item = i32> + Send> = match length {
        Length::Exact => Box::new(input),
        Length::Unknown => Box::new(std::iter::from_fn(move || input.next())),
    };
    let batch = pool.try_batch_with(
        input,
        || writer(dropped),
        move |_, _, _| {
            ok({
                let _captured = &d;
                writer(dropped)
            })
        },
    );
    let batch =
        batch.on_progress(move |_| _ = &e).limit_by(1, move |_| _ = &f).budget(1, move |_| {
            let _captured = &g;
            1
        });
    drop(batch.spawn_in(s));
}

#[test]
fn everything_that_borrows_is_dropped_first_even_after_a_panic() {
    let _watch = watch();
    let pool = Pool::new(1);
    for length in Length::BOTH {
        let dropped = AtomicUsize::new(0);
        pool.scope(|s| start(&pool, s, &dropped, length));
        assert_eq!(dropped.load(Relaxed), 12);
        let succeeded = pool.stats().succeeded;
        panic_of(|| {
            pool.scope(|s| {
                start(&pool, s, &dropped, length);
                // The panic cancels what has not started, which would then make fewer writers.
                until(|| pool.stats().succeeded == succeeded + 5);
                boom(0);
            })
        });
        assert_eq!(dropped.load(Relaxed), 24);
    }
}

#[test]
#[cfg_attr(sanitizer, ignore = "it leaks on purpose")]
fn forgetting_a_handle_does_not_outrun_the_scope() {
    let _watch = watch();
    let (pool, dropped) = (Pool::new(2), AtomicUsize::new(0));
    pool.scope(|s| {
        let [a, b, c, d] = [(); 4].map(|()| writer(&dropped));
        forget(s.submit(move || drop(a)));
        forget(pool.batch(0..3, move |_, _| _ = &b).spawn_in(s));
        forget(pool.batch((0_u64..).inspect(move |_| _ = &c), move |_, _| _ = &d).stream_in(s));
    });
    assert_eq!(dropped.load(Relaxed), 4);
}

#[test]
fn a_task_or_handle_that_leaves_is_finished_and_keeps_its_results() {
    let _watch = watch();
    let (pool, words) = (Pool::new(2), ["one", "three"].map(String::from));
    let (task, handle) = pool.scope(|s| {
        (s.submit(|| words[0].as_str()), pool.batch(&words, |word, _| &word[1..]).spawn_in(s))
    });
    assert!(task.is_finished() && handle.is_finished());
    drop(pool);
    assert_eq!((task.join().unwrap(), handle.try_join_all().unwrap()), ("one", vec!["ne", "hree"]));
}

#[test]
fn jobs_may_start_more_jobs_and_consume_a_stream() {
    fn fan_out<'s>(s: &'s Scope<'s, '_>, depth: u32, leaves: &'s AtomicUsize) {
        match depth {
            0 => _ = leaves.fetch_add(1, Relaxed),
            _ => (0..2).for_each(|_| s.execute(move || fan_out(s, depth - 1, leaves))),
        }
    }
    let _watch = watch();
    let (pool, leaves, mut sum) = (pool_with_queue(1, 1), AtomicUsize::new(0), 0);
    pool.scope(|s| {
        let (stream, sum) = (pool.batch(1..=100, |n, _| n).window(2).stream_in(s), &mut sum);
        s.execute(move || *sum = values(stream).into_iter().sum());
        fan_out(s, 8, &leaves);
    });
    assert_eq!((leaves.into_inner(), sum), (256, 5050));
}

#[test]
fn a_scope_waits_for_a_job_that_has_timed_out() {
    let _watch = watch();
    let (pool, gate, mut written) = (Pool::new(1), Gate::new(), false);
    pool.scope(|s| {
        let task = pool.job(|_| (gate.pass(), linger(), written = true)).timeout(MS).submit_in(s);
        assert!(task.join().unwrap_err().is_timeout());
        gate.open();
    });
    assert!(written);
}

#[test]
fn another_pools_scope_is_refused() {
    let _watch = watch();
    let (pool, other) = (Pool::new(1), Pool::new(1));
    other.scope(|s| {
        let batch = || pool.batch(0..1, |_, _| ());
        assert!(
            panic_message(|| pool.job(|_| ()).submit_in(s)).starts_with("`submit_in` was given")
        );
        assert!(panic_message(|| batch().spawn_in(s)).starts_with("`spawn_in` was given"));
        assert!(panic_message(|| batch().stream_in(s)).starts_with("`stream_in` was given"));
    });
}

#[test]
fn a_panic_that_left_its_scope_is_dropped_with_its_handle() {
    let _watch = watch();
    let (pool, dropped) = (Pool::new(1), Count::new());
    let fail = move || -> u8 { std::panic::resume_unwind(Box::new(dropped.token())) };
    let outer = pool.job(move |ctx| {
        // This worker runs both itself, so their stale tickets stay in the queue.
        let pool = ctx.pool();
        drop(pool.scope(|s| s.submit(fail)));
        drop(pool.scope(|s| pool.batch([()], move |(), _| fail()).spawn_in(s)));
        dropped.get()
    });
    assert_eq!(outer.submit().join().unwrap(), 2);
}

#[test]
fn a_scope_on_a_worker_runs_its_jobs_before_the_items_of_an_open_stream() {
    let _watch = watch();
    let pool = Pool::new(1);
    let outer = pool.job(|ctx| {
        ctx.pool().scope(|s| {
            let stream = ctx.pool().batch(0..1, |_, ctx| ctx.sleep(HOUR)).stream_in(s);
            until(|| ctx.pool().stats().queued == 1);
            linger();
            s.submit(move || drop(stream))
        })
    });
    assert!(outer.submit().join().unwrap().is_finished());
}
