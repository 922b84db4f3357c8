//! Single jobs.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use threadpool::ThreadPool;
use workcrew::Pool;

use crate::peers::with_rayon;
use crate::race::{Rounds, Standings};
use crate::table::Table;
use crate::work::WORKERS;

const MANY: u64 = 200_000;
const TRIPS: u64 = 5000;

fn tiny(n: u64) -> u64 {
    n.wrapping_mul(0x9e37_79b9)
}

/// Sends each result with its index through one channel, and puts it in its place.
pub fn slotted(count: u64, spawn: impl Fn(u64, mpsc::Sender<(u64, u64)>)) -> Vec<u64> {
    let (sender, receiver) = mpsc::channel();
    (0..count).for_each(|n| spawn(n, sender.clone()));
    drop(sender);
    let mut results = vec![0; count as usize];
    receiver.into_iter().for_each(|(n, value)| results[n as usize] = value);
    results
}

/// Waits for each result before it starts the next job.
fn one_by_one(count: u64, spawn: impl Fn(u64, mpsc::Sender<u64>)) -> Vec<u64> {
    let (sender, receiver) = mpsc::channel();
    let round_trip = |n| {
        spawn(n, sender.clone());
        receiver.recv().unwrap()
    };
    (0..count).map(round_trip).collect()
}

pub fn rows(table: &mut Table) {
    table.row("`submit` many tiny jobs, join each", submit_many);
    table.row("`submit` one, join it, repeat", round_trips);
    table.row("`execute` from one thread", |rounds| execute(rounds, 1));
    table.row("`execute` from four threads", |rounds| execute(rounds, 4));
    table.row("`execute`, closures of 64 bytes", execute_large);
}

fn pools() -> (Pool, rayon::ThreadPool, ThreadPool) {
    (Pool::new(WORKERS), with_rayon::pool(WORKERS), ThreadPool::new(WORKERS))
}

fn pools_with_handles() -> (rusty_pool::ThreadPool, tokio::runtime::Runtime) {
    let rusty = rusty_pool::Builder::new().core_size(WORKERS).max_size(WORKERS).build();
    let tokio = tokio::runtime::Builder::new_current_thread().max_blocking_threads(WORKERS).build();
    (rusty, tokio.unwrap())
}

fn submit_many(rounds: Rounds) -> Standings {
    let ((ours, rayon, threadpool), (rusty, tokio)) = (pools(), pools_with_handles());
    rounds
        .race(MANY as usize)
        .target(2.0)
        .ours(|| {
            let tasks: Vec<_> = (0..MANY).map(|n| ours.submit(move || tiny(n))).collect();
            tasks.into_iter().map(|task| task.join().unwrap()).collect::<Vec<_>>()
        })
        .peer("threadpool", || {
            slotted(MANY, |n, to| threadpool.execute(move || to.send((n, tiny(n))).unwrap()))
        })
        .peer("rayon", || {
            slotted(MANY, |n, to| rayon.spawn(move || to.send((n, tiny(n))).unwrap()))
        })
        .peer("rusty_pool", || {
            let tasks: Vec<_> = (0..MANY).map(|n| rusty.evaluate(move || tiny(n))).collect();
            tasks.into_iter().map(|task| task.await_complete()).collect::<Vec<_>>()
        })
        .peer("tokio", || {
            let tasks: Vec<_> = (0..MANY).map(|n| tokio.spawn_blocking(move || tiny(n))).collect();
            tokio.block_on(async {
                let mut results = Vec::with_capacity(tasks.len());
                for task in tasks {
                    results.push(task.await.unwrap());
                }
                results
            })
        })
        .run()
}

fn round_trips(rounds: Rounds) -> Standings {
    let ((ours, rayon, threadpool), (rusty, tokio)) = (pools(), pools_with_handles());
    let each = |trip: &dyn Fn(u64) -> u64| (0..TRIPS).map(trip).collect::<Vec<_>>();
    rounds
        .race(TRIPS as usize)
        .target(5.0)
        .ours(|| each(&|n| ours.submit(move || tiny(n)).join().unwrap()))
        .peer("threadpool", || {
            one_by_one(TRIPS, |n, to| threadpool.execute(move || to.send(tiny(n)).unwrap()))
        })
        .peer("rayon", || one_by_one(TRIPS, |n, to| rayon.spawn(move || to.send(tiny(n)).unwrap())))
        .peer("rayon `install`", || each(&|n| rayon.install(|| tiny(n))))
        .peer("rusty_pool", || each(&|n| rusty.evaluate(move || tiny(n)).await_complete()))
        .peer("tokio", || each(&|n| tokio.block_on(tokio.spawn_blocking(move || tiny(n))).unwrap()))
        .run()
}

fn execute(rounds: Rounds, threads: u64) -> Standings {
    let (ours, rayon, threadpool) = pools();
    rounds
        .race(MANY as usize)
        .target(1.0)
        .ours(|| flood(threads, MANY, || |job| ours.execute(move || job.run())))
        .peer("rayon", || flood(threads, MANY, || |job| rayon.spawn(move || job.run())))
        .peer("threadpool", || {
            let own_handle = || {
                let pool = threadpool.clone();
                move |job: Countdown| pool.execute(move || job.run())
            };
            flood(threads, MANY, own_handle)
        })
        .run()
}

fn execute_large(rounds: Rounds) -> Standings {
    let (ours, rayon, threadpool) = pools();
    let large = |job: Countdown| {
        let capture = black_box([0_u64; 7]);
        move || job.run_with(&capture)
    };
    rounds
        .race(MANY as usize)
        .ours(|| flood(1, MANY, || |job| ours.execute(large(job))))
        .peer("rayon", || flood(1, MANY, || |job| rayon.spawn(large(job))))
        .peer("threadpool", || flood(1, MANY, || |job| threadpool.execute(large(job))))
        .run()
}

/// A job that counts itself. The last one wakes the caller.
#[derive(Clone, Copy)]
struct Countdown(&'static (AtomicU64, thread::Thread));

impl Countdown {
    fn run_with(self, capture: &[u64]) {
        black_box(capture);
        self.run();
    }

    fn run(self) {
        if self.0.0.fetch_sub(1, Relaxed) == 1 {
            self.0.1.unpark();
        }
    }
}

fn flood<S: Fn(Countdown) + Send>(threads: u64, jobs: u64, spawner: impl Fn() -> S) -> u64 {
    let job = Countdown(Box::leak(Box::new((AtomicU64::new(jobs), thread::current()))));
    thread::scope(|scope| {
        for spawn in (0..threads).map(|_| spawner()) {
            scope.spawn(move || (0..jobs / threads).for_each(|_| spawn(job)));
        }
    });
    while job.0.0.load(Relaxed) > 0 {
        thread::park();
    }
    jobs
}
