//! What a crawl's job finds joins the batch when that attempt succeeds, and gets an outcome.

use std::sync::mpsc;

use workcrew::{CancelToken, JobContext, Limit, Pool, RateLimit};

use crate::support::*;

/// A job that walks the binary tree of `0..nodes`, numbered level by level, from its root 0.
fn tree(
    nodes: usize,
) -> impl Fn(usize, &mut Vec<usize>, &JobContext) -> Result<usize, &'static str> + Copy {
    move |n, found, _| {
        found.extend((2 * n + 1..=2 * n + 2).filter(|&child| child < nodes));
        Ok(n)
    }
}

#[test]
fn every_found_item_gets_an_outcome_under_every_ending() {
    let _watch = watch();
    for workers in [1, 4] {
        let pool = Pool::new(workers);
        for (ending, length) in Ending::with_lengths() {
            let crawl = |seeds| pool.try_crawl(length.of(0..seeds), tree(1000));
            assert_eq!(sorted(values(ending.run(&pool, crawl(1)))), upto(1000));
            assert!(ending.run(&pool, crawl(0)).is_empty());
        }
        assert_eq!(sorted(pool.try_crawl([0], tree(1000)).all().unwrap()), upto(1000));
    }
}

#[test]
fn items_are_numbered_as_they_join() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let crawl = pool.try_crawl([0], |n, found, ctx| {
            assert!(found.is_empty());
            tree(500)(n, found, ctx)?;
            if n == 300 { Err("bad") } else { Ok(ctx.index()) }
        });
        let mut outcomes = ending.run(&pool, crawl);
        assert_eq!(outcomes.remove(300).unwrap_err().index(), 300);
        assert!(values(outcomes).into_iter().eq((0..500).filter(|&n| n != 300)));
    }
}

#[test]
fn what_an_attempt_found_is_dropped_unless_it_succeeds() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let dropped = Count::new();
        let crawl = pool.try_crawl((0..3).map(|n| (n, None)), move |(n, _), found, ctx| {
            if n < 10 {
                found.push((n + 10, Some(std::sync::Arc::new(dropped.token()))));
            }
            match n {
                0 => fails_once(n, ctx),
                1 => Err("always"),
                2 => boom(n),
                _ => Ok(n),
            }
        });
        let outcomes = ending.run(&pool, crawl.retry(at_once(2)));
        assert_eq!(outcomes.len(), 4);
        assert_eq!(sorted(outcomes.into_iter().flatten().collect()), [0, 10]);
        dropped.reach(5);
    }
}

#[test]
fn an_attempt_that_has_timed_out_adds_nothing() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let late = |n, found: &mut _, ctx: &JobContext| {
            ctx.token().wait_timeout(HOUR);
            tree(3)(n, found, ctx)
        };
        assert_eq!(sketch(&ending.run(&pool, pool.try_crawl([0], late).timeout(MS))), "t");
    }
}

#[test]
fn it_does_not_end_while_a_seed_may_come_or_an_item_runs_or_backs_off() {
    let _watch = watch();
    let (pool, gate, (seeds, input)) = (Pool::new(2), Gate::new(), mpsc::channel());
    let crawl = pool.try_crawl(input, move |n, found, ctx| {
        gate.pass_if(n == 2);
        fails_once(n, ctx).and(tree(7)(n, found, ctx))
    });
    let handle = crawl.retry(workcrew::Retry::attempts(2).fixed(MS)).spawn();
    seeds.send(1).unwrap();
    until(|| handle.progress().finished == 3);
    assert!(!handle.wait_timeout(5 * MS) && handle.progress().total.is_none());
    seeds.send(2).unwrap();
    drop(seeds);
    gate.await_arrivals(1);
    let ended_early = handle.wait_timeout(5 * MS);
    gate.open();
    assert_eq!((ended_early, values(handle.join_all())), (false, vec![1, 3, 4, 2, 5, 6]));
}

#[test]
fn found_items_wait_outside_the_window_and_never_block_their_finder() {
    let _watch = watch();
    let pool = pool_with_queue(1, 1);
    for ending in Ending::each() {
        let fan = pool.try_crawl([0], |n, found, _| {
            if n == 0 {
                found.extend(1..200);
            }
            ok(n)
        });
        assert_eq!(values(ending.run(&pool, fan.window(1))), upto(200));
        assert_eq!(values(ending.run(&pool, pool.try_crawl([0], tree(200)).window(1))), upto(200));
    }
}

