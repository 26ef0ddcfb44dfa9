//! Readers and writers for action annotations, detections, label maps and datasets.
//!
//! ```
//! use sfmvit_files::AtomicFile;
//! use sfmvit_annotations::{AvaWriter, BoundingBox, BoxFile, BoxSettings};
//!
//! let directory = tempfile::tempdir()?;
//! let path = directory.path().join("boxes.csv");
//! let person = BoundingBox::new(0.1, 0.2, 0.4, 0.9)?;
//!
//! let mut writer = AvaWriter::new(AtomicFile::create(&path)?);
//! writer.write_box("street", 2.0, person, Some(0.98))?;
//! writer.finish()?.commit()?;
//!
//! let boxes = BoxFile::read(&path, &BoxSettings::default())?;
//! let keyframe = &boxes.video("street").unwrap().as_timed().unwrap()[0];
//! assert_eq!((keyframe.seconds, keyframe.boxes[0]), (2.0, person));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To read | Use |
//! |---|---|
//! | Ground truth | [`Annotations`] |
//! | Scored actions | [`DetectionInput`], [`DetectionReader`] |
//! | Person boxes | [`BoxFile`] |
//! | Excluded keyframes | [`Exclusions`] |
//! | Action names | [`read_label_map`] |
//! | A detection dataset | [`Dataset`] |
//! | A dataset of time spans | [`SpanDataset`] |
//! | A classification dataset | [`ClipDataset`] |
//!
//! Each reader detects the format from the file's content. Invalid or ambiguous input is an
//! [`Error`] that names the file, the location and the likely cause.

mod action_names;
mod annotation;
mod box_score;
mod boxes;
mod clips;
mod corner_check;
mod dataset;
mod detection_reader;
mod duplicate_video;
mod duplicates;
mod error;
mod exclusions;
mod exports;
mod frame_rate;
mod ground_truth;
mod input;
mod json_lines;
mod labels;
pub mod limits;
mod pickle;
mod spans;
mod split_name;
mod table;
mod time_unit;
mod video_catalog;
mod video_id;
mod writer;

pub use annotation::Annotation;
pub use boxes::{
    BoxFile, BoxKeyframe, BoxSettings, DroppedBoxes, FrameOutOfRange, NumberedBoxes, VideoBoxes,
};
pub use clips::{ClipDataset, ClipSplit, LabeledClip};
pub use dataset::{
    ActionCount, Audit, Dataset, DatasetKind, Finding, Split, SplitAudit, VideoLength, YoloLabels,
};
pub use detection_reader::{DetectionInput, DetectionReader};
pub use duplicate_video::DuplicateVideo;
pub use error::{Error, FileLocation, ParseError, Result};
pub use exclusions::Exclusions;
pub use exports::CvatWriter;
pub use frame_rate::find_frame_rate;
pub use ground_truth::Annotations;
pub use input::read_text;
pub use json_lines::{ActionRecord, JsonLinesReader, KeyframeRecord, PersonRecord};
pub use labels::{LabelFile, check_numbering, read_label_map};
pub use sfmvit_core::{
    BoundingBox, BoundingBoxError, Detection, KeyframeId, Label, LabelMap, NameIndex, Prediction,
    Time, VideoTiming,
};
pub use spans::{ActionSpan, SpanDataset, SpanSplit, SpanVideo};
pub use time_unit::TimeUnit;
pub use writer::AvaWriter;
