//! Deduplication and filtering of boxes, shared by the readers of all formats.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::keyframes::{BoxKeyframe, NumberedBoxes, Numbering, VideoBoxes};
use super::settings::BoxSettings;
use crate::box_score::BoxScore;
use crate::{BoundingBox, KeyframeId, TimeUnit};

/// The number of boxes dropped from a file, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DroppedBoxes {
    /// Boxes without a positive width and height.
    pub no_area_count: u64,
    /// Boxes with a score below [`BoxSettings::min_score`].
    pub low_score_count: u64,
    /// Boxes of a class other than [`BoxSettings::yolo_class`].
    pub other_class_count: u64,
}

/// A distinct box and its maximum score under each interpretation of [`BoxScore::ScoreOrId`]. A
/// missing score is represented as infinity.
struct Candidate {
    bounds: BoundingBox,
    score_if_ids: f64,
    score_if_scores: f64,
}

struct CollectedKeyframe {
    frame: Option<u64>,
    candidates: Vec<Candidate>,
}

#[derive(Default)]
pub(crate) struct BoxCollector {
    settings: BoxSettings,
    numbering: Option<Numbering>,
    indices: BTreeMap<KeyframeId, usize>,
    keyframes: Vec<CollectedKeyframe>,
    candidate_indices: HashMap<(usize, BoundingBox), usize>,
    has_fractional_score: bool,
    dropped: DroppedBoxes,
}

/// A handle that adds boxes to one keyframe.
pub(crate) struct KeyframeEntry<'a> {
    collector: &'a mut BoxCollector,
    index: usize,
}

impl BoxCollector {
    pub fn new(settings: BoxSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// The unit for frame numbers. Without `annotation_fps`, its times serve only as sort keys.
    pub fn frame_unit(&self) -> TimeUnit {
        TimeUnit::Frames { fps: self.settings.annotation_fps.unwrap_or(1.0) }
    }

    /// The unit of a csv's or a proposal pickle's time column.
    pub fn column_unit(&self) -> TimeUnit {
        if self.settings.frame_numbers { self.frame_unit() } else { TimeUnit::Seconds }
    }

    /// Records `numbering` if the file's times, read in `unit`, must be resolved against a video.
    pub fn set_numbering(&mut self, unit: TimeUnit, numbering: Numbering) {
        let needs_video = self.settings.annotation_fps.is_none() && unit == self.frame_unit();
        self.numbering = needs_video.then_some(numbering);
    }

    /// Whether the keyframes' times must be resolved against their video.
    pub fn needs_video(&self) -> bool {
        self.numbering.is_some()
    }

    pub fn insert_keyframe(
        &mut self,
        keyframe: KeyframeId,
        frame: Option<u64>,
    ) -> KeyframeEntry<'_> {
        let index = *self.indices.entry(keyframe).or_insert_with(|| {
            self.keyframes.push(CollectedKeyframe { frame, candidates: Vec::new() });
            self.keyframes.len() - 1
        });
        KeyframeEntry { collector: self, index }
    }

    /// Applies `min_score`, and returns the keyframes by video id and the counts of dropped boxes.
    pub fn finish(self) -> (BTreeMap<Arc<str>, VideoBoxes>, DroppedBoxes) {
        let min_score = self.settings.min_score.unwrap_or(f64::NEG_INFINITY);
        let is_kept = |candidate: &&Candidate| match self.has_fractional_score {
            true => candidate.score_if_scores >= min_score,
            false => candidate.score_if_ids >= min_score,
        };
        let mut dropped = self.dropped;
        let mut videos: BTreeMap<Arc<str>, Vec<BoxKeyframe>> = BTreeMap::new();
        for (KeyframeId { video, time }, &index) in &self.indices {
            let CollectedKeyframe { frame, candidates } = &self.keyframes[index];
            let boxes =
                Vec::from_iter(candidates.iter().filter(is_kept).map(|candidate| candidate.bounds));
            dropped.low_score_count += (candidates.len() - boxes.len()) as u64;
            let keyframe = BoxKeyframe { seconds: time.seconds(), frame: *frame, boxes };
            videos.entry(video.clone()).or_default().push(keyframe);
        }
        let to_video_boxes = |keyframes: Vec<BoxKeyframe>| match self.numbering {
            None => VideoBoxes::Timed(keyframes),
            Some(numbering) => {
                let frames = keyframes
                    .into_iter()
                    .filter_map(|keyframe| Some((keyframe.frame?, keyframe.boxes)));
                VideoBoxes::Numbered(NumberedBoxes { numbering, frames: frames.collect() })
            }
        };
        let videos = videos.into_iter().map(|(id, keyframes)| (id, to_video_boxes(keyframes)));
        (videos.collect(), dropped)
    }
}

impl KeyframeEntry<'_> {
    pub fn add(&mut self, bounds: BoundingBox, score: impl Into<BoxScore>) {
        let collector = &mut *self.collector;
        let (score_if_ids, score_if_scores) = match score.into() {
            BoxScore::Missing => (f64::INFINITY, f64::INFINITY),
            BoxScore::Score(score) => (score, score),
            BoxScore::ScoreOrId(number) => (f64::INFINITY, number),
        };
        collector.has_fractional_score |=
            score_if_scores.is_finite() && score_if_scores.fract() != 0.0;
        if !bounds.has_area() {
            collector.dropped.no_area_count += 1;
            return;
        }
        let candidates = &mut collector.keyframes[self.index].candidates;
        let index = *collector.candidate_indices.entry((self.index, bounds)).or_insert_with(|| {
            candidates.push(Candidate { bounds, score_if_ids, score_if_scores });
            candidates.len() - 1
        });
        let candidate = &mut candidates[index];
        candidate.score_if_ids = candidate.score_if_ids.max(score_if_ids);
        candidate.score_if_scores = candidate.score_if_scores.max(score_if_scores);
    }

    pub fn add_with_class(&mut self, class: u32, bounds: BoundingBox, score: BoxScore) {
        if self.collector.settings.yolo_class.is_none_or(|person_class| person_class == class) {
            self.add(bounds, score);
        } else {
            self.collector.dropped.other_class_count += 1;
        }
    }
}
