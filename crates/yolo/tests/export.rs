//! Exports datasets in the YOLO training format, and reads them back.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use image::{Rgb, RgbImage};
use sfmvit_annotations::{BoundingBox, BoxFile, BoxSettings, Dataset, VideoBoxes};
use sfmvit_video::Indexed;
use sfmvit_yolo::{ExportSummary, Exporter, Result};
use tempfile::TempDir;

const EXPORTER: Exporter = Exporter { time_offset: 900.0, fps: Some(10.0), skip_unreadable: false };

/// Creates two videos of 40 frames, in which frame n has the grey level 5n.
fn create_dataset(train_csv: &str) -> (TempDir, Dataset) {
    let root = TempDir::new().unwrap();
    for video in ["cam.2_1", "img"] {
        let directory = root.path().join("frames").join(video);
        fs::create_dir_all(&directory).unwrap();
        for number in 1..=40 {
            let frame = RgbImage::from_pixel(16, 8, Rgb([5 * number; 3]));
            frame.save(directory.join(format!("{number}.png"))).unwrap();
        }
    }
    fs::write(root.path().join("labels.txt"), "stand\ntalk\n").unwrap();
    fs::write(root.path().join("train.csv"), train_csv).unwrap();
    fs::write(root.path().join("test.csv"), "img,901,0.1,0.2,0.3,0.4,1\n").unwrap();
    let dataset = Dataset::open(&root).unwrap();
    (root, dataset)
}

fn run_export(
    exporter: Exporter,
    dataset: &Dataset,
    output_directory: &Path,
) -> Result<ExportSummary> {
    exporter.write(dataset, output_directory, |_, _| ControlFlow::Continue(()))
}

#[test]
fn write_names_files_by_displayed_frame() {
    let rows = (0..20).flat_map(|i| [1, 2].map(|action| (900.0 + f64::from(i) / 5.0, action)));
    let rows = rows.map(|(time, action)| format!("cam.2_1,{time},0.15,0.3,0.45,0.7,{action}\n"));
    let (root, dataset) = create_dataset(&rows.collect::<String>());
    let output_directory = root.path().join("new/people");
    let mut progress_reports = Vec::new();
    let summary = EXPORTER.write(&dataset, &output_directory, |written_count, total_count| {
        assert!(!output_directory.exists());
        progress_reports.push((written_count, total_count));
        ControlFlow::Continue(())
    });
    assert_eq!(
        summary.unwrap(),
        ExportSummary { image_count: 21, box_count: 21, skipped_videos: vec![] }
    );
    assert_eq!(progress_reports, [(16, 21), (20, 21), (21, 21)]);
    assert_eq!(
        fs::read_to_string(output_directory.join("data.yaml")).unwrap(),
        "train: images/train\nval: images/test\ntest: images/test\nnc: 1\nnames:\n  0: person\n"
    );

    let read_labels =
        |split| BoxFile::read(output_directory.join(split), &BoxSettings::default()).unwrap();
    let train = read_labels("labels/train");
    let resolve_keyframes = |file: &BoxFile, id: &str| {
        let Some(VideoBoxes::Numbered(numbered)) = file.video(id) else {
            panic!("{id} has no frame numbers")
        };
        numbered
            .resolve(&Indexed::open(dataset.video_path(id).unwrap(), 25.0).unwrap().get_timing())
            .unwrap()
    };
    let keyframes = resolve_keyframes(&train, "cam.2_1");
    assert_eq!(keyframes.len(), 20);
    for (keyframe, number) in keyframes.iter().zip((1..).step_by(2)) {
        assert_eq!(keyframe.frame, Some(number));
        assert_eq!(keyframe.boxes, [BoundingBox::new(0.15, 0.3, 0.45, 0.7).unwrap()]);
        let image =
            image::open(output_directory.join(format!("images/train/cam.2_1_{number}.jpg")))
                .unwrap();
        assert_eq!(image.into_rgb8(), RgbImage::from_pixel(16, 8, Rgb([5 * number as u8; 3])));
    }
    assert_eq!(resolve_keyframes(&read_labels("labels/test"), "img")[0].frame, Some(11));
    assert!(output_directory.join("images/test/img/img_11.jpg").is_file());
}

#[test]
fn write_removes_staging_directory_on_failure() {
    let (root, dataset) = create_dataset("cam.2_1,901,0,0,1,1,1\nmissing,901,0,0,1,1,1\n");
    let parent = TempDir::new().unwrap();
    let output_directory = parent.path().join("people");
    let skipping_exporter = Exporter { skip_unreadable: true, ..EXPORTER };
    let assert_fails = |result: Result<ExportSummary>, expected: &str| {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message:?} does not contain {expected:?}");
        assert_eq!(fs::read_dir(&parent).unwrap().count(), 0);
    };
    assert_fails(run_export(EXPORTER, &dataset, &output_directory), "no video named \"missing\"");
    assert_fails(
        run_export(Exporter { time_offset: 0.0, ..EXPORTER }, &dataset, &output_directory),
        "no keyframe at 901 s",
    );
    assert_fails(
        run_export(Exporter { fps: None, ..skipping_exporter }, &dataset, &output_directory),
        "no frame rate",
    );
    assert_fails(
        skipping_exporter.write(&dataset, &output_directory, |_, _| ControlFlow::Break(())),
        "cancelled",
    );
    assert_eq!(
        run_export(skipping_exporter, &dataset, &root.path().join("out")).unwrap().skipped_videos,
        ["missing"]
    );

    fs::write(root.path().join("frames/img/11.png"), "not an image").unwrap();
    assert_fails(run_export(skipping_exporter, &dataset, &output_directory), "11.png");
    fs::remove_dir_all(root.path().join("frames/cam.2_1")).unwrap();
    assert_fails(
        run_export(skipping_exporter, &dataset, &output_directory),
        "train.csv: no keyframe",
    );
}

#[test]
fn write_rejects_existing_output_path() {
    let (root, dataset) = create_dataset("cam.2_1,901,0,0,1,1,1\n");
    let output_directory = root.path().join("people");
    let created_during_export = EXPORTER.write(&dataset, &output_directory, |_, _| {
        fs::write(&output_directory, "existing").unwrap();
        ControlFlow::Continue(())
    });
    for result in [
        created_during_export,
        run_export(EXPORTER, &dataset, &output_directory),
        run_export(EXPORTER, &dataset, root.path()),
    ] {
        assert!(result.unwrap_err().to_string().contains("exists already"));
    }
    assert_eq!(fs::read_to_string(output_directory).unwrap(), "existing");
}
