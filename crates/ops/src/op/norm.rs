//! Normalisation and per-channel statistics, on the last axis.

use burn::backend::Dispatch;
use burn::prelude::*;
use burn::tensor::{activation, module};

use crate::backend::{KernelOps, Optional, run_kernel, to_primitive};

/// Normalises the last axis to mean 0 and variance 1, then scales and shifts it.
pub fn layer_norm<const D: usize>(
    x: Tensor<D>,
    scale: Tensor<1>,
    shift: Tensor<1>,
    epsilon: f32,
) -> Tensor<D> {
    let inputs = [to_primitive(&x), to_primitive(&scale), to_primitive(&shift)];
    run_kernel(inputs, |[x, scale, shift]| {
        <Dispatch as KernelOps>::layer_norm(x, scale, shift, epsilon)
    })
    .unwrap_or_else(|| module::layer_norm(x, scale, Some(shift), epsilon.into()))
}

/// `x × scale + shift + residual`, with a scale and shift for each channel, then ReLU if `relu`.
pub fn channel_affine<const D: usize>(
    x: Tensor<D>,
    scale: Tensor<1>,
    shift: Tensor<1>,
    residual: Option<Tensor<D>>,
    relu: bool,
) -> Tensor<D> {
    let inputs = [to_primitive(&x), to_primitive(&scale), to_primitive(&shift)];
    let output = run_kernel(inputs, |[x, scale, shift]| {
        Dispatch::channel_affine(x, scale, shift, Optional::from_tensor(&residual)?, relu)
    });
    if let Some(output) = output {
        return output;
    }

    let mut output = x * scale.unsqueeze() + shift.unsqueeze();
    if let Some(residual) = residual {
        output = output + residual;
    }
    if relu { activation::relu(output) } else { output }
}

/// Multiplies `weight[i]` by `scale[i]`. Burn's multiplication uses one thread and unpooled memory.
pub(crate) fn scale_rows<const D: usize>(weight: Tensor<D>, scale: Tensor<1>) -> Tensor<D> {
    let inputs = [to_primitive(&weight), to_primitive(&scale)];
    if let Some(output) = run_kernel(inputs, |[weight, scale]| Dispatch::scale_rows(weight, scale))
    {
        return output;
    }

    let shape = weight.dims();
    (weight.flatten::<2>(1, D - 1) * scale.unsqueeze_dim(1)).reshape(shape)
}

/// Each channel's mean and biased variance over all the other axes.
pub fn channel_moments<const D: usize>(x: Tensor<D>) -> (Tensor<1>, Tensor<1>) {
    let channels = x.dims()[D - 1];
    if let Some(moments) = run_kernel([to_primitive(&x)], |[x]| Dispatch::channel_moments(x)) {
        return (moments.clone().narrow(0, 0, channels), moments.narrow(0, channels, channels));
    }

    let row_count = x.shape().num_elements() / channels;
    let (variance, mean) = x.reshape([row_count, channels]).var_mean_bias(0);
    (mean.reshape([channels]), variance.reshape([channels]))
}

/// The sum of the squares of all values.
pub fn sum_of_squares(x: Tensor<1>) -> Tensor<1> {
    run_kernel([to_primitive(&x)], |[x]| Dispatch::sum_of_squares(x))
        .unwrap_or_else(|| x.square().sum())
}
