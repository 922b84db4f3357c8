//! What `open` mends, accepts and refuses.

use std::io::ErrorKind::{InvalidData, NotFound, WouldBlock};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use workcrew::{Journal, Pool};

use crate::scratch::{HEADER, Scratch, assert_error};
use crate::support::{upto, values, watch};

/// A value with every kind of token that a cut can fall inside.
fn value(item: usize) -> (String, f64, Option<bool>, Vec<usize>) {
    ("é\n\"]🦀\u{1}".into(), -1.5e-7, (item > 0).then_some(true), upto(item))
}

fn finished(items: usize) -> Vec<u8> {
    let scratch = Scratch::new();
    scratch.run(items, value);
    scratch.bytes()
}

/// Runs the batch of `value`s, checks its results, and returns the items that ran.
#[track_caller]
fn complete(scratch: &Scratch, items: usize) -> Vec<usize> {
    let (outcomes, ran) = scratch.run(items, value);
    assert_eq!(values(outcomes), (0..items).map(value).collect::<Vec<_>>());
    ran
}

#[test]
fn a_file_cut_at_any_byte_loses_only_the_torn_record() {
    let _watch = watch();
    let whole = finished(3);
    let newlines: Vec<_> = (0..whole.len()).filter(|&at| whole[at] == b'\n').collect();
    for cut in 0..=whole.len() {
        for zeros in [0, 1, 10_000] {
            let scratch = Scratch::holding([&whole[..cut], &vec![0; zeros]].concat());
            let kept = newlines[1..].iter().filter(|&&newline| newline <= cut).count();
            assert_eq!(complete(&scratch, 3), upto(3)[kept..], "cut at {cut}, {zeros} zeros");
            assert!(scratch.bytes() == whole, "cut at {cut}, {zeros} zeros");
        }
    }
}

#[test]
fn a_file_that_an_editor_saved_keeps_its_records_and_takes_more() {
    let _watch = watch();
    let text = String::from_utf8(finished(2)).unwrap();
    for start in ["", "\u{feff}"] {
        for newline in ["\n", "\r\n", "\n\n", " \r\n\r\n"] {
            let saved = start.to_owned() + &text.replace('\n', newline);
            for saved in [&saved, saved.trim_end(), saved.trim_end_matches('\n')] {
                let scratch = Scratch::holding(saved);
                assert_eq!(complete(&scratch, 4), [2, 3], "{saved:?}");
                assert_eq!(complete(&scratch, 5), [4], "{saved:?}");
            }
        }
    }
    assert_eq!(complete(&Scratch::holding("\u{feff}"), 1), [0]);
}

#[test]
fn an_item_whose_line_was_deleted_runs_again() {
    let _watch = watch();
    let text = String::from_utf8(finished(3)).unwrap();
    let rest: String =
        text.split_inclusive('\n').filter(|line| !line.starts_with("[\"1")).collect();
    assert_eq!(complete(&Scratch::holding(rest), 3), [1]);
}

#[test]
fn a_foreign_file_is_refused_and_left_alone() {
    let utf16: Vec<_> = HEADER.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let late_data = [&[0; 10_000][..], b"data"].concat();
    let files: [&[u8]; 12] = [
        b"notes",
        b"a,b\n1,2\n",
        b"\n",
        b"{}",
        b"{\n",
        b"[\"0\",100]\n",
        b"{\"format\":\"other\",\"version\":1}\n",
        b"{\"format\":\"workcrew-journal\",\"version\":0}\n",
        b"\x89PNG\r\n\x1a\n\0\0",
        &[b'x'; 100_000],
        &utf16,
        &late_data,
    ];
    for file in files {
        Scratch::holding(file).assert_refused(InvalidData, &["line 1", "not a workcrew journal"]);
    }
}

#[test]
fn a_newer_version_is_refused_and_left_alone() {
    for version in ["2", "10"] {
        let header = HEADER.replace('1', version);
        for file in [header.trim_end(), &format!("{header}anything")] {
            let words = ["line 1", &format!("version {version} is newer")];
            Scratch::holding(file).assert_refused(InvalidData, &words);
        }
    }
}

