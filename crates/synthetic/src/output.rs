//! Writing a dataset through a staging directory, so that a failure leaves no partial files.

use std::fs;
use std::path::Path;

use crate::error::{Error, Result};

const README: &str = "README.txt";
/// The first line of the README. It marks a synthetic dataset, which may be overwritten.
const README_MARKER: &str = "This dataset is synthetic: sfmvit-synthetic drew it.\n";

/// Calls `write_entries` to write the files and directories in `names` into a staging directory,
/// then moves them into `directory` in that order. They replace the entries of an existing
/// synthetic dataset; other entries in `directory` are unchanged.
pub(crate) fn write_dataset(
    directory: &Path,
    description: &str,
    names: &[&str],
    write_entries: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let names = [&[README], names].concat();
    let is_synthetic = fs::read_to_string(directory.join(README))
        .is_ok_and(|text| text.starts_with(README_MARKER));
    let existing_names: Vec<_> =
        names.iter().filter(|name| directory.join(name).exists()).collect();
    if !is_synthetic && let Some(name) = existing_names.first() {
        return Err(Error::OutputExists(directory.join(name)));
    }
    create_directory(directory)?;
    let create_temporary_directory =
        || tempfile::tempdir_in(directory).map_err(Error::from_write_error(directory));
    let staging_directory = create_temporary_directory()?;
    let backup_directory = create_temporary_directory()?;
    write_file(&staging_directory.path().join(README), format!("{README_MARKER}\n{description}"))?;
    write_entries(staging_directory.path())?;

    let move_entry = |name: &str, source: &Path, destination: &Path| {
        fs::rename(source.join(name), destination.join(name))
            .map_err(Error::from_write_error(&directory.join(name)))
    };
    for name in existing_names.iter().rev() {
        move_entry(name, directory, backup_directory.path())?;
    }
    for name in &names {
        move_entry(name, staging_directory.path(), directory)?;
    }
    Ok(())
}

pub(crate) fn create_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(Error::from_write_error(path))
}

pub(crate) fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, content).map_err(Error::from_write_error(path))
}
