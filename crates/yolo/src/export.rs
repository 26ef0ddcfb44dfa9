//! Exporting an action dataset's keyframes and person boxes in the YOLO training format.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use rayon::prelude::*;
use sfmvit_annotations::{Dataset, Split, YoloLabels};
use sfmvit_files::AtomicFile;
use sfmvit_video::{Frame, Indexed, Moment, Sampling, Scaling, Video};

use crate::{Error, Result};

/// The maximum number of full-size frames in memory.
const BATCH_SIZE: usize = 16;
const JPEG_QUALITY: u8 = 95;

/// Exports a dataset in the YOLO training format.
///
/// ```no_run
/// use std::ops::ControlFlow;
///
/// let dataset = sfmvit_annotations::Dataset::open("chaotic-world")?;
/// sfmvit_yolo::Exporter::default().write(&dataset, "people", |written_count, total_count| {
///     eprintln!("{written_count} of {total_count} images");
///     ControlFlow::Continue(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exporter {
    /// Seconds to subtract from the annotations' times. It does not apply to frame numbers.
    pub time_offset: f64,
    /// The frame rate of videos that store none, such as frame directories. Default: the dataset's.
    pub fps: Option<f64>,
    /// Whether to skip videos that are missing or cannot be opened. By default they are an error.
    pub skip_unreadable: bool,
}

/// The totals of an export over all splits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExportSummary {
    /// The number of images, each with a label file.
    pub image_count: usize,
    /// The number of person boxes.
    pub box_count: usize,
    /// The ids of the skipped videos.
    pub skipped_videos: Vec<String>,
}

/// The frames to export from one video of a split.
struct VideoPlan {
    split_name: &'static str,
    video: Indexed,
    /// Each frame's number and labels, sorted by number.
    frames: Vec<(u64, YoloLabels)>,
}

impl Exporter {
    /// Creates `output_directory` atomically, with `images/<split>`, `labels/<split>` and
    /// `data.yaml`. It must not exist. Datasets of CVAT and Label Studio are rejected.
    ///
    /// `progress` is called with the written and total image counts, and cancels the export by
    /// returning [`ControlFlow::Break`].
    pub fn write(
        &self,
        dataset: &Dataset,
        output_directory: impl AsRef<Path>,
        mut progress: impl FnMut(usize, usize) -> ControlFlow<()>,
    ) -> Result<ExportSummary> {
        let output_directory = output_directory.as_ref();
        if !self.time_offset.is_finite() {
            let (name, value) = ("the time offset", self.time_offset);
            return Err(Error::InvalidSetting {
                name,
                value,
                expected: "a finite number of seconds",
            });
        }
        dataset.check_for_yolo_export()?;
        check_absent(output_directory)?;
        let to_error = to_write_error(output_directory);
        let target = path::absolute(output_directory).map_err(&to_error)?;
        let parent = target.parent().unwrap_or(&target);
        fs::create_dir_all(parent).map_err(&to_error)?;
        let staging_directory = tempfile::Builder::new()
            .prefix(".sfmvit-")
            .suffix(".part")
            .tempdir_in(parent)
            .map_err(&to_error)?;

        // All keyframes are located before any is decoded, so that an invalid time fails early.
        let (mut summary, mut plans) = (ExportSummary::default(), Vec::new());
        for split in &dataset.splits {
            plans.extend(self.plan_split(dataset, split, &mut summary.skipped_videos)?);
        }
        let total_count = plans.iter().map(|plan| plan.frames.len()).sum();
        for plan in &plans {
            for batch in plan.frames.chunks(BATCH_SIZE) {
                plan.write_batch(batch, staging_directory.path())?;
                summary.image_count += batch.len();
                summary.box_count +=
                    batch.iter().map(|(_, labels)| labels.boxes.len()).sum::<usize>();
                if progress(summary.image_count, total_count).is_break() {
                    return Err(Error::Canceled);
                }
            }
        }
        let data_yaml = format_data_yaml(dataset);
        write_file(&staging_directory.path().join("data.yaml"), data_yaml.as_bytes())?;
        check_absent(output_directory)?;
        fs::rename(staging_directory.path(), &target).map_err(&to_error)?;
        let _renamed_path: PathBuf = staging_directory.keep();
        Ok(summary)
    }

