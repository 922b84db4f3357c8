//! The file in which a batch keeps its results, so that a later run can resume it.
//!
//! `format` reads and writes lines, `file` keeps them on the disk, and this module maps keys to them.

mod file;
mod format;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, io};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use file::LogFile;
use format::{Index, Keys, LineNumber};

/// A file of results by key, with which [`Batch::resume`](crate::Batch::resume) skips the items that
/// an earlier run finished.
///
/// Each success is written before it is delivered, so a killed process repeats only the attempts
/// that were running. A thread of the journal's own syncs the file, so that a power cut also loses
/// no more than about the last second. Memory grows with the keys, not with the values.
///
/// The file is JSON Lines, and stays locked until the journal is dropped. Delete it to start afresh.
///
/// ```
/// use std::io;
/// use workcrew::{Journal, Pool};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("lengths.journal");
/// let pool = Pool::new(2);
/// let first = pool.try_batch(["one", "three"], |word, _| io::Result::Ok(word.len()));
/// assert_eq!(first.resume(Journal::open(&path)?, |word| word.to_string()).all()?, [3, 5]);
///
/// let again = pool.try_batch(["three"], |_, _| -> io::Result<usize> { unreachable!() });
/// assert_eq!(again.resume(Journal::open(&path)?, |word| word.to_string()).all()?, [5]);
/// # io::Result::Ok(())
/// ```
#[doc(alias = "checkpoint", alias = "joblog")]
pub struct Journal {
    path: PathBuf,
    file: LogFile,
    /// The offset of each line that `open` found, and then of their end.
    offsets: Vec<u64>,
    /// A key's line is taken out when an item claims the key.
    keys: Mutex<Keys>,
    /// The keys that still have their line.
    unclaimed: AtomicUsize,
}

/// An item's claim to its key.
#[derive(Debug)]
pub(crate) struct Entry {
    key: Arc<str>,
    line: Option<LineNumber>,
    precedes_stored: bool,
}

impl Entry {
    /// Whether an earlier run stored a value under this key.
    pub(crate) fn is_stored(&self) -> bool {
        self.line.is_some()
    }

    /// Whether a later item may be stored, as some stored key had not been claimed yet.
    pub(crate) fn precedes_stored(&self) -> bool {
        self.precedes_stored
    }
}

impl Journal {
    /// Opens and locks the journal at `path`, or creates it. What a crash can leave is mended: an
    /// empty file, a torn first line, and a torn or zero-filled tail.
    ///
    /// # Errors
    ///
    /// The message names the file and the cause, and the file is left as it was.
    ///
    /// - [`WouldBlock`](io::ErrorKind::WouldBlock), if it is open in this process or another.
    /// - [`InvalidData`](io::ErrorKind::InvalidData), with the line, if it is another kind of file,
    ///   has a newer version of the format, or has any other damage.
    /// - The operating system's error, if it cannot be opened, read or written.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let open = || {
            let file = LogFile::open(path)?;
            let Index { keys, offsets, missing } = file.read_all(Index::read)?;
            file.start_at(offsets.last().copied().unwrap_or(0))?;
            file.append(missing.as_bytes())?;
            let unclaimed = keys.len().into();
            Ok(Self { path: path.into(), file, offsets, keys: Mutex::new(keys), unclaimed })
        };
        open().map_err(|error| in_journal(path, error))
    }

    /// Reserves `key` for one item. It is an error if another item has it.
    pub(crate) fn claim(&self, key: String) -> io::Result<Entry> {
        let key = Arc::<str>::from(key);
        let previous = self.keys.lock().insert(key.clone(), None);
        if previous == Some(None) {
            let message = format!("the key {key:?} comes twice in the batch");
            return Err(in_journal(
                &self.path,
                io::Error::new(io::ErrorKind::InvalidInput, message),
            ));
        }
        let line = previous.flatten();
        let unclaimed = self.unclaimed.fetch_sub(line.is_some().into(), Relaxed);
        Ok(Entry { key, line, precedes_stored: unclaimed > line.is_some().into() })
    }

    /// Reads the value of an entry that [is stored](Entry::is_stored).
    pub(crate) fn load<T: DeserializeOwned>(
        &self,
        Entry { key, line, .. }: &Entry,
    ) -> io::Result<T> {
        let line = line.expect("only stored entries are loaded").get();
        let bytes = self.file.read(self.offsets[line - 1]..self.offsets[line]);
        bytes.and_then(|bytes| format::decode(key, &bytes)).map_err(|error| {
            let action = format!("line {line}: cannot load the value of {key:?}");
            in_journal(&self.path, with_context(&action, error))
        })
    }

    /// Writes the value of an entry that is not stored. Once this returns, a kill cannot lose it.
    pub(crate) fn store<T>(&self, Entry { key, .. }: &Entry, value: &T) -> io::Result<()>
    where
        T: Serialize + DeserializeOwned + PartialEq,
    {
        format::encode(key, value).and_then(|line| self.file.append(&line)).map_err(|error| {
            let action = format!("cannot store the value of {key:?}");
            in_journal(&self.path, with_context(&action, error))
        })
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").field("path", &self.path).finish_non_exhaustive()
    }
}

fn in_journal(path: &Path, error: io::Error) -> io::Error {
    with_context(&format!("journal {}", path.display()), error)
}

fn with_context(context: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{context}: {error}"))
}
