//! Reads the text files that users write.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytes;

/// Reads UTF-8, or UTF-16 with a byte-order mark. Every line ending becomes `\n`.
pub(crate) fn read(path: &Path) -> anyhow::Result<String> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file)))
        .with_context(|| format!("{path:?}"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
