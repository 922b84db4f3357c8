//! Prints a stream as a Unix filter does.

use std::fmt::Display;
use std::io::{self, Write};
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{iter, mem};

use workcrew::{Outcome, Stream};

/// How long a result may wait for others, to share one write with them.
const GATHER: Duration = Duration::from_millis(10);

/// Sends values to standard output and failures to standard error, both through `write`, and
/// returns whether no item failed. A reader that leaves early, as `head` does, is no error.
pub(crate) fn print<E: Display>(
    mut stream: Stream<Vec<u8>, E>,
    write: impl Fn(&mut dyn Write, &[u8]) -> io::Result<()>,
) -> io::Result<bool> {
    let mut succeeded = true;
    let mut print_all = || {
        while let Some(first) = stream.next() {
            let mut values = Vec::new();
            for outcome in iter::once(first).chain(until(Instant::now() + GATHER, &mut stream)) {
                match outcome {
                    Ok(value) => values.extend(value),
                    Err(failure) if failure.is_cancelled() => {
                        return write(&mut io::stdout(), &values);
                    }
                    Err(failure) => {
                        succeeded = false;
                        let line = format!("{}: {}\n", env!("CARGO_CRATE_NAME"), failure.cause());
                        let earlier = write(&mut io::stdout(), &mem::take(&mut values));
                        write(&mut io::stderr(), line.as_bytes()).and(earlier)?;
                    }
                }
            }
            write(&mut io::stdout(), &values)?;
        }
        Ok(())
    };
    match print_all() {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(succeeded),
    }
}

/// The outcomes that arrive before `deadline`.
fn until<T, E>(
    deadline: Instant,
    stream: &mut Stream<T, E>,
) -> impl Iterator<Item = Outcome<T, E>> {
    iter::from_fn(move || {
        match stream.next_timeout(deadline.checked_duration_since(Instant::now())?) {
            Poll::Ready(next) => next,
            Poll::Pending => None,
        }
    })
}
