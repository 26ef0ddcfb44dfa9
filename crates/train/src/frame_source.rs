//! The interface between the training loop and stored frames.

use std::path::PathBuf;

use fastrand::Rng;
use sfmvit_models::views::Crop;
use sfmvit_video::{Frame, Sampling};

use crate::error::Result;
use crate::sample::Target;

/// The specification of one network input.
#[derive(Clone, Debug, Default)]
pub(crate) struct View {
    pub video_index: usize,
    /// 1-based.
    pub frame_numbers: Vec<u64>,
    pub crop: Option<Crop>,
    pub flip: bool,
    /// Whether later views are likely to need other frames of the same video.
    pub read_ahead: bool,
    /// The target and the generator for the user's transforms, if they apply.
    pub transform_input: Option<(Target, Rng)>,
}

/// What identifies the content of frames, for the feature cache and for resuming.
pub(crate) enum FrameIdentity<'a> {
    /// The files that contain them.
    Files(Vec<PathBuf>),
    /// A digest of their pixels.
    Digest(&'a str),
}

/// The videos of all splits, by index. A user's sample counts as a video of exactly one clip.
pub(crate) trait FrameSource: Sync {
    /// Names a video in an error message.
    fn describe_video(&self, video_index: usize) -> String;

    fn get_frame_count(&self, video_index: usize) -> u64;

    /// Returns the frame size after the model's scaling.
    fn get_scaled_size(&self, video_index: usize) -> (u32, u32);

    /// Returns the frame numbers of the clip centred on `seconds`.
    fn get_frame_numbers(
        &self,
        video_index: usize,
        seconds: f64,
        sampling: &Sampling,
    ) -> Result<Vec<u64>>;

    fn identify_frames(&self, video_index: usize, frame_numbers: &[u64]) -> FrameIdentity<'_>;

    /// Reads the frames of `view`, neither cropped nor flipped, and not necessarily scaled.
    fn read_frames(&self, view: &View) -> Result<Vec<Frame>>;
}
