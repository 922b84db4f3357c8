//! `eta` follows the recent pace.
//!
//! The bounds come from the pace that the test itself measured, so they hold on a slow machine.

use std::thread::sleep;
use std::time::{Duration, Instant};

use workcrew::{Handle, Pool};

use crate::support::*;

const SLOW: usize = 30;
const LEFT: u32 = 100;
const PAUSE: Duration = Duration::from_millis(500);

/// Pauses a batch or its pool, or with `false` resumes it.
type SetPaused = fn(&Pool, &Handle<()>, bool);

/// Runs `instant` items that take no time and then `SLOW` that take some, and checks the estimate
/// for the rest. A pause comes before the last ten. `is_watched` polls the progress meanwhile.
fn assert_estimate(instant: usize, is_watched: bool, set_paused: Option<SetPaused>) {
    let done = instant + SLOW;
    let (eta, bounds) = with_enough_time(|time| {
        let (pool, starts, item) = (Pool::new(1), Log::new(), time / 2);
        let (midway, end, begin) = (Gate::new(), Gate::new(), Instant::now());
        let batch = pool.batch(0..done + LEFT as usize, move |n, _| {
            starts.push(Instant::now());
            midway.pass_if(n == done - 10 && set_paused.is_some());
            end.pass_if(n == done);
            if (instant..done).contains(&n) {
                sleep(item);
            }
        });
        let handle = batch.spawn();
        if let Some(set_paused) = set_paused {
            midway.await_arrivals(1);
            set_paused(&pool, &handle, true);
            midway.open();
            sleep(PAUSE);
            set_paused(&pool, &handle, false);
        }
        while is_watched && end.arrivals.get() == 0 {
            handle.progress();
            sleep(MS);
        }
        end.await_arrivals(1);
        let eta = handle.progress().eta().unwrap();
        starts.push(Instant::now());
        let starts = starts.get();
        end.open();

        let mut gaps: Vec<_> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        if set_paused.is_some() {
            gaps[done - 10] = gaps[done - 10].saturating_sub(PAUSE) + item;
        }
        let longest = gaps.into_iter().max().unwrap();
        let were_instant = starts[instant] - begin < 5 * item;
        were_instant.then_some((eta, item * LEFT / 2..=longest * LEFT * 2))
    });
    assert!(bounds.contains(&eta), "{eta:?} is not in {bounds:?}");
}

#[test]
fn a_run_of_instant_items_at_the_start_does_not_fool_it() {
    let _watch = watch();
    assert_estimate(900, true, None);
}

#[test]
fn a_run_of_instant_items_does_not_fool_the_first_estimate() {
    let _watch = watch();
    assert_estimate(900, false, None);
}

#[test]
fn it_leaves_out_a_pause_of_the_batch() {
    let _watch = watch();
    assert_estimate(0, false, Some(|_, batch, on| if on { batch.pause() } else { batch.resume() }));
}

#[test]
fn it_leaves_out_a_pause_of_the_pool() {
    let _watch = watch();
    assert_estimate(0, false, Some(|pool, _, on| if on { pool.pause() } else { pool.resume() }));
}
