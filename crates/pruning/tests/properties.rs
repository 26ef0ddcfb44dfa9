//! Property tests of the heap and the one-pass sweep against reference implementations, on rows
//! with many ties.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sfmvit_annotations::{
    Annotation, BoundingBox, Detection, Exclusions, KeyframeId, LabelMap, Prediction,
};
use sfmvit_metrics::{Matches, frame_map};
use sfmvit_pruning::{BoundedHeap, Capacity, CapacityError, CapacityRange, Pruner, sweep};

/// Rows also use action 4, which is outside the label map.
const ACTION_COUNT: u32 = 3;

fn generate_row() -> impl Strategy<Value = Detection> {
    (prop::sample::select(vec!["a", "b"]), 0..2_u8, 0..3, 2..6, 1..=ACTION_COUNT + 1, 0..6_u8)
        .prop_map(|(video, second, left, right, action, score)| {
            let bounds =
                BoundingBox::new(f64::from(left) / 5.0, 0.0, f64::from(right) / 5.0, 1.0).unwrap();
            Detection {
                keyframe: KeyframeId::new(video, second.into()).unwrap(),
                prediction: Prediction { bounds, action, score: score.into() },
            }
        })
}

fn generate_ground_truth() -> impl Strategy<Value = Vec<Annotation>> {
    let annotation = generate_row().prop_map(|row| {
        Annotation::new(row.keyframe, row.prediction.bounds, row.prediction.action)
    });
    let is_scorable = |rows: &Vec<Annotation>| {
        rows.iter()
            .any(|row| row.action <= ACTION_COUNT && !create_exclusions().contains(&row.keyframe))
    };
    vec(annotation, 1..25).prop_filter("at least one scorable row", is_scorable)
}

fn pair_with_shuffled<T: Clone + std::fmt::Debug>(
    rows: impl Strategy<Value = Vec<T>>,
) -> impl Strategy<Value = (Vec<T>, Vec<T>)> {
    rows.prop_flat_map(|rows| (Just(rows.clone()), Just(rows).prop_shuffle()))
}

fn create_labels() -> LabelMap {
    LabelMap::numbered(ACTION_COUNT as usize)
}

fn create_exclusions() -> Exclusions {
    KeyframeId::new("b", 1.0).into_iter().collect()
}

fn match_rows(ground_truth: &[Annotation], rows: &[Detection]) -> Matches {
    Matches::new(
        ground_truth,
        rows.iter().cloned().collect(),
        &create_labels(),
        &create_exclusions(),
    )
    .unwrap()
}

fn prune_rows(rows: &[Detection], capacity: usize) -> Vec<Detection> {
    let mut pruner = Pruner::new(Capacity::new(capacity).unwrap(), Some(create_labels()));
    rows.iter().for_each(|row| pruner.push(row.clone()));
    pruner.into_rows().collect()
}

