//! A web server on loopback, for the demos. It answers one request at a time.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

/// Starts the server, and returns its `http://host:port`. `answer` turns a path into the response,
/// or into `None` to leave the client waiting.
pub(crate) fn start(
    mut answer: impl FnMut(&str) -> Option<String> + Send + 'static,
) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        let mut waiting = Vec::new();
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            match head.first().and_then(|line| line.split(' ').nth(1)).and_then(&mut answer) {
                Some(response) => _ = client.write_all(response.as_bytes()),
                None => waiting.push(client),
            }
        }
    });
    Ok(format!("http://{address}"))
}

/// A response. `head` is the status, and any further header lines.
pub(crate) fn response(head: &str, body: &str) -> String {
    let length = body.len();
    format!("HTTP/1.1 {head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}")
}
