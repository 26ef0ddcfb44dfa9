//! `sfmvit train`, `test` and `classify`, on tiny synthetic datasets.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::Duration;

use common::datasets::{CLASSIFICATION_DATASET, DETECTION_DATASET};
use common::{Snapshot, Workspace};
use sfmvit::Model;
use sfmvit_synthetic::CrowdDataset;

const TRAIN: &str = "train --model sfmvit-tiny --data data";
/// Enables every component that has state or samples random numbers.
const STATEFUL_SETTINGS: &str = "
epochs = 2
batch = 2
accumulate = 2
dropout = 0.2
frozen = ['vit']
checkpoint_seconds = 0
model.head.detection.bank_seconds = 2
";
const SMALL_CONVIVIT: &str = "
epochs = 1
[model]
sampling = { frames = 4, scaling.short_side.size = 40 }
head.classification.crop = 32
backbones.convivit.network = { stages = [4, 8], width = 8, depth = 2, heads = 2 }
";

static CROWD_DATASET: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| {
        CrowdDataset { train_video_count: 2, test_video_count: 1, duration_seconds: 5, seed: 0 }
            .write(workspace.get_path("data"))
            .unwrap();
        workspace.write_file("stateful.toml", STATEFUL_SETTINGS);
    })
});

/// [`DETECTION_DATASET`], and a `run` of one epoch on it.
static TRAINED_RUN: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| {
        DETECTION_DATASET.copy_to(workspace);
        workspace.run_ok(&format!("{TRAIN} --epochs 1 --out run"));
    })
});

fn read_last_weights(workspace: &Workspace, run: &str) -> Vec<u8> {
    fs::read(workspace.get_path(run).join("last/model.safetensors")).unwrap()
}

