//! The crate's error type and argument checks.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::moment::Moment;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from reading or writing a video. Each message includes its cause, so none has a
/// `source`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An I/O error occurred while reading a file or directory.
    #[error("cannot read {path}: {reason}. Check the path and its permissions")]
    Read {
        /// The file or directory.
        path: PathBuf,
        /// The operating system's error.
        reason: io::Error,
    },
    /// `ffmpeg` or `ffprobe` did not start.
    #[error(
        "{path} requires the {program} program, which failed to start: {reason}. Install ffmpeg \
         (`sudo apt install ffmpeg`, `brew install ffmpeg` or `winget install ffmpeg`)"
    )]
    FfmpegUnavailable {
        /// The video.
        path: PathBuf,
        /// The program's name.
        program: String,
        /// The operating system's error.
        reason: io::Error,
    },
    /// `ffmpeg` or `ffprobe` was killed or crashed.
    #[error("{program} was interrupted ({status}) while it processed {path}. Run the job again")]
    Interrupted {
        /// The video that was being read or written.
        path: PathBuf,
        /// The program's name.
        program: String,
        /// Its exit status.
        status: ExitStatus,
    },
    /// The system ran out of memory, file descriptors or threads, or denied access.
    #[error("cannot process {path}: {reason}. Check the system's resource limits and permissions")]
    System {
        /// The video.
        path: PathBuf,
        /// The operating system's error.
        reason: String,
    },
    /// Frames are missing. An iterator yields this last, after every decodable item.
    #[error(
        "{path} is damaged or truncated: frames are missing {}. Copy or download it again",
        format_ranges(missing)
    )]
    Damaged {
        /// The file, or the redacted name of a live source.
        path: PathBuf,
        /// The time ranges without frames, in seconds and in ascending order. If the video's
        /// duration is unknown, the last may end at infinity.
        missing: Vec<Range<f64>>,
    },
    /// A directory of videos was opened as one video. [`list_videos`](crate::list_videos) expands
    /// it.
    #[error(
        "{path} is a directory of videos, not one video. Specify a file in it, such as {example}"
    )]
    VideoDirectory {
        /// The directory.
        path: PathBuf,
        /// Its first video.
        example: PathBuf,
    },
    /// A video with time-based annotations stores no frame rate, and `fps` was not specified.
    #[error(
        "{path} stores no frame rate, which is required to map annotation times to frames. Set \
         `fps` to the rate at which it was extracted, or write that rate in the dataset's fps.txt"
    )]
    UnknownFrameRate {
        /// The video.
        path: PathBuf,
    },
    /// Two listed paths refer to the same video.
    #[error("{first} and {second} are the same video. Specify it once")]
    DuplicateVideo {
        /// The earlier path.
        first: PathBuf,
        /// The later path.
        second: PathBuf,
    },
    /// No unique ids can be derived from the paths of two listed videos.
    #[error("{first} and {second} both have the id {id:?}. Rename one")]
    DuplicateId {
        /// The id.
        id: String,
        /// One video.
        first: PathBuf,
        /// The other video.
        second: PathBuf,
    },
    /// The path is an empty file, has no video stream, or is not a media file.
    #[error(
        "{path} is not a video: {reason}. Specify a video file or a directory of numbered frames"
    )]
    NotVideo {
        /// The file.
        path: PathBuf,
        /// The detected content.
        reason: String,
    },
    /// The file is truncated, and no frame can be read.
    #[error("{path} is truncated: {reason}. Copy or download it again")]
    Truncated {
        /// The file.
        path: PathBuf,
        /// How the truncation was detected.
        reason: String,
    },
    /// A video or image could not be decoded.
    #[error("cannot decode {path}: {reason}. Check that it opens in a player, or export it again")]
    Decode {
        /// The file.
        path: PathBuf,
        /// The decoder's error message.
        reason: String,
    },
    /// A live source failed to open, is not a video, or failed during decoding.
    #[error(
        "cannot read {video}: {reason}. Check that it is running and sends video in a streamable \
         format, such as Matroska or MPEG-TS"
    )]
    Live {
        /// The source's redacted name.
        video: String,
        /// ffmpeg's error message.
        reason: String,
    },
    /// No frame arrived before the timeout.
    #[error("{video} timed out: no frame arrived for {seconds} s. Check the source and connection")]
    Stalled {
        /// The source's redacted name.
        video: String,
        /// The timeout in seconds.
        seconds: f64,
    },
    /// A live source was stopped while it was being opened.
    #[error("{video} was stopped before its first frame")]
    Stopped {
        /// The source's redacted name.
        video: String,
    },
    /// ffmpeg could not write a video.
    #[error("cannot write {path}: {reason}. Check the free space, and that ffmpeg has libx264")]
    Encode {
        /// The output.
        path: PathBuf,
        /// ffmpeg's error message.
        reason: String,
    },
    /// An output file could not be created or moved to its destination.
    #[error(transparent)]
    Output(#[from] sfmvit_files::WriteError),
    /// A directory contains no frames.
    #[error(
        "{directory} contains no numbered PNG or JPEG files. Specify a video file, or a directory \
         of frames named like 000001.jpg"
    )]
    NoFrames {
        /// The directory.
        directory: PathBuf,
    },
    /// The file numbers in a frame directory are not consecutive.
    #[error(
        "{directory} has a gap: frame {missing} is missing after {after}. Restore it, or number \
         the frames without gaps"
    )]
    FrameNumberGap {
        /// The directory.
        directory: PathBuf,
        /// The first missing number.
        missing: u64,
        /// The name of the file before the gap.
        after: String,
    },
    /// Two files in a frame directory have the same number, or belong to different sequences.
    #[error(
        "{directory} contains both {first} and {second}, which are not frames of one sequence. \
         Keep one sequence in each directory"
    )]
    MixedFrames {
        /// The directory.
        directory: PathBuf,
        /// One file's name.
        first: String,
        /// The other file's name.
        second: String,
    },
    /// A frame differs in size from the video's first.
    #[error(
        "{frame} is {} x {}, but the first frame is {} x {}. Resize all frames to one size",
        actual.0, actual.1, expected.0, expected.1
    )]
    FrameSizeMismatch {
        /// The frame's file, or its video and number.
        frame: String,
        /// Its width and height.
        actual: (u32, u32),
        /// The first frame's width and height.
        expected: (u32, u32),
    },
    /// A listed keyframe lies outside the video.
    #[error(
        "{video} has no keyframe at {moment}: it spans 0 s (frame 1) to {duration:.3} s. Check \
         that the times belong to this video, and whether they are seconds or frame numbers"
    )]
    KeyframeOutOfRange {
        /// The video's path, or its id if it is in memory.
        video: String,
        /// The keyframe's 0-based index in the list.
        index: usize,
        /// The keyframe.
        moment: Moment,
        /// The video's duration in seconds.
        duration: f64,
    },
    /// An argument is outside its range.
    #[error("{name} must be {expected}, got {value}")]
    InvalidArgument {
        /// The argument.
        name: String,
        /// Its value.
        value: String,
        /// The valid values.
        expected: String,
    },
}

