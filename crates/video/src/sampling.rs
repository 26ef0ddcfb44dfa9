//! Temporal sampling and spatial scaling of clips.

use serde::{Deserialize, Serialize};

use crate::error::{Result, check_fps, check_range};
use crate::frame::Frame;

/// The temporal sampling and frame size of a clip.
///
/// A clip at time `t` contains the frames displayed at `t + (i - frame_count / 2) * stride / fps`
/// for `i` in `0..frame_count`, with `frame_count / 2` rounded down. The default is SFMViT's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    /// The number of frames in a clip, at most 1,024. With 0, a clip contains only its keyframe.
    /// Serialised as `frames`.
    #[serde(rename = "frames")]
    pub frame_count: usize,
    /// The temporal stride, in frames at `fps`.
    pub stride: usize,
    /// The frame rate that the model was trained on, independent of the video's. Serialised as
    /// `rate`.
    #[serde(rename = "rate")]
    pub fps: f64,
    /// How each frame is resized.
    pub scaling: Scaling,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            frame_count: 32,
            stride: 2,
            fps: 25.0,
            scaling: Scaling::Stretch { width: 224, height: 224 },
        }
    }
}

impl Sampling {
    /// Returns an error if a field is out of range. [`Clips::new`](crate::Clips::new) calls it.
    pub fn validate(&self) -> Result<()> {
        check_range("`frame_count` (key `frames`)", self.frame_count, 0..=1024)?;
        check_range("`stride`", self.stride, 1..=1024)?;
        check_fps("`fps` (key `rate`)", self.fps)?;
        let sides = match self.scaling {
            Scaling::Stretch { width, height } => [("`width`", width), ("`height`", height)],
            Scaling::ShortSide { size, max_long_side } => [
                ("`size`", size),
                ("`max_long_side` (key `max_long`)", max_long_side.unwrap_or(size)),
            ],
        };
        for (name, side) in sides {
            check_range(&format!("the scaling's {name}"), side, 1..=Frame::MAX_SIDE)?;
        }
        Ok(())
    }

    /// Returns the offset in seconds from the keyframe to the clip's frame at `index`.
    pub fn get_frame_offset(&self, index: usize) -> f64 {
        (index as f64 - (self.frame_count / 2) as f64) * self.stride as f64 / self.fps
    }
}

/// How a frame is resized to a network's input size, without cropping.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Scaling {
    /// Resizes to a fixed size, ignoring the aspect ratio.
    Stretch {
        /// The width in pixels.
        width: u32,
        /// The height in pixels.
        height: u32,
    },
    /// Preserves the aspect ratio. The long side is rounded down, as in torchvision.
    ShortSide {
        /// The short side in pixels.
        size: u32,
        /// The maximum long side in pixels. If it applies, the short side shrinks proportionally.
        /// Serialised as `max_long`.
        #[serde(rename = "max_long", default, skip_serializing_if = "Option::is_none")]
        max_long_side: Option<u32>,
    },
}

impl Scaling {
    /// Returns the output width and height for an input of `width` x `height`.
    pub fn get_output_size(&self, width: u32, height: u32) -> (u32, u32) {
        match *self {
            Self::Stretch { width, height } => (width, height),
            Self::ShortSide { size, max_long_side } => {
                let short = f64::from(width.min(height));
                let long = f64::from(width.max(height));
                let scaled_long = f64::from(size) * long / short;
                let (short, long) = match max_long_side {
                    Some(limit) if scaled_long > f64::from(limit) => {
                        let short = (f64::from(limit) * short / long).round_ties_even();
                        (short.max(1.0) as u32, limit)
                    }
                    _ => (size, scaled_long as u32),
                };
                if width < height { (short, long) } else { (long, short) }
            }
        }
    }

    /// Resizes one frame.
    pub fn apply(&self, frame: &Frame) -> Result<Frame> {
        let (width, height) = self.get_output_size(frame.width(), frame.height());
        frame.resize(width, height)
    }
}
