//! Single jobs without options.

use std::sync::Arc;

use super::region::Region;
use crate::attempt::terms::Terms;
use crate::primitive::token::CancelToken;
use crate::runtime::pool::Pool;
use crate::runtime::shared::{Order, Shared};
use crate::task::cell::Body;
use crate::task::chore;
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
        wait_for_room(&self.shared, None);
        self.shared.dispatch(Priority::Normal, Order::Chore(chore::unscoped(job)));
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
        wait_for_room(&self.shared, None);
        Region::unscoped(&self.shared).submit(Body::plain(job), None)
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
        if !self.shared.census.room.try_enter() {
            return Err(QueueFull(job));
        }
        Ok(Region::unscoped(&self.shared).submit(Body::plain(job), None))
    }
}

/// Takes a place in the queue. The job's own tokens and deadline end the wait.
#[inline]
pub(super) fn wait_for_room(pool: &Arc<Shared>, terms: Option<&Terms>) {
    if !pool.census.room.try_enter() {
        wait_for_room_when_full(pool, terms);
    }
}

#[cold]
fn wait_for_room_when_full(pool: &Arc<Shared>, terms: Option<&Terms>) {
    let room = &pool.census.room;
    if pool.id().role().is_some() {
        return room.force_enter(); // Room may have to come from a worker that this holds up.
    }
    let tokens = terms.map_or(&[][..], |terms| &terms.tokens);
    let interrupt_on = |token: &CancelToken| {
        let pool = Arc::clone(pool);
        token.on_cancel(move || pool.census.room.interrupt())
    };
    let _hooks: Vec<_> = tokens.iter().map(interrupt_on).collect();
    let deadline = terms.and_then(|terms| terms.timing.deadline);
    room.enter(deadline, || tokens.iter().any(CancelToken::is_cancelled));
}
