//! Track ids and action spans on small scenes with known results.

use sfmvit_tracking::{Action, Actor, BoundingBox, Keyframe, Summary, Tracker};

fn create_person_box(x: f64) -> BoundingBox {
    BoundingBox::new(x, 0.3, x + 0.08, 0.8).unwrap()
}

/// Returns the ids on keyframes `interval` seconds apart. `scene` lists each keyframe's left edges.
fn track_scene(interval: f64, scene: &[&[f64]]) -> Vec<Vec<u64>> {
    let mut tracker = Tracker::new(interval);
    let track_keyframe = |(index, left_edges): (usize, &&[f64])| {
        let boxes: Vec<_> = left_edges.iter().copied().map(create_person_box).collect();
        tracker.update(index as f64 * interval, &boxes).unwrap()
    };
    scene.iter().enumerate().map(track_keyframe).collect()
}

#[test]
fn tracker_keeps_ids_of_crossing_people_without_box_overlap() {
    let scene: [&[f64]; 4] = [&[0.05, 0.85], &[0.7, 0.2], &[0.35, 0.55], &[0.4, 0.5]];
    assert_eq!(track_scene(1.0, &scene), [[1, 2], [2, 1], [1, 2], [2, 1]]);
}

#[test]
fn tracker_keeps_unmatched_tracks_until_max_age() {
    let scene: [&[f64]; 6] = [&[0.5], &[], &[0.5], &[], &[], &[0.5]];
    assert_eq!(track_scene(1.0, &scene).concat(), [1, 1, 2]);
    assert_eq!(track_scene(0.2, &scene).concat(), [1, 1, 1]);
    assert_eq!(track_scene(10.0, &[&[0.5], &[0.5]]).concat(), [1, 1]);
}

#[test]
fn tracker_creates_new_track_for_distant_box() {
    assert_eq!(track_scene(1.0, &[&[0.0], &[0.9], &[0.0, 0.9]]).concat(), [1, 2, 1, 2]);
}

#[test]
fn tracker_assigns_distinct_ids_to_identical_and_empty_boxes() {
    let empty = BoundingBox::new(0.1, 0.1, 0.1, 0.1).unwrap();
    let boxes = [create_person_box(0.5), create_person_box(0.5), empty];
    let mut tracker = Tracker::new(1.0);
    assert_eq!(tracker.update(0.0, &boxes).unwrap(), [1, 2, 3]);
    assert_eq!(tracker.update(0.0, &boxes).unwrap(), [1, 2, 3]);
}

#[test]
fn tracker_rejects_decreasing_and_nan_times() {
    let mut tracker = Tracker::new(1.0);
    tracker.update(2.0, &[]).unwrap();
    assert!(tracker.update(1.0, &[]).is_err());
    assert!(tracker.update(f64::NAN, &[]).is_err());
}

fn create_keyframe(time: f64, walk_score: f32) -> Keyframe {
    let actors = vec![Actor {
        score: None,
        id: 7,
        bounds: BoundingBox::new(0.0, 0.25, 0.5, 1.0).unwrap(),
        actions: vec![Action::new("walk", walk_score), Action::new("talk", 0.75)],
    }];
    Keyframe { time, actors }
}

#[test]
fn summary_returns_spans_when_they_end() {
    let mut summary = Summary::new(1.0, 0.5);
    let mut lines = Vec::new();
    for (time, walk_score) in [(0.0, 0.6), (1.0, 0.8), (2.0, 0.1), (3.0, 0.9)] {
        let ended_spans = summary.update(&create_keyframe(time, walk_score)).unwrap();
        lines.extend(ended_spans.iter().map(|span| format!("{time}: {span}")));
    }
    lines.extend(summary.finish().iter().map(ToString::to_string));
    let expected = [
        "3: person 7: walk from 0 s to 1 s (0.70)",
        "person 7: talk from 0 s to 3 s (0.75)",
        "person 7: walk at 3 s (0.90)",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn keyframe_round_trips_through_one_json_line() {
    let line = r#"{"time":2.0,"people":[{"id":7,"box":[0.0,0.25,0.5,1.0],"actions":[{"name":"walk","score":0.5},{"name":"talk","score":0.75}]}]}"#;
    assert_eq!(serde_json::to_string(&create_keyframe(2.0, 0.5)).unwrap(), line);
    assert_eq!(serde_json::from_str::<Keyframe>(line).unwrap(), create_keyframe(2.0, 0.5));
}
