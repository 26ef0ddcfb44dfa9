//! Random access to a video's frames.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sfmvit_core::VideoTiming;

use crate::error::{Error, Result, check_moment, check_range};
use crate::ffmpeg::{FileIndex, GapDetector};
use crate::frame::Frame;
use crate::moment::Moment;
use crate::sampling::{Sampling, Scaling};
use crate::time::find_frame_index;
use crate::timeline::LazyFrame;
use crate::tone::SampleRange;
use crate::video::{Source, Video};

/// Thread-safe random access to the clips of a video file or frame directory.
///
/// It returns the same pixels as [`Clips`](crate::Clips), and holds no file descriptor or child
/// process between reads.
///
/// ```
/// use sfmvit_video::{Indexed, Moment, Sampling};
///
/// # let directory = tempfile::tempdir()?;
/// # for number in 1..=75 {
/// #     image::RgbImage::new(8, 8).save(directory.path().join(format!("{number}.png")))?;
/// # }
/// let video = Indexed::open(&directory, 25.0)?;
/// let sampling = Sampling { frame_count: 4, ..Sampling::default() };
/// let numbers = video.numbers(Moment::Seconds(2.0), &sampling)?;
/// assert_eq!(numbers, [47, 49, 51, 53]);
/// assert_eq!(video.read(&numbers, sampling.scaling)?[0].size(), (224, 224));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Indexed {
    name: String,
    size: (u32, u32),
    has_timestamps: bool,
    first_frame_number: Option<u64>,
    /// The start time of each frame, followed by the end time of the last.
    boundaries: Vec<f64>,
    storage: Arc<Storage>,
}

enum Storage {
    /// The index and the file's original frame boundaries, including clock jumps.
    File(Box<FileIndex>, Vec<f64>),
    Directory(Vec<PathBuf>, Option<SampleRange>),
}

impl Indexed {
    /// Indexes every frame's time. `fps` applies to a video without
    /// [timestamps](Self::has_timestamps). Returns [`Error::Damaged`] if frames are missing.
    pub fn open(path: impl AsRef<Path>, fps: f64) -> Result<Self> {
        let video = Video::open_with_fps(path, fps)?;
        let (name, header) = (video.name(), video.header());
        let (has_timestamps, first_frame_number) =
            (video.has_timestamps(), video.first_frame_number());
        let (storage, boundaries) = match video.source {
            Source::File(file) => {
                let (file_index, boundaries) = FileIndex::new(*file)?;
                (Storage::File(Box::new(file_index), boundaries.clone()), boundaries)
            }
            Source::Directory { files, sample_range, .. } => {
                let boundaries = (0..=files.len()).map(|i| i as f64 / header.fps).collect();
                (Storage::Directory(files, sample_range), boundaries)
            }
            Source::Memory(_) | Source::Live(_) => unreachable!("a path is a file or a directory"),
        };
        let size = (header.width, header.height);
        Ok(Self {
            name,
            size,
            has_timestamps,
            first_frame_number,
            boundaries,
            storage: Arc::new(storage),
        })
    }

    /// Like [`open`](Self::open), for a video with time-based annotations. An incorrect frame rate
    /// would map them to other frames, so a video without timestamps returns
    /// [`Error::UnknownFrameRate`] if `fps` is `None`.
    pub fn open_annotated(path: impl AsRef<Path>, fps: Option<f64>) -> Result<Self> {
        let video = Self::open(&path, fps.unwrap_or(Video::DEFAULT_FPS))?;
        if fps.is_none() && !video.has_timestamps {
            return Err(Error::UnknownFrameRate { path: path.as_ref().into() });
        }
        Ok(video)
    }

    /// Returns a view with each clock jump shortened to one frame, for sampling clips uniformly.
    #[must_use]
    pub fn without_clock_jumps(&self) -> Self {
        let boundaries = match &*self.storage {
            Storage::File(file_index, boundaries) => {
                GapDetector::remove_clock_jumps(boundaries, file_index.file.header.fps)
            }
            Storage::Directory(..) => self.boundaries.clone(),
        };
        Self { name: self.name.clone(), boundaries, storage: self.storage.clone(), ..*self }
    }

