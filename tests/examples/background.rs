#[path = "../../examples/background/service.rs"]
mod service;

use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::thread;

use service::{Account, BACKLOG, PER_TENANT, Refusal, Service};
use workcrew::{CancelToken, Task};

use super::*;

const FIRST: Account = Account { tenant: 0, number: 0 };

/// Starts a request, which runs until `gate` fires.
fn occupy(service: &Service, account: Account, gate: &CancelToken) -> Task<bool> {
    let (gate, (start, started)) = (gate.clone(), channel());
    let task = service.submit(account, move |_| {
        start.send(()).unwrap();
        gate.wait_timeout(Duration::MAX)
    });
    started.recv().unwrap();
    task.unwrap()
}

#[test]
fn a_tenant_at_its_limit_waits_while_others_are_served() {
    let (_watch, service, gate) = (watch(), Service::start().unwrap(), CancelToken::new());
    for number in 1..=PER_TENANT as u32 {
        drop(occupy(&service, Account { number, ..FIRST }, &gate));
    }
    let seen = gate.clone();
    let waited = service.submit(FIRST, move |_| seen.is_cancelled()).unwrap();
    service.submit(Account { tenant: 1, ..FIRST }, |_| ()).unwrap().join().unwrap();
    gate.cancel();
    assert!(waited.join().unwrap());
}

#[test]
fn each_account_keeps_its_order_among_requests_from_several_threads() {
    let (_watch, service) = (watch(), Service::start().unwrap());
    let applied: [Arc<Mutex<Vec<u32>>>; 6] = Default::default();
    thread::scope(|threads| {
        for (number, applied) in (0..).zip(&applied) {
            let service = service.clone();
            threads.spawn(move || {
                for n in 0..1000 {
                    let apply =
                        |applied: Arc<Mutex<Vec<_>>>| move |_: &_| applied.lock().unwrap().push(n);
                    while service
                        .submit(Account { number, ..FIRST }, apply(applied.clone()))
                        .is_err()
                    {
                        thread::yield_now();
                    }
                }
            });
        }
    });
    assert!(service.shut_down(Duration::MAX));
    assert!(applied.iter().all(|applied| applied.lock().unwrap().iter().copied().eq(0..1000)));
}

#[test]
fn a_full_backlog_sheds_requests_until_it_drains() {
    let (_watch, service, gate) = (watch(), Service::start().unwrap(), CancelToken::new());
    drop(occupy(&service, FIRST, &gate));
    let backlog: Vec<_> = (0..BACKLOG).map(|_| service.submit(FIRST, |_| ()).unwrap()).collect();
    assert_eq!(service.submit(FIRST, |_| ()).err(), Some(Refusal::Overloaded));
    gate.cancel();
    backlog.into_iter().for_each(|task| task.join().unwrap());
    service.submit(FIRST, |_| ()).unwrap().join().unwrap();
}

#[test]
fn a_shutdown_refuses_new_requests_and_finishes_accepted_ones() {
    let (_watch, service, gate) = (watch(), Service::start().unwrap(), CancelToken::new());
    let (running, waiting) = (occupy(&service, FIRST, &gate), service.submit(FIRST, |_| 7));
    let closer = service.clone();
    let shutdown = thread::spawn(move || closer.shut_down(Duration::MAX));
    wait_until(|| service.submit(FIRST, |_| ()).err() == Some(Refusal::ShuttingDown));
    gate.cancel();
    assert!(shutdown.join().unwrap());
    assert_eq!((running.join().unwrap(), waiting.unwrap().join().unwrap()), (true, 7));
}

#[test]
fn a_shutdown_cancels_what_outlasts_its_grace() {
    let (_watch, service) = (watch(), Service::start().unwrap());
    let stuck = service.submit(FIRST, |ctx| ctx.sleep(Duration::MAX)).unwrap();
    assert!(!service.shut_down(Duration::from_millis(1)));
    assert!(stuck.join().unwrap_err().is_cancelled());
}

#[test]
fn reports_come_until_the_shutdown() {
    let (_watch, service, (report, reports)) = (watch(), Service::start().unwrap(), channel());
    service.report_every(Duration::from_millis(1), move |stats| report.send(stats).unwrap());
    assert_eq!(reports.iter().take(3).count(), 3);
    assert!(service.shut_down(Duration::MAX));
    reports.iter().for_each(drop); // It ends when the periodic job is dropped.
}

/// The exit status, and how many deposits were accepted, applied and shed.
fn totals(child: Child) -> (i32, [u32; 3]) {
    let (status, stdout, _) = finish(child);
    let numbers = stdout.lines().last().unwrap().split(' ').filter_map(|word| word.parse().ok());
    (status, numbers.collect::<Vec<_>>().try_into().unwrap())
}

#[test]
fn every_deposit_is_applied_or_shed() {
    let (status, [accepted, applied, shed]) =
        totals(example("background").arg("200").spawn().unwrap());
    assert_eq!((status, applied, accepted + shed), (0, accepted, 800));
}

#[test]
fn sigterm_loses_no_accepted_deposit() {
    let mut child = example("background").arg("200000000").spawn().unwrap();
    assert!(read_line(&mut child.stdout).ends_with(" waiting"));
    signal(&child, Signal::SIGTERM);
    let (status, [accepted, applied, _]) = totals(child);
    assert_eq!((status, applied), (130, accepted));
}
