//! Distributing training and testing across devices, ranks and shards.

mod common;

use std::sync::LazyLock;

use common::{Snapshot, Workspace};
use sfmvit::Model;
use sfmvit_synthetic::CrowdDataset;

/// With frozen batch norm, the partition of a batch changes only the order of summation. A batch of
/// three clips is partitioned unevenly.
const TRAIN: &str = "train --model sfmvit-tiny --data data --config settings.toml --precision f32";
const SETTINGS: &str = "
epochs = 1
batch = 3
backbones = ['slowfast']
keep_statistics = 'all'
checkpoint_seconds = 0
optimizer.kind = 'sgd'
schedule.rate = 0.05
model.sampling = { frames = 4, scaling.stretch = { width = 48, height = 48 } }
";

static CROWD_DATASET: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| {
        CrowdDataset { train_video_count: 2, test_video_count: 3, duration_seconds: 5, seed: 0 }
            .write(workspace.get_path("data"))
            .unwrap();
        workspace.write_file("settings.toml", SETTINGS);
    })
});

/// [`CROWD_DATASET`], the run `single` on one device, and that run's `--json` output.
static SINGLE_DEVICE_RUN: LazyLock<Snapshot> = LazyLock::new(|| {
    Snapshot::capture(|workspace| {
        CROWD_DATASET.copy_to(workspace);
        let result = workspace.run_ok(&format!("{TRAIN} --out single --json"));
        workspace.write_file("single.json", &result);
    })
});

fn compute_distance(first: &Model, second: &Model) -> f32 {
    let mut squared_sum = 0.0_f32;
    for (name, _) in first.weights().shapes() {
        let [a, b] = [first, second].map(|model| model.weights().read(name).unwrap());
        for (a, b) in a.into_iter().zip(b) {
            squared_sum += (a - b).powi(2);
        }
    }
    squared_sum.sqrt()
}

/// The distance between two runs' weights, relative to the first one's distance from its
/// initial weights.
fn compute_relative_distance(workspace: &Workspace, runs: [&str; 2]) -> f32 {
    let [first, second] =
        runs.map(|run| Model::open(workspace.get_path(run).join("last")).unwrap());
    let [initial, unrelated] =
        [0, 1].map(|seed| Model::random(first.config().clone(), seed).unwrap());
    let update_norm = compute_distance(&first, &initial);
    assert!(
        update_norm < 0.2 * compute_distance(&first, &unrelated),
        "the run started from other weights"
    );
    compute_distance(&first, &second) / update_norm
}

#[test]
fn train_on_multiple_devices_matches_single_device() {
    let workspace = SINGLE_DEVICE_RUN.create_workspace();
    let single: serde_json::Value =
        serde_json::from_str(&workspace.read_file("single.json")).unwrap();
    let device = std::env::var("SFMVIT_TEST_DEVICE").unwrap_or("cpu".into());
    // With four devices, one receives no clip.
    for (run, devices) in
        [("two", format!("{device},{device}")), ("four", format!("cpu,{device},cpu,cpu"))]
    {
        let parallel = workspace.run_json(&format!("{TRAIN} --out {run} --device {devices}"));
        let [a, b] = [&single, &parallel].map(|run| run["epochs"][0]["loss"].as_f64().unwrap());
        assert!(
            (a - b).abs() < 1e-5 && compute_relative_distance(&workspace, ["single", run]) < 1e-3
        );
    }
    workspace.assert_rejects(&format!("{TRAIN} --out single --device cpu,cpu"), "--resume");
}

#[test]
fn test_shards_concatenate_to_full_output() {
    let workspace = SINGLE_DEVICE_RUN.create_workspace();
    let get_rows = |flags: &str| {
        workspace.run_ok(&format!("test --model single --data data -o rows.csv {flags}"));
        workspace.read_file("rows.csv")
    };
    assert_eq!(
        [1, 2, 3].map(|shard| get_rows(&format!("--shard {shard}/3"))).concat(),
        get_rows("")
    );
    workspace.assert_rejects("test --model single --data data --shard 4/4", "more shards");
}

#[test]
fn export_yolo_writes_label_file_per_image() {
    let workspace = CROWD_DATASET.create_workspace();
    workspace.run_ok("export-yolo --data data -o people");
    assert_eq!(
        workspace.list_directory("people/images/train").len(),
        workspace.list_directory("people/labels/train").len()
    );
    workspace.assert_rejects("export-yolo --data data -o people", "people");
}

#[cfg(feature = "mpi")]
#[test]
fn mpi_training_matches_single_process_and_resumes_after_kill() {
    use std::process::Command;
    let workspace = CROWD_DATASET.create_workspace();
    let sfmvit = env!("CARGO_BIN_EXE_sfmvit");
    let run_mpi_job = |script: &str| {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(["--allow-run-as-root", "--oversubscribe", "-n", "2", "sh", "-c", script]);
        mpirun.current_dir(workspace.get_path("")).output().unwrap().status.success()
    };
    let format_command =
        |run: &str| format!("{sfmvit} {TRAIN} --epochs 2 --mpi --resume --out {run}");
    workspace.run_ok(&format!("{TRAIN} --epochs 2 --out single"));
    assert!(
        run_mpi_job(&format_command("ranks"))
            && compute_relative_distance(&workspace, ["single", "ranks"]) < 1e-3
    );

    let kill_script =
        "until [ -e resumed/checkpoint.safetensors ]; do sleep 0.01; done; kill -9 $!";
    let is_rank_1 = "[ $OMPI_COMM_WORLD_RANK = 1 ]";
    assert!(!run_mpi_job(&format!(
        "{} & if {is_rank_1}; then {kill_script}; fi; wait $!",
        format_command("resumed")
    )));
    assert!(run_mpi_job(&format_command("resumed")));
    assert_eq!(compute_relative_distance(&workspace, ["ranks", "resumed"]), 0.0);
}
