use std::path::Path;

use sfmvit_annotations::{ClipDataset, Result, read_text};
use sfmvit_files::is_video_path;
use tempfile::TempDir;

use crate::{assert_error_contains, read_content, write_file};

/// Creates a directory with the text `files`, and `videos` that all have distinct content.
fn create_dataset(files: &[(&str, &str)], videos: &[&str]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, content) in files.iter().copied().chain(videos.iter().map(|&name| (name, name))) {
        write_file(directory.path(), name, content);
    }
    directory
}

/// Opens the dataset and formats each clip as `split class path seconds`.
fn describe_clips(directory: &TempDir, split_number: u8) -> Result<Vec<String>> {
    let dataset = ClipDataset::open(directory.path(), split_number)?;
    let mut lines = Vec::new();
    for split in &dataset.splits {
        for clip in &split.clips {
            let class = &dataset.labels.get(clip.class).unwrap().name;
            let path = clip.path.as_ref().map(|path| path.strip_prefix(directory.path()).unwrap());
            let path = path.map_or("missing".into(), |path| path.to_string_lossy());
            let seconds =
                clip.seconds.as_ref().map(|span| format!(" {span:?}")).unwrap_or_default();
            lines.push(format!("{} {class} {}{seconds}", split.name, path.replace('\\', "/")));
        }
    }
    Ok(lines)
}

fn read_clips(files: &[(&str, &str)], videos: &[&str]) -> Result<Vec<String>> {
    describe_clips(&create_dataset(files, videos), 1)
}

#[test]
fn open_reads_class_directories_and_skips_non_videos() {
    let videos = [
        "train/run/1.MP4",
        "train/run/._1.MP4",
        "train/run/Thumbs.db",
        "train/run/folder.jpg",
        "train/.DS_Store",
        "train/walk/2/001.png",
        "train/walk/monday/3.avi",
        "Validation/run/1.MP4",
        "test/walk/4.mkv",
    ];
    let directory = create_dataset(&[], &videos);
    let expected = [
        "train run train/run/1.MP4",
        "train walk train/walk/2",
        "train walk train/walk/monday/3.avi",
        "val run Validation/run/1.MP4",
        "test walk test/walk/4.mkv",
    ];
    assert_eq!(describe_clips(&directory, 1).unwrap(), expected);
    assert_eq!(
        ClipDataset::open(directory.path(), 1).unwrap().held_out_split().unwrap().name,
        "val"
    );
    assert_error_contains(describe_clips(&directory, 2), "only UCF101 and HMDB51");
    assert_error_contains(
        read_clips(&[], &["train/run/1.mp4", "train/2.mp4"]),
        "2.mp4: the video has no class",
    );
}

#[test]
fn is_dataset_rejects_box_and_image_datasets() {
    let is_dataset =
        |files: &[(&str, &str)]| ClipDataset::is_dataset(create_dataset(files, &[]).path());
    assert!(is_dataset(&[("train.csv", "a.mp4,1")]));
    assert!(is_dataset(&[("val.csv", "label,youtube_id,time_start,time_end,is_cc\na,b,1,2,0")]));
    assert!(!is_dataset(&[("train.csv", "a,2,0.1,0.1,0.5,0.5,1,0")]));
    let after_empty_keyframes = "a,1\n".repeat(200) + "a,2,0.1,0.1,0.5,0.5,1,0";
    assert!(!is_dataset(&[("train.csv", &after_empty_keyframes)]));
    assert!(!is_dataset(&[("train/images/1.png", ""), ("train/labels/1.txt", "")]));
    assert!(!is_dataset(&[("001.png", "")]));
}

#[test]
fn open_parses_all_list_variants_identically() {
    let lists = [
        "take 1, b.mp4 wash hands\nclips/é.avi eat",
        "\u{feff}\"take 1, b.mp4\",wash hands\r\n\r\nclips\\é.avi,eat,,\r\n",
        "# Kitchen\ntake 1, b.mp4\twash hands\nclips/e\u{301}.avi\teat\n",
        "Kitchen\n\nDatei;Klasse\ntake 1, b.mp4;wash hands\nclips/é.avi;eat\n",
        "wash hands;take 1, b.mp4\neat;clips/é.avi\n",
        "Kitchen\n,Label,Video Path\n0,wash hands,\"take 1, b\"\n,Label,Video Path\n1,eat,clips/é\n",
    ];
    for list in lists {
        let actual = read_clips(&[("train.csv", list)], &["videos/take 1, b.mp4", "clips/é.avi"]);
        let expected = ["train wash hands videos/take 1, b.mp4", "train eat clips/é.avi"];
        assert_eq!(actual.unwrap(), expected, "{list:?}");
    }
}

