use std::process::{self, Command};
use std::sync::Barrier;
use std::{env, thread};

use super::*;

/// The first download is truncated to 10 bytes of `first_response`. `handler` serves later requests.
fn start_interrupting_server(
    first_response: impl Fn() -> Response + Send + Sync + 'static,
    handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> MockServer {
    MockServer::start(move |index, request| match index {
        0 => truncate_body(first_response(), 10),
        1 => Response::from_status(404, ""),
        _ => handler(request),
    })
}

fn add_header(response: Response, line: &str) -> Response {
    Response { headers: format!("{}{line}\r\n", response.headers), ..response }
}

#[test]
fn fetch_resumes_after_process_exit() {
    const CHILD_VARIABLE: &str = "SFMVIT_TEST_EXIT_DURING_DOWNLOAD";
    if env::var_os(CHILD_VARIABLE).is_some() {
        // `exit` runs no destructors, like a kill. The parent chose this process's variables.
        Client::default().fetch(FILE, &mut |_, _| process::exit(42)).unwrap();
    }
    let storage = MockServer::start(|index, request| match index {
        0 => truncate_body(Response::ok(CONTENT), 1),
        _ => respond_with_range(request, CONTENT),
    });
    let storage_url = storage.url.clone();
    let hub = MockServer::start(move |_, _| redirect_to(&storage_url));
    let fixture = Fixture::new(&hub.url, &[]);
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "resume::fetch_resumes_after_process_exit"])
        .current_dir(fixture.home.path())
        .env_clear()
        .envs(env::var_os("SystemRoot").map(|value| ("SystemRoot", value)))
        .envs([("HOME", fixture.home.path()), ("USERPROFILE", fixture.home.path())])
        .envs([
            (CHILD_VARIABLE, "1"),
            ("HF_ENDPOINT", &hub.url),
            ("HF_HOME", "~/.cache/huggingface"),
        ])
        .output()
        .unwrap();
    assert_eq!(child.status.code(), Some(42), "{child:?}");
    assert!(!fixture.get_snapshot_directory().join(FILE.name).exists());

    let mut last_report = (None, 0);
    let path = fixture.client.fetch(FILE, &mut |file, length| last_report = (file.size, length));
    assert_eq!(fs::read_to_string(path.unwrap()).unwrap(), CONTENT);
    assert_eq!(last_report, (Some(26), 26));
    assert_eq!(storage.get_headers("range"), ["", "bytes=1-"]);
    assert_eq!(fixture.list_snapshot(), [FILE.name]);
}

#[test]
fn fetch_url_restarts_when_range_is_ignored_or_misapplied() {
    let handlers: [fn(&Request) -> Response; 2] = [
        |_| Response::ok(CONTENT),
        |request| match request.get_header("range") {
            Some(_) => {
                let response = Response { status: 206, ..Response::ok(&CONTENT[5..]) };
                add_header(response, "Content-Range: bytes 5-25/26")
            }
            None => Response::ok(CONTENT),
        },
    ];
    for handler in handlers {
        let server = start_interrupting_server(
            || add_header(Response::ok(CONTENT), "ETag: \"1\""),
            move |request| add_header(handler(request), "ETag: \"1\""),
        );
        let fixture = Fixture::new(&server.url, &[]);
        fixture.fetch_unpinned(&server.url).unwrap_err();
        assert_eq!(fixture.fetch_unpinned(&server.url).unwrap(), CONTENT);
    }
}

#[test]
fn fetch_restarts_when_partial_file_is_corrupt() {
    let server = start_interrupting_server(
        || Response::ok(CONTENT.to_uppercase()),
        |request| respond_with_range(request, CONTENT),
    );
    let fixture = Fixture::new(&server.url, &[]);
    fixture.fetch_pinned().unwrap_err();
    assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
    assert_eq!(server.get_headers("range")[2..], ["bytes=10-", ""]);
}

#[test]
fn fetch_verifies_complete_or_oversized_partial_file() {
    for (partial_content, expected_count) in [(CONTENT.to_owned(), 1), (CONTENT.repeat(2), 2)] {
        let server = MockServer::start(|_, request| respond_with_range(request, CONTENT));
        let fixture = Fixture::new(&server.url, &[]);
        let directory = fixture.get_snapshot_directory();
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(".model.safetensors.incomplete"), partial_content).unwrap();
        assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
        assert_eq!(server.get_request_count(), expected_count);
    }
}

#[test]
fn fetch_url_resumes_without_checksum_only_if_validator_is_unchanged() {
    const DATE: &str = "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT";
    const CHANGED: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (old_header, new_header, new_content, expected_if_ranges) in [
        ("ETag: \"1\"", "ETag: \"1\"", CONTENT, &["\"1\""][..]),
        (DATE, DATE, CONTENT, &[&DATE["Last-Modified: ".len()..]]),
        ("ETag: \"1\"", "ETag: \"2\"", CHANGED, &["\"1\"", ""]),
        ("ETag: \"1\"", "ETag: \"2\"", "shorter", &["\"1\"", ""]),
        ("ETag: W/\"1\"", "ETag: W/\"1\"", CHANGED, &[""]),
        ("Server: mock", "Server: mock", CHANGED, &[""]),
    ] {
        let server = start_interrupting_server(
            move || add_header(Response::ok(CONTENT), old_header),
            move |request| add_header(respond_with_range(request, new_content), new_header),
        );
        let fixture = Fixture::new(&server.url, &[]);
        fixture.fetch_unpinned(&server.url).unwrap_err();
        assert_eq!(fixture.fetch_unpinned(&server.url).unwrap(), new_content);
        assert_eq!(server.get_headers("if-range")[2..], *expected_if_ranges);
    }
}

#[test]
fn fetch_uses_separate_partial_files_when_concurrent() {
    let barrier = Barrier::new(3);
    let server = MockServer::start(move |index, request| {
        if index < 6 {
            barrier.wait();
        }
        truncate_body(respond_with_range(request, CONTENT), 13)
    });
    let fixture = Fixture::new(&server.url, &[]);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT));
        }
    });
    assert_eq!(server.get_headers("range")[3..], ["bytes=13-"; 3]);
    assert_eq!(fixture.list_snapshot(), [FILE.name]);
}