    /// Returns the timing that converts an annotation file's frame numbers to times.
    pub fn get_timing(&self) -> VideoTiming<'_> {
        VideoTiming {
            frame_times: &self.boundaries[..self.boundaries.len() - 1],
            duration: self.duration(),
            first_file_number: self.first_frame_number,
        }
    }

    /// See [`Video::has_timestamps`].
    pub fn has_timestamps(&self) -> bool {
        self.has_timestamps
    }

    /// See [`Video::first_frame_number`].
    pub fn first_frame_number(&self) -> Option<u64> {
        self.first_frame_number
    }

    /// The number of frames; at least one.
    pub fn frame_count(&self) -> u64 {
        self.boundaries.len() as u64 - 1
    }

    /// The duration in seconds, from the start of the first frame to the end of the last.
    pub fn duration(&self) -> f64 {
        self.boundaries[self.boundaries.len() - 1]
    }

    /// The width and height of every frame: upright, in square pixels.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// Returns the 1-based frame numbers of the clip centred on `moment`.
    pub fn numbers(&self, moment: Moment, sampling: &Sampling) -> Result<Vec<u64>> {
        sampling.validate()?;
        check_moment(moment, &self.name)?;
        let duration = self.duration();
        if !moment.is_within(duration, self.frame_count()) {
            let video = self.name.clone();
            return Err(Error::KeyframeOutOfRange { video, index: 0, moment, duration });
        }
        let time = match moment {
            Moment::Seconds(time) => time,
            Moment::Frame(number) => self.boundaries[number as usize - 1],
        };
        let end_times = &self.boundaries[1..];
        let times = (0..sampling.frame_count).map(|index| time + sampling.get_frame_offset(index));
        Ok(times.map(|time| find_frame_index(end_times, time, |&end| end) as u64 + 1).collect())
    }

    /// Reads the frames with the 1-based `numbers`, in that order. A repeated frame is decoded and
    /// resized once.
    pub fn read(&self, numbers: &[u64], scaling: Scaling) -> Result<Vec<Frame>> {
        let name = format!("a frame number of {}", self.name);
        numbers
            .iter()
            .try_for_each(|&number| check_range(&name, number, 1..=self.frame_count()))?;
        let indices = self.to_sorted_indices(numbers);
        let frames = match &*self.storage {
            Storage::File(file_index, boundaries) => {
                file_index.read_frames(&indices, boundaries, scaling)?
            }
            &Storage::Directory(ref files, sample_range) => {
                let read_frame = |&index: &usize| {
                    let path = files[index].clone();
                    scaling.apply(&LazyFrame::File { path, size: self.size, sample_range }.load()?)
                };
                indices.iter().map(read_frame).collect::<Result<_>>()?
            }
        };
        let find_result_index =
            |number: u64| indices.partition_point(|&other| (other as u64) < number - 1);
        Ok(numbers.iter().map(|&number| frames[find_result_index(number)].clone()).collect())
    }

    /// Lists the files that contain the frames with `numbers`, deduplicated and in frame order.
    /// Out-of-range numbers are ignored.
    pub fn list_files(&self, numbers: &[u64]) -> Vec<PathBuf> {
        let indices = self.to_sorted_indices(numbers).into_iter();
        match &*self.storage {
            Storage::File(file_index, _) => {
                indices.take(1).map(|_| file_index.file.path.clone()).collect()
            }
            Storage::Directory(files, _) => indices.map(|index| files[index].clone()).collect(),
        }
    }

    /// Converts the valid `numbers` to sorted, deduplicated 0-based indices.
    fn to_sorted_indices(&self, numbers: &[u64]) -> Vec<usize> {
        let valid_numbers =
            numbers.iter().filter(|number| (1..=self.frame_count()).contains(number));
        let mut indices: Vec<_> = valid_numbers.map(|&number| number as usize - 1).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

impl fmt::Debug for Indexed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indexed")
            .field("name", &self.name)
            .field("frame_count", &self.frame_count())
            .finish_non_exhaustive()
    }
}
