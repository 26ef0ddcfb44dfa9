//! Positions in a video, by time or by frame number.

use std::fmt;

use crate::time::is_before;

/// A position in a video.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    /// Seconds from the first frame.
    Seconds(f64),
    /// A 1-based frame number, independent of the numbers in a frame directory's file names.
    Frame(u64),
}

impl Moment {
    /// Returns whether it precedes the end of a video of `duration` seconds and `frame_count`
    /// frames.
    pub(crate) fn is_within(self, duration: f64, frame_count: u64) -> bool {
        match self {
            Self::Seconds(time) => is_before(time, duration),
            Self::Frame(number) => number <= frame_count,
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seconds(seconds) => write!(f, "{seconds} s"),
            Self::Frame(number) => write!(f, "frame {number}"),
        }
    }
}
