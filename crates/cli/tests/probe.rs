//! Linear probes on seeded SigLIP and X-CLIP models, whose features tell colours apart.

mod common;

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use common::datasets::CLASSIFICATION_DATASET;
use common::{Snapshot, Workspace, YOLO_MODEL};
use serde_json::Value;
use sfmvit::inference::{CachedDetector, ValueCache};
use sfmvit::train::{DiskCache, EvaluationResult, Evaluator, ProbeResult, ProbeTrainer};
use sfmvit::{ActionDetector, BoundingBox, Device, Frame, Model, PersonDetector, Video};

const VIDEO_COUNT: usize = 6;
/// The left edges of the two people, in frames of 128 × 32 pixels.
const LEFT_EDGES: [usize; 2] = [16, 96];

/// Videos of 4 s at 5 fps in `data/videos`, with two green people. In `v{index}`, person `index % 2`
/// turns red at 2 s. `new.mp4` is like `v1`, with other shades.
static VIDEOS: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| {
        workspace.copy_fixture("clip/siglip", "siglip");
        workspace.copy_fixture("clip/xclip", "xclip");
        fs::create_dir_all(workspace.get_path("data/videos")).unwrap();
        let write_video = |name: &str, actor: usize, shade: usize| {
            let draw_person = |left, color| format!("drawbox={left}:8:16:16:{color}:fill");
            let [first, second] =
                LEFT_EDGES.map(|left| draw_person(left, format!("0x20{shade:x}20")));
            let red = draw_person(LEFT_EDGES[actor], format!("0x{shade:x}2020"));
            let filters = format!("color=gray:128x32:5:4,{first},{second},{red}:enable='gte(t,2)'");
            workspace.run_ffmpeg(&format!("-f lavfi -i {filters} -c:v mpeg4 -q:v 1 {name}"));
        };
        for index in 0..VIDEO_COUNT {
            write_video(&format!("data/videos/v{index}.mp4"), index % 2, 180 + 12 * index);
        }
        write_video("new.mp4", 1, 210);
    })
});

fn get_box(person: usize) -> BoundingBox {
    let left = LEFT_EDGES[person] as f64 / 128.0;
    BoundingBox::new(left, 0.25, left + 0.125, 0.75).unwrap()
}

fn find_both_people(_: &Frame) -> Vec<BoundingBox> {
    vec![get_box(0), get_box(1)]
}

fn create_span_workspace() -> Workspace {
    let workspace = VIDEOS.create_workspace();
    let rows: String =
        (0..VIDEO_COUNT).map(|index| format!("v{index},0:02.0,4,blushing\n")).collect();
    workspace.write_file("data/spans.csv", &rows);
    workspace
}

