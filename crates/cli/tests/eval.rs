//! `sfmvit eval` and `sfmvit prune`, from files to output.

mod common;

use common::Workspace;
use serde_json::{Value, json};

const TRUTH: &str = "\
street,0001,0.1,0.1,0.4,0.9,1,0
street,0002,0.1,0.1,0.4,0.9,1,0
street,0002,0.1,0.1,0.4,0.9,2,0
";

/// With capacity 1, 2 and 3, the first action's AP is 1/2, 1 and 5/6, and the second's 0, 0 and 1.
const DETECTIONS: &str = "\
street,1,0.1,0.1,0.4,0.9,1,0.9
street,1,0.1,0.1,0.4,0.9,3,0.85
street,1,0.6,0.1,0.9,0.9,1,0.8
street,2,0.6,0.1,0.9,0.9,3,0.7
street,2,0.1,0.1,0.4,0.9,1,0.6
street,2,0.1,0.1,0.4,0.9,2,0.5
";

const EVAL: &str = "eval --truth truth.csv --detections detections.csv --labels labels.txt";

fn create_workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace
        .write_file("truth.csv", TRUTH)
        .write_file("detections.csv", DETECTIONS)
        .write_file("labels.txt", "walk\ntalk\nrun\n");
    workspace
}

impl Workspace {
    #[track_caller]
    fn run_eval(&self, flags: &str) -> Value {
        self.run_json(&format!("{EVAL} {flags}"))
    }

    /// Asserts that `eval` fails with each of `parts` in its message, and creates no report.
    #[track_caller]
    fn assert_eval_rejects(&self, parts: &[&str]) {
        let files = self.list_directory("");
        let output = self.run_command(&format!("{EVAL} --report out.html"));
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
        assert_contains(&String::from_utf8_lossy(&output.stderr), parts);
        assert_eq!(self.list_directory(""), files);
    }
}

#[track_caller]
fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-14, "{value} is not {expected}");
}

/// One person on each of 20 keyframes, with the time and action that `get_row` returns.
fn create_rows(last_column: &str, get_row: impl Fn(u32) -> (u32, u32)) -> String {
    (1..=20)
        .map(get_row)
        .map(|(time, action)| format!("street,{time},0.1,0.1,0.4,0.9,{action},{last_column}\n"))
        .collect()
}

#[test]
fn eval_reports_map_and_per_class_ap() {
    let workspace = create_workspace();
    assert_contains(
        &workspace.run_ok(EVAL),
        &[
            "2    83.33  walk",
            "1   100.00  talk",
            "1 action with no ground-truth box",
            "mAP 91.67%",
        ],
    );
    let result = workspace.run_eval("");
    assert_near(&result["map"], 11.0 / 12.0);
    assert_eq!(
        result["per_class"][1],
        json!({"id": 2, "name": "talk", "ap": 1.0, "true_boxes": 1, "hits": 1})
    );
    assert_eq!((result.get("sweep"), &result["warnings"]), (None, &json!([])));
}

#[test]
fn sweep_includes_endpoints_and_warns_of_bias() {
    let workspace = create_workspace();
    let result = workspace.run_eval("--sweep 1..4");
    let points = result["sweep"].as_array().unwrap();
    assert_eq!(points.len(), 4);
    for ((capacity, point), map) in (1..).zip(points).zip([0.25, 0.5, 11.0 / 12.0, 11.0 / 12.0]) {
        assert_eq!(point["capacity"], capacity);
        assert_near(&point["map"], map);
    }
    assert_eq!((&result["best_capacity"], &result["map"]), (&json!(3), &points[2]["map"]));
    assert_contains(
        &workspace.run_ok(&format!("{EVAL} --sweep 1..4")),
        &["at capacity 3", "on the same data", "optimistic"],
    );
}

