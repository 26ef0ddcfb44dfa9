//! Training and testing give correct results with default settings.

mod common;

use std::fs;
use std::sync::LazyLock;

use common::{Snapshot, Workspace};
use sfmvit::Model;
use sfmvit_synthetic::MotionDataset;

const TRAIN: &str = "train --model sfmvit-tiny --data data";

static MOTION_DATASET: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| {
        MotionDataset { train_clip_count: 4, test_clip_count: 8, seed: 0 }
            .write_boxes(workspace.get_path("data"))
            .unwrap();
    })
});

/// Clips of a square of `color` on grey, which moves left or right.
fn create_direction_dataset(color: &str) -> Workspace {
    let workspace = Workspace::new();
    for (split, offsets) in [("train", &[8, 20, 32, 44, 56, 68][..]), ("val", &[14, 38, 62])] {
        for (class, x) in [("left", "70-t*60"), ("right", "10+t*60")] {
            fs::create_dir_all(workspace.get_path(&format!("data/{split}/{class}"))).unwrap();
            for y in offsets {
                let graph = format!(
                    "color=gray:s=96x96:d=1[a];color={color}:s=16x16:d=1[b];[a][b]overlay={x}:{y}"
                );
                workspace.run_ffmpeg(&format!("-f lavfi -i {graph} data/{split}/{class}/{y}.mp4"));
            }
        }
    }
    workspace
}

#[test]
fn train_learns_directional_actions() {
    let result =
        create_direction_dataset("red").run_json(&format!("{TRAIN} --epochs 12 --out run"));
    assert_eq!(result["epochs"][11]["score"], 1.0);
}

/// Low contrast gives features of small variance, so a running variance takes long to decay from 1.
#[test]
fn precise_batch_norm_preserves_accuracy_on_tiny_dataset() {
    let workspace = create_direction_dataset("0x989898");
    let get_training_accuracy = |run: &str, settings| {
        workspace.write_file("settings.toml", settings).run_ok(&format!(
            "{TRAIN} --config settings.toml --precision f32 --epochs 8 --out {run}"
        ));
        workspace.run_json(&format!("test --model {run}/last --data data --split train"))["top1"]
            .as_f64()
            .unwrap()
    };
    assert_eq!(get_training_accuracy("default", ""), 1.0);
    assert!(get_training_accuracy("averaged", "precise_batch_norm = false") < 0.8);
}

#[test]
fn train_inherits_recipe_of_run_and_freezes_all_batch_norms() {
    let workspace = MOTION_DATASET.create_workspace();
    workspace
        .write_file("first.toml", "epochs = 1\nbatch = 2\nflip = true\nschedule.rate = 0.0007");
    workspace.run_ok(&format!("{TRAIN} --config first.toml --out first"));
    workspace.write_file("second.toml", "keep_statistics = 'all'");
    workspace.run_ok("train --model first --data data --config second.toml --out second");
    let settings = workspace.read_file("second/settings.toml");
    assert!(
        ["epochs = 1\n", "batch = 2", "flip = true", "rate = 0.0007"]
            .iter()
            .all(|line| settings.contains(line))
    );

    let [first, second] =
        ["first", "second"].map(|run| Model::open(workspace.get_path(run)).unwrap());
    let names =
        first.weights().shapes().map(|(name, _)| name).filter(|name| name.contains("running_"));
    let names = Vec::from_iter(names);
    assert!(names.iter().any(|name| name.starts_with("head.fusion.")));
    for name in names {
        assert_eq!(
            first.weights().read(name).unwrap(),
            second.weights().read(name).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn test_matches_eval_and_warns_on_model_selection_split() {
    let workspace = MOTION_DATASET.create_workspace();
    workspace.run_ok(&format!("{TRAIN} --epochs 1 --out run"));
    let get_warning_count = |flags| {
        workspace.run_json(&format!("test --data data {flags}"))["warnings"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        ["--model run", "--model run/last", "--model run --split train"].map(get_warning_count),
        [1, 0, 0]
    );

    // Boxes on three keyframes of each video, of which one is annotated, and in one video none.
    let truth = workspace.read_file("data/val.csv");
    workspace.write_file("data/val.csv", truth.split_once('\n').unwrap().1);
    let boxes: String =
        ["0.2", "0.64", "1"].map(|time| truth.replace(",0.64,", &format!(",{time},"))).concat();
    let videos =
        truth.lines().map(|row| format!(" data/videos/{}", row.split(',').next().unwrap()));
    workspace.write_file("boxes.csv", &boxes);
    workspace.run_ok(&format!(
        "detect --model run --boxes boxes.csv -o rows.csv {}",
        String::from_iter(videos)
    ));
    let evaluated = workspace
        .run_json("eval --truth data/val.csv --labels data/labels.txt --detections rows.csv");
    let tested = workspace.run_json("test --model run --data data --boxes boxes.csv");
    assert_eq!([&tested["map"], &tested["counts"]], [&evaluated["map"], &evaluated["counts"]]);

    // A skipped video's boxes do not count as false negatives.
    workspace.write_file("data/val.csv", &truth);
    let (skipped, rest) = truth.split_once('\n').unwrap();
    fs::remove_dir_all(workspace.get_path("data/videos").join(skipped.split(',').next().unwrap()))
        .unwrap();
    let with_skip = workspace.run_json("test --model run --data data --skip-unreadable");
    let without_video =
        workspace.write_file("data/val.csv", rest).run_json("test --model run --data data");
    assert_eq!(with_skip["per_class"], without_video["per_class"]);
    assert_eq!(with_skip["map"], without_video["map"]);
}

#[test]
fn train_rejects_unknown_frame_rate_and_duplicate_held_out_videos() {
    let workspace = MOTION_DATASET.create_workspace();
    fs::remove_file(workspace.get_path("data/fps.txt")).unwrap();
    for command in
        [&format!("{TRAIN} --skip-unreadable --out run"), "export-yolo --data data -o people"]
    {
        workspace.assert_rejects(command, "--fps");
    }
    workspace.write_file("data/val.csv", &workspace.read_file("data/train.csv"));
    workspace.assert_rejects(&format!("{TRAIN} --fps 25 --out run"), "train0001");
}
