//! Open-vocabulary actions in the library, on the seeded SigLIP and X-CLIP together.

mod common;

use std::path::Path;

use common::get_fixture_path;
use sfmvit::annotations::{BoxFile, BoxSettings};
use sfmvit::models::hub::Hub;
use sfmvit::{
    ActionDetector, Actor, BoundingBox, Device, Frame, Keyframe, Model, Precision, Video,
};

const WIDTH: u32 = 320;
const HEIGHT: u32 = 80;
const FPS: f64 = 30.0;
/// The side length of a square in pixels.
const SQUARE_SIZE: u32 = 32;

fn open_model(cache: &Path, families: [&str; 2]) -> sfmvit::models::Result<Model> {
    let hub = Hub { cache_directory: cache.into(), ..Hub::default() };
    hub.open_streams(&families.map(|name| get_fixture_path("clip").join(name)), &mut |_, _| ())
}

fn create_detector(cache: &Path) -> ActionDetector {
    let model = open_model(cache, ["siglip", "xclip"]).unwrap();
    let detector = ActionDetector::new(&model, &Device::flex(), Precision::F32).unwrap();
    detector.with_actions(["falling down", "fighting"]).unwrap()
}

/// A grey frame with a textured square for each left edge and texture seed.
fn draw_frame(squares: &[(u32, u32)]) -> Frame {
    let mut pixels = vec![128; (3 * WIDTH * HEIGHT) as usize];
    for &(left, seed) in squares {
        for (y, x) in (0..SQUARE_SIZE).flat_map(|y| (0..3 * SQUARE_SIZE).map(move |x| (y, x))) {
            pixels[(3 * ((24 + y) * WIDTH + left) + x) as usize] =
                (seed * (x / 12 + 7 * y + x % 3)) as u8;
        }
    }
    Frame::new(WIDTH, HEIGHT, pixels).unwrap()
}

fn get_box(left: u32) -> BoundingBox {
    let [x1, x2] = [left, left + SQUARE_SIZE].map(|x| f64::from(x) / f64::from(WIDTH));
    BoundingBox::new(x1, 0.3, x2, 0.7).unwrap()
}

fn compute_max_log_ratio(a: &Actor, b: &Actor) -> f32 {
    let pairs = a.actions.iter().zip(&b.actions);
    pairs.map(|(a, b)| (a.score / b.score).ln().abs()).fold(0.0, f32::max)
}

/// Four seconds of a square that moves one pixel per frame, and a box file for it.
fn create_moving_square(directory: &Path) -> (Video, BoxFile) {
    let format_row = |second: u32| {
        let [x1, y1, x2, y2] = get_box(40 + 30 * second).corners();
        format!("walk,{second},{x1},{y1},{x2},{y2}\n")
    };
    let path = directory.join("boxes.csv");
    std::fs::write(&path, (0..4).map(format_row).collect::<String>()).unwrap();
    let frames = (0..120).map(|index| draw_frame(&[(40 + index, 5)]));
    (
        Video::from_frames("walk", frames, FPS).unwrap(),
        BoxFile::read(path, &BoxSettings::default()).unwrap(),
    )
}

#[test]
fn score_uses_each_persons_own_crop() {
    let cache = tempfile::tempdir().unwrap();
    let detector = create_detector(cache.path());
    let score = |second_seed| {
        let frames = vec![draw_frame(&[(40, 5), (200, second_seed)]); 8];
        detector.score(&frames, &[get_box(40), get_box(200)]).unwrap()
    };
    let (identical, different) = (score(5), score(91));
    assert!(compute_max_log_ratio(&identical[0], &identical[1]) < 1e-4);
    assert!(compute_max_log_ratio(&identical[0], &different[0]) < 1e-4);
    assert!(compute_max_log_ratio(&identical[1], &different[1]) > 1e-2);
}

#[test]
fn detect_moves_crop_with_person() {
    let cache = tempfile::tempdir().unwrap();
    let (video, boxes) = create_moving_square(cache.path());
    let detector = create_detector(cache.path()).with_person_detector(boxes);
    let keyframes: Vec<Keyframe> = detector.detect(video).collect::<Result<_, _>>().unwrap();

    let stationary = detector.score(&vec![draw_frame(&[(100, 5)]); 8], &[get_box(100)]).unwrap();
    for keyframe in &keyframes[1..] {
        assert!(compute_max_log_ratio(&keyframe.actors[0], &stationary[0]) < 1e-4, "{keyframe:?}");
    }
    let moving: Vec<Frame> = (0..8).map(|index| draw_frame(&[(84 + 4 * index, 5)])).collect();
    let fixed_crop = detector.score(&moving, &[get_box(100)]).unwrap();
    assert!(compute_max_log_ratio(&fixed_crop[0], &stationary[0]) > 1e-3);
}

#[test]
fn detect_resumably_matches_uninterrupted_run() {
    let cache = tempfile::tempdir().unwrap();
    let open_video = || create_moving_square(cache.path()).0;
    let detector =
        create_detector(cache.path()).with_person_detector(create_moving_square(cache.path()).1);
    let expected: Vec<Keyframe> = detector.detect(open_video()).map(Result::unwrap).collect();
    for finished_count in 0..=4 {
        let journal = cache.path().join(format!("journal-{finished_count}"));
        detector.detect_resumably(open_video(), &journal).take(finished_count).for_each(drop);
        let resumed = detector.detect_resumably(open_video(), &journal).map(Result::unwrap);
        assert_eq!(Vec::from_iter(resumed), expected, "{finished_count}");
    }
}

#[test]
fn open_rejects_invalid_streams_and_action_lists() {
    let cache = tempfile::tempdir().unwrap();
    let message = open_model(cache.path(), ["xclip", "siglip"]).unwrap_err().to_string();
    assert!(message.contains("in that order"), "{message}");
    let message = create_detector(cache.path()).with_actions([""; 0]).err().unwrap().to_string();
    assert!(message.contains("0 entries"), "{message}");
}

#[test]
fn detect_scores_all_keyframes_before_source_error() {
    let cache = tempfile::tempdir().unwrap();
    let detector =
        create_detector(cache.path()).with_person_detector(|_: &Frame| vec![get_box(40)]);
    let other_size = draw_frame(&[]).resize(8, 8).unwrap();
    let frames = (0..50).map(|_| draw_frame(&[(40, 5)])).chain([other_size]);
    let results = detector.detect(Video::from_frames("damaged", frames, FPS).unwrap());
    assert_eq!(Vec::from_iter(results.map(|result| result.is_ok())), [true, true, false]);
}
