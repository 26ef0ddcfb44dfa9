//! A mock HTTP server on the loopback interface.

// Each test binary uses only a part of this module.
#![allow(unused)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

pub struct Response {
    pub status: u16,
    /// Header lines, each terminated by CRLF.
    pub headers: String,
    pub body: Vec<u8>,
    /// The number of bytes by which `Content-Length` exceeds the body.
    pub missing_byte_count: usize,
    /// Whether the connection stays open after the body, until the client closes it.
    pub hangs_after_body: bool,
}

impl Response {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: String::new(),
            body: body.into(),
            missing_byte_count: 0,
            hangs_after_body: false,
        }
    }

    pub fn from_status(status: u16, headers: impl Into<String>) -> Self {
        Self { status, headers: headers.into(), ..Self::ok("") }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    header_lines: Vec<String>,
}

impl Request {
    pub fn get_header(&self, name: &str) -> Option<&str> {
        let mut headers = self.header_lines.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

/// Starts a server, and returns its URL. `handler` receives each request's path.
pub fn start_server(handler: impl Fn(&str) -> Response + Send + Sync + 'static) -> String {
    start_server_with_requests(move |request| handler(&request.path))
}

/// [`start_server`] with a handler that receives the whole request.
pub fn start_server_with_requests(
    handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> String {
    let (listener, handler) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handler));
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let handler = handler.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&connection).lines().map_while(Result::ok);
                let mut header_lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let request_line = header_lines.remove(0);
                let [method, path] =
                    [0, 1].map(|index| request_line.split(' ').nth(index).unwrap());
                let request = Request { method: method.into(), path: path.into(), header_lines };
                let Response { status, headers, body, missing_byte_count, hangs_after_body } =
                    handler(&request);
                let length = body.len() + missing_byte_count;
                let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\n{headers}");
                write!(connection, "{head}Connection: close\r\n\r\n")?;
                if method == "GET" {
                    connection.write_all(&body)?;
                }
                if hangs_after_body { connection.read(&mut [0]) } else { Ok(0) }
            });
        }
    });
    url
}
