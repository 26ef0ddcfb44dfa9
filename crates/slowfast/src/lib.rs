//! SlowFast (Feichtenhofer et al., 2019): a wide ResNet on every fourth frame, with lateral
//! connections from a narrow one on all frames.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_slowfast::SlowFastConfig;
//!
//! let device = Device::flex();
//! let network = SlowFastConfig { blocks: [1; 4], ..SlowFastConfig::r50() }.init(&device);
//! let clip = Tensor::zeros([1, 8, 32, 48, 3], &device); // batch, time, height, width, colour
//! let [slow, fast] = network.forward(clip);
//! assert_eq!(slow.dims(), [1, 2, 2, 3, 2048]);
//! assert_eq!(fast.dims(), [1, 8, 2, 3, 256]);
//! ```

use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{MAX_CHANNELS, MAX_DEPTH, assert_valid, check_range};
use sfmvit_ops::{Activation, Conv, ConvGeometry};
use sfmvit_resnet::{ResNet, ResNetConfig};

pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};

/// The ratio of the fast to the slow frame rate: α in the paper.
const FRAME_RATE_RATIO: usize = 4;

/// The sizes of a [`SlowFast`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlowFastConfig {
    /// Channels of the slow pathway's first layer. Its output has 32 times as many.
    pub slow_width: usize,
    /// The same for the fast pathway.
    pub fast_width: usize,
    /// Blocks in each stage.
    pub blocks: [usize; 4],
    /// Whether the last stage is dilated, as for detection, and not strided. A cell of the output
    /// then covers 16 pixels and not 32.
    pub dilated: bool,
}

impl burn::config::Config for SlowFastConfig {}

impl SlowFastConfig {
    /// SlowFast R50 8×8, for detection.
    pub fn r50() -> Self {
        Self { slow_width: 64, fast_width: 8, blocks: [3, 4, 6, 3], dilated: true }
    }

    /// SlowFast R101 8×8, for detection.
    pub fn r101() -> Self {
        Self { blocks: [3, 4, 23, 3], ..Self::r50() }
    }

    /// The channels of the slow and the fast output.
    pub fn get_output_channels(&self) -> [usize; 2] {
        [32 * self.slow_width, 32 * self.fast_width]
    }

    /// The output's rows and columns for frames of `[height, width]`.
    pub fn get_grid_size(&self, frame: [usize; 2]) -> [usize; 2] {
        frame.map(|side| side.div_ceil(if self.dilated { 16 } else { 32 }))
    }

    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_range("slow_width", self.slow_width, 1..=MAX_CHANNELS / 32)?;
        check_range("fast_width", self.fast_width, 1..=MAX_CHANNELS / 32)?;
        self.blocks.iter().try_for_each(|&count| check_range("blocks", count, 1..=MAX_DEPTH))
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> SlowFast {
        assert_valid(self.validate());
        let Self { blocks, dilated, .. } = *self;
        let fast_channels = [1, 4, 8, 16].map(|factor| factor * self.fast_width);
        let create_lateral = |channels: usize| {
            let geometry =
                ConvGeometry::same_padding([7, 1, 1]).with_stride([FRAME_RATE_RATIO, 1, 1]);
            Conv::new(channels, 2 * channels, geometry, device)
                .with_norm()
                .with_activation(Activation::Relu)
        };
        let slow = ResNetConfig {
            width: self.slow_width,
            temporal_kernel_sizes: [1, 1, 1, 3, 3],
            lateral_channels: fast_channels.map(|channels| 2 * channels),
            blocks,
            dilated,
        };
        let fast = ResNetConfig {
            width: self.fast_width,
            temporal_kernel_sizes: [5, 3, 3, 3, 3],
            lateral_channels: [0; 4],
            blocks,
            dilated,
        };
        SlowFast {
            slow: slow.init(device),
            fast: fast.init(device),
            laterals: fast_channels.map(create_lateral).into(),
        }
    }
}

/// Both pathways, with no head.
#[derive(Module, Debug)]
pub struct SlowFast {
    /// The pathway that has an image counterpart.
    pub slow: ResNet,
    fast: ResNet,
    laterals: Vec<Conv>,
}

impl SlowFast {
    /// From normalised clips `[batch, frames, height, width, 3]` to the slow and the fast map, each
    /// `[batch, time, rows, columns, channels]`.
    pub fn forward(&self, clips: Tensor<5>) -> [Tensor<5>; 2] {
        let slow_frames =
            sample_slow_frames(clips.dims()[1]).map(|frame| clips.clone().narrow(1, frame, 1));
        let mut slow = self.slow.forward_stem(Tensor::cat(slow_frames.collect(), 1));
        let mut fast = self.fast.forward_stem(clips);
        for (stage, lateral) in self.laterals.iter().enumerate() {
            slow = self
                .slow
                .forward_stage(stage, Tensor::cat(vec![slow, lateral.forward(fast.clone())], 4));
            fast = self.fast.forward_stage(stage, fast);
        }
        [slow, fast]
    }
}

/// The slow pathway's frames, spread evenly from the first to the last.
fn sample_slow_frames(frames: usize) -> impl Iterator<Item = usize> {
    let count = frames.div_ceil(FRAME_RATE_RATIO);
    (0..count).map(move |index| index * (frames - 1) / (count - 1).max(1))
}

#[test]
fn sample_slow_frames_spans_the_clip() {
    assert!(sample_slow_frames(32).eq([0, 4, 8, 13, 17, 22, 26, 31]));
    assert!(sample_slow_frames(3).eq([0]));
}
