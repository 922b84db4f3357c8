//! Bad settings get a message that names them.

use std::time::Duration;

use workcrew::{Pool, PoolBuilder, RateLimit, Retry};

use crate::support::*;

fn refusal(builder: PoolBuilder) -> String {
    builder.build().unwrap_err().to_string()
}

#[test]
fn the_builder_names_the_setting_and_its_value() {
    let builder = Pool::builder;
    assert_eq!(refusal(builder().workers(0)), "`workers` must be from 1 to 65536, but is 0");
    assert_eq!(
        refusal(builder().workers(65_537)),
        "`workers` must be from 1 to 65536, but is 65537"
    );
    assert_eq!(
        refusal(builder().queue_capacity(0)),
        "`queue_capacity` must be from 1 to 4194304, but is 0"
    );
    assert!(refusal(builder().queue_capacity(usize::MAX)).ends_with(&usize::MAX.to_string()));
    assert_eq!(
        refusal(builder().thread_name("a\0b")),
        r#"`thread_name` must not contain NUL, but is "a\0b""#
    );
    assert_eq!(panic_message(|| Pool::new(0)), refusal(builder().workers(0)));
    assert!(builder().queue_capacity(1 << 22).build().is_ok());
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_worker_that_the_os_refuses_fails_the_build() {
    let _watch = watch();
    let message = refusal(Pool::builder().workers(2).stack_size(1 << 47));
    assert!(message.starts_with("could not spawn thread \"workcrew-0\""), "{message}");
    assert!(message.contains("`stack_size` is 140737488355328"), "{message}");
}

#[test]
fn a_panic_in_the_start_hook_fails_the_build_and_joins_the_other_workers() {
    let _watch = watch();
    let stopped = Count::new();
    let builder = Pool::builder().workers(3).on_thread_stop(move |_| _ = stopped.bump());
    let message = refusal(builder.on_thread_start(|worker| assert!(worker != 1, "no GPU")));
    assert_eq!(
        (message.as_str(), stopped.get()),
        ("`on_thread_start` panicked on worker 1: no GPU", 2)
    );
}

#[test]
fn hooks_run_on_each_named_worker() {
    let _watch = watch();
    let log = Log::new();
    let note = move |worker| log.push((worker, std::thread::current().name().unwrap().to_owned()));
    let pool = Pool::builder()
        .workers(2)
        .thread_name("io")
        .on_thread_start(note)
        .on_thread_stop(|_| boom(0));
    let _pool = pool.build().unwrap();
    let mut started = log.get();
    started.sort();
    assert_eq!(started, [(0, "io-0".to_owned()), (1, "io-1".to_owned())]);
}

#[test]
fn the_default_is_no_more_workers_than_cpus() {
    let cpus = std::thread::available_parallelism().unwrap().get();
    assert!((1..=cpus).contains(&Pool::default().stats().workers));
}

#[test]
fn a_zero_limit_panics_with_its_name() {
    let pool = Pool::new(1);
    let batch = || pool.batch(0..1, |n, _| n);
    let messages = [
        ("max_concurrency", panic_message(|| batch().max_concurrency(0))),
        ("window", panic_message(|| batch().window(0))),
        ("limit_by", panic_message(|| batch().limit_by(0, |_| ()))),
        ("attempts", panic_message(|| Retry::attempts(0))),
        ("rate: starts", panic_message(|| RateLimit::per_second(0))),
        ("rate: starts", panic_message(|| RateLimit::new(0, Duration::ZERO))),
    ];
    for (setting, message) in messages {
        assert_eq!(message, format!("`{setting}` must be at least 1, but is 0"));
    }
}

#[test]
fn huge_limits_and_a_zero_budget_work() {
    let _watch = watch();
    let pool = Pool::new(2);
    for (ending, length) in Ending::with_lengths() {
        let batch = || pool.batch(length.of(0..100), |n, _| n);
        let huge =
            batch().max_concurrency(usize::MAX).window(usize::MAX).limit_by(usize::MAX, |_| ());
        assert_eq!(values(ending.run(&pool, huge.budget(u64::MAX, |_| u64::MAX))), upto(100));
        assert_eq!(values(ending.run(&pool, batch().budget(0, |&n| n as u64 % 2))), upto(100));
    }
}

#[test]
fn wait_idle_from_a_worker_panics() {
    let _watch = watch();
    let failure = Pool::new(1).job(|ctx| ctx.pool().wait_idle()).submit().join().unwrap_err();
    assert!(failure.to_string().contains("`wait_idle` was called from the pool's own worker"));
}

/// It runs itself again, in a process that has address space for only a few thread stacks.
#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(sanitizer, ignore = "a sanitizer needs terabytes of address space")]
fn a_helper_thread_that_the_os_refuses_is_a_panic_that_says_so() {
    use std::{env, process::Command, thread};

    const STACK: &str = "1073741824";
    let _watch = watch();
    if env::var("RUST_MIN_STACK").as_deref() != Ok(STACK) {
        let child = Command::new("sh")
            .args(["-c", r#"ulimit -v 6800000 && exec "$0" --exact "$1""#])
            .args([env::current_exe().unwrap(), thread::current().name().unwrap().into()])
            .envs([("RUST_MIN_STACK", STACK), ("MALLOC_ARENA_MAX", "1"), ("RUST_BACKTRACE", "0")])
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&child.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let (pool, dropped) = (Pool::new(1), Count::new());
    while thread::Builder::new().spawn(|| thread::sleep(HOUR)).is_ok() {}
    let batch = |length: Length| {
        let token = dropped.token();
        pool.batch(length.of(0..u64::MAX), move |_, _| size_of_val(&token))
    };
    let refusals = [
        ("input", panic_message(|| batch(Length::Unknown).spawn())),
        ("input", panic_message(|| batch(Length::Exact).stream())),
        ("input", panic_message(|| pool.scope(|s| batch(Length::Exact).stream_in(s).count()))),
        ("progress", panic_message(|| batch(Length::Exact).on_progress(|_| ()).all())),
        ("progress", panic_message(|| batch(Length::Exact).on_progress(|_| ()).spawn())),
        ("sink", panic_message(|| batch(Length::Exact).try_for_each(|outcome| outcome.map(drop)))),
    ];
    for (thread, message) in &refusals {
        assert!(message.starts_with(&format!("could not spawn the {thread} thread")), "{message}");
    }
    pool.wait_idle();
    assert_eq!((dropped.get(), pool.map([1], |n| n)), (refusals.len(), vec![1]));
}

/// It has its own process, because it replaces the panic hook.
#[test]
fn a_zero_panics_at_the_callers_line_and_names_the_setting_and_the_value() {
    in_own_processes([()], |()| {
        let (pool, files) = (Pool::new(1), Log::new());
        let default_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            files.push(panic.location().unwrap().file().to_owned());
        }));
        let messages = [
            ("limit", panic_message(|| workcrew::Limit::new(0))),
            ("limit", panic_message(|| workcrew::Limit::adaptive(0))),
            ("limit", panic_message(|| workcrew::Limit::new(1).set(0))),
            ("starts", panic_message(|| RateLimit::per_second(1).set(0, MS))),
            ("stop_after", panic_message(|| pool.batch(0..1, |n, _| n).stop_after(0))),
            ("every", panic_message(|| pool.every(Duration::ZERO, |_| ()))),
        ];
        std::panic::set_hook(default_hook);
        for (setting, message) in &messages {
            assert!(message.to_lowercase().contains(setting) && message.contains('0'), "{message}");
        }
        assert_eq!(files.get(), vec![file!(); messages.len()]);
    });
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn the_source_of_a_build_error_is_the_oss_error() {
    use std::error::Error;

    let _watch = watch();
    let refused = Pool::builder().workers(1).stack_size(1 << 47).build().unwrap_err();
    let source = refused.source().and_then(|source| source.downcast_ref::<std::io::Error>());
    assert!(source.is_some_and(|error| error.raw_os_error().is_some()), "{refused:?}");
    assert!(Pool::builder().workers(0).build().unwrap_err().source().is_none());
}
