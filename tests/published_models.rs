//! Published families against their publishers' code, as `oracle/write_published.py` ran it.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::*;
use sfmvit::burn::prelude::*;
use sfmvit::models::views::Views;
use sfmvit::models::{PublishedModel, StorageDtype, Weights};
use sfmvit::{
    ActionClassifier, ActionDetector, Actor, BoundingBox, Frame, LabelMap, Model, Precision, Video,
};

const BOXES: [[f64; 4]; 4] =
    [[0.1, 0.2, 0.45, 0.9], [0.6, 0.5, 1.0, 1.0], [0.0, 0.0, 1.0, 1.0], [0.5, 0.3, 0.52, 0.33]];

fn create_frames(count: usize, width: u32, height: u32) -> Vec<Frame> {
    let create_frame = |t: u32| {
        let get_level = |index: u32| {
            let (y, x, c) = (index / 3 / width, index / 3 % width, index % 3);
            (x * (c + 1) + y * (3 - c) + t * (7 + 4 * c) + x * y / 97) as u8
        };
        Frame::new(width, height, (0..width * height * 3).map(get_level).collect()).unwrap()
    };
    (0..).take(count).map(create_frame).collect()
}

fn collect_scores(actors: &[Actor]) -> Vec<f32> {
    actors.iter().flat_map(|actor| &actor.actions).map(|action| action.score).collect()
}

#[track_caller]
fn assert_close(name: &str, actual: &[f32], expected: &[f32]) {
    let error = compute_relative_error(actual, expected);
    println!("{name}: {error:.1e}");
    assert!(error < 1e-4, "{name} has a relative error of {error:.1e}");
}

fn read_expected_scores(directory: &Path, name: &str) -> Vec<f32> {
    Weights::open(directory.join("scores.safetensors")).unwrap().read(name).unwrap()
}

/// Starts from a video, which also tests frame sampling. The clip at 1 s extends past both its ends.
fn assert_detector_matches(directory: &Path, name: &str, column_count: usize) {
    let boxes = BOXES.map(|[x1, y1, x2, y2]| BoundingBox::new(x1, y1, x2, y2).unwrap());
    let model = Model::open(directory.join(name)).unwrap();
    assert_eq!(model.config().labels, LabelMap::ava());
    let detector = ActionDetector::new(&model, &Device::flex(), Precision::F32).unwrap();
    let detector = detector.with_person_detector(move |_: &Frame| boxes.to_vec());
    let video = Video::from_frames("synthetic", create_frames(50, 343, 256), 30.0).unwrap();
    let keyframe = detector.detect(video).nth(1).unwrap().unwrap();

    // Action 80 is the last column, whether or not a background class comes first.
    let select_labels = |row: &[f32]| {
        LabelMap::ava()
            .iter()
            .map(|label| row[column_count - 81 + label.id as usize])
            .collect::<Vec<_>>()
    };
    let expected: Vec<f32> = read_expected_scores(directory, name)
        .chunks(column_count)
        .flat_map(select_labels)
        .collect();
    assert_close(name, &collect_scores(&keyframe.actors), &expected);
}

fn assert_classifier_matches(directory: &Path, name: &str, short_side: u32) {
    let model = Model::open(directory.join(name)).unwrap();
    assert_eq!(model.config().labels.name(2), Some("class 1"));
    let mut classifier = ActionClassifier::new(&model, &Device::flex(), Precision::F32).unwrap();
    classifier.views = Views::ONE;
    let clip = create_frames(model.config().sampling.frame_count, short_side + 12, short_side);
    assert_close(name, &classifier.score(&clip).unwrap(), &read_expected_scores(directory, name));
}

#[test]
fn slowfast_matches_pytorchvideo() {
    assert_detector_matches(&get_fixture_path("published"), "slowfast.pyth", 80);
}

#[test]
fn videomae_detector_matches_mmaction() {
    assert_detector_matches(&get_fixture_path("published"), "vit.pth", 81);
}

#[test]
fn videomae_classifiers_match_transformers() {
    assert_classifier_matches(&get_fixture_path("published"), "videomae-mean", 48);
    assert_classifier_matches(&get_fixture_path("published"), "videomae-first", 56);
}

