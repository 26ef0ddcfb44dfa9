//! `sfmvit detect`, `convert`, `inspect` and `bench`, from files to output.

#[path = "../common/mod.rs"]
mod common;
mod resume;

use std::fs;
use std::sync::LazyLock;

use common::scene::{BOXES, DETECT, create_scene};
use common::{Snapshot, Workspace, YOLO_MODEL};
use serde_json::{Value, json};
use sfmvit::models::{HeadConfig, Preset, StorageDtype};
use sfmvit::video::{Clips, Keyframes};
use sfmvit::{ActionDetector, BoundingBox, Device, Model, Video};

#[test]
fn detect_rows_match_library_scores() {
    let workspace = create_scene();
    let csv = workspace.run_ok(&format!("{DETECT} street.mp4"));
    let rows: Vec<&str> = csv.lines().collect();
    assert_eq!(rows.len(), 9);

    let detector = ActionDetector::load(workspace.get_path("model"), &Device::flex()).unwrap();
    let video = Video::open(workspace.get_path("street.mp4")).unwrap();
    let clip = Clips::new(video, Preset::SfmvitTiny.to_config().sampling, Keyframes::Every(1.0))
        .unwrap()
        .nth(1)
        .unwrap();
    let boxes = [
        BoundingBox::new(0.15, 0.1, 0.45, 0.9).unwrap(),
        BoundingBox::new(0.6, 0.2, 0.9, 1.0).unwrap(),
    ];
    let scores = detector.score(&clip.unwrap().frames, &boxes).unwrap();
    assert_eq!(rows[8], format!("street,0001,0.6,0.2,0.9,1,3,{}", scores[1].actions[2].score));
    assert!(detector.score(&[], &boxes).is_err());
}

#[test]
fn detect_with_capacity_matches_prune() {
    let workspace = create_scene();
    workspace.run_ok(&format!("{DETECT} street.mp4 -o all.csv"));
    let pruned = workspace.run_ok(&format!("{DETECT} street.mp4 --capacity 4"));
    assert_eq!(pruned.lines().count(), 3 + 4);
    assert_eq!(pruned, workspace.run_ok("prune all.csv --capacity 4"));
}

