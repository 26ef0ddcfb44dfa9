use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The operation that failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error("cannot fetch {name} from {url} to {path}: {cause}")]
    Download { name: String, url: String, path: PathBuf, cause: Box<Cause> },
    #[error("cannot query the repository {name} at {endpoint}: {cause}")]
    Repository { name: String, endpoint: String, cause: Box<Cause> },
    #[error(transparent)]
    File(#[from] sfmvit_files::WriteError),
}

/// Why a download or a metadata request failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Cause {
    #[error("downloads are turned off (HF_HUB_OFFLINE)")]
    Offline,
    #[error("this program was built without the `download` feature")]
    FeatureDisabled,
    #[error(
        "{variable} is not a valid proxy URL; expected http, https, socks5 or socks5h://host:port"
    )]
    InvalidProxy { variable: String },
    #[error("HF_TOKEN or the token file has characters that are invalid in an HTTP header")]
    InvalidToken,
    /// The connection could not be opened, or closed early.
    #[error("{0}")]
    Connection(String),
    #[error("{0}")]
    Timeout(String),
    /// A failure that a retry cannot fix, such as an invalid URL, certificate or response.
    #[error("{0}")]
    Protocol(String),
    #[error("HTTP status {status}{}", describe_retry_after(*.retry_after))]
    Status { status: u16, retry_after: Option<Duration> },
    #[error(
        "the repository is gated (HTTP status {status}); request access on its Hugging Face page, and {}",
        describe_token_remedy(*.has_token)
    )]
    Gated { status: u16, has_token: bool },
    #[error(
        "the repository is private or does not exist (HTTP status {status}); if it is private, {}",
        describe_token_remedy(*.has_token)
    )]
    Unauthorized { status: u16, has_token: bool },
    #[error("there is no {}", .names.join(" or "))]
    MissingFile { names: Vec<String> },
    #[error(
        "the downloaded file has the SHA-256 checksum {actual}, which should start with {expected}"
    )]
    Checksum { actual: String, expected: String },
    #[error("the downloaded file is invalid: {0}")]
    Validation(String),
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
}

impl Cause {
    pub(crate) fn from_write_error(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Write { path: path.into(), cause }
    }
}

fn describe_retry_after(delay: Option<Duration>) -> String {
    delay.map(|delay| format!("; retry after {} seconds", delay.as_secs())).unwrap_or_default()
}

fn describe_token_remedy(has_token: bool) -> &'static str {
    if has_token {
        "check that the token in HF_TOKEN, or from `hf auth login`, is valid and has read access"
    } else {
        "set HF_TOKEN to a token with read access, or run `hf auth login`"
    }
}
