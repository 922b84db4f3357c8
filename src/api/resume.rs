//! The `journal` feature.

use std::io;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batch::Batch;
use super::markers::Fallible;
use crate::batch::item::Checkpoint;
use crate::journal::{Entry, Journal};

impl<'a, I: Iterator, T, E> Batch<'_, 'a, I, T, E, Fallible>
where
    T: Serialize + DeserializeOwned + PartialEq,
    E: From<io::Error>,
{
    /// Makes the batch survive a crash: killed at any moment and run again, it returns what an
    /// uninterrupted run would, and repeats only the attempts that were running. It needs the
    /// `journal` feature.
    ///
    /// Each success is written to `journal` under its item's `key` as soon as it is known. An item
    /// whose key is there settles with the stored value: it does not run, and uses no limit.
    /// Failures are not stored.
    ///
    /// A value that does not parse back equal, a stored one that no longer parses, a failed write or
    /// a key that comes twice fails that item with the cause, without a retry, and stops the batch.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("squares.journal");
    /// let pool = workcrew::Pool::new(2);
    /// let run = |job: fn(u32) -> u32| {
    ///     let batch = pool.try_batch(1..=3, move |n, _| std::io::Result::Ok(job(n)));
    ///     std::io::Result::Ok(batch.resume(workcrew::Journal::open(&path)?, u32::to_string).all()?)
    /// };
    /// assert_eq!(run(|n| n * n)?, [1, 4, 9]);
    /// assert_eq!(run(|_| unreachable!())?, [1, 4, 9]);
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "checkpoint", alias = "joblog")]
    pub fn resume(
        mut self,
        journal: Journal,
        key: impl Fn(&I::Item) -> String + Send + 'a,
    ) -> Self {
        let journal = Arc::new(journal);
        self.setup.labeler.checkpoint = Some(Box::new(move |item| {
            let entry = journal.claim(key(item)).map_err(Some);
            Box::new(Place { journal: Arc::clone(&journal), entry })
        }));
        self
    }
}

/// An item's key in the journal, or the error that it has not yet been failed with.
struct Place {
    journal: Arc<Journal>,
    entry: Result<Entry, Option<io::Error>>,
}

impl<T: Serialize + DeserializeOwned + PartialEq, E: From<io::Error>> Checkpoint<T, E> for Place {
    fn is_settled(&self) -> bool {
        self.entry.as_ref().map_or(true, Entry::is_stored)
    }

    fn precedes_settled(&self) -> bool {
        self.entry.as_ref().is_ok_and(Entry::precedes_stored)
    }

    fn load(&mut self) -> Result<T, E> {
        let entry =
            self.entry.as_mut().map_err(|error| error.take().expect("an item is loaded once"))?;
        Ok(self.journal.load(entry)?)
    }

    fn store(&self, value: &T) -> Result<(), E> {
        Ok(self.entry.iter().try_for_each(|entry| self.journal.store(entry, value))?)
    }
}
