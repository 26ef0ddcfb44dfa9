//! Evaluating against a tube pickle.

use std::fs;

use serde_json::json;
use sfmvit_pruning::{EvalError, EvalJob, SplitFiles};
use tempfile::TempDir;

/// Builds a protocol 0 pickle with a tube on frames 2 to 4 of two videos: `a` walks in split 1, and
/// `b` runs in split 2.
fn build_pickle() -> String {
    let rows = [2, 3, 4].map(|frame| format!("(I{frame}\nI10\nI10\nI50\nI90\nl")).concat();
    let size = "(I100\nI100\nt";
    format!(
        "(dp0\nVlabels\n(Vwalk\nVrun\nls\
         Vgttubes\n(Va\n(I0\n(({rows}lldVb\n(I1\n(({rows}lldds\
         Vresolution\n(Va\n{size}Vb\n{size}ds\
         Vtest_videos\n((Va\nl(Vb\nlls."
    )
}

fn create_job(directory: &TempDir, ground_truth: &str, detections: &str) -> EvalJob {
    let files = SplitFiles {
        ground_truth: directory.path().join("truth"),
        detections: directory.path().join("detections"),
        exclusions: None,
    };
    fs::write(&files.ground_truth, ground_truth).unwrap();
    fs::write(&files.detections, detections).unwrap();
    EvalJob { files, ..EvalJob::default() }
}

#[test]
fn unannotated_frames_affect_only_video_map() {
    let directory = TempDir::new().unwrap();
    let rows = ["0.04", "0.08", "0.12", "0.16"].map(|t| format!("b,{t},0.1,0.1,0.5,0.9,2,0.5\n"));
    let job = create_job(&directory, &build_pickle(), &rows.concat());
    assert!(matches!(job.run(), Err(EvalError::Mismatch(_))));

    let summary = json!(EvalJob { split_number: Some(2), ..job }.run().unwrap());
    assert_eq!((&summary["map"], &summary["top1"]), (&json!(1.0), &json!(1.0)));
    assert_eq!(summary["per_class"][0]["name"], "run");
    assert_eq!(summary["unannotated_keyframes"], json!({"rule": "ignored", "count": 1}));
    // The overlap is 2 / 3.
    assert_eq!(summary["video_map"], json!({"0.2": 1.0, "0.5": 1.0, "0.5:0.95": 0.4}));
}

#[test]
fn run_requires_labels_without_tubes() {
    let directory = TempDir::new().unwrap();
    let job = create_job(&directory, "a,1,0.1,0.1,0.5,0.9,1,0\n", "a,1,0.1,0.1,0.5,0.9,1,0.5\n");
    assert!(matches!(job.run(), Err(EvalError::MissingLabels(_))));
}