#[test]
fn the_window_still_bounds_the_results_that_wait_for_a_consumer() {
    let _watch = watch();
    let (pool, started) = (Pool::new(2), Count::new());
    let crawl = pool.try_crawl([0], move |n, found, ctx| {
        started.bump();
        tree(500)(n, found, ctx)
    });
    let stream = crawl.window(8).stream();
    assert_eq!(started.settle_from(8), 8);
    assert_eq!(sorted(values(stream)), upto(500));
}

#[test]
fn a_found_item_does_not_wait_behind_a_slow_one_while_a_worker_idles() {
    let _watch = watch();
    let pool = Pool::new(2);
    for ending in Ending::each() {
        let both = Count::new();
        let crawl = pool.try_crawl([0], move |n, found, ctx| {
            if matches!(n, 3001 | 3002) {
                both.meet(2);
            }
            tree(4000)(n, found, ctx)
        });
        assert_eq!(ending.run(&pool, crawl).len(), 4000);
    }
}

#[test]
fn a_stopped_crawl_settles_what_was_found_and_never_looks_complete() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let stop = CancelToken::new();
        let trigger = stop.clone();
        let crawl = pool.try_crawl([0], move |n, found, ctx| {
            if n == 3 {
                trigger.cancel();
                ctx.check().or(Err("told"))?;
            }
            tree(usize::MAX)(n, found, ctx)
        });
        let outcomes = ending.run(&pool, crawl.name_by(usize::to_string).cancel_on(&stop));
        assert_eq!(sketch(&outcomes).trim_end_matches('u'), "...cccc");
        assert_eq!(failure(&outcomes[6]).name(), Some("6"));

        let third_fails = |n, found: &mut _, ctx: &_| match n {
            3 => Err("bad"),
            _ => tree(usize::MAX)(n, found, ctx),
        };
        let outcomes = ending.run(&pool, pool.try_crawl([0], third_fails).stop_after(1));
        assert_eq!(sketch(&outcomes).trim_end_matches('u'), "...eccc");
    }
}

#[test]
fn what_a_running_attempt_finds_after_the_stop_is_accounted_for() {
    let _watch = watch();
    for ending in Ending::each() {
        let (pool, running) = (Pool::new(2), Count::new());
        let crawl = pool.try_crawl([0], move |n, found, ctx| {
            if n > 0 {
                running.meet(2);
            }
            match n {
                1 => return Err("bad"),
                2 => {
                    until(|| ctx.pool().stats().failed == 1);
                    linger()
                }
                _ => {}
            }
            tree(7)(n, found, ctx)
        });
        let outcomes = ending.run(&pool, crawl.stop_after(1));
        assert_eq!(sketch(&outcomes).trim_end_matches('u'), ".e.cc");
    }
}

#[test]
fn an_endless_crawl_ends_with_the_endings_that_stop_early() {
    let _watch = watch();
    let pool = Pool::new(2);
    let endless = |fails: fn(u64) -> bool| {
        pool.try_crawl([0], move |n, found, _| {
            found.extend([n + 1; 2]);
            if fails(n) { Err(n) } else { Ok(n) }
        })
    };
    assert_eq!(endless(|n| n == 5).all().unwrap_err().into_error(), Ok(5));
    assert_eq!(endless(|_| false).spawn().race(), Some(Ok(0)));
    assert_eq!(endless(|_| false).stream().take(100).flatten().count(), 100);
    pool.wait_idle();
}

#[test]
fn ranks_order_the_items_that_are_known_so_far() {
    let _watch = watch();
    let pool = Pool::new(1);
    for ending in Ending::each() {
        let log = Log::new();
        let crawl = pool.try_crawl([0], move |n, found, ctx| {
            log.push(n);
            tree(7)(n, found, ctx)
        });
        let outcomes = ending.run(&pool, crawl.priority_by(|&n| n).window(100));
        assert_eq!(log.get(), [0, 2, 6, 5, 1, 4, 3]);
        assert_eq!(values(outcomes), [0, 1, 2, 5, 6, 3, 4]);
    }
}

#[test]
fn ranks_order_the_items_that_wait_for_a_limit() {
    let _watch = watch();
    let (pool, other) = (Pool::new(4), Pool::new(1));
    for ending in Ending::each() {
        let (log, limit) = (Log::new(), Limit::new(1));
        let holder = fill(&other, &limit, 1);
        // Each of a chain of items finds one that has to wait. The last lets them start.
        let crawl = pool.try_crawl([100], move |n, found, _| {
            std::thread::sleep(MS / 4); // Idle workers try the items that are known.
            match n {
                ..100 => log.push(n),
                120 => holder.open(),
                _ => found.extend([n * 7 % 20, n + 1]),
            }
            ok(())
        });
        let crawl = crawl.limit_with(move |&n| if n < 100 { limit.clone() } else { Limit::new(1) });
        assert_eq!(ending.run(&pool, crawl.priority_by(|&n| n).window(100)).len(), 41);
        assert!(log.get().into_iter().eq((0..20).rev()), "{:?}", log.get());
    }
}

