//! The extension on Flex with autodiff: each forward kernel, and its backward kernels.

use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex, TensorMetadata};
use burn::tensor::DType;
use sfmvit_kernels::{self as kernels, Activation, Buffer, ConvGeometry, Window, backward};

use super::node::{AutodiffTensor, register_node};
use super::{ContiguousTensor, get_attention_shape, to_f32, wrap_buffer};
use crate::Precision;
use crate::backend::{ConvSettings, KernelOps, Optional};

impl<C: CheckpointStrategy> KernelOps for Autodiff<Flex, C> {
    /// `settings.activation` must be none or ReLU, whose gradients follow from the output.
    fn conv(
        x: AutodiffTensor,
        weight: AutodiffTensor,
        bias: Optional<Self>,
        residual: Optional<Self>,
        settings: ConvSettings,
    ) -> Option<AutodiffTensor> {
        let [(bias, bias_value), (residual, residual_value)] = [bias, residual].map(split_optional);
        let output = <Flex as KernelOps>::conv(
            get_value(&x),
            get_value(&weight),
            bias_value,
            residual_value,
            settings,
        )?;
        let relu_output = (settings.activation == Activation::Relu).then(|| output.clone());
        let backward = move |[x, weight]: [FlexTensor; 2], gradient, is_needed: [bool; 4]| {
            let window = Window::new(x.shape().dims(), settings.geometry);
            let output_count = weight.shape()[0];
            let gradient = backpropagate_relu(relu_output, gradient);
            let [x, weight, values] = [&x, &weight, &gradient].map(ContiguousTensor::new);
            let engine = settings.precision.select_engine();
            let engine = engine.for_layer(weight.len() / output_count, output_count);
            // In parallel, so that neither leaves threads idle at its end.
            let (input_gradient, weight_gradient) = rayon::join(
                || {
                    is_needed[0]
                        .then(|| backward::conv_backward_input(engine, &window, &weight, &values))
                },
                || {
                    is_needed[1].then(|| {
                        backward::conv_backward_weights(engine, &x, &window, &values, output_count)
                    })
                },
            );
            [
                input_gradient.map(wrap_flat),
                weight_gradient.map(wrap_flat),
                is_needed[2].then(|| sum_channels(&values, output_count)),
                is_needed[3].then_some(gradient),
            ]
        };
        Some(register_node::<C, _, _>(
            [&x, &weight, &bias, &residual],
            [&x, &weight],
            output,
            backward,
        ))
    }

    fn depthwise(
        x: AutodiffTensor,
        weight: AutodiffTensor,
        bias: AutodiffTensor,
    ) -> AutodiffTensor {
        let output = Flex::depthwise(get_value(&x), get_value(&weight), get_value(&bias));
        let backward = |[x, weight]: [FlexTensor; 2],
                        gradient: FlexTensor,
                        is_needed: [bool; 3]| {
            let [size, _, _, channel_count] = weight.shape().dims();
            let input_gradient = is_needed[0].then(|| {
                let values = ContiguousTensor::new(&weight);
                let flipped = Vec::from_iter(values.rchunks(channel_count).flatten().copied());
                let no_bias = wrap_flat(vec![0.0; channel_count]);
                Flex::depthwise(gradient.clone(), wrap_buffer(flipped, weight.shape()), no_bias)
            });
            [
                input_gradient,
                is_needed[1].then(|| Flex::depthwise_weight_gradient(x, gradient.clone(), size)),
                is_needed[2]
                    .then(|| sum_channels(&ContiguousTensor::new(&gradient), channel_count)),
            ]
        };
        register_node::<C, _, _>([&x, &weight, &bias], [&x, &weight], output, backward)
    }

    /// Burn has no second derivatives, so the result is a constant.
    fn depthwise_weight_gradient(
        x: AutodiffTensor,
        gradient: AutodiffTensor,
        size: usize,
    ) -> AutodiffTensor {
        AutodiffTensor::new(Flex::depthwise_weight_gradient(
            get_value(&x),
            get_value(&gradient),
            size,
        ))
    }

