//! Video-mAP and top-1 accuracy in the reports.

use sfmvit_annotations::{Annotation, BoundingBox, Exclusions, KeyframeId, LabelMap};
use sfmvit_metrics::{CapacityChoice, Detections, Run, Summary, TubeScores, VideoMap, frame_map};
use sfmvit_report::{report_html, summary_text};

fn create_run(name: &str, top1: Option<f64>) -> Run {
    let bounds = BoundingBox::new(0.1, 0.1, 0.4, 0.9).unwrap();
    let rows = [Annotation::new(KeyframeId::new("a", 0.04).unwrap(), bounds, 1)];
    let evaluation =
        frame_map(&rows, Detections::default(), &LabelMap::numbered(1), &Exclusions::default());
    let video_map = VideoMap { at_20: 0.9, at_50: 0.8, at_50_to_95: 0.45 };
    Run {
        detections: name.into(),
        evaluation: evaluation.unwrap(),
        unpruned_map: 0.0,
        sweep: None,
        tubes: Some(TubeScores { video_map, top1 }),
    }
}

#[test]
fn reports_show_tube_scores_of_both_runs() {
    let summary = Summary {
        ground_truth: "truth.pkl".into(),
        run: create_run("first.csv", Some(0.75)),
        compare: Some(create_run("<second>.csv", None)),
        capacity_choice: CapacityChoice::Unpruned,
        warnings: Vec::new(),
    };
    let scores = "video-mAP@0.2 90.00%, video-mAP@0.5 80.00%, video-mAP@0.5:0.95 45.00%";
    let expected = format!("{scores}, top-1 75.00%\n{scores} for <second>.csv\n");
    assert!(summary_text(&summary).ends_with(&expected));
    let html = report_html(&summary);
    assert_eq!((html.matches("45.00%").count(), html.matches("top-1").count()), (2, 1));
    assert!(!html.contains("<second>"));
}
