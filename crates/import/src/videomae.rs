//! VideoMAE classifiers as the `transformers` package stores them.

use std::collections::BTreeMap;

use sfmvit_architectures::views::Views;
use sfmvit_architectures::{
    Backbone, BackbonesConfig, HeadConfig, ModelConfig, PooledConfig, PooledFeatures, PooledNorm,
};
use sfmvit_core::LabelMap;
use sfmvit_video::Sampling;
use sfmvit_vit::VitConfig;
use sfmvit_weights::LazyTensor;

use crate::checkpoint::{Checkpoint, Layout};
use crate::error::Result;
use crate::keys::panic_on_unknown_name;
use crate::model::{ImportedModel, create_numbered_labels};
use crate::transformers_files::{CONFIG_FILE, JsonConfig};

pub(crate) const LAYOUT: Layout = Layout {
    anchor_key: "videomae.embeddings.patch_embeddings.projection.weight",
    is_match: |checkpoint| checkpoint.count_modules("videomae.encoder.layer.") > 0,
    translate: translate_model,
};

/// Checks that a VideoMAE `config.json` describes a supported model.
pub(crate) fn validate_config(json: &JsonConfig) -> Result<()> {
    for class in json.get("architectures", Vec::<String>::new())? {
        if class != "VideoMAEForVideoClassification" {
            let reason = format!("it is a {class}, not a classifier; choose a fine-tuned model");
            return Err(json.create_unsupported_error(reason));
        }
    }
    for (key, expected) in [("hidden_act", "gelu"), ("problem_type", "single_label_classification")]
    {
        let actual = json.get(key, expected.to_owned())?;
        if actual != expected {
            let reason = format!("its `{key}` is {actual:?}; expected {expected:?}");
            return Err(json.create_unsupported_error(reason));
        }
    }
    Ok(())
}

/// The model and preprocessor configurations must be in the checkpoint's directory.
fn translate_model(checkpoint: Checkpoint) -> Result<ImportedModel> {
    let json = JsonConfig::read(&checkpoint.path.with_file_name(CONFIG_FILE))?;
    let preprocessor = JsonConfig::read_preprocessor(&checkpoint.path.with_file_name(""))?;
    validate_config(&json)?;
    let mean_pooling = json.get("use_mean_pooling", true)?;
    let network = VitConfig {
        patch_size: json.get("patch_size", 16)?,
        tubelet_size: json.get("tubelet_size", 2)?,
        width: json.get("hidden_size", 768)?,
        depth: json.get("num_hidden_layers", 12)?,
        head_count: json.get("num_attention_heads", 12)?,
        mlp_width: json.get("intermediate_size", 3072)?,
        epsilon: json.get("layer_norm_eps", 1e-12)?,
        final_norm: !mean_pooling,
        first_token_pooling: !mean_pooling,
        ..VitConfig::base()
    };
    let (normalization, scaling) = (preprocessor.get_normalization()?, preprocessor.get_scaling()?);
    let vit = Backbone::new(network, normalization);
    let config = ModelConfig {
        // Neither file has the stride or the views, so these are the authors' values for Kinetics.
        sampling: Sampling {
            frame_count: json.get("num_frames", 16)?,
            stride: 4,
            fps: 30.0,
            scaling,
        },
        backbones: BackbonesConfig::new([vit]),
        head: HeadConfig::Classification(PooledConfig {
            features: PooledFeatures::Mean,
            norm: if mean_pooling { PooledNorm::Layer } else { PooledNorm::None },
            crop_size: Some(json.get("image_size", 224)?),
            views: Views { clip_count: 5, crop_count: 3 },
        }),
        labels: read_labels(&json, checkpoint.get_axis_size("classifier.weight", 0)?)?,
    };
    let has_qv_bias = json.get("qkv_bias", true)? && json.get("qv_bias", true)?;
    checkpoint.into_model(
        config,
        |checkpoint, name, shape| translate_tensor(checkpoint, name, shape, has_qv_bias),
        // A key bias does not affect the attention weights.
        |key| key.ends_with("key.bias"),
    )
}

fn read_labels(json: &JsonConfig, action_count: usize) -> Result<LabelMap> {
    let mut names = json.get("id2label", BTreeMap::<String, String>::new())?;
    let mut labels = Vec::from(create_numbered_labels(action_count));
    for label in &mut labels {
        if let Some(name) = names.remove(&(label.id - 1).to_string()) {
            label.name = name;
        }
    }
    LabelMap::new(labels).map_err(|cause| json.create_unsupported_error(cause))
}

fn translate_tensor(
    checkpoint: &mut Checkpoint,
    name: &[&str],
    shape: &[usize],
    has_qv_bias: bool,
) -> Result<LazyTensor> {
    let key = match name {
        ["head", "layer_norm", parameter] => format!("fc_norm.{parameter}"),
        ["head", "classifier", parameter] => format!("classifier.{parameter}"),
        [_, "vit", "patch_embedding", parameter] => {
            format!("videomae.embeddings.patch_embeddings.projection.{parameter}")
        }
        [_, "vit", "norm", parameter] => format!("videomae.layernorm.{parameter}"),
        [_, "vit", "blocks", block, "attention", layer @ ("query" | "value"), "bias"] => {
            if !has_qv_bias {
                return Ok(LazyTensor::zeros(shape));
            }
            // Version 5 of `transformers` stores these biases in their linear layers.
            let attention = format!("videomae.encoder.layer.{block}.attention.attention");
            let layer_key = format!("{attention}.{layer}.bias");
            if checkpoint.has_key(&layer_key) {
                layer_key
            } else {
                format!("{attention}.{}_bias", &layer[..1])
            }
        }
        [_, "vit", "blocks", block, layer @ .., parameter] => {
            let layer = match layer {
                ["attention_norm"] => "layernorm_before".into(),
                ["attention", "output"] => "attention.output.dense".into(),
                ["attention", projection] => format!("attention.attention.{projection}"),
                ["mlp_norm"] => "layernorm_after".into(),
                ["mlp", "up"] => "intermediate.dense".into(),
                _ => "output.dense".into(),
            };
            format!("videomae.encoder.layer.{block}.{layer}.{parameter}")
        }
        _ => panic_on_unknown_name(name),
    };
    checkpoint.take_tensor(&key, shape)
}
