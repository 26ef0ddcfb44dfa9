//! The rules of frame-mAP on small cases with known results.

use sfmvit_annotations::{Annotation, BoundingBox, Exclusions, KeyframeId, LabelMap, Prediction};
use sfmvit_metrics::{CurvePoint, Detections, MatchError, Matches, RowCounts};

/// Second, left edge, right edge and action. Boxes span the frame's height.
type Row = (u32, f64, f64, u32);

fn create_keyframe(second: u32) -> KeyframeId {
    KeyframeId::new("v", second.into()).unwrap()
}

/// Matches with a label map of three actions, and the keyframe at 9 s excluded.
fn match_rows(ground_truth: &[Row], scored_rows: &[(Row, f64)]) -> Result<Matches, MatchError> {
    let create_box = |left, right| BoundingBox::new(left, 0.0, right, 1.0).unwrap();
    let ground_truth: Vec<_> = ground_truth
        .iter()
        .map(|&(second, left, right, action)| {
            Annotation::new(create_keyframe(second), create_box(left, right), action)
        })
        .collect();
    let mut detections = Detections::default();
    for &((second, left, right, action), score) in scored_rows {
        detections.push(
            create_keyframe(second),
            Prediction { bounds: create_box(left, right), action, score },
        );
    }
    Matches::new(
        &ground_truth,
        detections,
        &LabelMap::numbered(3),
        &Exclusions::from_iter([create_keyframe(9)]),
    )
}

fn compute_map(ground_truth: &[Row], scored_rows: &[(Row, f64)]) -> f64 {
    match_rows(ground_truth, scored_rows).unwrap().evaluate(None).map
}

#[test]
fn evaluate_interpolates_precision_and_skips_actions_without_ground_truth() {
    let ground_truth = [1, 2, 3, 4].map(|second| (second, 0.0, 1.0, 1));
    let false_positive = (5, 0.0, 1.0, 1);
    let scored_rows = [
        (ground_truth[0], 0.9),
        (false_positive, 0.8),
        (ground_truth[1], 0.7),
        (ground_truth[2], 0.6),
        ((1, 0.0, 1.0, 2), 1.0),
    ];
    let result = match_rows(&ground_truth, &scored_rows).unwrap().evaluate(None);
    assert_eq!(result.map, (1.0 + 0.75 + 0.75) / 4.0);
    let steps =
        [(0.25, 1.0), (0.75, 0.75)].map(|(recall, precision)| CurvePoint { recall, precision });
    assert_eq!(
        (result.per_class[0].true_positives, &result.per_class[0].curve[..]),
        (3, &steps[..])
    );
    assert_eq!(result.unscored.len(), 2);
}

#[test]
fn matching_accepts_iou_equal_to_threshold() {
    assert_eq!(compute_map(&[(1, 0.0, 1.0, 1)], &[((1, 0.0, 0.5, 1), 1.0)]), 1.0);
    assert_eq!(compute_map(&[(1, 0.0, 1.0, 1)], &[((1, 0.0, 0.499, 1), 1.0)]), 0.0);
}

#[test]
fn matching_considers_only_the_highest_iou_box() {
    let ground_truth = [(1, 0.0, 1.0, 1), (1, 0.0, 0.8, 1)];
    assert_eq!(
        compute_map(&ground_truth, &[(ground_truth[0], 0.9), ((1, 0.0, 0.95, 1), 0.8)]),
        0.5
    );
}

#[test]
fn evaluate_breaks_score_ties_by_time_then_box() {
    let true_positive = (2, 0.4, 0.6, 1);
    let compute_map_with = |false_positive| {
        compute_map(&[true_positive], &[(true_positive, 0.0), (false_positive, -0.0)])
    };
    assert_eq!(
        [(1, 0.4, 0.6, 1), (3, 0.4, 0.6, 1), (2, 0.0, 0.1, 1), (2, 0.9, 1.0, 1)]
            .map(compute_map_with),
        [0.5, 1.0, 0.5, 1.0]
    );
}

#[test]
fn evaluate_drops_unknown_actions_before_pruning_and_zero_area_boxes_after() {
    let ground_truth = [(1, 0.0, 1.0, 1), (1, 0.0, 1.0, 7), (9, 0.0, 1.0, 1)];
    let scored_rows = [
        (ground_truth[1], 0.9),
        ((1, 0.5, 0.5, 1), 0.8),
        (ground_truth[0], 0.7),
        (ground_truth[0], 0.1),
        (ground_truth[2], 1.0),
    ];
    let matches = match_rows(&ground_truth, &scored_rows).unwrap();
    assert_eq!([1, 2].map(|capacity| matches.evaluate(Some(capacity)).map), [0.0, 1.0]);
    let counts = matches.evaluate(Some(2)).counts;
    let dropped =
        RowCounts { keyframes: 1, excluded: 1, outside_labels: 1, ..RowCounts::default() };
    assert_eq!(counts.ground_truth, RowCounts { rows: 3, ..dropped });
    assert_eq!(counts.detections, RowCounts { rows: 5, pruned: 1, no_area: 1, ..dropped });
}

#[test]
fn matching_rejects_empty_ground_truth_and_non_finite_scores() {
    let row = (1, 0.0, 1.0, 1);
    assert_eq!(compute_map(&[row], &[]), 0.0);
    assert_eq!(match_rows(&[(9, 0.0, 1.0, 1)], &[]).unwrap_err(), MatchError::NoGroundTruth);
    assert_eq!(
        match_rows(&[row], &[(row, f64::NAN)]).unwrap_err(),
        MatchError::NonFiniteScore(create_keyframe(1))
    );
}
