//! Strict loading of checkpoints, and round trips through a model directory.

mod common;

use std::fs;

use common::*;
use sfmvit::burn::prelude::*;
use sfmvit::models::{BackboneKind, Preset, Sfmvit, StorageDtype, Weights, import};
use sfmvit::ops::{Linear, Prepared};
use sfmvit::{LabelMap, Model, Precision};

const CHECKPOINT: &str = "micro/ckpt.pth.tar";
const CLASSIFIER: &str = "module.head.module.fc2.weight";

fn get_import_error(checkpoint: Weights) -> String {
    import::authors::translate_weights(checkpoint, &create_micro_config()).unwrap_err().to_string()
}

fn insert_zeros(mut weights: Weights, name: &str, shape: [usize; 2]) -> Weights {
    weights.insert(name, Tensor::<2>::zeros(shape, &Device::flex()));
    weights
}

fn assert_weights_equal(a: &Weights, b: &Weights) {
    assert!(a.shapes().eq(b.shapes()));
    assert!(a.shapes().all(|(name, _)| a.read(name).unwrap() == b.read(name).unwrap()));
}

#[test]
fn import_names_missing_unknown_or_mismatched_tensor() {
    let message = get_import_error(
        open_fixture(CHECKPOINT).filter(|name| !name.ends_with("blocks.1.attn.v_bias")),
    );
    assert!(message.contains("lacks") && message.contains("blocks.1.attn.v_bias"), "{message}");
    let message = get_import_error(insert_zeros(
        open_fixture(CHECKPOINT),
        "module.head.module.fc3.weight",
        [2, 2],
    ));
    assert!(
        message.contains("`module.head.module.fc3.weight`, which this model does not"),
        "{message}"
    );
    let message = get_import_error(insert_zeros(open_fixture(CHECKPOINT), CLASSIFIER, [16, 5]));
    assert!(message.contains(CLASSIFIER) && message.contains("[16, 5]"), "{message}");
}

#[test]
fn import_accepts_names_without_module_prefix() {
    let unprefixed = common::import_micro_model(open_fixture(CHECKPOINT).strip_prefix("module."));
    assert_weights_equal(unprefixed.weights(), open_micro_model().weights());
}

#[test]
fn import_reads_authors_backbone_checkpoints() {
    let weights = open_micro_model().weights().clone();
    let get_backbone =
        |kind: BackboneKind| weights.clone().filter(|name| name.starts_with(kind.tensor_prefix()));
    let vit = open_fixture(CHECKPOINT).strip_prefix("module.backbone.submodule.");
    let vit = vit
        .strip_prefix("fc_norm.")
        .with_prefix("norm.")
        .merge(vit.filter(|name| !name.starts_with("fc_norm.")));
    assert_weights_equal(
        &import::authors::translate_vit(vit, &create_micro_config()).unwrap(),
        &get_backbone(BackboneKind::Vit),
    );
    let slowfast = insert_zeros(
        open_fixture(CHECKPOINT).strip_prefix("module.backbone.module."),
        "fc.weight",
        [400, 288],
    );
    assert_weights_equal(
        &import::authors::translate_slowfast(slowfast, &create_micro_config()).unwrap(),
        &get_backbone(BackboneKind::SlowFast),
    );
}

#[test]
fn import_infers_labels_and_sampling_from_action_count() {
    let without_vit = open_fixture(CHECKPOINT)
        .filter(|name| !["submodule", "BN_vit", "conv_auto"].iter().any(|vit| name.contains(vit)));
    let open_model = |action_count| {
        Model::from_checkpoint(insert_zeros(
            without_vit
                .clone()
                .merge(open_fixture("micro/slowfast_only.pth").with_prefix("module.")),
            CLASSIFIER,
            [action_count, 16],
        ))
        .unwrap()
    };
    let (chaotic, ava) = (open_model(50), open_model(60));
    assert_eq!(
        (&chaotic.config().labels, chaotic.config().sampling.fps),
        (&LabelMap::chaotic_world(), 25.0)
    );
    assert_eq!((&ava.config().labels, ava.config().sampling.fps), (&LabelMap::ava(), 30.0));
    assert_eq!(ava.config().sampling.scaling.get_output_size(640, 360), (455, 256));
    assert!(ava.with_labels(LabelMap::numbered(59)).is_err());

    let network: Prepared<Sfmvit> = chaotic.load_prepared(&Device::flex(), Precision::F32).unwrap();
    let scores = to_values(network.head.compute_scores(Tensor::zeros([1, 50], &Device::flex())));
    assert!((scores[12] - 1.0 / 13.0).abs() < 1e-6 && scores[13] == 0.5, "{scores:?}");
}

