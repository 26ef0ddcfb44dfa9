use sfmvit_annotations::{ClipDataset, Dataset, DuplicateVideo, Finding, Result};

use crate::{assert_error_contains, create_directory};

/// Checks and audits a dataset with the training video `a` and the validation video `val_id`.
fn check_detection_dataset(val_id: &str, videos: &[(&str, &str)]) -> (Result<()>, Vec<Finding>) {
    let val = format!("{val_id},2,0,0,1,1,1");
    let files = [("labels.txt", "walk"), ("train.csv", "a,1,0,0,1,1,1"), ("val.csv", &val)];
    let root = create_directory(&[&files, videos].concat());
    let dataset = Dataset::open(&root).unwrap();
    (dataset.check_for_training(), dataset.audit(|_| Err(String::new())).findings)
}

fn check_clip_dataset(files: &[(&str, &str)]) -> Result<()> {
    let root = create_directory(files);
    ClipDataset::open(&root, 1).unwrap().check_for_training()
}

#[test]
fn check_for_training_rejects_duplicate_detection_videos() {
    assert_error_contains(
        check_detection_dataset("a", &[]).0,
        "the val video \"a\" is in the training split too",
    );
    let cases: [(&str, &[(&str, &str)]); 3] = [
        ("a.mp4", &[("videos/a.mp4", "same")]),
        ("b", &[("videos/a.mp4", "same"), ("videos/b.mov", "same")]),
        (
            "b",
            &[
                ("frames/a/9.png", "first"),
                ("frames/a/10.png", "second"),
                ("frames/b/img_01.png", "first"),
                ("frames/b/img_02.png", "second"),
                ("frames/b/notes.txt", "copied"),
            ],
        ),
    ];
    for (id, videos) in cases {
        let (result, findings) = check_detection_dataset(id, videos);
        assert_error_contains(result, "is in the training split too, as \"a\"");
        let copy = DuplicateVideo { split: "val", video: id.into(), training_video: "a".into() };
        assert_eq!(findings.last(), Some(&Finding::CopiedVideos { copies: vec![copy] }));
    }
}

#[test]
fn check_for_training_accepts_equal_sizes_and_partial_matches() {
    let cases: [&[(&str, &str)]; 3] = [
        &[("videos/a.mp4", "1 same"), ("videos/b.mp4", "2 same")],
        &[("videos/a.mp4", ""), ("videos/b.mp4", "")],
        &[
            ("frames/a/1.png", "x"),
            ("frames/a/2.png", "z"),
            ("frames/b/1.png", "y"),
            ("frames/b/2.png", "z"),
        ],
    ];
    for videos in cases {
        check_detection_dataset("b", videos).0.unwrap();
    }
}

#[test]
fn check_for_training_rejects_duplicate_clips_and_single_class() {
    let train = [("train/a/1.mp4", "one"), ("train/b/2/1.png", "two")];
    check_clip_dataset(&[train[0], train[1], ("val/a/1.mp4", "new")]).unwrap();
    for copy in [("val/b/renamed.mp4", "one"), ("test/b/3/01.png", "two")] {
        assert_error_contains(
            check_clip_dataset(&[train[0], train[1], copy]),
            "is in the training split too",
        );
    }
    let lists = [("train.txt", "1.mp4 a\n2.mp4 b"), ("test.txt", "./1.mp4 a"), ("1.mp4", "one")];
    assert_error_contains(check_clip_dataset(&lists), "the test video \"./1.mp4\"");
    assert_error_contains(
        check_clip_dataset(&[train[0], ("labels.txt", "a\nb")]),
        "only the class \"a\"",
    );
}

#[test]
fn check_for_training_accepts_duplicates_in_published_benchmarks() {
    let lists = [("trainlist01.txt", "A/1.avi 1\nB/2.avi 2"), ("testlist01.txt", "A/3.avi")];
    check_clip_dataset(&[lists[0], lists[1], ("A/1.avi", "same"), ("A/3.avi", "same")]).unwrap();

    let ava = [("ava_train_v2.2.csv", "v,902,0,0,1,1,1"), ("ava_val_v2.2.csv", "v,903,0,0,1,1,1")];
    Dataset::open(create_directory(&ava)).unwrap().check_for_training().unwrap();
    let custom = create_directory(&[ava[0], ava[1], ("own.pbtxt", "item { id: 1 name: 'weld' }")]);
    assert_error_contains(
        Dataset::open(custom).unwrap().check_for_training(),
        "training split too",
    );
}
