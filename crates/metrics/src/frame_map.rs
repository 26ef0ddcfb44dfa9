//! Computes frame-mAP at one capacity.

use sfmvit_annotations::{Annotation, Exclusions, LabelMap};

use crate::ap_accumulator::ApAccumulator;
use crate::detections::Detections;
use crate::evaluation::{Evaluation, UnannotatedKeyframes, UnannotatedRule};
use crate::matching::{MatchError, Matches};

impl Matches {
    /// Computes frame-mAP with each keyframe pruned to its `capacity` highest-scored rows, or with
    /// no pruning for `None`.
    pub fn evaluate(&self, capacity: Option<usize>) -> Evaluation {
        let max_rows = capacity.unwrap_or(usize::MAX);
        let mut accumulator = ApAccumulator::new(self);
        accumulator.advance_to_capacity(max_rows);
        let mut counts = self.counts;
        counts.detections.pruned =
            self.keyframe_sizes.iter().map(|size| size.saturating_sub(max_rows)).sum();
        counts.detections.no_area =
            self.zero_area_ranks.iter().filter(|&&rank| (rank as usize) < max_rows).count();
        let unscored = self
            .actions
            .iter()
            .filter(|action| action.ground_truth_count == 0)
            .map(|action| action.label.clone());
        Evaluation {
            map: accumulator.compute_map(),
            capacity,
            per_class: accumulator.compute_action_scores(),
            unscored: unscored.collect(),
            counts,
            unannotated_keyframes: UnannotatedKeyframes {
                rule: UnannotatedRule::FalsePositives,
                count: counts.detections.keyframes - counts.common_keyframes,
            },
        }
    }
}

/// Computes the frame-mAP of in-memory rows, with no pruning.
pub fn frame_map(
    ground_truth: &[Annotation],
    detections: Detections,
    labels: &LabelMap,
    exclusions: &Exclusions,
) -> Result<Evaluation, MatchError> {
    Ok(Matches::new(ground_truth, detections, labels, exclusions)?.evaluate(None))
}
