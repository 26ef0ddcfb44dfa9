/// This crate's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why clips could not be scored.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error(transparent)]
    Model(#[from] sfmvit_models::Error),
    #[error(transparent)]
    Video(#[from] sfmvit_video::Error),
    #[error(transparent)]
    Order(#[from] sfmvit_tracking::OutOfOrder),
    #[error(
        "a keyframe has {found} boxes, and the limit is {limit}; raise the score threshold for boxes"
    )]
    TooManyPeople { found: usize, limit: usize },
    #[error("the person detector failed: {0}")]
    Detector(Box<dyn std::error::Error + Send + Sync>),
}

impl From<sfmvit_models::ArchitectureError> for Error {
    fn from(error: sfmvit_models::ArchitectureError) -> Self {
        Self::Model(error.into())
    }
}

impl From<sfmvit_models::WeightsError> for Error {
    fn from(error: sfmvit_models::WeightsError) -> Self {
        Self::Model(error.into())
    }
}

impl From<sfmvit_models::import::Error> for Error {
    fn from(error: sfmvit_models::import::Error) -> Self {
        Self::Model(error.into())
    }
}
