//! A short map inside a job, for which setting up a batch could take longer than the items.
//!
//! The worker takes the items one by one, while the rest of the input is on offer as a fork. A
//! thief turns that rest into a batch, and so does the worker itself if the items prove slow.

use super::join::fork_on_worker;
use crate::primitive::sync::{AtomicU8, Mutex, Relaxed, now};
use crate::primitive::unwind::{Guarded, catch, discard, discard_each};
use crate::runtime::pool::Pool;
use crate::tuning::SLICE;
use crate::value::{Counts, Panic};

/// Why a map has no list of results. `None` stands for an item that was skipped after a failure.
pub(super) type Stopped<E> = Option<Result<E, Panic>>;

/// Which part of a short map has failed first.
#[derive(Default)]
pub(super) struct FirstFailure(AtomicU8);

const NEITHER: u8 = 0;
const WORKER: u8 = 1;
const BATCH: u8 = 2;

impl FirstFailure {
    /// Returns whether `part` is the first.
    fn claim(&self, part: u8) -> bool {
        self.0.compare_exchange(NEITHER, part, Relaxed, Relaxed).is_ok()
    }

    /// Runs an item of the batch, or skips it if the worker has failed.
    pub(super) fn run<T, E>(&self, job: impl FnOnce() -> Result<T, E>) -> Result<T, Option<E>> {
        if self.0.load(Relaxed) == WORKER {
            return Err(None);
        }
        let result = catch(job);
        if !matches!(result, Ok(Ok(_))) {
            self.claim(BATCH);
        }
        result.unwrap_or_else(|panic| panic.resume()).map_err(Some)
    }
}

/// `as_batch` maps the rest of the input, each item through [`FirstFailure::run`].
pub(super) fn short_map<I: Iterator + Send, T: Send, E: Send>(
    pool: &Pool,
    worker: usize,
    items: I,
    job: impl Fn(I::Item) -> Result<T, E>,
    as_batch: impl FnOnce(I, &FirstFailure) -> Result<Vec<T>, Stopped<E>> + Send,
) -> Result<Vec<T>, Stopped<E>> {
    let mut values = Vec::with_capacity(items.size_hint().0);
    let (rest, first) = (Mutex::new(Some(Guarded::new(items))), FirstFailure::default());
    let next = || {
        let mut rest = rest.lock();
        // It is out of its place while it is read, so that a thief never reads on after its panic.
        let mut items = rest.take()?;
        let item = items.next()?;
        *rest = Some(items);
        Some(item)
    };
    let mut counts = Counts::default();
    let here = || {
        let (start, mut next_clock) = (now(), 1);
        while let Some(item) = next() {
            let result = catch(|| job(item).map(|value| values.push(value)));
            if let Some(failure) = result.map(Result::err).transpose() {
                let is_first = first.claim(WORKER);
                let unstarted = rest.lock().take().map_or(0, |items| items.size_hint().0);
                counts = Counts {
                    failed: 1,
                    panicked: usize::from(failure.is_err()),
                    cancelled: unstarted,
                    ..counts
                };
                let mut failure = Some(failure);
                discard(failure.take_if(|_| !is_first));
                return failure;
            }
            if values.len() == next_clock {
                next_clock *= 4;
                (now() - start < SLICE).then_some(())?;
            }
        }
        None
    };
    let elsewhere = || {
        let items = rest.lock().take();
        items.map_or(Ok(Vec::new()), |items| as_batch(items.into_inner(), &first))
    };
    let result = catch(|| fork_on_worker(pool, worker, here, elsewhere));
    pool.shared.count(Counts { succeeded: values.len(), ..counts });
    let stopped = match result {
        Ok((None, Ok(mut rest))) => {
            values.append(&mut rest);
            return Ok(values);
        }
        Ok((None, Err(stopped))) => stopped,
        Ok((failure, rest)) => {
            rest.map_or_else(discard, discard_each);
            failure
        }
        Err(panic) => Some(Err(panic)),
    };
    discard_each(values);
    Err(stopped)
}
