//! Version 1 of the format, which `docs/journal.md` describes.
//!
//! Values never pass through `serde_json::Value`, which other crates in a build can change by
//! turning on serde_json's features.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

const HEADER: &str = "{\"format\":\"workcrew-journal\",\"version\":1}\n";
const RECORD_START: &[u8] = b"[\"";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// So that a large foreign file is refused without being read.
const LONGEST_HEADER: u64 = 4096;
const FOREIGN: &str = "this is not a workcrew journal";

pub(super) type LineNumber = NonZeroUsize;
pub(super) type Keys = HashMap<Arc<str>, Option<LineNumber>>;

/// Where a file's records are, and how to mend it.
pub(super) struct Index {
    pub(super) keys: Keys,
    /// The offset of each whole line, and then of their end. What follows that is a crash's remains.
    pub(super) offsets: Vec<u64>,
    /// What has to follow the whole lines before a record can: the header, a newline or nothing.
    pub(super) missing: &'static str,
}

impl Index {
    /// Checks every line, holding one at a time.
    pub(super) fn read(reader: &mut dyn BufRead) -> io::Result<Self> {
        let mut index = Self { keys: Keys::new(), offsets: vec![0], missing: HEADER };
        let (mut line, mut end) = (Vec::new(), 0);
        loop {
            let number = LineNumber::MIN.saturating_add(index.offsets.len() - 1);
            let is_header = number == LineNumber::MIN;
            let longest = if is_header { LONGEST_HEADER } else { u64::MAX };
            line.clear();
            reader.take(longest).read_until(b'\n', &mut line)?;
            let is_tail = !line.ends_with(b"\n");
            if is_tail {
                // Only a first line that is too long has anything left to read.
                if !only_zeros(reader)? {
                    return Err(invalid(format!("line {number}: {FOREIGN}")));
                }
                line.truncate(line.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
            }

            let text = line.strip_prefix(BYTE_ORDER_MARK).filter(|_| is_header).unwrap_or(&line);
            if is_tail && is_torn(text, if is_header { HEADER.as_bytes() } else { RECORD_START }) {
                return Ok(index);
            }
            let checked =
                if is_header { check_header(text) } else { index.add_record(text, number) };
            checked.map_err(|cause| invalid(format!("line {number}: {cause}")))?;
            end += line.len() as u64;
            index.offsets.push(end);
            index.missing = if is_tail { "\n" } else { "" };
        }
    }

    fn add_record(&mut self, line: &[u8], number: LineNumber) -> Result<(), String> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let (key, _): (String, &RawValue) =
            parse(line).map_err(|cause| format!("the record is damaged: {cause}"))?;
        match self.keys.insert(key.as_str().into(), Some(number)).flatten() {
            Some(first) => Err(format!("the key {key:?} is already on line {first}")),
            None => Ok(()),
        }
    }
}

/// Whether `text` begins as a line with that `start` does, but stops before its JSON is complete.
fn is_torn(text: &[u8], start: &[u8]) -> bool {
    let first_value = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>().next();
    text.iter().zip(start).all(|(a, b)| a == b) && !matches!(first_value, Some(Ok(_)))
}

fn only_zeros(reader: &mut dyn BufRead) -> io::Result<bool> {
    Ok(reader.bytes().find(|byte| !matches!(byte, Ok(0))).transpose()?.is_none())
}

fn check_header(line: &[u8]) -> Result<(), String> {
    let header: Value = parse(line).unwrap_or_default();
    match (header["format"].as_str(), header["version"].as_u64()) {
        (Some("workcrew-journal"), Some(1)) => Ok(()),
        (Some("workcrew-journal"), Some(version @ 2..)) => {
            Err(format!("version {version} is newer than this release of workcrew can read"))
        }
        _ => Err(FOREIGN.into()),
    }
}

/// The line for a record, provided that it decodes to an equal value.
pub(super) fn encode<T>(key: &str, value: &T) -> io::Result<Vec<u8>>
where
    T: Serialize + DeserializeOwned + PartialEq,
{
    let mut line = serde_json::to_vec(&(key, value))?;
    // A `RawValue` is written with its own line breaks, which in JSON can only be white space.
    line.iter_mut().for_each(|byte| *byte = if *byte == b'\n' { b' ' } else { *byte });
    line.push(b'\n');
    match decode::<T>(key, &line) {
        Ok(decoded) if decoded == *value => Ok(line),
        Ok(_) => Err(invalid("its JSON parses back as a different value".into())),
        Err(cause) => Err(invalid(format!("its JSON does not parse back: {cause}"))),
    }
}

/// The value in a line that should be the record of `key`.
pub(super) fn decode<T: DeserializeOwned>(key: &str, line: &[u8]) -> io::Result<T> {
    match parse::<(String, T)>(line).map_err(invalid)? {
        (found, value) if found == key => Ok(value),
        _ => Err(invalid("the file was changed while it was open".into())),
    }
}

/// Parses one line. The error leaves out serde_json's line number, which is not the file's.
fn parse<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    serde_json::from_slice(line.trim_ascii_end())
        .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}