#[test]
fn train_resumes_to_identical_weights_after_kill() {
    let (workspace, train) =
        (CROWD_DATASET.create_workspace(), format!("{TRAIN} --config stateful.toml"));
    workspace.run_ok(&format!("{train} --out uninterrupted"));
    // The delay before the kill grows with each attempt, until an attempt finishes.
    let run_attempt = |attempt: &u64| {
        let mut command = workspace.create_command(&format!("{train} --out resumed --resume"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        sleep(Duration::from_millis(attempt * attempt * 5));
        child.kill().unwrap();
        let code = child.wait().unwrap().code();
        assert!(code.is_none_or(|code| code == 0), "attempt {attempt} ended with {code:?}");
        code.is_some()
    };
    assert!((0..100).find(run_attempt).unwrap() > 0);
    assert!(
        read_last_weights(&workspace, "uninterrupted") == read_last_weights(&workspace, "resumed")
    );
    assert_eq!(workspace.list_directory("uninterrupted"), workspace.list_directory("resumed"));
}

#[cfg(unix)]
#[test]
fn train_saves_checkpoint_on_sigint() {
    use std::io::{BufRead, BufReader};
    use std::process::Command;

    let workspace = CROWD_DATASET.create_workspace();
    let mut child = workspace
        .create_command(&format!("{TRAIN} --epochs 1000 --out run"))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.starts_with("Epoch 1")).unwrap();
    fs::remove_file(workspace.get_path("run/checkpoint.safetensors")).unwrap();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert!(lines.last().unwrap().contains("--resume"));
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(workspace.get_path("run/checkpoint.safetensors").exists());
}

#[test]
fn feature_cache_preserves_results_and_is_invalidated() {
    let workspace = DETECTION_DATASET.create_workspace();
    let settings = "epochs = 2\nflip = false\nfrozen = ['vit']\n";
    workspace
        .write_file("on.toml", &format!("{settings}cache_folder = 'cache'"))
        .write_file("off.toml", &format!("{settings}cache = false"));
    let count_cache_entries = |flags: &str| {
        workspace.run_ok(&format!("{TRAIN} {flags}"));
        workspace.list_directory("cache").len()
    };
    assert_eq!(count_cache_entries("--config on.toml --out on"), 8);
    assert_eq!(count_cache_entries("--config on.toml --out again"), 8);
    assert_eq!(count_cache_entries("--config off.toml --out off"), 8);
    assert!(
        read_last_weights(&workspace, "on") == read_last_weights(&workspace, "off")
            && read_last_weights(&workspace, "again") == read_last_weights(&workspace, "off")
    );

    // One frame of one video changes; then the backbone's weights do.
    let videos = workspace.list_directory("data/videos");
    let get_frame_path = |video: &str| {
        workspace.get_path(&format!(
            "data/videos/{video}/{}",
            workspace.list_directory(&format!("data/videos/{video}"))[16]
        ))
    };
    fs::write(get_frame_path(&videos[0]), fs::read(get_frame_path(&videos[1])).unwrap()).unwrap();
    assert_eq!(count_cache_entries("--config on.toml --out edited"), 9);
    assert_eq!(count_cache_entries("--config on.toml --out reseeded --seed 1"), 17);

    // With a limit of five entries, other runs' are evicted, and the result stays the same.
    let entry_bytes = workspace
        .get_path("cache")
        .join(&workspace.list_directory("cache")[0])
        .metadata()
        .unwrap()
        .len();
    let limit = format!("\ncache_gigabytes = {}", 5.5e-9 * entry_bytes as f64);
    workspace
        .write_file("small.toml", &(workspace.read_file("on.toml") + &limit))
        .write_file("cache/notes.txt", "mine");
    assert_eq!(count_cache_entries("--config small.toml --out limited --seed 2"), 5 + 1);
    workspace.run_ok(&format!("{TRAIN} --config off.toml --out unlimited --seed 2"));
    assert!(read_last_weights(&workspace, "limited") == read_last_weights(&workspace, "unlimited"));
}

#[test]
fn test_matches_detect_and_eval_with_feature_bank() {
    let workspace = CROWD_DATASET.create_workspace();
    let trained =
        workspace.run_json(&format!("{TRAIN} --config stateful.toml --epochs 1 --out run"));
    let tested = workspace.run_json("test --model run --data data -o rows.csv --report page.html");
    assert_eq!(trained["map"], tested["map"]);
    let find_file = |name: &str| {
        format!(
            "data/{}",
            workspace.list_directory("data").into_iter().find(|file| file.contains(name)).unwrap()
        )
    };
    let truth = find_file("test_1fps.csv");
    assert_eq!(
        workspace.run_json(&format!(
            "eval --truth {truth} --labels {} --detections rows.csv",
            find_file("pbtxt")
        ))["map"],
        tested["map"]
    );

    let rows = workspace.read_file("rows.csv");
    let detect =
        format!("detect data/frames/{} --boxes {truth} --model", rows.split(',').next().unwrap());
    assert_eq!(workspace.run_ok(&format!("{detect} run")), rows);
    workspace.write_file(
        "run/last/config.json",
        &workspace
            .read_file("run/last/config.json")
            .replace("\"bank_seconds\": 2.0", "\"bank_seconds\": 0"),
    );
    assert_ne!(workspace.run_ok(&format!("{detect} run/last")), rows);
}

#[test]
fn published_protocol_creates_one_sample_per_row() {
    let workspace = CROWD_DATASET.create_workspace();
    workspace.run_ok(&format!("{TRAIN} --protocol published --epochs 1 --out run"));
    assert_eq!(workspace.run_json("inspect run")["head"]["detection"]["softmax_actions"], 5);
    let tested =
        workspace.run_json("test --model run --data data --protocol published -o rows.csv");
    assert_eq!(
        workspace.read_file("rows.csv").lines().count() as u64,
        5 * (tested["counts"]["truth"]["rows"].as_u64().unwrap() - 1)
    );
    assert!(
        workspace
            .read_file("rows.csv")
            .lines()
            .all(|row| row.rsplit(',').next().unwrap().len() <= 5)
    );
}

#[test]
fn train_fine_tunes_on_new_single_label() {
    let workspace = TRAINED_RUN.create_workspace();
    workspace
        .write_file("data/labels.txt", "sinking\n")
        .write_file("frozen.toml", "frozen = ['slowfast']");
    workspace.assert_rejects("test --model run --data data", "label map");
    workspace.run_ok("train --model run --data data --config frozen.toml --epochs 1 --out second");
    let [first, second] =
        ["run", "second"].map(|run| Model::open(workspace.get_path(run)).unwrap());
    assert_eq!(second.config().labels.len(), 1);
    let is_unchanged =
        |name: &str| first.weights().read(name).unwrap() == second.weights().read(name).unwrap();
    assert!(
        is_unchanged("backbones.slowfast.fast.stem.weight")
            && !is_unchanged("backbones.vit.patch_embedding.weight")
    );
}

#[test]
fn train_rejects_overwrite_and_mismatched_resume() {
    let workspace = TRAINED_RUN.create_workspace();
    let before = read_last_weights(&workspace, "run");
    workspace.assert_rejects(&format!("{TRAIN} --epochs 1 --out run"), "--resume");
    workspace.assert_rejects(&format!("{TRAIN} --seed 4 --out run --resume"), "`seed`");
    workspace.assert_rejects(&format!("{TRAIN} --out data/.. --resume"), "no training run");
    workspace.assert_rejects(&format!("{TRAIN} --out run --resume --precision bf16"), "precision");
    let (rows, frame) = (
        workspace.read_file("data/train.csv"),
        format!("data/videos/train0001/{}", workspace.list_directory("data/videos/train0001")[16]),
    );
    workspace
        .write_file("data/train.csv", &rows.replacen(",0.", ",0.0", 2))
        .assert_rejects(&format!("{TRAIN} --out run --resume"), "changed");
    let pixels = fs::read(workspace.write_file("data/train.csv", &rows).get_path(&frame)).unwrap();
    fs::copy(
        workspace.get_path(&frame.replace("train0001", "train0002")),
        workspace.get_path(&frame),
    )
    .unwrap();
    workspace.assert_rejects(&format!("{TRAIN} --out run --resume"), "changed");
    fs::write(workspace.get_path(&frame), pixels).unwrap();
    workspace.run_ok(&format!("{TRAIN} --out run --resume"));
    // The saved settings are a complete recipe.
    workspace.run_ok(&format!("{TRAIN} --config run/settings.toml --out copy"));
    assert!(
        before == read_last_weights(&workspace, "run")
            && before == read_last_weights(&workspace, "copy")
    );
}

#[test]
fn train_keeps_finite_checkpoint_on_divergence() {
    let workspace = DETECTION_DATASET.create_workspace();
    workspace.write_file("divergent.toml", "batch = 1\ncheckpoint_seconds = 0\nschedule.rate = 1e30\noptimizer = { kind = 'sgd', clip = 0 }");
    workspace.assert_rejects(&format!("{TRAIN} --config divergent.toml --out run"), "diverged");
    let saved =
        sfmvit::models::Weights::open(workspace.get_path("run/checkpoint.safetensors")).unwrap();
    assert!(
        saved.shapes().all(|(name, _)| saved
            .read(name)
            .unwrap()
            .iter()
            .all(|value| value.is_finite()))
    );
}

#[test]
fn train_rejects_invalid_input_before_creating_run() {
    let workspace = DETECTION_DATASET.create_workspace();
    let train = format!("{TRAIN} --epochs 1 --out run");
    for (settings, expected_text) in [
        ("epocs = 3", "epocs"),
        ("batch = 0", "batch"),
        ("flip = 'no'", "flip"),
        ("[", "invalid.toml"),
        ("from = 'sfmvit-small'", "`from`"),
        ("model.labels = [{ id = 1, name = 'a' }]", "`model.labels`"),
        ("frozen = ['convivit']", "`frozen`"),
        ("backbones = ['slowfast']\nstart.vit = 'image'", "`start.vit`"),
        ("schedule.drops = [-1.0]", "`schedule.drops`"),
        ("data.split = 2", "`data.split`"),
        (
            "model.backbones.vit.normalization.deviation = [0.0, 1.0, 1.0]",
            "vit.normalization.deviation",
        ),
        ("model.head.detection.hidden = 30000", "`model.head.detection.hidden`"),
        ("model.head.classification.crop = 32", "`model.head.classification`"),
        ("model.backbones.convivit.network.depth = 1", "`model.backbones.convivit`"),
    ] {
        workspace
            .write_file("invalid.toml", settings)
            .assert_rejects(&format!("{train} --config invalid.toml"), expected_text);
    }
    workspace.assert_rejects("train --model sfmvit-giant --data data --out run", "start.vit");
    workspace.assert_rejects("train --model sfmvit-tiny --data . --out run", "not a dataset");
    for split in ["data/train.csv", "data/val.csv"] {
        let shift_time = |row: &str| {
            format!(
                "{},900.64,{}\n",
                row.split(',').next().unwrap(),
                row.splitn(3, ',').nth(2).unwrap()
            )
        };
        workspace.write_file(
            split,
            &workspace.read_file(split).lines().map(shift_time).collect::<String>(),
        );
    }
    workspace.assert_rejects(&train, "--time-offset 900");
    let removed_video = workspace.list_directory("data/videos").remove(0);
    fs::remove_dir_all(workspace.get_path("data/videos").join(&removed_video)).unwrap();
    workspace.assert_rejects(&format!("{train} --time-offset 900"), &removed_video);
    assert!(!workspace.get_path("run").exists());
    workspace.run_ok(&format!("{train} --time-offset 900 --skip-unreadable"));
}

#[test]
fn train_fine_tunes_on_the_split_of_its_base_run() {
    let workspace = CLASSIFICATION_DATASET.create_workspace();
    let (mut train_list, mut test_list) = (String::new(), String::new());
    for class in workspace.list_directory("data/train") {
        for video in workspace.list_directory(&format!("data/train/{class}")) {
            train_list += &format!("{class}/{video}\n");
        }
        for video in workspace.list_directory(&format!("data/test/{class}")) {
            let source = workspace.get_path(&format!("data/test/{class}/{video}"));
            fs::rename(source, workspace.get_path(&format!("data/train/{class}/test-{video}")))
                .unwrap();
            test_list += &format!("{class}/test-{video}\n");
        }
    }
    // Only split 1 lists a missing video, so a run that opens it fails.
    workspace
        .write_file("small.toml", SMALL_CONVIVIT)
        .write_file("data/train/trainlist01.txt", &format!("{train_list}up/missing.mp4\n"))
        .write_file("data/train/trainlist02.txt", &train_list)
        .write_file("data/train/testlist01.txt", &test_list)
        .write_file("data/train/testlist02.txt", &test_list);
    let train = "train --data data/train --config small.toml --model";
    workspace.assert_rejects(&format!("{train} convivit-tiny --out run"), "missing");
    workspace.run_ok(&format!("{train} convivit-tiny --split 2 --out run"));
    workspace.run_ok(&format!("{train} run --out fine-tuned"));
    assert!(workspace.read_file("fine-tuned/settings.toml").contains("split = 2"));
}

#[test]
fn classifiers_support_train_test_classify_and_explain() {
    let workspace = CLASSIFICATION_DATASET.create_workspace();
    let video = format!("data/test/up/{}", workspace.list_directory("data/test/up")[0]);
    workspace
        .write_file("small.toml", SMALL_CONVIVIT)
        .write_file("data/test/up/broken.mp4", "not a video");
    let train = "train --model convivit-tiny --data data --config small.toml --out run";
    workspace.assert_rejects(train, "broken.mp4");
    let trained = workspace.run_json(&format!("{train} --skip-unreadable"));
    let tested =
        workspace.run_json("test --model run --data data --skip-unreadable --report page.html");
    assert_eq!(
        [&tested["top1"], &tested["videos"], &tested["skipped"]],
        [&trained["top1"], &4.into(), &1.into()]
    );

    let top = &workspace.run_json(&format!("classify {video} --model run --explain maps.png"))["results"]
        [0]["top"];
    let total: f64 =
        top.as_array().unwrap().iter().map(|entry| entry["probability"].as_f64().unwrap()).sum();
    assert!(
        (total - 1.0).abs() < 1e-5
            && fs::read(workspace.get_path("maps.png")).unwrap().starts_with(b"\x89PNG")
    );
    workspace.run_ok(&format!("classify {video} --model run --explain maps.png"));
    assert_eq!(
        workspace.run_ok(&format!("classify {video} --model run --every 0.5")).lines().count(),
        3
    );
    // At this rate the video is shorter than a clip.
    assert_eq!(
        workspace.run_ok(&format!("classify {video} --model run --fps 900")).lines().count(),
        1
    );

    for backbones in ["['vit']", "['slowfast']", "['slowfast', 'vit']"] {
        let run = format!("pooled{}", backbones.len());
        workspace.write_file("pooled.toml", &format!("epochs = 1\nbackbones = {backbones}"));
        workspace.run_ok(&format!("{TRAIN} --config pooled.toml --skip-unreadable --out {run}"));
        workspace.assert_rejects(
            &format!("classify {video} --model {run} --explain maps.png"),
            "ConViViT",
        );
    }
}

/// Copies the stored run `name` to `run` in `workspace`, and returns the original's path.
fn copy_stored_run(name: &str, workspace: &Workspace) -> PathBuf {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name);
    fs::create_dir_all(workspace.get_path("run/last")).unwrap();
    for file in
        ["settings.toml", "checkpoint.safetensors", "last/config.json", "last/model.safetensors"]
    {
        fs::copy(stored.join(file), workspace.get_path("run").join(file)).unwrap();
    }
    stored
}

