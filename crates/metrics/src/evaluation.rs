//! The result of a frame-mAP evaluation at one capacity.

use serde::Serialize;
use sfmvit_annotations::Label;

/// Frame-mAP, the AP of each action, and row counts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Evaluation {
    /// The mean of the actions' AP, in 0..1.
    pub map: f64,
    /// The maximum number of rows per keyframe, or `None` for no pruning.
    pub capacity: Option<usize>,
    /// The actions that have ground-truth boxes, in the label map's order.
    pub per_class: Vec<ActionScore>,
    /// The actions without ground-truth boxes, which are excluded from the mean.
    pub unscored: Vec<Label>,
    /// Row and keyframe counts.
    pub counts: Counts,
    /// How detections were scored on keyframes that the ground truth does not list.
    pub unannotated_keyframes: UnannotatedKeyframes,
}

/// Keyframes that have detections but no row in the ground truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct UnannotatedKeyframes {
    /// How their detections are scored.
    pub rule: UnannotatedRule,
    /// The number of such keyframes, not counting excluded ones.
    pub count: usize,
}

/// How detections on [`UnannotatedKeyframes`] are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UnannotatedRule {
    /// Each is a false positive, as in the SFMViT authors' evaluator.
    FalsePositives,
    /// They are dropped before matching, as for ground truth that consists of tubes.
    Ignored,
}

/// The score of one action.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ActionScore {
    /// The action's id.
    pub id: u32,
    /// The action's name.
    pub name: String,
    /// The area under its interpolated precision-recall curve, in 0..1.
    pub ap: f64,
    /// The number of ground-truth boxes.
    #[serde(rename = "true_boxes")]
    pub ground_truth_count: usize,
    /// The number of detections that match a ground-truth box.
    #[serde(rename = "hits")]
    pub true_positives: usize,
    /// The curve's steps by ascending recall. Each precision applies from the previous step's
    /// recall to its own.
    #[serde(skip)]
    pub curve: Vec<CurvePoint>,
}

/// The end of one step of a precision-recall curve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    /// The fraction of ground-truth boxes that are matched.
    pub recall: f64,
    /// The maximum precision at this recall or a higher one.
    pub precision: f64,
}

/// Row and keyframe counts of the ground truth and the detections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// The ground truth. Its rows are never pruned, and zero-area boxes are false negatives.
    #[serde(rename = "truth")]
    pub ground_truth: RowCounts,
    /// The detections. Those on a keyframe with no annotations are false positives.
    pub detections: RowCounts,
    /// Keyframes that are in both the ground truth and the detections.
    pub common_keyframes: usize,
    /// Keyframes with ground-truth boxes but no detections.
    pub missed_keyframes: usize,
}

/// The number of input rows and of dropped rows. A dropped row counts under its first reason only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RowCounts {
    /// All rows.
    pub rows: usize,
    /// Distinct keyframes, not counting excluded ones.
    pub keyframes: usize,
    /// Rows on an excluded keyframe.
    pub excluded: usize,
    /// Rows whose action is not in the label map.
    pub outside_labels: usize,
    /// Rows beyond their keyframe's capacity.
    pub pruned: usize,
    /// Rows whose box has no width or height.
    pub no_area: usize,
}
