//! Depth-wise convolution.

use burn::module::{Initializer, Param};
use burn::prelude::*;

use crate::{op, random};

/// A convolution of each channel with its own cubic kernel. It keeps the input's shape.
#[derive(Module, Debug)]
pub struct Depthwise {
    /// `[time, height, width, channels]`.
    weight: Param<Tensor<4>>,
    bias: Param<Tensor<1>>,
}

impl Depthwise {
    /// A layer with random weights. `kernel_size` must be odd.
    pub fn new(channels: usize, kernel_size: usize, device: &Device) -> Self {
        let bound = (kernel_size.pow(3) as f32).sqrt().recip();
        let weight =
            random::uniform([kernel_size, kernel_size, kernel_size, channels], bound, device);
        Self { weight, bias: Initializer::Zeros.init([channels], device) }
    }

    /// Convolves `[batch, time, height, width, channels]`.
    pub fn forward(&self, x: Tensor<5>) -> Tensor<5> {
        op::depthwise(x, self.weight.val(), self.bias.val())
    }

    /// `x + self.forward(x)`, in one pass: the identity kernel is added to the weight.
    pub fn forward_with_skip(&self, x: Tensor<5>) -> Tensor<5> {
        let [time, height, width, _] = self.weight.dims();
        let mut identity = vec![0.0_f32; time * height * width];
        identity[time * height * width / 2] = 1.0;
        let identity =
            Tensor::from_data(TensorData::new(identity, [time, height, width, 1]), &x.device());
        op::depthwise(x, self.weight.val() + identity, self.bias.val())
    }
}
