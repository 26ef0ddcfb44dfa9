//! MMAction2's VideoMAE for detection.

use sfmvit_architectures::{
    Backbone, BackbonesConfig, HeadConfig, ModelConfig, Normalization, RoiConfig,
};
use sfmvit_vit::VitConfig;

use crate::ava;
use crate::checkpoint::{Checkpoint, Layout};
use crate::error::Result;
use crate::keys::panic_on_unknown_name;
use crate::model::ImportedModel;
use crate::training_config::TrainingConfig;
use crate::vit::VitKeys;

const VIT_KEYS: VitKeys = VitKeys {
    prefix: "backbone.",
    patch_embedding: "patch_embed.projection",
    mlp_up: "mlp.layers.0.0",
    mlp_down: "mlp.layers.1",
};
const ANCHOR_KEY: &str = "roi_head.bbox_head.fc_cls.weight";
const POSITIONS_KEY: &str = "backbone.pos_embed";
/// The settings that affect scores but not shapes, each with its only supported value.
const FIXED_SETTINGS: [(&str, &str); 5] = [
    ("temporal_pool_mode", "avg"),
    ("temporal_pool_type", "avg"),
    ("spatial_pool_type", "max"),
    ("pool_mode", "avg"),
    ("sampling_ratio", "0"),
];

pub(crate) const LAYOUT: Layout = Layout {
    anchor_key: ANCHOR_KEY,
    is_match: |checkpoint| {
        checkpoint.has_key(ANCHOR_KEY) && checkpoint.count_modules("backbone.blocks.") > 0
    },
    translate: translate_model,
};

/// Settings that the stored training configuration omits default to MMAction2's for AVA.
fn translate_model(mut checkpoint: Checkpoint) -> Result<ImportedModel> {
    let training = TrainingConfig::from_metadata(&checkpoint.metadata);
    for (key, expected) in FIXED_SETTINGS {
        if let Some(value) = training.get_text(key).filter(|&value| value != expected) {
            return Err(checkpoint
                .create_unsupported_error(format!("its `{key}` is {value}; expected {expected}")));
        }
    }
    let frame_count = training.get_number("clip_len").unwrap_or(16);
    let vit = VIT_KEYS.infer_config(&checkpoint)?;
    let sinusoid_grid_size = Some(infer_sinusoid_grid_size(&mut checkpoint, &vit, frame_count)?);
    let network = VitConfig { final_norm: true, sinusoid_grid_size, ..vit };
    let head = RoiConfig {
        output_size: training.get_number("output_size").unwrap_or(8),
        aligned: training.get_flag("aligned").unwrap_or(true),
        feature_stride: training.get_number("featmap_stride").unwrap_or(network.patch_size),
        softmax: training.get_flag("multilabel") == Some(false),
    };
    let classifier = ava::Classifier {
        key: "roi_head.bbox_head.fc_cls",
        background_row_count: training.get_flag("background_class").unwrap_or(true).into(),
        has_softmax: head.softmax,
    };
    let get_channel_values = |key| {
        let values: [f32; 3] = training.get_list(key)?.try_into().ok()?;
        Some(values.map(|value| value / 255.0))
    };
    let normalization = Normalization {
        mean: get_channel_values("mean").unwrap_or(Normalization::IMAGENET.mean),
        std: get_channel_values("std").unwrap_or(Normalization::IMAGENET.std),
    };
    let config = ModelConfig {
        sampling: ava::create_sampling(
            frame_count,
            training.get_number("frame_interval").unwrap_or(4),
        ),
        backbones: BackbonesConfig::new([Backbone::new(network, normalization)]),
        head: HeadConfig::Roi(head),
        labels: classifier.infer_labels(&checkpoint)?,
    };
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| match name
    {
        ["backbones", "vit", rest @ ..] => VIT_KEYS.translate_tensor(checkpoint, rest, shape),
        ["head", .., parameter] => classifier.translate_tensor(checkpoint, parameter, shape),
        _ => panic_on_unknown_name(name),
    };
    checkpoint.into_model(config, translate_tensor, |key| key.starts_with("data_preprocessor."))
}

/// The size of the square token grid of the stored sinusoidal positions. The ViT recomputes their
/// values.
fn infer_sinusoid_grid_size(
    checkpoint: &mut Checkpoint,
    vit: &VitConfig,
    frame_count: usize,
) -> Result<usize> {
    if !checkpoint.has_key(POSITIONS_KEY) {
        return Ok(224 / vit.patch_size.max(1));
    }
    let time_step_count = (frame_count / vit.tubelet_size.max(1)).max(1);
    let size = (checkpoint.get_axis_size(POSITIONS_KEY, 1)? / time_step_count).isqrt();
    let positions = checkpoint
        .take_tensor(POSITIONS_KEY, &[time_step_count * size * size, vit.width])?
        .read()?;
    if !positions.starts_with(&[0.0, 1.0]) {
        return Err(checkpoint
            .create_unsupported_error("its ViT has learned positions; expected sinusoidal ones"));
    }
    Ok(size)
}
