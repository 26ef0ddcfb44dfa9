//! Datasets with a box on every frame of each action, and their keyframes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use sfmvit_annotations::{Annotation, Dataset, DatasetKind, Split};
use sfmvit_core::KeyframeId;
use sfmvit_video::{Indexed, Moment, Sampling, Video};

use super::keyframes::group_by_person;
use super::video_store::VideoStore;
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::sample::LabeledBox;
use crate::settings::{DataSettings, Protocol};
use crate::task::{DetectionTask, GroundTruth, KeyframeSample};
use crate::tracks::Track;

/// Annotations may run this many frames past a video's end, since decoders count differently.
/// More suggests the wrong video, except in a benchmark, whose copies vary.
const MAX_EXCESS_FRAMES: u64 = 2;

/// The index of the middle frame of each of the equal segments of about `interval` seconds.
pub(crate) fn list_segment_centers(
    frame_count: u64,
    duration: f64,
    interval: f64,
) -> impl Iterator<Item = u64> {
    let segment_count = ((duration / interval).round() as u64).clamp(1, frame_count);
    (0..segment_count).map(move |index| (2 * index + 1) * frame_count / (2 * segment_count))
}

/// One video's annotations. Its frames are those that the annotations count, indexed from 0.
pub(crate) struct TubeVideo<'a> {
    id: Arc<str>,
    pub video_index: usize,
    pub frame_count: u64,
    /// The seconds between the keyframe ids of consecutive frames.
    frame_step: f64,
    /// Whether the frames are the file's own. Otherwise they are at multiples of `frame_step`.
    is_numbered: bool,
    /// The 1-based numbers of the frames that were labelled, if not all.
    annotated_frames: Option<&'a Vec<Range<u64>>>,
    pub rows: BTreeMap<u64, Vec<&'a Annotation>>,
    /// The rows of frames that the video lacks.
    pub rows_past_end: Vec<&'a Annotation>,
}

impl TubeVideo<'_> {
    pub fn get_keyframe_id(&self, index: u64) -> KeyframeId {
        if let Some(rows) = self.rows.get(&index) {
            return rows[0].keyframe.clone();
        }
        let seconds = (index + u64::from(self.is_numbered)) as f64 * self.frame_step;
        KeyframeId::new(self.id.clone(), seconds).expect("the time is within a video")
    }

    /// Whether the frame at `index` was labelled, so that having no row means having no action.
    pub fn is_annotated(&self, index: u64) -> bool {
        self.annotated_frames
            .is_none_or(|ranges| ranges.iter().any(|range| range.contains(&(index + 1))))
    }

    /// The time in `video` of the frame at `index`.
    pub fn get_seconds(&self, index: u64, video: &Indexed) -> f64 {
        match self.is_numbered {
            true => video.get_timing().frame_times[index as usize],
            false => index as f64 * self.frame_step,
        }
    }

    pub fn create_sample(
        &self,
        index: u64,
        boxes: Vec<LabeledBox>,
        video: &Indexed,
        sampling: &Sampling,
    ) -> Result<KeyframeSample> {
        let seconds = self.get_seconds(index, video);
        let moment =
            if self.is_numbered { Moment::Frame(index + 1) } else { Moment::Seconds(seconds) };
        let (keyframe, frame_numbers) =
            (self.get_keyframe_id(index), video.numbers(moment, sampling)?);
        Ok(KeyframeSample {
            keyframe,
            seconds,
            video_index: self.video_index,
            frame_numbers,
            boxes,
        })
    }

    /// A track for each run of consecutive frames on which a person has a row. With `by_action`,
    /// each of a person's actions has its own.
    pub fn list_tracks(&self, by_action: bool) -> Vec<Track> {
        let (mut tracks, mut latest_indices) = (Vec::<Track>::new(), BTreeMap::new());
        for (&index, rows) in &self.rows {
            for row in rows {
                let key = (row.person, by_action.then_some(row.action));
                let previous = latest_indices.get(&key).copied();
                match previous
                    .filter(|&previous: &usize| tracks[previous].get_frames().end >= index)
                {
                    Some(track_index) => tracks[track_index].insert_box(index, row.bounds),
                    None => {
                        latest_indices.insert(key, tracks.len());
                        tracks.push(Track::new(index, row.bounds));
                    }
                }
            }
        }
        tracks
    }

    /// Regular keyframes, and one in the middle of each tube that falls between them.
    pub fn list_keyframes(&self, video: &Indexed, interval: f64) -> BTreeSet<u64> {
        let mut keyframes = self.list_regular_keyframes(video, interval);
        for track in self.list_tracks(true) {
            if keyframes.range(track.get_frames()).next().is_none() {
                keyframes.insert(track.get_middle_frame());
            }
        }
        keyframes
    }

    /// The keyframes that do not depend on the actions.
    pub fn list_regular_keyframes(&self, video: &Indexed, interval: f64) -> BTreeSet<u64> {
        list_segment_centers(self.frame_count, video.duration(), interval)
            .filter(|&index| self.is_annotated(index))
            .collect()
    }
}

