//! Convolution of `[batch, time, height, width, channels]`.

use burn::backend::Dispatch;
use burn::prelude::*;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{FloatDType, module};
use sfmvit_kernels::{Activation, ConvGeometry};

use super::activation::activate;
use crate::backend::{ConvSettings, KernelOps, Optional, run_kernel, to_primitive};

/// `activation(x ∗ weight + bias + residual)`. `weight` is `[outputs, time, height, width, inputs]`,
/// or `[outputs, inputs]` for a linear layer.
pub(crate) fn conv<const R: usize>(
    x: Tensor<5>,
    weight: Tensor<R>,
    bias: Option<Tensor<1>>,
    residual: Option<Tensor<5>>,
    settings: ConvSettings,
) -> Tensor<5> {
    let ConvSettings { precision, geometry, activation } = settings;
    // A fused activation's gradient must follow from its output, which holds only for ReLU.
    let has_autodiff = x.is_autodiff()
        || weight.is_autodiff()
        || bias.as_ref().is_some_and(Tensor::is_autodiff)
        || residual.as_ref().is_some_and(Tensor::is_autodiff);
    if has_autodiff && !matches!(activation, Activation::None | Activation::Relu) {
        let settings = ConvSettings { activation: Activation::None, ..settings };
        return activate(conv(x, weight, bias, residual, settings), activation);
    }
    let output = run_kernel([to_primitive(&x), to_primitive(&weight)], |[x, weight]| {
        Dispatch::conv(
            x,
            weight,
            Optional::from_tensor(&bias)?,
            Optional::from_tensor(&residual)?,
            settings,
        )
    });
    if let Some(output) = output {
        return output;
    }

    let (x, geometry) = subsample_strided_axes(x, geometry);
    let (x, weight) = (precision.cast_operand(x), precision.cast_operand(weight));
    let (outputs, inputs) = (weight.dims()[0], weight.dims()[R - 1]);
    let output = if geometry == ConvGeometry::POINTWISE {
        module::linear(x, weight.reshape([outputs, inputs]).transpose(), None)
    } else {
        let [time, height, width] = geometry.kernel_size;
        convolve_dense(x, weight.reshape([outputs, time, height, width, inputs]), geometry)
    };
    let mut output = output.cast(FloatDType::F32);
    for term in bias.map(Tensor::unsqueeze).into_iter().chain(residual) {
        output = output + term;
    }
    activate(output, activation)
}

/// Convolves each channel separately and keeps the shape. `weight` is `[size, size, size, channels]`.
pub(crate) fn depthwise(x: Tensor<5>, weight: Tensor<4>, bias: Tensor<1>) -> Tensor<5> {
    let inputs = [to_primitive(&x), to_primitive(&weight), to_primitive(&bias)];
    let output = run_kernel(inputs, |[x, weight, bias]| Some(Dispatch::depthwise(x, weight, bias)));
    if let Some(output) = output {
        return output;
    }

    let [size, _, _, channels] = weight.dims();
    let weight = weight.permute([3, 0, 1, 2]).unsqueeze_dim(1);
    convolve_grouped(x, weight, Some(bias), ConvGeometry::same_padding([size; 3]), channels)
}

/// Applies the stride of each axis whose kernel size is 1 by indexing. On GPUs, Burn's gradient of a
/// convolution is wrong where the stride exceeds the kernel size.
fn subsample_strided_axes(
    mut x: Tensor<5>,
    mut geometry: ConvGeometry,
) -> (Tensor<5>, ConvGeometry) {
    for axis in 0..3 {
        if geometry.kernel_size[axis] == 1
            && geometry.padding[axis] == 0
            && geometry.stride[axis] > 1
        {
            let stride = std::mem::replace(&mut geometry.stride[axis], 1);
            let indices = Tensor::arange_step(0..x.dims()[1 + axis] as i64, stride, &x.device());
            x = x.select(1 + axis, indices);
        }
    }
    (x, geometry)
}

/// Burn's convolution, as a 2D one where the geometry allows. On GPUs only that has a matmul kernel for
/// the gradient of a strided convolution's input.
fn convolve_dense(x: Tensor<5>, weight: Tensor<5>, geometry: ConvGeometry) -> Tensor<5> {
    let ConvGeometry {
        kernel_size: [1, ..],
        stride: [1, stride @ ..],
        padding: [0, padding @ ..],
        ..
    } = geometry
    else {
        return convolve_grouped(x, weight.permute([0, 4, 1, 2, 3]), None, geometry, 1);
    };
    let ([batch, time, ..], [_, dilation @ ..]) = (x.dims(), geometry.dilation);
    let [x, weight] = [x, weight].map(|tensor| tensor.flatten::<4>(0, 1).permute([0, 3, 1, 2]));
    let y = module::conv2d(x, weight, None, ConvOptions::new(stride, padding, dilation, 1));
    let [_, channels, height, width] = y.dims();
    y.permute([0, 2, 3, 1]).reshape([batch, time, height, width, channels])
}

/// Burn's 3D convolution, which has channels first.
fn convolve_grouped(
    x: Tensor<5>,
    weight: Tensor<5>,
    bias: Option<Tensor<1>>,
    geometry: ConvGeometry,
    groups: usize,
) -> Tensor<5> {
    let options = ConvOptions::new(geometry.stride, geometry.padding, geometry.dilation, groups);
    module::conv3d(x.permute([0, 4, 1, 2, 3]), weight, bias, options).permute([0, 2, 3, 4, 1])
}
