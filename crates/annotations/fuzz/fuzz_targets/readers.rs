//! No reader may panic or hang, and parsed detections must round-trip through the writer.

#![no_main]

use std::fs;
use std::path::Path;

use sfmvit_annotations::{
    Annotations, AvaWriter, BoxFile, BoxSettings, Dataset, Detection, DetectionReader, Exclusions,
    LabelMap, Result, SpanDataset, TimeUnit, read_label_map,
};

fn read_detections(path: &Path) -> Result<Vec<Detection>> {
    DetectionReader::open(path, TimeUnit::Seconds)?.collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = tempfile::tempdir().unwrap();
    // This file name makes the directory a YOLO label directory.
    let path = directory.path().join("video_1.txt");
    fs::write(&path, bytes).unwrap();

    _ = Annotations::read(&path);
    _ = read_label_map(&path);
    _ = Exclusions::read(&path, TimeUnit::CHAOTIC_WORLD);
    _ = BoxFile::read(&path, &BoxSettings::default());
    _ = BoxFile::read(directory.path(), &BoxSettings::default());

    for name in ["tubes-GT.pkl", "cvat.xml", "label-studio.json", "spans.csv"] {
        let dataset = tempfile::tempdir().unwrap();
        fs::write(dataset.path().join(name), bytes).unwrap();
        _ = Dataset::open(dataset.path());
        _ = SpanDataset::open(dataset.path());
    }

    if let Ok(rows) = read_detections(&path) {
        let mut writer = AvaWriter::new(Vec::new());
        for Detection { keyframe, prediction } in &rows {
            writer.write_detection(&keyframe.video, keyframe.time.seconds(), prediction).unwrap();
        }
        fs::write(&path, writer.finish().unwrap()).unwrap();
        assert_eq!(read_detections(&path).unwrap(), rows);
    }
});
