//! Activation functions.

use burn::backend::Dispatch;
use burn::prelude::*;
use burn::tensor::activation;
use sfmvit_kernels::Activation;

use crate::backend::{KernelOps, run_kernel, to_primitive};

/// Applies `activation` as a separate operation.
pub(crate) fn activate<const D: usize>(x: Tensor<D>, activation: Activation) -> Tensor<D> {
    match activation {
        Activation::Relu => activation::relu(x),
        Activation::Gelu => gelu(x),
        _ if let Some([linear, cubic]) = activation.sigmoid_coefficients() => {
            x.clone() * activation::sigmoid((x.clone().square() * cubic + linear) * x)
        }
        _ => x,
    }
}

/// `x Φ(x)`, with its exact gradient on every device.
pub fn gelu<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    if let Some(output) = run_kernel([to_primitive(&x)], |[x]| <Dispatch as KernelOps>::gelu(x)) {
        return output;
    }
    // Written out, since most backends give Burn's GELU the gradient of its tanh approximation.
    x.clone() * ((x * std::f32::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}
