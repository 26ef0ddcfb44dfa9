//! The keyframes of one video in a box file, identified by timestamp or by frame number.

use crate::{BoundingBox, VideoTiming};

/// The person boxes of one keyframe.
#[derive(Clone, Debug, PartialEq)]
pub struct BoxKeyframe {
    /// The keyframe's time.
    pub seconds: f64,
    /// The 1-based frame number, if the file has one.
    pub frame: Option<u64>,
    /// The distinct boxes, in file order; possibly none.
    pub boxes: Vec<BoundingBox>,
}

/// One video's keyframes, in order.
#[derive(Clone, Debug, PartialEq)]
pub enum VideoBoxes {
    /// The file has timestamps.
    Timed(Vec<BoxKeyframe>),
    /// The file has only frame numbers; see [`NumberedBoxes::resolve`].
    Numbered(NumberedBoxes),
}

impl VideoBoxes {
    /// The keyframes, if the file has timestamps.
    pub fn as_timed(&self) -> Option<&[BoxKeyframe]> {
        if let Self::Timed(keyframes) = self { Some(keyframes) } else { None }
    }

    /// The keyframes' times, or for numbered frames their approximate times at `fps`.
    pub fn estimate_times(&self, fps: f64) -> Vec<f64> {
        match self {
            Self::Timed(keyframes) => keyframes.iter().map(|keyframe| keyframe.seconds).collect(),
            Self::Numbered(numbered) => {
                numbered.frames.iter().map(|(number, _)| *number as f64 / fps).collect()
            }
        }
    }

    /// The number of keyframes; at least one.
    pub fn keyframe_count(&self) -> usize {
        match self {
            Self::Timed(keyframes) => keyframes.len(),
            Self::Numbered(numbered) => numbered.frames.len(),
        }
    }
}

/// A frame number outside the video's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the box file names frame {number}, but the video's {frame_count} frames are numbered from \
     {first_number}"
)]
pub struct FrameOutOfRange {
    /// The frame number in the box file.
    pub number: u64,
    /// The number of the video's first frame in the box file's numbering.
    pub first_number: u64,
    /// The video's frame count.
    pub frame_count: usize,
}

/// How a file numbers frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Numbering {
    /// A time column. Numbers are 1-based, and frame n has its end time n / fps, as in Chaotic
    /// World and [`TimeUnit::Frames`](crate::TimeUnit::Frames).
    TimeColumn,
    /// YOLO label file names. Numbers match a frame directory's file numbers, or count a video
    /// file's frames from `first_video_frame`. A frame has its start time.
    LabelNames { first_video_frame: u64 },
}

/// One video's boxes by frame number.
#[derive(Clone, Debug, PartialEq)]
pub struct NumberedBoxes {
    pub(super) numbering: Numbering,
    /// Sorted by frame number.
    pub(super) frames: Vec<(u64, Vec<BoundingBox>)>,
}

impl NumberedBoxes {
    /// Converts the frame numbers to keyframes, with the timestamps of `video`.
    pub fn resolve(&self, video: &VideoTiming) -> Result<Vec<BoxKeyframe>, FrameOutOfRange> {
        let first_number = match self.numbering {
            Numbering::TimeColumn => 1,
            Numbering::LabelNames { .. } if matches!(self.frames.first(), Some((0, _))) => 0,
            Numbering::LabelNames { first_video_frame } => {
                video.first_file_number.unwrap_or(first_video_frame)
            }
        };
        let frame_count = video.frame_times.len();
        let mut keyframes = Vec::with_capacity(self.frames.len());
        for &(number, ref boxes) in &self.frames {
            let index =
                number.checked_sub(first_number).filter(|&index| index < frame_count as u64);
            let index = index.ok_or(FrameOutOfRange { number, first_number, frame_count })?;
            let time_index = index as usize + usize::from(self.numbering == Numbering::TimeColumn);
            let seconds = video.frame_times.get(time_index).copied().unwrap_or(video.duration);
            keyframes.push(BoxKeyframe { seconds, frame: Some(index + 1), boxes: boxes.clone() });
        }
        Ok(keyframes)
    }
}
