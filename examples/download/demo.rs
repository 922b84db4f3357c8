//! A flaky server on loopback.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

/// Starts the server, and returns a list of its URLs. The first part of a path says how it behaves:
///
/// - `busy` refuses until a second after the first request, and says so in `Retry-After`;
/// - `flaky` fails once, and `cut` breaks off once in the middle of the body;
/// - `broken` always breaks off, `missing` is not found, and `stuck` never answers.
pub(crate) fn serve() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        let (mut first_seen, mut stuck) = (HashMap::new(), Vec::new());
        for mut client in listener.incoming().flatten() {
            match answer(&client, &mut first_seen) {
                Some(response) => _ = client.write_all(response.as_bytes()),
                None => stuck.push(client),
            }
        }
    });
    let kinds = ["good", "busy", "flaky", "cut"];
    Ok((0..12).map(|n| format!("http://{address}/{}/{n}.txt\n", kinds[n % 4])).collect())
}

fn answer(client: &TcpStream, first_seen: &mut HashMap<String, Instant>) -> Option<String> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first()?.split(' ').nth(1)?;
    let is_first = !first_seen.contains_key(path);
    let age = first_seen.entry(path.to_owned()).or_insert_with(Instant::now).elapsed();
    let (status, missing_bytes) = match path.split('/').nth(1)? {
        "busy" if age < Duration::from_secs(1) => ("429 Too Many Requests\r\nRetry-After: 1", 0),
        "flaky" if is_first => ("503 Service Unavailable", 0),
        "cut" if is_first => ("200 OK", 100),
        "broken" => ("200 OK", 100),
        "missing" => ("404 Not Found", 0),
        "stuck" => return None,
        _ => ("200 OK", 0),
    };
    let body = format!("this is {path}\n");
    let length = body.len() + missing_bytes;
    Some(format!(
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    ))
}