    fn attention(
        query: AutodiffTensor,
        key: AutodiffTensor,
        value: AutodiffTensor,
        head_count: usize,
        precision: Precision,
    ) -> Option<AutodiffTensor> {
        let inputs = [&query, &key, &value];
        let [q, k, v] = inputs.map(get_value);
        let shape = get_attention_shape(&q, &k, head_count);
        let output = <Flex as KernelOps>::attention(q, k, v, head_count, precision)?;
        Some(register_node::<C, _, _>(inputs, inputs, output, move |saved, gradient, _| {
            let engine = precision.select_engine().for_attention(shape);
            let [q, k, v] = saved.each_ref().map(ContiguousTensor::new);
            let gradient = ContiguousTensor::new(&gradient);
            backward::attention_backward(engine, shape, [&q, &k, &v], &gradient)
                .map(|values| Some(wrap_flat(values)))
        }))
    }

    fn gelu(x: AutodiffTensor) -> Option<AutodiffTensor> {
        let output = <Flex as KernelOps>::gelu(get_value(&x))?;
        Some(register_node::<C, _, _>([&x], [&x], output, |[x], gradient, _| {
            let [x, gradient] = [&x, &gradient].map(ContiguousTensor::new);
            [Some(wrap_flat(backward::gelu_backward(&x, &gradient)))]
        }))
    }

    fn layer_norm(
        x: AutodiffTensor,
        scale: AutodiffTensor,
        shift: AutodiffTensor,
        epsilon: f32,
    ) -> Option<AutodiffTensor> {
        let inputs = [&x, &scale, &shift];
        let [x_value, scale_value, shift_value] = inputs.map(get_value);
        let output = <Flex as KernelOps>::layer_norm(x_value, scale_value, shift_value, epsilon)?;
        Some(register_node::<C, _, _>(
            inputs,
            [&x, &scale],
            output,
            move |[x, scale], gradient, _| {
                let [x, scale, gradient] = [&x, &scale, &gradient].map(ContiguousTensor::new);
                backward::layer_norm_backward(&x, &scale, epsilon, &gradient)
                    .map(|values| Some(wrap_flat(values)))
            },
        ))
    }

    fn channel_affine(
        x: AutodiffTensor,
        scale: AutodiffTensor,
        shift: AutodiffTensor,
        residual: Optional<Self>,
        relu: bool,
    ) -> Option<AutodiffTensor> {
        let (residual, residual_value) = split_optional(residual);
        let [x_value, scale_value, shift_value] = [&x, &scale, &shift].map(get_value);
        let output = Flex::channel_affine(x_value, scale_value, shift_value, residual_value, relu)?;
        let relu_output = relu.then(|| output.clone());
        let backward = move |[x, scale]: [FlexTensor; 2], gradient, is_needed: [bool; 4]| {
            let gradient = backpropagate_relu(relu_output, gradient);
            let [x, scale, values] = [&x, &scale, &gradient].map(ContiguousTensor::new);
            let [shift_gradient, scale_gradient] =
                kernels::compute_channel_sums(&values, &x, scale.len())
                    .map(|sums| wrap_flat(to_f32(sums)));
            let input_gradient = is_needed[0].then(|| {
                let no_shift = vec![0.0; scale.len()];
                wrap_flat(kernels::channel_affine(&values, &scale, &no_shift, None, false))
            });
            let residual_gradient = is_needed[3].then_some(gradient);
            [input_gradient, Some(scale_gradient), Some(shift_gradient), residual_gradient]
        };
        Some(register_node::<C, _, _>(
            [&x, &scale, &shift, &residual],
            [&x, &scale],
            output,
            backward,
        ))
    }

