//! Compares the detector with ONNX Runtime on minimal graphs that have YOLO's inputs and outputs.
//! `oracle/fixtures_yolo.py` writes the fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sfmvit_video::Frame;
use sfmvit_yolo::{Settings, Yolo};

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models").join(name)
}

fn read_frame(name: &str) -> Frame {
    let image = image::open(get_fixture_path(&format!("{name}.png"))).unwrap().into_rgb8();
    Frame::new(image.width(), image.height(), image.into_raw()).unwrap()
}

#[track_caller]
fn assert_open_fails(path: &Path, settings: Settings, expected: &str) {
    let message = Yolo::open_with(path, settings).unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} does not contain {expected:?}");
}

#[test]
fn find_matches_onnx_runtime_for_each_export_type() {
    for line in fs::read_to_string(get_fixture_path("expected.jsonl")).unwrap().lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        let expected: Vec<[f32; 5]> = serde_json::from_value(case["people"].take()).unwrap();
        let default = Settings::default();
        let settings = Settings {
            threshold: case["threshold"].as_f64().map_or(default.threshold, |value| value as f32),
            iou: case["iou"].as_f64().map_or(default.iou, |value| value as f32),
            size: case["size"].as_u64().map(|value| value as usize),
            class: case["class"].as_u64().map(|value| value as usize),
        };
        let model = get_fixture_path(&format!("{}.onnx", case["model"].as_str().unwrap()));
        let yolo = Yolo::open_with(model, settings).unwrap();
        let actual = yolo.find(&read_frame(case["picture"].as_str().unwrap())).unwrap();

        assert!(!expected.is_empty(), "{case}");
        assert_eq!(actual.len(), expected.len(), "{case}");
        for ((bounds, score), row) in actual.iter().zip(expected) {
            let mut pairs = bounds.to_f32().into_iter().chain([*score]).zip(row);
            assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-5), "{case}: {bounds:?} {score} {row:?}");
        }
    }
}

#[test]
fn find_returns_no_people_for_blank_frames() {
    for model in ["fixed.onnx", "dynamic.onnx", "nms.onnx", "end2end.onnx", "end2end_dynamic.onnx"]
    {
        let yolo = Yolo::open(get_fixture_path(model)).unwrap();
        for (width, height) in [(1, 1), (1, 5000), (5000, 1)] {
            let frame = Frame::new(width, height, vec![0; (width * height * 3) as usize]).unwrap();
            assert_eq!(yolo.find(&frame).unwrap(), [], "{model}");
        }
    }
}

#[test]
fn find_keeps_overlapping_boxes_for_end_to_end_model() {
    let settings = Settings { iou: 0.0, ..Settings::default() };
    let yolo = Yolo::open_with(get_fixture_path("end2end.onnx"), settings).unwrap();
    let people = yolo.find(&read_frame("tall")).unwrap();
    assert!(people[1..].iter().any(|(other, _)| people[0].0.iou(other) > 0.7), "{people:?}");
}

#[test]
fn find_returns_same_result_when_concurrent() {
    let yolo = Yolo::open(get_fixture_path("dynamic.onnx")).unwrap();
    std::thread::scope(|scope| {
        for frame in ["wide", "tall"].map(read_frame) {
            let (yolo, expected) = (&yolo, yolo.find(&frame).unwrap());
            scope.spawn(move || {
                for _ in 0..20 {
                    assert_eq!(yolo.find(&frame).unwrap(), expected);
                }
            });
        }
    });
}

#[test]
fn open_rejects_unsupported_models() {
    for (name, expected) in [
        ("v5.onnx", "[1, 252, 6] has a row for each anchor, as in YOLOv5"),
        ("classifier.onnx", "outputs [1, 3], but a YOLO detector"),
        ("batch.onnx", "takes [8, 3, 64, 64]"),
        ("rotated.onnx", "the task \"obb\""),
        ("unnamed_pose.onnx", "scores are not within 0..1"),
        ("fractions.onnx", "boxes are not in pixels"),
        ("end2end_fractions.onnx", "boxes are not in pixels"),
        ("wide.png", "not an .onnx file"),
        ("absent.onnx", "cannot read"),
    ] {
        assert_open_fails(&get_fixture_path(name), Settings::default(), expected);
        assert_open_fails(&get_fixture_path(name), Settings::default(), name);
    }
}

#[test]
fn open_with_rejects_invalid_settings() {
    let default = Settings::default();
    for (settings, expected) in [
        (Settings { threshold: 25.0, ..default }, "threshold is 25"),
        (Settings { iou: f32::NAN, ..default }, "iou is NaN"),
        (Settings { size: Some(0), ..default }, "size is 0"),
        (Settings { size: Some(128), ..default }, "takes only 64 x 64"),
        (Settings { class: Some(3), ..default }, "no class 3: the model has 3"),
    ] {
        assert_open_fails(&get_fixture_path("fixed.onnx"), settings, expected);
    }
}

#[test]
fn open_rejects_truncated_file() {
    let (bytes, directory) =
        (fs::read(get_fixture_path("wide.onnx")).unwrap(), tempfile::tempdir().unwrap());
    let path = directory.path().join("truncated.onnx");
    for length in (0..bytes.len()).step_by(13) {
        fs::write(&path, &bytes[..length]).unwrap();
        assert_open_fails(&path, Settings::default(), "is truncated");
    }
}
