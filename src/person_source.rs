//! The first two stages: scheduling keyframes, and detecting the people on them.

use std::ops::Deref;

use sfmvit_annotations::{BoxFile, BoxKeyframe, VideoBoxes};
use sfmvit_core::{PersonDetection, VideoTiming};
use sfmvit_inference::{PersonDetector, PersonSource, detect_people_checked, estimate_interval};
use sfmvit_video::{Clip, ClipOptions, Clips, Frame, Indexed, Keyframes, Moment, Sampling, Video};

use crate::{Error, Result};

/// The latest time in seconds of a numbered box in a video of unknown length, which bounds memory.
const MAX_UNKNOWN_DURATION: f64 = 86_400.0;

/// The people on one keyframe.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameDetections {
    /// The keyframe's time in seconds.
    pub time: f64,
    /// The detections; possibly none.
    pub people: Vec<PersonDetection>,
}

/// The usual seconds between the keyframes that a box file lists for `video`.
pub(crate) fn get_interval(source: &PersonSource, video: &Video) -> Option<f64> {
    let PersonSource::Boxes(file) = source else { return None };
    estimate_interval(&file.video(video.id())?.estimate_times(video.header().fps))
}

/// As [`PersonDetector::describe_settings`], for one video.
pub(crate) fn describe_settings(source: &PersonSource, video_id: &str) -> String {
    match source {
        PersonSource::Detector(detector) => detector.describe_settings(),
        PersonSource::Boxes(file) => format!("{:?}", file.video(video_id)),
    }
}

/// Each keyframe's frames and people.
pub(crate) fn read_clips(
    source: &PersonSource,
    video: Video,
    schedule: Schedule,
) -> Result<DetectedClips> {
    let Schedule { sampling, interval, skip, batch_size } = schedule;
    match source {
        PersonSource::Detector(detector) => {
            let options = ClipOptions { full_keyframes: true, skip };
            let clips = Clips::with_options(video, sampling, Keyframes::Every(interval), options)?;
            Ok(Box::new(detect_in_batches(detector.clone(), clips, batch_size)))
        }
        PersonSource::Boxes(file) => {
            let keyframes = list_keyframes(file, &video)?;
            let get_moment = |keyframe: &BoxKeyframe| {
                keyframe.frame.map_or(Moment::Seconds(keyframe.seconds), Moment::Frame)
            };
            let moments = Keyframes::At(keyframes.iter().map(get_moment).collect());
            let options = ClipOptions { full_keyframes: false, skip };
            Ok(Box::new(Clips::with_options(video, sampling, moments, options)?.map(move |clip| {
                let Clip { index, frames, .. } = clip?;
                let people =
                    keyframes[index].boxes.iter().copied().map(PersonDetection::from).collect();
                Ok((frames, FrameDetections { time: keyframes[index].seconds, people }))
            })))
        }
    }
}

/// Which clips to read.
pub(crate) struct Schedule {
    pub sampling: Sampling,
    /// Seconds between keyframes, unless a box file lists them.
    pub interval: f64,
    /// Keyframes to skip at the start.
    pub skip: usize,
    /// Keyframes that a person detector is given at once.
    pub batch_size: usize,
}

pub(crate) type DetectedClips =
    Box<dyn Iterator<Item = Result<(Vec<Frame>, FrameDetections)>> + Send>;

pub(crate) fn detect_in_batches(
    detector: impl Deref<Target: PersonDetector>,
    mut clips: Clips,
    batch_size: usize,
) -> impl Iterator<Item = Result<(Vec<Frame>, FrameDetections)>> {
    let mut detect_batch = move || {
        let (mut batch, mut final_error) = (Vec::new(), None);
        for clip in clips.by_ref().take(batch_size) {
            match clip {
                Ok(clip) => batch.push(clip),
                Err(error) => final_error = Some(Err(error.into())),
            }
        }
        if batch.is_empty() {
            return Ok(final_error.map(|error| vec![error]));
        }
        let keyframes: Vec<Frame> = batch.iter().filter_map(|clip| clip.keyframe.clone()).collect();
        let people = detect_people_checked(&*detector, &keyframes)?;
        let pair = |(clip, people): (Clip, _)| {
            Ok((clip.frames, FrameDetections { time: clip.time, people }))
        };
        Ok(Some(batch.into_iter().zip(people).map(pair).chain(final_error).collect()))
    };
    std::iter::from_fn(move || detect_batch().transpose())
        .flat_map(|batch| batch.unwrap_or_else(|error| vec![Err(error)]))
}

/// The keyframes of `video`. Frame numbers get the times that those frames really have.
fn list_keyframes(file: &BoxFile, video: &Video) -> Result<Vec<BoxKeyframe>> {
    let (boxes, header) = (find_video_boxes(file, video.id())?, video.header());
    let numbered = match boxes {
        VideoBoxes::Timed(keyframes) => return Ok(keyframes.clone()),
        VideoBoxes::Numbered(numbered) => numbered,
    };
    if let Some(path) = video.path() {
        return Ok(numbered.resolve(&Indexed::open(path, header.fps)?.get_timing())?);
    }
    // Frames in memory have a constant rate, and may have no known end.
    let last_time = boxes.estimate_times(header.fps).pop().unwrap_or(0.0);
    let duration =
        header.duration.unwrap_or((last_time + 1.0 / header.fps).min(MAX_UNKNOWN_DURATION));
    let indices = 0..(duration * header.fps).round() as u64;
    let frame_times = &Vec::from_iter(indices.map(|index| index as f64 / header.fps));
    Ok(numbered.resolve(&VideoTiming { frame_times, duration, first_file_number: None })?)
}

fn find_video_boxes<'a>(file: &'a BoxFile, video: &str) -> Result<&'a VideoBoxes> {
    file.video(video).ok_or_else(|| {
        let first: Vec<String> = file.videos().take(3).map(|(id, _)| format!("{id:?}")).collect();
        let known = match file.videos().len() {
            0 => "none".into(),
            1..=3 => first.join(", "),
            count => format!("{} and {} more", first.join(", "), count - 3),
        };
        Error::NoBoxes { video: video.into(), known }
    })
}
