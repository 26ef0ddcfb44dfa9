//! The size, frame rate and length of a video.

use serde::Serialize;

/// The frame rate of a video without timestamps, unless the caller specifies one.
pub(crate) const DEFAULT_FPS: f64 = 25.0;

/// The metadata that is available without decoding the whole video.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Header {
    /// The width of every frame, after rotation and scaling to square pixels.
    pub width: u32,
    /// The height of every frame.
    pub height: u32,
    /// The nominal frame rate. A file's actual frame intervals may vary.
    pub fps: f64,
    /// The estimated duration in seconds, if available. [`Video::scan`](crate::Video::scan)
    /// measures the exact duration.
    pub duration: Option<f64>,
}

/// The length of a video, measured by decoding it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ScanResult {
    /// The number of decoded frames. Serialised as `frames`.
    #[serde(rename = "frames")]
    pub frame_count: u64,
    /// The duration in seconds, from the start of the first frame to the end of the last.
    pub duration: f64,
}
