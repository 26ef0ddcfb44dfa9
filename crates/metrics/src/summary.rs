//! The complete result of evaluating files, for text, HTML or JSON output.

use serde::Serialize;

use crate::evaluation::Evaluation;
use crate::tubes::TubeScores;

/// The result of scoring one or two files of detections.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// The ground truth's path.
    #[serde(rename = "truth")]
    pub ground_truth: String,
    /// The main result.
    #[serde(flatten)]
    pub run: Run,
    /// The result for the comparison file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compare: Option<Run>,
    /// How the capacity was selected.
    pub capacity_choice: CapacityChoice,
    /// Warnings about input that did not prevent scoring.
    pub warnings: Vec<String>,
}

/// The result for one file of detections.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    /// The detection file's path.
    pub detections: String,
    /// The score at the capacity in use.
    #[serde(flatten)]
    pub evaluation: Evaluation,
    /// The mAP with no pruning.
    pub unpruned_map: f64,
    /// The mAP at each capacity of a range.
    #[serde(flatten)]
    pub sweep: Option<Sweep>,
    /// Video-mAP and top-1 accuracy, if the ground truth has tubes.
    #[serde(flatten)]
    pub tubes: Option<TubeScores>,
}

/// The mAP at each capacity of a range.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sweep {
    /// The smallest capacity that reaches the highest mAP.
    pub best_capacity: usize,
    /// That mAP.
    pub best_map: f64,
    /// Every point, by ascending capacity.
    #[serde(rename = "sweep")]
    pub points: Vec<SweepPoint>,
}

/// The mAP at one capacity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SweepPoint {
    /// The maximum number of rows per keyframe.
    pub capacity: usize,
    /// The mAP, in 0..1.
    pub map: f64,
}

/// How the capacity of a [`Summary`] was selected.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CapacityChoice {
    /// Nothing was pruned.
    Unpruned,
    /// The caller specified the capacity.
    #[serde(rename = "given")]
    Fixed,
    /// The capacity maximises the mAP on the evaluated data, which biases that mAP upwards.
    ScoredData,
    /// The capacity maximises the mAP on another split.
    OtherSplit {
        /// The path of that split's ground truth.
        #[serde(rename = "truth")]
        ground_truth: String,
        /// The mAP on that split.
        map: f64,
        /// The number of keyframes in both splits. Any overlap biases the mAP upwards.
        shared_keyframes: usize,
    },
}
