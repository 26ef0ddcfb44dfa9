//! The extension on Flex, Burn's CPU backend: each method calls `sfmvit-kernels` on the tensors' own
//! memory.

#[cfg(feature = "autodiff")]
mod autodiff;
mod buffer;
#[cfg(feature = "autodiff")]
mod node;
mod tensor;

use burn::backend::flex::FlexTensor;
use burn::backend::{Flex, TensorMetadata};
use burn::prelude::*;
use sfmvit_kernels::{
    self as kernels, Activation, AttentionShape, ConvGeometry, PackedWeights, Window, backward,
};

use super::{ConvSettings, KernelOps, Optional};
use crate::Precision;
pub(crate) use buffer::create_tensor;
use buffer::wrap_buffer;
pub(crate) use tensor::ContiguousTensor;

impl KernelOps for Flex {
    fn conv(
        x: FlexTensor,
        weight: FlexTensor,
        bias: Optional<Self>,
        residual: Optional<Self>,
        ConvSettings { precision, geometry, activation }: ConvSettings,
    ) -> Option<FlexTensor> {
        let output_count = weight.shape()[0];
        let [bias, residual] = [bias, residual].map(to_optional_contiguous);
        let packed =
            pack_weights(precision, &ContiguousTensor::new(&weight), output_count, bias.as_deref());
        let window = Window::new(x.shape().dims(), geometry);
        let input = ContiguousTensor::new(&x);
        let output = kernels::convolve(&input, &window, &packed, residual.as_deref(), activation);
        Some(wrap_buffer(output, window.output_shape(output_count)))
    }

    fn depthwise(x: FlexTensor, weight: FlexTensor, bias: FlexTensor) -> FlexTensor {
        let window = get_depthwise_window(&x, weight.shape()[0]);
        let [input, weight, bias] = [&x, &weight, &bias].map(ContiguousTensor::new);
        wrap_buffer(kernels::depthwise_conv(&input, &window, &weight, &bias), x.shape())
    }

    fn depthwise_weight_gradient(x: FlexTensor, gradient: FlexTensor, size: usize) -> FlexTensor {
        let window = get_depthwise_window(&x, size);
        let [input, gradient] = [&x, &gradient].map(ContiguousTensor::new);
        let output = kernels::depthwise_conv_backward_weights(&input, &window, &gradient);
        wrap_buffer(output, [size, size, size, x.shape()[4]])
    }

    fn attention(
        query: FlexTensor,
        key: FlexTensor,
        value: FlexTensor,
        head_count: usize,
        precision: Precision,
    ) -> Option<FlexTensor> {
        let shape = get_attention_shape(&query, &key, head_count);
        let engine = precision.select_engine().for_attention(shape);
        let [q, k, v] = [&query, &key, &value].map(ContiguousTensor::new);
        Some(wrap_buffer(kernels::attention(engine, shape, &q, &k, &v), query.shape()))
    }

    fn gelu(x: FlexTensor) -> Option<FlexTensor> {
        Some(wrap_buffer(backward::gelu(&ContiguousTensor::new(&x)), x.shape()))
    }

    fn layer_norm(
        x: FlexTensor,
        scale: FlexTensor,
        shift: FlexTensor,
        epsilon: f32,
    ) -> Option<FlexTensor> {
        let [input, scale, shift] = [&x, &scale, &shift].map(ContiguousTensor::new);
        Some(wrap_buffer(kernels::layer_norm(&input, &scale, &shift, epsilon), x.shape()))
    }

    fn channel_affine(
        x: FlexTensor,
        scale: FlexTensor,
        shift: FlexTensor,
        residual: Optional<Self>,
        relu: bool,
    ) -> Option<FlexTensor> {
        let [input, scale, shift] = [&x, &scale, &shift].map(ContiguousTensor::new);
        let residual = to_optional_contiguous(residual);
        let output = kernels::channel_affine(&input, &scale, &shift, residual.as_deref(), relu);
        Some(wrap_buffer(output, x.shape()))
    }

