use sfmvit_annotations::{BoxFile, BoxKeyframe, BoxSettings, Dataset, Result};
use tempfile::TempDir;

use crate::{assert_error_contains, create_box, get_timed_keyframes, resolve_frames, write_file};

const PERSON_AND_CAR: &str = "0 0.3 0.5 0.3 0.4 0.9\r\n\r\n2 0.5 0.5 1 1\r\n";

fn read_label_directory(
    files: &[(&str, &str)],
    directory: &str,
    settings: BoxSettings,
) -> Result<BoxFile> {
    let root = TempDir::new().unwrap();
    for (name, content) in files {
        write_file(root.path(), name, content);
    }
    BoxFile::read(root.path().join(directory), &settings)
}

#[test]
fn read_parses_video_id_from_file_or_directory_name() {
    let names = [
        ("out/cam_2_50.txt", "out"),
        ("out/labels/cam_2_000050.txt", "out"),
        ("out/cam_2/frame_000050.txt", "out"),
        ("cam_2/obj_train_data/frame_000050.txt", "cam_2"),
        ("cam_2/labels/50.txt", "cam_2/labels"),
    ];
    for (name, directory) in names {
        let file = read_label_directory(
            &[(name, PERSON_AND_CAR), ("out/classes.txt", "person")],
            directory,
            BoxSettings::default(),
        )
        .unwrap();
        // A frame directory with 1-based file numbers, at 49 fps.
        let expected = BoxKeyframe {
            seconds: 1.0,
            frame: Some(50),
            boxes: vec![create_box([0.15, 0.3, 0.45, 0.7])],
        };
        assert_eq!(resolve_frames(&file, "cam_2", 49.0, Some(1)).unwrap(), [expected], "{name}");
        assert_eq!(file.dropped().other_class_count, 1);
    }
}

#[test]
fn read_applies_fps_and_class_settings() {
    let settings =
        BoxSettings { annotation_fps: Some(10.0), yolo_class: None, ..BoxSettings::default() };
    let file =
        read_label_directory(&[("v_100.txt", PERSON_AND_CAR), ("v_20.txt", "")], "", settings)
            .unwrap();
    let actual: Vec<_> = get_timed_keyframes(&file, "v")
        .iter()
        .map(|keyframe| (keyframe.seconds, keyframe.boxes.len()))
        .collect();
    assert_eq!(actual, [(2.0, 0), (10.0, 2)]);
}

#[test]
fn read_rejects_invalid_label_files() {
    let read_single_file =
        |name, content| read_label_directory(&[(name, content)], "", BoxSettings::default());
    assert_error_contains(read_single_file("v_1.png", ""), "no YOLO labels");
    assert_error_contains(
        read_single_file("street.txt", ""),
        "street.txt: the name has no frame number",
    );
    assert_error_contains(
        read_single_file("v_1.txt", "\n0 160 90 30 60"),
        "v_1.txt, line 2: the box",
    );
    assert_error_contains(
        read_single_file("v_1.txt", "0 .1 .1 .2 .1 .2 .2 .1 .2"),
        "polygons and keypoints",
    );
}

#[test]
fn to_yolo_labels_deduplicates_boxes_and_round_trips() {
    let root = TempDir::new().unwrap();
    let rows = "\
        cam_2,1,0.15,0.3,0.45,0.7,1\n\
        cam_2,1,0.15,0.3,0.45,0.7,2\n\
        cam_2,1,-0.1,0.5,0.2,1.2,1\n\
        cam_2,1,1.1,0.5,1.2,0.6,1\n\
        cam_2,2,0.1,0.1,0.2,0.2,1\n\
        day/cam,1,0.1,0.2,0.3,0.4,1\n\
        img,1,0.123456,0.2,0.3,0.4,1\n";
    write_file(root.path(), "train.csv", rows);
    write_file(root.path(), "train_exclude.csv", "cam_2,2\n");
    write_file(root.path(), "labels.txt", "stand\ntalk\n");
    let labels = Dataset::open(&root).unwrap().splits[0].to_yolo_labels();
    assert_eq!(labels.len(), 3);
    assert_eq!(labels[0].to_text(), "0 0.3 0.5 0.3 0.4\n0 0.1 0.75 0.2 0.5\n");

    let output_directory = root.path().join("labels/train");
    for keyframe_labels in &labels {
        write_file(
            &output_directory,
            keyframe_labels.to_file_name(31).to_str().unwrap(),
            keyframe_labels.to_text(),
        );
    }
    let file = BoxFile::read(&output_directory, &BoxSettings::default()).unwrap();
    for keyframe_labels in labels {
        let expected = BoxKeyframe { seconds: 1.0, frame: Some(31), boxes: keyframe_labels.boxes };
        assert_eq!(
            resolve_frames(&file, &keyframe_labels.keyframe.video, 30.0, None).unwrap(),
            [expected]
        );
    }
}

#[test]
fn resolve_detects_first_frame_number() {
    // In each case, the last file is for the frame that starts at 2 s of a 30 fps video.
    let cases: [(&[&str], Option<u64>); 7] = [
        (&["v_61.txt"], None),
        (&["v/frame_000060.txt"], None),
        (&["v_0.txt", "v_60.txt"], None),
        (&["v/img_00061.txt"], Some(1)),
        (&["v/img_00060.txt"], Some(0)),
        (&["v/frame_001060.txt"], Some(1000)),
        (&["v/frame_000000.txt", "v/frame_000060.txt"], Some(1)),
    ];
    for (names, first_file_number) in cases {
        let files = Vec::from_iter(names.iter().map(|&name| (name, PERSON_AND_CAR)));
        let file = read_label_directory(&files, "", BoxSettings::default()).unwrap();
        let last = resolve_frames(&file, "v", 30.0, first_file_number).unwrap().pop().unwrap();
        assert_eq!((last.seconds, last.frame), (2.0, Some(61)), "{names:?}");
    }
    let file = read_label_directory(&[("v_101.txt", "")], "", BoxSettings::default()).unwrap();
    assert_eq!(
        resolve_frames(&file, "v", 30.0, None).unwrap_err().to_string(),
        "the box file names frame 101, but the video's 100 frames are numbered from 1"
    );
}

#[test]
fn min_score_ignores_track_ids() {
    let settings = BoxSettings { min_score: Some(0.5), ..BoxSettings::default() };
    for (first, second, expected_count) in [
        ("0", "3", 2),
        ("0.2", "1", 1),
        ("0", "0.9", 1),
        ("0.2 7", "0.9 0", 1),
        ("7 0.2", "0 0.9", 1),
    ] {
        let text = format!("0 .2 .5 .1 .1 {first}\n0 .7 .5 .1 .1 {second}\n");
        let file = read_label_directory(&[("v_1.txt", &text)], "", settings).unwrap();
        let boxes = resolve_frames(&file, "v", 25.0, None).unwrap().remove(0).boxes;
        assert_eq!((boxes.len(), boxes.last().unwrap().x1()), (expected_count, 0.65), "{text:?}");
    }
}

#[test]
fn frame_numbers_setting_assigns_chaotic_world_times() {
    let settings = BoxSettings { frame_numbers: true, ..BoxSettings::default() };
    let file =
        read_label_directory(&[("v/frame_000050.txt", PERSON_AND_CAR)], "", settings).unwrap();
    let keyframe = resolve_frames(&file, "v", 25.0, None).unwrap().remove(0);
    assert_eq!((keyframe.seconds, keyframe.frame), (2.0, Some(50)));
}
