//! Label Studio's exports.

use serde_json::{Value, json};
use sfmvit_annotations::{Dataset, DatasetKind, SpanDataset};

use crate::{assert_error_contains, create_box, create_directory, write_file};

fn create_task(video: &str, kind: &str, value: Value) -> Value {
    let result = [json!({ "id": "r", "type": kind, "value": value })];
    let cancelled = json!({ "was_cancelled": true, "result": [] });
    json!({ "data": { "video": video }, "annotations": [{ "result": result }, cancelled] })
}

fn create_rectangles(frame_count: u32, duration: f64) -> String {
    let sequence = [(1, true, 0), (3, false, 50), (9, true, 0)].map(|(frame, enabled, x)| {
        json!({ "frame": frame, "enabled": enabled, "x": x, "y": 75, "width": 50, "height": -50 })
    });
    let value = json!({ "sequence": sequence, "framesCount": frame_count, "duration": duration, "labels": ["Run"] });
    json!([create_task("/data/upload/1/0a1b2c3d-caf%C3%A9_1.mp4", "videorectangle", value)])
        .to_string()
}

#[test]
fn open_interpolates_enabled_rectangles() {
    let json = create_rectangles(10, 2.0);
    let root = create_directory(&[("export.json", &json), ("videos/café (1).mp4", "")]);
    assert!(!SpanDataset::is_dataset(root.path()));
    let dataset = Dataset::open(root.path()).unwrap();
    let annotations = &dataset.split("train").unwrap().annotations;
    assert_eq!(dataset.kind, DatasetKind::LabelStudio);
    assert_eq!((annotations.has_tubes, annotations.frame_step), (true, 0.2));
    let times = Vec::from_iter(annotations.keyframes().map(|keyframe| keyframe.time.seconds()));
    assert_eq!(times, [0.0, 0.2, 0.4, 1.6, 1.8]);
    let row = &annotations.rows[1];
    assert_eq!((&*row.keyframe.video, row.frame), ("café (1)", None));
    assert_eq!(row.bounds, create_box([0.25, 0.25, 0.75, 0.75]));
}

#[test]
fn open_rejects_invalid_rectangles() {
    for (json, expected) in [
        (create_rectangles(4_000_000_000, 1e8), "entry 1: the number of rows"),
        (create_rectangles(10, 2.0).replace("\"annotations\"", "\"box\""), "not JSON-MIN"),
    ] {
        let root = create_directory(&[("export.json", &json)]);
        assert_error_contains(Dataset::open(root.path()), expected);
    }
}

#[test]
fn open_converts_timeline_frames_to_seconds() {
    let value = json!({ "ranges": [{ "start": 25, "end": 48 }], "timelinelabels": ["Get up"] });
    let task = create_task("/data/local-files/?d=set/my%20clip.mp4", "timelinelabels", value);
    let json = json!([task, { "data": { "video": "new.mp4" }, "annotations": [] }]).to_string();
    let root = create_directory(&[("export.json", &json), ("my clip.mp4", ""), ("new.mp4", "")]);
    for expected in [1.0..2.0, 2.0..4.0] {
        let dataset = SpanDataset::open(root.path()).unwrap();
        let [video] = &dataset.splits[0].videos[..] else { panic!("{dataset:?}") };
        assert_eq!((&*video.id, &video.spans[0].seconds), ("my clip", &expected));
        assert!(video.path.is_some());
        write_file(root.path(), "fps.txt", "12");
    }
}

#[test]
fn open_samples_different_rates_on_one_grid() {
    let open_tasks = |duration| {
        let other = create_rectangles(125, duration).replace("caf", "other");
        let files = [("a.json", &*create_rectangles(120, 5.0)), ("b.json", &other)];
        Dataset::open(create_directory(&files).path())
    };
    let dataset = open_tasks(5.0).unwrap();
    let annotations = &dataset.splits[0].annotations;
    assert_eq!(annotations.frame_step, 0.04);
    let steps = annotations.keyframes().map(|keyframe| keyframe.time.seconds() / 0.04);
    let expected = (0..3).chain(8..125).cycle();
    assert_eq!(annotations.rows.len(), 240);
    assert!(steps.zip(expected).all(|(step, index)| (step - f64::from(index)).abs() < 1e-6));
    assert_error_contains(open_tasks(1e-6), "the number of rows");
}
