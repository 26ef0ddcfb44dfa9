//! The checkpoints of SFMViT's authors, and of ACAR-Net, which has the same keys and no ViT.

use sfmvit_architectures::{
    Backbone, BackboneKind, BackbonesConfig, DetectionConfig, HeadConfig, ModelConfig,
    Normalization, create_random_weights,
};
use sfmvit_core::LabelMap;
use sfmvit_ops::ConfigError;
use sfmvit_slowfast::SlowFastConfig;
use sfmvit_video::{Sampling, Scaling};
use sfmvit_weights::{LazyTensor, Weights};

use crate::checkpoint::{Checkpoint, Layout};
use crate::error::Result;
use crate::keys::{get_conv_norm_key, get_resnet_key, panic_on_unknown_name, to_one_based};
use crate::model::{ImportedModel, create_numbered_labels};
use crate::vit::VitKeys;

/// The authors' code applies a softmax to the first 13 actions, AVA's poses, for any dataset.
pub const SOFTMAX_ACTION_COUNT: usize = 13;

const SLOWFAST_PREFIX: &str = "backbone.";
const VIT_KEYS: VitKeys = VitKeys {
    prefix: "backbone.submodule.",
    patch_embedding: "patch_embed.proj",
    mlp_up: "mlp.fc1",
    mlp_down: "mlp.fc2",
};

pub(crate) const LAYOUT: Layout = Layout {
    anchor_key: "head.fc2.weight",
    is_match: |checkpoint| checkpoint.count_modules("head.hr2o.") > 0,
    translate: |checkpoint| translate_with_config(infer_config(&checkpoint)?, checkpoint),
};

/// Translates the weights of a whole model whose `config` is known.
pub fn translate_weights(checkpoint: Weights, config: &ModelConfig) -> Result<Weights> {
    let is_supported = |kind| matches!(kind, BackboneKind::SlowFast | BackboneKind::Vit);
    if !config.backbones.list_kinds().into_iter().all(is_supported)
        || !matches!(config.head, HeadConfig::Detection(_))
    {
        let message = "the authors' layout has only SlowFast, the ViT and the ACAR head";
        return Err(ConfigError(message.into()).into());
    }
    let checkpoint = Checkpoint::new(checkpoint).select_model(LAYOUT.anchor_key)?;
    Ok(translate_with_config(config.clone(), checkpoint)?.weights)
}

/// The ViT's weights for `config`, from a VideoMAE v2 checkpoint such as the authors fine-tune.
pub fn translate_vit(checkpoint: Weights, config: &ModelConfig) -> Result<Weights> {
    let keys = VitKeys { prefix: "", ..VIT_KEYS };
    Checkpoint::new(checkpoint).select_model("patch_embed.proj.weight")?.into_weights(
        &create_random_weights(config, 0)?,
        BackboneKind::Vit.tensor_prefix(),
        |checkpoint, name, shape| keys.translate_tensor(checkpoint, name, shape),
        is_vit_classifier,
    )
}

/// SlowFast's weights for `config`, from a checkpoint such as the authors fine-tune.
pub fn translate_slowfast(checkpoint: Weights, config: &ModelConfig) -> Result<Weights> {
    Checkpoint::new(checkpoint).select_model("slow_conv1.weight")?.into_weights(
        &create_random_weights(config, 0)?,
        BackboneKind::SlowFast.tensor_prefix(),
        |checkpoint, name, shape| checkpoint.take_tensor(&get_slowfast_key("", name), shape),
        |key| ["fc.", "head.", "classifier."].iter().any(|layer| key.starts_with(layer)),
    )
}

fn translate_with_config(config: ModelConfig, checkpoint: Checkpoint) -> Result<ImportedModel> {
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| match name
    {
        ["backbones", "slowfast", rest @ ..] => {
            checkpoint.take_tensor(&get_slowfast_key(SLOWFAST_PREFIX, rest), shape)
        }
        ["backbones", "vit", rest @ ..] => VIT_KEYS.translate_tensor(checkpoint, rest, shape),
        ["head", rest @ ..] => translate_head_tensor(checkpoint, rest, shape),
        _ => panic_on_unknown_name(name),
    };
    let is_ignored = |key: &str| key.strip_prefix(VIT_KEYS.prefix).is_some_and(is_vit_classifier);
    checkpoint.into_model(config, translate_tensor, is_ignored)
}

