use std::fs;

use sfmvit_annotations::{
    Annotations, BoxFile, BoxKeyframe, BoxSettings, KeyframeId, Result, TimeUnit, limits,
    read_label_map,
};

use crate::{assert_refused, bounds, get_timed, read};

const LEFT: [f64; 4] = [0.125, 0.25, 0.5, 0.75];
const RIGHT: [f64; 4] = [0.5, 0.25, 0.875, 1.0];

/// A file from `pickles/make.py`.
fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/files/pickles/{name}.pkl", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn boxes(bytes: &[u8]) -> Result<BoxFile> {
    read(bytes, |path| BoxFile::read(path, &BoxSettings::default()))
}

fn both(seconds: f64, frame: Option<u64>) -> BoxKeyframe {
    BoxKeyframe { seconds, frame, boxes: vec![bounds(LEFT), bounds(RIGHT)] }
}

#[test]
fn proposals_read_in_every_protocol_and_array_layout() {
    for name in ["proposals-2", "proposals-3", "proposals-4", "proposals-5", "defaultdict"] {
        let file = boxes(&fixture(name)).unwrap();
        let expected: Vec<_> = (1..=7).map(|second| both(second.into(), None)).collect();
        assert_eq!(file.video("street").unwrap().as_timed().unwrap(), expected, "{name}");
        assert_eq!(file.video("no, body").unwrap().as_timed().unwrap()[0].boxes, []);
    }
}

#[test]
fn proposals_follow_the_settings() {
    let settings = BoxSettings {
        frame_numbers: true,
        annotation_fps: Some(25.0),
        min_score: Some(0.5),
        ..BoxSettings::default()
    };
    let file = read(fixture("proposals-5"), |path| BoxFile::read(path, &settings)).unwrap();
    assert_eq!(
        file.video("street").unwrap().as_timed().unwrap()[4],
        BoxKeyframe { seconds: 0.2, frame: Some(5), boxes: vec![bounds(LEFT)] }
    );
}

#[test]
fn samples_give_boxes_truth_and_labels() {
    for protocol in 2..=5 {
        let bytes = fixture(&format!("samples-{protocol}"));
        let nobody = BoxKeyframe { seconds: 1.0, frame: Some(25), boxes: Vec::new() };
        assert_eq!(
            boxes(&bytes).unwrap().video("street").unwrap().as_timed().unwrap(),
            [nobody, both(2.0, Some(50))]
        );

        let truth = read(&bytes, Annotations::read).unwrap();
        let rows: Vec<_> =
            truth.rows.iter().map(|row| (row.bounds.corners(), row.action, row.person)).collect();
        assert_eq!(rows, [(LEFT, 1, Some(7)), (LEFT, 3, Some(7)), (RIGHT, 3, Some(8))]);
        assert_eq!(
            (truth.unit, truth.rows[0].span.clone()),
            (TimeUnit::CHAOTIC_WORLD, Some(40..80))
        );
        assert_eq!(
            Vec::from_iter(truth.empty_keyframes),
            [KeyframeId::new("street", 1.0).unwrap()]
        );
        assert_eq!(read(&bytes, read_label_map).unwrap().name(3), Some("走る"));
    }
}

#[test]
fn pickles_of_the_wrong_content_are_refused() {
    assert_refused(boxes(&fixture("pixels")), "input, entry 2: the box");
    assert_refused(read(fixture("detected"), Annotations::read), "a detector's boxes");
    assert_refused(read(fixture("proposals-4"), Annotations::read), "boxes but no actions");
    assert_refused(boxes(&fixture("pixels").repeat(2)), "a second pickle");
    assert_refused(boxes(b"\x80\x02K\x01."), "neither proposals");
    assert_refused(boxes(b"\x80\x06}."), "protocols 2 to 5");
    assert_refused(
        boxes(b"\x80\x02cos\ngetcwd\n)R."),
        "byte 2: the pickle needs the Python object \"os.getcwd\"",
    );
}

#[test]
fn a_pickle_cut_anywhere_says_so() {
    let bytes = fixture("samples-2");
    for length in 1..bytes.len() {
        assert_refused(boxes(&bytes[..length]), "cut short");
    }
    assert_refused(boxes(b"\x80\x04\x8e\xff\xff\xff\xff\xff\xff\xff\x7f"), "cut short");
}

#[test]
fn nesting_is_limited() {
    let lists = |depth: usize| {
        [&b"\x80\x02"[..], &b"]".repeat(depth), &b"a".repeat(depth - 1), b"."].concat()
    };
    assert_refused(boxes(&lists(limits::PICKLE_DEPTH)), "neither proposals");
    assert_refused(boxes(&lists(limits::PICKLE_DEPTH + 1)), "nesting is over the limit of 32");
    assert_refused(boxes(&lists(limits::PICKLE_STACK + 1)), "nesting");
    assert_refused(boxes(&[&b"\x80\x02"[..], &b"(".repeat(100)].concat()), "nesting");
}

#[test]
fn shared_parts_cannot_multiply_the_work() {
    // One key a thousand times, each with the same list of the same box a thousand times.
    let first = [
        &b"\x80\x02}(U\x03v,1q\x00]q\x01((K\x00K\x00K\x01K\x01tq\x02"[..],
        &b"h\x02".repeat(1000),
        b"e",
    ]
    .concat();
    assert_eq!(
        boxes(&[&first[..], b"u."].concat()).unwrap().video("v").unwrap().as_timed().unwrap()[0]
            .boxes
            .len(),
        1
    );
    assert_refused(
        boxes(&[&first[..], &b"h\x00h\x01".repeat(1000), b"u."].concat()),
        "values per byte",
    );
}

#[test]
fn proposal_keys_may_be_tuples_of_video_and_time() {
    // {(first, second): [[0, 0, 1, 1]]}
    let read_with_key = |items: &[u8]| {
        boxes(&[&b"\x80\x02}"[..], items, b"\x86](K\x00K\x00K\x01K\x01tas."].concat())
    };
    for items in [&b"U\x01vK\x02"[..], b"U\x01vU\x040002"] {
        let expected =
            BoxKeyframe { seconds: 2.0, frame: None, boxes: vec![bounds([0.0, 0.0, 1.0, 1.0])] };
        assert_eq!(get_timed(&read_with_key(items).unwrap(), "v"), [expected]);
    }
    assert_refused(read_with_key(b"K\x00K\x02"), "entry 1: the key is neither text");
}
