//! Overlays written to files and read back.

use std::fs;
use std::path::Path;

use sfmvit_overlay::{Error, Overlay, RenderResult, Style};
use sfmvit_tracking::{Action, Actor, BoundingBox, Keyframe};
use sfmvit_video::{Frame, Video};
use tempfile::tempdir;

/// Creates two seconds of dark grey video.
fn create_gray_video(fps: usize) -> Video {
    let frame = Frame::new(200, 160, vec![40; 200 * 160 * 3]).unwrap();
    Video::from_frames("gray", vec![frame; 2 * fps], fps as f64).unwrap()
}

fn create_keyframe(time: f64, left: f64, action: &str) -> Keyframe {
    let actors = vec![Actor {
        score: None,
        id: 1,
        bounds: BoundingBox::new(left, 0.5, left + 0.2, 1.2).unwrap(),
        actions: vec![Action::new(action, 0.9)],
    }];
    Keyframe { time, actors }
}

fn render_overlay(video: Video, path: &Path, action: &str) -> RenderResult {
    let mut overlay = Overlay::create(video, path, Style::default()).unwrap();
    overlay.push(create_keyframe(0.0, 0.1, action)).unwrap();
    overlay.push(create_keyframe(1.0, 0.6, action)).unwrap();
    assert!(!path.exists());
    overlay.finish().unwrap()
}

/// Finds the columns of `row` that are much brighter than the background.
fn find_bright_columns(frame: &Frame, row: usize) -> Vec<usize> {
    (0..200).filter(|x| frame.pixels()[(row * 200 + x) * 3 + 1] > 120).collect()
}

#[test]
fn overlay_interpolates_a_labeled_box_in_mp4_and_gif() {
    let directory = tempdir().unwrap();
    for name in ["-out 1:2%d.MP4", "out.gif"] {
        let path = directory.path().join(name);
        assert_eq!(render_overlay(create_gray_video(10), &path, "walk").frame_count, 20);
        let frames = Video::open(&path).unwrap().frames().unwrap();
        let frames: Vec<_> = frames.map(Result::unwrap).collect();
        assert_eq!((frames.len(), frames[19].end), (20, 2.0));
        for (index, timed_frame) in frames.iter().enumerate() {
            let left = 20 + 10 * index.min(10);
            assert_eq!(
                find_bright_columns(&timed_frame.frame, 120),
                [left, left + 39],
                "{name}, frame {index}"
            );
            assert!(
                find_bright_columns(&timed_frame.frame, 74).iter().any(|&x| x > left + 15),
                "text"
            );
        }
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
}

#[test]
fn gif_preserves_duration_at_any_frame_rate() {
    let directory = tempdir().unwrap();
    for fps in [1, 30, 60] {
        let path = directory.path().join(format!("{fps}.gif"));
        render_overlay(create_gray_video(fps), &path, "walk");
        let mut decoder = gif::Decoder::new(fs::File::open(path).unwrap()).unwrap();
        let mut total_delay = 0;
        while let Some(frame) = decoder.read_next_frame().unwrap() {
            assert!(frame.delay >= 2);
            total_delay += frame.delay;
        }
        assert_eq!(total_delay, 200, "{fps} fps");
    }
}

#[test]
fn finish_reports_missing_characters() {
    let directory = tempdir().unwrap();
    let result =
        render_overlay(create_gray_video(1), &directory.path().join("a.gif"), "é ж \u{10FFFF}");
    assert_eq!(result.missing_characters, "\u{10FFFF}");
}

#[test]
fn create_rejects_an_invalid_font_file() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("font.ttf");
    for contents in [&b""[..], b"not a font", &dejavu::sans::regular()[..4000]] {
        fs::write(&path, contents).unwrap();
        let style = Style { font: Some(path.clone()), ..Style::default() };
        let result = Overlay::create(create_gray_video(1), directory.path().join("a.gif"), style);
        assert!(matches!(result, Err(Error::Font { .. })), "{result:?}");
    }
}