    fn channel_moments(x: AutodiffTensor) -> Option<AutodiffTensor> {
        let output = Flex::channel_moments(get_value(&x))?;
        let moments = ContiguousTensor::new(&output);
        Some(register_node::<C, _, _>([&x], [&x], output, move |[x], gradient, _| {
            let [x, gradient] = [&x, &gradient].map(ContiguousTensor::new);
            let channel_count = moments.len() / 2;
            let count = (x.len() / channel_count) as f32;
            let (mean_gradient, variance_gradient) = gradient.split_at(channel_count);
            // The input's gradient is affine in the input, for each channel.
            let (mut scale, mut shift) = (Vec::new(), Vec::new());
            for channel in 0..channel_count {
                scale.push(2.0 * variance_gradient[channel] / count);
                shift.push(mean_gradient[channel] / count - scale[channel] * moments[channel]);
            }
            [Some(wrap_flat(kernels::channel_affine(&x, &scale, &shift, None, false)))]
        }))
    }

    fn scale_rows(weight: AutodiffTensor, scale: AutodiffTensor) -> Option<AutodiffTensor> {
        let inputs = [&weight, &scale];
        let output = Flex::scale_rows(get_value(&weight), get_value(&scale))?;
        Some(register_node::<C, _, _>(
            inputs,
            inputs,
            output,
            |[weight, scale], gradient, is_needed| {
                let [weight, scale, gradient] =
                    [&weight, &scale, &gradient].map(ContiguousTensor::new);
                [
                    is_needed[0].then(|| wrap_flat(kernels::scale_rows(&gradient, &scale))),
                    is_needed[1]
                        .then(|| wrap_flat(kernels::dot_rows(&gradient, &weight, scale.len()))),
                ]
            },
        ))
    }

    fn max_pool(x: AutodiffTensor, geometry: ConvGeometry) -> Option<AutodiffTensor> {
        let output = Flex::max_pool(get_value(&x), geometry)?;
        let maxima = ContiguousTensor::new(&output);
        Some(register_node::<C, _, _>([&x], [&x], output, move |[x], gradient, _| {
            let window = Window::new(x.shape().dims(), geometry);
            let [x, gradient] = [&x, &gradient].map(ContiguousTensor::new);
            [Some(wrap_flat(backward::max_pool_backward(&x, &window, &maxima, &gradient)))]
        }))
    }

    fn mean_over_time(x: AutodiffTensor) -> Option<AutodiffTensor> {
        let [batch, time, height, width, channels] = x.shape().dims();
        let output = Flex::mean_over_time(get_value(&x))?;
        Some(register_node::<C, _, _>([&x], [], output, move |[], gradient, _| {
            let frame_len = height * width * channels;
            let mut input_gradient = Vec::with_capacity(batch * time * frame_len);
            for clip in ContiguousTensor::new(&gradient).chunks(frame_len) {
                let frame = Vec::from_iter(clip.iter().map(|value| value / time as f32));
                for _ in 0..time {
                    input_gradient.extend_from_slice(&frame);
                }
            }
            [Some(wrap_flat(input_gradient))]
        }))
    }
}

fn get_value(tensor: &AutodiffTensor) -> FlexTensor {
    tensor.primitive().clone()
}

/// An optional input's node and value. An absent input has the node of a constant.
fn split_optional<C: CheckpointStrategy>(
    input: Optional<Autodiff<Flex, C>>,
) -> (AutodiffTensor, Optional<Flex>) {
    match input {
        Optional::Present(tensor) => (tensor.clone(), Optional::Present(tensor.into_primitive())),
        Optional::Absent => {
            (AutodiffTensor::new(FlexTensor::zeros([1].into(), DType::F32)), Optional::Absent)
        }
    }
}

fn wrap_flat(values: impl Into<Buffer>) -> FlexTensor {
    let buffer = values.into();
    let len = buffer.len();
    wrap_buffer(buffer, [len])
}

/// The gradient before a ReLU that gave `relu_output`, or `gradient` itself if there was none.
fn backpropagate_relu(relu_output: Option<FlexTensor>, gradient: FlexTensor) -> FlexTensor {
    let Some(output) = relu_output else { return gradient };
    let [output, gradient] = [&output, &gradient].map(ContiguousTensor::new);
    wrap_flat(backward::relu_backward(&output, &gradient))
}

/// A bias's gradient.
fn sum_channels(gradient: &[f32], channel_count: usize) -> FlexTensor {
    let [sums, _] = kernels::compute_channel_sums(gradient, gradient, channel_count);
    wrap_flat(to_f32(sums))
}
