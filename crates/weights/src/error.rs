use std::io;
use std::path::{Path, PathBuf};

use sfmvit_files::WriteError;

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in reading, loading or writing weights.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(
        "{path} is truncated, corrupt or not a weights file; copy or download it again ({cause})"
    )]
    Corrupt { path: PathBuf, cause: String },
    #[error("{path} lacks the tensor `{name}`, so it is incomplete or belongs to another model")]
    MissingTensor { path: PathBuf, name: String },
    #[error(
        "{path} has the tensor `{name}`, which this model does not, so it belongs to another model"
    )]
    UnexpectedTensor { path: PathBuf, name: String },
    #[error("in {path} the tensor `{name}` has the shape {actual:?}; expected {expected:?}")]
    ShapeMismatch { path: PathBuf, name: String, actual: Vec<usize>, expected: Vec<usize> },
    #[error("the tensor `{name}` has values outside the range of f16; store it as bf16 or f32")]
    Overflow { name: String },
}

impl Error {
    pub(crate) fn from_read_error(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Read { path: path.into(), cause }
    }

    /// A [`Corrupt`](Self::Corrupt) error for the file at `path`.
    pub fn from_corrupt_file(path: &Path, cause: impl ToString) -> Self {
        Self::Corrupt { path: path.into(), cause: cause.to_string() }
    }
}