fn decode_frames(path: &Path) -> Vec<Frame> {
    Video::open(path)
        .unwrap()
        .frames()
        .unwrap()
        .map(|timed_frame| timed_frame.unwrap().frame)
        .collect()
}

#[test]
fn overlay_skips_interpolation_across_a_long_gap() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("gap.gif");
    let frame = Frame::new(200, 160, vec![40; 200 * 160 * 3]).unwrap();
    let video = Video::from_frames("gap", vec![frame; 10], 1.0).unwrap();
    let mut overlay = Overlay::create(video, &path, Style::default()).unwrap();
    for (time, left) in [(0.0, 0.1), (1.0, 0.2), (8.0, 0.6), (9.0, 0.7)] {
        overlay.push(create_keyframe(time, left, "walk")).unwrap();
    }
    overlay.finish().unwrap();
    let left_edges: Vec<_> = decode_frames(&path)
        .iter()
        .map(|frame| find_bright_columns(frame, 120).first().copied())
        .collect();
    let expected = [&[Some(20), Some(40)][..], &[None; 6], &[Some(120), Some(140)]].concat();
    assert_eq!(left_edges, expected);
}

#[test]
fn finish_commits_the_decoded_frames_and_returns_the_source_error() {
    let directory = tempdir().unwrap();
    // With a keyframe at 0 s, `finish` reads the bad frame; with one at 9 s, `push` does.
    for (name, time) in [("a.mp4", 0.0), ("b.mp4", 9.0), ("a.gif", 0.0), ("b.gif", 9.0)] {
        let mut frames = vec![Frame::new(200, 160, vec![40; 200 * 160 * 3]).unwrap(); 10];
        frames.push(Frame::new(1, 1, vec![0; 3]).unwrap());
        let create_video = || Video::from_frames("damaged", frames.clone(), 10.0).unwrap();
        let expected_error = create_video().frames().unwrap().find_map(Result::err).unwrap();
        let expected_count = create_video().frames().unwrap().flatten().count();

        let path = directory.path().join(name);
        let mut overlay = Overlay::create(create_video(), &path, Style::default()).unwrap();
        overlay.push(create_keyframe(time, 0.1, "walk")).unwrap();
        assert_eq!(overlay.finish().unwrap_err().to_string(), expected_error.to_string());
        assert_eq!(decode_frames(&path).len(), expected_count, "{name}");
    }
}

#[test]
fn overlay_writes_a_frame_smaller_than_a_label() {
    let directory = tempdir().unwrap();
    let video = Video::from_frames("dot", [Frame::new(1, 1, vec![0; 3]).unwrap()], 25.0).unwrap();
    assert_eq!(render_overlay(video, &directory.path().join("a.gif"), "walk").frame_count, 1);
}

#[test]
fn drop_preserves_existing_output_and_leaves_no_temporary_file() {
    for name in ["a.mp4", "a.gif"] {
        let directory = tempdir().unwrap();
        let path = directory.path().join(name);
        fs::write(&path, "existing").unwrap();
        let mut overlay = Overlay::create(create_gray_video(10), &path, Style::default()).unwrap();
        overlay.push(create_keyframe(4.0, 0.1, "walk")).unwrap();
        assert!(matches!(overlay.push(create_keyframe(3.0, 0.1, "walk")), Err(Error::Order(_))));
        drop(overlay);
        assert_eq!(fs::read_to_string(&path).unwrap(), "existing");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

#[test]
fn create_rejects_invalid_output_paths() {
    let directory = tempdir().unwrap();
    let create_overlay =
        |video, name: &str| Overlay::create(video, directory.path().join(name), Style::default());
    assert!(matches!(
        create_overlay(create_gray_video(1), "a.avi"),
        Err(Error::UnsupportedFormat(_))
    ));
    let message = create_overlay(create_gray_video(1), "missing/a.mp4").unwrap_err().to_string();
    assert!(message.contains("missing/a.mp4"), "{message}");

    let path = directory.path().join("a.mp4");
    render_overlay(create_gray_video(1), &path, "walk");
    assert!(matches!(
        create_overlay(Video::open(&path).unwrap(), "./a.mp4"),
        Err(Error::SameFile(_))
    ));
}
