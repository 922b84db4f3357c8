//! Batches whose jobs find more items.

use super::batch::Batch;
use super::markers::Crawl;
use crate::attempt::context::JobContext;
use crate::batch::executor::job::Stateless;
use crate::runtime::pool::Pool;

impl Pool {
    /// Like [`try_batch`](Self::try_batch), for a job that finds more items: links, subfolders, the
    /// next page. The batch ends when the seeds have ended and nothing waits or runs.
    ///
    /// What a job puts in `found` joins the batch when that attempt succeeds, and is dropped
    /// otherwise, so a retry adds nothing twice. Items are numbered as they join, and each gets an
    /// outcome. They wait without bound, and never block their finder; use
    /// [`unique_by`](Batch::unique_by) if an item can be found twice.
    ///
    /// ```
    /// use std::{fs, io, path::PathBuf};
    ///
    /// let pool = workcrew::Pool::new(4);
    /// let sizes = pool.try_crawl([PathBuf::from("src")], |path, found, _| {
    ///     if path.is_dir() {
    ///         for entry in fs::read_dir(&path)? {
    ///             found.push(entry?.path());
    ///         }
    ///     }
    ///     io::Result::Ok(fs::metadata(path)?.len())
    /// });
    /// assert!(sizes.all()?.len() > 1);
    /// # io::Result::Ok(())
    /// ```
    #[doc(alias = "walk", alias = "recursive", alias = "feeder")]
    pub fn try_crawl<'a, I: IntoIterator, T, E>(
        &self,
        seeds: I,
        job: impl Fn(I::Item, &mut Vec<I::Item>, &JobContext) -> Result<T, E> + Send + Sync + 'a,
    ) -> Batch<'_, 'a, I::IntoIter, T, E, Crawl> {
        let mut batch = Batch::new(self, seeds.into_iter(), Stateless::<_, true>(job));
        batch.setup.is_crawl = true;
        batch
    }
}
