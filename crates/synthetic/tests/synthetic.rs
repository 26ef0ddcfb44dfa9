//! Reads the datasets back as training does, and checks the labels against the pixels.

use std::fs;
use std::path::Path;

use sfmvit_annotations::{
    Annotation, BoundingBox, BoxFile, BoxSettings, ClipDataset, Dataset, DatasetKind, VideoLength,
};
use sfmvit_synthetic::{CrowdDataset, Error, MotionDataset};
use sfmvit_video::{Frame, Indexed, Scaling};
use tempfile::tempdir;

const CROWD_DATASET: CrowdDataset =
    CrowdDataset { train_video_count: 2, test_video_count: 2, duration_seconds: 10, seed: 1 };
const MOTION_DATASET: MotionDataset =
    MotionDataset { train_clip_count: 8, test_clip_count: 4, seed: 1 };

fn open_and_audit(directory: &Path, kind: DatasetKind) -> Dataset {
    let dataset = Dataset::open(directory).unwrap();
    let audit = dataset.audit(|path| {
        let video = Indexed::open(path, dataset.fps().unwrap()).unwrap();
        Ok(VideoLength { seconds: video.duration(), frame_count: video.frame_count() })
    });
    assert_eq!((audit.kind, audit.findings), (kind, vec![]));
    dataset
}

fn read_frame(video: &Path, number: u64) -> Frame {
    let video = Indexed::open(video, 25.0).unwrap();
    let (width, height) = video.size();
    video.read(&[number], Scaling::Stretch { width, height }).unwrap().remove(0)
}

/// Returns the coordinates of the pixels within `bounds` that satisfy `predicate`.
fn find_pixels(
    frame: &Frame,
    bounds: BoundingBox,
    predicate: impl Fn([u8; 3]) -> bool,
) -> Vec<[f64; 2]> {
    let (width, height) = (f64::from(frame.width()), f64::from(frame.height()));
    let pixels = (0..).zip(frame.pixels().as_chunks().0).filter(|(_, pixel)| predicate(**pixel));
    let points = pixels.map(|(i, _)| [i % frame.width(), i / frame.width()].map(f64::from));
    let is_inside = |&[x, y]: &[f64; 2]| {
        (bounds.x1()..bounds.x2()).contains(&((x + 0.5) / width))
            && (bounds.y1()..bounds.y2()).contains(&((y + 0.5) / height))
    };
    points.filter(is_inside).collect()
}

/// Returns the change in x, y and size between `frames` of the region that has the colour at the
/// centre of `bounds`.
fn measure_motion(frames: &[Frame; 2], bounds: BoundingBox) -> [f64; 3] {
    let x = (bounds.x1() + bounds.x2()) / 2.0 * f64::from(frames[0].width());
    let y = (bounds.y1() + bounds.y2()) / 2.0 * f64::from(frames[0].height());
    let color = frames[0].crop(x as u32, y as u32, 1, 1).unwrap();
    let full_frame = BoundingBox::new(0.0, 0.0, 1.0, 1.0).unwrap();
    let [before, after] = frames.each_ref().map(|frame| {
        let points = find_pixels(frame, full_frame, |pixel| pixel == color.pixels());
        let count = points.len() as f64;
        let compute_mean =
            |axis: usize| points.iter().map(|point| point[axis]).sum::<f64>() / count;
        [compute_mean(0), compute_mean(1), count.sqrt()]
    });
    [0, 1, 2].map(|i| after[i] - before[i])
}

#[test]
fn write_crowd_labels_match_pixels() {
    let directory = tempdir().unwrap();
    CROWD_DATASET.write(&directory).unwrap();
    let dataset = open_and_audit(directory.path(), DatasetKind::ChaoticWorld);
    let is_same_person = |a: &Annotation, b: &Annotation| a.person == b.person;
    let rows = &dataset.split("train").unwrap().annotations.rows;
    for person in rows.chunk_by(is_same_person) {
        let Annotation { keyframe, bounds, frame: number, .. } = &person[0];
        let video = dataset.video_path(&keyframe.video).unwrap();
        let frames = [0, 2].map(|offset| read_frame(video, number.unwrap() + offset));
        let has_flag =
            |bounds| !find_pixels(&frames[0], bounds, |pixel| pixel == [255; 3]).is_empty();
        let [delta_x, delta_y, _] = measure_motion(&frames, *bounds);
        let (is_walking, is_jumping) = (delta_x.abs() > 6.0, delta_y.abs() > 6.0);
        let (is_standing, is_waving) = (!is_walking && !is_jumping, has_flag(*bounds));
        let is_watching =
            is_standing && !is_waving && has_flag(BoundingBox::new(0.0, 0.0, 1.0, 1.0).unwrap());
        let observed = CrowdDataset::ACTIONS.into_iter().zip([
            is_standing,
            is_walking,
            is_jumping,
            is_waving,
            is_watching,
        ]);
        let observed: Vec<_> = observed.filter(|action| action.1).map(|action| action.0).collect();
        let names: Vec<_> =
            person.iter().filter_map(|row| dataset.labels.name(row.action)).collect();
        assert_eq!(names, observed, "{keyframe:?}");
    }
}