#[test]
fn save_round_trips_and_rejects_existing_directory() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new/model");
    let model = open_micro_model();
    model.save(&path, StorageDtype::F32).unwrap();
    let opened = Model::open(&path).unwrap();
    assert_eq!(opened.config(), &create_micro_config());
    assert_weights_equal(opened.weights(), model.weights());
    assert!(
        model.save(&path, StorageDtype::F32).unwrap_err().to_string().contains("already exists")
    );

    for (storage, tolerance) in [(StorageDtype::Bf16, 4e-3), (StorageDtype::F16, 5e-4)] {
        model.update(&path, storage).unwrap();
        let name = "head.acar.reduce.weight";
        let error = compute_relative_error(
            &Model::open(&path).unwrap().weights().read(name).unwrap(),
            &model.weights().read(name).unwrap(),
        );
        assert!(error > 0.0 && error < tolerance, "{storage:?}: {error}");
    }
}

#[test]
fn open_rejects_corrupt_files() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model");
    open_micro_model().save(&path, StorageDtype::F32).unwrap();
    let config = fs::read_to_string(path.join("config.json")).unwrap();
    for (from, to, expected_text) in [
        ("\"format\": 3", "\"format\": 4", "newer"),
        ("\"heads\": 2", "\"heads\": 0", "divisible by the head count (0)"),
        ("\"heads\": 2", "\"heads\": 5", "divisible by the head count (5)"),
        ("\"depth\": 2", "\"depth\": 99999999999", "depth"),
        ("\"depth\": 2", "\"depth\": 3", "blocks.2"),
        ("\"patch\": 12", "\"patch\": 16", "one size"),
        ("\"patch\"", "\"pitch\"", "pitch"),
    ] {
        fs::write(path.join("config.json"), config.replace(from, to)).unwrap();
        let message = Model::open(&path).unwrap_err().to_string();
        assert!(message.contains(expected_text), "{to}: {message}");
    }

    for source in [get_fixture_path(CHECKPOINT), path.join("model.safetensors")] {
        let (bytes, truncated) =
            (fs::read(&source).unwrap(), directory.path().join(source.file_name().unwrap()));
        for length in [0, 5, 300, bytes.len() / 2, bytes.len() - 30] {
            fs::write(&truncated, &bytes[..length]).unwrap();
            assert!(
                Weights::open(&truncated).unwrap_err().to_string().contains("truncated"),
                "{source:?} at {length}"
            );
        }
    }
    let message = Model::open(get_fixture_path("detr/model.safetensors")).unwrap_err().to_string();
    assert!(message.contains("no supported checkpoint layout"), "{message}");
}

#[test]
fn loading_fails_if_file_is_truncated_after_open() {
    let directory = tempfile::tempdir().unwrap();
    open_micro_model().save(directory.path(), StorageDtype::F32).unwrap();
    let model = Model::open(directory.path()).unwrap();
    fs::File::options()
        .write(true)
        .open(directory.path().join("model.safetensors"))
        .unwrap()
        .set_len(100_000)
        .unwrap();
    let loaded: Result<Prepared<Sfmvit>, _> = model.load_prepared(&Device::flex(), Precision::F32);
    assert!(loaded.is_err());
}

#[test]
fn presets_match_paper_size_and_are_seeded() {
    for preset in Preset::ALL {
        let millions =
            Model::random(preset.to_config(), 0).unwrap().weights().count_parameters() / 1_000_000;
        assert!(preset != Preset::SfmvitGiant || (1080..1100).contains(&millions), "{millions}");
    }
    let [a, b, c] =
        [1, 1, 2].map(|seed| Model::random(Preset::SfmvitTiny.to_config(), seed).unwrap());
    assert_weights_equal(a.weights(), b.weights());
    assert_ne!(
        a.weights().read("head.acar.actor_projection.weight").unwrap(),
        c.weights().read("head.acar.actor_projection.weight").unwrap()
    );
}

#[test]
fn load_keeps_parameters_frozen() {
    let device = Device::flex().autodiff();
    let create_layer = || Linear::new(3, 2, &device);
    let weights = Weights::from_module(&create_layer());
    let requires_gradient =
        |layer| weights.load::<Linear>(layer).unwrap().weight().unwrap().is_require_grad();
    assert!(requires_gradient(create_layer()));
    assert!(!requires_gradient(create_layer().freeze()));
}
