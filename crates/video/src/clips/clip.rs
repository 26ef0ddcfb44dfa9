//! The item type of the clip iterator.

use crate::frame::Frame;

/// The frames around one keyframe.
#[derive(Debug, Clone, PartialEq)]
pub struct Clip {
    /// The keyframe's time in seconds: the requested time or, for a frame number, that frame's
    /// start.
    pub time: f64,
    /// The keyframe's 0-based index in [`Keyframes::At`](crate::Keyframes::At), or its multiple of
    /// the interval in [`Keyframes::Every`](crate::Keyframes::Every).
    pub index: usize,
    /// The number of clips of a real-time source that were dropped since the previous clip.
    pub skipped: usize,
    /// The keyframe at full resolution, from
    /// [`Clips::with_keyframes`](crate::Clips::with_keyframes) or if `frames` is empty.
    pub keyframe: Option<Frame>,
    /// The resized frames. Overlapping clips share their pixel buffers.
    pub frames: Vec<Frame>,
}
