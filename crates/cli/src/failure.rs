//! Classification of a video's error, which determines whether its results are kept.

use std::{fmt, io};

use sfmvit::video;

use crate::hints::iter_causes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Frames are missing. The results for the other frames are valid.
    Damaged,
    /// A system error, such as a killed ffmpeg or a full disk. The job can be resumed.
    System,
    /// The input is invalid.
    Input,
}

impl Failure {
    pub fn classify(error: &anyhow::Error) -> Self {
        use video::Error::{Damaged, Encode, FfmpegUnavailable, Interrupted, Output, System};
        match iter_causes(error).find_map(|cause| cause.downcast_ref()) {
            Some(Damaged { .. }) => Self::Damaged,
            Some(
                Interrupted { .. }
                | System { .. }
                | FfmpegUnavailable { .. }
                | Encode { .. }
                | Output(_),
            ) => Self::System,
            Some(_) => Self::Input,
            None if error.is::<io::Error>() => Self::System,
            None => match error.downcast_ref() {
                Some(sfmvit::Error::Write(_)) => Self::System,
                _ => Self::Input,
            },
        }
    }
}

/// Whether the rows of a video with this `result` are kept: it succeeded, or is only damaged.
pub fn has_valid_rows<T>(result: &anyhow::Result<T>) -> bool {
    result.as_ref().err().is_none_or(|error| Failure::classify(error) == Failure::Damaged)
}

/// An error whose message has already been printed.
#[derive(Debug)]
pub struct AlreadyReported;

impl fmt::Display for AlreadyReported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a video failed")
    }
}

impl std::error::Error for AlreadyReported {}
