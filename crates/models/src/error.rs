use std::path::PathBuf;

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in finding, opening, loading or saving a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error("cannot read {name}: no file, directory or published model has that name")]
    ModelNotFound { name: PathBuf },
    #[error("{name} is a preset, which has no trained weights")]
    UntrainedPreset { name: String },
    #[error("cannot fetch {name} from {url}: {cause}. To work offline, put that file at {path}")]
    Download { name: String, url: String, path: PathBuf, cause: String },
    #[error(
        "{name} is not a local path, and cannot be fetched from {endpoint}: {cause}. Check the name, or download the model and give its directory"
    )]
    RepositoryUnavailable { name: String, endpoint: String, cause: String },
    #[error(
        "{name} is on Google Drive, which needs a browser. Download {file_name} from {url}, then give its path as the model, or put it at {path} to use this name"
    )]
    ManualDownload { name: &'static str, file_name: &'static str, url: &'static str, path: PathBuf },
    #[error(
        "{path} is not a model: it has no config.json. Give a model directory, a training run or a checkpoint"
    )]
    MissingConfigFile { path: PathBuf },
    #[error("{path} is not a valid model configuration: {cause}")]
    InvalidConfigFile { path: PathBuf, cause: String },
    #[error("{path} has format {format}, which is newer than this program reads; update sfmvit")]
    NewerFormat { path: PathBuf, format: u64 },
    #[error("{path} already exists; remove it or choose another name")]
    OutputExists { path: PathBuf },
    #[error(
        "an action is too long: its prompt, which starts {prompt_start:?}, has {token_count} tokens, and the text encoder takes {limit}"
    )]
    ActionTooLong { prompt_start: String, token_count: usize, limit: usize },
    #[error("{path} is not a usable tokenizer: {cause}")]
    Tokenizer { path: PathBuf, cause: String },
    #[error(transparent)]
    Relabel(#[from] sfmvit_core::RelabelError),
    #[error(transparent)]
    Architecture(#[from] sfmvit_architectures::Error),
    #[error(transparent)]
    Weights(#[from] sfmvit_weights::Error),
    #[error(transparent)]
    Import(sfmvit_import::Error),
    #[error(transparent)]
    File(#[from] sfmvit_annotations::Error),
    #[error(transparent)]
    Write(#[from] sfmvit_files::WriteError),
}

/// Flattens the errors of the crates below, so that each has one variant to match.
impl From<sfmvit_import::Error> for Error {
    fn from(error: sfmvit_import::Error) -> Self {
        match error {
            sfmvit_import::Error::Architecture(error) => error.into(),
            sfmvit_import::Error::Weights(error) => error.into(),
            sfmvit_import::Error::File(error) => error.into(),
            error => Self::Import(error),
        }
    }
}

impl From<sfmvit_hub::Error> for Error {
    fn from(error: sfmvit_hub::Error) -> Self {
        match error {
            sfmvit_hub::Error::Download { name, url, path, cause } => {
                Self::Download { name, url, path, cause: cause.to_string() }
            }
            sfmvit_hub::Error::Repository { name, endpoint, cause } => {
                Self::RepositoryUnavailable { name, endpoint, cause: cause.to_string() }
            }
            sfmvit_hub::Error::File(error) => error.into(),
        }
    }
}
