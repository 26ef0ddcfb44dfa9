//! Linking detections into tubes, video-mAP and top-1 accuracy.

use std::ops::RangeInclusive;

use sfmvit_annotations::{Annotation, BoundingBox, Detection, KeyframeId, LabelMap, Prediction};
use sfmvit_metrics::{TubeScores, VideoMap, evaluate_tubes};

const FRAME_STEP: f64 = 0.04;
const PERFECT: VideoMap = VideoMap { at_20: 1.0, at_50: 1.0, at_50_to_95: 1.0 };

/// A video, an action, frames, and the left edge at frame 0 of a box that moves to the right.
type TubeSpec = (&'static str, u32, RangeInclusive<u32>, f64);

fn create_rows((video, action, frames, left): TubeSpec, score: f64) -> Vec<Detection> {
    let create_row = |frame| {
        let left = left + f64::from(frame) * 0.001;
        let bounds = BoundingBox::new(left, 0.1, left + 0.2, 0.9).unwrap();
        let keyframe = KeyframeId::new(video, f64::from(frame) * FRAME_STEP).unwrap();
        Detection { keyframe, prediction: Prediction { bounds, action, score } }
    };
    frames.map(create_row).collect()
}

fn create_detections(tubes: &[(TubeSpec, f64)]) -> Vec<Detection> {
    tubes.iter().flat_map(|(tube, score)| create_rows(tube.clone(), *score)).collect()
}

/// Tubes with the same left edge belong to one person.
fn evaluate_rows(true_tubes: &[TubeSpec], rows: impl IntoIterator<Item = Detection>) -> TubeScores {
    let mut ground_truth = Vec::new();
    for tube in true_tubes {
        for Detection { keyframe, prediction } in create_rows(tube.clone(), 1.0) {
            let row = Annotation::new(keyframe, prediction.bounds, prediction.action);
            ground_truth.push(Annotation { person: Some(tube.3.to_bits()), ..row });
        }
    }
    evaluate_tubes(&ground_truth, FRAME_STEP, &rows.into_iter().collect(), &LabelMap::numbered(3))
}

#[test]
fn video_map_matches_mmaction2() {
    let true_tubes = [
        ("a", 1, 1..=40, 0.1),
        ("a", 1, 11..=30, 0.6),
        ("a", 1, 61..=80, 0.1),
        ("b", 1, 5..=24, 0.3),
        ("b", 2, 1..=50, 0.3),
        ("c", 2, 10..=19, 0.5),
    ];
    let rows = create_detections(&[
        (("a", 1, 1..=12, 0.1), 0.9),
        (("a", 1, 25..=40, 0.11), 0.85),
        (("a", 1, 13..=31, 0.62), 0.6),
        (("a", 1, 61..=80, 0.103), 0.3),
        (("b", 1, 5..=14, 0.3), 0.7),
        (("c", 1, 1..=20, 0.5), 0.8),
        (("b", 2, 3..=47, 0.33), 0.5),
        (("c", 2, 8..=22, 0.51), 0.4),
        (("a", 2, 1..=40, 0.1), 0.45),
        (("a", 3, 1..=40, 0.1), 0.99),
    ]);
    let TubeScores { video_map, top1 } = evaluate_rows(&true_tubes, rows);
    // From `videoAP` of MMAction2 1.2.0.
    let expected = [0.791666667, 0.5, 0.179166667];
    let actual = [video_map.at_20, video_map.at_50, video_map.at_50_to_95];
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{actual:?}");
    assert_eq!(top1, None);
}

#[test]
fn linking_interpolates_sparse_keyframes_and_gaps() {
    let tube = ("a", 1, 1..=101, 0.1);
    let rows = create_rows(tube.clone(), 0.5);
    let sparse = rows.iter().step_by(25).cloned().collect();
    for rows in [sparse, [&rows[..40], &rows[49..]].concat()] {
        assert_eq!(evaluate_rows(std::slice::from_ref(&tube), rows).video_map, PERFECT);
    }
    let with_long_gap = [&rows[..40], &rows[60..]].concat();
    assert_eq!(evaluate_rows(&[tube], with_long_gap).video_map.at_50, 0.0);
}

#[test]
fn linking_cuts_tracks_at_half_of_the_maximum_score() {
    let true_tubes = [("a", 1, 11..=20, 0.1), ("a", 1, 31..=31, 0.1)];
    for (high, low) in [(0.8, 0.39), (-1.0, -4.0)] {
        let rows = create_detections(&[
            (("a", 1, 1..=10, 0.1), low),
            (true_tubes[0].clone(), high),
            (("a", 1, 21..=30, 0.1), low),
            (true_tubes[1].clone(), high),
        ]);
        assert_eq!(evaluate_rows(&true_tubes, rows).video_map, PERFECT);
    }
}

#[test]
fn linking_continues_the_established_track_after_a_duplicate_box() {
    let rows = create_detections(&[
        (("a", 1, 1..=20, 0.1), 0.5),
        (("a", 1, 20..=20, 0.105), 0.4),
        (("a", 1, 21..=40, 0.105), 0.5),
    ]);
    assert_eq!(evaluate_rows(&[("a", 1, 1..=40, 0.1)], rows).video_map.at_50, 1.0);
}

#[test]
fn tied_scores_are_independent_of_row_order() {
    let true_tubes = [("a", 1, 1..=30, 0.1), ("b", 2, 1..=30, 0.1)];
    let tubes = [("a", 1, 0.1), ("a", 1, 0.15), ("a", 2, 0.1), ("b", 1, 0.1), ("b", 2, 0.12)];
    let rows =
        create_detections(&tubes.map(|(id, action, left)| ((id, action, 1..=30, left), 0.5)));
    let expected = evaluate_rows(&true_tubes, rows.clone());
    assert_eq!(evaluate_rows(&true_tubes, rows.into_iter().rev()), expected);
}

#[test]
fn top1_sums_scores_and_counts_missing_videos_as_wrong() {
    let true_tubes = [("a", 1, 1..=30, 0.1), ("b", 2, 1..=30, 0.1)];
    let rows = create_detections(&[
        (("a", 1, 1..=30, 0.1), 0.4),
        (("a", 2, 7..=7, 0.6), 0.99),
        (("a", 3, 1..=30, 0.1), f64::NAN),
        (("a", 9, 1..=30, 0.1), 0.99),
        (("unknown", 2, 1..=30, 0.1), 0.9),
    ]);
    assert_eq!(evaluate_rows(&true_tubes, rows.clone()).top1, Some(0.5));
    let TubeScores { video_map, top1 } = evaluate_rows(&[], rows);
    assert_eq!((video_map.at_20, top1), (0.0, None));
}