#[test]
fn write_noisy_boxes_match_ground_truth_and_include_false_positives() {
    let directory = tempdir().unwrap();
    CROWD_DATASET.write(&directory).unwrap();
    let path = directory.path().join(CrowdDataset::NOISY_BOXES_FILE);
    let noisy = BoxFile::read(path, &BoxSettings::default()).unwrap();
    let dataset = Dataset::open(&directory).unwrap();
    let rows = &dataset.held_out_split().unwrap().annotations.rows;
    for row in rows {
        let mut keyframes = noisy.video(&row.keyframe.video).unwrap().as_timed().unwrap().iter();
        let keyframe =
            keyframes.find(|keyframe| keyframe.seconds == row.keyframe.time.seconds()).unwrap();
        assert!(keyframe.boxes.iter().any(|bounds| bounds.iou(&row.bounds) > 0.6));
    }
    let all_boxes = noisy
        .videos()
        .flat_map(|video| video.1.as_timed().unwrap())
        .flat_map(|keyframe| &keyframe.boxes);
    assert!(all_boxes.count() > rows.chunk_by(|a, b| a.person == b.person).count());
}

#[test]
fn write_motion_labels_match_pixels_in_both_layouts() {
    let (boxes, classes) = (tempdir().unwrap(), tempdir().unwrap());
    MOTION_DATASET.write_boxes(&boxes).unwrap();
    MOTION_DATASET.write_classes(&classes).unwrap();
    assert_eq!(ClipDataset::open(&classes, 1).unwrap().fps(), Some(25.0));
    let dataset = open_and_audit(boxes.path(), DatasetKind::Custom);
    for (split, name) in dataset.splits.iter().zip(["train", "test"]) {
        for row in &split.annotations.rows {
            let id = &*row.keyframe.video;
            let frames = [17, 21].map(|number| read_frame(dataset.video_path(id).unwrap(), number));
            let class = match measure_motion(&frames, row.bounds) {
                [delta_x, ..] if delta_x.abs() > 4.0 => "sideways",
                [_, delta_y, _] if delta_y > 4.0 => "down",
                [_, delta_y, _] if delta_y < -4.0 => "up",
                [.., delta_size] if delta_size.abs() > 4.0 => "pulsing",
                _ => "still",
            };
            assert_eq!(dataset.labels.name(row.action), Some(class));
            assert_eq!(read_frame(&classes.path().join(name).join(class).join(id), 17), frames[0]);
        }
    }
}

#[test]
fn write_is_deterministic_and_overwrites_only_synthetic_files() {
    let directory = tempdir().unwrap();
    let get_path = |name| directory.path().join(name);
    let write_with_seed = |seed| {
        MotionDataset { seed, ..MOTION_DATASET }
            .write_boxes(&directory)
            .map(|()| fs::read(get_path("val.csv")))
    };
    fs::write(get_path("notes.txt"), "user notes").unwrap();
    let [first, other, repeated] = [1, 2, 1].map(|seed| write_with_seed(seed).unwrap().unwrap());
    assert!(first == repeated && first != other);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 7);

    fs::remove_file(get_path("README.txt")).unwrap();
    assert!(matches!(write_with_seed(2), Err(Error::OutputExists(_))));
    assert_eq!(fs::read(get_path("val.csv")).unwrap(), first);
    assert!(matches!(
        CrowdDataset { duration_seconds: 0, ..CROWD_DATASET }.write(get_path("new")),
        Err(Error::OutOfRange { .. })
    ));
}
