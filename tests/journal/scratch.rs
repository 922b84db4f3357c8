//! A journal in a temporary folder, and the checks that many tests make of it.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use workcrew::{Journal, Outcome, Pool};

use crate::support::Log;

pub(crate) const HEADER: &str = "{\"format\":\"workcrew-journal\",\"version\":1}\n";

pub(crate) trait Storable: Serialize + DeserializeOwned + PartialEq + Send + Debug {}

impl<T: Serialize + DeserializeOwned + PartialEq + Send + Debug> Storable for T {}

pub(crate) struct Scratch {
    pub(crate) path: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("test.journal"), _folder: folder }
    }

    pub(crate) fn holding(bytes: impl AsRef<[u8]>) -> Self {
        let scratch = Self::new();
        fs::write(&scratch.path, bytes).unwrap();
        scratch
    }

    /// A journal in which each of `items` is stored under its number, with the value `100 + item`.
    pub(crate) fn with(items: impl IntoIterator<Item = usize>) -> Self {
        let records = items.into_iter().map(|item| format!("[\"{item}\",{}]\n", 100 + item));
        Self::holding(HEADER.to_owned() + &records.collect::<String>())
    }

    #[track_caller]
    pub(crate) fn open(&self) -> Journal {
        Journal::open(&self.path).unwrap()
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap()
    }

    /// The numbers that are the keys of the whole records, sorted.
    pub(crate) fn stored(&self) -> Vec<usize> {
        let text = String::from_utf8(self.bytes()).unwrap();
        let records = text.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
        sorted(records.map(|line| line.split('"').nth(1).unwrap().parse().unwrap()).collect())
    }

    /// Runs `job` on `0..items` in order. Returns the outcomes, and the items that ran.
    pub(crate) fn run<T: Storable>(
        &self,
        items: usize,
        job: impl Fn(usize) -> T + Send + Sync,
    ) -> (Vec<Outcome<T, io::Error>>, Vec<usize>) {
        let (pool, ran) = (Pool::new(1), Log::new());
        let batch = pool.try_batch(0..items, |item, _| {
            ran.push(item);
            Ok(job(item))
        });
        (batch.resume(self.open(), usize::to_string).all_settled(), ran.get())
    }

    /// Checks that opening fails with these words, and changes nothing.
    #[track_caller]
    pub(crate) fn assert_refused(&self, kind: io::ErrorKind, words: &[&str]) {
        let before = self.bytes();
        assert_error(&Journal::open(&self.path).unwrap_err(), &self.path, kind, words);
        assert!(self.bytes() == before, "the file was changed");
    }

    /// Checks that the journal failed an item, with these words.
    #[track_caller]
    pub(crate) fn assert_failed<T: Debug>(
        &self,
        outcome: &Outcome<T, io::Error>,
        kind: io::ErrorKind,
        words: &[&str],
    ) {
        let error = outcome.as_ref().unwrap_err().last_error().expect("the journal's error");
        assert_error(error, &self.path, kind, words);
    }
}

#[track_caller]
pub(crate) fn assert_error(error: &io::Error, path: &Path, kind: io::ErrorKind, words: &[&str]) {
    let message = error.to_string();
    assert_eq!(error.kind(), kind, "{message}");
    for word in words.iter().chain(&[path.to_str().unwrap()]) {
        assert!(message.contains(word), "{word:?} is not in {message:?}");
    }
}

pub(crate) fn sorted(mut items: Vec<usize>) -> Vec<usize> {
    items.sort_unstable();
    items
}

/// A job that notes its item in `ran`, and gives `100 + item`.
pub(crate) fn noted(ran: Log<usize>, item: usize) -> io::Result<usize> {
    ran.push(item);
    Ok(100 + item)
}
