//! Settings, and starting the threads.

use std::fmt;
use std::num::NonZero;
use std::sync::{Arc, mpsc};

use super::current::Role;
use super::pool::Pool;
use super::shared::Shared;
use crate::primitive::sync::thread;
use crate::primitive::unwind::{catch, contain, discard};
use crate::tuning::DEFAULT_QUEUE_CAPACITY;
use crate::value::{BuildError, BuildFault};

const MAX_WORKERS: usize = 1 << 16;
const MAX_QUEUE: usize = 1 << 22;

type Hook = Arc<dyn Fn(usize) + Send + Sync>;

/// The settings of a [`Pool`].
///
/// ```
/// let pool = workcrew::Pool::builder()
///     .workers(4)
///     .queue_capacity(100)
///     .stack_size(8 << 20)
///     .thread_name("render")
///     .on_thread_start(|worker| println!("worker {worker} is up"))
///     .on_thread_stop(|worker| println!("worker {worker} is done"))
///     .build()?;
/// let name = pool.submit(|| std::thread::current().name().map(String::from)).join()?;
/// assert!(name.unwrap().starts_with("render-"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct PoolBuilder {
    workers: Option<usize>,
    stack_size: Option<usize>,
    queue_capacity: usize,
    thread_name: String,
    on_start: Option<Hook>,
    on_stop: Option<Hook>,
}

impl Pool {
    /// Starts a pool of `workers` threads. Blocking I/O wants more workers than there are CPUs.
    ///
    /// ```
    /// assert_eq!(workcrew::Pool::new(16).stats().workers, 16);
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`PoolBuilder::build`] would fail.
    #[track_caller]
    pub fn new(workers: usize) -> Self {
        Self::builder().workers(workers).build_or_panic()
    }

    /// The default settings, to be changed. [`PoolBuilder`] has an example.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::default()
    }
}

impl Default for Pool {
    /// One worker for each CPU that the process may use. Panics if the OS refuses a thread.
    #[track_caller]
    fn default() -> Self {
        Self::builder().build_or_panic()
    }
}

impl Default for PoolBuilder {
    fn default() -> Self {
        Self {
            workers: None,
            stack_size: None,
            queue_capacity: DEFAULT_QUEUE_CAPACITY,
            thread_name: "workcrew".to_owned(),
            on_start: None,
            on_stop: None,
        }
    }
}

impl PoolBuilder {
    /// The number of worker threads, from 1 to 65,536. The default is one for each usable CPU.
    ///
    /// ```
    /// let builder = workcrew::Pool::builder().workers(4);
    /// ```
    pub fn workers(self, n: usize) -> Self {
        Self { workers: Some(n), ..self }
    }

