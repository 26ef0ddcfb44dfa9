//! Datasets of time spans.

use std::ops::Range;

use sfmvit_annotations::{ClipDataset, Result, SpanDataset};

use crate::{assert_error_contains, create_directory, write_file};

type Spans = Vec<(Range<f64>, usize)>;

/// Lists each video's id, and its spans with their action indices.
fn list_videos<'a>(dataset: &'a SpanDataset, split: &str) -> Vec<(&'a str, Spans)> {
    let videos = dataset.split(split).unwrap().videos.iter();
    videos
        .map(|video| {
            let spans = video.spans.iter().map(|span| (span.seconds.clone(), span.action_index));
            (video.id.as_str(), spans.collect())
        })
        .collect()
}

fn open_table(content: impl AsRef<[u8]>) -> Result<SpanDataset> {
    let root = create_directory(&[("videos/a.mp4", "a"), ("videos/b.mp4", "b")]);
    write_file(root.path(), "spans.csv", content);
    SpanDataset::open(root.path())
}

#[test]
fn open_reads_spreadsheet_variants() {
    let plain = "a,1.5,62,sit down\na.mp4,3600,,Sit_Down\n";
    let utf16 = "\u{feff}a\t1.5\t62\tsit down\r\na\t3600\t\tsit  down";
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    for content in [
        plain.as_bytes(),
        &utf16,
        "\u{feff}Video;Start;End;Action\r\n\r\na;1,5;1:02,0;sit down;\r\n;;;\r\na;1:00:00;;sit down".as_bytes(),
        b"My spans\nlabel,note,End (s),Start (s),file\nsit down,\"x, y\",62,\"1,5\",a\nsit down,,,60:00,a\n,,,,b",
        b"Datei,Beginn,Ende,Aktion\nb\na,1.5,62,sit down\na,3600,,sit down",
    ] {
        let dataset = open_table(content).unwrap();
        let spans = vec![(1.5..62.0, 0), (3600.0..f64::INFINITY, 0)];
        assert_eq!(list_videos(&dataset, "train"), [("a", spans), ("b", vec![])]);
        assert_eq!((dataset.labels.len(), dataset.labels.name(1)), (1, Some("sit down")));
        dataset.check_for_training().unwrap();
    }
}

#[test]
fn open_rejects_invalid_rows() {
    for (row, expected) in [
        ("a,5,2,run", "line 2: the span \"5 to 2\""),
        ("a,1:75,200,run", "is not a time"),
        ("a,-1,2,run", "is not a time"),
        ("a,1,1e30,run", "is not a time"),
        ("a,1,2", "has no action"),
        ("a,1,5,2,5,run", "has 6 columns"),
        ("a,1,2,\"sit\ndown\"", "a quote is not closed"),
        (",1,2,run", "video id is empty"),
    ] {
        assert_error_contains(open_table(format!("a,0,1,run\n{row}")), expected);
    }
    assert_error_contains(
        open_table("video,start_frame,end_frame,action\na,1,9,run"),
        "not a time",
    );
    assert_error_contains(open_table("video,start,end,action\n"), "have no action");
    let misspelt = open_table("aa,1,2,run").unwrap();
    assert_error_contains(misspelt.check_for_training(), "\"aa\" was not found");
}

#[test]
fn open_assigns_background_videos_to_splits() {
    let root = create_directory(&[
        ("train.csv", "a,1,2,run\n"),
        ("val.csv", "video\nb.mp4\n"),
        ("a.mp4", "a"),
        ("b.mp4", "b"),
        ("c.mp4", "c"),
        ("runs/first/log.txt", ""),
    ]);
    let dataset = SpanDataset::open(root.path()).unwrap();
    assert_eq!(list_videos(&dataset, "train"), [("a", vec![(1.0..2.0, 0)]), ("c", vec![])]);
    assert_eq!(list_videos(&dataset, "val"), [("b", vec![])]);
    write_file(root.path(), "test.csv", "a.mp4,3,4,run");
    let overlapping = SpanDataset::open(root.path()).unwrap();
    assert_error_contains(overlapping.check_for_training(), "in the training split too");
}

#[test]
fn is_dataset_leaves_other_datasets() {
    const SPANS: &str = "a,1,2,run";
    let is_dataset = |files: &[_]| SpanDataset::is_dataset(create_directory(files).path());
    assert!(is_dataset(&[("mine.csv", SPANS), ("notes.csv", "a,b")]));
    for files in [
        &[("train.csv", "label,youtube_id,time_start,time_end,split\nrun,123,1,11,train")][..],
        &[("train.csv", "run,abc,1,11")],
        &[("train.csv", "a.mp4,run")],
        &[("train.csv", "video,time,x1,y1,x2,y2,action,start,end\na,1,0,0,1,1,1,0,2")],
        &[("train.csv", "a,1,0,0,1,1,1"), ("spans.csv", SPANS)],
        &[("ava_train_v2.2.csv", "a,1,0,0,1,1,1"), ("test.csv", SPANS)],
        &[("train/run/a.mp4", ""), ("mine.csv", SPANS)],
        &[("first.csv", SPANS), ("second.csv", SPANS)],
    ] {
        assert!(!is_dataset(files), "{files:?}");
    }
}

#[test]
fn from_clips_converts_background_classes() {
    let convert = |files: &[_]| {
        SpanDataset::from_clips(&ClipDataset::open(create_directory(files).path(), 1).unwrap())
    };
    let dataset = convert(&[("train/Normal/a.mp4", ""), ("train/run/b.mp4", "")]);
    assert_eq!((dataset.labels.len(), dataset.labels.name(1)), (1, Some("run")));
    let spans = Vec::from_iter(list_videos(&dataset, "train").into_iter().map(|video| video.1));
    assert_eq!(spans, [vec![], vec![(0.0..f64::INFINITY, 0)]]);
    assert_eq!(convert(&[("train/none/a.mp4", ""), ("train/other/b.mp4", "")]).labels.len(), 2);
}

#[test]
fn open_reads_durations() {
    for header in ["video,start,duration,action", "Datei,Beginn,Length (s),Aktion"] {
        let dataset = open_table(format!("{header}\na,2,5,run")).unwrap();
        assert_eq!(list_videos(&dataset, "train")[0].1, [(2.0..7.0, 0)]);
        assert_error_contains(open_table(format!("{header}\na,2,0,run")), "must be above 0");
    }
}

#[test]
fn open_skips_renderings_and_warns_of_dropped_actions() {
    let root = create_directory(&[
        ("spans.csv", "a,1,2,run\na,3,4,sit"),
        ("labels.txt", "run"),
        ("a.mp4", "a"),
        ("rendering.mp4", sfmvit_files::GENERATOR_MARK),
    ]);
    let dataset = SpanDataset::open(root.path()).unwrap();
    assert_eq!(list_videos(&dataset, "train"), [("a", vec![(1.0..2.0, 0)])]);
    assert!(dataset.warnings[0].ends_with(": \"sit\"."));
}

#[test]
fn open_matches_whole_relative_paths() {
    for (name, is_found) in
        [("day2/cam.mp4", false), ("cam", true), ("day1/cam", true), (r"C:\x\day1\cam.avi", true)]
    {
        let row = format!("{name},1,2,run");
        let root = create_directory(&[("spans.csv", &row), ("videos/day1/cam.mp4", "")]);
        let dataset = SpanDataset::open(root.path()).unwrap();
        assert_eq!(dataset.splits[0].iter_missing_ids().next().is_none(), is_found, "{name}");
    }
}
