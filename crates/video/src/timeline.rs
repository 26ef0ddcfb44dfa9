//! The common representation of every source: lazily decoded frames with presentation intervals.

use std::ops::Range;
use std::path::PathBuf;

use crate::error::Result;
use crate::frame::{Frame, check_size};
use crate::image_file::decode_image;
use crate::time::is_before;
use crate::tone::SampleRange;

/// A video's frames in order. Each entry starts at the end time of the previous one.
pub(crate) type Timeline = Box<dyn Iterator<Item = Result<TimelineEntry>> + Send>;

pub(crate) struct TimelineEntry {
    /// The 1-based frame number.
    pub number: u64,
    pub start: f64,
    pub end: f64,
    pub frame: LazyFrame,
    /// The gap before the next frame and, for the first frame, any gap before it.
    pub gaps: Vec<Gap>,
}

/// A time range in which the video has no frame.
#[derive(Debug, Clone)]
pub(crate) struct Gap {
    pub range: Range<f64>,
    /// True if frames were lost, and false for a clock jump.
    pub is_damage: bool,
}

impl Gap {
    pub fn contains(&self, time: f64) -> bool {
        !is_before(time, self.range.start) && is_before(time, self.range.end)
    }
}

/// A frame that is decoded on first use.
pub(crate) enum LazyFrame {
    Decoded(Frame),
    File {
        path: PathBuf,
        size: (u32, u32),
        sample_range: Option<SampleRange>,
    },
    /// ffmpeg discarded the pixels, because no clip uses this frame.
    Discarded,
}

impl LazyFrame {
    pub fn load(&mut self) -> Result<Frame> {
        match self {
            Self::Decoded(frame) => Ok(frame.clone()),
            Self::Discarded => unreachable!("every frame in the selection is decoded"),
            Self::File { path, size, sample_range } => {
                let frame = decode_image(path, *sample_range)?;
                check_size(&frame, *size, || path.display().to_string())?;
                *self = Self::Decoded(frame.clone());
                Ok(frame)
            }
        }
    }
}

/// Assigns `frames` presentation times at a constant `fps`.
pub(crate) fn create_constant_rate_timeline(
    frames: impl Iterator<Item = Result<LazyFrame>> + Send + 'static,
    fps: f64,
) -> Timeline {
    Box::new((1u64..).zip(frames).map(move |(number, frame)| {
        Ok(TimelineEntry {
            number,
            start: (number - 1) as f64 / fps,
            end: number as f64 / fps,
            frame: frame?,
            gaps: Vec::new(),
        })
    }))
}
