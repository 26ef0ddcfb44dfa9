use sfmvit_annotations::{
    Annotations, BoxFile, BoxSettings, Detection, DetectionReader, DroppedBoxes, Exclusions,
    FileLocation, KeyframeId, Prediction, Result, TimeUnit, limits,
};

use crate::{assert_error_contains, create_box, get_timed_keyframes, read_content, resolve_frames};

const FIRST_ROW: &str = "café 1.2,902,0.1,0.2,0.5,0.9,12,0.75\n";
const SECOND_ROW: &str = "街,2.5,0,0,1,1,3,0.00001\n";
const HEADER: &str = "Video_ID,TIMESTAMP,X1,Y1,X2,Y2,Action,Score\n";
const CHAOTIC_WORLD_ROW: &str = "RIOT,000700,0.1,0.2,0.5,0.9,0,224,677,728,28.0,27.08,29.12\n";

fn read_detections(content: impl AsRef<[u8]>) -> Result<Vec<Detection>> {
    read_content(content, |path| DetectionReader::open(path, TimeUnit::Seconds)?.collect())
}

fn read_exclusions(content: &str, unit: TimeUnit) -> Result<Exclusions> {
    read_content(content, |path| Exclusions::read(path, unit))
}

fn create_keyframe(video: &str, seconds: f64) -> KeyframeId {
    KeyframeId::new(video, seconds).unwrap()
}

#[test]
fn detection_reader_parses_all_csv_variants_identically() {
    let create_detection = |keyframe, corners, action, score| Detection {
        keyframe,
        prediction: Prediction { bounds: create_box(corners), action, score },
    };
    let expected = [
        create_detection(create_keyframe("café 1.2", 902.0), [0.1, 0.2, 0.5, 0.9], 12, 0.75),
        create_detection(create_keyframe("街", 2.5), [0.0, 0.0, 1.0, 1.0], 3, 1e-5),
    ];
    let canonical = format!("{FIRST_ROW}{SECOND_ROW}");
    let variants = [
        canonical.clone(),
        canonical.trim_end().into(),
        canonical.replace('\n', "\r\n"),
        canonical.replace('\n', "\r"),
        canonical.replace('\n', "\r\r\n"),
        canonical.replace('\n', ",,\n"),
        canonical.replace(',', "\t"),
        canonical.replace(',', " , "),
        canonical.replace(',', ";").replace("0.", "0,").replace("2.5", "2,5"),
        canonical.replace("0.75", "\"0,75\""),
        canonical.replace("902", "0902"),
        canonical.replace("902", "902.0").replace(",12,", ",12.0,").replace("0.00001", "1E-05"),
        canonical.replace('é', "e\u{301}"),
        format!("\u{feff}{HEADER}{FIRST_ROW}\u{feff}{HEADER}{SECOND_ROW}"),
        format!("The \"best run, 2024\n\n{}{FIRST_ROW},,,,\n\n{SECOND_ROW}\n", HEADER.to_lowercase()),
        format!("视频,时间,左,上,右,下,动作,分数\n{canonical}"),
        format!("sep=;\n{}", canonical.replace(',', ";")),
        format!("0,1,2,3,4,5,6,7\n{canonical}"),
        format!(",{HEADER}0,{FIRST_ROW}1,{SECOND_ROW}"),
        format!("{HEADER}{canonical}").replace('\n', ",note\n"),
        "score,label,video,time,x1,x2,y1,y2\n.75,12,café 1.2,902,.1,.5,.2,.9\n1e-5,3,街,2.5,0,1,0,1".into(),
    ];
    for text in &variants {
        assert_eq!(
            read_detections(text).unwrap_or_else(|error| panic!("{text:?}: {error}")),
            expected,
            "{text:?}"
        );
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{canonical}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_detections(utf16).unwrap(), expected);
}