#[test]
fn sweep_selects_capacity_on_another_split() {
    let workspace = create_workspace();
    workspace
        .write_file("val.csv", "park,1,0.1,0.1,0.4,0.9,1,0")
        .write_file("val-detections.csv", &DETECTIONS.replace("street", "park"));
    let result = workspace.run_eval(
        "--sweep 1..4 --choose-truth val.csv --choose-detections val-detections.csv --report out.html",
    );
    assert_eq!(
        [&result["capacity"], &result["best_capacity"], &result["map"]],
        [&json!(1), &json!(3), &json!(0.25)]
    );
    assert_contains(&workspace.read_file("out.html"), &["on another split, val.csv"]);

    let same_split = workspace.run_ok(&format!(
        "{EVAL} --sweep 1..4 --choose-truth truth.csv --choose-detections detections.csv"
    ));
    assert_contains(&same_split, &["shares 2 keyframes", "optimistic"]);
}

#[test]
fn eval_reads_chaotic_world_and_counts_dropped_rows() {
    let workspace = create_workspace();
    let truth = "street,000025,0.1,0.1,0.4,0.9,0,7,1,60,1.0,0.04,2.4\nstreet,000050,0.1,0.1,0.4,0.9,1,7,1,60,2.0,0.04,2.4";
    let extra = "street,1,0.1,0.1,0.4,0.9,9,0.99\nstreet,1,0.4,0.1,0.4,0.9,1,0.99";
    workspace
        .write_file("truth.csv", truth)
        .write_file("exclude.csv", "street,000050")
        .write_file("detections.csv", &format!("{DETECTIONS}{extra}"));
    let text = workspace.run_ok(&format!("{EVAL} --exclude exclude.csv"));
    assert_contains(
        &text,
        &["8 rows, dropped 3 excluded, 1 outside the label map, 1 with no area", "mAP 100.00%"],
    );
}

