//! Evaluating and pruning files.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use sfmvit_metrics::Summary;
use sfmvit_pruning::{Capacity, EvalError, EvalJob, Pruner, SplitFiles};
use tempfile::TempDir;

const BOX: &str = "0.1,0.1,0.5,0.9";

const JSON_LINES: &str = r#"{"video":"a","time":0.0,"people":[]}
{"video":"a","time":1.0,"people":[{"id":1,"box":[0.1,0.1,0.5,0.9],"actions":[{"name":"run","score":0.9},{"name":"walk","score":0.3}]},{"id":2,"box":[0.6,0.1,0.9,0.9],"actions":[{"name":"walk","score":0.4}]}]}
"#;

fn write_file(directory: &TempDir, name: &str, content: &str) -> PathBuf {
    let path = directory.path().join(name);
    fs::write(&path, content).unwrap();
    path
}

fn evaluate_files(
    ground_truth: &str,
    detections: &str,
    labels: &str,
) -> Result<Summary, EvalError> {
    let directory = TempDir::new().unwrap();
    let files = SplitFiles {
        ground_truth: write_file(&directory, "truth", ground_truth),
        detections: write_file(&directory, "detections", detections),
        exclusions: None,
    };
    let labels = Some(write_file(&directory, "labels", labels));
    EvalJob { files, labels, ..EvalJob::default() }.run()
}

fn prune_file(detections: &str, capacity: usize, labels: Option<&str>) -> (String, usize) {
    let directory = TempDir::new().unwrap();
    let detections = write_file(&directory, "detections", detections);
    let labels = labels.map(|text| write_file(&directory, "labels", text));
    let capacity = Capacity::new(capacity).unwrap();
    let pruner = Pruner::from_files(capacity, &detections, labels.as_deref()).unwrap();
    let (pruned_count, mut output) = (pruner.compute_counts().pruned, Vec::new());
    pruner.write(&mut output).unwrap();
    (String::from_utf8(output).unwrap(), pruned_count)
}

#[test]
fn run_counts_detections_on_empty_and_unannotated_keyframes_as_false_positives() {
    let detections = format!("a,2.5,{BOX},1,0.9\nb,3.25,{BOX},1,0.8\nc,4.125,{BOX},1,0.7\n");
    for (empty_row, unannotated_count) in [("b,3.25\nd,1\n", 0), ("", 1)] {
        let ground_truth = format!("a,2.5,{BOX},1\n{empty_row}c,4.125,{BOX},1\n");
        let summary = evaluate_files(&ground_truth, &detections, "down").unwrap();
        assert!((summary.run.evaluation.map - 5.0 / 6.0).abs() < 1e-12);
        assert_eq!(summary.run.evaluation.counts.missed_keyframes, 0);
        assert_eq!(summary.warnings.len(), unannotated_count);
        assert_eq!(
            serde_json::to_value(&summary).unwrap()["unannotated_keyframes"],
            json!({"rule": "false_positives", "count": unannotated_count})
        );
    }
}

#[test]
fn run_accepts_sparse_ground_truth() {
    let detections: String = (0..2000).map(|time| format!("a,{time},{BOX},1,0.5\n")).collect();
    let summary =
        evaluate_files(&format!("a,2,{BOX},1\na,50,{BOX},1"), &detections, "down").unwrap();
    assert_eq!(summary.run.evaluation.unannotated_keyframes.count, 1998);
    // The only annotated keyframe has no detection.
    let summary = evaluate_files(&format!("a,2,{BOX},1"), "a,2\n", "down").unwrap();
    assert_eq!(summary.run.evaluation.map, 0.0);
}

#[test]
fn run_scores_json_lines_like_equivalent_csv() {
    let csv = format!("a,1,{BOX},1,0.9\na,1,{BOX},0,0.3\na,1,0.6,0.1,0.9,0.9,0,0.4\n");
    let ground_truth = format!("a,1,{BOX},0\na,1,{BOX},1");
    let [from_csv, from_json] = [&csv[..], JSON_LINES].map(|detections| {
        evaluate_files(&ground_truth, detections, "walk\nrun").unwrap().run.evaluation
    });
    assert_eq!(from_json, from_csv);
    let scores = Vec::from_iter(from_json.per_class.iter().map(|class| (&*class.name, class.ap)));
    assert_eq!(scores, [("walk", 0.5), ("run", 1.0)]);

    let partial = evaluate_files(&ground_truth, JSON_LINES, "sit\nrun").unwrap();
    assert_eq!(partial.run.evaluation.counts.detections.outside_labels, 2);
    assert!(partial.warnings[0].contains("the action \"walk\" is not in the label map"));
    let error = evaluate_files(&ground_truth, JSON_LINES, "sit\nstand").unwrap_err();
    assert!(error.to_string().contains("none of its action names"), "{error}");
}

#[test]
fn pruner_retains_people_and_empty_keyframes_in_json_lines() {
    assert_eq!(prune_file(JSON_LINES, 3, None), (JSON_LINES.into(), 0));
    let without_lowest = JSON_LINES.replace(r#",{"name":"walk","score":0.3}"#, "");
    let only_highest = without_lowest.replace(r#"{"name":"walk","score":0.4}"#, "");
    assert_eq!(prune_file(JSON_LINES, 2, None), (without_lowest, 1));
    assert_eq!(prune_file(JSON_LINES, 1, None), (only_highest.clone(), 2));
    assert_eq!(prune_file(JSON_LINES, 3, Some("run")), (only_highest, 0));
}

#[test]
fn pruner_retains_empty_keyframes_and_zero_based_ids_in_csv() {
    let top_row = format!("a,0000\na,0001,{BOX},0,0.9\n");
    assert_eq!(
        prune_file(&format!("{top_row}a,1,{BOX},1,0.2"), 1, Some("walk\nrun")),
        (top_row, 1)
    );
}
