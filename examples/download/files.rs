//! Names the files, and keeps unfinished ones apart, so that a file with its final name is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fs4::FileExt;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

const PARTIAL_PREFIX: &str = ".download-";
const PARTIAL_SUFFIX: &str = ".part";

/// Where `url` is saved. The name starts with a hash of the URL, so that no two URLs share one.
pub(crate) fn path_for(url: &str, directory: &Path) -> PathBuf {
    let url = url.replace(' ', "%20");
    let last = url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next());
    let readable = percent_decode_str(last.unwrap_or_default()).decode_utf8_lossy();
    let name = format!("{:.16x}-{readable}", Sha256::digest(&url));
    directory.join(sanitize_filename::sanitize(name))
}

/// A file to be renamed with `persist`, or else deleted on drop. It is locked while it is open.
pub(crate) fn create_partial(directory: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PARTIAL_PREFIX).suffix(PARTIAL_SUFFIX);
    let partial = builder.make_in(directory, |path| File::create_new(path))?;
    FileExt::lock(partial.as_file())?;
    Ok(partial)
}

/// Creates `directory`, and deletes the partial files of runs that have ended.
pub(crate) fn prepare(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_partial = name.starts_with(PARTIAL_PREFIX) && name.ends_with(PARTIAL_SUFFIX);
        if is_partial && File::open(&path).is_ok_and(|file| FileExt::try_lock(&file).is_ok()) {
            _ = fs::remove_file(&path); // Another run may have been quicker.
        }
    }
    Ok(())
}
