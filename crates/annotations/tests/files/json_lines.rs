use sfmvit_annotations::{
    Annotations, BoxFile, BoxSettings, DetectionInput, DetectionReader, Result, TimeUnit,
    read_label_map,
};

use crate::{assert_error_contains, get_timed_keyframes, read_content};

const LINES: &str = r#"{"video":"v","time":0.0,"people":[]}
{"video":"v","time":1.5,"people":[{"id":1,"box":[0.1,0.2,0.5,0.9],"actions":[{"name":"run","score":0.75},{"name":"walk","score":0.1}]},{"id":2,"box":[0.6,0.2,0.9,0.9],"actions":[{"name":"Walk","score":0.25}]}]}
"#;

/// Each row's action id and score.
fn read_rows(content: impl AsRef<[u8]>, labels: &str) -> Result<Vec<(u32, f64)>> {
    let labels = read_content(labels, read_label_map)?;
    read_content(content, |path| {
        let rows = DetectionInput::open(path, TimeUnit::Seconds)?.into_rows(&labels);
        rows.map(|row| row.map(|row| (row.prediction.action, row.prediction.score))).collect()
    })
}

#[test]
fn into_rows_resolves_action_names_to_label_ids() {
    let windows_text = format!("\u{feff}\r\n{}", LINES.replace('\n', "\r\n\r\n"));
    let utf16 = windows_text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [LINES.into(), windows_text.into_bytes(), utf16] {
        assert_eq!(
            read_rows(content, "4: walk\n9: run").unwrap(),
            [(9, 0.75), (4, 0.1), (4, 0.25)]
        );
    }
}

#[test]
fn box_file_reads_json_lines() {
    let count_boxes = |min_score| {
        let settings = BoxSettings { min_score, ..BoxSettings::default() };
        let file = read_content(LINES, |path| BoxFile::read(path, &settings)).unwrap();
        Vec::from_iter(
            get_timed_keyframes(&file, "v")
                .iter()
                .map(|keyframe| (keyframe.seconds, keyframe.boxes.len())),
        )
    };
    assert_eq!(count_boxes(None), [(0.0, 0), (1.5, 2)]);
    assert_eq!(count_boxes(Some(0.5)), [(0.0, 0), (1.5, 1)]);
}

#[test]
fn readers_report_line_and_cause_for_invalid_json_lines() {
    assert_error_contains(
        read_rows(&LINES[..LINES.len() - 9], "run"),
        "line 2: expected a JSON object",
    );
    assert_error_contains(
        read_rows(LINES.replace("people", "actors"), "run"),
        "missing field `people`",
    );
    assert_error_contains(read_rows(LINES.replace("0.5,", "50,"), "run"), "pixel coordinates");
    assert_error_contains(
        read_rows(LINES, "run\nrun"),
        "line 2: the action \"run\" matches several",
    );
    assert_error_contains(read_content(LINES, Annotations::read), "this is JSON Lines");
    let open = |path| DetectionReader::open(path, TimeUnit::Seconds).map(drop);
    assert_error_contains(read_content(LINES, open), "need a label map");
}
