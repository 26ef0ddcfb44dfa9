//! The fixtures that `oracle/write_fixtures.py` writes, and comparisons with them.

// Each test binary uses only a part of this module.
#![allow(unused)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sfmvit::burn::prelude::*;
use sfmvit::models::{
    Backbone, BackbonesConfig, DetectionConfig, HeadConfig, ModelConfig, Normalization, Weights,
    import,
};
use sfmvit::slowfast::SlowFastConfig;
use sfmvit::video::{Sampling, Scaling};
use sfmvit::vit::VitConfig;
use sfmvit::{LabelMap, Model};

/// The device under test: the CPU, or the one that `SFMVIT_TEST_DEVICE` names.
pub fn get_test_device() -> Device {
    sfmvit::device(&std::env::var("SFMVIT_TEST_DEVICE").unwrap_or("cpu".into())).unwrap()
}

pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn open_fixture(name: &str) -> Weights {
    Weights::open(get_fixture_path(name)).unwrap()
}

/// The oracle's `micro`, whose head count and clip size cannot be inferred from its checkpoint.
pub fn create_micro_config() -> ModelConfig {
    let slowfast =
        SlowFastConfig { slow_width: 8, fast_width: 1, blocks: [1, 2, 1, 1], dilated: true };
    let vit = VitConfig {
        patch_size: 12,
        width: 24,
        depth: 2,
        head_count: 2,
        mlp_width: 48,
        ..VitConfig::small()
    };
    let normalization = Normalization::KINETICS;
    ModelConfig {
        sampling: Sampling {
            frame_count: 8,
            scaling: Scaling::Stretch { width: 96, height: 96 },
            ..Sampling::default()
        },
        backbones: BackbonesConfig::new([
            Backbone::new(slowfast, normalization),
            Backbone::new(vit, normalization),
        ]),
        head: HeadConfig::Detection(DetectionConfig {
            reduced_channels: 16,
            hidden_channels: 8,
            softmax_action_count: 3,
            bank_seconds: 0.0,
        }),
        labels: LabelMap::numbered(5),
    }
}

pub fn open_micro_model() -> Model {
    import_micro_model(open_fixture("micro/ckpt.pth.tar"))
}

pub fn import_micro_model(checkpoint: Weights) -> Model {
    let config = create_micro_config();
    let weights = import::authors::translate_weights(checkpoint, &config).unwrap();
    Model::new(config, weights).unwrap()
}

pub fn read_boxes(case: &Weights, name: &str) -> Vec<[f32; 4]> {
    case.read(name).unwrap().as_chunks().0.to_vec()
}

pub fn to_values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec().unwrap()
}

/// The L2 norm of `actual - expected`, divided by that of `expected`.
pub fn compute_relative_error(actual: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    let squared_error: f64 =
        actual.iter().zip(expected).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    (squared_error / expected.iter().map(|&b| f64::from(b).powi(2)).sum::<f64>().max(1e-30)).sqrt()
}

#[track_caller]
pub fn assert_matches<const D: usize>(
    actual: Tensor<D>,
    case: &Weights,
    name: &str,
    tolerance: f64,
) {
    let error = compute_relative_error(&to_values(actual), &case.read(name).unwrap());
    println!("{name}: {error:.1e}");
    assert!(error < tolerance, "{name} has a relative error of {error:.1e}");
}

/// Asserts that each tensor of `actual` is within `tolerance` of the expected one of the same name.
#[track_caller]
pub fn assert_all_match(actual: &BTreeMap<String, Tensor<1>>, expected: &Weights, tolerance: f64) {
    let (mut max_error, mut failures) = (0.0_f64, Vec::new());
    for (name, tensor) in actual {
        let error =
            compute_relative_error(&to_values(tensor.clone()), &expected.read(name).unwrap());
        if error > tolerance || error.is_nan() {
            failures.push(format!("{name} has a relative error of {error:.1e}"));
        }
        max_error = max_error.max(error);
    }
    assert!(failures.is_empty(), "{failures:#?}");
    println!("maximum error of {} tensors: {max_error:.1e}", actual.len());
}