#[test]
fn open_resolves_paths_without_split_or_class() {
    let lists = [("train.txt", "1.mp4 a\nrun 2 90 a\n3.mp4 a"), ("test.txt", "1.mp4 a")];
    let actual =
        read_clips(&lists, &["train/1.mp4", "frames/run 2/1.jpg", "test/a/1.mp4"]).unwrap();
    let expected =
        ["train a train/1.mp4", "train a frames/run 2", "train a missing", "test a test/a/1.mp4"];
    assert_eq!(actual, expected);
}

#[test]
fn open_keeps_first_row_with_missing_directory() {
    let list = "Ordner,Klasse\ngone,a\nb,a\nc,a";
    let actual = read_clips(&[("train.csv", list)], &["b/1.png", "c/1.png"]).unwrap();
    assert_eq!(actual, ["train a missing", "train a b", "train a c"]);
}

#[test]
fn open_reports_invalid_rows() {
    let read_list = |text| read_clips(&[("train.txt", text)], &["a.mp4"]);
    assert_error_contains(read_list("a.mp4 x\nb.mp4\n"), "line 2: the row has 1 column");
    assert_error_contains(read_list("a.mp4,x\nb.mp4,x,y\n"), "line 2: the row has 3 columns");
    assert_error_contains(read_list("a.mp4 3 5\n"), "a video must have exactly one class");
    assert_error_contains(
        read_list("a.mp4 x\na.mp4 y\n"),
        "line 2: the video \"a.mp4\" is listed earlier",
    );
    assert_error_contains(
        read_list("a.mp4 Run\nb.mp4 run\n"),
        "\"Run\" and \"run\" are nearly identical",
    );
    assert_error_contains(read_list("a.mp4 sit down\nb.mp4 ｓit_down.\n"), "are nearly identical");
    assert_error_contains(read_list("a.mp4,r\u{1b}un\n"), "control character");
    assert_error_contains(
        read_list("a.mp4,1\nTotal,1\n"),
        "line 2: the video \"Total\" appears to be a summary row",
    );
    assert_error_contains(read_list("path,label\n"), "has no videos");
    let conflicting_lists = [("train.txt", "a.mp4 x"), ("train.csv", "a.mp4,x")];
    assert_error_contains(read_clips(&conflicting_lists, &[]), "keep one of the two");
}

#[test]
fn open_resolves_numeric_labels_with_label_map() {
    let read_with_label_map =
        |list, map| read_clips(&[("train.txt", list), ("labels.txt", map)], &[]);
    let expected = ["train walk missing", "train run missing"];
    for (list, map) in [
        ("a 0\nb 1", "walk\nrun"),
        ("a 1\nb 2.0", "walk\nrun"),
        ("a 0\nb 1", "1 walk\n2 run"),
        ("a 1\nb 2", "1: walk\n2: run\n3: sit"),
        ("a 0\nb 1", "# classes\nwalk\nrun"),
        ("a 1\nb 3", "walk\n\nrun"),
        ("a 0\nb 1", "id,name,note\n0.0,walk,x\n1.0,run,y"),
        ("a Walk\nb run", "run\nwalk"),
    ] {
        assert_eq!(read_with_label_map(list, map).unwrap(), expected, "{list:?} {map:?}");
    }
    assert_error_contains(read_with_label_map("a 1\nb 2", "walk\nrun\nsit"), "from 0 or from 1");
    assert_error_contains(
        read_with_label_map("a 0\nb 2", "walk\nrun"),
        "line 2: the class \"2\" is out of range",
    );
    assert_error_contains(
        read_with_label_map("a 1\nb 2", "0 walk\n1 run"),
        "line 2: the class \"2\" is out of range",
    );
    assert_error_contains(read_with_label_map("a sit", "walk\nrun"), "not in the label map");

    let unmapped = create_dataset(&[("train.txt", "a 10\nb 2\nc 2.0")], &[]);
    let labels = ClipDataset::open(unmapped.path(), 1).unwrap().labels;
    assert_eq!(labels.iter().map(|label| label.id).collect::<Vec<_>>(), [2, 10]);
}

#[test]
fn open_rejects_class_without_training_videos() {
    assert_error_contains(
        read_clips(&[], &["train/a/1.mp4", "val/b/2.mp4"]),
        "\"b\" has no training video",
    );
}

