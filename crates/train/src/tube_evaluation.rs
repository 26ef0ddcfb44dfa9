//! Scoring every frame of a dataset with tubes.
//!
//! Actions are scored on keyframes. A person's box and scores on the other frames are interpolated
//! along their track.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use sfmvit_core::{BoundingBox, Detection, LabelMap, Prediction, widen};
use sfmvit_inference::{PersonDetector, PersonScorer};
use sfmvit_tracking::Tracker;
use sfmvit_video::{Indexed, Sampling};

use crate::directory::TubeVideo;
use crate::error::Result;
use crate::event::{Event, EventCallback};
use crate::people::detect_on_keyframes;
use crate::sample::LabeledBox;
use crate::task::score_samples;
use crate::tracks::{Track, interpolate_values};

/// The most seconds between the frames that the person detector sees.
const MAX_DETECTION_INTERVAL: f64 = 0.4;

/// The people of one video.
struct TrackedVideo {
    /// Each track, and the frames on which it is reported.
    tracks: Vec<(Track, Range<u64>)>,
    keyframes: BTreeSet<u64>,
}

pub(crate) struct TubeScorer<'a> {
    pub labeled_videos: &'a [TubeVideo<'a>],
    pub videos: &'a [Indexed],
    /// The model's actions, with the dataset's ids.
    pub labels: &'a LabelMap,
    pub sampling: &'a Sampling,
    /// The approximate seconds between keyframes.
    pub interval: f64,
}

impl TubeScorer<'_> {
    /// A row for each frame, person and action. Without a `detector`, the people are the annotated ones.
    pub fn compute_detections(
        &self,
        scorer: &PersonScorer,
        detector: Option<&dyn PersonDetector>,
        on_event: EventCallback,
    ) -> Result<Vec<Detection>> {
        let tracked_videos = match detector {
            Some(detector) => self.track_people(detector, on_event)?,
            None => self
                .labeled_videos
                .iter()
                .map(|labeled_video| self.get_annotated_tracks(labeled_video))
                .collect(),
        };
        let (mut samples, mut sample_people) = (Vec::new(), Vec::new());
        for (index, (labeled_video, tracked_video)) in
            self.labeled_videos.iter().zip(&tracked_videos).enumerate()
        {
            for &keyframe in &tracked_video.keyframes {
                // Tubes with different actions may share a box, which is then one person.
                let mut people: BTreeMap<BoundingBox, Vec<usize>> = BTreeMap::new();
                for (track_index, (track, _)) in tracked_video.tracks.iter().enumerate() {
                    if track.get_frames().contains(&keyframe) {
                        people
                            .entry(track.interpolate_box(keyframe))
                            .or_default()
                            .push(track_index);
                    }
                }
                if !people.is_empty() {
                    let boxes = people.keys().copied().map(LabeledBox::without_actions).collect();
                    samples.push(labeled_video.create_sample(
                        keyframe,
                        boxes,
                        &self.videos[labeled_video.video_index],
                        self.sampling,
                    )?);
                    sample_people.push((index, keyframe, Vec::from_iter(people.into_values())));
                }
            }
        }
        let scores = score_samples(&samples, scorer, self.videos, &mut |fraction| {
            on_event(Event::Progress("Testing", fraction));
            Ok(())
        })?;

        let mut track_scores: BTreeMap<(usize, usize), BTreeMap<u64, Vec<f64>>> = BTreeMap::new();
        for ((index, keyframe, people), scores) in sample_people.into_iter().zip(scores) {
            for (track_indices, scores) in people.into_iter().zip(scores.chunks(self.labels.len()))
            {
                for track_index in track_indices {
                    let scores = scores.iter().copied().map(widen).collect();
                    track_scores.entry((index, track_index)).or_default().insert(keyframe, scores);
                }
            }
        }
        let (mut detections, mut seen) = (Vec::new(), HashSet::new());
        for ((index, track_index), scores) in track_scores {
            let (track, frames) = &tracked_videos[index].tracks[track_index];
            for frame in frames.clone() {
                let bounds = track.interpolate_box(frame);
                if !self.labeled_videos[index].is_annotated(frame)
                    || !seen.insert((index, frame, bounds))
                {
                    continue;
                }
                let keyframe = self.labeled_videos[index].get_keyframe_id(frame);
                let scores = interpolate_values(&scores, frame).into_iter().flatten();
                detections.extend(self.labels.iter().zip(scores).map(|(label, score)| Detection {
                    keyframe: keyframe.clone(),
                    prediction: Prediction { bounds, action: label.id, score },
                }));
            }
        }
        detections.sort_by(|a, b| a.keyframe.cmp(&b.keyframe));
        Ok(detections)
    }

    fn get_annotated_tracks(&self, labeled_video: &TubeVideo) -> TrackedVideo {
        let tracks = labeled_video.list_tracks(false).into_iter().map(|track| {
            let frames = track.get_frames();
            (track, frames)
        });
        let keyframes =
            labeled_video.list_keyframes(&self.videos[labeled_video.video_index], self.interval);
        TrackedVideo { tracks: tracks.collect(), keyframes }
    }

    fn track_people(
        &self,
        detector: &dyn PersonDetector,
        on_event: EventCallback,
    ) -> Result<Vec<TrackedVideo>> {
        let (mut schedules, mut samples) = (Vec::new(), Vec::new());
        for labeled_video in self.labeled_videos {
            let video = &self.videos[labeled_video.video_index];
            let keyframes = labeled_video.list_regular_keyframes(video, self.interval);
            let max_step =
                MAX_DETECTION_INTERVAL * labeled_video.frame_count as f64 / video.duration();
            let mut frames = list_detection_frames(&keyframes, labeled_video.frame_count, max_step);
            frames.retain(|&frame| labeled_video.is_annotated(frame));
            for &frame in &frames {
                samples.push(labeled_video.create_sample(
                    frame,
                    Vec::new(),
                    video,
                    self.sampling,
                )?);
            }
            schedules.push((keyframes, frames));
        }
        let boxes = detect_on_keyframes(detector, &samples, self.videos, on_event)?;
        let mut detections = samples.iter().map(|sample| sample.seconds).zip(boxes);
        let track_video = |(keyframes, frames): (_, Vec<u64>)| {
            let (mut tracker, mut tracks) = (Tracker::new(MAX_DETECTION_INTERVAL), BTreeMap::new());
            for (&frame, (seconds, boxes)) in frames.iter().zip(&mut detections) {
                let ids = tracker.update(seconds, &boxes).map_err(sfmvit_inference::Error::from)?;
                for (id, bounds) in ids.into_iter().zip(boxes) {
                    tracks
                        .entry(id)
                        .or_insert_with(|| Track::new(frame, bounds))
                        .insert_box(frame, bounds);
                }
            }
            Ok(TrackedVideo::new(tracks.into_values().collect(), keyframes, &frames))
        };
        schedules.into_iter().map(track_video).collect()
    }
}

