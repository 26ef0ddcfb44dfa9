//! DETR as the `transformers` package stores it.

use burn::prelude::*;
use sfmvit_architectures::resolve_sensitive_precision;
use sfmvit_detr::{Detr, DetrConfig};
use sfmvit_ops::{Precision, Prepared, random};
use sfmvit_weights::Weights;

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::keys::{get_resnet_key, panic_on_unknown_name};

/// Loads `checkpoint` into a DETR of `config`, and prepares it for inference.
pub fn load(
    checkpoint: Weights,
    config: &DetrConfig,
    device: &Device,
    precision: Precision,
) -> Result<Prepared<Detr>> {
    let precision = resolve_sensitive_precision(precision, device);
    config.validate()?;
    let detr = random::with_seed(0, || config.init(&device.clone().without_autodiff()));
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| {
        checkpoint.take_tensor(&get_key(name), shape)
    };
    // A key bias does not affect the attention weights.
    let weights = Checkpoint::new(checkpoint)
        .select_model("class_labels_classifier.weight")?
        .into_weights(&Weights::from_module(&detr), "", translate_tensor, |key| {
            key.ends_with("k_proj.bias")
        })?;
    Ok(weights.load_prepared(detr, precision, |detr| detr)?)
}

fn get_key(name: &[&str]) -> String {
    const RESNET_PREFIX: &str = "model.backbone.conv_encoder.model.";
    match name {
        ["backbone", rest @ ..] => {
            get_resnet_key(RESNET_PREFIX, &format!("{RESNET_PREFIX}layer"), "downsample.1", rest)
        }
        ["input_projection", parameter] => format!("model.input_projection.{parameter}"),
        ["queries"] => "model.query_position_embeddings.weight".into(),
        ["norm", parameter] => format!("model.decoder.layernorm.{parameter}"),
        ["classifier", parameter] => format!("class_labels_classifier.{parameter}"),
        ["box_head", layer, parameter] => format!("bbox_predictor.layers.{layer}.{parameter}"),
        [stack, layer, sublayer @ .., parameter] => {
            let get_attention_key = |field: &str| {
                if field.starts_with("second") { "encoder_attn" } else { "self_attn" }
            };
            let sublayer = match sublayer {
                [norm @ ("attention_norm" | "second_attention_norm")] => {
                    format!("{}_layer_norm", get_attention_key(norm))
                }
                [field, "output"] => format!("{}.out_proj", get_attention_key(field)),
                [field, projection @ ("query" | "key" | "value")] => {
                    format!("{}.{}_proj", get_attention_key(field), &projection[..1])
                }
                ["mlp", "up"] => "fc1".into(),
                ["mlp", "down"] => "fc2".into(),
                ["mlp_norm"] => "final_layer_norm".into(),
                _ => panic_on_unknown_name(name),
            };
            format!("model.{stack}.layers.{layer}.{sublayer}.{parameter}")
        }
        _ => panic_on_unknown_name(name),
    }
}
