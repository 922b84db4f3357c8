use super::*;

#[test]
fn records_keep_their_order() {
    let mut child = example("lines").arg("/n").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let input: String = (0..20_000).map(|n| format!("{{\"n\": {n}}}\n")).collect();
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    assert_eq!(finish(child), (0, (0..20_000).map(|n| format!("{n}\n")).collect(), String::new()));
}

#[test]
fn each_line_is_answered_while_the_input_stays_open() {
    let mut child = example("lines").spawn().unwrap();
    for record in ["1", r#"{"z":12345678901234567890123,"a":0.10}"#] {
        send(&mut child, format!("{record}\n").as_bytes());
        assert_eq!(read_line(&mut child.stdout), record);
    }
    assert_eq!(finish(child).0, 0);
}

#[test]
fn a_bad_line_is_named_and_the_rest_go_on() {
    let mut child = example("lines").spawn().unwrap();
    send(&mut child, b"\xef\xbb\xbf1\r\n\r\n{oops\r\n\"\xff\"\n 5 ");
    let (status, stdout, stderr) = finish(child);
    assert_eq!((status, stdout.as_str()), (1, "1\n5\n"));
    assert!(
        stderr.starts_with("lines: line 3: key must be a string at column 2\nlines: line 4: "),
        "{stderr}"
    );
}

#[test]
fn utf16_with_a_byte_order_mark_is_read() {
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = "\u{feff}{\"a\": \"日本語\"}\r\n{\"a\": \"\u{a0a}\"}\r\n";
        let mut child = example("lines").arg("/a").spawn().unwrap();
        send(&mut child, &text.encode_utf16().flat_map(bytes).collect::<Vec<_>>());
        assert_eq!(finish(child), (0, "\"日本語\"\n\"\u{a0a}\"\n".into(), String::new()));
    }
}

#[test]
fn an_endless_line_is_refused_with_the_limit() {
    let mut child = example("lines").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut input = "1\n".as_bytes().chain(std::io::repeat(b'['));
    std::thread::spawn(move || std::io::copy(&mut input, &mut stdin));
    let refusal = "lines: line 2: longer than 16 MiB; see --max-line\n";
    assert_eq!(finish(child), (1, "1\n".into(), refusal.into()));
}

#[test]
fn a_line_of_exactly_the_limit_is_read() {
    let mut child = example("lines").arg("--max-line=1").spawn().unwrap();
    send(&mut child, format!("{}1\n2", " ".repeat((1 << 20) - 1)).as_bytes());
    assert_eq!(finish(child), (0, "1\n2\n".into(), String::new()));
}

#[test]
fn a_closed_pipe_ends_it_and_does_not_hide_a_bad_record() {
    for (input, expected) in [("1\n2\n", (0, 0)), ("{oops\n2\n", (1, 1))] {
        let mut child = example("lines").stdout(output::closed()).spawn().unwrap();
        send(&mut child, input.as_bytes());
        let _still_open = child.stdin.take();
        let (status, _, stderr) = finish(child);
        assert_eq!((status, stderr.lines().count()), expected);
    }
}