#[test]
fn a_ranked_crawl_under_limits_for_each_key_loses_no_item() {
    let _watch = watch();
    for workers in [1, 2, 8] {
        let pool = Pool::new(workers);
        for (ending, window) in Ending::each().flat_map(|e| [1, 5, 1000].map(|n| (e, n))) {
            let crawl = pool.try_crawl([0], |n, found, ctx| {
                if n % 16 == 0 {
                    std::thread::sleep(MS / 10); // Other items come to wait for this one's limits.
                }
                if n % 7 == 0 { fails_once(n, ctx) } else { Ok(n) }?;
                tree(400)(n, found, ctx)
            });
            let crawl = crawl.limit_by(1, |n| n % 3).limit_by(2, |n| n % 2).limit(&Limit::new(2));
            let crawl = crawl.retry(at_once(2)).priority_by(|n| n * 37 % 101).window(window);
            assert_eq!(sorted(values(ending.run(&pool, crawl))), upto(400));
        }
    }
}

#[test]
fn limits_apply_to_found_items() {
    let _watch = watch();
    let pool = Pool::new(6);
    for ending in Ending::each() {
        let (all, keys, times) = (Peak::new(), [(); 4].map(|()| Peak::new()), Log::new());
        let (limit, begin) = (Limit::new(3), std::time::Instant::now());
        let crawl = pool.try_crawl([0], move |n, found, ctx| {
            let _running = (all.hold(1), keys[n % 4].hold(1));
            times.push(std::time::Instant::now());
            std::thread::sleep(MS / 10);
            tree(100)(n, found, ctx)
        });
        let crawl = crawl.limit_with(move |_| limit.clone()).limit_by(1, |n| n % 4);
        let outcomes = ending.run(&pool, crawl.rate(&RateLimit::new(10, 2 * MS)));
        assert_eq!((sorted(values(outcomes)), keys.map(Peak::get)), (upto(100), [1; 4]));
        assert!(all.get() <= 3);
        assert_paced(times.get(), begin, 10, 2 * MS);
    }
}

#[test]
fn the_total_grows_with_what_is_found() {
    let _watch = watch();
    let (pool, gates, reports) = (Pool::new(1), [(); 3].map(|()| Gate::new()), Log::new());
    let crawl = pool.try_crawl([0], move |n, found, ctx| {
        gates[n.min(2)].pass();
        tree(50)(n, found, ctx)
    });
    let handle = crawl.on_progress(move |p| reports.push((p.finished, p.total))).spawn();
    for (gate, report) in gates.into_iter().zip([(0, Some(1)), (1, Some(3)), (2, Some(5))]) {
        until(|| reports.get().last() == Some(&report));
        gate.open();
    }
    handle.join_all();
    assert_eq!(reports.get().last(), Some(&(50, Some(50))));
    assert!(reports.get().is_sorted_by_key(|&(_, total)| total));
}

#[test]
fn a_crawl_may_borrow_and_run_inside_every_worker() {
    let _watch = watch();
    let (pool, text) = (Pool::new(2), String::from("abcd"));
    let suffixes = on_every_worker(&pool, || {
        let crawl = pool.try_crawl([text.as_str()], |text, found, _| {
            found.extend(text.get(1..));
            ok(text)
        });
        crawl.all().unwrap()
    });
    assert_eq!(suffixes, [["abcd", "bcd", "cd", "d", ""]; 2]);
    for ending in Ending::each() {
        let crawl = || ending.run(&pool, pool.try_crawl([0], tree(100))).len();
        assert_eq!(on_every_worker(&pool, crawl), [100; 2]);
    }
}

#[test]
fn dropping_the_pool_finishes_a_detached_crawl() {
    let _watch = watch();
    let (pool, ran) = (Pool::new(2), Count::new());
    drop(
        pool.try_crawl([0], move |n, found, ctx| {
            ran.bump();
            tree(1000)(n, found, ctx)
        })
        .spawn(),
    );
    drop(pool);
    assert_eq!(ran.get(), 1000);
}
