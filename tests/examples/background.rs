use super::*;

#[test]
fn it_counts_to_the_end() {
    let (status, stdout, _) = run(example("background").arg("1000000"));
    assert_eq!((status, stdout.as_str()), (0, "78498 primes below 1000000\n"));
}

#[test]
fn it_obeys_while_it_runs() {
    let mut child = example("background").arg("1000000000000").spawn().unwrap();
    for command in ["pause", "resume", "pause", "cancel"] {
        send(&mut child, format!("{command}\n").as_bytes());
        assert!(read_line(&mut child.stdout).starts_with(&format!("{command} at ")));
    }
    let (status, stdout, _) = finish(child);
    assert_eq!((status, stdout.as_str()), (0, "cancelled\n"));
}
