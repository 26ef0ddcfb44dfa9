use std::path::PathBuf;

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in translating a checkpoint.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error(
        "{path} is not a model that sfmvit can run: its keys, such as `{first_key}`, match no supported checkpoint layout"
    )]
    UnknownLayout { path: PathBuf, first_key: String },
    #[error("{path} is not a model that sfmvit can run: {reason}")]
    UnsupportedModel { path: PathBuf, reason: String },
    #[error("{path} is not a valid model configuration: {cause}")]
    InvalidConfigFile { path: PathBuf, cause: String },
    #[error(transparent)]
    Architecture(#[from] sfmvit_architectures::Error),
    #[error(transparent)]
    Weights(#[from] sfmvit_weights::Error),
    #[error(transparent)]
    File(#[from] sfmvit_annotations::Error),
}

impl From<sfmvit_ops::ConfigError> for Error {
    fn from(error: sfmvit_ops::ConfigError) -> Self {
        Self::Architecture(error.into())
    }
}
