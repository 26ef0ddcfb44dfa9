//! The errors of training and evaluation.

use std::io;
use std::path::{Path, PathBuf};

use sfmvit_annotations::FileLocation;

/// This crate's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error that a user's dataset or transform returns.
pub type DynError = Box<dyn std::error::Error + Send + Sync>;

/// Why training or evaluation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Error {
    #[error(transparent)]
    Model(#[from] sfmvit_models::Error),
    #[error(transparent)]
    Video(#[from] sfmvit_video::Error),
    #[error(transparent)]
    File(#[from] sfmvit_annotations::Error),
    #[error(transparent)]
    Output(#[from] sfmvit_files::WriteError),
    #[error(transparent)]
    Scoring(#[from] sfmvit_metrics::MatchError),
    #[error(transparent)]
    Inference(sfmvit_inference::Error),
    #[error("cannot access {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("the settings are not valid: {0}")]
    InvalidSettings(String),
    #[error("{path}: {reason}")]
    InvalidData { path: PathBuf, reason: String },
    #[error("{path}{location}: {reason}")]
    InvalidAnnotation { path: PathBuf, location: FileLocation, reason: String },
    #[error(
        "{path}: its labels are time spans, or tracks of a single action, which train only a linear probe on an open-vocabulary model such as sfmvit-open"
    )]
    DatasetNeedsProbe { path: PathBuf },
    #[error("the dataset has no class names; expected at least one")]
    NoClasses,
    #[error("the dataset has 1 class name; a classifier needs at least 2")]
    SingleClass,
    #[error("the class name {name:?} is repeated; each class needs its own")]
    DuplicateClass { name: String },
    #[error("the {split} split is empty; expected at least one sample with a class or a box")]
    EmptyDataset { split: &'static str },
    #[error("sample {index} of the {split} split: {cause}")]
    InvalidSample { split: &'static str, index: usize, cause: SampleError },
    #[error("the transform failed on {sample}: {cause}")]
    Transform { sample: String, cause: SampleError },
    #[error(
        "{count} of the videos cannot be read:\n{list}\nRepair them, or set `data.skip_unreadable` to skip them"
    )]
    UnreadableVideos { count: usize, list: String },
    #[error(
        "{path}{location}: {video:?} lasts {duration:.2} s and has no keyframe at {seconds} s; {}",
        if *needs_ava_offset {
            "if it was cut at 900 s, as AVA's videos are, set `data.time_offset` to 900"
        } else {
            "check `data.time_offset` and `data.fps`"
        }
    )]
    KeyframeOutOfRange {
        path: PathBuf,
        location: FileLocation,
        video: String,
        duration: f64,
        seconds: f64,
        /// Whether the time is at least 900 s and `data.time_offset` is 0.
        needs_ava_offset: bool,
    },
    #[error(
        "{path}: its label map differs from the model's. If the actions are the same, in the same order, relabel the model with it"
    )]
    LabelMismatch { path: PathBuf },
    #[error(
        "{model} has no initial weights to download; set `initial_weights` (keys `start.vit` and `start.slowfast`) to the VideoMAE v2 and SlowFast files, or use a complete checkpoint as the base model"
    )]
    MissingInitialWeights { model: String },
    #[error(
        "{path} is not empty. Choose another output directory, or set `resume` to resume the run in it"
    )]
    RunExists { path: PathBuf },
    #[error("{path} contains other files and no training run, so there is nothing to resume")]
    NotARun { path: PathBuf },
    #[error("{path} is in use by another training process")]
    RunInUse { path: PathBuf },
    #[error(
        "cannot resume {path}: {reason}. Start a new run, which can have this one as its base model unless it is a linear probe"
    )]
    CannotResume { path: PathBuf, reason: String },
    #[error(
        "the loss or a gradient is not finite, so training diverged. The last checkpoint is intact; start again with a lower `schedule.learning_rate` (key `schedule.rate`)"
    )]
    Diverged,
    #[error("another rank of the process group stopped; the run can be resumed")]
    RankDisconnected,
    #[error("MPI is already initialised in this process")]
    MpiAlreadyInitialized,
    #[error("training was interrupted and a checkpoint was saved; the run can be resumed")]
    Interrupted,
}

/// Why a sample from a user's dataset or transform is not valid.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum SampleError {
    /// The error that the dataset or the transform returned.
    #[error("{0}")]
    User(DynError),
    #[error("it has {found} frames; expected {expected}, the model's `sampling.frame_count`")]
    FrameCount { expected: usize, found: usize },
    #[error("frame {frame_index} has the size {found:?}; expected {expected:?}, as frame 0")]
    FrameSize { frame_index: usize, expected: (u32, u32), found: (u32, u32) },
    #[error("the class index {class} is out of range; expected 0..{class_count}")]
    ClassOutOfRange { class: usize, class_count: usize },
    #[error("its target is for the other task; expected a target for {expected}")]
    TaskMismatch { expected: &'static str },
    #[error("box {box_index} has no area; expected x1 < x2 and y1 < y2")]
    EmptyBox { box_index: usize },
    #[error(
        "a model with a feature bank needs its video and time; implement `Dataset::get_keyframe`"
    )]
    MissingKeyframe,
    #[error(
        "it changed after training started; `Dataset::get` must be deterministic, so move random augmentation to a transform"
    )]
    Changed,
}

impl Error {
    pub(crate) fn from_io(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn from_invalid_data(path: &Path, reason: impl Into<String>) -> Self {
        Self::InvalidData { path: path.into(), reason: reason.into() }
    }
}

impl From<sfmvit_inference::Error> for Error {
    fn from(error: sfmvit_inference::Error) -> Self {
        match error {
            sfmvit_inference::Error::Model(error) => error.into(),
            sfmvit_inference::Error::Video(error) => error.into(),
            other => Self::Inference(other),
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
