//! The properties of a probed video file.

use std::path::PathBuf;

use super::color::ColorTags;
use super::container::{Container, Integrity};
use super::ffprobe::Version;
use super::orientation::Orientation;
use crate::metadata::Header;

#[derive(Debug, Clone)]
pub(crate) struct VideoFile {
    pub path: PathBuf,
    pub header: Header,
    /// False if the file stores no frame rate, so that `header.fps` is the caller's.
    pub has_timestamps: bool,
    pub version: Version,
    pub(super) integrity: Integrity,
    /// The timestamp of the first frame, in seconds.
    pub(super) start_time: f64,
    pub(super) stream_index: u64,
    pub(super) container: Container,
    /// ffmpeg's name for the codec.
    pub(super) codec: String,
    pub(super) orientation: Orientation,
    pub(super) color: ColorTags,
}