    fn channel_moments(x: FlexTensor) -> Option<FlexTensor> {
        let (input, channel_count) = (ContiguousTensor::new(&x), x.shape()[x.rank() - 1]);
        let count = (input.len() / channel_count) as f64;
        let [sums, squares] = kernels::compute_channel_sums(&input, &input, channel_count);
        let mut moments = vec![0.0; 2 * channel_count];
        for channel in 0..channel_count {
            let mean = sums[channel] / count;
            moments[channel] = mean as f32;
            moments[channel_count + channel] =
                (squares[channel] / count - mean * mean).max(0.0) as f32;
        }
        Some(wrap_buffer(moments, [2 * channel_count]))
    }

    fn scale_rows(weight: FlexTensor, scale: FlexTensor) -> Option<FlexTensor> {
        let [rows, scale] = [&weight, &scale].map(ContiguousTensor::new);
        Some(wrap_buffer(kernels::scale_rows(&rows, &scale), weight.shape()))
    }

    fn max_pool(x: FlexTensor, geometry: ConvGeometry) -> Option<FlexTensor> {
        let window = Window::new(x.shape().dims(), geometry);
        let output = kernels::max_pool(&ContiguousTensor::new(&x), &window);
        Some(wrap_buffer(output, window.output_shape(x.shape()[4])))
    }

    fn mean_over_time(x: FlexTensor) -> Option<FlexTensor> {
        let [batch, time, height, width, channels] = x.shape().dims();
        let output =
            kernels::mean_rows(&ContiguousTensor::new(&x), time, height * width * channels);
        Some(wrap_buffer(output, [batch, height, width, channels]))
    }

    fn sum_of_squares(x: FlexTensor) -> Option<FlexTensor> {
        let input = ContiguousTensor::new(&x);
        let [_, squares] = kernels::compute_channel_sums(&input, &input, 1);
        Some(wrap_buffer(to_f32(squares), [1]))
    }
}

/// Packs `weight`, `[output_count, inputs]`, for the matmul kernel that suits its size.
pub(crate) fn pack_weights(
    precision: Precision,
    weight: &[f32],
    output_count: usize,
    bias: Option<&[f32]>,
) -> PackedWeights {
    let engine = precision.select_engine().for_layer(weight.len() / output_count, output_count);
    PackedWeights::new(engine, weight, output_count, bias)
}

/// A convolution with packed weights, which exist only on Flex. It has no gradient.
pub(crate) fn convolve_packed(
    x: Tensor<5>,
    weights: &PackedWeights,
    geometry: ConvGeometry,
    residual: Option<Tensor<5>>,
    activation: Activation,
) -> Tensor<5> {
    let window = Window::new(x.dims(), geometry);
    let (input, residual) =
        (ContiguousTensor::from_tensor(x), residual.map(ContiguousTensor::from_tensor));
    let output = kernels::convolve(&input, &window, weights, residual.as_deref(), activation);
    create_tensor(output, window.output_shape(weights.output_channels()))
}

fn to_optional_contiguous(tensor: Optional<Flex>) -> Option<ContiguousTensor> {
    tensor.into_option().as_ref().map(ContiguousTensor::new)
}

fn to_f32(values: Vec<f64>) -> Vec<f32> {
    values.into_iter().map(|value| value as f32).collect()
}

fn get_depthwise_window(x: &FlexTensor, size: usize) -> Window {
    Window::new(x.shape().dims(), ConvGeometry::same_padding([size; 3]))
}

fn get_attention_shape(query: &FlexTensor, key: &FlexTensor, heads: usize) -> AttentionShape {
    let [batch, queries, width] = query.shape().dims();
    AttentionShape {
        batch_size: batch,
        query_count: queries,
        key_count: key.shape()[1],
        head_count: heads,
        head_size: width / heads,
    }
}
