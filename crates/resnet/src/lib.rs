//! A bottleneck ResNet (He et al., 2016) with optional temporal kernels: each pathway of SlowFast, and
//! DETR's backbone.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_resnet::ResNetConfig;
//!
//! let device = Device::flex();
//! let resnet = ResNetConfig { width: 4, ..ResNetConfig::image_r50() }.init(&device);
//! let frames = Tensor::zeros([1, 2, 32, 64, 3], &device); // batch, time, height, width, colour
//! assert_eq!(resnet.forward(frames).dims(), [1, 2, 1, 2, 128]);
//! ```

use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{MAX_CHANNELS, MAX_DEPTH, assert_valid, check_range};
use sfmvit_ops::{Activation, Conv, ConvGeometry, max_pool};

pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};

/// The sizes of a [`ResNet`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResNetConfig {
    /// Channels of the stem. The output has 32 times as many.
    pub width: usize,
    /// The temporal kernel size of the stem, then of the first convolution in each stage's blocks.
    /// Each is odd.
    pub temporal_kernel_sizes: [usize; 5],
    /// Channels that the caller concatenates to each stage's input.
    pub lateral_channels: [usize; 4],
    /// Blocks in each stage.
    pub blocks: [usize; 4],
    /// Whether the last stage is dilated and not strided.
    pub dilated: bool,
}

impl burn::config::Config for ResNetConfig {}

impl ResNetConfig {
    /// The ordinary ResNet-50, which processes each frame separately.
    pub fn image_r50() -> Self {
        Self {
            width: 64,
            temporal_kernel_sizes: [1; 5],
            lateral_channels: [0; 4],
            blocks: [3, 4, 6, 3],
            dilated: false,
        }
    }

    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_range("width", self.width, 1..=MAX_CHANNELS / 32)?;
        for stage in 0..4 {
            check_range("blocks", self.blocks[stage], 1..=MAX_DEPTH)?;
            check_range("lateral_channels", self.lateral_channels[stage], 0..=MAX_CHANNELS)?;
        }
        let sizes = self.temporal_kernel_sizes;
        if sizes.iter().any(|&size| size.is_multiple_of(2) || size > MAX_DEPTH) {
            let rule = format!("must be odd and below {MAX_DEPTH}");
            return Err(ConfigError(format!("temporal_kernel_sizes {rule}, got {sizes:?}")));
        }
        Ok(())
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> ResNet {
        assert_valid(self.validate());
        // With DETR's weights, rounding in the stem alone moves scores more than in all other layers.
        let geometry = ConvGeometry::same_padding([self.temporal_kernel_sizes[0], 7, 7]);
        let stem = create_conv_norm_relu(3, self.width, geometry.with_stride([1, 2, 2]), device);

        let (mut stages, mut channels) = (Vec::new(), self.width);
        for stage in 0..4 {
            channels += self.lateral_channels[stage];
            let mut blocks = Vec::new();
            for index in 0..self.blocks[stage] {
                blocks.push(self.init_block(stage, index == 0, channels, device));
                channels = 4 * (self.width << stage);
            }
            stages.push(blocks);
        }
        ResNet { stem: stem.with_f32_precision(), stages }
    }

    fn init_block(
        &self,
        stage: usize,
        is_first: bool,
        inputs: usize,
        device: &Device,
    ) -> Bottleneck {
        let inner = self.width << stage;
        let dilation = if stage == 3 && self.dilated { 2 } else { 1 };
        let stride = if is_first && stage > 0 && dilation == 1 { [1, 2, 2] } else { [1; 3] };
        let temporal = ConvGeometry::same_padding([self.temporal_kernel_sizes[stage + 1], 1, 1]);
        let spatial = ConvGeometry::same_padding([1, 3, 3])
            .with_stride(stride)
            .with_dilation([1, dilation, dilation]);
        let pointwise = ConvGeometry::POINTWISE;
        Bottleneck {
            reduce: create_conv_norm_relu(inputs, inner, temporal, device),
            spatial: create_conv_norm_relu(inner, inner, spatial, device),
            // The residual branch's last norm starts at scale 0.25, so each block starts near identity.
            expand: create_conv_norm_relu(inner, 4 * inner, pointwise, device).with_gain(0.25),
            shortcut: is_first.then(|| {
                Conv::new(inputs, 4 * inner, pointwise.with_stride(stride), device).with_norm()
            }),
        }
    }
}

fn create_conv_norm_relu(
    inputs: usize,
    outputs: usize,
    geometry: ConvGeometry,
    device: &Device,
) -> Conv {
    Conv::new(inputs, outputs, geometry, device).with_norm().with_activation(Activation::Relu)
}

#[derive(Module, Debug)]
struct Bottleneck {
    reduce: Conv,
    spatial: Conv,
    expand: Conv,
    shortcut: Option<Conv>,
}

impl Bottleneck {
    fn forward(&self, x: Tensor<5>) -> Tensor<5> {
        let branch = self.spatial.forward(self.reduce.forward(x.clone()));
        let residual = match &self.shortcut {
            Some(shortcut) => shortcut.forward(x),
            None => x,
        };
        self.expand.forward_with_residual(branch, residual)
    }
}

/// The network, with no head. Tensors are `[batch, time, height, width, channels]`.
#[derive(Module, Debug)]
pub struct ResNet {
    stem: Conv,
    stages: Vec<Vec<Bottleneck>>,
}

impl ResNet {
    /// The stem and every stage, for a network with no lateral channels.
    pub fn forward(&self, x: Tensor<5>) -> Tensor<5> {
        let mut x = self.forward_stem(x);
        for stage in 0..self.stages.len() {
            x = self.forward_stage(stage, x);
        }
        x
    }

    /// The first convolution and max pooling.
    pub fn forward_stem(&self, x: Tensor<5>) -> Tensor<5> {
        max_pool(self.stem.forward(x), 3, 2, 1)
    }

    /// The stage with this index, from 0 to 3.
    pub fn forward_stage(&self, stage: usize, mut x: Tensor<5>) -> Tensor<5> {
        for block in &self.stages[stage] {
            x = block.forward(x);
        }
        x
    }
}
