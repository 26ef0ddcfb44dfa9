//! Tube pickles, written here in protocol 0.

use sfmvit_annotations::{Annotations, Dataset, DatasetKind, TimeUnit, read_label_map};

use crate::{assert_error_contains, create_box, create_directory, read_content};

/// Encodes a float32 array of tube rows as Python 2 does.
fn encode_tube(rows: &[[f32; 5]]) -> String {
    let bytes = rows.as_flattened().iter().flat_map(|value| value.to_le_bytes());
    let data: String = bytes.flat_map(u8::escape_ascii).map(char::from).collect();
    format!(
        "cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I{}\nI5\nt\
         cnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nS'{data}'\ntb",
        rows.len()
    )
}

/// The video `run/a.b` has two tubes, and `wave/é` has one. The two splits swap them.
fn create_pickle() -> String {
    let long = encode_tube(&[[1.0, 20.0, 10.0, 100.0, 50.0], [2.0, 40.0, 10.0, 120.0, 50.0]]);
    let short = encode_tube(&[[5.0, 0.0, 0.0, 200.0, 100.0]]);
    format!(
        "(dp0\nS'labels'\n(lS'run'\naS'wave'\nasS'gttubes'\n(dS'run/a.b'\np1\n\
         (dI0\n(l{long}asI1\n(l{short}assVwave/\\u00e9\np2\n(dI1\n(l{short}asss\
         S'resolution'\n(dg1\n(I100\nL200L\ntp3\nsg2\ng3\nss\
         S'train_videos'\n(l(lg1\naS'idle'\naa(lg2\naasS'test_videos'\n(l(lg2\naa(lg1\naas."
    )
}

#[test]
fn open_split_reads_each_split_number() {
    let pickle = create_pickle();
    let root = create_directory(&[
        ("Set-GT.pkl", &pickle),
        ("videos/run/a.b.mp4", "same"),
        ("Frames/wave/é/00001.png", "same"),
    ]);
    let dataset = Dataset::open(root.path()).unwrap();
    assert_eq!((dataset.kind, dataset.fps()), (DatasetKind::Tubes, Some(25.0)));
    assert_eq!(dataset.labels.name(2), Some("wave"));
    assert!(dataset.video_path("run/a.b").is_some() && dataset.video_path("wave/é").is_some());
    dataset.check_for_training().unwrap();

    let train = &dataset.split("train").unwrap().annotations;
    assert_eq!((train.has_tubes, train.frame_step), (true, 0.04));
    assert_eq!(train.unit, TimeUnit::Frames { fps: 25.0 });
    assert_eq!(train.background_videos, ["idle".into()].into());
    let rows = Vec::from_iter(train.rows.iter().map(|row| (row.frame, row.person, row.action)));
    assert_eq!(rows, [(Some(1), Some(0), 1), (Some(2), Some(0), 1), (Some(5), Some(1), 2)]);
    assert_eq!(train.rows[0].bounds, create_box([0.1, 0.1, 0.5, 0.5]));

    let second = Dataset::open_split(root.path(), 2).unwrap();
    assert_eq!(second.split("test").unwrap().annotations.rows, train.rows);
    for split_number in [0, 3] {
        assert_error_contains(Dataset::open_split(root.path(), split_number), "must be in 1..=2");
    }
}

#[test]
fn read_gives_test_rows_and_labels() {
    for pickle in [create_pickle(), create_pickle().replace('\n', "\r\n")] {
        let annotations = read_content(&pickle, Annotations::read).unwrap();
        assert_eq!(&*annotations.rows[0].keyframe.video, "wave/é");
        let second = read_content(&pickle, |path| Annotations::read_split(path, 2)).unwrap();
        assert_eq!(second.rows.len(), 3);
        assert_eq!(read_content(&pickle, read_label_map).unwrap().name(1), Some("run"));
    }
    let csv = read_content("v,1,0,0,1,1,1", |path| Annotations::read_split(path, 2));
    assert_error_contains(csv, "split 2 does not exist");
}

#[test]
fn read_rejects_invalid_tubes() {
    let pickle = create_pickle();
    for (from, to, expected) in [
        ("aS'wave'\n", "", "out of range for the pickle's labels"),
        ("I100\nL200L", "I0\nI0", "has no valid resolution"),
        ("I100\nL200L", "I200\nI100", "must be (height, width)"),
        ("S'test_videos'", "S'other'", "\"test_videos\" is missing"),
    ] {
        assert_error_contains(read_content(pickle.replace(from, to), Annotations::read), expected);
    }
    for length in 5..pickle.len() {
        assert_error_contains(read_content(&pickle[..length], Annotations::read), "truncated");
    }
}
