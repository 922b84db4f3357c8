//! A task can be awaited, under any executor.

use std::future::IntoFuture;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use pollster::block_on;
use workcrew::Pool;

use crate::support::*;

impl Wake for Count {
    fn wake(self: Arc<Self>) {
        self.bump();
    }
}

fn poll<F: Future>(future: std::pin::Pin<&mut F>, wakes: Count) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(&Waker::from(Arc::new(wakes))))
}

#[test]
fn awaiting_gives_every_kind_of_outcome() {
    let _watch = watch();
    let (pool, gate) = (Pool::new(2), Gate::new());
    let outcomes = block_on(async {
        let cancelled = pool.try_job(|_| ok(())).delay(HOUR).submit();
        cancelled.cancel();
        [
            pool.try_job(|_| ok(())).delay(MS).submit().await,
            pool.try_job(|_| Err("bad")).retry(at_once(3)).submit().await,
            pool.try_job(|_| boom(0)).submit().await,
            pool.try_job(move |_| ok(()).map(|()| gate.pass())).timeout(MS).submit().await,
            pool.scope(|s| pool.try_job(|_| ok(())).submit_in(s)).await,
            cancelled.await,
        ]
    });
    gate.open();
    assert_eq!(sketch(&outcomes), ".ept.c");
}

#[test]
fn no_wake_up_is_lost_when_the_job_ends_during_the_poll() {
    let _watch = watch();
    let pool = Pool::new(2);
    block_on(async {
        for n in 0..5000 {
            assert_eq!(pool.submit(move || n).await, Ok(n));
        }
    });
}

#[test]
fn polling_neither_blocks_nor_runs_the_job_and_the_latest_waker_is_woken() {
    let _watch = watch();
    let (pool, [old, new]) = (Pool::new(1), [(); 2].map(|()| Count::new()));
    let gate = occupy(&pool);
    let mut future = pin!(pool.submit(|| 7).into_future());
    let polls = [old, new].map(|wakes| poll(future.as_mut(), wakes));
    gate.open();
    new.reach(1);
    assert_eq!((polls, old.get()), ([Poll::Pending, Poll::Pending], 0));
    assert_eq!(poll(future, new), Poll::Ready(Ok(7)));
}

#[test]
fn cancelling_wakes_the_future() {
    let _watch = watch();
    let (pool, wakes) = (Pool::new(1), Count::new());
    let mut future = pin!(pool.job(|_| ()).delay(HOUR).submit().into_future());
    assert!(poll(future.as_mut(), wakes).is_pending());
    pool.cancel_all();
    wakes.reach(1);
    assert!(matches!(poll(future, wakes), Poll::Ready(Err(failure)) if failure.is_cancelled()));
}

#[test]
fn dropping_the_future_lets_the_job_go_on_and_drops_its_result() {
    let _watch = watch();
    let (pool, dropped) = (Pool::new(1), Count::new());
    let gate = occupy(&pool);
    let polled = poll(pin!(pool.submit(move || dropped.token()).into_future()), Count::new());
    gate.open();
    pool.wait_idle();
    assert_eq!((polled.is_pending(), dropped.get()), (true, 1));
}
