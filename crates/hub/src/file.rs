//! Descriptions of remote files, and download progress.

use std::path::Path;

/// One version of a file in a repository.
#[derive(Clone, Copy, Debug)]
pub struct HubFile<'a> {
    /// The repository id, as `owner/name`.
    pub repository: &'a str,
    /// The file's name.
    pub name: &'a str,
    /// The commit hash.
    pub revision: &'a str,
    /// The size in bytes.
    pub size: u64,
    /// The content's SHA-256, in hexadecimal.
    pub sha256: &'a str,
}

/// A file on any server, and the checks that it must pass before it is cached.
#[derive(Clone, Copy)]
pub struct RemoteFile<'a> {
    /// The name in progress reports and errors.
    pub name: &'a str,
    /// The source URL.
    pub url: &'a str,
    /// The size in bytes, if known. A cached file of another size is replaced.
    pub size: Option<u64>,
    /// A prefix of the content's SHA-256 in lowercase hexadecimal, which may be empty.
    pub sha256_prefix: &'a str,
    /// An additional check of the content.
    pub validate: Option<Validate<'a>>,
}

/// Checks the downloaded file at a temporary path, and returns the reason if it is invalid.
pub type Validate<'a> = &'a dyn Fn(&Path) -> Result<(), String>;

impl RemoteFile<'_> {
    pub(crate) fn is_cached_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| self.size.is_none_or(|size| size == metadata.len()))
    }
}

/// A download in progress.
#[derive(Clone, Copy, Debug)]
pub struct Download<'a> {
    /// The display name.
    pub name: &'a str,
    /// The size in bytes, if known.
    pub size: Option<u64>,
}

/// Callback invoked with a download and its byte count so far, including resumed bytes.
pub type Progress<'a> = &'a mut dyn FnMut(Download, u64);

/// The hub's response headers for a file.
pub(crate) struct Metadata {
    pub commit: String,
    /// Empty for files that are stored in Git itself.
    pub sha256: String,
}
