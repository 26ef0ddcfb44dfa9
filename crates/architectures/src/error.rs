use sfmvit_ops::ConfigError;

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in building or running a network.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error("this model cannot be built: {0}")]
    InvalidConfig(String),
    #[error("this model is for {actual}, not for {expected}")]
    TaskMismatch { actual: &'static str, expected: &'static str },
    #[error(
        "this model scores a fixed list of actions, and cannot take new ones as text; use sfmvit-open, or a SigLIP or X-CLIP model"
    )]
    FixedLabels,
    #[error(
        "a model that takes actions as text runs from its publishers' files, and cannot be {operation}"
    )]
    OpenVocabulary { operation: &'static str },
    #[error(
        "a linear probe cannot be trained further; train a new one from sfmvit-open on all of the data"
    )]
    TrainedProbe,
    #[error("the list of actions has {count} entries; expected 1 to {limit}")]
    ActionCount { count: usize, limit: usize },
    #[error("action {id} is empty; give each action as a phrase, such as \"falling down\"")]
    EmptyAction { id: u32 },
    #[error("the action {phrase:?} is repeated; list each action once")]
    DuplicateAction { phrase: String },
    #[error(
        "the model's outputs are NaN or infinite, so its weights are corrupt or its training diverged"
    )]
    NotFinite,
    #[error(
        "the device failed, most likely because it is out of memory. Try a smaller batch or model, bf16, or the CPU ({0})"
    )]
    Device(String),
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::InvalidConfig(error.0)
    }
}

/// Returns [`Error::InvalidConfig`] with `message` unless `condition` is true.
pub(crate) fn require(condition: bool, message: impl Into<String>) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::InvalidConfig(message.into())) }
}
