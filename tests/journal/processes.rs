//! Real processes. Each test starts itself again, and takes the child's part if `CHILD` is set.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use peak_alloc::PeakAlloc;
use workcrew::{Journal, Pool};

use crate::scratch::{Scratch, assert_error};
use crate::support::{values, watch};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const CHILD: &str = "WORKCREW_TEST_JOURNAL";

fn path_in_child() -> Option<PathBuf> {
    env::var_os(CHILD).map(PathBuf::from)
}

/// Runs the current test as a child, under `launcher` and its arguments if there are any.
fn child(launcher: &[&str], path: &Path) -> Command {
    let this = env::current_exe().unwrap();
    let mut words = launcher.iter().map(Path::new).chain([&*this]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    command.env(CHILD, path);
    command
}

#[track_caller]
fn assert_passes(mut child: Command) {
    let output = child.output().unwrap();
    let passed = String::from_utf8_lossy(&output.stdout).contains(" 1 passed");
    assert!(passed, "{}", String::from_utf8_lossy(&output.stderr));
}

const WORKERS: usize = 4;
const ITEMS: usize = 200;

/// Some span many pages, so that a kill can tear their write.
fn text(item: usize) -> String {
    format!("{item}\n").repeat(if item % 16 == 0 { 5000 } else { item % 7 })
}

/// Starts an item for each byte of standard input, and reports starts and deliveries.
fn run_until_killed(path: &Path) {
    let report = |event, item| io::stderr().write_all(format!("{event} {item}\n").as_bytes());
    let pool = Pool::new(WORKERS);
    let batch = pool.try_batch(0..ITEMS, move |item, _| {
        io::stdin().read_exact(&mut [0])?;
        report("started", item).map(|()| text(item))
    });
    let batch = batch.resume(Journal::open(path).unwrap(), usize::to_string);
    for (item, outcome) in batch.stream().unordered() {
        assert_eq!(outcome.unwrap(), text(item));
        report("delivered", item).unwrap();
    }
}

/// Kills a child after it has started `starts` items, while it may start a few more. Returns the
/// items that it started and those that it delivered.
fn kill_after(starts: usize, path: &Path) -> [BTreeSet<usize>; 2] {
    let mut command = child(&[], path);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(&vec![0; starts + 16]).unwrap();
    let mut reports = BufReader::new(child.stderr.take().unwrap()).lines();
    let [mut started, mut delivered] = [const { BTreeSet::new() }; 2];
    loop {
        if started.len() == starts {
            child.kill().unwrap();
        }
        let Some(line) = reports.next().transpose().unwrap() else { break };
        match line.split_once(' ') {
            Some(("started", item)) => assert!(started.insert(item.parse().unwrap())),
            Some(("delivered", item)) => assert!(delivered.insert(item.parse().unwrap())),
            _ => panic!("the child says {line:?}, then {:?}", reports.next()),
        }
    }
    assert!(!child.wait().unwrap().success() && started.len() >= starts);
    [started, delivered]
}

#[test]
fn two_hundred_kills_repeat_only_the_attempts_that_were_running() {
    if let Some(path) = path_in_child() {
        return run_until_killed(&path);
    }
    for seed in 0..50 {
        let _watch = watch();
        let (scratch, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let runs = [(); 4].map(|()| kill_after(rng.usize(..32), &scratch.path));
        let (outcomes, ran) = scratch.run(ITEMS, text);
        assert!(values(outcomes).into_iter().eq((0..ITEMS).map(text)), "seed {seed}");

        let mut started_later = BTreeSet::from_iter(ran);
        for [started, delivered] in runs.into_iter().rev() {
            assert!(started.intersection(&started_later).count() <= WORKERS, "seed {seed}");
            assert!(delivered.is_disjoint(&started_later), "seed {seed}");
            started_later.extend(started);
        }
    }
}

#[test]
fn a_second_process_is_refused() {
    if let Some(path) = path_in_child() {
        let error = Journal::open(&path).unwrap_err();
        return assert_error(&error, &path, io::ErrorKind::WouldBlock, &["already open"]);
    }
    let _watch = watch();
    let scratch = Scratch::with([0, 1]);
    let journal = scratch.open();
    assert_passes(child(&[], &scratch.path));
    drop(journal);
    assert_eq!(scratch.stored(), [0, 1]);
}

/// A limit on the size of files stands for the full disk: it too cuts a write short, and then fails.
#[test]
#[cfg(unix)]
fn a_full_disk_fails_the_item_and_leaves_a_whole_file() {
    let value = |item: usize| format!("{item:0100}");
    if let Some(path) = path_in_child() {
        let pool = Pool::new(1);
        let batch = pool.try_batch(0..ITEMS, |item, _| Ok(value(item))).retry(Default::default());
        let outcomes = batch.resume(Journal::open(&path).unwrap(), usize::to_string).all_settled();
        let mut failures = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        let first = failures.next().unwrap();
        let words = ["cannot store", &format!("\"{}\"", first.index()), "os error"];
        assert_error(first.last_error().unwrap(), &path, io::ErrorKind::FileTooLarge, &words);
        assert_eq!(first.attempts(), 1);
        assert!(failures.all(|failure| failure.is_cancelled() && failure.attempts() == 0));
        let lines = std::fs::read_to_string(&path).unwrap().lines().count();
        return assert_eq!(lines, 1 + first.index());
    }
    let _watch = watch();
    let scratch = Scratch::new();
    let limited = ["sh", "-c", r#"trap '' XFSZ; ulimit -f 8; exec "$0" "$@""#];
    assert_passes(child(&limited, &scratch.path));
    let stored = scratch.stored().len();
    assert!(stored > 0 && scratch.bytes().ends_with(b"]\n"));
    let (outcomes, ran) = scratch.run(ITEMS, value);
    assert!(values(outcomes).into_iter().eq((0..ITEMS).map(value)));
    assert!(ran.into_iter().eq(stored..ITEMS));
}

/// In a child, so that no other test's allocations count.
#[test]
fn memory_does_not_grow_with_the_stored_values() {
    const VALUE: usize = 64 << 10;
    let _watch = watch();
    let Some(path) = path_in_child() else {
        return assert_passes(child(&[], &Scratch::new().path));
    };
    let pool = Pool::new(2);
    for may_run in [true, false] {
        let batch = pool.try_batch(0..400, move |_, _| {
            if may_run { Ok("x".repeat(VALUE)) } else { Err(io::Error::other("it ran")) }
        });
        let batch = batch.window(8).resume(Journal::open(&path).unwrap(), usize::to_string);
        assert_eq!(batch.stream().map(|text| text.unwrap().len()).sum::<usize>(), 400 * VALUE);
    }
    assert!(HEAP.peak_usage() < 80 * VALUE, "{} bytes", HEAP.peak_usage());
}
