//! Fetching files into the cache, and the cache's directory layout.

use std::fs;
use std::path::{Path, PathBuf};

use sfmvit_files::AtomicFile;

use crate::file::Metadata;
use crate::http::Session;
use crate::{Cause, Client, Error, HubFile, Progress, RemoteFile, Result};

impl Client {
    /// Returns the path of `file` in the cache, after downloading it if it is missing.
    pub fn fetch(&self, file: HubFile, progress: Progress) -> Result<PathBuf> {
        let HubFile { repository, name, revision, size, sha256 } = file;
        self.fetch_into_snapshot(repository, revision, name, Some(size), sha256, progress)
    }

    /// Returns the path of the first of `names` that is cached for `commit`, or else downloads the
    /// first that the repository has.
    pub fn fetch_first(
        &self,
        repository: &str,
        commit: &str,
        names: &[&str],
        progress: Progress,
    ) -> Result<PathBuf> {
        let snapshot = self.get_snapshot_directory(repository, commit);
        if let Some(path) = names.iter().map(|name| snapshot.join(name)).find(|path| path.exists())
        {
            return Ok(path);
        }
        let (name, metadata) = self.find_first_file(repository, commit, names)?;
        self.fetch_into_snapshot(repository, commit, name, None, &metadata.sha256, progress)
    }

    /// Downloads `file` to `path` unless it is cached there. `path` is created only after the file
    /// has passed its checks.
    pub fn fetch_url(&self, file: RemoteFile, path: &Path, progress: Progress) -> Result<()> {
        if file.is_cached_at(path) {
            return Ok(());
        }
        self.open_session().and_then(|session| session.download(file, path, progress)).map_err(
            |cause| Error::Download {
                name: file.name.into(),
                url: file.url.into(),
                path: path.into(),
                cause: cause.into(),
            },
        )
    }

    /// Queries the hub for the commit of the branch `main`, which must have a file `file_name`.
    pub fn resolve_main(&self, repository: &str, file_name: &str) -> Result<String> {
        Ok(self.find_first_file(repository, "main", &[file_name])?.1.commit)
    }

    /// Reads the commit that the cache has recorded for the branch `main`.
    pub fn read_main_ref(&self, repository: &str) -> Option<String> {
        let path = self.get_repository_directory(repository).join("refs").join("main");
        Some(fs::read_to_string(path).ok()?.trim().into())
    }

    /// Records `commit` in the cache as the branch `main`.
    pub fn write_main_ref(&self, repository: &str, commit: &str) -> Result<()> {
        let directory = self.get_repository_directory(repository).join("refs");
        fs::create_dir_all(&directory).map_err(|cause| {
            self.to_repository_error(repository, Cause::from_write_error(&directory)(cause))
        })?;
        Ok(AtomicFile::write(directory.join("main"), commit)?)
    }

    /// The cache directory for the files of `commit`.
    pub fn get_snapshot_directory(&self, repository: &str, commit: &str) -> PathBuf {
        self.get_repository_directory(repository).join("snapshots").join(commit)
    }

    fn get_repository_directory(&self, repository: &str) -> PathBuf {
        self.cache.join(format!("models--{}", repository.replace('/', "--")))
    }

    fn get_file_url(&self, repository: &str, revision: &str, name: &str) -> String {
        format!("{}/{repository}/resolve/{revision}/{name}", self.endpoint.trim_end_matches('/'))
    }

    fn fetch_into_snapshot(
        &self,
        repository: &str,
        commit: &str,
        name: &str,
        size: Option<u64>,
        sha256: &str,
        progress: Progress,
    ) -> Result<PathBuf> {
        let path = self.get_snapshot_directory(repository, commit).join(name);
        let file = RemoteFile {
            name: &format!("{repository}/{name}"),
            url: &self.get_file_url(repository, commit, name),
            size,
            sha256_prefix: sha256,
            validate: None,
        };
        self.fetch_url(file, &path, progress)?;
        Ok(path)
    }

    fn find_first_file<'a>(
        &self,
        repository: &str,
        revision: &str,
        names: &[&'a str],
    ) -> Result<(&'a str, Metadata)> {
        let to_error = |cause| self.to_repository_error(repository, cause);
        let session = self.open_session().map_err(to_error)?;
        for &name in names {
            match session.get_metadata(&self.get_file_url(repository, revision, name)) {
                Err(Cause::Status { status: 404, .. }) => {}
                result => return Ok((name, result.map_err(to_error)?)),
            }
        }
        Err(to_error(Cause::MissingFile { names: names.iter().map(|&name| name.into()).collect() }))
    }

    fn open_session(&self) -> Result<Session<'_>, Cause> {
        if self.offline { Err(Cause::Offline) } else { Session::new(self) }
    }

    fn to_repository_error(&self, repository: &str, cause: Cause) -> Error {
        Error::Repository {
            name: repository.into(),
            endpoint: self.endpoint.clone(),
            cause: cause.into(),
        }
    }
}
