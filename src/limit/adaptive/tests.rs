//! The policy against simulated servers. Times are in microseconds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fastrand::Rng;

use super::*;

const MS: u64 = 1000;
const SECOND: u64 = 1000 * MS;
const MAX: usize = 32;

#[derive(Clone, Debug)]
struct Server {
    seed: u64,
    latency: u64,
    /// Whether a call takes from half to one and a half of `latency`, instead of exactly that.
    uneven: bool,
    instant_refusals: bool,
    capacity: usize,
    error_rate: f64,
    outage: Range<u64>,
}

/// Healthy servers of every kind.
fn servers() -> impl Iterator<Item = Server> {
    [1, 3, 10, 30, 60, 100].into_iter().flat_map(|latency| {
        (0..24).map(move |seed| Server {
            seed,
            latency: latency * MS,
            uneven: seed & 1 == 0,
            instant_refusals: seed & 2 == 0,
            capacity: usize::MAX,
            error_rate: 0.0,
            outage: 0..0,
        })
    })
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    end: u64,
    number: u64,
    served: bool,
    attempt: u32,
    /// As [`Adaptive::failed`] takes it, for a retry.
    since: Option<u64>,
}

#[derive(Debug, Default)]
struct Report {
    served: usize,
    refused: usize,
    /// Items whose third attempt was refused.
    lost: usize,
    lowest_limit: usize,
    /// The last time at which the limit was under its maximum.
    last_lowered: u64,
}

/// Calls `server` for `duration` with endless items, under the default retry policy.
fn simulate(server: &Server, duration: u64) -> Report {
    let mut rng = Rng::with_seed(server.seed);
    let mut policy = Adaptive::new(MAX);
    let mut report = Report { lowest_limit: MAX, ..Report::default() };
    let mut calls = BinaryHeap::<Reverse<Call>>::new();
    let mut retries = BinaryHeap::<Reverse<(u64, u32, Option<u64>)>>::new();
    let (mut now, mut held_until, mut serving) = (0, 0, 0);
    while now < duration {
        while now >= held_until && calls.len() < policy.limit() {
            let retry_due = retries.peek().is_some_and(|&Reverse((due, ..))| due <= now);
            let (_, attempt, since) =
                if retry_due { retries.pop().unwrap().0 } else { (0, 1, None) };
            let Server { latency, .. } = *server;
            let latency = if server.uneven { latency / 2 + rng.u64(..=latency) } else { latency };
            let served = serving < server.capacity
                && rng.f64() >= server.error_rate
                && !server.outage.contains(&now);
            let end = now + if !served && server.instant_refusals { 10 } else { latency };
            serving += usize::from(served);
            calls.push(Reverse(Call { end, number: policy.start(), served, attempt, since }));
        }
        if now < held_until && calls.peek().is_none_or(|call| call.0.end > held_until) {
            now = held_until;
            continue;
        }
        let Reverse(call) = calls.pop().unwrap();
        now = call.end;
        if policy.limit() < MAX {
            report.last_lowered = now;
        }
        if call.served {
            serving -= 1;
            report.served += 1;
            policy.succeeded(call.number, 1);
            continue;
        }
        report.refused += 1;
        let since = call.since.unwrap_or(policy.next_number());
        if let Some(pause) = policy.failed(call.number, since) {
            held_until = held_until.max(now + pause.as_micros() as u64);
        }
        report.lowest_limit = report.lowest_limit.min(policy.limit());
        if call.attempt == 3 {
            report.lost += 1;
        } else {
            let backoff = (50 * MS) << call.attempt;
            retries.push(Reverse((
                now + rng.u64(backoff / 2..=backoff),
                call.attempt + 1,
                Some(since),
            )));
        }
    }
    report
}

#[test]
fn a_server_that_takes_eight_calls_is_kept_busy_and_refuses_few() {
    for server in servers().map(|server| Server { capacity: 8, ..server }) {
        let report = simulate(&server, 125 * server.latency);
        let calls = report.served + report.refused;
        assert!(report.served >= 8 * 125 * 8 / 10, "{server:?}: {report:?}");
        assert!(report.refused * 100 <= calls * 12, "{server:?}: {report:?}");
    }
}