    /// The stack size of each worker. The default is that of [`std::thread`].
    ///
    /// ```
    /// let builder = workcrew::Pool::builder().stack_size(8 << 20);
    /// ```
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: Some(bytes), ..self }
    }

    /// How many single jobs of one priority may wait before `submit` blocks, from 1 to
    /// 2<sup>22</sup>. Jobs that wait for a retry, a limit or a delay count too. The default is at
    /// least 1,024. Batches have their own window instead.
    ///
    /// ```
    /// let builder = workcrew::Pool::builder().queue_capacity(100);
    /// ```
    pub fn queue_capacity(self, n: usize) -> Self {
        Self { queue_capacity: n, ..self }
    }

    /// Names the workers `{prefix}-0`, `{prefix}-1` and so on. Linux shows the first 15 bytes.
    ///
    /// ```
    /// let builder = workcrew::Pool::builder().thread_name("render");
    /// ```
    pub fn thread_name(self, prefix: impl Into<String>) -> Self {
        Self { thread_name: prefix.into(), ..self }
    }

    /// Runs on each worker, with its number, before `build` returns. A panic fails the build.
    ///
    /// ```
    /// let builder = workcrew::Pool::builder().on_thread_start(|n| println!("{n} is up"));
    /// ```
    pub fn on_thread_start(self, f: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { on_start: Some(Arc::new(f)), ..self }
    }

    /// Runs on each worker that started well, with its number, as it ends. A panic is contained.
    ///
    /// ```
    /// let builder = workcrew::Pool::builder().on_thread_stop(|n| println!("{n} is done"));
    /// ```
    pub fn on_thread_stop(self, f: impl Fn(usize) + Send + Sync + 'static) -> Self {
        Self { on_stop: Some(Arc::new(f)), ..self }
    }

    /// Starts the workers and the collector thread.
    ///
    /// ```
    /// let error = workcrew::Pool::builder().workers(0).build().unwrap_err();
    /// assert!(error.to_string().contains("workers"));
    /// ```
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the name contains NUL, the OS refuses a thread, or the start
    /// hook panics. Threads that had started are joined first.
    pub fn build(self) -> Result<Pool, BuildError> {
        self.start().map_err(BuildError)
    }

    #[track_caller]
    fn build_or_panic(self) -> Pool {
        match self.build() {
            Ok(pool) => pool,
            Err(error) => panic!("{error}"),
        }
    }

    fn start(self) -> Result<Pool, BuildFault> {
        let workers = in_range("workers", self.workers.unwrap_or_else(usable_cpus), MAX_WORKERS)?;
        let capacity = in_range("queue_capacity", self.queue_capacity, MAX_QUEUE)?;
        if self.thread_name.contains('\0') {
            return Err(BuildFault::NulInName(self.thread_name));
        }
        // On an early return, dropping this joins the threads that it has by then.
        let shared = Arc::new(Shared::new(workers, capacity));
        let mut pool = Pool { shared, threads: Some(Vec::new()) };
        let (faults, first_fault) = mpsc::channel();
        for worker in 0..workers {
            let start = self.on_start.clone().map(|hook| (hook, faults.clone()));
            let stop = self.on_stop.clone();
            self.spawn(&mut pool, Role::Worker(worker), move |pool| {
                work(pool, worker, start, stop)
            })?;
        }
        self.spawn(&mut pool, Role::Collector, |pool| pool.timers.serve())?;
        drop(faults);
        first_fault.recv().map_or(Ok(pool), Err)
    }

    fn spawn(
        &self,
        pool: &mut Pool,
        role: Role,
        body: impl FnOnce(&Shared) + Send + 'static,
    ) -> Result<(), BuildFault> {
        let (name, stack_size) = match role {
            Role::Worker(index) => (format!("{}-{index}", self.thread_name), self.stack_size),
            _ => (format!("{}-collector", self.thread_name), None),
        };
        let mut builder = thread::Builder::new().name(name.clone());
        if let Some(bytes) = stack_size {
            builder = builder.stack_size(bytes);
        }
        let shared = Arc::clone(&pool.shared);
        shared.registry.thread_started();
        let spawned = builder.spawn(move || {
            shared.id().adopt_thread(role);
            contain(|| body(&shared));
            shared.registry.thread_ended();
        });
        let workers = pool.shared.workers;
        let thread = spawned.map_err(|source| {
            pool.shared.registry.thread_ended();
            BuildFault::Refused { thread: name, workers, stack_size, source }
        })?;
        pool.threads.get_or_insert_default().push(thread);
        Ok(())
    }
}

/// A worker's thread. It drops its sender once the start hook has returned.
fn work(
    pool: &Shared,
    worker: usize,
    start: Option<(Hook, mpsc::Sender<BuildFault>)>,
    stop: Option<Hook>,
) {
    if let Some((hook, faults)) = start {
        if let Err(panic) = catch(|| hook(worker)) {
            _ = faults.send(BuildFault::StartPanicked { worker, message: panic.to_string() });
            return discard(panic);
        }
    }
    pool.serve(worker);
    if let Some(hook) = stop {
        hook(worker);
    }
}

fn in_range(setting: &'static str, value: usize, max: usize) -> Result<usize, BuildFault> {
    (1..=max).contains(&value).then_some(value).ok_or(BuildFault::OutOfRange {
        setting,
        value,
        max,
    })
}

/// `num_cpus` rounds a container's quota up and ignores its parents' quotas; std does neither.
fn usable_cpus() -> usize {
    num_cpus::get().min(std::thread::available_parallelism().map_or(usize::MAX, NonZero::get))
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder")
            .field("workers", &self.workers)
            .field("stack_size", &self.stack_size)
            .field("queue_capacity", &self.queue_capacity)
            .field("thread_name", &self.thread_name)
            .finish_non_exhaustive()
    }
}