/// The labels are CVAT exports, with a track from 2 s on: frames 10 to 19. With `has_two_actions`,
/// the other person has a track too.
fn create_tube_workspace(has_two_actions: bool) -> Workspace {
    let workspace = VIDEOS.create_workspace();
    for index in 0..VIDEO_COUNT {
        let format_track = |person: usize, label: &str| {
            let (left, right) = (LEFT_EDGES[person], LEFT_EDGES[person] + 16);
            let corners = format!(r#"xtl="{left}" ytl="8" xbr="{right}" ybr="24""#);
            let format_box = |frame| format!(r#"<box frame="{frame}" outside="0" {corners}/>"#);
            let boxes: String = (10..20).map(format_box).collect();
            format!(r#"<track id="{person}" label="{label}">{boxes}</track>"#)
        };
        let task = format!(
            "<task><name>v{index}</name><size>20</size><original_size><width>128</width><height>32</height></original_size></task>"
        );
        let mut track = format_track(index % 2, "blushing");
        if has_two_actions {
            track += &format_track(1 - index % 2, "waiting");
        }
        workspace.write_file(
            &format!("data/v{index}.xml"),
            &format!("<annotations><meta>{task}</meta>{track}</annotations>"),
        );
    }
    workspace
}

fn create_trainer(workspace: &Workspace, detector: impl PersonDetector + 'static) -> ProbeTrainer {
    let model = Model::open(workspace.get_path("siglip")).unwrap();
    let mut trainer =
        ProbeTrainer::new(model, workspace.get_path("data"), workspace.get_path("run"));
    trainer.detector = Some(Arc::new(detector));
    trainer
}

fn run_trainer(trainer: &ProbeTrainer) -> ProbeResult {
    trainer.run(&Device::flex(), &mut |_| ()).unwrap()
}

/// For each keyframe of `new.mp4`, at 0 to 3 s, whether each person reaches 0.5.
fn detect_action(workspace: &Workspace) -> Vec<Vec<bool>> {
    let detector = ActionDetector::load(workspace.get_path("run"), &Device::flex()).unwrap();
    let keyframes = detector
        .with_person_detector(find_both_people)
        .detect(Video::open(workspace.get_path("new.mp4")).unwrap());
    keyframes
        .map(|keyframe| {
            keyframe.unwrap().actors.iter().map(|actor| actor.actions[0].score >= 0.5).collect()
        })
        .collect()
}

const EXPECTED_ACTIONS: [[bool; 2]; 4] =
    [[false, false], [false, false], [false, true], [false, true]];

#[test]
fn probe_from_spans_finds_which_person_acts_and_when() {
    let workspace = create_span_workspace();
    let result = run_trainer(&create_trainer(&workspace, find_both_people));
    assert_eq!(detect_action(&workspace), EXPECTED_ACTIONS);
    let held_out = result.held_out.unwrap();
    assert_eq!((held_out.split_name, held_out.video_count), ("cross-validation", VIDEO_COUNT));
    assert_eq!(held_out.pipeline.score(), 1.0);
    assert_eq!(workspace.list_directory("run"), ["best", "probe.json", "report.html"]);
}

#[test]
fn single_labeled_video_is_not_calibrated_on_background_alone() {
    let workspace = VIDEOS.create_workspace();
    for index in [0, 2, 3, 4, 5] {
        fs::remove_file(workspace.get_path(&format!("data/videos/v{index}.mp4"))).unwrap();
    }
    workspace.run_ffmpeg("-i data/videos/v1.mp4 -t 1.8 -c:v mpeg4 -q:v 1 data/videos/calm.mp4");
    workspace.write_file("data/spans.csv", "v1,2,4,blushing\n");
    assert!(run_trainer(&create_trainer(&workspace, find_both_people)).held_out.is_none());
    assert_eq!(detect_action(&workspace), EXPECTED_ACTIONS);
}

#[test]
fn missed_people_lower_the_pipeline_score_but_not_that_on_ground_truth_boxes() {
    let workspace = create_tube_workspace(true);
    let result = run_trainer(&create_trainer(&workspace, |_: &Frame| vec![get_box(0)]));
    let figures = result.to_json();
    assert_eq!([&figures["map"], &figures["person_recall"]], [1.0, 0.5]);
    let map = result.held_out.unwrap().pipeline.summary().unwrap().run.evaluation.per_class[0].ap;
    assert_eq!(map, 0.5);
    assert_eq!(detect_action(&workspace), EXPECTED_ACTIONS);

    let figures = workspace.run_json("test --model run --data data --split train");
    assert_eq!(figures["per_class"][0]["true_boxes"], 10 * VIDEO_COUNT);
    assert_eq!([&figures["map"], &figures["video_map"]["0.5:0.95"]], [1.0; 2]);
}

#[test]
fn tubes_are_scored_on_every_frame() {
    let workspace = create_tube_workspace(false);
    let result = run_trainer(&create_trainer(&workspace, find_both_people));
    assert!(result.held_out.unwrap().ground_truth_boxes.is_none());
    workspace.assert_rejects("train --model sfmvit-tiny --data data --out other", "omit --model");

    let mut evaluator = Evaluator::new(workspace.get_path("data"));
    evaluator.split_name = Some("train".into());
    evaluator.detector = Some(Arc::new(find_both_people));
    let model = Model::open(workspace.get_path("run")).unwrap();
    let EvaluationResult::Detection { summary, detections } =
        evaluator.run(&model, &Device::flex(), &mut |_| ()).unwrap()
    else {
        panic!("expected the result of a detector");
    };
    assert_eq!(detections.len(), 2 * 20 * VIDEO_COUNT);
    assert_eq!([summary.run.evaluation.map, summary.run.tubes.unwrap().video_map.at_50], [1.0; 2]);
}

#[test]
fn network_trains_on_tubes_and_holds_out_videos() {
    let workspace = create_tube_workspace(true);
    let figures = workspace.run_json(&format!(
        "train --model sfmvit-tiny --data data --out run --epochs 1 --detector {YOLO_MODEL}"
    ));
    assert_eq!(figures["split"], "val");
    assert!(figures["map"].as_f64() > figures["detector_map"].as_f64(), "{figures}");
    assert_eq!(figures["detector_map"], 0.0);
}

#[test]
fn cached_run_gives_same_model_without_running_the_detector() {
    let workspace = create_span_workspace();
    let cache: Arc<dyn ValueCache> =
        Arc::new(DiskCache::open(&workspace.get_path("cache"), 1 << 20).unwrap());
    let call_count = Arc::new(AtomicUsize::new(0));
    let counter = call_count.clone();
    let detector = Arc::new(move |frame: &Frame| {
        counter.fetch_add(1, Ordering::Relaxed);
        find_both_people(frame)
    });
    let mut trainer =
        create_trainer(&workspace, CachedDetector::new("both".into(), detector, cache.clone()));
    (trainer.cache, trainer.resume) = (Some(cache), true);
    let train_model = || {
        run_trainer(&trainer);
        let weights = fs::read(workspace.get_path("run/best/model.safetensors")).unwrap();
        (weights, call_count.load(Ordering::Relaxed), workspace.list_directory("cache"))
    };
    let first = train_model();
    assert!(first.1 > 0 && first.2.len() > first.1);
    assert!(train_model() == first);

    workspace.write_file("data/spans.csv", "v0,2,4,blushing\n");
    let error = trainer.run(&Device::flex(), &mut |_| ()).unwrap_err();
    assert!(error.to_string().contains("it has other labels"), "{error}");
}

#[test]
fn classifier_uses_shots_and_never_the_test_split() {
    let workspace = VIDEOS.create_workspace();
    for (split, indices) in [("train", 0..4), ("test", 4..6)] {
        for index in indices {
            let directory =
                workspace.get_path(&format!("clips/{split}/{}", ["left", "right"][index % 2]));
            fs::create_dir_all(&directory).unwrap();
            // The model crops the centre, so the frames must be square.
            let output = format!("clips/{split}/{}/v{index}.mp4", ["left", "right"][index % 2]);
            workspace.run_ffmpeg(&format!(
                "-i data/videos/v{index}.mp4 -vf scale=32:32,setsar=1 -c:v mpeg4 -q:v 1 {output}"
            ));
        }
    }
    let figures = workspace.run_json("train --model xclip --data clips --out run");
    assert_eq!(
        (&figures["training_videos"], &figures["split"]),
        (&4.into(), &"cross-validation".into())
    );
    assert_eq!(workspace.run_json("test --model run --data clips")["top1"], 1.0);
    let result = workspace.run_json("classify clips/test/right/v5.mp4 --model run");
    assert_eq!(result["results"][0]["top"][0]["label"], "right");

    assert_eq!(
        workspace.run_json("train --model xclip --data clips --out few --shots 1")["training_videos"],
        2
    );
    let record: Value = serde_json::from_str(&workspace.read_file("few/probe.json")).unwrap();
    assert_eq!((&record["format"], &record["settings"]["data"]["shots"]), (&1.into(), &1.into()));

    workspace.assert_rejects("train --model xclip --data clips --out run", "is not empty");
    workspace.assert_rejects(
        "train --model xclip --data clips --out few --resume",
        "different settings",
    );
    workspace
        .assert_rejects("train --model run --data clips --out again", "cannot be trained further");
    workspace.assert_rejects(
        &format!("detect new.mp4 --model run --detector {YOLO_MODEL}"),
        "is for classification",
    );
}

#[test]
fn class_directories_train_a_detector_on_request() {
    let workspace = VIDEOS.create_workspace();
    for (class, range) in [("background", "-t 1.8"), ("blushing", "-ss 2")] {
        fs::create_dir_all(workspace.get_path(&format!("clips/train/{class}"))).unwrap();
        for index in 0..4 {
            let output = format!("clips/train/{class}/{class}{index}.mp4");
            workspace.run_ffmpeg(&format!(
                "-i data/videos/v{index}.mp4 {range} -c:v mpeg4 -q:v 1 {output}"
            ));
        }
    }
    fs::remove_dir_all(workspace.get_path("data")).unwrap();
    fs::rename(workspace.get_path("clips"), workspace.get_path("data")).unwrap();
    let mut trainer = create_trainer(&workspace, find_both_people);
    trainer.settings.per_person = true;
    assert_eq!(run_trainer(&trainer).labels.len(), 1);
    assert_eq!(detect_action(&workspace), EXPECTED_ACTIONS);
}

#[test]
fn train_rejects_data_and_flags_that_cannot_apply() {
    let workspace = create_span_workspace();
    workspace.assert_rejects("train --model sfmvit-tiny --data data --out run", "omit --model");
    workspace.assert_rejects(
        "train --model siglip --data data --out run --epochs 3",
        "do not apply to a linear probe",
    );
    let get_error =
        |trainer: ProbeTrainer| trainer.run(&Device::flex(), &mut |_| ()).unwrap_err().to_string();
    assert!(get_error(create_trainer(&workspace, |_: &Frame| Vec::new())).contains("finds nobody"));

    let rows: String = (0..VIDEO_COUNT).map(|index| format!("v{index},0,4,blushing\n")).collect();
    workspace.write_file("data/spans.csv", &rows);
    assert!(get_error(create_trainer(&workspace, find_both_people)).contains("the same action"));
    workspace.write_file("data/spans.csv", "v0,9,12,blushing\n");
    assert!(get_error(create_trainer(&workspace, find_both_people)).contains("lasts 4.00 s"));
    assert!(!workspace.get_path("run").exists());

    let workspace = CLASSIFICATION_DATASET.create_workspace();
    workspace.assert_rejects(
        "train --model sfmvit-tiny --data data --out run --per-person",
        "only to a linear probe",
    );
}
