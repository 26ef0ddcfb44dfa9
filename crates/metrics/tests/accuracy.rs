//! Classification accuracy on small cases with known results.

use sfmvit_annotations::LabelMap;
use sfmvit_metrics::Accuracy;

#[test]
fn new_computes_top_k_per_class_accuracy_and_confusion() {
    let descending_scores = vec![0.3, 0.25, 0.2, 0.1, 0.08, 0.05, 0.02];
    let results = [0, 0, 4, 5].map(|true_index| (true_index, descending_scores.clone()));
    let accuracy = Accuracy::new(&LabelMap::numbered(7), &results);
    assert_eq!((accuracy.top1, accuracy.top5, accuracy.video_count), (0.5, 0.75, 4));
    assert_eq!(accuracy.mean_per_class, 1.0 / 3.0);
    let per_class: Vec<_> = accuracy.per_class.iter().map(|class| class.accuracy).collect();
    assert_eq!(per_class, [Some(1.0), None, None, None, Some(0.0), Some(0.0), None]);
    let cells =
        accuracy.confusion.iter().map(|cell| (cell.true_id, cell.predicted_id, cell.video_count));
    assert_eq!(cells.collect::<Vec<_>>(), [(1, 1, 2), (5, 1, 1), (6, 1, 1)]);
}

#[test]
fn new_counts_tied_and_nan_scores_as_incorrect() {
    for value in [0.1, f32::NAN] {
        let results: Vec<_> = (0..6).map(|true_index| (true_index, vec![value; 6])).collect();
        let accuracy = Accuracy::new(&LabelMap::numbered(6), &results);
        assert_eq!((accuracy.top1, accuracy.top5), (0.0, 0.0));
        assert!(accuracy.confusion.iter().all(|cell| cell.true_id != cell.predicted_id));
    }
}

#[test]
fn new_returns_zero_for_no_videos() {
    let accuracy = Accuracy::new(&LabelMap::numbered(2), &[]);
    assert_eq!((accuracy.top1, accuracy.top5, accuracy.mean_per_class), (0.0, 0.0, 0.0));
}
