//! Downloads, against a mock server.

#![cfg(feature = "download")]

mod common;
#[path = "common/server.rs"]
mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use common::get_fixture_path;
use server::{Response, start_server};
use sfmvit::models::Error;
use sfmvit::models::hub::{Client, Hub, HubFile, Proxies, encode_hex};
use sha2::{Digest, Sha256};

/// The text "abc".
const FILE: HubFile = HubFile {
    repository: "owner/name",
    name: "model.safetensors",
    revision: "0123",
    size: 3,
    sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
};
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn create_hub(cache: &Path, url: String) -> Hub {
    let client = Client {
        endpoint: url.clone(),
        cache: cache.into(),
        token: None,
        proxies: Proxies::default(),
        timeout: Duration::from_secs(60),
        retry_delay: Duration::ZERO,
        offline: false,
    };
    Hub { client, mirror: Some(url), cache_directory: cache.into() }
}

fn to_offline(hub: &Hub) -> Hub {
    Hub { client: Client { offline: true, ..hub.client.clone() }, ..hub.clone() }
}

/// A hub whose server returns `responses` in order, and expects each request to be for `path`.
fn create_scripted_hub(cache: &Path, path: &'static str, responses: Vec<Response>) -> Hub {
    let responses = Mutex::new(responses.into_iter());
    let handler = move |request_path: &str| {
        assert!(request_path.ends_with(path), "{request_path}");
        responses.lock().unwrap().next().unwrap()
    };
    create_hub(cache, start_server(handler))
}

/// A hub with one repository, `owner/new`, formerly named `owner/old`. As on Hugging Face, the weights
/// are on another server, whose ETag is not their checksum.
fn create_repository_hub(cache: &Path, directory: PathBuf, is_corrupt: bool) -> Hub {
    let weights = fs::read(directory.join("pytorch_model.bin")).unwrap_or_default();
    let sha256 = encode_hex(&Sha256::digest(&weights));
    let storage = start_server(move |_| Response {
        headers: format!("ETag: \"{}\"\r\n", "f".repeat(64)),
        ..Response::ok(&weights[usize::from(is_corrupt)..])
    });
    let handler = move |path: &str| {
        let commit = format!("X-Repo-Commit: {COMMIT}\r\n");
        match path.split('/').collect::<Vec<_>>()[1..] {
            ["owner", "old", ..] => {
                Response::from_status(307, format!("Location: {}\r\n", path.replace("old", "new")))
            }
            ["owner", "new", "resolve", COMMIT, "pytorch_model.bin"] => Response::from_status(
                302,
                format!("{commit}X-Linked-ETag: \"{sha256}\"\r\nLocation: {storage}/x\r\n"),
            ),
            ["owner", "new", "resolve", _, file] => match fs::read(directory.join(file)) {
                Ok(body) => Response { headers: commit, ..Response::ok(body) },
                Err(_) => Response::from_status(404, commit),
            },
            _ => Response::from_status(401, ""),
        }
    };
    create_hub(cache, start_server(handler))
}

fn count_files(directory: &Path) -> usize {
    directory.read_dir().into_iter().flatten().count()
}

#[track_caller]
fn assert_open_fails(hub: &Hub, name: &str, expected_text: &str) {
    let message = hub.open(name, &mut |_, _| ()).unwrap_err().to_string();
    assert!(message.contains(expected_text), "{message}");
}

#[test]
fn fetch_keeps_only_complete_verified_file() {
    let cache = tempfile::tempdir().unwrap();
    let truncated = Response { missing_byte_count: 1, ..Response::ok("ab") };
    let responses =
        vec![Response::from_status(404, ""), Response::ok("abd"), truncated, Response::ok("abc")];
    let hub =
        create_scripted_hub(cache.path(), "/owner/name/resolve/0123/model.safetensors", responses);
    for expected_text in ["404", "checksum"] {
        let error = hub.fetch(FILE, &mut |_, _| ()).unwrap_err();
        assert!(matches!(error, Error::Download { .. }), "{error}");
        let message = error.to_string();
        assert!(message.contains(expected_text), "{message}");
        assert_eq!(count_files(&cache.path().join("models--owner--name/snapshots/0123")), 0);
    }

    let mut last_progress = (None, 0);
    let path = hub.fetch(FILE, &mut |file, bytes| last_progress = (file.size, bytes)).unwrap();
    assert_eq!((fs::read(&path).unwrap(), last_progress), (b"abc".to_vec(), (Some(3), 3)));
    assert_eq!(to_offline(&hub).fetch(FILE, &mut |_, _| ()).unwrap(), path);
}

