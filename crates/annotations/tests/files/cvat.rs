//! Reading and writing CVAT's XML.

use sfmvit_annotations::{
    CvatWriter, Dataset, DatasetKind, Finding, Label, LabelMap, Result, SpanDataset, VideoTiming,
};
use sfmvit_core::{Action, Actor, Keyframe};
use sfmvit_files::GENERATOR_MARK;

use crate::{assert_error_contains, create_box, create_directory};

const SIZE: &str = "<original_size><width>200</width><height>100</height></original_size>";

fn create_task(fields: &str, tracks: &str) -> String {
    format!("<annotations><meta><task>{SIZE}{fields}</task></meta>\n{tracks}</annotations>")
}

fn format_box(frame: u32, left: u32, outside: u8, attributes: &[(&str, &str)]) -> String {
    let format_attribute =
        |(name, value): &_| format!("<attribute name='{name}'>{value}</attribute>");
    format!(
        "<box frame='{frame}' outside='{outside}' xtl='{left}' ytl='0' xbr='200' ybr='50'>{}</box>",
        String::from_iter(attributes.iter().map(format_attribute))
    )
}

fn open_files(files: &[(&str, &str)]) -> Result<Dataset> {
    Dataset::open(create_directory(files).path())
}

/// Lists each row's video, frame, person and action.
fn list_rows<'a>(dataset: &'a Dataset, split: &str) -> Vec<(&'a str, u64, u64, &'a str)> {
    let rows = dataset.split(split).unwrap().annotations.rows.iter();
    rows.map(|row| {
        let action = dataset.labels.name(row.action).unwrap();
        (&*row.keyframe.video, row.frame.unwrap(), row.person.unwrap(), action)
    })
    .collect()
}

#[test]
fn open_interpolates_keyframes() {
    let boxes = [(0, 0, 0), (2, 100, 0), (3, 100, 1), (6, 0, 0)];
    let sparse = boxes.map(|(frame, left, outside)| format_box(frame, left, outside, &[])).concat();
    let dense = format_box(0, 0, 0, &[]) + &format_box(1, 0, 0, &[]);
    let xml = create_task(
        "<size>8</size><source>data/hall.avi</source>",
        &format!(
            "<track label='run'>{sparse}</track><track label='Person'>{dense}</track>\
             <track label='fall'>{dense}</track>"
        ),
    );
    let dataset = open_files(&[("export.xml", &xml), ("hall.mp4", "")]).unwrap();
    assert_eq!(dataset.kind, DatasetKind::Cvat);
    assert!(dataset.video_path("hall").is_some());
    let mut expected = Vec::from([1, 2, 3, 7, 8].map(|frame| ("hall", frame, 0, "run")));
    expected.extend([1, 2].map(|frame| ("hall", frame, 2, "fall")));
    assert_eq!(list_rows(&dataset, "train"), expected);
    assert_eq!(dataset.splits[0].annotations.rows[1].bounds, create_box([0.25, 0.0, 1.0, 0.5]));
}

#[test]
fn open_derives_actions_from_attributes() {
    let labels = "<labels><label><attributes>\
        <attribute>~select=pose:sitting,raised</attribute><attribute>@text=note:</attribute>\
        <attribute><name>arm</name><input_type>radio</input_type><values>none\nraised</values></attribute>\
        <attribute>~select=speed:fast</attribute><attribute>~select=occlusion:part</attribute>\
        </attributes></label></labels>";
    let first = [("pose", "sitting"), ("arm", "raised"), ("note", "true"), ("occlusion", "part")];
    let second = [("arm", "none"), ("speed", "fast"), ("wave", "true"), ("nod", "false")];
    let boxes = format_box(0, 0, 0, &first) + &format_box(1, 0, 0, &second);
    let xml = create_task(labels, &format!("<track label='worker'>{boxes}</track>"));

    let dataset = open_files(&[("a.xml", &xml)]).unwrap();
    let mut rows = Vec::from_iter(list_rows(&dataset, "train").iter().map(|row| (row.1, row.3)));
    rows.sort();
    let expected =
        [(1, "arm raised"), (1, "sitting"), (2, "sitting"), (2, "speed fast"), (2, "wave")];
    assert_eq!(rows, expected);

    let selected = open_files(&[("val/a.xml", &xml), ("labels.txt", "Wave\njump")]).unwrap();
    assert_eq!(list_rows(&selected, "val"), [("a", 2, 0, "Wave")]);
    let [message] = &selected.warnings[..] else { panic!("{selected:?}") };
    assert!(message.contains("\"sitting\"") && dataset.warnings.is_empty());
    let findings = selected.audit(|_| Err(String::new())).findings;
    assert!(findings.contains(&Finding::Warning { message: message.clone() }));
    assert_error_contains(dataset.check_for_yolo_export(), "as background");
    assert_error_contains(
        open_files(&[("a.xml", &xml), ("labels.txt", "jump")]),
        "not in this file",
    );
}

#[test]
fn open_removes_frame_offsets_of_projects() {
    let format_task = |id: u8, subset: &str, fields: &str| {
        format!(
            "<task><id>{id}</id><name>v{id}</name><size>10</size><subset>{subset}</subset>{fields}{SIZE}</task>"
        )
    };
    let tasks = [
        format_task(1, "Train", "<start_frame>5</start_frame><frame_filter>step=2</frame_filter>"),
        format_task(2, "Train", ""),
        format_task(3, "Validation", ""),
        format_task(4, "Validation", ""),
    ];
    let tracks = [(1, 7), (2, 28), (3, 0)].map(|(id, frame)| {
        format!("<track label='run' task_id='{id}'>{}</track>", format_box(frame, 0, 0, &[]))
    });
    let xml = format!(
        "<annotations><meta><project><tasks>{}</tasks></project></meta>{}</annotations>",
        tasks.concat(),
        tracks.concat()
    );
    let dataset = open_files(&[("annotations/export/annotations.xml", &xml)]).unwrap();
    assert_eq!(list_rows(&dataset, "train"), [("v1", 8, 0, "run"), ("v2", 4, 0, "run")]);
    assert_eq!(list_rows(&dataset, "val"), [("v3", 1, 0, "run")]);
    assert_eq!(dataset.splits[1].annotations.background_videos, ["v4".into()].into());
}

