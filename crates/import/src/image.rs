//! Image models, inflated in time so that a clip of identical frames gives the image model's features.

use burn::prelude::*;
use sfmvit_architectures::{BackboneKind, ModelConfig, NetworkConfig, create_random_weights};
use sfmvit_ops::ConfigError;
use sfmvit_vit::{VitConfig, resample_positions};
use sfmvit_weights::{LazyTensor, Weights};

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::keys::{get_resnet_key, panic_on_unknown_name, to_one_based};

/// The slow pathway's weights for `config`, from a ResNet with torchvision's keys.
///
/// Each 2D kernel becomes the temporal centre of a 3D kernel. The weights of the lateral channels
/// from the fast pathway are zero.
pub fn inflate_resnet(checkpoint: Weights, config: &ModelConfig) -> Result<Weights> {
    let slow_width = match config.backbones.get_network(BackboneKind::SlowFast) {
        Some(NetworkConfig::SlowFast(network)) => network.slow_width,
        _ => 0,
    };
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| {
        let key = get_resnet_key("", "layer", "downsample.1", name);
        let &[outputs, time, height, width, inputs] = shape else {
            return checkpoint.take_tensor(&key, shape);
        };
        let image_inputs = match name {
            ["stages", "0", "0", "reduce" | "shortcut", _] => slow_width,
            ["stages", stage, "0", "reduce" | "shortcut", _] => slow_width << to_one_based(stage),
            _ => inputs,
        };
        let kernel_area = height * width;
        let tensor = checkpoint.take_tensor(&key, &[outputs, 1, height, width, image_inputs])?;
        Ok(tensor.map(shape, move |values| {
            let mut inflated = vec![0.0; outputs * time * kernel_area * inputs];
            for (index, channels) in values.chunks(image_inputs).enumerate() {
                let (output, position) = (index / kernel_area, index % kernel_area);
                let row = (output * time + time / 2) * kernel_area + position;
                inflated[row * inputs..][..image_inputs].copy_from_slice(channels);
            }
            inflated
        }))
    };
    Checkpoint::new(checkpoint).into_weights(
        &create_random_weights(config, 0)?,
        &format!("{}slow.", BackboneKind::SlowFast.tensor_prefix()),
        translate_tensor,
        |key| key.starts_with("fc."),
    )
}

/// The ViT's weights for `config`, from DINOv2 in the layout of `transformers`.
///
/// Layer scales are folded into the preceding layers, and the position embedding is resampled to the
/// ViT's grid.
pub fn inflate_dinov2(checkpoint: Weights, config: &ModelConfig) -> Result<Weights> {
    let Some(&NetworkConfig::Vit(VitConfig { learned_grid: Some(grid_size), .. })) =
        config.backbones.get_network(BackboneKind::Vit)
    else {
        return Err(
            ConfigError("DINOv2's weights require a ViT with vit.learned_grid".into()).into()
        );
    };
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| match name
    {
        ["patch_embedding", "weight"] => inflate_patch_embedding(checkpoint, shape),
        ["patch_embedding", "bias"] => {
            checkpoint.take_tensor("embeddings.patch_embeddings.projection.bias", shape)
        }
        ["norm", parameter] => checkpoint.take_tensor(&format!("layernorm.{parameter}"), shape),
        ["position_embedding", "positions"] => translate_positions(checkpoint, grid_size, shape[1]),
        ["position_embedding", _] => translate_class_token(checkpoint, shape),
        ["blocks", block, layer @ .., parameter] => {
            translate_block_tensor(checkpoint, block, layer, parameter, shape)
        }
        _ => panic_on_unknown_name(name),
    };
    Checkpoint::new(checkpoint).into_weights(
        &create_random_weights(config, 0)?,
        BackboneKind::Vit.tensor_prefix(),
        translate_tensor,
        // A key bias does not affect the attention weights.
        |key| key.ends_with("key.bias") || key == "embeddings.mask_token",
    )
}

fn translate_block_tensor(
    checkpoint: &mut Checkpoint,
    block: &str,
    layer: &[&str],
    parameter: &str,
    shape: &[usize],
) -> Result<LazyTensor> {
    let (layer, layer_scale) = match layer {
        ["attention_norm"] => ("norm1".into(), None),
        ["attention", "output"] => ("attention.output.dense".into(), Some("layer_scale1")),
        ["attention", projection] => (format!("attention.attention.{projection}"), None),
        ["mlp_norm"] => ("norm2".into(), None),
        ["mlp", "up"] => ("mlp.fc1".into(), None),
        _ => ("mlp.fc2".into(), Some("layer_scale2")),
    };
    let prefix = format!("encoder.layer.{block}");
    let tensor = checkpoint.take_tensor(&format!("{prefix}.{layer}.{parameter}"), shape)?;
    let Some(layer_scale) = layer_scale else { return Ok(tensor) };
    let scales = checkpoint.take_tensor(&format!("{prefix}.{layer_scale}.lambda1"), &shape[..1])?;
    let row_length = tensor.count_values() / shape[0];
    Ok(LazyTensor::new(shape, move || {
        let mut values = tensor.read()?;
        for (row, scale) in values.chunks_mut(row_length).zip(scales.read()?) {
            row.iter_mut().for_each(|value| *value *= scale);
        }
        Ok(values)
    }))
}

/// Repeats the 2D kernel for each frame of a tubelet, and divides it by their number.
fn inflate_patch_embedding(checkpoint: &mut Checkpoint, shape: &[usize]) -> Result<LazyTensor> {
    let (tubelet_size, filter_length) = (shape[1], shape[2..].iter().product());
    let tensor = checkpoint.take_tensor(
        "embeddings.patch_embeddings.projection.weight",
        &[&[shape[0], 1], &shape[2..]].concat(),
    )?;
    Ok(tensor.map(shape, move |values| {
        values
            .chunks(filter_length)
            .flat_map(|filter| filter.repeat(tubelet_size))
            .map(|value| value / tubelet_size as f32)
            .collect()
    }))
}

/// The position embedding: one row for the class token, then those of a square grid.
fn take_position_embedding(checkpoint: &mut Checkpoint, width: usize) -> Result<LazyTensor> {
    const KEY: &str = "embeddings.position_embeddings";
    let size = checkpoint.get_axis_size(KEY, 1)?.saturating_sub(1).isqrt().max(1);
    checkpoint.take_tensor(KEY, &[1 + size * size, width])
}

/// The sum of the class token and its position embedding.
fn translate_class_token(checkpoint: &mut Checkpoint, shape: &[usize]) -> Result<LazyTensor> {
    let token = checkpoint.take_tensor("embeddings.cls_token", shape)?;
    let positions = take_position_embedding(checkpoint, shape[0])?;
    Ok(LazyTensor::new(shape, move || {
        Ok(token.read()?.iter().zip(positions.read()?).map(|(a, b)| a + b).collect())
    }))
}

fn translate_positions(
    checkpoint: &mut Checkpoint,
    grid_size: [usize; 2],
    width: usize,
) -> Result<LazyTensor> {
    let positions = take_position_embedding(checkpoint, width)?;
    let size = (positions.shape()[0] - 1).isqrt();
    Ok(positions.map(&[grid_size[0] * grid_size[1], width], move |values| {
        let grid = TensorData::new(values[width..].to_vec(), [1, size, size, width]);
        resample_positions(grid, grid_size)
            .try_into_vec_as()
            .expect("a float tensor converts to f32")
    }))
}