#[test]
fn save_preserves_imported_config() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["slowfast.pyth", "vit.pth", "videomae-first", "videomae-mean/model.safetensors"] {
        let model = Model::open(get_fixture_path("published").join(name)).unwrap();
        model.save(directory.path().join(name), StorageDtype::F32).unwrap();
        assert_eq!(Model::open(directory.path().join(name)).unwrap().config(), model.config());
    }
}

#[test]
fn import_rejects_unsupported_variants() {
    let mut learned = open_fixture("published/vit.pth");
    learned.insert("backbone.pos_embed", Tensor::<3>::ones([1, 128, 64], &Device::flex()));
    assert!(Model::from_checkpoint(learned).unwrap_err().to_string().contains("learned positions"));

    let (directory, original) =
        (tempfile::tempdir().unwrap(), get_fixture_path("published/videomae-mean"));
    for file in ["model.safetensors", "preprocessor_config.json"] {
        fs::copy(original.join(file), directory.path().join(file)).unwrap();
    }
    let config = fs::read_to_string(original.join("config.json")).unwrap();
    for (from, to, expected_text) in [
        ("\"gelu\"", "\"gelu_new\"", "hidden_act"),
        ("ForVideoClassification", "ForPreTraining", "not a classifier"),
        ("\"qv_bias\": true", "\"qv_bias\": false", "q_bias"),
        ("\"tubelet_size\": 2", "\"tubelet_size\": 0", "tubelet"),
        ("\"patch_size\": 8", "\"patch_size\": [8, 4]", "patch_size"),
    ] {
        fs::write(directory.path().join("config.json"), config.replace(from, to)).unwrap();
        let message = Model::open(directory.path()).unwrap_err().to_string();
        assert!(message.contains(expected_text), "{to}: {message}");
    }
}

#[test]
fn open_finds_state_dict_in_any_container() {
    for name in ["bare", "both", "ema-only"] {
        let weights = open_fixture(&format!("published/containers/{name}.pt"));
        assert_eq!(
            (weights.count_parameters(), weights.read("model.weight").unwrap()),
            (1, vec![1.0]),
            "{name}"
        );
    }
    assert_eq!(
        open_fixture("published/containers/ema-only.pt").metadata["cfg"],
        "multilabel=False"
    );
}

#[test]
fn import_ignores_wrapper_prefixes_and_ema_copies() {
    let get_bias = |weights| {
        Model::from_checkpoint(weights).unwrap().weights().read("head.roi.classifier.bias").unwrap()
    };
    for (name, bias_key, row_count) in [
        ("vit.pth", "roi_head.bbox_head.fc_cls.bias", 81),
        ("slowfast.pyth", "detection_head.proj.bias", 80),
    ] {
        let plain = open_fixture(&format!("published/{name}"));
        let mut ema = plain.clone();
        ema.insert(bias_key, Tensor::<1>::zeros([row_count], &Device::flex()));
        let mut lightning = plain.clone().with_prefix("model.");
        lightning.insert("criterion.pos_weight", Tensor::<1>::ones([3], &Device::flex()));
        let expected = get_bias(plain.clone());
        for wrapped in [
            lightning.clone(),
            lightning.clone().merge(ema.clone().with_prefix("model_ema.module.")),
            plain.clone().merge(ema.clone().with_prefix("ema_")),
            plain.clone().with_prefix("ema."),
            plain.clone().with_prefix("_orig_mod."),
        ] {
            assert_eq!(get_bias(wrapped), expected, "{name}");
        }
        let two_models = lightning.merge(ema.with_prefix("teacher."));
        assert!(
            Model::from_checkpoint(two_models).unwrap_err().to_string().contains("several models")
        );
    }
}