#[test]
fn open_rejects_invalid_exports() {
    let boxes = format_box(0, 0, 0, &[]) + &format_box(9, 0, 1, &[]);
    let xml = create_task("<name>a</name>", &format!("<track label='run'>{boxes}</track>"));
    for (content, expected) in [
        (xml.replace("'9'", "'4000000000'"), "over the limit of 5000000"),
        (xml.replace("xbr='200'", "xbr='wide'"), "a.xml, line 2: the xbr \"wide\""),
        (xml.replace(SIZE, ""), "no frame size"),
        (xml.replace("run", "person"), "have no action"),
        (xml.replace("</annotations>", ""), "export the annotations again"),
        (xml.replace("</meta>", &format!("</meta>{}", "<a>".repeat(100_000))), "too deeply nested"),
        (format!("<!DOCTYPE annotations [<!ENTITY a 'b'>]>{xml}"), "DTD"),
        (create_task("", "<image/>"), "CVAT for images"),
    ] {
        assert_error_contains(open_files(&[("a.xml", &content)]), expected);
    }
    assert_error_contains(open_files(&[("a.xml", &xml), ("b.xml", &xml)]), "keep one of them");
    assert!(!Dataset::is_dataset(create_directory(&[("a.xml", "<clip/>")]).path()));
}

#[test]
fn written_tracks_round_trip() {
    let names = ["<a> & \"b\"", "run"];
    let labels = (1..).zip(names).map(|(id, name)| Label { id, name: name.into() });
    let labels = LabelMap::new(labels.collect()).unwrap();
    // The frame rate is variable.
    let frame_times = [0.0, 0.5, 1.000_001, 1.2, 1.4, 1.9, 2.5, 3.0];
    let timing = VideoTiming { frame_times: &frame_times, duration: 3.5, first_file_number: None };
    let bounds = create_box([0.25, 0.5, 0.75, 1.0]);
    let create_actor =
        |id, scores: [f32; 2]| Actor::new(id, bounds, Action::from_scores(&labels, &scores));
    let mut writer = CvatWriter::new("a&b.mp4", (200, 100), &timing, &labels, 0.5);
    for (time, actors) in [
        (0.0, vec![create_actor(1, [0.5, 0.4])]),
        (1.0, vec![create_actor(1, [0.1, 0.9])]),
        (2.0, vec![create_actor(2, [0.0, 1.0])]),
        (3.0, vec![create_actor(1, [0.1, 0.9])]),
    ] {
        writer.add_keyframe(&Keyframe { time, actors });
    }
    let mut xml = Vec::new();
    writer.write_document(&mut xml).unwrap();
    let xml = String::from_utf8(xml).unwrap();
    assert!(!xml.contains("frame=\"8\""));

    assert_error_contains(open_files(&[("out.xml", &xml)]), GENERATOR_MARK);
    let xml = xml.replace(GENERATOR_MARK, "");
    let dataset = open_files(&[("out.xml", &xml), ("videos/a&b.mp4", "")]).unwrap();
    assert_eq!(dataset.labels, labels);
    let expected = [(1, 0, 0), (2, 0, 0), (3, 0, 1), (8, 0, 1), (6, 1, 1)];
    let expected = expected.map(|(frame, person, action)| ("a&b", frame, person, names[action]));
    assert_eq!(list_rows(&dataset, "train"), expected);
    assert!(dataset.splits[0].annotations.rows.iter().all(|row| row.bounds == bounds));
}

fn create_running_task(fields: &str) -> String {
    create_task(fields, &format!("<track label='run'>{}</track>", format_box(0, 0, 0, &[])))
}

#[test]
fn open_ignores_detections_and_rejects_mixed_sources() {
    let export = create_running_task("");
    let detections = format!("<!-- {GENERATOR_MARK} -->{export}");
    let dataset = open_files(&[("a.xml", &export), ("b.xml", &detections)]).unwrap();
    assert_eq!(list_rows(&dataset, "train"), [("a", 1, 0, "run")]);
    assert!(dataset.splits[0].annotations.annotated_frames.is_empty());

    let spans = ("spans.csv", "a,1,2,run");
    SpanDataset::open(create_directory(&[spans, ("a.xml", &detections)]).path()).unwrap();
    let root = create_directory(&[spans, ("a.xml", &export)]);
    for expected in ["spans.csv and ", "a.xml are different kinds"] {
        assert_error_contains(SpanDataset::open(root.path()), expected);
        assert_error_contains(Dataset::open(root.path()), expected);
    }
}

#[test]
fn open_merges_frame_ranges_of_jobs() {
    let [first, second, third] = [(20, 29), (0, 9), (5, 14)].map(|(start, stop)| {
        create_running_task(&format!(
            "<name>a</name><start_frame>{start}</start_frame><stop_frame>{stop}</stop_frame>"
        ))
    });
    let dataset = open_files(&[("1.xml", &first), ("2.xml", &second), ("3.xml", &third)]).unwrap();
    assert_eq!(dataset.splits[0].annotations.annotated_frames["a"], [1..16, 21..31]);
}