fn is_vit_classifier(key: &str) -> bool {
    ["fc_norm.", "norm.", "head."].iter().any(|layer| key.starts_with(layer))
}

fn infer_config(checkpoint: &Checkpoint) -> Result<ModelConfig> {
    let count_outputs =
        |prefix: &str, layer: &str| checkpoint.get_axis_size(&format!("{prefix}{layer}.weight"), 0);
    let count_blocks =
        |stage| checkpoint.count_modules(&format!("{SLOWFAST_PREFIX}slow_res{stage}."));

    let mut backbones = Vec::new();
    if count_blocks(1) > 0 {
        let slowfast = SlowFastConfig {
            slow_width: count_outputs(SLOWFAST_PREFIX, "slow_conv1")?,
            fast_width: count_outputs(SLOWFAST_PREFIX, "fast_conv1")?,
            blocks: [1, 2, 3, 4].map(|stage| count_blocks(stage).max(1)),
            dilated: true,
        };
        backbones.push(Backbone::new(slowfast, Normalization::KINETICS));
    }
    let has_vit = checkpoint.count_modules(&format!("{}blocks.", VIT_KEYS.prefix)) > 0;
    if has_vit {
        backbones.push(Backbone::new(VIT_KEYS.infer_config(checkpoint)?, Normalization::KINETICS));
    }

    let action_count = count_outputs("head.", "fc2")?;
    let mut sampling = Sampling::default();
    let labels = match action_count {
        50 => LabelMap::chaotic_world(),
        60 => {
            sampling.fps = 30.0;
            if !has_vit {
                sampling.scaling = Scaling::ShortSide { size: 256, max_long_side: None };
            }
            LabelMap::ava()
        }
        _ => create_numbered_labels(action_count),
    };
    let head = HeadConfig::Detection(DetectionConfig {
        reduced_channels: count_outputs("head.", "conv_reduce")?,
        hidden_channels: count_outputs("head.", "conv2")?,
        softmax_action_count: SOFTMAX_ACTION_COUNT.min(action_count),
        bank_seconds: 0.0,
    });
    Ok(ModelConfig { sampling, backbones: BackbonesConfig::new(backbones), head, labels })
}

fn get_slowfast_key(prefix: &str, name: &[&str]) -> String {
    match name {
        ["laterals", stage, rest @ ..] => {
            let lateral = format!("{prefix}Tconv{}", to_one_based(stage));
            get_conv_norm_key(&format!("{lateral}.0"), &format!("{lateral}.1"), rest)
        }
        [pathway, rest @ ..] => get_resnet_key(
            &format!("{prefix}{pathway}_"),
            &format!("{prefix}{pathway}_res"),
            "downsample_bn",
            rest,
        ),
        _ => panic_on_unknown_name(name),
    }
}

fn translate_head_tensor(
    checkpoint: &mut Checkpoint,
    name: &[&str],
    shape: &[usize],
) -> Result<LazyTensor> {
    let key = match name {
        ["fusion", "streams", _, "norm", parameter] => format!("BN_vit.{parameter}"),
        ["fusion", "streams", _, "conv", parameter] => format!("conv_auto.{parameter}"),
        ["acar", "context_projection", _] => {
            return checkpoint.take_chunk("head.conv1.weight", shape, 1, 0, 2);
        }
        ["acar", "actor_context_projection", _] => {
            return checkpoint.take_chunk("head.conv1.weight", shape, 1, 1, 2);
        }
        ["acar", "relations", block, layer, parameter] => {
            let layer = match *layer {
                "query" => "conv_q",
                "key" => "conv_k",
                "value" => "conv_v",
                "output" => "conv",
                norm => norm,
            };
            format!("hr2o.{block}.{layer}.{parameter}")
        }
        ["acar", "reduce", _] => "conv_reduce.weight".into(),
        ["acar", "context_conv", _] => "conv2.weight".into(),
        ["acar", "actor_projection", _] => "fc1.weight".into(),
        ["acar", "classifier", _] => "fc2.weight".into(),
        _ => panic_on_unknown_name(name),
    };
    checkpoint.take_tensor(&format!("head.{key}"), shape)
}