#[test]
fn report_is_self_contained_and_escapes_names() {
    let workspace = create_workspace();
    workspace.write_file("labels.txt", "<script>alert(\"x\")</script>\n走る & 'co'\n<img src=x>");
    workspace.write_file("a&b.csv", &DETECTIONS.replace("0.4,0.9,2", "0.2,0.9,2"));
    let result = workspace.run_eval("--compare a&b.csv --report out.html");
    assert_near(&result["compare"]["map"], 5.0 / 12.0);
    let html = workspace.read_file("out.html");
    assert_contains(
        &html,
        &["best: 91.67% at 3", "best: 50.00% at 2", "+100.00", "Precision-recall", "a&amp;b.csv"],
    );
    assert_contains(
        &html,
        &["&lt;script&gt;alert(&quot;x&quot;)", "走る &amp; &#39;co&#39;", "&lt;img"],
    );
    for forbidden in ["<script", "<img", "<link", "url(", "://", "NaN"] {
        assert!(!html.contains(forbidden), "{forbidden}");
    }

    workspace.run_eval("--sweep 2..2 --report point.html");
    assert_contains(&workspace.read_file("point.html"), &[r#"cx="50.00%" cy="50.00%""#]);
}

#[test]
fn eval_reports_location_and_cause_for_invalid_files() {
    let cases: [(String, &[&str]); 7] = [
        (
            DETECTIONS.replace("0.85", "high"),
            &["detections.csv, line 2", "score \"high\" is not a number"],
        ),
        (
            DETECTIONS.replace("0.6,0.1,0.9,0.9,3", "192,18,288,162,3"),
            &["detections.csv, line 4", "pixel"],
        ),
        (DETECTIONS.replace(",0.8\n", "\n"), &["detections.csv, line 3", "7 columns"]),
        (
            DETECTIONS.replace("street", "street.mp4"),
            &["detections.csv, line 1", "no keyframe in common", "extension"],
        ),
        (DETECTIONS.replace("street,", "street,90"), &["no keyframe in common", "subtract 900"]),
        (
            DETECTIONS.replace("0.9,1,", "0.9,4,"),
            &["detections.csv, line 1", "shifted by one", "subtract 1"],
        ),
        (
            DETECTIONS.replace("0.9,3,", "0.9,0,"),
            &["detections.csv, line 2", "shifted by one", "add 1"],
        ),
    ];
    for (detections, parts) in cases {
        create_workspace().write_file("detections.csv", &detections).assert_eval_rejects(parts);
    }
    create_workspace()
        .write_file("truth.csv", DETECTIONS)
        .write_file("detections.csv", TRUTH)
        .assert_eval_rejects(&["truth.csv, line 1", "swapped"]);
    create_workspace()
        .write_file("detections.csv", "")
        .assert_eval_rejects(&["detections.csv", "no detections"]);
}

#[test]
fn eval_detects_ids_shifted_within_label_map() {
    let workspace = create_workspace();
    workspace
        .write_file("labels.txt", &"action\n".repeat(9))
        .write_file("truth.csv", &create_rows("0", |number| (number, number % 4 + 1)));
    workspace
        .write_file("detections.csv", &create_rows("0.5", |number| (number, number % 4 + 2)))
        .assert_eval_rejects(&["shifted by one", "subtracting 1", "--trust-ids"]);
    assert_eq!(workspace.run_eval("--trust-ids")["map"], 0.0);

    // Always predicting the id after the only true action is a model error, not an id shift.
    workspace
        .write_file("truth.csv", &create_rows("0", |number| (number, 1)))
        .write_file("detections.csv", &create_rows("0.5", |number| (number, 2)));
    assert_eq!(workspace.run_eval("")["map"], 0.0);
}

#[test]
fn eval_detects_frame_numbers_despite_chance_match() {
    let workspace = create_workspace();
    workspace
        .write_file("truth.csv", &create_rows("0", |number| (number - 1, 1)))
        .write_file("detections.csv", &create_rows("0.5", |number| ((number - 1) * 25, 1)));
    workspace.assert_eval_rejects(&[
        "only 1 of its 20 keyframes",
        "frame numbers at 25 fps",
        "--detections-fps",
    ]);
    assert_eq!(workspace.run_eval("--detections-fps 25")["map"], 1.0);
}

#[test]
fn eval_warns_of_suspicious_input() {
    let workspace = create_workspace();
    workspace
        .write_file("exclude.csv", "street,50")
        .write_file("detections.csv", &format!("{TRUTH}Street,1,0,0,1,1,1,2"));
    let stderr =
        String::from_utf8(workspace.run_command(&format!("{EVAL} --exclude exclude.csv")).stderr)
            .unwrap();
    assert_contains(
        &stderr,
        &["a person id?", "\"Street\" is not in the ground truth", "no excluded keyframe"],
    );
    assert_eq!(
        workspace.run_eval("--exclude exclude.csv --exclude-fps 25")["counts"]["truth"]["excluded"],
        2
    );
}

#[test]
fn prune_matches_eval_with_capacity() {
    let workspace = create_workspace();
    let best = "street,0001,0.1,0.1,0.4,0.9,1,0.9\nstreet,0002,0.6,0.1,0.9,0.9,3,0.7\n";
    assert_eq!(workspace.run_ok("prune detections.csv --capacity 1"), best);

    workspace.write_file("detections.csv", &format!("{DETECTIONS}street,2,0,0,1,1,9,0.99"));
    let expected = workspace.run_eval("--capacity 2");
    let counts = workspace
        .run_ok("prune detections.csv --capacity 2 --labels labels.txt -o kept.csv --json");
    let counts: Value = serde_json::from_str(&counts).unwrap();
    assert_eq!(
        counts,
        json!({"rows": 7, "outside_labels": 1, "pruned": 2, "kept": 4, "keyframes": 2})
    );
    workspace.write_file("detections.csv", &workspace.read_file("kept.csv"));
    assert_eq!(workspace.run_eval("")["per_class"], expected["per_class"]);
}

#[test]
fn prune_keeps_existing_output_on_failure() {
    let workspace = create_workspace();
    workspace
        .write_file("out.csv", "older")
        .write_file("detections.csv", &format!("{DETECTIONS}street,3,0.1"));
    assert_eq!(
        workspace.run_command("prune detections.csv --capacity 1 -o out.csv").status.code(),
        Some(1)
    );
    assert_eq!(workspace.read_file("out.csv"), "older");
    let output = workspace.run_command("prune detections.csv --capacity 0");
    assert_contains(&String::from_utf8_lossy(&output.stderr), &["from 1 to 1000000"]);
}

#[test]
fn eval_and_prune_reject_input_as_output() {
    let workspace = create_workspace();
    for command in ["prune detections.csv --capacity 1 -o", &format!("{EVAL} --report")] {
        assert_eq!(
            workspace.run_command(&format!("{command} ./detections.csv")).status.code(),
            Some(1)
        );
    }
    assert_eq!(workspace.read_file("detections.csv"), DETECTIONS);
}