#[test]
fn open_times_out_on_stalled_connection() {
    let cache = tempfile::tempdir().unwrap();
    let handler =
        |_: &str| Response { missing_byte_count: 1, hangs_after_body: true, ..Response::ok("") };
    let mut hub = create_hub(cache.path(), start_server(handler));
    hub.client.timeout = Duration::from_millis(200);
    assert_open_fails(&hub, "slowfast-r50-ava", "timeout");
    assert_eq!(count_files(cache.path()), 0);
}

#[test]
fn open_validates_download_without_checksum() {
    let cache = tempfile::tempdir().unwrap();
    let checkpoint = fs::read(get_fixture_path("published/slowfast.pyth")).unwrap();
    let truncated = Response { missing_byte_count: 1, ..Response::ok(&checkpoint[..]) };
    let responses =
        vec![Response::ok("<html>Please sign in</html>"), truncated, Response::ok(checkpoint)];
    let hub = create_scripted_hub(cache.path(), "/SLOWFAST_8x8_R50_DETECTION.pyth", responses);
    assert_open_fails(&to_offline(&hub), "slowfast-r50-ava", "turned off");
    assert_open_fails(&hub, "slowfast-r50-ava", "does not open");
    assert_eq!(count_files(cache.path()), 0);
    for hub in [hub.clone(), to_offline(&hub)] {
        assert_eq!(hub.open("slowfast-r50-ava", &mut |_, _| ()).unwrap().config().labels.len(), 60);
    }
}

#[test]
fn open_verifies_hash_in_file_name() {
    let cache = tempfile::tempdir().unwrap();
    let other = Response::ok(fs::read(get_fixture_path("published/vit.pth")).unwrap());
    assert_open_fails(
        &create_scripted_hub(cache.path(), "-3dafab75.pth", vec![other]),
        "videomae-b-ava",
        "start with 3dafab75",
    );
    assert_eq!(count_files(cache.path()), 0);
}

#[test]
fn open_verifies_repository_and_reuses_it_offline() {
    let (cache, directory) =
        (tempfile::tempdir().unwrap(), get_fixture_path("published/videomae-first"));
    assert_open_fails(
        &create_repository_hub(cache.path(), directory.clone(), true),
        "owner/old",
        "checksum",
    );

    let hub = create_repository_hub(cache.path(), directory, false);
    let offline = to_offline(&hub);
    assert_open_fails(&offline, "owner/old", "turned off");
    assert_open_fails(&hub, "owner/other", "set HF_TOKEN");
    for hub in [hub, offline] {
        assert_eq!(
            hub.open("owner/old", &mut |_, _| ()).unwrap().config().labels.name(3),
            Some("class 2")
        );
    }
    assert_eq!(count_files(&cache.path().join("models--owner--old/snapshots").join(COMMIT)), 3);
}

#[test]
fn open_prefers_video_preprocessor_config() {
    const VIDEO_FILE: &str = "video_preprocessor_config.json";
    const IMAGE_FILE: &str = "preprocessor_config.json";
    let source = get_fixture_path("published/videomae-first");
    for preprocessor_files in [vec![VIDEO_FILE], vec![VIDEO_FILE, IMAGE_FILE]] {
        let (cache, repository) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for name in ["config.json", "pytorch_model.bin"] {
            fs::copy(source.join(name), repository.path().join(name)).unwrap();
        }
        for name in preprocessor_files {
            fs::copy(source.join(IMAGE_FILE), repository.path().join(name)).unwrap();
        }
        let hub = create_repository_hub(cache.path(), repository.path().into(), false);
        for hub in [hub.clone(), to_offline(&hub)] {
            hub.open("owner/new", &mut |_, _| ()).unwrap();
        }
        let snapshot = cache.path().join("models--owner--new/snapshots").join(COMMIT);
        assert!(snapshot.join(VIDEO_FILE).exists() && !snapshot.join(IMAGE_FILE).exists());
    }
}

#[test]
fn open_rejects_unsupported_repository_before_weights() {
    let (cache, directory) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(directory.path().join("config.json"), r#"{"model_type": "bert"}"#).unwrap();
    let hub = create_repository_hub(cache.path(), directory.path().into(), false);
    assert_open_fails(&hub, "owner/new", "\"bert\"");
    // A missing path under an existing directory is not treated as a repository.
    assert_open_fails(&hub, "tests/nothing", "no file, directory or published model");
}