#[test]
fn detect_writes_json_lines_summary_and_rendering() {
    let workspace = create_scene();
    let summary = workspace.run_ok(&format!("{DETECT} street.mp4 --labels labels.txt --capacity 4 -o out.jsonl --summary --threshold 0 --render out.gif"));
    let lines: Vec<Value> = workspace
        .read_file("out.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let people = lines[1]["people"].as_array().unwrap();
    assert_eq!((&lines[1]["video"], &lines[1]["time"]), (&json!("street"), &json!(1.0)));
    assert_eq!([&lines[0]["people"][0]["id"], &people[0]["id"], &people[1]["id"]], [1, 1, 2]);
    assert_eq!(
        people.iter().map(|person| person["actions"].as_array().unwrap().len()).sum::<usize>(),
        4
    );
    assert!(people.iter().all(|person| person.get("score").is_none()));
    assert!(summary.contains("street: person 1: walk from 0 s"), "{summary}");
    assert!(fs::read(workspace.get_path("out.gif")).unwrap().starts_with(b"GIF89a"));
}

#[test]
fn detect_accepts_special_characters_in_file_names() {
    let workspace = create_scene();
    for id in ["a b", "été", "100%d", "c:d", "-x"] {
        fs::copy(workspace.get_path("street.mp4"), workspace.get_path(&format!("{id}.mp4")))
            .unwrap();
        workspace.write_file("boxes.csv", &BOXES.replace("street", id));
        let output =
            workspace.create_command(DETECT).args(["--", &format!("{id}.mp4")]).output().unwrap();
        let rows = String::from_utf8(output.stdout).unwrap();
        assert_eq!(
            rows.lines().filter(|row| row.starts_with(id)).count(),
            9,
            "{id}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[test]
fn detect_rejects_invalid_input_without_creating_files() {
    let workspace = create_scene();
    let bytes = fs::read(workspace.get_path("street.mp4")).unwrap();
    fs::write(workspace.get_path("truncated.mp4"), &bytes[..bytes.len() / 2]).unwrap();
    workspace.run_ffmpeg("-f lavfi -i sine=d=1 sound.m4a");
    fs::create_dir(workspace.get_path("gap")).unwrap();
    workspace.run_ffmpeg("-i street.mp4 -frames:v 3 gap/%d.png");
    fs::remove_file(workspace.get_path("gap/2.png")).unwrap();
    workspace.write_file("empty.mp4", "").write_file("ckpt.pth.tar", "PK\x03\x04");
    workspace
        .write_file("late.csv", "street,1,0.1,0.1,0.4,0.9\nstreet,902,0.1,0.1,0.4,0.9\n")
        .write_file("other.csv", &BOXES.replace("street", "road"));

    let before = workspace.list_directory("");
    for video in ["missing.mp4", "empty.mp4", "truncated.mp4", "sound.m4a", "gap"] {
        workspace.assert_rejects(&format!("{DETECT} {video} -o out.csv"), video);
    }
    for (flags, expected_text) in [
        ("--model ckpt.pth.tar --boxes boxes.csv", "truncated"),
        ("--model gap --boxes boxes.csv", "not a model"),
        ("--model model --boxes late.csv", "902"),
        ("--model model --boxes other.csv", "\"road\""),
        ("--model model --boxes boxes.csv --device tpu", "one of: "),
        ("--model model --boxes boxes.csv --device cpu --precision f16", "does not support f16"),
        ("--model model", "cannot fetch"),
    ] {
        workspace.assert_rejects(&format!("detect street.mp4 -o out.csv {flags}"), expected_text);
    }
    workspace.assert_rejects(&format!("{DETECT} street.mp4 -o boxes.csv"), "overwritten");
    workspace.assert_rejects(&format!("{DETECT} street.mp4 ./street.mp4"), "the same video");
    let output = workspace
        .create_command(&format!("{DETECT} street.mp4 -o out.csv"))
        .env("PATH", "")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).to_lowercase().contains("install"));
    assert_eq!(workspace.list_directory(""), before);
}

#[test]
fn detect_discards_rows_of_failed_video_and_continues() {
    let workspace = create_scene();
    fs::create_dir(workspace.get_path("frames")).unwrap();
    workspace.run_ffmpeg("-i street.mp4 frames/%d.png");
    workspace
        .write_file("frames/26.png", "not an image")
        .write_file("boxes.csv", &(BOXES.to_owned() + &BOXES.replace("street", "frames")));
    workspace.assert_rejects(&format!("{DETECT} frames street.mp4 -o out.csv"), "--fps");
    workspace.assert_rejects(&format!("{DETECT} frames street.mp4 --fps 25 -o out.csv"), "26.png");
    assert_eq!(workspace.read_file("out.csv"), workspace.run_ok(&format!("{DETECT} street.mp4")));
}

#[test]
fn detect_succeeds_and_reports_when_no_people() {
    let workspace = create_scene();
    workspace.write_file("boxes.csv", "street,1,0.1,0.1,0.4,0.9,,0.2\n");
    let output = workspace.run_command(&format!("{DETECT} street.mp4 --box-score 0.5 -o out.csv"));
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).contains("no people")
    );
    assert_eq!(workspace.read_file("out.csv"), "");
}

#[test]
fn converted_model_supports_inspect_and_bench() {
    let workspace = create_scene();
    workspace.run_ok("convert model -o named --labels labels.txt --precision bf16");
    workspace.assert_rejects("convert model -o named", "already exists");
    let model = workspace.run_json("inspect named");
    assert_eq!((&model["task"], &model["labels"][2]["name"]), (&json!("detection"), &json!("run")));
    let video = workspace.run_json("inspect street.mp4");
    assert_eq!([&video["width"], &video["height"], &video["frames"]], [160, 120, 50]);
    assert_eq!(
        workspace.run_json("bench --model named --runs 2")["runs"].as_array().unwrap().len(),
        2
    );
    workspace.assert_rejects("classify street.mp4 --model named", "not for classification");
}