#[test]
fn open_reads_ucf101_classes_from_paths() {
    let lists = [
        ("ucfTrainTestlist/classInd.txt", "1 Dive\r\n2 HandStand\r\n"),
        ("ucfTrainTestlist/trainlist02.txt", "Dive/v_1.avi 1\r\nHandStand/v_Hand_2.avi 2\r\n"),
        ("ucfTrainTestlist/testlist02.txt", "Dive/v_3.avi\r\nDive/v_4.avi\r\n"),
    ];
    let directory =
        create_dataset(&lists, &["UCF-101/Dive/v_1.avi", "v_hand_2.mp4", "rgb/v_3/1.jpg"]);
    let expected = [
        "train Dive UCF-101/Dive/v_1.avi",
        "train HandStand v_hand_2.mp4",
        "test Dive rgb/v_3",
        "test Dive missing",
    ];
    assert_eq!(describe_clips(&directory, 2).unwrap(), expected);
    assert_error_contains(describe_clips(&directory, 1), "has no list files");
    assert_error_contains(describe_clips(&directory, 4), "is not 1, 2 or 3");
}

#[test]
fn open_reads_hmdb51_split_tags() {
    let list = "test_train_splits/testTrainMulti_7030_splits/sit_up_test_split1.txt";
    let videos = ["org/sit_up/#1,a.avi", "org/sit_up/b.avi", "org/sit_up/c;.avi", "org/run/c;.avi"];
    let actual = read_clips(&[(list, "#1,a.avi 1 \nb.avi 0 \nc;.avi 2 \n")], &videos).unwrap();
    assert_eq!(actual, ["train sit_up org/sit_up/#1,a.avi", "test sit_up org/sit_up/c;.avi"]);
    assert_error_contains(read_clips(&[(list, "a.avi 3")], &[]), "line 1: the split tag \"3\"");
}

#[test]
fn open_sets_kinetics_time_range_only_for_untrimmed_videos() {
    let header = "label,youtube_id,time_start,time_end,split\n";
    let val = format!("{header}\"ski (sport)\",-a,7,17,val\nrun,b,0,10,val\nrun,c,5,15,val\n");
    let lists = [
        ("annotations/kinetics-400_val.csv", val.as_str()),
        ("annotations/kinetics-400_test.csv", "youtube_id,time_start,time_end\nd,1,11\n"),
    ];
    let actual =
        read_clips(&lists, &["val/-a_000007_000017.mp4", "raw/-a.mp4", "raw/b.webm"]).unwrap();
    let expected = [
        "val ski (sport) val/-a_000007_000017.mp4",
        "val run raw/b.webm 0.0..10.0",
        "val run missing",
    ];
    assert_eq!(actual, expected);
    let read_row = |row| read_clips(&[("val.csv", &format!("{header}{row}"))], &[]);
    assert_error_contains(read_row("run,b,9,2,val"), "line 2: the span \"9 to 2\"");
    assert_error_contains(read_row("run,#NAME?,1,2,val"), "spreadsheet");
}

#[test]
fn read_text_strips_bom_and_normalizes_newlines() {
    assert_eq!(read_content("\u{feff}a = 1\r\n", read_text).unwrap(), "a = 1\n");
}

#[test]
fn open_keeps_videos_with_uncommon_extensions() {
    let files =
        [("train/sit/2.unknown", "\0"), ("train/sit/2.eaf", "<xml/>"), ("train/sit/2.npy", "\0")];
    let videos = ["train/fall/1.asf", "train/fall/2.VOB", "train/walk/3/1.bmp"];
    let expected = [
        "train fall train/fall/1.asf",
        "train fall train/fall/2.VOB",
        "train sit train/sit/2.unknown",
        "train walk train/walk/3",
    ];
    assert_eq!(read_clips(&files, &videos).unwrap(), expected);
    assert_error_contains(
        read_clips(&[], &["train/a/1.mp4", "train/b/1.jpg"]),
        "b: this class has files but no video",
    );
    assert_eq!(
        ["a.H264", "a.jpg", "mp4"].map(|name| is_video_path(Path::new(name))),
        [true, false, false]
    );
}

#[test]
fn open_reads_optional_fps_file() {
    let get_fps =
        |files| ClipDataset::open(create_dataset(files, &["train/a/1.mp4"]), 1).unwrap().fps();
    assert_eq!((get_fps(&[]), get_fps(&[("fps.txt", "15")])), (None, Some(15.0)));
}
