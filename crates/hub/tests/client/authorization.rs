use super::*;

const TOKEN: &str = "hf_secret";
const BEARER: &str = "Bearer hf_secret";

#[test]
fn fetch_sends_token_only_on_same_origin_redirects() {
    let storage = MockServer::start(|_, _| Response::ok(CONTENT));
    let storage_url = storage.url.clone();
    let hub = MockServer::start(move |index, request| {
        let host = request.get_header("host").unwrap();
        match index {
            0 => redirect_to("/a b/relative?etag=\"1\""),
            1 => redirect_to("../parent"),
            2 => redirect_to(&format!("http://{host}/absolute")),
            // The same server and port under another host name.
            3 => redirect_to(&format!("//{}/other-host", host.replace("127.0.0.1", "localhost"))),
            _ => redirect_to(&storage_url),
        }
    });
    assert_eq!(Fixture::new(&hub.url, &[("HF_TOKEN", TOKEN)]).fetch_pinned().unwrap(), CONTENT);
    assert_eq!(hub.get_headers("authorization"), [BEARER, BEARER, BEARER, BEARER, ""]);
    assert_eq!(hub.requests.lock().unwrap()[2].path, "/parent");
    assert_eq!(storage.get_headers("authorization"), [""]);
}

#[test]
fn fetch_omits_token_for_another_port() {
    let storage = MockServer::start(|_, _| Response::ok(CONTENT));
    let storage_url = storage.url.clone();
    let hub = MockServer::start(move |_, _| redirect_to(&storage_url));
    let create_fixture = || Fixture::new(&hub.url, &[("HF_TOKEN", TOKEN)]);
    create_fixture().fetch_pinned().unwrap();
    create_fixture().fetch_unpinned(&storage.url).unwrap();
    assert_eq!(hub.get_headers("authorization"), [BEARER]);
    assert_eq!(storage.get_headers("authorization"), ["", ""]);
}

#[test]
fn fetch_reads_private_repository_with_token() {
    let hub = MockServer::start(|_, request| match request.get_header("authorization") {
        Some(BEARER) => {
            Response { headers: format!("X-Repo-Commit: {COMMIT}\r\n"), ..Response::ok(CONTENT) }
        }
        _ => Response::from_status(401, ""),
    });
    let fixture = Fixture::new(&hub.url, &[("HF_TOKEN", TOKEN)]);
    assert_eq!(fixture.client.resolve_main("owner/name", "config.json").unwrap(), COMMIT);
    assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
}

#[test]
fn fetch_reads_public_file_with_expired_token() {
    let hub = MockServer::start(|_, request| match request.get_header("authorization") {
        Some(_) => Response::from_status(401, ""),
        None => Response::ok(CONTENT),
    });
    assert_eq!(Fixture::new(&hub.url, &[("HF_TOKEN", TOKEN)]).fetch_pinned().unwrap(), CONTENT);
}

#[test]
fn fetch_prefers_endpoint_credentials_to_token() {
    let hub = MockServer::start(|index, _| match index {
        0 => redirect_to("/relative"),
        _ => Response::ok(CONTENT),
    });
    Fixture::new(&hub.url.replace("//", "//a:b@"), &[("HF_TOKEN", TOKEN)]).fetch_pinned().unwrap();
    assert_eq!(hub.get_headers("authorization"), ["Basic YTpi"; 2]);
}

#[test]
fn fetch_reports_remedy_and_omits_token_in_access_errors() {
    for (status, code, token, expected) in [
        (401, "GatedRepo", "", ["gated", "request access", "set HF_TOKEN"]),
        (403, "GatedRepo", TOKEN, ["gated", "request access", "is valid"]),
        (401, "RepoNotFound", "", ["private", "set HF_TOKEN", "hf auth login"]),
        (404, "RepoNotFound", TOKEN, ["private", "HF_TOKEN", "is valid"]),
        (200, "None", "hf_secret\u{7}", ["HF_TOKEN", "token file", "invalid"]),
    ] {
        let hub = MockServer::start(move |_, _| {
            Response::from_status(status, format!("X-Error-Code: {code}\r\n"))
        });
        let fixture = Fixture::new(&hub.url, &[("HF_TOKEN", token)]);
        for result in [fixture.fetch_pinned(), fixture.client.resolve_main("owner/name", "file")] {
            let error = result.unwrap_err();
            assert!(expected.iter().all(|text| error.to_string().contains(text)), "{error}");
            assert!(!format!("{error} {error:?} {:?}", fixture.client).contains(TOKEN));
        }
    }
}

#[test]
fn fetch_omits_token_remedy_in_storage_errors() {
    let storage = MockServer::start(|_, _| Response::from_status(403, ""));
    let hub = MockServer::start(move |_, _| redirect_to(&storage.url));
    let cause = unwrap_cause(Fixture::new(&hub.url, &[]).fetch_pinned());
    assert_eq!(cause.to_string(), "HTTP status 403");
}