#[test]
fn detection_reader_reports_line_of_invalid_row() {
    let cases = [
        ("v,1,0.1,0.2,0.5,0.9,12,high", "the score \"high\" is not a number"),
        ("v,1,0.1,0.2,0.5,0.9,12,nan", "the score \"nan\" is not a number"),
        ("v,1,0.1,0.2,0.5,0.9,12,", "the row has no score"),
        ("v,1,0.1,0.2,0.5,0.9,,0.9", "the row has no action"),
        ("v,1,0.1,0.2,0.5,0.9,0.7,12", "the action id \"0.7\" is not a non-negative integer"),
        (
            "v,1,32,18,160,170,12,0.5",
            "the box [32.0, 18.0, 160.0, 170.0] is not within 0..1; if these are pixel",
        ),
        ("v,1,0.1,0.2,0.5,12,0.5", "the row has 7 columns"),
        ("v,1,0.1,0.2,0.5,0.9,12,0,5", "the row has 9 columns"),
        ("v,-1,0.1,0.2,0.5,0.9,12,0.5", "the time \"-1\" is negative"),
        ("v,\"1,038\",0.1,0.2,0.5,0.9,12,0.5", "the time \"1,038\" may have a thousands separator"),
        ("v,1,0.1,0.2,0.5,0.9,12,\"0.5", "a quote is not closed"),
        (",1,0.1,0.2,0.5,0.9,12,0.5", "the video id is empty"),
        (
            "#NAME?,1,0.1,0.2,0.5,0.9,12,0.5",
            "the video id \"#NAME?\" is a spreadsheet's formula error",
        ),
    ];
    for (row, cause) in cases {
        for (newline, suffix) in [("\n", ""), ("\r\n", "\n"), ("\r", "\n\nv,1,0,0,1,1,1,1\n")] {
            let text =
                format!("Title\n{HEADER}{FIRST_ROW}\n\n{row}{suffix}").replace('\n', newline);
            assert_error_contains(read_detections(text), &format!("input, line 6: {cause}"));
        }
    }
}

#[test]
fn readers_reject_unsupported_formats() {
    assert_error_contains(
        read_detections(format!("café 1.2,902,?\n{FIRST_ROW}")),
        "line 1: the row has the video id of the first data row",
    );
    assert_error_contains(read_detections("v 1 0.1 0.2 0.5 0.9 12 0.5"), "line 1: expected rows");
    assert_error_contains(
        read_detections("v,1,0.1,0.2,0.5,0.9,12,0.5,7"),
        "line 1: the row has 9 columns",
    );
    assert_error_contains(read_detections("v,1,0,1,0,2,0,5,0,9,12,0,5"), "decimal commas");
    assert_error_contains(
        read_detections(format!("video,time,x,y,w,h,action,score\n{FIRST_ROW}")),
        "line 1: the header has a width",
    );
    assert_error_contains(
        read_detections(format!("video,time,y1,x2,y2,action,score\n{FIRST_ROW}")),
        "column \"x1\" is not in the header",
    );
    assert_error_contains(
        read_detections("v,1,0.6,0.5,0.1,0.3,1,0.5\n".repeat(5)),
        "x, y, width, height",
    );
    assert_error_contains(
        read_detections([FIRST_ROW.as_bytes(), b"caf\xe9,1,0,0,1,1,1,1"].concat()),
        "line 2: this is not UTF-8",
    );
    assert_error_contains(read_detections(b"PK\x03\x04\0\0"), "CSV UTF-8");
    assert_error_contains(read_detections(CHAOTIC_WORLD_ROW), "no score");
    assert_error_contains(read_content(HEADER, Annotations::read), "no annotations");
    assert_error_contains(Annotations::read("absent.csv"), "cannot read absent.csv");
}