    fn plan_split(
        &self,
        dataset: &Dataset,
        split: &Split,
        skipped_videos: &mut Vec<String>,
    ) -> Result<Vec<VideoPlan>> {
        let fps = self.fps.or(dataset.fps());
        let fps = fps.or((!split.annotations.needs_frame_rate()).then_some(Video::DEFAULT_FPS));
        let mut plans = Vec::new();
        for keyframes in
            split.to_yolo_labels().chunk_by(|a, b| a.keyframe.video == b.keyframe.video)
        {
            let video_id = &*keyframes[0].keyframe.video;
            let Some(path) = dataset.video_path(video_id) else {
                if self.skip_unreadable || video_id == Dataset::UNPUBLISHED_VIDEO {
                    push_unique(skipped_videos, video_id);
                    continue;
                }
                let root = dataset.root.clone();
                return Err(Error::MissingVideo { root, video_id: video_id.into() });
            };
            let video = match Indexed::open_annotated(path, fps) {
                Err(error) if self.skip_unreadable && error.is_invalid_video() => {
                    push_unique(skipped_videos, video_id);
                    continue;
                }
                result => result?,
            };
            // Keyframes that map to the same frame have the same people, so the first is used.
            let mut frames = BTreeMap::new();
            for labels in keyframes {
                let frame_number = self.find_frame_number(labels, &video, path)?;
                frames.entry(frame_number).or_insert_with(|| labels.clone());
            }
            let frames = frames.into_iter().collect();
            plans.push(VideoPlan { split_name: split.name, video, frames });
        }
        if plans.is_empty() {
            return Err(Error::EmptySplit(split.annotations.path.clone()));
        }
        Ok(plans)
    }

    /// Returns the number of the frame that is displayed at the keyframe of `labels`.
    fn find_frame_number(&self, labels: &YoloLabels, video: &Indexed, path: &Path) -> Result<u64> {
        let seconds = labels.keyframe.time.seconds();
        let position =
            labels.frame.map_or(Moment::Seconds(seconds - self.time_offset), Moment::Frame);
        let frame_numbers =
            video.numbers(position, &Sampling { frame_count: 1, ..Sampling::default() });
        frame_numbers.map(|numbers| numbers[0]).map_err(|_| Error::KeyframeOutOfRange {
            path: path.to_owned(),
            duration: video.duration(),
            seconds,
        })
    }
}

impl VideoPlan {
    /// Decodes the frames of `batch`, and writes their image and label files under `root`.
    fn write_batch(&self, batch: &[(u64, YoloLabels)], root: &Path) -> Result<()> {
        let (width, height) = self.video.size();
        // For a frame directory, output names use the numbers in its file names.
        let first_number = self.video.first_frame_number().unwrap_or(1);
        let frame_numbers: Vec<_> = batch.iter().map(|(number, _)| *number).collect();
        let frames = self.video.read(&frame_numbers, Scaling::Stretch { width, height })?;
        batch.par_iter().zip(&frames).try_for_each(|((number, labels), frame)| {
            let name =
                Path::new(self.split_name).join(labels.to_file_name(number - 1 + first_number));
            let image_path = root.join("images").join(name.with_extension("jpg"));
            write_file(&image_path, &encode_jpeg(frame).map_err(to_write_error(&image_path))?)?;
            write_file(&root.join("labels").join(name), labels.to_text().as_bytes())
        })
    }
}

/// Omits the `path` key, so that trainers resolve paths relative to the file and the directory can
/// be moved.
fn format_data_yaml(dataset: &Dataset) -> String {
    let get_directory = |name| dataset.split(name).map(|split| format!("images/{}", split.name));
    let val = get_directory("val")
        .or_else(|| get_directory("test"))
        .unwrap_or("images/train # No held-out split, so validation scores are optimistic.".into());
    let mut yaml = String::new();
    for (key, directory) in
        [("train", get_directory("train")), ("val", Some(val)), ("test", get_directory("test"))]
    {
        if let Some(directory) = directory {
            yaml += &format!("{key}: {directory}\n");
        }
    }
    yaml + "nc: 1\nnames:\n  0: person\n"
}

fn encode_jpeg(frame: &Frame) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)
        .encode(frame.pixels(), frame.width(), frame.height(), ExtendedColorType::Rgb8)
        .map_err(io::Error::other)?;
    Ok(bytes)
}

fn push_unique(video_ids: &mut Vec<String>, video_id: &str) {
    if !video_ids.iter().any(|id| id == video_id) {
        video_ids.push(video_id.into());
    }
}

/// Writes `content` to `path`, after creating its parent directories.
fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).map_err(to_write_error(path))?;
    Ok(AtomicFile::write(path, content)?)
}

fn check_absent(path: &Path) -> Result<()> {
    fs::symlink_metadata(path).map_or(Ok(()), |_| Err(Error::OutputExists(path.to_owned())))
}

fn to_write_error(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| sfmvit_files::WriteError::new(path, cause).into()
}