#[test]
fn rare_failures_never_cost_half_of_the_maximum() {
    for server in servers().map(|server| Server { error_rate: 0.02, ..server }) {
        let report = simulate(&server, 200 * server.latency);
        assert!(report.lowest_limit >= MAX / 2, "{server:?}: {report:?}");
    }
}

#[test]
fn an_outage_wastes_few_calls_and_full_speed_soon_returns() {
    for server in servers() {
        let start = server.seed / 4 * server.latency;
        let end = start + 2 * SECOND;
        let server = Server { outage: start..end, ..server };
        let report = simulate(&server, end + 3 * SECOND + 2 * server.latency);
        assert!(report.refused <= 80 && report.lost <= 16, "{server:?}: {report:?}");
        assert!(report.last_lowered <= end + 3 * SECOND, "{server:?}: {report:?}");
    }
}

fn fail(policy: &mut Adaptive) -> Option<Duration> {
    let number = policy.start();
    policy.failed(number, policy.next_number())
}

fn succeed(policy: &mut Adaptive, attempts: usize) {
    let number = policy.start();
    policy.succeeded(number, attempts);
}

#[test]
fn pauses_at_one_grow_up_to_the_longest_until_a_success() {
    let mut policy = Adaptive::new(2);
    assert_eq!([(); 2].map(|()| fail(&mut policy)), [None; 2]);
    assert_eq!([(); 3].map(|()| fail(&mut policy)), [1, 4, 9].map(|n| Some(n * FIRST_PAUSE)));
    assert_eq!((0..100_000).filter_map(|_| fail(&mut policy)).max(), Some(LONGEST_PAUSE));
    succeed(&mut policy, 1);
    assert_eq!(policy.limit(), 2);
    assert_eq!([(); 3].map(|()| fail(&mut policy)), [None, None, Some(FIRST_PAUSE)]);
}

#[test]
fn an_item_earns_no_pause_once_a_later_attempt_has_succeeded() {
    let mut policy = Adaptive::new(1);
    fail(&mut policy);
    let since = policy.next_number();
    let retry = |policy: &mut Adaptive| {
        let number = policy.start();
        policy.failed(number, since)
    };
    assert_eq!(retry(&mut policy), Some(FIRST_PAUSE));
    succeed(&mut policy, 1);
    assert!((0..100).all(|_| retry(&mut policy).is_none()));
    assert_eq!([(); 2].map(|()| fail(&mut policy)), [None, Some(FIRST_PAUSE)]);
}

#[test]
fn a_few_bad_items_in_a_row_cost_little_time_and_a_long_outage_few_calls() {
    let mut policy = Adaptive::new(8);
    let mut pauses = std::iter::repeat_with(|| fail(&mut policy).unwrap_or_default());
    assert!(pauses.by_ref().take(25).sum::<Duration>() < Duration::from_secs(1));
    assert!(pauses.take(175).sum::<Duration>() > Duration::from_secs(15 * 60));
}

#[test]
fn attempts_that_ran_together_halve_the_limit_once() {
    let mut policy = Adaptive::new(1000);
    let numbers = [(); 1000].map(|()| policy.start());
    assert!(numbers[1..].iter().all(|&number| policy.failed(number, 1000).is_none()));
    policy.succeeded(numbers[0], 1);
    assert_eq!(policy.limit(), (1001 - FAILURES_PER_HALVING) / 2);
}

#[test]
fn each_success_after_an_outage_adds_one_until_a_failure() {
    let mut policy = Adaptive::new(MAX);
    assert!((0..FAILURES_PER_HALVING + 2).all(|_| fail(&mut policy).is_none()));
    let lowest = policy.limit();
    succeed(&mut policy, 5);
    assert_eq!(policy.limit(), lowest + 5);
    fail(&mut policy);
    succeed(&mut policy, 5);
    assert_eq!(policy.limit(), lowest + 4);
}

#[test]
fn a_lowered_limit_stays_under_a_new_maximum_and_rises_to_it() {
    let mut policy = Adaptive::new(4);
    policy.set_max(8);
    assert_eq!(policy.limit(), 8);
    fail(&mut policy);
    succeed(&mut policy, 1);
    policy.set_max(10);
    assert_eq!(policy.limit(), 7);
    succeed(&mut policy, 2 * SUCCESSES_PER_STEP - 1);
    assert_eq!(policy.limit(), 9);
    policy.set_max(3);
    succeed(&mut policy, 1000);
    assert_eq!(policy.limit(), 3);
}
