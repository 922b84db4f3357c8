//! A server on loopback whose every answer is given by the test.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::support::server::response;
use super::watch;

/// The byte `x`, packed.
pub(crate) const GZIP: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xab\0\0\x83\x16\xdc\x8c\x01\0\0\0";

pub(crate) const NOT_THE_FILE: [&str; 3] =
    ["202 Accepted", "204 No Content", "206 Partial Content"];

/// A response with [`GZIP`] as its body.
pub(crate) fn gzipped() -> Vec<u8> {
    [b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n", GZIP].concat()
}

pub(crate) struct Server(TcpListener);

impl Server {
    pub(crate) fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.0.local_addr().unwrap())
    }

    /// Whether no request is waiting. It is the last thing to ask a server.
    pub(crate) fn is_idle(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        self.0.accept().is_err()
    }

    /// Waits for the next request.
    pub(crate) fn accept(&self) -> Request {
        let _watch = watch();
        let (client, mut head) = (self.0.accept().unwrap().0, [0; 4096]);
        loop {
            let unread = client.peek(&mut head).unwrap();
            if head[..unread].ends_with(b"\r\n\r\n") {
                return Request { client, unread };
            }
        }
    }
}

/// Dropping it closes the connection.
pub(crate) struct Request {
    client: TcpStream,
    unread: usize,
}

impl Request {
    pub(crate) fn respond(mut self, head: &str, body: &str) {
        self.send(response(head, body));
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.client.read_exact(&mut vec![0; std::mem::take(&mut self.unread)]).unwrap();
        self.client.write_all(bytes.as_ref()).unwrap();
    }

    /// Closing a connection with unread input resets it.
    pub(crate) fn send_and_reset(mut self, text: &str) {
        self.client.write_all(text.as_bytes()).unwrap();
    }
}
