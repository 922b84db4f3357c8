//! A locked file that grows by whole appends, and the thread that syncs it.
//!
//! 1. An append is in the file once it returns. One that fails is cut off again.
//! 2. If that cut or a sync fails, nothing more is appended, so only the tail can be torn.
//! 3. A sync starts within [`SYNC_INTERVAL`] of every append, or as soon as the one before it has
//!    ended. It runs without the mutex, so appends do not wait for it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fs4::{FileExt, TryLockError};
use parking_lot::{Condvar, Mutex, MutexGuard};

const SYNC_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct LogFile {
    shared: Arc<Shared>,
    syncer: Option<JoinHandle<()>>,
}

struct Shared {
    file: File,
    /// Also guards the file's cursor.
    state: Mutex<State>,
    /// Signals that `end` has left `synced`, or that `closing` was set.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    end: u64,
    /// Where the file ended when the latest sync started.
    synced: u64,
    closing: bool,
    /// Why nothing more may be appended.
    broken: Option<io::Error>,
}

impl LogFile {
    /// Opens or creates the file, and locks it. Its contents are not touched.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        // Not in append mode, in which Windows cannot shorten a file.
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
        }
        FileExt::try_lock(&file).map_err(|error| match error {
            TryLockError::Error(error) => error,
            TryLockError::WouldBlock => {
                io::Error::new(io::ErrorKind::WouldBlock, "it is already open elsewhere")
            }
        })?;
        let folder = path.canonicalize().map(|path| path.with_file_name(""));
        let shared = Arc::new(Shared { file, state: Mutex::default(), changed: Condvar::new() });
        let syncer = thread::Builder::new().name("workcrew-journal".into()).spawn({
            let shared = shared.clone();
            move || {
                // A new file survives a power cut only if its folder's entry does. Some systems
                // cannot open or sync a folder, and offer nothing in its place.
                let _ = folder.and_then(File::open).and_then(|folder| folder.sync_all());
                shared.sync_until_closed();
            }
        })?;
        Ok(Self { shared, syncer: Some(syncer) })
    }

    /// Lets `read` go through a file that was just opened.
    pub(super) fn read_all<R>(&self, read: impl FnOnce(&mut dyn BufRead) -> R) -> R {
        read(&mut BufReader::new(&self.shared.file))
    }

    /// Cuts off whatever follows `end`, where the first append then goes.
    pub(super) fn start_at(&self, end: u64) -> io::Result<()> {
        let Shared { file, state, changed } = &*self.shared;
        if file.metadata()?.len() != end {
            file.set_len(end)?;
        }
        // A run that was killed may have left lines that are not synced yet.
        state.lock().end = end;
        changed.notify_one();
        Ok(())
    }

    pub(super) fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        #[cfg(unix)]
        std::os::unix::fs::FileExt::read_exact_at(&self.shared.file, &mut bytes, range.start)?;
        #[cfg(not(unix))]
        {
            let (mut file, _cursor) = (&self.shared.file, self.shared.state.lock());
            file.seek(SeekFrom::Start(range.start))?;
            io::Read::read_exact(&mut file, &mut bytes)?;
        }
        Ok(bytes)
    }

    pub(super) fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = &self.shared.file;
        let mut state = self.shared.state.lock();
        if let Some(error) = &state.broken {
            return Err(io::Error::new(error.kind(), format!("an earlier write failed: {error}")));
        }
        file.seek(SeekFrom::Start(state.end))?;
        file.write_all(bytes).inspect_err(|_| state.broken = file.set_len(state.end).err())?;
        if state.synced == state.end {
            self.shared.changed.notify_one();
        }
        state.end += bytes.len() as u64;
        Ok(())
    }
}

impl Shared {
    fn sync_until_closed(&self) {
        let mut state = self.state.lock();
        loop {
            self.changed
                .wait_while(&mut state, |state| state.synced == state.end && !state.closing);
            if state.synced == state.end {
                return;
            }
            state.synced = state.end;
            let next = Instant::now() + SYNC_INTERVAL;
            if let Err(error) = MutexGuard::unlocked(&mut state, || self.file.sync_data()) {
                state.broken = Some(error);
            }
            self.changed.wait_while_until(&mut state, |state| !state.closing, next);
        }
    }
}

/// Waits for the last sync.
impl Drop for LogFile {
    fn drop(&mut self) {
        self.shared.state.lock().closing = true;
        self.shared.changed.notify_one();
        let _ = self.syncer.take().map(JoinHandle::join);
        // Closing is not enough: a child that another thread is spawning shares the lock.
        let _ = FileExt::unlock(&self.shared.file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_append_is_synced_though_no_other_follows() {
        let folder = tempfile::tempdir().unwrap();
        let file = LogFile::open(&folder.path().join("log")).unwrap();
        let hung = Instant::now() + Duration::from_secs(60);
        for end in [5, 10] {
            file.append(b"line\n").unwrap();
            while file.shared.state.lock().synced != end {
                assert!(Instant::now() < hung, "no sync started");
                thread::sleep(Duration::from_millis(5));
            }
            // Lets the thread go idle, so that the next append has to wake it.
            thread::sleep(SYNC_INTERVAL * 3 / 2);
        }
        assert_eq!(file.read(3..7).unwrap(), b"e\nli");
    }

    #[test]
    fn nothing_follows_a_write_that_could_not_be_undone() {
        let temporary = tempfile::NamedTempFile::new().unwrap();
        let read_only = File::open(temporary.path()).unwrap();
        let shared = Shared { file: read_only, state: Mutex::default(), changed: Condvar::new() };
        let file = LogFile { shared: Arc::new(shared), syncer: None };
        let [first, second] = [(); 2].map(|()| file.append(b"line\n").unwrap_err().to_string());
        assert!(!first.contains("earlier") && second.contains("earlier"), "{first}; {second}");
    }
}
