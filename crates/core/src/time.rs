//! Times in a video.

use std::fmt;
use std::sync::Arc;

const MICROS_PER_SECOND: u64 = 1_000_000;

/// Seconds from a video's start, to the microsecond, so that `902`, `0902` and `902.0` are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The maximum time, in seconds.
    pub const MAX_SECONDS: f64 = 4e9;

    /// The nearest time, or `None` if `seconds` is negative, NaN or above [`Self::MAX_SECONDS`].
    pub fn from_seconds(seconds: f64) -> Option<Self> {
        let is_valid = (0.0..=Self::MAX_SECONDS).contains(&seconds);
        is_valid.then(|| Self((seconds * MICROS_PER_SECOND as f64).round() as u64))
    }

    /// The time in seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / MICROS_PER_SECOND as f64
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.seconds().fmt(f)
    }
}

/// A video and a time in it. Keyframes order by video, then time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyframeId {
    /// The video's id: its file name without the extension.
    pub video: Arc<str>,
    /// The time.
    pub time: Time,
}

impl KeyframeId {
    /// The keyframe at `seconds`, or `None` if that is not a valid [`Time`].
    pub fn new(video: impl Into<Arc<str>>, seconds: f64) -> Option<Self> {
        Some(Self { video: video.into(), time: Time::from_seconds(seconds)? })
    }
}

impl fmt::Display for KeyframeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {} s", self.video, self.time)
    }
}

/// A video's frame times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VideoTiming<'a> {
    /// The start time of each frame in seconds; the first is 0.
    pub frame_times: &'a [f64],
    /// The end time of the last frame in seconds.
    pub duration: f64,
    /// For a frame directory, the number in its first file name.
    pub first_file_number: Option<u64>,
}
