//! The defects that an audit reports.

use std::path::PathBuf;

use serde::Serialize;

use crate::{DuplicateVideo, Label};

/// A defect in a dataset that can affect training or evaluation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    /// One of [`Dataset::warnings`](crate::Dataset::warnings).
    Warning {
        /// The warning, as one sentence.
        message: String,
    },
    /// The dataset has no training split, or no evaluation split.
    MissingSplit {
        /// `train` or `val`.
        split: &'static str,
    },
    /// Annotated videos that are in none of the video directories.
    MissingVideos {
        /// The video ids.
        videos: Vec<String>,
    },
    /// A video that exists but is unreadable, such as a frame directory with a gap in its
    /// numbering.
    UnreadableVideo {
        /// The video's id.
        video: String,
        /// The error message.
        reason: String,
    },
    /// Annotations reference frames beyond the video's last frame.
    MissingFrames {
        /// The video's id.
        video: String,
        /// The number of affected keyframes.
        #[serde(rename = "keyframes")]
        keyframe_count: usize,
        /// The highest frame number that is annotated.
        last_frame: u64,
        /// The video's frame count.
        #[serde(rename = "frames")]
        frame_count: u64,
    },
    /// Annotations have times at or after the video's end.
    BeyondEnd {
        /// The video's id.
        video: String,
        /// The number of affected keyframes.
        #[serde(rename = "keyframes")]
        keyframe_count: usize,
        /// The latest time that is annotated.
        last_time: f64,
        /// The video's duration.
        seconds: f64,
        /// The seconds to subtract from every time so that all are within the video, if such an
        /// offset exists.
        offset: Option<f64>,
    },
    /// Actions without examples in a split, which cannot be trained or evaluated on it.
    NoExamples {
        /// The name of the split.
        split: &'static str,
        /// The actions without examples.
        actions: Vec<Label>,
    },
    /// Rows whose action is not in the label map.
    UnknownActions {
        /// The annotation file.
        file: PathBuf,
        /// The unknown action ids.
        ids: Vec<u32>,
        /// The number of affected rows.
        #[serde(rename = "rows")]
        row_count: usize,
    },
    /// Rows whose box has no width or height.
    NoArea {
        /// The annotation file.
        file: PathBuf,
        /// The number of affected rows.
        #[serde(rename = "rows")]
        row_count: usize,
    },
    /// Rows that repeat an earlier row's keyframe, box and action.
    RepeatedRows {
        /// The annotation file.
        file: PathBuf,
        /// The number of affected rows.
        #[serde(rename = "rows")]
        row_count: usize,
    },
    /// Videos in both the training split and a held-out split, which inflates the score.
    SharedVideos {
        /// The name of the held-out split.
        split: &'static str,
        /// The video ids.
        videos: Vec<String>,
    },
    /// Held-out videos that have the content of a training video under another id.
    CopiedVideos {
        /// Each copy, with the training video that it duplicates.
        copies: Vec<DuplicateVideo>,
    },
}