#[test]
fn damage_that_no_crash_leaves_is_refused_with_its_line() {
    let lines: [&[u8]; 8] = [
        b"text",
        b"[\"1\",10",
        b"[\"1\"]",
        b"[1,101]",
        b"[\"1\",101][\"2\",102]",
        b"[\"1\",\"\xff\"]",
        b"\0\0\0\0",
        HEADER.trim_end().as_bytes(),
    ];
    for line in lines {
        for rest in ["\n", "\n[\"3\",103]\n", "\n[\"3\",10"] {
            let file = [HEADER.as_bytes(), b"[\"0\",100]\n", line, rest.as_bytes()].concat();
            Scratch::holding(file)
                .assert_refused(InvalidData, &["line 3:", "damaged", "at column"]);
        }
    }
    for tail in ["text", "[\"1\"]", "[\"1\",101][\"2\"", "\0\0[\"1\",101]"] {
        Scratch::holding(HEADER.to_owned() + tail).assert_refused(InvalidData, &["line 2:"]);
    }
}

#[test]
fn a_key_that_is_twice_in_the_file_is_refused() {
    Scratch::with([7, 8, 7]).assert_refused(InvalidData, &["line 4", "\"7\"", "line 2"]);
}

#[test]
fn a_journal_is_locked_until_it_is_dropped() {
    let scratch = Scratch::with([0]);
    let journal = scratch.open();
    assert!(format!("{journal:?}").contains("test.journal"));
    let error = Journal::open(&scratch.path).unwrap_err();
    assert_error(&error, &scratch.path, WouldBlock, &["already open"]);
    drop(journal);
    scratch.open();
    assert_eq!(scratch.stored(), [0]);
}

#[test]
fn a_path_that_cannot_hold_a_journal_is_named() {
    let missing = Scratch::new().path.join("in a missing folder");
    assert_error(&Journal::open(&missing).unwrap_err(), &missing, NotFound, &[]);
    if cfg!(unix) {
        let error = Journal::open("/dev/null").unwrap_err();
        assert_error(&error, "/dev/null".as_ref(), io::ErrorKind::InvalidInput, &["regular file"]);
    }
}

#[test]
#[cfg(unix)]
fn a_file_that_is_rewritten_while_open_gives_no_wrong_value() {
    let _watch = watch();
    let scratch = Scratch::with([0, 1]);
    let journal = scratch.open();
    fs::write(&scratch.path, Scratch::with([1, 0]).bytes()).unwrap();
    let pool = Pool::new(1);
    let outcomes =
        pool.try_batch([0], |n, _| Ok(n)).resume(journal, usize::to_string).all_settled();
    scratch.assert_failed(&outcomes[0], InvalidData, &["line 2", "changed"]);
}

/// Never change this fixture: every release has to read it.
#[test]
fn the_version_1_fixture_is_read_and_written() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        count: u64,
        ratio: f64,
        tags: Vec<String>,
        note: Option<String>,
    }
    let _watch = watch();
    let row = |count, ratio, tags: &[&str], note: Option<&str>| {
        let tags = tags.iter().map(|&tag| tag.into()).collect();
        Row { count, ratio, tags, note: note.map(Into::into) }
    };
    let keys = ["plain", "two\nlines \"quoted\" \\ \0", ""];
    let rows = [
        row(7, 0.1, &["a", "b"], None),
        row(u64::MAX, 5e-324, &[], Some("日本語 🦀")),
        row(0, f64::MIN, &[""], Some("\r\n")),
    ];
    let fixture = include_bytes!("fixtures/version-1.journal");
    let pool = Pool::new(1);
    for (scratch, may_run) in [(Scratch::holding(fixture), false), (Scratch::new(), true)] {
        let batch = pool.try_batch(0..3, |item, _| {
            if may_run { Ok(rows[item].clone()) } else { Err(io::Error::other("it ran")) }
        });
        assert_eq!(batch.resume(scratch.open(), |&item| keys[item].into()).all().unwrap(), rows);
        assert_eq!(String::from_utf8(scratch.bytes()), String::from_utf8(fixture.into()));
    }
}
