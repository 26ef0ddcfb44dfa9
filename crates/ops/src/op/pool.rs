//! Pooling.

use burn::backend::Dispatch;
use burn::prelude::*;
use burn::tensor::module;
use burn::tensor::ops::MaxPoolOptions;
use sfmvit_kernels::ConvGeometry;

use crate::backend::{KernelOps, run_kernel, to_primitive};

/// Max pooling of `[.., height, width, channels]` with a square window.
pub fn max_pool<const D: usize>(
    x: Tensor<D>,
    size: usize,
    stride: usize,
    padding: usize,
) -> Tensor<D> {
    let mut shape = x.dims();
    let (height, width, channels) = (shape[D - 3], shape[D - 2], shape[D - 1]);
    let image_count = shape[..D - 3].iter().product();
    let geometry = ConvGeometry::unpadded([1, size, size]).with_stride([1, stride, stride]);
    let geometry = ConvGeometry { padding: [0, padding, padding], ..geometry };
    shape[D - 3..D - 1].copy_from_slice(&geometry.output_size([1, height, width])[1..]);
    let images = x.reshape([image_count, 1, height, width, channels]);
    let output = run_kernel::<5, _>([to_primitive(&images)], |[x]| Dispatch::max_pool(x, geometry));
    if let Some(output) = output {
        return output.reshape(shape);
    }

    let options = MaxPoolOptions {
        stride: [stride; 2],
        padding: [(padding, padding); 2],
        ..MaxPoolOptions::new([size; 2])
    };
    let planes = images.flatten::<4>(0, 1).permute([0, 3, 1, 2]);
    module::max_pool2d(planes, options).permute([0, 2, 3, 1]).reshape(shape)
}

/// Averages `[batch, time, height, width, channels]` over time.
pub fn mean_over_time(x: Tensor<5>) -> Tensor<4> {
    let [batch, _, height, width, channels] = x.dims();
    run_kernel([to_primitive(&x)], |[x]| Dispatch::mean_over_time(x))
        .unwrap_or_else(|| x.mean_dim(1).reshape([batch, height, width, channels]))
}
