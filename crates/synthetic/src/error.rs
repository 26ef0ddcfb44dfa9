use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a dataset was not written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or directory could not be written.
    #[error("cannot write {path}: {reason}. Check the path, its permissions and the free space")]
    Write {
        /// The file or directory.
        path: PathBuf,
        /// The underlying error message.
        reason: String,
    },
    /// Writing would replace a path that is not part of a synthetic dataset.
    #[error("{0} exists and is not part of a synthetic dataset. Choose another directory")]
    OutputExists(PathBuf),
    /// A setting is outside its range.
    #[error("{name} is {value}, but must be from {} to {}", range.start(), range.end())]
    OutOfRange {
        /// The setting's name.
        name: &'static str,
        /// The invalid value.
        value: u32,
        /// The valid range.
        range: RangeInclusive<u32>,
    },
}

impl Error {
    pub(crate) fn from_write_error<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        |reason| Self::Write { path: path.into(), reason: reason.to_string() }
    }
}

pub(crate) fn check_range(
    name: &'static str,
    value: u32,
    range: RangeInclusive<u32>,
) -> Result<()> {
    if range.contains(&value) { Ok(()) } else { Err(Error::OutOfRange { name, value, range }) }
}
