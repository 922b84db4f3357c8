//! A flaky server on loopback.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use crate::support::server::{self, response};

const BUSY: Duration = Duration::from_secs(1);

/// Starts the server, and returns a list of its URLs. The first part of a path says how it behaves:
///
/// - `busy` refuses until a second after the first such request, and says so in `Retry-After`;
/// - `flaky` fails once, and `cut` breaks off once in the middle of the body;
/// - `broken` always breaks off, `missing` is not found, and `stuck` never answers.
pub(crate) fn serve() -> io::Result<String> {
    let (mut seen, mut busy_since) = (HashSet::new(), None);
    let site = server::start(move |path| {
        let is_first = seen.insert(path.to_owned());
        let whole = response("200 OK", &format!("this is {path}\n"));
        Some(match path.split('/').nth(1)? {
            "busy" if busy_since.get_or_insert_with(Instant::now).elapsed() < BUSY => {
                response("429 Too Many Requests\r\nRetry-After: 1", "")
            }
            "flaky" if is_first => response("503 Service Unavailable", ""),
            "cut" if is_first => whole.trim_end().to_owned(),
            "broken" => whole.trim_end().to_owned(),
            "missing" => response("404 Not Found", ""),
            "stuck" => return None,
            _ => whole,
        })
    })?;
    let kinds = ["good", "busy", "flaky", "cut"];
    Ok((0..12).map(|n| format!("{site}/{}/{n}.txt\n", kinds[n % 4])).collect())
}