impl TrackedVideo {
    /// `tracks` have boxes on some of `detection_frames`.
    fn new(tracks: Vec<Track>, mut keyframes: BTreeSet<u64>, detection_frames: &[u64]) -> Self {
        let has_keyframe = |track: &Track, keyframes: &BTreeSet<u64>| {
            keyframes.range(track.get_frames()).next().is_some()
        };
        let scored = tracks.iter().filter(|track| has_keyframe(track, &keyframes));
        let scored = Vec::from_iter(scored.map(Track::get_frames));
        // A track between keyframes is mostly a false detection, unless nobody else is in view.
        for track in tracks.iter().filter(|track| track.count_boxes() > 1) {
            let middle = track.get_middle_frame();
            if !has_keyframe(track, &keyframes)
                && !scored.iter().any(|frames| frames.contains(&middle))
            {
                keyframes.insert(middle);
            }
        }
        // A person enters and leaves halfway between two detections, on average.
        let extend_track = |track: Track| {
            let Range { start, end } = track.get_frames();
            let previous =
                detection_frames[..detection_frames.partition_point(|&frame| frame < start)].last();
            let next = detection_frames.get(detection_frames.partition_point(|&frame| frame < end));
            let start = previous.map_or(start, |previous| (previous + 1).midpoint(start));
            (track, start..next.map_or(end, |&next| end.midpoint(next)))
        };
        Self { tracks: tracks.into_iter().map(extend_track).collect(), keyframes }
    }
}

/// The first and last frame, the `keyframes`, and enough between them to be about `max_step` apart.
fn list_detection_frames(keyframes: &BTreeSet<u64>, frame_count: u64, max_step: f64) -> Vec<u64> {
    let anchors = Vec::from_iter(keyframes | &BTreeSet::from([0, frame_count - 1]));
    let mut frames = vec![0];
    for &[start, end] in anchors.array_windows() {
        let step_count =
            (((end - start) as f64 / max_step - 1e-3).ceil() as u64).clamp(1, end - start);
        frames.extend((1..=step_count).map(|step| start + step * (end - start) / step_count));
    }
    frames
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_detection_frames_includes_the_ends_and_the_keyframes() {
        assert_eq!(list_detection_frames(&[20].into(), 40, 12.0), [0, 10, 20, 29, 39]);
        assert_eq!(list_detection_frames(&[1].into(), 3, 0.4), [0, 1, 2]);
        assert_eq!(list_detection_frames(&[0].into(), 1, 12.0), [0]);
    }

    #[test]
    fn track_between_keyframes_is_scored_only_if_it_is_alone() {
        let create_track = |first, last| {
            let mut track = Track::new(first, BoundingBox::FRAME);
            track.insert_box(last, BoundingBox::FRAME);
            track
        };
        let track_video = |tracks| TrackedVideo::new(tracks, [20].into(), &[0, 10, 20, 29, 39]);
        let alone = track_video(vec![create_track(0, 10)]);
        assert_eq!((alone.keyframes, &alone.tracks[0].1), ([10, 20].into(), &(0..15)));
        let together = track_video(vec![create_track(29, 39), create_track(0, 39)]);
        assert_eq!((together.keyframes, &together.tracks[0].1), ([20].into(), &(25..40)));
    }
}