#[test]
fn detect_shards_concatenate_to_full_output() {
    let workspace = create_scene();
    let ids = ["a", "b", "c"];
    for id in ids {
        fs::copy(workspace.get_path("street.mp4"), workspace.get_path(&format!("{id}.mp4")))
            .unwrap();
    }
    workspace.write_file("boxes.csv", &ids.map(|id| BOXES.replace("street", id)).concat());
    let get_rows = |flags: &str| workspace.run_ok(&format!("{DETECT} a.mp4 b.mp4 c.mp4 {flags}"));
    assert_eq!(
        [1, 2, 3, 4].map(|shard| get_rows(&format!("--shard {shard}/4"))).concat(),
        get_rows("")
    );
    assert_eq!(get_rows("--shard 1/2").lines().count(), 18);
}

/// A scene with `bank-model`, which has a feature bank, and `long.mp4`, 12 seconds whose boxes in
/// `long.csv` move and have gaps.
fn create_long_scene() -> Workspace {
    static LONG_SCENE: LazyLock<Snapshot> = LazyLock::new(|| {
        Snapshot::capture(|workspace| {
            workspace
                .run_ffmpeg("-f lavfi -i testsrc2=s=160x120:r=25:d=12 -pix_fmt yuv420p long.mp4");
            let mut config = Preset::SfmvitTiny.to_config();
            let HeadConfig::Detection(head) = &mut config.head else { unreachable!() };
            head.bank_seconds = 2.0;
            let model = Model::random(config, 0).unwrap();
            model.save(workspace.get_path("bank-model"), StorageDtype::F32).unwrap();
            let mut rows = String::new();
            for index in (0..30).filter(|index| index % 5 != 3) {
                let time = f64::from(index) * 0.4;
                rows += &format!("long,{time},0.{},0.1,0.9,0.9\n", 1 + index % 7);
            }
            workspace.write_file("long.csv", &rows);
        })
    });
    let workspace = create_scene();
    LONG_SCENE.copy_to(&workspace);
    workspace
}

