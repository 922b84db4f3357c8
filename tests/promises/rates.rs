//! A rate limit counts units, and can be changed and held while work waits for it.

use std::time::{Duration, Instant};

use workcrew::{PerKey, Pool, RateLimit};

use crate::support::*;

fn start_times(way: Way, pool: &Pool, items: usize, options: &Options) -> Vec<Instant> {
    values(way.run(pool, items, options, |_, _| ok(Instant::now())))
}

#[test]
fn a_start_counts_as_many_units_as_it_costs() {
    let _watch = watch();
    let pool = Pool::new(6);
    for way in Way::each() {
        let quota = RateLimit::new(17, HOUR);
        way.assert_admits(&pool, &options().rate(&quota.cost(5)), 3);
        way.assert_admits(&pool, &options().rate(&quota), 2);
    }
}

#[test]
fn units_come_back_a_span_after_they_were_used() {
    let _watch = watch();
    let pool = Pool::new(3);
    for way in Way::each() {
        let (quota, begin) = (RateLimit::new(10, 3 * MS), Instant::now());
        let times = start_times(way, &pool, 8, &options().rate_with(move |_| quota.cost(4)));
        assert_paced(times, begin, 2, 3 * MS);
    }
}

#[test]
fn a_cost_above_the_limit_takes_a_whole_span_alone() {
    let _watch = watch();
    let pool = Pool::new(3);
    for way in Way::each() {
        let quota = RateLimit::new(10, HOUR);
        way.assert_admits(&pool, &options().rate(&quota.cost(u32::MAX)), 1);
        way.assert_admits(&pool, &options().rate(&quota), 0);

        let (quota, begin) = (RateLimit::new(10, 3 * MS), Instant::now());
        let costs = options().rate_with(move |n| quota.cost([1, u32::MAX, 11][n]));
        assert_paced(start_times(way, &pool, 3, &costs), begin, 1, 3 * MS);
    }
}

#[test]
fn each_key_may_have_a_rate_of_its_own() {
    let _watch = watch();
    let pool = Pool::new(8);
    for way in Way::each() {
        let hosts = PerKey::new(|&host: &usize| RateLimit::new(host as u32 + 1, HOUR));
        way.assert_admits(&pool, &options().rate_with(move |n| hosts.get(n % 3)), 1 + 2 + 3);
    }
}

#[test]
fn raising_a_rate_or_shortening_its_span_starts_waiting_work_at_once() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let (rate, started, mut counts) = (RateLimit::new(2, HOUR), Count::new(), Vec::new());
        let job = move |_, _: &_| ok(started.bump());
        way.run_during(&pool, 20, &options().rate(&rate), job, || {
            counts.push(started.settle_from(2));
            rate.cost(3).set(5, HOUR);
            counts.push(started.settle_from(5));
            rate.set(5, MS);
            counts.push(started.settle_from(20));
        });
        assert_eq!(counts, [2, 5, 20]);
    }
}

#[test]
fn lowering_a_rate_counts_the_starts_that_are_past() {
    let _watch = watch();
    let (pool, rate) = (Pool::new(6), RateLimit::new(100, HOUR));
    pool.batch(0..7, |_, _| ()).rate(&rate).all().unwrap();
    for (starts, left) in [(3, 0), (9, 2)] {
        rate.set(starts, HOUR);
        Way::Jobs.assert_admits(&pool, &options().rate(&rate), left);
    }
}

#[test]
fn a_hold_ends_by_itself_is_never_shortened_and_covers_every_cost() {
    let _watch = watch();
    let pool = Pool::new(2);
    for way in Way::each() {
        let (rate, begin) = (RateLimit::new(1000, MS), Instant::now());
        [2 * MS, 10 * MS, MS].into_iter().for_each(|time| rate.cost(2).hold_for(time));
        let times = start_times(way, &pool, 3, &options().rate(&rate));
        assert!(times.iter().all(|&start| start >= begin + 10 * MS));

        rate.hold_for(Duration::MAX);
        way.assert_admits(&pool, &options().rate(&rate.cost(2)), 0);
    }
}
