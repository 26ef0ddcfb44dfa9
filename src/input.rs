//! Clips that the caller provides.

use sfmvit_video::{Frame, Sampling};

use crate::{Error, Result};

/// Checks the frame count and sizes against `sampling`, and resizes the frames.
pub(crate) fn resize_clip(sampling: &Sampling, frames: &[Frame]) -> Result<Vec<Frame>> {
    if frames.len() != sampling.frame_count
        || frames.iter().any(|frame| frame.size() != frames[0].size())
    {
        return Err(Error::ClipShape { expected: sampling.frame_count, found: frames.len() });
    }
    frames.iter().map(|frame| Ok(sampling.scaling.apply(frame)?)).collect()
}
