//! The accuracy table and page, and a training run's page and csv.

use sfmvit_annotations::{Label, LabelMap};
use sfmvit_metrics::{Accuracy, EpochRecord};
use sfmvit_report::{
    TrainingReport, render_accuracy_html, render_accuracy_text, render_epochs_csv,
    render_training_html,
};

/// Computes the accuracy of `(true_index, predicted_index)` pairs.
fn compute_accuracy(
    labels: &LabelMap,
    pairs: impl IntoIterator<Item = (usize, usize)>,
) -> Accuracy {
    let encode_one_hot =
        |hot_index| (0..labels.len()).map(|class| f32::from(class == hot_index)).collect();
    let results: Vec<_> = pairs
        .into_iter()
        .map(|(true_index, predicted_index)| (true_index, encode_one_hot(predicted_index)))
        .collect();
    Accuracy::new(labels, &results)
}

fn create_report(epochs: &[EpochRecord]) -> TrainingReport<'_> {
    TrainingReport {
        title: "run",
        metric: "top-1",
        split: Some("val"),
        epochs,
        planned_epochs: 5,
        best_epoch: Some(1),
        settings: "epochs = 5\nflip = false\n",
        accuracy: None,
        evaluation: None,
    }
}

const EPOCHS: [EpochRecord; 2] = [
    EpochRecord { epoch: 1, loss: 0.5, learning_rate: 0.0001, score: Some(0.75), seconds: 40.0 },
    EpochRecord { epoch: 2, loss: 0.25, learning_rate: 0.0002, score: None, seconds: 41.5 },
];

#[test]
fn accuracy_text_lists_empty_classes_and_skipped_videos() {
    let mut accuracy =
        compute_accuracy(&LabelMap::numbered(3), [(0, 0), (0, 1), (1, 1), (1, 1), (1, 1)]);
    accuracy.skipped_count = 2;
    let expected = "  Id   Videos  Correct  Top-1 %  Class
   1        2        1    50.00  action 1
   2        3        3   100.00  action 2

Not in the mean: 1 class with no video.
Skipped and not scored: 2 videos.
top-1 80.00%, mean per class 75.00% on 5 videos
";
    assert_eq!(render_accuracy_text(&accuracy), expected);
}

#[test]
fn reports_escape_input_text() {
    let text = "<img src=x>\u{1b}[2J";
    let labels = LabelMap::new([1, 2].map(|id| Label { id, name: text.into() }).into()).unwrap();
    let accuracy = compute_accuracy(&labels, [(0, 1), (1, 1)]);
    let report = TrainingReport {
        title: text,
        metric: text,
        split: Some(text),
        settings: text,
        accuracy: Some(&accuracy),
        ..create_report(&EPOCHS)
    };
    for page in [render_accuracy_html(text, &accuracy), render_training_html(&report)] {
        assert!(page.contains("&lt;img") && !page.contains("<img"));
    }
    assert!(!render_accuracy_text(&accuracy).contains('\u{1b}'));
}

#[test]
fn accuracy_html_stays_small_for_400_classes() {
    let pairs = (0..20_000).map(|video| (video % 400, (video + video / 400 * 7) % 400));
    let page = render_accuracy_html("large", &compute_accuracy(&LabelMap::numbered(400), pairs));
    assert!(page.len() < 320_000, "{} bytes", page.len());
    assert!(page.contains("top-5") && page.contains("action 400"));
}

#[test]
fn training_html_warns_only_when_selecting_on_the_test_split() {
    let page = render_training_html(&create_report(&EPOCHS));
    assert!(page.contains("2 of 5 epochs in 1 min 22 s") && page.contains("75.00% at epoch 1"));
    assert!(page.contains("epochs = 5\nflip") && !page.contains("inflates"));
    let on_test = TrainingReport { split: Some("test"), ..create_report(&EPOCHS) };
    assert!(render_training_html(&on_test).contains("inflates"));
}

#[test]
fn training_html_handles_extreme_and_non_finite_losses() {
    for loss in [0.0, 1e-320, 3e38, f64::INFINITY, f64::NAN] {
        let epochs = [EPOCHS[0].clone(), EpochRecord { loss, ..EPOCHS[1].clone() }];
        let page = render_training_html(&create_report(&epochs));
        assert_eq!(page.matches("<polyline").count(), 3);
        assert!(!page.contains("NaN%") && page.len() < 20_000);
    }
    assert!(!render_training_html(&create_report(&[])).contains("<polyline"));
}

#[test]
fn epochs_csv_omits_the_score_of_an_unscored_epoch() {
    let expected =
        "epoch,loss,rate,top1,seconds\n1,0.5,0.0001,0.75,40.000\n2,0.25,0.0002,,41.500\n";
    assert_eq!(render_epochs_csv(&EPOCHS, "top1"), expected);
}
