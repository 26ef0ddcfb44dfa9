//! Links the detections of each video and action into tubes.

use std::collections::BTreeMap;

use sfmvit_annotations::{BoundingBox, LabelMap, Prediction};

use super::tube::{Tube, to_frame_number};
use crate::detections::Detections;

/// The minimum IoU of a box with the last box of the track that it extends.
const MIN_LINK_IOU: f64 = 0.2;
/// The maximum distance in frames between consecutive boxes of a track, unless keyframes are sparse.
const MAX_LINK_DISTANCE: u64 = 10;
/// The fraction of a track's maximum score below which its rows are in no tube.
const SEGMENT_THRESHOLD: f64 = 0.5;

pub(super) struct DetectedTube<'a> {
    pub video: &'a str,
    pub action: u32,
    pub score_sum: f64,
    pub tube: Tube,
}

impl DetectedTube<'_> {
    pub fn compute_mean_score(&self) -> f64 {
        self.score_sum / self.tube.box_count() as f64
    }
}

#[derive(Clone, Copy)]
struct Row {
    frame: u64,
    bounds: BoundingBox,
    score: f64,
}

/// One person's rows for one action, by ascending frame. There is at least one.
struct Track {
    rows: Vec<Row>,
    score_sum: f64,
}

/// Returns the tubes, ordered by video and action.
pub(super) fn link_detections<'a>(
    detections: &'a Detections,
    frame_step: f64,
    labels: &LabelMap,
) -> Vec<DetectedTube<'a>> {
    let mut keyframes = Vec::from_iter(&detections.0);
    keyframes.sort_unstable_by_key(|&(keyframe, _)| keyframe);
    let mut tubes = Vec::new();
    for keyframes in keyframes.chunk_by(|a, b| a.0.video == b.0.video) {
        let video = &*keyframes[0].0.video;
        let mut frames: Vec<_> = keyframes
            .iter()
            .map(|(keyframe, rows)| (to_frame_number(keyframe, frame_step), rows.as_slice()))
            .collect();
        // A second keyframe on one frame would duplicate every track.
        frames.dedup_by_key(|&mut (frame, _)| frame);
        let max_distance = compute_max_link_distance(&frames);
        for (action, rows) in group_by_action(&frames, labels) {
            for track in link_rows(&rows, max_distance) {
                tubes.extend(track.iter_segments().map(|rows| DetectedTube {
                    video,
                    action,
                    score_sum: rows.iter().fold(0.0, |sum, row| sum + row.score),
                    tube: rows.iter().map(|row| (row.frame, row.bounds)).collect(),
                }));
            }
        }
    }
    tubes
}

/// Returns [`MAX_LINK_DISTANCE`], or twice the median keyframe interval if that is longer.
fn compute_max_link_distance(frames: &[(u64, &[Prediction])]) -> u64 {
    let mut intervals: Vec<_> = frames.array_windows().map(|[a, b]| b.0 - a.0).collect();
    intervals.sort_unstable();
    let median = intervals.get(intervals.len().saturating_sub(1) / 2).copied().unwrap_or(0);
    median.saturating_mul(2).max(MAX_LINK_DISTANCE)
}

/// Returns each action's valid rows by ascending frame, and then by descending score.
fn group_by_action(frames: &[(u64, &[Prediction])], labels: &LabelMap) -> BTreeMap<u32, Vec<Row>> {
    let mut rows_by_action: BTreeMap<u32, Vec<Row>> = BTreeMap::new();
    for &(frame, predictions) in frames {
        let mut predictions = predictions.to_vec();
        predictions.retain(|row| {
            labels.contains(row.action) && row.bounds.has_area() && row.score.is_finite()
        });
        predictions.sort_unstable();
        for Prediction { bounds, action, score } in predictions {
            rows_by_action.entry(action).or_default().push(Row { frame, bounds, score });
        }
    }
    rows_by_action
}

/// Links `rows` greedily, frame by frame. Each remaining row starts a track.
fn link_rows(rows: &[Row], max_distance: u64) -> Vec<Track> {
    let (mut active, mut finished) = (Vec::<Track>::new(), Vec::new());
    for frame_rows in rows.chunk_by(|a, b| a.frame == b.frame) {
        let frame = frame_rows[0].frame;
        finished
            .extend(active.extract_if(.., |track| frame - track.last_row().frame > max_distance));
        // Ordering by the sum keeps a spurious box from taking over an established track.
        active.sort_by(|a, b| b.score_sum.total_cmp(&a.score_sum));
        let mut candidates = frame_rows.to_vec();
        for track in &mut active {
            track.extend_from(&mut candidates);
        }
        active
            .extend(candidates.iter().map(|&row| Track { rows: vec![row], score_sum: row.score }));
    }
    finished.append(&mut active);
    finished
}

impl Track {
    fn last_row(&self) -> &Row {
        &self.rows[self.rows.len() - 1]
    }

    /// Moves the first of the `candidates` with the highest IoU to this track, if that IoU reaches
    /// [`MIN_LINK_IOU`].
    fn extend_from(&mut self, candidates: &mut Vec<Row>) {
        let last_box = self.last_row().bounds;
        let ious = candidates.iter().map(|row| row.bounds.iou(&last_box)).enumerate();
        if let Some((index, iou)) = ious.min_by(|a, b| b.1.total_cmp(&a.1))
            && iou >= MIN_LINK_IOU
        {
            let row = candidates.remove(index);
            self.score_sum += row.score;
            self.rows.push(row);
        }
    }

    /// Iterates over the runs of rows that reach [`SEGMENT_THRESHOLD`] of the maximum score.
    fn iter_segments(&self) -> impl Iterator<Item = &[Row]> {
        let max_score = self.rows.iter().map(|row| row.score).fold(f64::MIN, f64::max);
        // This form is also below the maximum if the scores are negative, as logits may be.
        let threshold = max_score - max_score.abs() * (1.0 - SEGMENT_THRESHOLD);
        self.rows.split(move |row| row.score < threshold).filter(|rows| !rows.is_empty())
    }
}
