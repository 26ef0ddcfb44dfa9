//! The directory `OUT.partial`, which holds a job's lock, its rows so far and each video's journal.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::bail;
use sfmvit::files::{AtomicFile, WriteError};

const JOURNAL_EXTENSION: &str = "journal";
pub const ROWS_FILE: &str = "rows";

fn get_partial_directory(output_path: &Path) -> PathBuf {
    output_path.with_added_extension("partial")
}

/// Whether a running job is writing `output_path`.
pub fn is_locked(output_path: &Path) -> bool {
    let rows = File::open(get_partial_directory(output_path).join(ROWS_FILE));
    rows.is_ok_and(|rows| matches!(rows.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// A locked `OUT.partial`. It is removed on drop, unless another run can resume from it.
pub struct PartialOutput {
    // Fields drop in order, and Windows cannot remove a directory that has an open file.
    pub rows: File,
    directory: DirectoryGuard,
}

impl PartialOutput {
    pub fn open(output_path: &Path) -> anyhow::Result<Self> {
        let path = get_partial_directory(output_path);
        let to_error = |cause| WriteError::new(&path, cause);
        fs::create_dir_all(&path).map_err(to_error)?;
        // Windows cannot truncate a file in append mode.
        let rows = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path.join(ROWS_FILE))
            .map_err(to_error)?;
        if let Err(TryLockError::WouldBlock) = rows.try_lock() {
            bail!("another process is writing {}", output_path.display());
        }
        rows.set_len(0).map_err(to_error)?;
        let is_kept = list_journals(&path).next().is_some();
        Ok(Self { rows, directory: DirectoryGuard { path, is_kept } })
    }

    pub fn directory(&self) -> &Path {
        &self.directory.path
    }

    pub fn get_journal_path(&self, fingerprint: &str) -> PathBuf {
        self.directory().join(format!("{}.{JOURNAL_EXTENSION}", &fingerprint[..32]))
    }

    /// Prevents the removal of the directory.
    pub fn keep_directory(&mut self) {
        self.directory.is_kept = true;
    }

    /// Copies the rows to `output_path` atomically. The directory is kept if that fails.
    pub fn commit_rows(&mut self, output_path: &Path) -> anyhow::Result<()> {
        self.keep_directory();
        let mut file = AtomicFile::create(output_path)?;
        let result = self.rows.rewind().and_then(|()| io::copy(&mut self.rows, &mut file));
        result.map_err(|cause| WriteError::new(output_path, cause))?;
        file.commit()?;
        self.directory.is_kept = false;
        Ok(())
    }
}

struct DirectoryGuard {
    path: PathBuf,
    is_kept: bool,
}

impl Drop for DirectoryGuard {
    /// Removes only the journals and the rows, since the directory may hold a user's files.
    fn drop(&mut self) {
        if !self.is_kept {
            for path in list_journals(&self.path).chain([self.path.join(ROWS_FILE)]) {
                fs::remove_file(path).ok();
            }
            fs::remove_dir(&self.path).ok();
        }
    }
}

fn list_journals(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == JOURNAL_EXTENSION))
}
