//! The extension on GPUs, through CubeCL.

#[cfg(feature = "autodiff")]
mod autodiff;
mod depthwise;

use burn::backend::ops::FloatTensorOps;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;

use super::KernelOps;

impl KernelOps for CubeBackend {
    fn depthwise(x: CubeTensor, weight: CubeTensor, bias: CubeTensor) -> CubeTensor {
        depthwise::convolve(x, weight, bias)
    }

    fn depthwise_weight_gradient(x: CubeTensor, gradient: CubeTensor, size: usize) -> CubeTensor {
        let shape = [size, size, size, x.meta.shape()[4]];
        let partial_sums = depthwise::compute_partial_weight_gradients(x, gradient, size);
        Self::float_reshape(Self::float_sum_dim(partial_sums, 0), shape.into())
    }
}
