//! Open-vocabulary actions in the command line, on seeded SigLIP and X-CLIP models.

mod common;

use std::fs;
use std::path::Path;

use common::Workspace;
use common::datasets::{CLASSIFICATION_DATASET, DETECTION_DATASET};
use serde_json::Value;

/// A workspace with the models `siglip` and `xclip`, the dataset `data`, and its first video's
/// `boxes.csv`. Returns the arguments that detect on that video.
fn create_workspace() -> (Workspace, String) {
    let workspace = DETECTION_DATASET.create_workspace();
    workspace.copy_fixture("clip/siglip", "siglip");
    workspace.copy_fixture("clip/xclip", "xclip");
    let id = workspace.read_file("data/val.csv").split(',').next().unwrap().to_owned();
    let video = workspace
        .list_directory("data/videos")
        .into_iter()
        .find(|name| name.starts_with(&id))
        .unwrap();
    workspace.write_file(
        "boxes.csv",
        &format!("{id},0,0.1,0.1,0.4,0.6,,1\n{id},0,0.5,0.3,0.9,0.9,,2\n"),
    );
    (workspace, format!("detect data/videos/{video} --boxes boxes.csv"))
}

fn get_column(csv: &str, index: usize) -> Vec<&str> {
    csv.lines().map(|row| row.split(',').nth(index).unwrap()).collect()
}

#[test]
fn detect_numbers_actions_from_one_and_preserves_text() {
    let (workspace, detect) = create_workspace();
    let detect = format!("{detect} --model siglip");
    let rows = workspace.run_ok(&format!("{detect} --actions Sautéing,walking"));
    assert_eq!(get_column(&rows, 6), ["1", "2", "1", "2"]);

    workspace.write_file("actions.txt", "\u{feff}saute\u{301}ing \r\n\r\nWALKING\r\n");
    assert_eq!(workspace.run_ok(&format!("{detect} --labels actions.txt")), rows);

    workspace.run_ok(&format!("{detect} --actions Sautéing -o out.jsonl"));
    let line: Value = serde_json::from_str(&workspace.read_file("out.jsonl")).unwrap();
    assert_eq!(line["people"][1]["actions"][0]["name"], "Sautéing");
    let summary = workspace.run_ok(&format!("{detect} --actions Sautéing --summary --threshold 0"));
    assert_eq!(
        summary.lines().filter(|line| line.contains(": Sautéing at 0 s")).count(),
        2,
        "{summary}"
    );
    assert_eq!(summary.lines().count(), 2);

    let everyday_count = sfmvit::models::text::get_everyday_actions().len();
    assert_eq!(workspace.run_ok(&detect).lines().count(), 2 * everyday_count);
}

#[test]
fn commands_reject_invalid_actions_and_unsupported_models() {
    let (workspace, detect) = create_workspace();
    let assert_rejects = |arguments: &str, expected_text: &str| {
        workspace.assert_rejects(&format!("{detect} {arguments}"), expected_text)
    };
    assert_rejects("--actions walking,,running", "action 2 is empty");
    assert_rejects("--actions=", "action 1 is empty");
    assert_rejects("--actions walking,Walking", "\"Walking\" is repeated");
    assert_rejects(
        &format!("--model xclip --actions {}", "z".repeat(76)),
        "78 tokens, and the text encoder takes 77",
    );
    workspace.run_ok(&format!("{detect} --model xclip --actions {}", "z".repeat(75)));
    workspace.write_file("actions.txt", "jumping\nJumping\n");
    assert_rejects("--model siglip --labels actions.txt", "is repeated");

    let trained = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1/last");
    sfmvit::Model::open(trained)
        .unwrap()
        .save(workspace.get_path("trained"), Default::default())
        .unwrap();
    assert_rejects("--model trained --actions walking", "fixed list of actions");
    workspace.assert_rejects("convert siglip -o converted", "cannot be converted");
}

#[test]
fn detect_uses_cached_embeddings_until_tokenizer_changes() {
    let (workspace, detect) = create_workspace();
    let detect = format!("{detect} --model xclip --actions hugging");
    let expected = workspace.run_ok(&detect);
    let entries = workspace.list_directory("checkpoints/text-embeddings");
    assert_eq!(entries.len(), 2);

    workspace.write_file(&format!("checkpoints/text-embeddings/{}", entries[0]), "damaged");
    assert_eq!(workspace.run_ok(&detect), expected);

    // A file with the same size and modification time is assumed to be unchanged, and is not read.
    let tokenizer = workspace.get_path("xclip/tokenizer.json");
    let metadata = tokenizer.metadata().unwrap();
    fs::write(&tokenizer, vec![b'?'; metadata.len() as usize]).unwrap();
    workspace.assert_rejects(&detect, "not a usable tokenizer");
    let file = fs::File::options().write(true).open(&tokenizer).unwrap();
    file.set_modified(metadata.modified().unwrap()).unwrap();
    assert_eq!(workspace.run_ok(&detect), expected);
}

#[test]
fn test_writes_same_rows_as_detect() {
    let (workspace, _) = create_workspace();
    workspace.write_file("phrases.txt", "sinking\nthrobbing\nsliding\nrising\n");
    let model = "--model xclip --labels phrases.txt --precision f32";
    workspace.run_ok(&format!("test {model} --data data -o test.csv"));
    let tested = workspace.read_file("test.csv");
    let id = get_column(&tested, 0)[0];
    let video = workspace
        .list_directory("data/videos")
        .into_iter()
        .find(|name| name.starts_with(id))
        .unwrap();
    let detected =
        workspace.run_ok(&format!("detect data/videos/{video} {model} --boxes data/val.csv"));
    assert!(!detected.is_empty() && tested.starts_with(&detected), "{tested}\n{detected}");

    workspace.write_file("phrases.txt", "sinking\n");
    workspace.assert_rejects(&format!("test {model} --data data"), "4 actions, but 1 phrases");
}

#[test]
fn classify_applies_softmax_only_for_xclip() {
    let (workspace, _) = create_workspace();
    let video = workspace.list_directory("data/videos").remove(0);
    let classify = |model: &str| {
        let result = workspace
            .run_json(&format!("classify data/videos/{video} --model {model} --actions hugging"));
        assert_eq!(result["results"][0]["top"][0]["label"], "hugging");
        result["results"][0]["top"][0]["probability"].as_f64().unwrap()
    };
    assert_eq!(classify("xclip"), 1.0);
    assert!((0.0..0.9).contains(&classify("siglip")));

    fs::remove_dir_all(workspace.get_path("data")).unwrap();
    CLASSIFICATION_DATASET.copy_to(&workspace);
    assert!(workspace.run_json("test --model siglip --data data")["top1"].is_f64());
}
