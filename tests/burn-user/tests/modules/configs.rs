use burn::prelude::*;
use burn_user::{Model, create_vit_config};
use sfmvit_acar_head::AcarConfig;
use sfmvit_convivit::ConViViTConfig;
use sfmvit_fusion::FusionConfig;
use sfmvit_slowfast::SlowFastConfig;
use sfmvit_vit::VitConfig;

use crate::{predict, seed_device};

#[test]
fn device_seed_determines_the_initial_weights() {
    let device = Device::flex();
    let predict_with_seed = |seed| {
        let _guard = seed_device(seed);
        let model = Model::new(&device);
        let vit_output = model.vit.forward(Tensor::ones([1, 2, 8, 8, 3], &device));
        (crate::to_values(vit_output), predict(&model, &device))
    };
    let [first, repeated, other] = [1, 1, 2].map(predict_with_seed);
    assert_eq!(first, repeated);
    assert_ne!(first.0, other.0);
}

#[test]
fn validate_names_the_field_and_its_value() {
    let acar = AcarConfig { channels: 8, reduced_channels: 0, hidden_channels: 8, action_count: 2 };
    let cases = [
        (
            VitConfig { head_count: 5, ..VitConfig::small() }.validate(),
            "width (384) must be divisible",
        ),
        (VitConfig::small().validate_input([1, 224, 224]), "larger than the clip [1, 224, 224]"),
        (
            SlowFastConfig { blocks: [1, 0, 1, 1], ..SlowFastConfig::r50() }.validate(),
            "blocks must be in 1..=256, got 0",
        ),
        (
            ConViViTConfig { stages: vec![8; 3], ..ConViViTConfig::tiny() }.validate(),
            "at most 2 entries",
        ),
        (FusionConfig { streams: Vec::new() }.validate(), "streams must not be empty"),
        (acar.validate(), "reduced_channels must be in 1..=32768, got 0"),
    ];
    for (result, expected) in cases {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
#[should_panic(expected = "invalid configuration: patch must be in 1..=256, got 0")]
fn init_panics_with_the_validation_error() {
    VitConfig { patch_size: 0, ..VitConfig::small() }.init(&Device::flex());
}

#[test]
fn config_round_trips_through_burns_config_trait() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("vit.json");
    create_vit_config().save(&path).unwrap();
    assert_eq!(VitConfig::load(&path).unwrap(), create_vit_config());
}
