//! Single jobs without options.

use std::sync::Arc;
use std::time::Duration;

use super::erase::Spawner;
use crate::attempt::options::Options;
use crate::primitive::sync::{Acquire, AtomicBool, Release};
use crate::primitive::token::CancelToken;
use crate::runtime::pool::Pool;
use crate::runtime::shared::Shared;
use crate::runtime::work::{Help, Node, PoolId, Ran, Reason, Work};
use crate::task::handle::Task;
use crate::value::{Priority, QueueFull};

impl Pool {
    /// Queues a job whose result nobody needs. It blocks while the queue is full, except on one of
    /// the pool's own workers. A panic in the job is counted as a failure and costs no worker.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// pool.execute(|| println!("hello"));
    /// drop(pool); // Waits for the job.
    /// ```
    #[doc(alias = "spawn")]
    pub fn execute(&self, job: impl FnOnce() + Send + 'static) {
        wait_for_place(&self.shared, None);
        Spawner::unscoped(&self.shared).execute(job);
    }

    /// Queues a job, and returns its handle. It blocks while the queue is full, except on one of
    /// the pool's own workers. A panic in the job is its outcome.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let tasks: Vec<_> = (1..=3).map(|n| pool.submit(move || n * n)).collect();
    /// assert_eq!(tasks.into_iter().map(|task| task.join().unwrap()).sum::<i32>(), 14);
    /// ```
    #[doc(alias = "spawn_blocking")]
    pub fn submit<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        wait_for_place(&self.shared, None);
        Spawner::unscoped(&self.shared).submit(job)
    }

    /// Like [`submit`](Self::submit), but never blocks.
    ///
    /// ```
    /// let pool = workcrew::Pool::builder().queue_capacity(1).build().unwrap();
    /// pool.pause();
    /// pool.execute(|| ());
    /// let refused = pool.try_submit(|| 7).unwrap_err().into_inner();
    /// assert_eq!(refused(), 7);
    /// ```
    ///
    /// # Errors
    ///
    /// If the queue is full. The error holds the job.
    pub fn try_submit<T, F>(&self, job: F) -> Result<Task<T>, QueueFull<F>>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        if !self.shared.registry.capacity(Priority::Normal).try_enter() {
            return Err(QueueFull(job));
        }
        Ok(Spawner::unscoped(&self.shared).submit(job))
    }
}

/// Takes a place in the queue. The job's own tokens and deadline end the wait.
#[inline]
pub(super) fn wait_for_place(pool: &Arc<Shared>, options: Option<&Options>) {
    let priority = options.map_or(Priority::Normal, |options| options.priority);
    if !pool.registry.capacity(priority).try_enter() {
        wait_when_full(pool, priority, options);
    }
}

#[cold]
fn wait_when_full(pool: &Arc<Shared>, priority: Priority, options: Option<&Options>) {
    let capacity = pool.registry.capacity(priority);
    if pool.id().role().is_some() {
        return capacity.force_enter(); // The place may have to come from a worker that this holds up.
    }
    let blocked = Arc::new(BlockedSubmit {
        pool: Arc::clone(pool),
        priority,
        is_released: AtomicBool::new(false),
    });
    let release_on = |token: &CancelToken| {
        let blocked = Arc::clone(&blocked);
        token.on_cancel(move || _ = blocked.release())
    };
    let _hooks: Vec<_> =
        options.iter().flat_map(|options| &options.tokens).map(release_on).collect();
    let (work, deadline): (Arc<dyn Work>, _) =
        (blocked.clone(), options.and_then(|o| o.timing.deadline));
    capacity.enter(&work, deadline, || blocked.is_released.load(Acquire));
}

/// A submit that waits for a place, as part of the wait-for graph. A worker that waits for it, as
/// through a job of another pool, lets it in: that worker cannot make room meanwhile. The
/// submit in turn depends on the pool's foreign waits, if all of its workers are in one.
struct BlockedSubmit {
    pool: Arc<Shared>,
    priority: Priority,
    is_released: AtomicBool,
}

impl BlockedSubmit {
    fn release(&self) -> Ran {
        if self.is_released.swap(true, Release) {
            return Ran::Nothing;
        }
        self.pool.registry.capacity(self.priority).interrupt();
        Ran::Something(Duration::ZERO)
    }
}

impl Work for BlockedSubmit {
    fn pool_id(&self) -> PoolId {
        self.pool.id()
    }

    fn node(&self) -> &Node {
        &self.pool.foreign_waits.node
    }

    fn for_each_dependency(&self, visit: &mut dyn FnMut(&Arc<dyn Work>, Help)) {
        // While any of the pool's workers is in no such wait, the place can come without help.
        let waits = self.pool.foreign_waits.list();
        if waits.len() == self.pool.workers && !self.is_released.load(Acquire) {
            waits.iter().for_each(|(work, help)| visit(work, *help));
        }
    }

    fn run(&self, _: Reason) -> Ran {
        // While another worker is free, the queue still moves, and back-pressure can hold. This
        // worker's own sleep would notify the node, so it polls.
        if self.pool.has_free_worker() { Ran::Deferred } else { self.release().max(Ran::Deferred) }
    }

    fn has_ended(&self) -> bool {
        false
    }
}
