//! Matches detections to the ground truth, once for all capacities.
//!
//! Pruning removes only a keyframe's lowest-scored rows, and rows are matched in descending score
//! order. The capacity therefore determines whether a row is kept, but never whether it is a true
//! positive.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use sfmvit_annotations::{
    Annotation, BoundingBox, Exclusions, KeyframeId, Label, LabelMap, Prediction,
};

use crate::detections::Detections;
use crate::evaluation::Counts;

/// The minimum IoU with a ground-truth box for a true positive.
pub const IOU_THRESHOLD: f64 = 0.5;

/// Rows that cannot be scored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MatchError {
    /// No action has a ground-truth box, so the mAP is undefined.
    #[error(
        "no ground-truth box remains after dropping excluded keyframes and actions outside the \
         label map"
    )]
    NoGroundTruth,
    /// A score is NaN or infinite.
    #[error("a score on {0} is NaN or infinite; expected a finite number")]
    NonFiniteScore(KeyframeId),
}

/// The result of matching detections to the ground truth.
#[derive(Clone, Debug)]
pub struct Matches {
    pub(crate) actions: Vec<ActionMatches>,
    /// The counts that do not depend on the capacity.
    pub(crate) counts: Counts,
    /// The number of rows on each keyframe before pruning.
    pub(crate) keyframe_sizes: Vec<usize>,
    pub(crate) zero_area_ranks: Vec<u32>,
}

