use sfmvit_annotations::{
    Annotations, AvaWriter, BoxFile, BoxSettings, DetectionReader, FileLocation, KeyframeId,
    TimeUnit, limits,
};

use crate::{assert_error_contains, create_box, get_timed_keyframes, read_content};

#[test]
fn read_parses_two_column_rows_as_empty_keyframes() {
    let row = "a,2.5,0.1,0.1,0.5,0.9,1";
    for (text, row_line) in [
        (format!("{row}\nb,3.25\n"), 1),
        (format!("b,3.25\n\n{row}"), 3),
        (format!("a,2.5\nb,3.25,,,,,\n{row}"), 3),
        (format!("Results, 2024\nb,3.25\n{row}"), 3),
        (format!("b, 3.25\n{}", row.replace(',', ", ")), 2),
        (format!("video,time,x1,y1,x2,y2,action\nb,3.25\n{row}"), 3),
        (format!("b,3.25\n{row}").replace(',', ";").replace('.', ","), 2),
        ("time,video,x1,y1,x2,y2,action\n3.25,b\n2.5,a,0.1,0.1,0.5,0.9,1".into(), 3),
    ] {
        let annotations = read_content(&text, Annotations::read).unwrap();
        assert_eq!(
            Vec::from_iter(annotations.empty_keyframes),
            [KeyframeId::new("b", 3.25).unwrap()],
            "{text:?}"
        );
        assert_eq!(
            Vec::from_iter(annotations.rows.iter().map(|row| row.location)),
            [FileLocation::Line(row_line)]
        );
    }
    assert_error_contains(
        read_content(format!("b,3\nc,late\n{row}"), Annotations::read),
        "line 1: this may be",
    );
    assert_error_contains(read_content("b,3.25\n", Annotations::read), "no annotations");
    assert_error_contains(
        read_content(format!("{row}\nb,late"), Annotations::read),
        "line 2: the time",
    );
    assert_error_contains(
        read_content(format!("{row}\nb,3,0.1"), Annotations::read),
        "line 2: the row has 3 columns",
    );
}

#[test]
fn write_empty_keyframe_round_trips_any_row_count() {
    for empty_count in
        [1, limits::MAX_TITLE_LINES, limits::MAX_TITLE_LINES + 1, 3 * limits::MAX_TITLE_LINES]
    {
        for has_box in [false, true] {
            let mut writer = AvaWriter::new(Vec::new());
            for second in 0..empty_count {
                writer.write_empty_keyframe("hall, west", second as f64 / 2.0).unwrap();
            }
            if has_box {
                writer
                    .write_box("street", 0.0, create_box([0.0, 0.0, 1.0, 1.0]), Some(0.5))
                    .unwrap();
            }
            let file = read_content(writer.finish().unwrap(), |path| {
                BoxFile::read(path, &BoxSettings::default())
            })
            .unwrap();
            let keyframes = get_timed_keyframes(&file, "hall, west");
            assert_eq!((keyframes.len(), file.video("street").is_some()), (empty_count, has_box));
            assert!(keyframes.iter().all(|keyframe| keyframe.boxes.is_empty()));
        }
    }
}

#[test]
fn detection_reader_collects_empty_keyframes() {
    let counts = read_content("a,1\na,2,0,0,1,1,1,0.5\nb,1\n", |path| {
        let mut reader = DetectionReader::open(path, TimeUnit::Seconds)?;
        let rows = reader.by_ref().collect::<Result<Vec<_>, _>>()?;
        Ok((rows.len(), reader.empty_keyframes().len()))
    });
    assert_eq!(counts.unwrap(), (1, 2));
}
