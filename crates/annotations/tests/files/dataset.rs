use std::fs;
use std::path::Path;

use sfmvit_annotations::{Dataset, DatasetKind, Finding, Label, VideoLength};

use crate::{assert_error_contains, create_directory, write_file};

/// Measures a mock video at 25 fps. A mock video file contains its frame count as text.
fn measure_video(path: &Path) -> Result<VideoLength, String> {
    let frame_count = match path.read_dir() {
        Ok(entries) => entries.count() as u64,
        Err(_) => fs::read_to_string(path).unwrap().parse().map_err(|_| "not a video")?,
    };
    Ok(VideoLength { seconds: frame_count as f64 / 25.0, frame_count })
}

#[test]
fn audit_counts_valid_dataset_without_findings() {
    let root = create_directory(&[
        ("labels.txt", "walk\ntalk"),
        ("train.csv", "8.2 café,1,0,0,1,1,1,0\n8.2 café,1,0,0,1,1,2,0\n8.2 café,2,0,0,1,1,1,0"),
        ("val.csv", "b.1,0,0,0,1,1,1,0\nb.1,0,0,0,.5,1,2,1"),
        ("videos/8.2 cafe\u{301}.MP4", "51"),
        ("videos/8.2 café.ass", "subtitles"),
        ("videos/b.1/1.png", ""),
    ]);
    let dataset = Dataset::open(root.path()).unwrap();
    assert_eq!(
        (dataset.kind, dataset.held_out_split().unwrap().name),
        (DatasetKind::Custom, "val")
    );
    let audit = dataset.audit(measure_video);
    assert_eq!(audit.findings, []);
    let train = &audit.splits[0];
    assert_eq!(
        (train.video_count, train.keyframe_count, train.box_count, train.row_count),
        (1, 2, 2, 3)
    );
    assert_eq!(train.actions.iter().map(|action| action.box_count).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn audit_reports_video_and_row_findings() {
    let root = create_directory(&[
        ("actions.pbtxt", "item { id: 1 name: 'walk' } item { id: 2 name: 'talk' }"),
        (
            "train.csv",
            "gone,1,0,0,1,1,1\nbad,1,0,0,1,1,2\nlate,12,0,0,1,1,7\nlate,20,0,0,0,1,1\nlate,20,0,0,0,1,1",
        ),
        ("val.csv", "bad,2,0,0,1,1,1\nshort,0,0,0,1,1,1\nshort,2,0,0,1,1,1"),
        ("videos/bad.mp4", "?"),
        ("videos/late.mkv", "250"),
        ("videos/short.mkv", "50"),
    ]);
    let file = || root.path().join("train.csv");
    let expected = [
        Finding::MissingVideos { videos: vec!["gone".into()] },
        Finding::UnreadableVideo { video: "bad".into(), reason: "not a video".into() },
        Finding::BeyondEnd {
            video: "late".into(),
            keyframe_count: 2,
            last_time: 20.0,
            seconds: 10.0,
            offset: Some(11.0),
        },
        Finding::BeyondEnd {
            video: "short".into(),
            keyframe_count: 1,
            last_time: 2.0,
            seconds: 2.0,
            offset: None,
        },
        Finding::UnknownActions { file: file(), ids: vec![7], row_count: 1 },
        Finding::NoArea { file: file(), row_count: 2 },
        Finding::RepeatedRows { file: file(), row_count: 1 },
        Finding::NoExamples { split: "val", actions: vec![Label { id: 2, name: "talk".into() }] },
        Finding::SharedVideos { split: "val", videos: vec!["bad".into()] },
    ];
    assert_eq!(Dataset::open(root.path()).unwrap().audit(measure_video).findings, expected);
}

#[test]
fn audit_suggests_900_second_offset_for_trimmed_ava_videos() {
    let root = create_directory(&[
        ("annotations/ava_val_v2.2.csv", "film,0902,0,0,1,1,12,0\nfilm,1000,0,0,1,1,12,0"),
        ("annotations/ava_test_v2.2.csv", "other,0902"),
        ("videos_15min/film.mkv", "22525"),
    ]);
    let dataset = Dataset::open(root.path()).unwrap();
    assert_eq!((dataset.kind, dataset.labels.len()), (DatasetKind::Ava, 60));
    let beyond_end = Finding::BeyondEnd {
        video: "film".into(),
        keyframe_count: 2,
        last_time: 1000.0,
        seconds: 901.0,
        offset: Some(900.0),
    };
    assert_eq!(
        dataset.audit(measure_video).findings[..2],
        [beyond_end, Finding::MissingSplit { split: "train" }]
    );
}

#[test]
fn audit_checks_chaotic_world_by_frame_number() {
    let rows = [1, 2, 50].map(|frame| {
        format!("RIOT,{frame:06},0,0,1,1,0,1,1,60,{},0.04,2.4\n", f64::from(frame) / 25.0)
    });
    let root = create_directory(&[
        ("AR_ava_format/chaos_test_1fps.csv", &rows.concat()),
        ("AR_ava_format/chaos_test_exclude.csv", "RIOT,000050"),
        ("frames/RIOT/RIOT_000001.png", ""),
    ]);
    for subdirectory in ["", "AR_ava_format"] {
        let audit = Dataset::open(root.path().join(subdirectory)).unwrap().audit(measure_video);
        assert_eq!(
            (audit.kind, audit.splits[0].excluded_keyframe_count),
            (DatasetKind::ChaoticWorld, 1)
        );
        assert_eq!(
            audit.findings[0],
            Finding::MissingFrames {
                video: "RIOT".into(),
                keyframe_count: 1,
                last_frame: 2,
                frame_count: 1
            }
        );
    }
}

#[test]
fn open_reports_missing_dataset_files() {
    let root = create_directory(&[("000001.png", "")]);
    assert!(!Dataset::is_dataset(root.path()));
    assert_error_contains(Dataset::open(root.path()), "expected train.csv");
    write_file(root.path(), "train.csv", "v,1,0,0,1,1,1");
    assert!(Dataset::is_dataset(root.path()));
    assert_error_contains(Dataset::open(root.path()), "add labels.txt");
}

#[test]
fn fps_prefers_fps_file_to_dataset_default() {
    let root = create_directory(&[("labels.txt", "walk"), ("val.csv", "v,1,0,0,1,1,1")]);
    assert_eq!(Dataset::open(&root).unwrap().fps(), None);
    for (text, expected) in
        [("30\n", 30.0), ("\u{feff}12,5\r\n", 12.5), ("30000/1001", 30000.0 / 1001.0)]
    {
        write_file(root.path(), "fps.txt", text);
        assert_eq!(Dataset::open(&root).unwrap().fps(), Some(expected));
    }
    for text in ["", "0", "30/0", "fast", "25\n30"] {
        write_file(root.path(), "fps.txt", text);
        assert_error_contains(Dataset::open(&root), "fps.txt: the frame rate");
    }
    let ava = create_directory(&[("ava_val_v2.2.csv", "v,902,0,0,1,1,1")]);
    assert_eq!(Dataset::open(&ava).unwrap().fps(), Some(30.0));
    write_file(ava.path(), "fps.txt", "10");
    assert_eq!(Dataset::open(&ava).unwrap().fps(), Some(10.0));
}

#[test]
fn open_resolves_qualified_video_ids_and_rejects_ambiguous_ids() {
    let names =
        ["a/c.mp4", "a/cover.jpg", "b/c.mp4", "c.avi", "c/1.jpg", "b/d.ASF", "b/e/1.png", "f.xyz"];
    let root = create_directory(&[("labels.txt", "walk")]);
    names.iter().for_each(|name| drop(write_file(&root.path().join("videos"), name, "\0")));
    let open_with_id = |id: &str| {
        write_file(root.path(), "val.csv", format!("{id},1,0,0,1,1,1"));
        Dataset::open(&root)
    };
    for (id, expected) in [
        ("a/c", "a/c.mp4"),
        ("b\\c.mp4", "b/c.mp4"),
        ("c.avi", "c.avi"),
        ("c/", "c"),
        ("d", "b/d.ASF"),
        ("b/e", "b/e"),
        ("f", "f.xyz"),
    ] {
        let expected = root.path().join("videos").join(expected);
        assert_eq!(open_with_id(id).unwrap().video_path(id), Some(&*expected));
    }
    assert_eq!(open_with_id("a").unwrap().video_path("a"), None);
    let message = open_with_id("c").unwrap_err().to_string().replace('\\', "/");
    for part in ["val.csv, line 1: the video id \"c\" matches", "a/c.mp4", "b/c.mp4", "c.avi"] {
        assert!(message.contains(part), "{message}");
    }
}