/// Opens the split's videos in `store`, and returns them by ascending id.
pub(crate) fn open_tube_videos<'a>(
    dataset: &Dataset,
    split: &'a Split,
    settings: &DataSettings,
    store: &mut VideoStore,
    on_event: EventCallback,
) -> Result<Vec<TubeVideo<'a>>> {
    let annotations = &split.annotations;
    let mut rows_by_video: BTreeMap<&Arc<str>, Vec<&Annotation>> =
        annotations.background_videos.iter().map(|id| (id, Vec::new())).collect();
    for row in &annotations.rows {
        rows_by_video.entry(&row.keyframe.video).or_default().push(row);
    }
    let is_numbered = !annotations.needs_frame_rate();
    let fps = settings.fps.or(is_numbered.then_some(Video::DEFAULT_FPS));
    let paths = rows_by_video.keys().map(|&id| (&**id, dataset.video_path(id))).collect();
    let video_indices =
        store.open_videos(paths, |path| Indexed::open_annotated(path, fps), settings, on_event)?;

    let (frame_step, mut videos) = (annotations.frame_step, Vec::new());
    for (id, rows) in rows_by_video {
        let Some(&video_index) = video_indices.get(&**id) else { continue };
        let video = &store.videos[video_index];
        let frame_count = match is_numbered {
            true => video.frame_count(),
            false => ((video.duration() / frame_step).round() as u64).max(1),
        };
        let mut rows_by_frame: BTreeMap<u64, Vec<_>> = BTreeMap::new();
        let mut rows_past_end = Vec::new();
        for row in rows {
            let from_time = || (row.keyframe.time.seconds() / frame_step).round() as u64;
            let index = row.frame.map_or_else(from_time, |number| number.saturating_sub(1));
            if index < frame_count {
                rows_by_frame.entry(index).or_default().push(row);
            } else if index < frame_count + MAX_EXCESS_FRAMES || dataset.kind == DatasetKind::Tubes
            {
                rows_past_end.push(row);
            } else {
                let (path, location) = (annotations.path.clone(), row.location);
                let reason =
                    format!("a box is on frame {}, but {id:?} has {frame_count} frames", index + 1);
                return Err(Error::InvalidAnnotation { path, location, reason });
            }
        }
        if !rows_past_end.is_empty() {
            let count = rows_past_end.len();
            on_event(Event::Message(&format!(
                "warning: {id:?} has {frame_count} frames; boxes past its end, which a test counts as missed: {count}"
            )));
        }
        let annotated_frames = annotations.annotated_frames.get(id);
        let (id, rows) = (id.clone(), rows_by_frame);
        videos.push(TubeVideo {
            id,
            video_index,
            frame_count,
            frame_step,
            is_numbered,
            annotated_frames,
            rows,
            rows_past_end,
        });
    }
    if videos.iter().all(|video| video.rows.is_empty()) {
        let reason = format!("no readable video of the {} split has an action", split.name);
        return Err(Error::from_invalid_data(&annotations.path, reason));
    }
    Ok(videos)
}

/// A task with keyframes about `interval` seconds apart, which is scored on those keyframes alone.
/// A keyframe with no action has a sample without boxes.
pub(crate) fn create_tube_task<'a>(
    dataset: &'a Dataset,
    split: &Split,
    tube_videos: &[TubeVideo],
    videos: &[Indexed],
    sampling: &Sampling,
    interval: f64,
) -> Result<DetectionTask<'a>> {
    let (labels, mut samples) = (&dataset.labels, Vec::new());
    let mut ground_truth = GroundTruth::from_split(dataset, split);
    for labeled_video in tube_videos {
        let video = &videos[labeled_video.video_index];
        for index in labeled_video.list_keyframes(video, interval) {
            let rows = labeled_video.rows.get(&index).map_or(&[][..], Vec::as_slice);
            if rows.is_empty() {
                ground_truth.empty_keyframes.insert(labeled_video.get_keyframe_id(index));
            }
            ground_truth.rows.to_mut().extend(rows.iter().copied().cloned());
            samples.push(labeled_video.create_sample(
                index,
                group_by_person(rows, labels),
                video,
                sampling,
            )?);
        }
    }
    let (split_name, protocol) = (split.name, Protocol::Keyframes);
    Ok(DetectionTask { split_name, samples, ground_truth, labels, protocol, capacity_range: None })
}

#[test]
fn list_segment_centers_divides_the_video_evenly() {
    let list_centers = |frame_count, duration, interval| {
        Vec::from_iter(list_segment_centers(frame_count, duration, interval))
    };
    assert_eq!(list_centers(40, 1.33, 1.0), [20]);
    assert_eq!(list_centers(9, 0.3, 1.0), [4]);
    assert_eq!(list_centers(90, 3.0, 1.0), [15, 45, 75]);
    assert_eq!(list_centers(3, 0.1, 0.001), [0, 1, 2]);
}
