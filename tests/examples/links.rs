use std::sync::mpsc::channel;

use super::scripted::Server;
use super::support::server::{self, response};
use super::*;

fn page(html: &str) -> String {
    response("200 OK\r\nContent-Type: text/html; charset=utf-8", html)
}

fn redirect(to: &str) -> String {
    response(&format!("302 Found\r\nLocation: {to}"), "")
}

/// Checks a site. Gives the status, all output without the site's address, and the sorted requests.
fn check(
    options: &[&str],
    mut answer: impl FnMut(&str) -> String + Send + 'static,
) -> (i32, String, Vec<String>) {
    let (request, requests) = channel();
    let site = server::start(move |path| request.send(path.to_owned()).ok().map(|()| answer(path)));
    let site = site.unwrap();
    let (status, stdout, stderr) = run(example("links").arg(&site).args(options));
    let mut requests: Vec<_> = requests.try_iter().collect();
    requests.sort();
    (status, (stdout + &stderr).replace(&site, ""), requests)
}

#[test]
fn the_demo_names_its_broken_links_and_their_pages() {
    let (status, stdout, _) = run(example("links").arg("--demo"));
    let site = &stdout[stdout.find("http").unwrap()..stdout.find("/logo.png").unwrap()];
    let expected = "/logo.png (on /): 404 Not Found\n\
                    /docs/faq (on /docs/): 404 Not Found\n\
                    6 checked, 2 broken\n";
    assert_eq!((status, stdout.replace(site, "").as_str()), (1, expected));
}

#[test]
fn links_are_read_as_a_browser_reads_them_and_each_is_requested_once() {
    let (status, output, requests) = check(&[], |path| match path {
        "/" => page(
            r#"<base href="/d/"><A HREF='a?x=1&amp;y=2#one'></A><a href="a?x=1&y=2#two"></a>
               <a href=" ../é b "></a><link href=style.css><a href=/></a><a href="javascript:f()"></a>
               <!-- <a href=comment> --><script>"<a href=script>"</script>"#,
        ),
        "/d/style.css" => response("200 OK\r\nContent-Type: text/css", "<a href=css>"),
        _ => page("<a href=/>"),
    });
    assert_eq!((status, output.as_str()), (0, "4 checked, 0 broken\n"));
    assert_eq!(requests, ["/", "/%C3%A9%20b", "/d/a?x=1&y=2", "/d/style.css"]);
}

#[test]
fn neither_a_link_nor_a_redirect_leaves_the_site() {
    let other = Server::new();
    let away = other.url("x");
    let (status, output, requests) = check(&[], move |path| match path {
        "/" => {
            page(&format!("<a href={away}></a><img src={}><a href=out>", &away["http:".len()..]))
        }
        _ => redirect(&away),
    });
    assert_eq!((status, output.as_str()), (0, "2 checked, 0 broken\n"));
    assert_eq!(requests, ["/", "/out"]);
    assert!(other.is_idle());
}

#[test]
fn a_first_page_that_leaves_the_site_is_not_a_clean_result() {
    let other = Server::new();
    let away = other.url("x");
    let (status, output, _) = check(&[], move |_| redirect(&away));
    assert!(status == 1 && output.contains(&format!("start at {}", other.url("x"))), "{output}");
    assert!(other.is_idle());
}

#[test]
fn a_redirect_loop_is_broken() {
    let (status, output, _) = check(&[], |path| redirect(if path == "/" { "/b" } else { "/" }));
    assert!(status == 1 && output.contains("too many redirects"), "{output}");
}

#[test]
fn a_page_that_fails_once_is_not_broken() {
    let mut answers = [response("503 Busy", ""), page("<a href=a>"), page("")].into_iter();
    let (status, output, _) = check(&[], move |_| answers.next().unwrap());
    assert_eq!((status, output.as_str()), (0, "2 checked, 0 broken\n"));
}

#[test]
fn an_endless_site_is_given_up() {
    let (status, output, _) = check(&["--max-urls=20"], |_| page("<a href=a/></a><a href=b/></a>"));
    assert_eq!((status, output.as_str()), (1, "Error: more than 20 URLs; see --max-urls\n"));
}