/// One action's matched rows. A row's *rank* is its index in its keyframe's score order; it is kept
/// at every capacity greater than its rank.
#[derive(Clone, Debug)]
pub(crate) struct ActionMatches {
    pub label: Label,
    pub ground_truth_count: usize,
    /// The ranks of the true positives, by descending score.
    pub true_positive_ranks: Vec<u32>,
    /// The rows that can affect the AP, by ascending rank.
    pub rows: Vec<MatchedRow>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MatchedRow {
    pub rank: u32,
    pub kind: MatchKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum MatchKind {
    TruePositive,
    /// A false positive, with the index of the first true positive that sorts after it.
    FalsePositiveBefore(u32),
}

/// A row's key in the order of all rows: by descending score, then by keyframe and rank.
#[derive(Clone, Copy)]
struct SortKey {
    score: f64,
    keyframe_index: u32,
    rank: u32,
}

impl SortKey {
    fn compare(&self, other: &Self) -> Ordering {
        other
            .score
            .total_cmp(&self.score)
            .then((self.keyframe_index, self.rank).cmp(&(other.keyframe_index, other.rank)))
    }
}

#[derive(Clone, Default)]
struct ActionRows {
    ground_truth_count: usize,
    true_positives: Vec<SortKey>,
    false_positives: Vec<SortKey>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroundTruthBox {
    action: u32,
    bounds: BoundingBox,
    is_matched: bool,
}

impl Matches {
    /// Matches every row. Excluded keyframes and actions outside `labels` are dropped first.
    pub fn new(
        ground_truth: &[Annotation],
        detections: Detections,
        labels: &LabelMap,
        exclusions: &Exclusions,
    ) -> Result<Self, MatchError> {
        Self::with_empty_keyframes(ground_truth, &BTreeSet::new(), detections, labels, exclusions)
    }

    /// As [`Matches::new`], for a ground truth that also annotates `empty_keyframes` as having no
    /// action. Detections on them are false positives, and they do not count as unannotated.
    pub fn with_empty_keyframes(
        ground_truth: &[Annotation],
        empty_keyframes: &BTreeSet<KeyframeId>,
        detections: Detections,
        labels: &LabelMap,
        exclusions: &Exclusions,
    ) -> Result<Self, MatchError> {
        let mut counts = Counts::default();
        let mut actions = vec![ActionRows::default(); labels.len()];
        let mut boxes_by_keyframe: BTreeMap<&KeyframeId, Vec<GroundTruthBox>> = BTreeMap::new();
        counts.ground_truth.rows = ground_truth.len();
        for row in ground_truth {
            if exclusions.contains(&row.keyframe) {
                counts.ground_truth.excluded += 1;
                continue;
            }
            let keyframe_boxes = boxes_by_keyframe.entry(&row.keyframe).or_default();
            match labels.index_of(row.action) {
                Some(index) => {
                    actions[index].ground_truth_count += 1;
                    keyframe_boxes.push(GroundTruthBox {
                        action: row.action,
                        bounds: row.bounds,
                        is_matched: false,
                    });
                }
                None => counts.ground_truth.outside_labels += 1,
            }
        }
        if actions.iter().all(|action| action.ground_truth_count == 0) {
            return Err(MatchError::NoGroundTruth);
        }
        for keyframe in empty_keyframes.iter().filter(|keyframe| !exclusions.contains(keyframe)) {
            boxes_by_keyframe.entry(keyframe).or_default();
        }
        counts.ground_truth.keyframes = boxes_by_keyframe.len();

        let (mut keyframe_sizes, mut zero_area_ranks) = (Vec::new(), Vec::new());
        for (keyframe_index, (keyframe, mut rows)) in (0..).zip(BTreeMap::from_iter(detections.0)) {
            let row_count = rows.len();
            counts.detections.rows += row_count;
            if exclusions.contains(&keyframe) {
                counts.detections.excluded += row_count;
                continue;
            }
            if rows.iter().any(|row| !row.score.is_finite()) {
                return Err(MatchError::NonFiniteScore(keyframe));
            }
            rows.retain(|row| labels.contains(row.action));
            rows.sort_unstable();
            counts.detections.outside_labels += row_count - rows.len();
            counts.detections.keyframes += 1;
            keyframe_sizes.push(rows.len());

            let candidates = boxes_by_keyframe.remove(&keyframe);
            counts.common_keyframes += usize::from(candidates.is_some());
            let mut candidates = candidates.unwrap_or_default();
            candidates.sort_unstable();
            for (rank, row) in (0..).zip(&rows) {
                if !row.bounds.has_area() {
                    zero_area_ranks.push(rank);
                } else if let Some(action) = labels.index_of(row.action) {
                    let action = &mut actions[action];
                    let keys = if match_ground_truth_box(&mut candidates, row) {
                        &mut action.true_positives
                    } else {
                        &mut action.false_positives
                    };
                    // Adding zero makes -0 tie with 0.
                    keys.push(SortKey { score: row.score + 0.0, keyframe_index, rank });
                }
            }
        }
        counts.missed_keyframes =
            boxes_by_keyframe.values().filter(|boxes| !boxes.is_empty()).count();
        let actions =
            labels.iter().zip(actions).map(|(label, rows)| rows.into_matches(label)).collect();
        Ok(Self { actions, counts, keyframe_sizes, zero_area_ranks })
    }

    /// Returns the largest row count of any keyframe: the smallest capacity that prunes nothing.
    pub fn find_max_keyframe_size(&self) -> usize {
        self.keyframe_sizes.iter().copied().max().unwrap_or(0)
    }
}

/// Marks the ground-truth box with the highest IoU with `row` as matched, if that IoU reaches
/// [`IOU_THRESHOLD`] and the box is unmatched. Returns whether `row` is a true positive.
fn match_ground_truth_box(sorted_boxes: &mut [GroundTruthBox], row: &Prediction) -> bool {
    let start = sorted_boxes.partition_point(|ground_truth| ground_truth.action < row.action);
    let overlaps = sorted_boxes[start..]
        .iter_mut()
        .take_while(|ground_truth| ground_truth.action == row.action)
        .map(|ground_truth| (ground_truth.bounds.iou(&row.bounds), ground_truth));
    match overlaps.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
        Some((iou, ground_truth)) if iou >= IOU_THRESHOLD => {
            !std::mem::replace(&mut ground_truth.is_matched, true)
        }
        _ => false,
    }
}

impl ActionRows {
    /// Locates each false positive among the true positives by binary search, so that the far more
    /// numerous false positives need no sorting by score.
    fn into_matches(self, label: &Label) -> ActionMatches {
        let Self { ground_truth_count, mut true_positives, false_positives } = self;
        true_positives.sort_unstable_by(SortKey::compare);
        let true_positive_ranks: Vec<_> = true_positives.iter().map(|key| key.rank).collect();
        let mut rows = Vec::new();
        for &rank in &true_positive_ranks {
            rows.push(MatchedRow { rank, kind: MatchKind::TruePositive });
        }
        for key in false_positives {
            // A false positive after the last true positive cannot affect the AP.
            if true_positives.last().is_some_and(|last| key.compare(last).is_lt()) {
                let index = true_positives.partition_point(|other| other.compare(&key).is_lt());
                rows.push(MatchedRow {
                    rank: key.rank,
                    kind: MatchKind::FalsePositiveBefore(index as u32),
                });
            }
        }
        rows.sort_unstable_by_key(|row| row.rank);
        ActionMatches { label: label.clone(), ground_truth_count, true_positive_ranks, rows }
    }
}
