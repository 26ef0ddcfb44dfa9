//! Matches detected tubes to the ground truth, and computes their mAP.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::linking::DetectedTube;
use super::tube::GroundTruthTubes;

/// The mean AP of tubes, in 0..1, by the minimum overlap of a true positive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct VideoMap {
    /// At an overlap of 0.2.
    #[serde(rename = "0.2")]
    pub at_20: f64,
    /// At an overlap of 0.5.
    #[serde(rename = "0.5")]
    pub at_50: f64,
    /// The mean over the overlaps 0.5, 0.55, ..., 0.95.
    #[serde(rename = "0.5:0.95")]
    pub at_50_to_95: f64,
}

#[derive(Default)]
struct ActionTubes<'a> {
    ground_truth_count: usize,
    /// The detected tubes, by descending score.
    candidates: Vec<Candidate<'a>>,
}

/// A detected tube, with the ground-truth tube of its video and action that it overlaps most.
struct Candidate<'a> {
    score: f64,
    video: &'a str,
    ground_truth_index: usize,
    /// 0 if there is no ground-truth tube.
    overlap: f64,
}

impl VideoMap {
    /// Averages over the actions that have ground-truth tubes. Equal scores keep the order of
    /// `detected`.
    pub(super) fn compute(ground_truth: &GroundTruthTubes, detected: &[DetectedTube]) -> Self {
        let mut actions: BTreeMap<u32, ActionTubes> = BTreeMap::new();
        for (&(_, action), tubes) in ground_truth {
            actions.entry(action).or_default().ground_truth_count += tubes.len();
        }
        for detection @ &DetectedTube { video, action, .. } in detected {
            let Some(action_tubes) = actions.get_mut(&action) else { continue };
            let tubes = ground_truth.get(&(video, action)).into_iter().flatten();
            let overlaps = tubes.map(|tube| tube.compute_overlap(&detection.tube)).enumerate();
            let (ground_truth_index, overlap) =
                overlaps.min_by(|a, b| b.1.total_cmp(&a.1)).unwrap_or_default();
            let score = detection.compute_mean_score();
            action_tubes.candidates.push(Candidate { score, video, ground_truth_index, overlap });
        }
        for action in actions.values_mut() {
            action.candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        let compute_map = |threshold| {
            let ap_sum = actions.values().fold(0.0, |sum, tubes| sum + tubes.compute_ap(threshold));
            ap_sum / actions.len().max(1) as f64
        };
        let thresholds = (0..10).map(|step| 0.5 + 0.05 * f64::from(step));
        Self {
            at_20: compute_map(0.2),
            at_50: compute_map(0.5),
            at_50_to_95: thresholds.map(compute_map).sum::<f64>() / 10.0,
        }
    }
}

impl ActionTubes<'_> {
    /// Computes the area under the all-point interpolated precision-recall curve.
    fn compute_ap(&self, threshold: f64) -> f64 {
        let (mut matched, mut precisions) = (FxHashSet::default(), Vec::new());
        for (index, candidate) in self.candidates.iter().enumerate() {
            if candidate.overlap >= threshold
                && matched.insert((candidate.video, candidate.ground_truth_index))
            {
                precisions.push(matched.len() as f64 / (index + 1) as f64);
            }
        }
        let (mut precision_sum, mut max_precision) = (0.0, 0.0_f64);
        for &precision in precisions.iter().rev() {
            max_precision = max_precision.max(precision);
            precision_sum += max_precision;
        }
        precision_sum / self.ground_truth_count as f64
    }
}
