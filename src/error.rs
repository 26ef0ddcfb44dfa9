/// This crate's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a video could not be analysed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model could not be read or built.
    #[error(transparent)]
    Model(#[from] sfmvit_models::Error),
    /// The video could not be read.
    #[error(transparent)]
    Video(#[from] sfmvit_video::Error),
    /// A file of boxes or labels could not be read.
    #[error(transparent)]
    File(#[from] sfmvit_annotations::Error),
    /// A file could not be written.
    #[error(transparent)]
    Write(#[from] sfmvit_files::WriteError),
    /// The image could not be drawn.
    #[error(transparent)]
    Drawing(#[from] sfmvit_overlay::Error),
    /// Training or testing stopped.
    #[cfg(feature = "train")]
    #[error(transparent)]
    Training(#[from] sfmvit_train::Error),
    /// A person detector gave keyframes out of order.
    #[error(transparent)]
    Order(#[from] sfmvit_tracking::OutOfOrder),
    /// A box file does not mention the video.
    #[error(
        "the box file has no video `{video}`; it has {known}. A video's id is its file name without the extension"
    )]
    NoBoxes {
        /// The video's id.
        video: String,
        /// The first few ids that the file has.
        known: String,
    },
    /// A box file names a frame that the video lacks.
    #[error(transparent)]
    FrameOutOfRange(#[from] sfmvit_annotations::FrameOutOfRange),
    /// A clip given by the caller does not suit the model.
    #[error(
        "this model needs a clip of {expected} frames of one size, but got {found} frames or several sizes"
    )]
    ClipShape {
        /// The frames that the model takes.
        expected: usize,
        /// The frames that were given.
        found: usize,
    },
    /// A keyframe has more people than the head is allowed.
    #[error(
        "a keyframe has {found} boxes, and the limit is {limit}; raise the score threshold for boxes"
    )]
    TooManyPeople {
        /// The boxes on the keyframe.
        found: usize,
        /// [`ActionDetector::MAX_PEOPLE`](crate::ActionDetector::MAX_PEOPLE).
        limit: usize,
    },
    /// The device's backend is not compiled in.
    #[error(
        "cannot use the device `{name}`: it is not compiled in. Build or install with the Cargo feature `{feature}`"
    )]
    MissingBackend {
        /// The requested name.
        name: String,
        /// The feature that adds the backend.
        feature: String,
    },
    /// The device is unknown or absent.
    #[error("cannot use the device `{name}`: {remedy}")]
    NoDevice {
        /// The requested name.
        name: String,
        /// The cause, and what to do.
        remedy: String,
    },
    /// The YOLO model could not be read or run.
    #[cfg(feature = "yolo")]
    #[error(transparent)]
    Yolo(#[from] sfmvit_yolo::Error),
    /// The model is not a ConViViT.
    #[error("only a ConViViT model has activation and attention maps to explain its prediction")]
    ExplanationUnsupported,
    /// The caller's own person detector failed.
    #[error("the person detector failed: {0}")]
    Detector(Box<dyn std::error::Error + Send + Sync>),
}

impl From<sfmvit_inference::Error> for Error {
    fn from(error: sfmvit_inference::Error) -> Self {
        use sfmvit_inference::Error as Inference;
        match error {
            Inference::Model(error) => error.into(),
            Inference::Video(error) => error.into(),
            Inference::Order(error) => error.into(),
            Inference::Detector(cause) => Self::Detector(cause),
            Inference::TooManyPeople { found, limit } => Self::TooManyPeople { found, limit },
        }
    }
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
