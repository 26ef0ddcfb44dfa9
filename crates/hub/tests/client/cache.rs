use super::*;

#[test]
fn fetch_reads_cache_when_offline() {
    let server = MockServer::start(|_, _| Response::from_status(404, ""));
    let fixture = Fixture::new(&server.url, &[("HF_HUB_OFFLINE", "1")]);
    assert!(matches!(unwrap_cause(fixture.fetch_pinned()), Cause::Offline));

    let snapshot = fixture.get_snapshot_directory();
    fs::create_dir_all(&snapshot).unwrap();
    fs::write(snapshot.join(FILE.name), CONTENT).unwrap();
    assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
    let path = fixture.client.fetch_first("owner/name", COMMIT, &["a", FILE.name], &mut |_, _| ());
    assert_eq!(path.unwrap(), snapshot.join(FILE.name));

    assert_eq!(fixture.client.read_main_ref("owner/name"), None);
    fixture.client.write_main_ref("owner/name", COMMIT).unwrap();
    assert_eq!(fs::read_to_string(snapshot.join("../../refs/main")).unwrap(), COMMIT);
    assert_eq!(fixture.client.read_main_ref("owner/name").unwrap(), COMMIT);
    assert_eq!(server.get_request_count(), 0);
}

#[cfg(unix)]
#[test]
fn fetch_uses_symlinked_blob_unless_truncated() {
    let server = MockServer::start(|_, _| Response::ok(CONTENT));
    let fixture = Fixture::new(&server.url, &[]);
    let (snapshot, blob) = (fixture.get_snapshot_directory(), fixture.home.path().join("blob"));
    fs::create_dir_all(&snapshot).unwrap();
    std::os::unix::fs::symlink(&blob, snapshot.join(FILE.name)).unwrap();
    for (blob_content, expected_count) in [(CONTENT, 0), (&CONTENT[..5], 1)] {
        fs::write(&blob, blob_content).unwrap();
        assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
        assert_eq!(server.get_request_count(), expected_count);
    }
}

#[test]
fn fetch_removes_file_that_fails_verification() {
    let server = MockServer::start(|_, _| Response::ok(CONTENT.to_uppercase()));
    let fixture = Fixture::new(&server.url, &[]);
    assert!(matches!(unwrap_cause(fixture.fetch_pinned()), Cause::Checksum { .. }));
    assert!(fixture.list_snapshot().is_empty());

    let validate = |path: &Path| Err(fs::read_to_string(path).unwrap());
    let url = &server.url;
    let file =
        RemoteFile { name: "", url, size: None, sha256_prefix: "", validate: Some(&validate) };
    let path = fixture.get_snapshot_directory().join(FILE.name);
    let error = fixture.client.fetch_url(file, &path, &mut |_, _| ()).unwrap_err();
    assert!(error.to_string().ends_with(&CONTENT.to_uppercase()), "{error}");
    assert!(fixture.list_snapshot().is_empty());
    assert_eq!(server.get_request_count(), 2);
}

#[test]
fn fetch_first_verifies_first_existing_file_against_hub_checksum() {
    let storage = MockServer::start(|index, _| Response {
        headers: format!("ETag: \"{}\"\r\n", "f".repeat(64)),
        ..Response::ok(if index == 0 { "corrupt" } else { CONTENT })
    });
    let hub = MockServer::start(move |_, request| match request.path.as_str() {
        path if path.starts_with("/owner/name/") => redirect_to(&path.replace("name", "renamed")),
        path if path.contains("missing") => {
            Response::from_status(404, "X-Error-Code: EntryNotFound\r\n")
        }
        _ => {
            let metadata = format!("X-Repo-Commit: {COMMIT}\r\nX-Linked-ETag: \"{}\"", FILE.sha256);
            Response::from_status(302, format!("{metadata}\r\nLocation: {}\r\n", storage.url))
        }
    });
    let fixture = Fixture::new(&hub.url, &[]);
    let fetch_first = |names: &[&str]| {
        let path = fixture.client.fetch_first("owner/name", COMMIT, names, &mut |_, _| ())?;
        Ok(fs::read_to_string(path).unwrap())
    };
    let cause = unwrap_cause(fetch_first(&["missing-1", "missing-2"]));
    assert_eq!(cause.to_string(), "there is no missing-1 or missing-2");
    let names = ["missing", "second", "third"];
    assert!(matches!(unwrap_cause(fetch_first(&names)), Cause::Checksum { .. }));
    assert_eq!(fetch_first(&names).unwrap(), CONTENT);
    assert_eq!(fixture.list_snapshot(), ["second"]);
}
