//! Types that only say which methods a builder has.

use std::marker::PhantomPinned;

/// Marks a builder whose closure cannot fail, so it has no retry options.
#[derive(Debug)]
pub enum Plain {}

/// Marks a builder whose closure returns a `Result`, so it has the retry options.
#[derive(Debug)]
pub enum Fallible {}

/// Marks the batch of [`Pool::try_crawl`](crate::Pool::try_crawl). It has the retry options, but
/// not `dependencies` or `resume`.
#[derive(Debug)]
pub enum Crawl {}

/// The markers of builders that have the retry options.
pub trait CanFail {}

impl CanFail for Fallible {}
impl CanFail for Crawl {}

/// The markers of batches whose items all come from their input.
#[diagnostic::on_unimplemented(
    message = "a crawl finds its items as it runs, so it cannot have `dependencies`"
)]
pub trait NotCrawl {}

impl NotCrawl for Plain {}
impl NotCrawl for Fallible {}

/// The input of a batch after [`dependencies`](crate::Batch::dependencies) has read it.
///
/// Its items already have their positions, so none can be dropped any more. It is the one input
/// that is not [`Unpin`], which is how [`unique_by`](crate::Batch::unique_by) refuses it while
/// the batch's type otherwise stays the same.
#[derive(Debug)]
pub struct Numbered<X>(pub(super) std::vec::IntoIter<X>, pub(super) PhantomPinned);

impl<X> Iterator for Numbered<X> {
    type Item = X;

    fn next(&mut self) -> Option<X> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}
