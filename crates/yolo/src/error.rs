//! Errors of model loading, inference and dataset export.

use std::path::{Path, PathBuf};

/// A result whose default error type is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// This crate's error. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A model is invalid, unsupported or incompatible with the settings.
    #[error("{path}: {cause}")]
    Model {
        /// The model's path.
        path: PathBuf,
        /// The reason.
        cause: ModelError,
    },
    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {expected}")]
    InvalidSetting {
        /// The setting's name.
        name: &'static str,
        /// The invalid value.
        value: f64,
        /// A description of the valid values.
        expected: &'static str,
    },
    /// The output directory of an export already exists.
    #[error("{0} exists already; remove it, or choose another name")]
    OutputExists(PathBuf),
    /// An annotated video is missing from the dataset.
    #[error("{root} has no video named {video_id:?}; add it to videos/, or set skip_unreadable")]
    MissingVideo {
        /// The dataset's root directory.
        root: PathBuf,
        /// The video's id.
        video_id: String,
    },
    /// An annotated keyframe is outside its video.
    #[error(
        "{path} lasts {duration:.2} s and has no keyframe at {seconds} s; check fps and \
         time_offset, which is 900 for AVA's trimmed videos"
    )]
    KeyframeOutOfRange {
        /// The video's path.
        path: PathBuf,
        /// The video's duration in seconds.
        duration: f64,
        /// The annotated time.
        seconds: f64,
    },
    /// The split with this annotation file has no keyframe to export.
    #[error("{0}: no keyframe has both a box and a readable video")]
    EmptySplit(PathBuf),
    /// The progress callback cancelled an export.
    #[error("the export was cancelled, and nothing was written")]
    Canceled,
    /// A video could not be read.
    #[error(transparent)]
    Video(#[from] sfmvit_video::Error),
    /// A file could not be read.
    #[error(transparent)]
    File(#[from] sfmvit_annotations::Error),
    /// A file could not be written.
    #[error(transparent)]
    Write(#[from] sfmvit_files::WriteError),
}

/// Why a model cannot be loaded or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The file's extension is not `.onnx`.
    #[error("this is not an .onnx file; export one with `yolo export model=best.pt format=onnx`")]
    NotOnnx,
    /// The file cannot be parsed.
    #[error("the file is truncated, or is not ONNX; copy or export it again")]
    Corrupt,
    /// The runtime cannot load or run the graph.
    #[error("the model cannot be run ({0}); export it again with the default options")]
    Runtime(String),
    /// The model's input is not one RGB image.
    #[error(
        "the model takes {0}, but a YOLO detector takes one image as [1, 3, height, width]; \
         export it with batch=1"
    )]
    InputShape(String),
    /// The model's metadata names an unsupported task or architecture.
    #[error("this is a model for {0}; use a YOLOv8 to YOLO11 or YOLO26 detector")]
    UnsupportedTask(String),
    /// The output has a row for each anchor, with an objectness score.
    #[error(
        "the output {0:?} has a row for each anchor, as in YOLOv5, YOLOv7 and YOLOX; use a \
         YOLOv8 to YOLO11 or YOLO26 detector"
    )]
    RowPerAnchor([usize; 3]),
    /// No output has a detector's shape.
    #[error(
        "the model outputs {0}, but a YOLO detector outputs [1, 4 + classes, anchors], or \
         [1, boxes, 6] if it is end-to-end or has built-in NMS; use a YOLO detection model"
    )]
    OutputShape(String),
    /// The output has a detector's shape, but invalid values.
    #[error("the model's {0}; export a detection model again, with the default options")]
    OutputValues(&'static str),
    /// The class names, which the string lists, do not identify exactly one person class.
    #[error("no single class is named \"person\" ({0}); set class to the person class's index")]
    UnknownPersonClass(String),
    /// [`Settings::class`](crate::Settings::class) is not one of the model's classes.
    #[error("there is no class {class}: the model has {class_count}, numbered from 0")]
    ClassOutOfRange {
        /// The requested class index.
        class: usize,
        /// The model's class count.
        class_count: usize,
    },
    /// [`Settings::size`](crate::Settings::size) conflicts with this fixed input width and height.
    #[error("the model takes only {0} x {1} pixels; for another size, export it with dynamic=True")]
    FixedSize(usize, usize),
}

impl ModelError {
    pub(crate) fn with_path(self, path: &Path) -> Error {
        Error::Model { path: path.to_owned(), cause: self }
    }

    pub(crate) fn from_runtime(cause: impl ToString) -> Self {
        Self::Runtime(cause.to_string())
    }
}
