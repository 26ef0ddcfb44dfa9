//! `sfmvit models`, and published families in the other commands.

mod common;
#[path = "../../../tests/common/server.rs"]
mod server;

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::Barrier;

use common::datasets::{CLASSIFICATION_DATASET, DETECTION_DATASET};
use common::{Workspace, get_fixture_path};
use server::{Response, start_server};
use sfmvit::Model;

/// The file name of a model that has a direct URL.
fn get_checkpoint_name(workspace: &Workspace, name: &str) -> String {
    let list = workspace.run_json("models");
    let model =
        list["models"].as_array().unwrap().iter().find(|model| model["name"] == name).unwrap();
    model["location"]["direct"]["url"].as_str().unwrap().rsplit('/').next().unwrap().into()
}

#[test]
fn models_lists_names_that_fail_clearly_offline() {
    let workspace = Workspace::new();
    let text = workspace.run_ok("models");
    assert!(text.contains("videomae-b-ava: detection, 86 million parameters, 33.6% mAP"), "{text}");
    assert!(text.contains("not on the real file") && text.contains("CC-BY-NC"), "{text}");
    workspace.assert_rejects("inspect videomae-l-ava", "downloads are turned off");
    workspace.assert_rejects("convert videomae-l-ava -o model", "choose another model");
    workspace.assert_rejects("inspect sfmvit-open", "google/siglip2-base-patch16-224/config.json");
    workspace.assert_rejects("inspect sfmvit-tiny", "no trained weights");
    workspace.assert_rejects("inspect videomae-b-kinetics", "downloads are turned off");
    workspace.assert_rejects("bench --model sfmvit-chaotic", "from https://drive.google.com/");
    workspace.assert_rejects("convert videomae-x -o out", "see `sfmvit models`");

    // A path takes precedence over a name.
    fs::copy(get_fixture_path("published/slowfast.pyth"), workspace.get_path("videomae-l-ava"))
        .unwrap();
    workspace.run_ok("convert videomae-l-ava -o out");
    assert!(workspace.run_ok("inspect out").contains("SlowFast"));
}

#[test]
fn inspect_downloads_concurrently_in_two_processes() {
    let (workspace, barrier) = (Workspace::new(), Barrier::new(2));
    let mirror = start_server(move |_| {
        barrier.wait();
        Response::ok(fs::read(get_fixture_path("published/slowfast.pyth")).unwrap())
    });
    let children = [0, 1].map(|_| {
        let mut command = workspace.create_command("inspect slowfast-r50-ava");
        command
            .env("HF_HUB_OFFLINE", "0")
            .env("SFMVIT_MIRROR", &mirror)
            .env("HF_ENDPOINT", &mirror);
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    });
    for output in children.map(|child| child.wait_with_output().unwrap()) {
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && stderr.contains("Fetching slowfast-r50-ava"),
            "{stderr}"
        );
    }
    assert_eq!(
        workspace.list_directory("checkpoints"),
        [get_checkpoint_name(&workspace, "slowfast-r50-ava")]
    );
    assert!(
        workspace.run_json("bench --model slowfast-r50-ava --runs 1 --training")["seconds"]
            .is_f64()
    );
}

#[test]
fn published_detector_supports_detect_and_fine_tuning() {
    let workspace = DETECTION_DATASET.create_workspace();
    fs::create_dir(workspace.get_path("checkpoints")).unwrap();
    let cached =
        workspace.get_path("checkpoints").join(get_checkpoint_name(&workspace, "videomae-b-ava"));
    fs::copy(get_fixture_path("published/vit.pth"), &cached).unwrap();

    let video = workspace.list_directory("data/videos").remove(0);
    let id = Path::new(&video).file_stem().unwrap().display();
    workspace.write_file("boxes.csv", &format!("{id},0,0.1,0.1,0.6,0.9,,1\n"));
    let rows = workspace
        .run_ok(&format!("detect data/videos/{video} --boxes boxes.csv --model videomae-b-ava"));
    let actions: Vec<&str> = rows.lines().map(|row| row.split(',').nth(6).unwrap()).collect();
    assert_eq!((actions.len(), actions[1], actions[59]), (60, "3", "80"));

    let (before, tensor_name) =
        (Model::open(cached).unwrap(), "backbones.vit.patch_embedding.weight");
    for (run, frozen) in [("head", "['vit']"), ("full", "[]")] {
        let sampling = "model.sampling = { frames = 4, scaling.short_side.size = 40 }";
        workspace.write_file("small.toml", &format!("epochs = 8\nfrozen = {frozen}\n{sampling}"));
        let trained = workspace.run_json(&format!(
            "train --model videomae-b-ava --data data --out {run} --config small.toml"
        ));
        let get_loss = |epoch: usize| trained["epochs"][epoch]["loss"].as_f64().unwrap();
        assert!(get_loss(7) < get_loss(0), "{trained}");
        assert_eq!(
            workspace.run_json(&format!("test --model {run} --data data"))["map"],
            trained["map"]
        );

        let after = Model::open(workspace.get_path(run)).unwrap();
        assert_eq!(before.config().head, after.config().head);
        let is_unchanged = before.weights().read(tensor_name).unwrap()
            == after.weights().read(tensor_name).unwrap();
        assert_eq!(is_unchanged, run == "head");
    }
}

#[test]
fn published_classifier_supports_classify_and_fine_tuning() {
    let workspace = CLASSIFICATION_DATASET.create_workspace();
    fs::rename(workspace.get_path("data"), workspace.get_path("classes")).unwrap();
    DETECTION_DATASET.copy_to(&workspace);
    workspace.copy_fixture("published/videomae-first", "videomae");
    let video = workspace.list_directory("data/videos").remove(0);
    assert!(
        workspace
            .run_ok(&format!("classify data/videos/{video} --model videomae"))
            .contains("class 2")
    );

    let tuned = workspace.run_json("train --model videomae --data classes --out a --epochs 1");
    assert!(tuned["top1"].is_f64(), "{tuned}");
    let tuned = workspace.run_json("train --model videomae --data data --out b --epochs 1");
    assert!(tuned["map"].is_f64(), "{tuned}");
}

#[test]
fn inspect_describes_classification_dataset() {
    let workspace = Workspace::new();
    workspace.assert_rejects("inspect .", "train/<class>/<video>");
    workspace
        .write_file("train.txt", "a.mp4 walk\nb.mp4 run\nc.mp4 run\n")
        .write_file("val.txt", "d.mp4 walk\n");
    workspace.write_file("a.mp4", "").write_file("b.mp4", "").write_file("d.mp4", "");
    let text = workspace.run_ok("inspect .");
    assert!(
        text.contains("2        0  run") && text.contains("train: 1 video, such as c.mp4"),
        "{text}"
    );
    assert_eq!(workspace.run_json("inspect .")["splits"][0]["missing"][0], "c.mp4");
}
