//! Resuming `detect` and `people` from a journal.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use sfmvit::annotations::BoxFile;
use sfmvit::models::Preset;
use sfmvit::{ActionDetector, BoundingBox, Device, Frame, Keyframe, Model, Precision, Video};

use crate::common::YOLO_MODEL;
use crate::common::scene::{BOXES, create_scene};
use crate::create_long_scene;

#[test]
fn detect_resumably_recovers_from_truncated_journal() {
    let workspace = create_long_scene();
    let boxes = BoxFile::read(workspace.get_path("long.csv"), &Default::default()).unwrap();
    let detector = ActionDetector::load(workspace.get_path("bank-model"), &Device::flex())
        .unwrap()
        .with_person_detector(boxes);
    let (open_video, journal) =
        (|| Video::open(workspace.get_path("long.mp4")).unwrap(), workspace.get_path("journal"));
    let expected: Vec<_> = detector.detect(open_video()).map(Result::unwrap).collect();
    let run =
        || Vec::from_iter(detector.detect_resumably(open_video(), &journal).map(Result::unwrap));
    assert_eq!(run(), expected);
    let bytes = fs::read(&journal).unwrap();
    for length in (7..bytes.len()).step_by(bytes.len() / 6).chain([bytes.len() - 16, bytes.len()]) {
        fs::write(&journal, &bytes[..length]).unwrap();
        assert!(run() == expected && fs::read(&journal).unwrap() == bytes, "truncated at {length}");
    }
}

#[test]
fn detect_resumes_after_kill_without_partial_output() {
    let (workspace, detect) =
        (create_long_scene(), "detect long.mp4 --model bank-model --boxes long.csv");
    let create_command = || workspace.create_command(&format!("{detect} -o out.csv"));
    let kill_before_completion = |_: &u32| {
        fs::remove_file(workspace.get_path("out.csv")).ok();
        let mut child = create_command().stderr(Stdio::null()).spawn().unwrap();
        let has_rows = || {
            workspace.get_path("out.csv.partial/rows").metadata().is_ok_and(|rows| rows.len() > 0)
        };
        while !has_rows() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        !workspace.get_path("out.csv").exists()
    };
    assert!((0..20).find(kill_before_completion).is_some());
    assert!(
        String::from_utf8(create_command().output().unwrap().stderr).unwrap().contains("resuming")
    );
    assert_eq!(workspace.read_file("out.csv"), workspace.run_ok(detect));
    assert!(!workspace.get_path("out.csv.partial").exists());
}

#[test]
fn detect_resumably_restarts_when_fingerprint_differs() {
    let (workspace, device) = (create_scene(), Device::flex());
    let (open_video, journal) =
        (|| Video::open(workspace.get_path("street.mp4")).unwrap(), workspace.get_path("journal"));
    let create_detector = |seed, precision, boxes: &str| {
        let model = Model::random(Preset::SfmvitTiny.to_config(), seed).unwrap();
        let boxes = BoxFile::read(
            workspace.write_file("other.csv", boxes).get_path("other.csv"),
            &Default::default(),
        );
        ActionDetector::new(&model, &device, precision)
            .unwrap()
            .with_person_detector(boxes.unwrap())
    };
    let assert_matches_fresh_run = |detector: &ActionDetector| {
        let resumed = detector.detect_resumably(open_video(), &journal).map(Result::unwrap);
        assert!(resumed.eq(detector.detect(open_video()).map(Result::unwrap)));
    };
    assert_matches_fresh_run(&create_detector(0, Precision::F32, BOXES));
    assert_matches_fresh_run(&create_detector(1, Precision::F32, BOXES));
    assert_matches_fresh_run(&create_detector(1, Precision::Int8, BOXES));
    let detector = create_detector(1, Precision::Int8, &BOXES.replace("0.4,", "0.5,"));
    assert_matches_fresh_run(&detector);
    workspace.run_ffmpeg("-y -f lavfi -i smptebars=s=160x120:r=25:d=2 -pix_fmt yuv420p street.mp4");
    assert_matches_fresh_run(&detector);

    let other_file = workspace.get_path("boxes.csv");
    let mut keyframes = detector.detect_resumably(open_video(), &other_file);
    assert!(keyframes.next().unwrap().unwrap_err().to_string().contains("not a journal"));
    assert_eq!(workspace.read_file("boxes.csv"), BOXES);
}

#[test]
fn detect_people_resumably_skips_finished_keyframes() {
    let workspace = create_long_scene();
    let call_count = AtomicUsize::new(0);
    let detector = |frame: &Frame| {
        call_count.fetch_add(1, Ordering::Relaxed);
        let sum: u32 = frame.pixels().iter().map(|&level| u32::from(level)).sum();
        vec![BoundingBox::new(0.0, 0.0, f64::from(1 + sum % 97) / 100.0, 1.0).unwrap()]
    };
    let (open_video, journal) =
        (|| Video::open(workspace.get_path("long.mp4")).unwrap(), workspace.get_path("journal"));
    let run = || {
        sfmvit::detect_people_resumably(&detector, open_video(), 1.0, &journal).map(Result::unwrap)
    };
    assert_eq!(run().take(5).count(), 5);
    let resumed = Vec::from_iter(run());
    assert_eq!(call_count.load(Ordering::Relaxed), 12);
    assert!(
        sfmvit::detect_people(&detector, open_video(), 1.0)
            .unwrap()
            .map(Result::unwrap)
            .eq(resumed)
    );
}

#[test]
fn json_lines_have_detector_scores_in_fresh_and_resumed_runs() {
    let workspace = create_scene();
    workspace.run_ffmpeg("-f lavfi -i color=red:s=64x48:r=25:d=2 -pix_fmt yuv420p red.mkv");
    let boxes = workspace.run_ok(&format!("people red.mkv --detector {YOLO_MODEL}"));
    let expected_scores: Vec<Option<f32>> =
        boxes.lines().map(|row| Some(row.rsplit(',').next().unwrap().parse().unwrap())).collect();
    assert!(expected_scores.len() >= 2, "{boxes}");

    let detect = format!("detect --model model --detector {YOLO_MODEL} -o out.jsonl red.mkv");
    workspace.run_ok(&detect);
    let fresh = workspace.read_file("out.jsonl");
    let keyframes = fresh.lines().map(|line| serde_json::from_str::<Keyframe>(line).unwrap());
    let actors = keyframes.flat_map(|keyframe| keyframe.actors);
    assert_eq!(Vec::from_iter(actors.map(|actor| actor.score)), expected_scores);

    // A failed batch keeps its journal. Truncating that into the last keyframe makes the next run
    // replay one keyframe and compute the other.
    workspace.assert_rejects(&format!("{detect} missing.mp4"), "unchanged");
    let journal_name = workspace.list_directory("out.jsonl.partial").remove(0);
    let journal = workspace.get_path("out.jsonl.partial").join(journal_name);
    let bytes = fs::read(&journal).unwrap();
    fs::write(&journal, &bytes[..bytes.len() - 20]).unwrap();
    fs::remove_file(workspace.get_path("out.jsonl")).unwrap();
    let stderr = String::from_utf8(workspace.run_command(&detect).stderr).unwrap();
    assert!(stderr.contains("resuming"), "{stderr}");
    assert_eq!(workspace.read_file("out.jsonl"), fresh);
}
