//! The mapping from our tensor names to the keys of `SiglipModel` and `XCLIPModel`.

use sfmvit_clip::TextEncoder;
use sfmvit_weights::{LazyTensor, Weights};

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::keys::{get_qkv_index, panic_on_unknown_name};

/// Translates the tensors of `template`, which has one backbone and optionally a prompt generator.
pub(super) fn translate_vision(checkpoint: Weights, template: &Weights) -> Result<Weights> {
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| match name
    {
        ["backbones", _, "vit", rest @ ..] => checkpoint.take_tensor(&get_vit_key(rest), shape),
        ["backbones", _, "norm", parameter] => {
            checkpoint.take_tensor(&format!("vision_model.post_layernorm.{parameter}"), shape)
        }
        ["backbones", "siglip", rest @ ..] => translate_siglip_pooling(checkpoint, rest, shape),
        ["backbones", "xclip", rest @ ..] => checkpoint.take_tensor(&get_xclip_key(rest), shape),
        ["head", "prompt_generator", rest @ ..] => {
            translate_prompt_generator(checkpoint, rest, shape)
        }
        _ => panic_on_unknown_name(name),
    };
    let is_ignored = |key: &str| {
        has_no_effect(key)
            || ["text_", "prompts_", "logit_"].iter().any(|prefix| key.starts_with(prefix))
    };
    Checkpoint::new(checkpoint).into_weights(template, "", translate_tensor, is_ignored)
}

/// Translates the tensors of `encoder`.
pub(super) fn translate_text_encoder(
    checkpoint: Weights,
    encoder: &TextEncoder,
) -> Result<Weights> {
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| {
        let key = match name {
            ["token_embedding" | "position_embedding", ..] => {
                format!("text_model.embeddings.{}.weight", name[0])
            }
            ["blocks", block, rest @ ..] => get_block_key("text_model", block, rest),
            ["norm", parameter] => format!("text_model.final_layer_norm.{parameter}"),
            ["projection", parameter] if checkpoint.has_key("text_model.head.weight") => {
                format!("text_model.head.{parameter}")
            }
            ["projection", "weight"] => "text_projection.weight".into(),
            ["projection", _] => return Ok(LazyTensor::zeros(shape)),
            _ => panic_on_unknown_name(name),
        };
        checkpoint.take_tensor(&key, shape)
    };
    let is_ignored = |key: &str| has_no_effect(key) || !key.starts_with("text_");
    Checkpoint::new(checkpoint).into_weights(
        &Weights::from_module(encoder),
        "",
        translate_tensor,
        is_ignored,
    )
}

/// A key bias does not affect the attention weights, and position ids are a constant range.
fn has_no_effect(key: &str) -> bool {
    key.ends_with("k_proj.bias") || key.ends_with("position_ids")
}

fn get_projection_key(name: &[&str]) -> String {
    match name {
        ["output", parameter] => format!("out_proj.{parameter}"),
        [projection, parameter] => format!("{}_proj.{parameter}", &projection[..1]),
        _ => panic_on_unknown_name(name),
    }
}

fn get_mlp_key(name: &[&str]) -> String {
    format!("mlp.{}.{}", if name[0] == "up" { "fc1" } else { "fc2" }, name[1])
}

fn get_block_key(model: &str, block: &str, name: &[&str]) -> String {
    let key = match name {
        ["attention_norm", parameter] => format!("layer_norm1.{parameter}"),
        ["attention", rest @ ..] => format!("self_attn.{}", get_projection_key(rest)),
        ["mlp_norm", parameter] => format!("layer_norm2.{parameter}"),
        ["mlp", rest @ ..] => get_mlp_key(rest),
        _ => panic_on_unknown_name(name),
    };
    format!("{model}.encoder.layers.{block}.{key}")
}

fn get_vit_key(name: &[&str]) -> String {
    match name {
        ["patch_embedding", parameter] => {
            format!("vision_model.embeddings.patch_embedding.{parameter}")
        }
        ["class_token"] => "vision_model.embeddings.class_embedding".into(),
        ["position_embedding"] => "vision_model.embeddings.position_embedding.weight".into(),
        ["input_norm", parameter] => format!("vision_model.pre_layernorm.{parameter}"),
        ["blocks", block, rest @ ..] => get_block_key("vision_model", block, rest),
        _ => panic_on_unknown_name(name),
    }
}

fn translate_siglip_pooling(
    checkpoint: &mut Checkpoint,
    name: &[&str],
    shape: &[usize],
) -> Result<LazyTensor> {
    let key = match name {
        ["query"] => "probe".into(),
        ["attention", "output", parameter] => format!("attention.out_proj.{parameter}"),
        ["attention", projection, parameter] => {
            let key = format!("vision_model.head.attention.in_proj_{parameter}");
            return checkpoint.take_chunk(&key, shape, 0, get_qkv_index(projection), 3);
        }
        ["mlp_norm", parameter] => format!("layernorm.{parameter}"),
        ["mlp", rest @ ..] => get_mlp_key(rest),
        _ => panic_on_unknown_name(name),
    };
    checkpoint.take_tensor(&format!("vision_model.head.{key}"), shape)
}

fn get_xclip_key(name: &[&str]) -> String {
    match name {
        ["messages", block, rest @ ..] => {
            let key = match rest {
                ["projection", parameter] => format!("fc.{parameter}"),
                ["norm", parameter] => format!("ln.{parameter}"),
                _ => format!("attn.{}", get_projection_key(&rest[1..])),
            };
            format!("vision_model.encoder.layers.{block}.message_{key}")
        }
        ["projection", _] => "visual_projection.weight".into(),
        ["time_embedding"] => "mit.position_embedding".into(),
        ["integration", block, rest @ ..] => get_block_key("mit", block, rest),
        _ => panic_on_unknown_name(name),
    }
}

fn translate_prompt_generator(
    checkpoint: &mut Checkpoint,
    name: &[&str],
    shape: &[usize],
) -> Result<LazyTensor> {
    let key = match name {
        ["patch_norm", parameter] => format!("prompts_visual_layernorm.{parameter}"),
        ["projection", _] => {
            // This is the only matrix that is stored as `[inputs, outputs]`.
            let (outputs, inputs) = (shape[0], shape[1]);
            let matrix = checkpoint.take_tensor("prompts_visual_projection", &[inputs, outputs])?;
            return Ok(matrix.map(shape, move |values| {
                (0..values.len())
                    .map(|index| values[index % inputs * outputs + index / inputs])
                    .collect()
            }));
        }
        ["norm", parameter] => format!("prompts_generator.layernorm.{parameter}"),
        ["scale"] => "prompts_generator.alpha".into(),
        ["blocks", block, rest @ ..] => {
            let key = match rest {
                ["attention_norm", parameter] => format!("norm1.{parameter}"),
                ["attention", "output", parameter] => format!("cross_attn.proj.{parameter}"),
                ["attention", _, "bias"] => return Ok(LazyTensor::zeros(shape)),
                ["attention", rest @ ..] => format!("cross_attn.{}", get_projection_key(rest)),
                ["mlp_norm", parameter] => format!("norm3.{parameter}"),
                ["mlp", "up", parameter] => format!("mlp.0.{parameter}"),
                ["mlp", "down", parameter] => format!("mlp.3.{parameter}"),
                _ => panic_on_unknown_name(name),
            };
            format!("prompts_generator.decoder.{block}.{key}")
        }
        _ => panic_on_unknown_name(name),
    };
    checkpoint.take_tensor(&key, shape)
}