impl Error {
    /// Whether the video itself is missing, damaged or undecodable, so that a job may skip it.
    ///
    /// It is false for system failures, such as a killed or missing ffmpeg, exhausted memory or
    /// file descriptors and denied access, and for invalid arguments, output errors and live source
    /// errors.
    pub fn is_invalid_video(&self) -> bool {
        use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
        match self {
            Self::Read { reason, .. } => {
                matches!(reason.kind(), NotFound | NotADirectory | IsADirectory)
            }
            Self::NotVideo { .. }
            | Self::VideoDirectory { .. }
            | Self::Damaged { .. }
            | Self::Truncated { .. }
            | Self::Decode { .. }
            | Self::NoFrames { .. }
            | Self::FrameNumberGap { .. }
            | Self::MixedFrames { .. }
            | Self::FrameSizeMismatch { .. } => true,
            _ => false,
        }
    }

    pub(crate) fn system(path: &Path, reason: impl ToString) -> Self {
        Self::System { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn read(path: &Path) -> impl Fn(io::Error) -> Self {
        |reason| Self::Read { path: path.into(), reason }
    }

    pub(crate) fn decode(path: &Path, reason: impl ToString) -> Self {
        Self::Decode { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn not_video(path: &Path, reason: &str) -> Self {
        Self::NotVideo { path: path.into(), reason: reason.into() }
    }
}

/// Formats the longest of `ranges` in time order, with the total count if some are omitted.
fn format_ranges(ranges: &[Range<f64>]) -> String {
    const MAX_LISTED: usize = 5;
    let mut listed = ranges.to_vec();
    listed.sort_by(|a, b| (b.end - b.start).total_cmp(&(a.end - a.start)));
    listed.truncate(MAX_LISTED);
    listed.sort_by(|a, b| a.start.total_cmp(&b.start));
    let format_range = |&Range { start, end }: &Range<f64>| match end {
        f64::INFINITY => format!("from {start:.2} s to the end"),
        _ => format!("from {start:.2} to {end:.2} s"),
    };
    let mut parts: Vec<_> = listed.iter().map(format_range).collect();
    if ranges.len() > MAX_LISTED {
        parts.push(format!("and in other ranges ({} in total)", ranges.len()));
    }
    parts.join(", ")
}

/// Returns an error if `value` is outside `range` or is NaN.
pub(crate) fn check_range<T: PartialOrd + std::fmt::Display>(
    name: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::InvalidArgument {
        name: name.into(),
        value: value.to_string(),
        expected: format!("in {}..={}", range.start(), range.end()),
    })
}

/// Returns an error if `fps` is not a supported frame rate.
pub(crate) fn check_fps(name: &str, fps: f64) -> Result<()> {
    check_range(name, fps, 0.001..=10_000.0)
}

/// Returns an error for a negative or non-finite time, and for frame number 0.
pub(crate) fn check_moment(moment: Moment, video_name: &str) -> Result<()> {
    match moment {
        Moment::Seconds(time) if time >= 0.0 && time.is_finite() => Ok(()),
        Moment::Frame(1..) => Ok(()),
        _ => Err(Error::InvalidArgument {
            name: format!("a keyframe of {video_name}"),
            value: moment.to_string(),
            expected: "a finite time >= 0 s or a frame number >= 1".into(),
        }),
    }
}
