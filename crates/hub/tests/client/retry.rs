use std::net::TcpListener;
use std::thread;

use super::*;

#[test]
fn fetch_retries_transient_statuses() {
    let server = MockServer::start(|index, _| match index % 5 {
        4 => Response { headers: format!("X-Repo-Commit: {COMMIT}\r\n"), ..Response::ok(CONTENT) },
        index => Response::from_status([429, 500, 502, 503][index], "Retry-After: 0\r\n"),
    });
    let fixture = Fixture::new(&server.url, &[]);
    assert_eq!(fixture.client.resolve_main("owner/name", "config.json").unwrap(), COMMIT);
    assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
    assert_eq!(server.get_request_count(), 10);
}

#[test]
fn fetch_limits_request_count_by_status() {
    for (status, expected_count) in [(401, 1), (403, 1), (404, 1), (429, 5), (503, 5)] {
        let server = MockServer::start(move |_, _| Response::from_status(status, ""));
        let fixture = Fixture::new(&server.url, &[]);
        let message = unwrap_cause(fixture.fetch_pinned()).to_string();
        assert!(message.contains(&format!("HTTP status {status}")), "{message}");
        assert_eq!(server.get_request_count(), expected_count, "{status}");
        assert!(fixture.list_snapshot().is_empty());
    }
}

#[test]
fn fetch_reports_long_retry_after() {
    let server = MockServer::start(|_, _| Response::from_status(429, "Retry-After: 3600\r\n"));
    let cause = unwrap_cause(Fixture::new(&server.url, &[]).fetch_pinned());
    assert_eq!(cause.to_string(), "HTTP status 429; retry after 3600 seconds");
    assert_eq!(server.get_request_count(), 1);
}

#[test]
fn fetch_retries_closed_connections() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let fixture = Fixture::new(&format!("http://{}", listener.local_addr().unwrap()), &[]);
    let connection_count = Arc::new(Mutex::new(0));
    let counter = connection_count.clone();
    thread::spawn(move || listener.incoming().for_each(|_stream| *counter.lock().unwrap() += 1));
    assert!(matches!(unwrap_cause(fixture.fetch_pinned()), Cause::Connection(_)));
    assert_eq!(*connection_count.lock().unwrap(), 5);
}

#[test]
fn fetch_resumes_stalled_transfer() {
    let server = MockServer::start(|index, request| match index {
        0 => Response { hangs_after_body: true, ..truncate_body(Response::ok(CONTENT), 10) },
        _ => respond_with_range(request, CONTENT),
    });
    let fixture = Fixture::new(&server.url, &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]);
    assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
    assert_eq!(server.get_headers("range"), ["", "bytes=10-"]);
}

#[test]
fn fetch_retries_timeout_once_without_progress() {
    let server = MockServer::start(|_, _| Response {
        hangs_after_body: true,
        ..truncate_body(Response::ok(CONTENT), 0)
    });
    let fixture = Fixture::new(&server.url, &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]);
    assert!(matches!(unwrap_cause(fixture.fetch_pinned()), Cause::Timeout(_)));
    assert_eq!(server.get_request_count(), 2);
}

#[test]
fn fetch_retries_only_while_partial_file_grows() {
    let server =
        MockServer::start(|_, request| truncate_body(respond_with_range(request, CONTENT), 1));
    assert_eq!(Fixture::new(&server.url, &[]).fetch_pinned().unwrap(), CONTENT);
    assert_eq!(server.get_request_count(), 26);

    let server = MockServer::start(|_, _| truncate_body(Response::ok(CONTENT), 10));
    let cause = unwrap_cause(Fixture::new(&server.url, &[]).fetch_pinned());
    assert!(matches!(cause, Cause::Connection(_)), "{cause}");
    assert_eq!(server.get_request_count(), 8);
}

#[test]
fn fetch_rejects_redirect_loop_without_retries() {
    let server = MockServer::start(|_, _| redirect_to("/loop"));
    let cause = unwrap_cause(Fixture::new(&server.url, &[]).fetch_pinned());
    assert_eq!(
        (cause.to_string().as_str(), server.get_request_count()),
        ("too many redirects", 11)
    );
}