/// `format-1` is a run on the same dataset, stopped after the first of its two epochs.
#[test]
fn train_resumes_format_1_run() {
    let workspace = DETECTION_DATASET.create_workspace();
    let stored = copy_stored_run("format-1", &workspace);
    let parse_scores = |csv: &str| {
        csv.lines()
            .map(|row| row.rsplit(',').next().unwrap().parse().unwrap())
            .collect::<Vec<f64>>()
    };
    workspace.run_ok("test --model run/last --data data --precision f32 -o rows.csv");
    let (actual, expected) = (
        parse_scores(&workspace.read_file("rows.csv")),
        parse_scores(&fs::read_to_string(stored.join("rows.csv")).unwrap()),
    );
    assert!(
        actual.len() == expected.len()
            && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4)
    );
    assert_eq!(
        workspace.run_json(&format!("{TRAIN} --out run --resume"))["epochs"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

/// `format-1-convivit` is the same for a ConViViT, whose tensors format 2 renamed. The expected
/// values are those of the release that wrote it.
#[test]
fn train_migrates_format_1_convivit_run() {
    let workspace = CLASSIFICATION_DATASET.create_workspace();
    copy_stored_run("format-1-convivit", &workspace);
    let classify =
        || workspace.run_json("classify data/test/up/test0004 --model run/last --precision f32");
    let get_probability = |result: &serde_json::Value, label: &str| {
        let top = result["results"][0]["top"].as_array().unwrap();
        top.iter().find(|entry| entry["label"] == label).unwrap()["probability"].as_f64().unwrap()
    };
    let result = classify();
    assert!((get_probability(&result, "down") - 0.262_306_4).abs() < 1e-5);
    assert!((get_probability(&result, "up") - 0.226_817_3).abs() < 1e-5);

    let resumed = workspace
        .run_json("train --model convivit-tiny --data data --out run --resume --precision f32");
    assert!((resumed["epochs"][1]["loss"].as_f64().unwrap() - 1.375_348).abs() < 1e-5);
    // This depends on the optimiser's stored state too.
    assert!((get_probability(&classify(), "up") - 0.227_510_6).abs() < 1e-5);
}