/// A direct implementation of AP that shares only the IoU function with the library.
fn compute_reference_ap(
    action: u32,
    ground_truth: &[Annotation],
    rows: &[Detection],
) -> Option<f64> {
    let is_scored =
        |keyframe: &KeyframeId, id: u32| id == action && !create_exclusions().contains(keyframe);
    let mut ground_truth: Vec<_> =
        ground_truth.iter().filter(|row| is_scored(&row.keyframe, row.action)).collect();
    ground_truth.sort_by(|a, b| a.bounds.corners().partial_cmp(&b.bounds.corners()).unwrap());
    let mut rows: Vec<_> = rows
        .iter()
        .filter(|row| {
            is_scored(&row.keyframe, row.prediction.action) && row.prediction.bounds.has_area()
        })
        .collect();
    let get_sort_key = |row: &Detection| {
        (-row.prediction.score, row.keyframe.clone(), row.prediction.bounds.corners())
    };
    rows.sort_by(|a, b| get_sort_key(a).partial_cmp(&get_sort_key(b)).unwrap());

    let (mut matched_indices, mut steps) = (Vec::new(), Vec::new());
    for (row_count, row) in (1..).zip(rows) {
        let compute_iou = |index: usize| ground_truth[index].bounds.iou(&row.prediction.bounds);
        let best_index = (0..ground_truth.len())
            .filter(|&index| ground_truth[index].keyframe == row.keyframe)
            .min_by(|&a, &b| compute_iou(b).total_cmp(&compute_iou(a)));
        let matched_index = best_index
            .filter(|&index| compute_iou(index) >= 0.5 && !matched_indices.contains(&index));
        matched_indices.extend(matched_index);
        steps.push((matched_index.is_some(), matched_indices.len() as f64 / f64::from(row_count)));
    }
    let find_max_precision =
        |start: usize| steps[start..].iter().map(|step| step.1).fold(0.0, f64::max);
    let area: f64 = (0..steps.len()).filter(|&index| steps[index].0).map(find_max_precision).sum();
    (!ground_truth.is_empty()).then(|| area / ground_truth.len() as f64)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn heap_equals_sort_and_truncate(rows in vec(generate_row(), 0..60), capacity in 1..70_usize) {
        let mut predictions: Vec<_> = rows.iter().map(|row| row.prediction).collect();
        let mut heap = BoundedHeap::new(Capacity::new(capacity)?);
        heap.extend(predictions.iter().copied());
        let get_sort_key = |row: &Prediction| (-row.score, row.action, row.bounds.corners());
        predictions.sort_by(|a, b| get_sort_key(a).partial_cmp(&get_sort_key(b)).unwrap());
        predictions.truncate(capacity);
        prop_assert_eq!(heap.into_sorted_vec(), predictions);
    }

    #[test]
    fn evaluate_equals_reference_implementation(ground_truth in generate_ground_truth(), rows in vec(generate_row(), 0..80)) {
        let aps: Vec<_> = (1..=ACTION_COUNT).filter_map(|action| compute_reference_ap(action, &ground_truth, &rows)).collect();
        let expected = aps.iter().sum::<f64>() / aps.len() as f64;
        prop_assert!((match_rows(&ground_truth, &rows).evaluate(None).map - expected).abs() < 1e-14);
    }

    #[test]
    fn pruning_and_evaluation_ignore_row_order(ground_truth in pair_with_shuffled(generate_ground_truth()), rows in pair_with_shuffled(vec(generate_row(), 0..80)), capacity in 1..25_usize) {
        prop_assert_eq!(prune_rows(&rows.0, capacity), prune_rows(&rows.1, capacity));
        for capacity in [None, Some(capacity)] {
            prop_assert_eq!(match_rows(&ground_truth.0, &rows.0).evaluate(capacity), match_rows(&ground_truth.1, &rows.1).evaluate(capacity));
        }
    }

    #[test]
    fn sweep_equals_pruning_then_evaluating(ground_truth in generate_ground_truth(), rows in vec(generate_row(), 0..80), first in 1..5_usize) {
        let result = sweep(&match_rows(&ground_truth, &rows), CapacityRange::new(first, 25)?);
        prop_assert!(result.points.iter().map(|point| point.capacity).eq(first..=25));
        for point in &result.points {
            let kept = prune_rows(&rows, point.capacity).into_iter().collect();
            prop_assert_eq!(point.map, frame_map(&ground_truth, kept, &create_labels(), &create_exclusions())?.map);
        }
        let best_point = result.points.iter().min_by(|a, b| b.map.total_cmp(&a.map)).unwrap();
        prop_assert_eq!((result.best_capacity, result.best_map), (best_point.capacity, best_point.map));
    }
}

#[test]
fn parse_enforces_capacity_limits() {
    let parse_range = |text: &str| text.parse::<CapacityRange>().map(CapacityRange::to_range);
    assert_eq!(parse_range("50..2200"), Ok(50..=2200));
    assert_eq!(parse_range("1..=100000"), Ok(1..=100_000));
    assert_eq!(parse_range("1..100001"), Err(CapacityError::RangeTooLarge));
    assert_eq!(
        [parse_range("50"), parse_range("9..3")],
        [const { Err(CapacityError::InvalidRange) }; 2]
    );
    for text in ["0", "-1", "1.5", "1000001"] {
        assert_eq!(text.parse::<Capacity>(), Err(CapacityError::OutOfRange));
    }
}
