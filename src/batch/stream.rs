//! The outcomes of a batch as an iterator.

use std::convert::Infallible;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::consumer::Consumer;
use super::sink::{Interest, Segment};
use crate::primitive::sync::after;
use crate::runtime::work::Signal;
use crate::value::{Outcome, Progress};

/// The outcomes of a batch in input order, from [`Batch::stream`](crate::Batch::stream).
///
/// The batch runs ahead of the consumer by no more than its [`window`](crate::Batch::window).
/// `next` blocks until the next outcome is there; on a worker it runs items meanwhile, if no
/// other worker is idle. A job's panic is an outcome. A panic of the input, a key function or the progress
/// callback is raised by `next`, once the jobs have ended.
///
/// Dropping the stream cancels the rest, without waiting for running jobs or for a blocked read.
#[must_use = "dropping a stream cancels its batch"]
pub struct Stream<'a, T, E = Infallible> {
    batch: Arc<dyn Consumer<T, E> + 'a>,
    /// Outcomes that were taken from the batch together.
    taken: Segment<T, E>,
    on_drop: Interest,
}

impl<'a, T, E> Stream<'a, T, E> {
    pub(crate) fn new(batch: Arc<dyn Consumer<T, E> + 'a>, on_drop: Interest) -> Self {
        Self { batch, taken: Segment::default(), on_drop }
    }

    #[inline]
    fn poll(
        &mut self,
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Poll<Option<(usize, Outcome<T, E>)>> {
        match self.taken.next() {
            Some(next) => Poll::Ready(Some(next)),
            None => self.refill(deadline()).map(|()| self.taken.next()),
        }
    }

    #[inline]
    fn next_indexed(&mut self) -> Option<(usize, Outcome<T, E>)> {
        match self.poll(|| None) {
            Poll::Ready(next) => next,
            Poll::Pending => unreachable!("there is no deadline"),
        }
    }

    #[cold]
    fn refill(&mut self, deadline: Option<Instant>) -> Poll<()> {
        self.batch.next(deadline).map(|segment| self.taken = segment.unwrap_or_default())
    }

    /// Yields the remaining outcomes as they complete, each with its input position.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// for (index, square) in pool.batch(0..10, |n, _| n * n).stream().unordered() {
    ///     assert_eq!(square.unwrap(), index * index);
    /// }
    /// ```
    #[doc(alias = "as_completed")]
    pub fn unordered(self) -> Unordered<'a, T, E> {
        self.batch.unorder();
        Unordered(self)
    }

    /// Cancels the rest, without waiting. The stream goes on to yield an outcome for each input, so
    /// it never looks complete.
    ///
    /// ```
    /// let pool = workcrew::Pool::new(2);
    /// let stream = pool.batch(0..100, |n, _| n).window(4).stream();
    /// stream.cancel();
    /// assert!(stream.progress().cancelled >= 96);
    /// assert_eq!(stream.count(), 100);
    /// ```
    pub fn cancel(&self) {
        self.batch.signal(Signal::Cancel);
    }

    /// Where the batch stands now, counting finished items whether or not they were delivered.
    /// [`cancel`](Self::cancel) has an example.
    pub fn progress(&self) -> Progress {
        self.batch.progress(true)
    }

    /// Like `next`, but gives [`Poll::Pending`] after `limit`. It cancels nothing, and a zero limit
    /// only polls.
    ///
    /// ```
    /// use std::{sync::mpsc, task::Poll, time::Duration};
    ///
    /// let (pool, (sender, input)) = (workcrew::Pool::new(2), mpsc::channel());
    /// let mut stream = pool.batch(input, |n: u8, _| n + 1).stream();
    /// assert!(stream.next_timeout(Duration::ZERO).is_pending());
    /// sender.send(1).unwrap();
    /// assert!(matches!(stream.next_timeout(Duration::MAX), Poll::Ready(Some(Ok(2)))));
    /// ```
    pub fn next_timeout(&mut self, limit: Duration) -> Poll<Option<Outcome<T, E>>> {
        self.poll(|| after(limit)).map(|next| next.map(|(_, outcome)| outcome))
    }
}

// No `size_hint`, on purpose: an exact one would let the workers of a second batch read this
// stream, and wait there for work that needs them.
impl<T, E> Iterator for Stream<'_, T, E> {
    type Item = Outcome<T, E>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_indexed().map(|(_, outcome)| outcome)
    }
}

impl<T, E> FusedIterator for Stream<'_, T, E> {}

impl<T, E> Drop for Stream<'_, T, E> {
    fn drop(&mut self) {
        self.batch.detach(std::mem::take(&mut self.taken), self.on_drop);
    }
}

impl<T, E> fmt::Debug for Stream<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("progress", &self.batch.progress(false))
            .finish_non_exhaustive()
    }
}

impl<T, E> std::panic::UnwindSafe for Stream<'_, T, E> {}
impl<T, E> std::panic::RefUnwindSafe for Stream<'_, T, E> {}

/// The outcomes of a batch as they complete, each with its input position, from
/// [`Stream::unordered`]. It blocks, panics and drops as a [`Stream`] does.
#[must_use = "dropping a stream cancels its batch"]
pub struct Unordered<'a, T, E = Infallible>(Stream<'a, T, E>);

impl<T, E> Unordered<'_, T, E> {
    /// See [`Stream::cancel`], and its example.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// See [`Stream::progress`]; [`Stream::cancel`] has an example.
    pub fn progress(&self) -> Progress {
        self.0.progress()
    }

    /// See [`Stream::next_timeout`], and its example.
    pub fn next_timeout(&mut self, limit: Duration) -> Poll<Option<(usize, Outcome<T, E>)>> {
        self.0.poll(|| after(limit))
    }
}

impl<T, E> Iterator for Unordered<'_, T, E> {
    type Item = (usize, Outcome<T, E>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next_indexed()
    }
}

impl<T, E> FusedIterator for Unordered<'_, T, E> {}

impl<T, E> fmt::Debug for Unordered<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unordered").field(&self.0).finish()
    }
}