#[test]
fn detection_reader_enforces_row_length_and_title_limits() {
    let create_padded_row = |bytes: usize| format!("v,1,0,0,1,1,1,1{}\n", " ".repeat(bytes - 15));
    for (prefix, line) in [("", 1), (FIRST_ROW, 2)] {
        assert_eq!(
            read_detections(prefix.to_owned() + &create_padded_row(limits::MAX_LINE_BYTES))
                .unwrap()
                .len(),
            line
        );
        for bytes in [limits::MAX_LINE_BYTES + 1, limits::MAX_LINE_BYTES * 10] {
            assert_error_contains(
                read_detections(prefix.to_owned() + &create_padded_row(bytes)),
                &format!("line {line}: the row is longer"),
            );
        }
    }
    assert_error_contains(
        read_detections(format!("{FIRST_ROW}\"{}", FIRST_ROW.repeat(20_000))),
        "line 2: the row is longer",
    );
    assert_error_contains(
        read_detections("title\n".repeat(limits::MAX_TITLE_LINES + 1) + FIRST_ROW),
        "line 1: expected rows",
    );
    assert_eq!(
        read_detections(format!("{FIRST_ROW}{}{SECOND_ROW}", "\n".repeat(500_000))).unwrap().len(),
        2
    );
}

#[test]
fn read_converts_chaotic_world_frames_and_action_ids() {
    let header = "video,number,x1,y1,x2,y2,action,person,first,last,seconds,from,to\n";
    for (header, line) in [("", 1), (header, 2)] {
        let file = read_content(format!("{header}{CHAOTIC_WORLD_ROW}"), Annotations::read).unwrap();
        let row = &file.rows[0];
        assert_eq!(file.unit, TimeUnit::CHAOTIC_WORLD);
        assert_eq!(
            (&row.keyframe, row.frame, row.action),
            (&create_keyframe("RIOT", 28.0), Some(700), 1)
        );
        assert_eq!(
            (row.person, row.span.clone(), row.location),
            (Some(224), Some(677..728), FileLocation::Line(line))
        );
    }
}

#[test]
fn read_accepts_optional_person_id() {
    for (last_column, person, has_score) in
        [("", None, false), (",", None, false), (",1.0000", Some(1), false), (",0.5", None, true)]
    {
        let file = read_content(format!("v,1,0,0,1,1,4{last_column}"), Annotations::read).unwrap();
        assert_eq!(
            (file.rows[0].action, file.rows[0].person, file.first_score_location.is_some()),
            (4, person, has_score)
        );
    }
}

#[test]
fn exclusions_read_applies_time_unit() {
    for text in [
        "v,000050\nv,50",
        "Broken clips\nVIDEO;TIME\r\nv;50,0",
        "video,time,reason\nv,50,too dark",
        "time,video\n50,v",
    ] {
        let create_exclusions = |seconds| Exclusions::from_iter([create_keyframe("v", seconds)]);
        assert_eq!(
            read_exclusions(text, TimeUnit::Seconds).unwrap(),
            create_exclusions(50.0),
            "{text:?}"
        );
        assert_eq!(
            read_exclusions(text, TimeUnit::CHAOTIC_WORLD).unwrap(),
            create_exclusions(2.0),
            "{text:?}"
        );
    }
    assert!(read_exclusions("", TimeUnit::Seconds).unwrap().is_empty());
    assert!(read_exclusions("video,time\n", TimeUnit::Seconds).unwrap().is_empty());
    assert_error_contains(read_exclusions(FIRST_ROW, TimeUnit::Seconds), "an exclusion file has 2");
    assert_error_contains(
        read_exclusions("v,2.5", TimeUnit::CHAOTIC_WORLD),
        "whether the file's times are in seconds",
    );
    assert_error_contains(read_exclusions("v,2", TimeUnit::Frames { fps: 0.0 }), "must be above 0");
}

