//! The CNN module.

use burn::prelude::*;

use sfmvit_ops::{Activation, Conv, ConvGeometry, Depthwise, LayerNorm, Linear, gelu};

#[derive(Module, Debug)]
pub(crate) struct Stage {
    downsample: Conv,
    downsample_norm: LayerNorm,
    position: Depthwise,
    norm: LayerNorm,
    reduce: Linear,
    // One of the two is present.
    dense: Option<Conv>,
    depthwise: Option<Depthwise>,
    expand: Linear,
}

impl Stage {
    pub fn new(
        inputs: usize,
        channels: usize,
        stride: [usize; 3],
        depthwise: bool,
        epsilon: f32,
        device: &Device,
    ) -> Self {
        let inner = channels.div_ceil(4);
        let dense =
            || Conv::new(inner, inner, ConvGeometry::same_padding([5; 3]), device).with_bias();
        Self {
            downsample: Conv::new(inputs, channels, ConvGeometry::non_overlapping(stride), device)
                .with_bias(),
            downsample_norm: LayerNorm::new(channels, epsilon, device),
            position: Depthwise::new(channels, 3, device),
            norm: LayerNorm::new(channels, epsilon, device),
            reduce: Linear::new(channels, inner, device),
            dense: (!depthwise).then(|| dense().with_activation(Activation::Gelu)),
            depthwise: depthwise.then(|| Depthwise::new(inner, 5, device)),
            expand: Linear::new(inner, channels, device),
        }
    }

    pub fn forward(&self, x: Tensor<5>) -> Tensor<5> {
        let x = self
            .position
            .forward_with_skip(self.downsample_norm.forward(self.downsample.forward(x)));
        let mut branch = self.reduce.forward(self.norm.forward(x.clone()));
        if let Some(dense) = &self.dense {
            branch = dense.forward(branch);
        }
        if let Some(depthwise) = &self.depthwise {
            branch = gelu(depthwise.forward(branch));
        }
        self.expand.forward_with_residual(branch, x)
    }
}
