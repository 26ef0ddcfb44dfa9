//! The result of training a probe.

use serde_json::{Value, json};
use sfmvit_core::LabelMap;

use crate::result::EvaluationResult;

/// What a probe was trained on, and how it scores on videos that it was not.
#[derive(Clone, Debug)]
pub struct ProbeResult {
    /// The model's actions.
    pub labels: LabelMap,
    /// The number of training videos.
    pub video_count: usize,
    /// For a detector: the fraction of the annotated people whom the person detector finds. For time
    /// spans, it is the fraction of their keyframes on which it finds anyone.
    pub person_recall: Option<f64>,
    /// `None` if there are too few videos to hold any out.
    pub held_out: Option<HeldOutScores>,
}

/// Scores on keyframes or clips of videos that the scoring head was not trained on.
#[derive(Clone, Debug)]
pub struct HeldOutScores {
    /// "val", or "cross-validation" if the dataset has no val split.
    pub split_name: &'static str,
    /// The number of scored videos.
    pub video_count: usize,
    /// The whole pipeline's, which for a detector includes finding the people.
    pub pipeline: EvaluationResult,
    /// On the annotated boxes, if there are any and they have several actions.
    pub ground_truth_boxes: Option<EvaluationResult>,
}

impl ProbeResult {
    /// The figures as one JSON object. `map` is on the ground-truth boxes if there are any, and
    /// `detector_map` is the whole pipeline's.
    pub fn to_json(&self) -> Value {
        let mut object = json!({ "training_videos": self.video_count, "split": null });
        if let Some(recall) = self.person_recall {
            object["person_recall"] = recall.into();
        }
        let Some(scores) = &self.held_out else { return object };
        object["split"] = scores.split_name.into();
        object["scored_videos"] = scores.video_count.into();
        if scores.pipeline.accuracy().is_some() {
            object["top1"] = scores.pipeline.score().into();
        } else {
            object["map"] =
                scores.ground_truth_boxes.as_ref().unwrap_or(&scores.pipeline).score().into();
            object["detector_map"] = scores.pipeline.score().into();
        }
        object
    }
}
