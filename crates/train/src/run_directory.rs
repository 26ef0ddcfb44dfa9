//! A run's output directory: `settings.toml`, `checkpoint.safetensors`, the models `best` and `last`,
//! `metrics.csv` and `report.html`.

use std::fs::{self, DirEntry, File, TryLockError};
use std::path::{Path, PathBuf};

use sfmvit_files::AtomicFile;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::settings::{Settings, read_settings_table};

/// The key, in the metadata of `best`, of the digest of the split that selected it.
pub(crate) const SELECTION_SPLIT_KEY: &str = "selected_on";
const SETTINGS_FILE: &str = "settings.toml";
const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
const LOCK_FILE: &str = ".lock";
/// The name prefix of the temporary files of atomic writes.
const TEMPORARY_PREFIX: &str = ".sfmvit";

pub(crate) struct RunDirectory {
    pub path: PathBuf,
    /// Held by the rank that writes the run. The system releases it however the process ends.
    lock: Option<File>,
}

impl RunDirectory {
    /// Reads the settings of the run in `path`. A non-empty directory is an error unless `resume`.
    pub fn read_settings(path: &Path, resume: bool) -> Result<Option<Settings>> {
        let is_ignored = |entry: DirEntry| entry.file_name() == LOCK_FILE || is_temporary(&entry);
        if !path.exists()
            || path.read_dir().map_err(Error::from_io(path))?.flatten().all(is_ignored)
        {
            return Ok(None);
        }
        let settings_path = path.join(SETTINGS_FILE);
        if !resume {
            return Err(Error::RunExists { path: path.into() });
        }
        if !settings_path.exists() {
            return Err(Error::NotARun { path: path.into() });
        }
        Settings::from_table(read_settings_table(&settings_path)?).map(Some)
    }

    /// Reads the settings of the run that `model` is, or is the `best` or `last` of.
    pub fn read_settings_of_model(model: &Path) -> Result<Option<Settings>> {
        let is_inside_run = model.ends_with("best") || model.ends_with("last");
        let path = model.parent().filter(|_| is_inside_run).unwrap_or(model).join(SETTINGS_FILE);
        path.exists().then(|| Settings::from_table(read_settings_table(&path)?)).transpose()
    }

    /// Creates and locks the directory, and writes `settings` if the run is new.
    pub fn open_writable(path: &Path, settings: &Settings, resume: bool) -> Result<Self> {
        fs::create_dir_all(path).map_err(Error::from_io(path))?;
        let lock = File::create(path.join(LOCK_FILE)).map_err(Error::from_io(path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::RunInUse { path: path.into() },
            TryLockError::Error(cause) => Error::from_io(path)(cause),
        })?;
        // Another run may have written the directory while the data was being validated.
        match Self::read_settings(path, resume)? {
            None => AtomicFile::write(path.join(SETTINGS_FILE), settings.to_toml()?)?,
            Some(saved) if saved == *settings => {}
            Some(_) => return Err(Error::RunExists { path: path.into() }),
        }
        for subdirectory in ["", "best", "last", "cache"] {
            remove_temporary_files(&path.join(subdirectory))?;
        }
        Ok(Self { path: path.into(), lock: Some(lock) })
    }

    /// Opens a run that another rank writes.
    pub fn open_read_only(path: &Path) -> Self {
        Self { path: path.into(), lock: None }
    }

    pub fn is_writable(&self) -> bool {
        self.lock.is_some()
    }

    pub fn has_checkpoint(path: &Path) -> bool {
        path.join(CHECKPOINT_FILE).exists()
    }

    pub fn read_checkpoint(&self) -> Result<Option<Checkpoint>> {
        let path = self.path.join(CHECKPOINT_FILE);
        path.exists().then(|| Checkpoint::read(&path)).transpose()
    }

    pub fn write_checkpoint(&self, checkpoint: Checkpoint) -> Result<()> {
        checkpoint.write(&self.path.join(CHECKPOINT_FILE))
    }
}

fn is_temporary(entry: &DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX)
}

/// Removes what a killed process left in `directory`, which need not exist.
fn remove_temporary_files(directory: &Path) -> Result<()> {
    for entry in directory.read_dir().into_iter().flatten().flatten().filter(is_temporary) {
        let path = entry.path();
        let result = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        result.map_err(Error::from_io(&path))?;
    }
    Ok(())
}
