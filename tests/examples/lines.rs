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