#[test]
fn box_file_deduplicates_boxes_and_sorts_keyframes() {
    let text = "v,60,.5,0,1,1,,0.9\nv,30,.2,0,1,1,4,0.6\nv,30,.1,0,1,1,,\nv,30,.2,0,1,1,5,0.2\nv,60,0,0,1,1,,0.1\nv,90,.5,0,.5,1,,1";
    let settings = BoxSettings {
        frame_numbers: true,
        annotation_fps: Some(30.0),
        min_score: Some(0.5),
        ..BoxSettings::default()
    };
    let file = read_content(text, |path| BoxFile::read(path, &settings)).unwrap();
    let keyframes = file.video("v").unwrap().as_timed().unwrap().iter();
    let actual: Vec<(_, _, Vec<_>)> = keyframes
        .map(|keyframe| {
            (
                keyframe.seconds,
                keyframe.frame,
                keyframe.boxes.iter().map(|bounds| bounds.x1()).collect(),
            )
        })
        .collect();
    assert_eq!(
        actual,
        [(1.0, Some(30), vec![0.2, 0.1]), (2.0, Some(60), vec![0.5]), (3.0, Some(90), vec![])]
    );
    assert_eq!(
        file.dropped(),
        DroppedBoxes { no_area_count: 1, low_score_count: 1, other_class_count: 0 }
    );
    assert!(file.video("w").is_none());

    let file =
        read_content(FIRST_ROW, |path| BoxFile::read(path, &BoxSettings::default())).unwrap();
    assert_eq!(file.video("cafe\u{301} 1.2").unwrap().as_timed().unwrap()[0].seconds, 902.0);
}

#[test]
fn min_score_filters_scores_but_not_person_ids() {
    let settings = BoxSettings { min_score: Some(0.9), ..BoxSettings::default() };
    let cases = [
        ("v,2,.1,0,1,1,1,0.98\nv,2,.2,0,1,1,3,0.12\nv,2,.3,0,1,1,,0.15", vec![0.1]),
        ("v,2,.1,0,1,1,1,0\nv,2,.2,0,1,1,1,1\nv,2,.3,0,1,1,1,0.5", vec![0.2]),
        ("v,2,.1,0,1,1,1,0.2\nv,2,.1,0,1,1,2,0.95\nv,2,.2,0,1,1,1,0.3", vec![0.1]),
        ("video,time,x1,y1,x2,y2,action,score\nv,2,.1,0,1,1,1,0\nv,2,.2,0,1,1,1,1", vec![0.2]),
        ("v,2,.1,0,1,1,1,0\nv,2,.2,0,1,1,1,1.0\nv,2,.3,0,1,1,1,7", vec![0.1, 0.2, 0.3]),
        ("v,2,.1,0,1,1,1,left\nv,2,.2,0,1,1,1,right", vec![0.1, 0.2]),
    ];
    for (text, expected) in cases {
        let file = read_content(text, |path| BoxFile::read(path, &settings)).unwrap();
        let kept_x1 = Vec::from_iter(
            get_timed_keyframes(&file, "v")[0].boxes.iter().map(|bounds| bounds.x1()),
        );
        assert_eq!(kept_x1, expected, "{text:?}");
    }
}

#[test]
fn resolve_uses_video_frame_rate() {
    let settings = BoxSettings { frame_numbers: true, ..BoxSettings::default() };
    let read_boxes = |text| read_content(text, |path| BoxFile::read(path, &settings)).unwrap();
    let file = read_boxes("v,100,0,0,1,1\nv,60,0,0,1,1\nw,0,0,0,1,1");
    for fps in [25.0, 30.0] {
        let keyframes = resolve_frames(&file, "v", fps, None).unwrap();
        let actual =
            Vec::from_iter(keyframes.iter().map(|keyframe| (keyframe.seconds, keyframe.frame)));
        assert_eq!(actual, [(60.0 / fps, Some(60)), (100.0 / fps, Some(100))]);
    }
    assert_eq!(resolve_frames(&file, "w", 25.0, None).unwrap_err().first_number, 1);
    assert_eq!(get_timed_keyframes(&read_boxes(CHAOTIC_WORLD_ROW), "RIOT")[0].seconds, 28.0);
}
