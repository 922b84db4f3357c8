//! A small site on loopback, with two broken links.

use std::io;

use crate::support::server::{self, response};

/// Starts the site, and returns its URL.
pub(crate) fn serve() -> io::Result<String> {
    let page = |html| response("200 OK\r\nContent-Type: text/html", html);
    server::start(move |path| {
        Some(match path {
            "/" => page("<a href=docs>Docs</a> <a href=about>About</a> <img src=logo.png>"),
            "/about" => page("<a href=/#top>Home</a> <a href=mailto:us@example.com>Mail</a>"),
            "/docs" => response("301 Moved Permanently\r\nLocation: /docs/", ""),
            "/docs/" => page("<a href=install>Install</a> <a href=faq>FAQ</a>"),
            "/docs/install" => page("<a href=../about>About</a>"),
            _ => response("404 Not Found", ""),
        })
    })
}