#[test]
fn import_reads_head_and_sampling_from_mmaction_config() {
    let (device, mut checkpoint) = (Device::flex(), open_fixture("published/vit.pth"));
    checkpoint.insert("roi_head.bbox_head.fc_cls.weight", Tensor::<2>::zeros([4, 64], &device));
    checkpoint.insert(
        "roi_head.bbox_head.fc_cls.bias",
        Tensor::<1>::from_floats([14.0, 3.0, 2.0, 1.0], &device).log(),
    );
    let mut import_model = |config: &str| {
        checkpoint.metadata.insert("cfg".into(), config.into());
        Model::from_checkpoint(checkpoint.clone())
    };
    for (config, expected) in [
        ("head=dict(\n  background_class=False,\n  multilabel=False)", &[0.7, 0.15, 0.1, 0.05][..]),
        ("dict(background_class = False)", &[14.0 / 15.0, 0.75, 2.0 / 3.0, 0.5]),
        ("dict(multilabel=False)", &[0.5, 1.0 / 3.0, 1.0 / 6.0]),
        ("", &[0.75, 2.0 / 3.0, 0.5]),
    ] {
        let detector =
            ActionDetector::new(&import_model(config).unwrap(), &device, Precision::F32).unwrap();
        let scores = detector
            .score(&create_frames(16, 64, 64), &[BoundingBox::new(0.1, 0.1, 0.5, 0.9).unwrap()])
            .unwrap();
        assert_close(config, &collect_scores(&scores[..1]), expected);
    }
    let model =
        import_model("mean=[\n  127.5,\n  51,\n  0,\n],\ndict(clip_len=16, frame_interval=2, init=dict(mean=0.1))").unwrap();
    assert_eq!(
        (model.config().sampling.stride, model.config().backbones[0].normalization.mean),
        (2, [0.5, 0.2, 0.0])
    );
    assert!(
        import_model("temporal_pool_mode='max'")
            .unwrap_err()
            .to_string()
            .contains("temporal_pool_mode")
    );
}

#[test]
fn open_reads_video_preprocessor_config() {
    let (directory, original) =
        (tempfile::tempdir().unwrap(), get_fixture_path("published/videomae-mean"));
    for file in ["model.safetensors", "config.json", "preprocessor_config.json"] {
        fs::copy(original.join(file), directory.path().join(file.replace("prep", "video_prep")))
            .unwrap();
    }
    assert_eq!(
        Model::open(directory.path()).unwrap().config(),
        Model::open(original).unwrap().config()
    );
}

/// `python oracle/write_published.py --real-size DIR`, then run this with `SFMVIT_CASE=DIR`.
#[test]
#[ignore = "needs 2 GB of seeded checkpoints"]
fn published_models_match_at_real_size() {
    let directory = PathBuf::from(std::env::var_os("SFMVIT_CASE").expect("SFMVIT_CASE"));
    assert_detector_matches(&directory, "slowfast.pyth", 80);
    assert_detector_matches(&directory, "vit.pth", 81);
    assert_classifier_matches(&directory, "videomae-mean", 224);
    for (name, file) in [
        ("slowfast-r50-ava", "slowfast.pyth"),
        ("videomae-b-ava", "vit.pth"),
        ("videomae-l-ava", "vit-large.pth"),
        ("videomae-b-kinetics", "videomae-mean"),
    ] {
        let millions =
            Model::open(directory.join(file)).unwrap().weights().count_parameters() as f64 / 1e6;
        assert_eq!(
            millions.round() as u32,
            PublishedModel::from_name(name).unwrap().parameter_count_millions,
            "{name}"
        );
    }
}

#[test]
fn acar_models_have_listed_parameter_counts() {
    let mut config = sfmvit::models::Preset::SfmvitGiant.to_config();
    for name in ["sfmvit-chaotic", "acar-r50-ava"] {
        let millions =
            Model::random(config.clone(), 0).unwrap().weights().count_parameters() as f64 / 1e6;
        assert_eq!(
            millions.round() as u32,
            PublishedModel::from_name(name).unwrap().parameter_count_millions,
            "{name}"
        );
        config.backbones = config.backbones.retain_kinds(&[sfmvit::models::BackboneKind::SlowFast]);
        config.labels = LabelMap::ava();
    }
}

#[test]
fn open_defaults_optional_config_keys() {
    let directory = tempfile::tempdir().unwrap();
    open_micro_model().save(directory.path(), StorageDtype::F32).unwrap();
    let path = directory.path().join("config.json");
    let text = fs::read_to_string(&path).unwrap();
    let is_optional = |line: &&str| {
        ["epsilon", "sinusoid_side", "first_token"].iter().any(|key| line.contains(key))
    };
    let (removed, kept): (Vec<&str>, Vec<&str>) =
        text.lines().map(str::trim).partition(is_optional);
    assert_eq!(removed.len(), 3);
    fs::write(&path, kept.concat().replace(",}", "}")).unwrap();
    assert_eq!(Model::open(directory.path()).unwrap().config(), &create_micro_config());
}
