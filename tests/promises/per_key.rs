//! `PerKey` gives equal keys the same limit, and forgets a key only when nothing is lost with it.

use std::thread;

use workcrew::{Limit, PerKey, Pool, RateLimit};

use crate::support::*;

/// A table, and how often it has made the limit for key 0.
macro_rules! counting {
    ($limit:expr) => {{
        let made = Count::new();
        let make = move |&key: &usize| {
            if key == 0 {
                made.bump();
            }
            $limit
        };
        (PerKey::new(make), made)
    }};
}

/// Lets thousands of other keys come and go, and then asks for key 0.
macro_rules! churn {
    ($table:expr) => {
        (1..5000).chain([0]).for_each(|key| drop($table.get(key)))
    };
}

#[test]
fn equal_keys_share_a_limit_through_every_clone_of_the_table() {
    let _watch = watch();
    let pool = Pool::new(8);
    let hosts = PerKey::new(|host: &String| Limit::new(host.len()));
    let gate = fill(&pool, &hosts.clone().get("abc".to_owned()), 2);
    for (host, free) in [("abc", 1), ("xyz", 3), ("ab", 2)] {
        Way::Jobs.assert_admits(&pool, &options().limit(&hosts.get(host.to_owned())), free);
    }
    gate.open();
}

#[test]
fn threads_that_race_for_a_key_that_comes_and_goes_get_the_same_limit() {
    let _watch = watch();
    let (pool, keys, running) = (Pool::new(4), PerKey::new(|_| Limit::new(1)), Peak::new());
    let job = move |_: &_| {
        let _running = running.hold(1);
        thread::yield_now();
    };
    let client =
        || (0..200).for_each(|_| pool.job(job).limit(&keys.get(0)).submit().join().unwrap());
    thread::scope(|threads| (0..4).for_each(|_| drop(threads.spawn(client))));
    assert_eq!(running.get(), 1);
}

#[test]
fn a_key_is_kept_while_anything_uses_it_and_then_forgotten() {
    let _watch = watch();
    let (pool, (keys, made)) = (Pool::new(1), counting!(Limit::new(2)));
    let limit = keys.get(0);
    churn!(keys);
    let delayed = pool.job(|_| ()).limit(&limit).delay(HOUR).submit();
    drop(limit);
    churn!(keys);
    let gate = fill(&pool, &keys.get(0), 1);
    delayed.cancel();
    drop(delayed);
    churn!(keys);
    gate.open();
    assert_eq!(made.get(), 1);
    until(|| {
        churn!(keys);
        made.get() > 1
    });
}

#[test]
fn a_hold_a_recent_start_or_a_setting_keeps_a_key() {
    let _watch = watch();
    let pool = Pool::new(1);
    let limit_uses: [fn(Limit); 2] = [|limit| limit.hold_for(HOUR), |limit| limit.set(5)];
    for use_once in limit_uses {
        let (keys, made) = counting!(Limit::new(2));
        use_once(keys.get(0));
        churn!(keys);
        assert_eq!(made.get(), 1);
    }
    let rate_uses: [&dyn Fn(RateLimit); 3] =
        [&|rate| rate.hold_for(HOUR), &|rate| rate.set(5, MS), &|rate| {
            pool.job(|_| ()).rate(&rate).submit().join().unwrap()
        }];
    for use_once in rate_uses {
        let (keys, made) = counting!(RateLimit::new(2, HOUR));
        use_once(keys.get(0));
        churn!(keys);
        assert_eq!(made.get(), 1);
    }
}

#[test]
fn a_key_is_forgotten_once_its_hold_and_its_starts_are_past() {
    let _watch = watch();
    let (pool, (keys, made)) = (Pool::new(1), counting!(RateLimit::new(2, 2 * MS)));
    pool.job(|_| ()).rate(&keys.get(0)).submit().join().unwrap();
    keys.get(0).hold_for(2 * MS);
    let before = made.get();
    until(|| {
        churn!(keys);
        made.get() > before
    });
}

#[test]
fn a_panic_in_making_one_limit_leaves_the_table_usable() {
    let keys =
        PerKey::new(|&places: &usize| if places == 0 { boom(7) } else { Limit::new(places) });
    assert_eq!((boom_id(panic_of(|| keys.get(0))), keys.get(3).get()), (7, 3));
}
