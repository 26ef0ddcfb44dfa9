//! Convolution and linear layers as an implicit GEMM: each task gathers its own im2col rows.

use crate::buffer::Buffer;
use crate::im2col::Im2col;
use crate::math::Activation;
use crate::matmul::matmul;
use crate::weights::PackedWeights;
use crate::width_folding::WidthFolding;
use crate::window::Window;

/// Computes `activation(conv(input, weights) + bias + residual)`, channels-last.
pub fn convolve(
    input: &[f32],
    window: &Window,
    weights: &PackedWeights,
    residual: Option<&[f32]>,
    activation: Activation,
) -> Buffer {
    let output_len = window.position_count() * weights.output_channels;
    assert_eq!(input.len(), window.input_len(), "input length");
    assert_eq!(window.patch_len(), weights.patch_len, "patch length of window and weights");
    assert_eq!(residual.map_or(output_len, <[f32]>::len), output_len, "residual length");
    if output_len == 0 {
        return Vec::new().into();
    }
    if let Some(unpacked) = &weights.unpacked
        && let Some(folding) =
            WidthFolding::select(window, weights.output_channels, residual.is_none())
    {
        let (output_channels, folded_weights) =
            (weights.output_channels, folding.fold_weights(unpacked, weights.output_channels));
        let bias = weights.bias[..output_channels].repeat(folding.factor);
        let weights = PackedWeights::new(weights.engine, &folded_weights, bias.len(), Some(&bias));
        let patches = Im2col::new(weights.engine, input, &folding.window);
        return folding
            .trim_output(matmul(&patches, &weights, residual, activation), output_channels);
    }
    matmul(&Im2col::new(weights.engine, input, window), weights, residual, activation)
}
