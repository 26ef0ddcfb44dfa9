//! Video-mAP: links detections into spatio-temporal tubes and matches them to the ground truth.

mod linking;
mod tube;
mod video_map;

use std::collections::BTreeMap;

use serde::Serialize;
use sfmvit_annotations::{Annotation, LabelMap};

use self::linking::{DetectedTube, link_detections};
use self::tube::{GroundTruthTubes, collect_ground_truth_tubes};
pub use self::video_map::VideoMap;
use crate::detections::Detections;

/// The scores of detections against ground truth that consists of tubes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TubeScores {
    /// The mAP of whole tubes.
    pub video_map: VideoMap,
    /// The fraction of videos whose tube with the highest sum of scores has the video's action.
    /// `None` unless every ground-truth video has exactly one action.
    pub top1: Option<f64>,
}

/// Links `detections` into tubes and scores them, independent of the order of rows.
///
/// `frame_step` is the positive number of seconds between consecutive frames. The `ground_truth`
/// rows of one video, person and action on consecutive frames are one tube. Actions outside
/// `labels` are dropped, as are detections with no area or a non-finite score.
pub fn evaluate_tubes(
    ground_truth: &[Annotation],
    frame_step: f64,
    detections: &Detections,
    labels: &LabelMap,
) -> TubeScores {
    let ground_truth = collect_ground_truth_tubes(ground_truth, frame_step, labels);
    let detected = link_detections(detections, frame_step, labels);
    TubeScores {
        video_map: VideoMap::compute(&ground_truth, &detected),
        top1: compute_top1(&ground_truth, &detected),
    }
}

fn compute_top1(ground_truth: &GroundTruthTubes, detected: &[DetectedTube]) -> Option<f64> {
    let actions: BTreeMap<&str, u32> = ground_truth.keys().copied().collect();
    if actions.is_empty() || actions.len() < ground_truth.len() {
        return None;
    }
    let is_correct = |tubes: &&[DetectedTube]| {
        let best = tubes.iter().min_by(|a, b| b.score_sum.total_cmp(&a.score_sum));
        best.is_some_and(|best| actions.get(best.video) == Some(&best.action))
    };
    let correct_count = detected.chunk_by(|a, b| a.video == b.video).filter(is_correct).count();
    Some(correct_count as f64 / actions.len() as f64)
}
