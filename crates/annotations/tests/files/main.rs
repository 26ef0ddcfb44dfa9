//! Integration tests of the readers and writers, on real-world variations of each format.

mod clips;
mod csv;
mod cvat;
mod dataset;
mod duplicates;
mod empty_keyframes;
mod json_lines;
mod label_ids;
mod label_studio;
mod labels;
mod pickle;
mod round_trip;
mod spans;
mod tubes;
mod yolo;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use sfmvit_annotations::{
    BoundingBox, BoxFile, BoxKeyframe, FrameOutOfRange, Result, VideoBoxes, VideoTiming,
};
use tempfile::TempDir;

/// Writes `content` to a temporary file named `input`, and calls `reader` on its path.
fn read_content<T>(
    content: impl AsRef<[u8]>,
    reader: impl FnOnce(PathBuf) -> Result<T>,
) -> Result<T> {
    let directory = TempDir::new().unwrap();
    reader(write_file(directory.path(), "input", content))
}

fn write_file(directory: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = directory.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

fn create_directory(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, content) in files {
        write_file(root.path(), name, content);
    }
    root
}

#[track_caller]
fn get_timed_keyframes<'a>(file: &'a BoxFile, video: &str) -> &'a [BoxKeyframe] {
    file.video(video).unwrap().as_timed().unwrap()
}

/// Resolves numbered boxes against a video of 100 frames at a constant `fps`.
fn resolve_frames(
    file: &BoxFile,
    video: &str,
    fps: f64,
    first_file_number: Option<u64>,
) -> Result<Vec<BoxKeyframe>, FrameOutOfRange> {
    let Some(VideoBoxes::Numbered(numbered)) = file.video(video) else {
        panic!("{video} has no numbered boxes in {file:?}");
    };
    let frame_times = Vec::from_iter((0..100).map(|index| f64::from(index) / fps));
    numbered.resolve(&VideoTiming {
        frame_times: &frame_times,
        duration: 100.0 / fps,
        first_file_number,
    })
}

#[track_caller]
fn assert_error_contains<T: Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} does not contain {expected:?}");
}

fn create_box(corners: [f64; 4]) -> BoundingBox {
    corners.try_into().unwrap()
}
