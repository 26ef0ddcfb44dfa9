//! The backend extension: the operations for which a backend may have a kernel of our own.

#[cfg(feature = "gpu")]
mod cube;
pub(crate) mod flex;

use burn::backend::tensor::FloatTensor;
use burn::backend::{
    Backend, Dispatch, DispatchTensor, ExtensionType, TensorMetadata, backend_extension,
};
use burn::prelude::*;
use burn::tensor::DType;
use sfmvit_kernels::{Activation, ConvGeometry};

use crate::Precision;
use crate::device::{has_cpu_kernels, has_gpu_kernels};

/// An optional input. Burn's dispatch routes an enum of tensors, but not an `Option`.
#[derive(ExtensionType)]
pub(crate) enum Optional<B: Backend> {
    Present(FloatTensor<B>),
    Absent,
}

impl<B: Backend> Optional<B> {
    fn into_option(self) -> Option<FloatTensor<B>> {
        match self {
            Self::Present(tensor) => Some(tensor),
            Self::Absent => None,
        }
    }
}

impl Optional<Dispatch> {
    /// `None` if the kernels do not support `tensor`.
    pub fn from_tensor<const D: usize>(tensor: &Option<Tensor<D>>) -> Option<Self> {
        match tensor.as_ref().map(to_primitive) {
            Some(tensor) => is_supported(&tensor).then_some(Self::Present(tensor)),
            None => Some(Self::Absent),
        }
    }
}

/// The non-tensor arguments of a convolution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ConvSettings {
    pub precision: Precision,
    pub geometry: ConvGeometry,
    pub activation: Activation,
}

/// Each method is the kernel of the function with its name in `op`. The default, `None`, selects
/// that function's reference implementation, so a backend implements only what it does faster.
#[backend_extension(
    Flex,
    Cube: cfg(feature = "gpu"),
    Autodiff: cfg(feature = "autodiff"),
    Fusion: cfg(feature = "fusion")
)]
#[cfg_attr(
    not(feature = "autodiff"),
    expect(dead_code, reason = "only autodiff calls `depthwise_weight_gradient`")
)]
pub(crate) trait KernelOps: Backend {
    #[fusion(default)]
    fn conv(
        _x: FloatTensor<Self>,
        _weight: FloatTensor<Self>,
        #[extension_type] _bias: Optional<Self>,
        #[extension_type] _residual: Optional<Self>,
        _settings: ConvSettings,
    ) -> Option<FloatTensor<Self>> {
        None
    }

    /// Every backend has this one, since Burn's fusion cannot defer an optional result.
    #[fusion(dtype = x, shape = x)]
    fn depthwise(
        x: FloatTensor<Self>,
        weight: FloatTensor<Self>,
        bias: FloatTensor<Self>,
    ) -> FloatTensor<Self>;

    /// The gradient of [`depthwise`](Self::depthwise) for a weight of `[size, size, size, channels]`.
    #[fusion(dtype = x, shape = [*size, *size, *size, x[4]].into())]
    fn depthwise_weight_gradient(
        x: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        size: usize,
    ) -> FloatTensor<Self>;

    #[fusion(default)]
    fn attention(
        _query: FloatTensor<Self>,
        _key: FloatTensor<Self>,
        _value: FloatTensor<Self>,
        _head_count: usize,
        _precision: Precision,
    ) -> Option<FloatTensor<Self>> {
        None
    }

    #[fusion(default)]
    fn gelu(_x: FloatTensor<Self>) -> Option<FloatTensor<Self>> {
        None
    }

    #[fusion(default)]
    fn layer_norm(
        _x: FloatTensor<Self>,
        _scale: FloatTensor<Self>,
        _shift: FloatTensor<Self>,
        _epsilon: f32,
    ) -> Option<FloatTensor<Self>> {
        None
    }

    #[fusion(default)]
    fn channel_affine(
        _x: FloatTensor<Self>,
        _scale: FloatTensor<Self>,
        _shift: FloatTensor<Self>,
        #[extension_type] _residual: Optional<Self>,
        _relu: bool,
    ) -> Option<FloatTensor<Self>> {
        None
    }

    /// Returns `[2 × channels]`: the means, then the variances.
    #[fusion(default)]
    fn channel_moments(_x: FloatTensor<Self>) -> Option<FloatTensor<Self>> {
        None
    }

    #[fusion(default)]
    fn scale_rows(
        _weight: FloatTensor<Self>,
        _scale: FloatTensor<Self>,
    ) -> Option<FloatTensor<Self>> {
        None
    }

    /// Pools `[images, 1, height, width, channels]`.
    #[fusion(default)]
    fn max_pool(_x: FloatTensor<Self>, _geometry: ConvGeometry) -> Option<FloatTensor<Self>> {
        None
    }

    #[fusion(default)]
    fn mean_over_time(_x: FloatTensor<Self>) -> Option<FloatTensor<Self>> {
        None
    }

    #[fusion(default)]
    fn sum_of_squares(_x: FloatTensor<Self>) -> Option<FloatTensor<Self>> {
        None
    }
}

pub(crate) fn to_primitive<const D: usize>(tensor: &Tensor<D>) -> DispatchTensor {
    tensor.clone().into_dispatch()
}

/// Whether `input` is f32 and its backend implements [`KernelOps`]. Burn's dispatch would panic on any
/// other backend.
fn is_supported(input: &DispatchTensor) -> bool {
    let device = Device::new(input.device());
    input.dtype() == DType::F32
        && (cfg!(feature = "autodiff") || !device.is_autodiff())
        && (has_cpu_kernels(&device) || has_gpu_kernels(&device))
}

/// Calls a method of [`KernelOps`] on `inputs` if all are supported.
pub(crate) fn run_kernel<const D: usize, const N: usize>(
    inputs: [DispatchTensor; N],
    call: impl FnOnce([DispatchTensor; N]) -> Option<DispatchTensor>,
) -> Option<Tensor<D>> {
    if !inputs.iter().all(is_supported) {
        return None;
    }
    call(inputs).map(Tensor::from_dispatch)
}
