//! The client against mock servers on the loopback interface. No test reads the process's
//! environment for its settings.

mod authorization;
mod cache;
mod environment;
mod proxy;
mod resume;
mod retry;
#[path = "../../../../tests/common/server.rs"]
mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use server::{Request, Response, start_server_with_requests};
use sfmvit_hub::{Cause, Client, Environment, Error, HubFile, RemoteFile, Result};
use tempfile::TempDir;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const CONTENT: &str = "abcdefghijklmnopqrstuvwxyz";
const FILE: HubFile = HubFile {
    repository: "owner/name",
    name: "model.safetensors",
    revision: COMMIT,
    size: 26,
    sha256: "71c480df93d6ae2f1efad1447c66c9525e316218cf51fc8d9ed832f2daf18b73",
};

/// A server that records its requests.
struct MockServer {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl MockServer {
    /// `handler` receives each request's index and the request.
    fn start(handler: impl Fn(usize, &Request) -> Response + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let url = start_server_with_requests(move |request| {
            let index = {
                let mut log = log.lock().unwrap();
                log.push(request.clone());
                log.len() - 1
            };
            handler(index, request)
        });
        Self { url, requests }
    }

    fn get_request_count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    /// The header `name` of each request, or an empty string where it is absent.
    fn get_headers(&self, name: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        requests.iter().map(|request| request.get_header(name).unwrap_or_default().into()).collect()
    }
}

/// A client with a temporary home directory.
struct Fixture {
    client: Client,
    home: TempDir,
}

impl Fixture {
    fn new(endpoint: &str, variables: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let variables = [&[("HF_ENDPOINT", endpoint)], variables].concat();
        let client = Client::from_environment(&create_environment(home.path(), &variables));
        Self { client: Client { retry_delay: Duration::ZERO, ..client }, home }
    }

    fn fetch_pinned(&self) -> Result<String> {
        Ok(fs::read_to_string(self.client.fetch(FILE, &mut |_, _| ())?).unwrap())
    }

    /// Fetches a file whose checksum and size are unknown.
    fn fetch_unpinned(&self, url: &str) -> Result<String> {
        let file = RemoteFile { name: "file", url, size: None, sha256_prefix: "", validate: None };
        let path = self.get_snapshot_directory().join(FILE.name);
        self.client.fetch_url(file, &path, &mut |_, _| ())?;
        Ok(fs::read_to_string(path).unwrap())
    }

    fn get_snapshot_directory(&self) -> PathBuf {
        self.home.path().join(".cache/huggingface/hub/models--owner--name/snapshots").join(COMMIT)
    }

    fn list_snapshot(&self) -> Vec<String> {
        let entries = self.get_snapshot_directory().read_dir().into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }
}

fn create_environment(home: &Path, variables: &[(&str, &str)]) -> Environment {
    let home = home.to_str().unwrap();
    [("HOME", home), ("USERPROFILE", home)].iter().chain(variables).copied().collect()
}

#[track_caller]
fn unwrap_cause(result: Result<String>) -> Cause {
    match result {
        Err(Error::Download { cause, .. } | Error::Repository { cause, .. }) => *cause,
        other => panic!("expected a failed request, got {other:?}"),
    }
}

fn redirect_to(location: &str) -> Response {
    Response::from_status(302, format!("Location: {location}\r\n"))
}

/// Implements `Range` and ignores `If-Range`.
fn respond_with_range(request: &Request, content: &str) -> Response {
    let Some(range) = request.get_header("range") else { return Response::ok(content) };
    let start: usize = range["bytes=".len()..].trim_end_matches('-').parse().unwrap();
    let size = content.len();
    if start >= size {
        return Response::from_status(416, "");
    }
    let headers = format!("Content-Range: bytes {start}-{}/{size}\r\n", size - 1);
    Response { status: 206, headers, ..Response::ok(&content[start..]) }
}

/// Closes the connection after at most `length` bytes of the body.
fn truncate_body(mut response: Response, length: usize) -> Response {
    response.missing_byte_count = response.body.len().saturating_sub(length);
    response.body.truncate(length);
    response
}