#[test]
fn detect_gives_same_rows_for_pipe_and_file() {
    let workspace = create_scene();
    workspace.run_ffmpeg("-f lavfi -i color=red:s=64x48:r=25:d=2 -pix_fmt yuv420p stdin.mkv");
    fs::copy(YOLO_MODEL, workspace.get_path("people.onnx")).unwrap();
    let detect = "detect --model model --detector people.onnx";
    let mut piped = workspace.create_command(&format!("{detect} - -o out.csv"));
    assert!(
        piped
            .stdin(fs::File::open(workspace.get_path("stdin.mkv")).unwrap())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(workspace.read_file("out.csv").contains("stdin,0001"));
    assert_eq!(workspace.read_file("out.csv"), workspace.run_ok(&format!("{detect} stdin.mkv")));
    workspace.assert_rejects(&format!("{detect} - --render out.mp4"), "recorded");
}

#[test]
fn detect_tracks_at_box_file_interval() {
    let workspace = create_long_scene();
    workspace.write_file(
        "sparse.csv",
        &[0, 4, 8].map(|time| format!("long,{time},0.1,0.1,0.4,0.9\n")).concat(),
    );
    workspace.run_ok("detect long.mp4 --model model --boxes sparse.csv -o out.jsonl");
    assert_eq!(workspace.read_file("out.jsonl").matches("\"id\":1,").count(), 3);
    workspace.assert_rejects("people long.mp4 -o street.mp4", ".csv");
    workspace
        .assert_rejects(&format!("{DETECT} street.mp4 ./street.mp4 --shard 1/2"), "the same video");
}

#[test]
fn detect_reads_empty_keyframes_from_people() {
    let workspace = create_scene();
    workspace.run_ok(&format!(
        "people street.mp4 --detector {YOLO_MODEL} --person-score 1 -o people.csv"
    ));
    let counts =
        workspace.run_json("detect street.mp4 --model model --boxes people.csv -o out.csv");
    assert_eq!([&counts["keyframes"], &counts["boxes"]], [2, 0]);
}

#[test]
fn detect_matches_reordered_labels_by_name() {
    let workspace = create_scene();
    workspace.run_ok("convert model -o named --labels labels.txt");
    workspace
        .write_file("sorted.txt", "run\ntalk\nwalk\n")
        .write_file("moved.txt", "talk\nsit\nrun\n");
    let detect = "detect street.mp4 --model named --boxes boxes.csv --format jsonl";
    assert_eq!(
        workspace.run_ok(&format!("{detect} --labels sorted.txt")),
        workspace.run_ok(detect)
    );
    workspace.assert_rejects(&format!("{detect} --labels moved.txt"), "talk");
}

#[test]
fn detect_maps_frame_numbers_at_video_frame_rate() {
    let workspace = create_scene();
    workspace.run_ffmpeg("-f lavfi -i testsrc2=s=160x120:r=10:d=3 -pix_fmt yuv420p slow.mp4");
    fs::create_dir(workspace.get_path("yolo")).unwrap();
    workspace
        .write_file("yolo/slow_21.txt", "0 0.5 0.5 0.5 0.5 7\n")
        .write_file("timed.csv", "slow,2,0.25,0.25,0.75,0.75\n");
    let detect =
        |boxes| workspace.run_ok(&format!("detect slow.mp4 --model model --boxes {boxes}"));
    assert_eq!(detect("yolo"), detect("timed.csv"));
}

#[test]
fn detect_gives_same_named_videos_distinct_ids() {
    let workspace = create_scene();
    for name in ["a", "b"] {
        fs::create_dir(workspace.get_path(name)).unwrap();
        fs::copy(workspace.get_path("street.mp4"), workspace.get_path(name).join("c.mp4")).unwrap();
    }
    workspace.run_ffmpeg("-i street.mp4 -frames:v 1 a/thumb1.jpg");
    workspace
        .write_file("boxes.csv", &["a/c", "b/c"].map(|id| BOXES.replace("street", id)).concat());
    let rows = workspace.run_ok(&format!("{DETECT} a b/c.mp4"));
    assert_eq!(["a/c,", "b/c,"].map(|id| rows.matches(id).count()), [9, 9]);
    workspace
        .write_file("boxes.csv", &(workspace.read_file("boxes.csv") + "c,0,0.5,0.5,0.6,0.6\n"));
    assert!(rows.starts_with(&workspace.run_ok(&format!("{DETECT} a/c.mp4"))));
}

#[test]
fn commands_append_flag_hints_to_library_errors() {
    let workspace = create_scene();
    fs::create_dir_all(workspace.get_path("data/videos/frames")).unwrap();
    workspace.run_ffmpeg("-i street.mp4 -frames:v 2 data/videos/frames/%d.png");
    workspace.write_file("data/labels.txt", "walk\n");
    workspace.write_file("data/train.csv", "frames,9,0.1,0.1,0.4,0.9,1,0\n");
    let audit = workspace.run_ok("inspect data");
    assert!(audit.contains("(pass --fps)"), "{audit}");
    let export = "export-yolo --data data -o people";
    workspace.assert_rejects(export, "(pass --fps)");
    workspace.assert_rejects(&format!("{export} --fps 25"), "(pass --fps or --time-offset)");
    workspace.write_file("data/train.csv", "missing,0,0.1,0.1,0.4,0.9,1,0\n");
    workspace.assert_rejects(export, "(pass --skip-unreadable)");
}
