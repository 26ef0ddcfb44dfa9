//! SFMViT's fusion: any list of backbone maps, each averaged over time, concatenated along
//! the channels. A *stream* is one such map.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_fusion::{FusionConfig, PooledFeatureMap, StreamConfig};
//!
//! let device = Device::flex();
//! let streams = vec![StreamConfig::plain(32), StreamConfig::aligned(24)];
//! let fusion = FusionConfig { streams }.init(&device);
//! let cnn = PooledFeatureMap::from_map(Tensor::ones([1, 8, 14, 14, 32], &device));
//! let vit = PooledFeatureMap::from_map(Tensor::ones([1, 16, 16, 16, 24], &device));
//! assert_eq!(fusion.forward(vec![cnn, vit]).dims(), [1, 14, 14, 56]);
//! ```

use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{MAX_CHANNELS, assert_valid, check_range};
use sfmvit_ops::{
    BatchNorm, Conv, ConvGeometry, Moments, channel_affine, channel_moments, mean_over_time,
    with_autodiff_context,
};

pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};

/// A backbone's map pooled over time, which is all that the fusion needs.
///
/// The paper normalises and convolves each time step and then averages. Both are linear, so
/// averaging first gives the same result for a fraction of the work, and a frozen backbone's
/// stream is small enough to keep on disk.
#[derive(Clone, Debug)]
pub struct PooledFeatureMap {
    /// The map averaged over time: `[batch, rows, columns, channels]`.
    pub mean: Tensor<4>,
    /// Each channel's variance over a clip's time and space: `[batch, channels]`. With the mean, it
    /// gives a batch norm its exact statistics.
    pub variance: Tensor<2>,
    /// The time steps that were averaged.
    pub steps: usize,
}

impl PooledFeatureMap {
    /// Pools a map of `[batch, time, rows, columns, channels]`.
    pub fn from_map(map: Tensor<5>) -> Self {
        let variances = map.clone().split(1, 0).into_iter().map(|clip| channel_moments(clip).1);
        Self {
            variance: Tensor::stack(variances.collect(), 0),
            steps: map.dims()[1],
            mean: mean_over_time(map),
        }
    }

    /// The streams of several clips, at least one, as one batch on `device`.
    pub fn concat_batch<'a>(clips: impl Iterator<Item = &'a Self>, device: &Device) -> Self {
        let clips: Vec<_> = clips.collect();
        let means = clips.iter().map(|clip| clip.mean.clone()).collect();
        let variances = clips.iter().map(|clip| clip.variance.clone()).collect();
        Self {
            mean: concat_detached(means, device),
            variance: concat_detached(variances, device),
            steps: clips[0].steps,
        }
    }

    /// Each channel's mean over a clip: `[batch, channels]`.
    pub fn mean_over_space(&self) -> Tensor<2> {
        average_positions(self.mean.clone())
    }

    /// The part of `variance` that is change over time at a fixed position: `[batch, channels]`.
    pub fn variance_over_time(&self) -> Tensor<2> {
        let centered = self.mean.clone() - self.mean_over_space().unsqueeze_dims(&[1, 2]);
        (self.variance.clone() - average_positions(centered.square())).clamp_min(0.0)
    }

    fn compute_moments(&self) -> Moments {
        let [batch, rows, columns, channels] = self.mean.dims();
        let (mean, between_clips) = channel_moments(self.mean_over_space());
        let variance = self.variance.clone().mean_dim(0).reshape([channels]) + between_clips;
        Moments { mean, variance, count: batch * self.steps * rows * columns }
    }
}

/// Concatenates `parts` on `device`, detached from the autodiff graph.
fn concat_detached<const D: usize>(parts: Vec<Tensor<D>>, device: &Device) -> Tensor<D> {
    let batch = Tensor::cat(parts, 0).without_autodiff();
    with_autodiff_context(batch.to_device(&device.clone().without_autodiff()), device)
}

fn average_positions(maps: Tensor<4>) -> Tensor<2> {
    let [batch, rows, columns, channels] = maps.dims();
    mean_over_time(maps.reshape([batch, rows * columns, 1, 1, channels])).reshape([batch, channels])
}

/// How one stream enters the fusion.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamConfig {
    /// Its channels.
    pub channels: usize,
    /// Whether it goes through a batch norm and an unpadded 3×3 convolution, which takes a cell off
    /// each edge. That brings the ViT's 16×16 map to SlowFast's 14×14.
    pub aligned: bool,
}

impl StreamConfig {
    /// A stream that is used as it is.
    pub fn plain(channels: usize) -> Self {
        Self { channels, aligned: false }
    }

    /// A stream that is aligned first.
    pub fn aligned(channels: usize) -> Self {
        Self { channels, aligned: true }
    }
}

/// The inputs of a [`Fusion`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FusionConfig {
    /// In the order of the output's channels.
    pub streams: Vec<StreamConfig>,
}

impl burn::config::Config for FusionConfig {}

impl FusionConfig {
    /// Checks that the fusion can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        if self.streams.is_empty() {
            return Err(ConfigError("streams must not be empty".into()));
        }
        for stream in &self.streams {
            check_range("streams.channels", stream.channels, 1..=MAX_CHANNELS)?;
        }
        Ok(())
    }

    /// A fusion with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> Fusion {
        assert_valid(self.validate());
        let create_alignment = |&StreamConfig { channels, aligned }| {
            aligned.then(|| Alignment {
                norm: BatchNorm::new(channels, device),
                conv: Conv::new(channels, channels, ConvGeometry::unpadded([1, 3, 3]), device)
                    .with_bias(),
            })
        };
        Fusion { streams: self.streams.iter().map(create_alignment).collect() }
    }
}

#[derive(Module, Debug)]
struct Alignment {
    norm: BatchNorm,
    conv: Conv,
}

impl Alignment {
    fn forward(&self, stream: PooledFeatureMap) -> Tensor<4> {
        let (scale, shift) = if self.norm.is_training() {
            self.norm.update_running_stats(stream.compute_moments())
        } else {
            self.norm.compute_affine()
        };
        self.conv.forward(channel_affine(stream.mean, scale, shift, None, false))
    }
}

/// Concatenates streams along their channels.
#[derive(Module, Debug)]
pub struct Fusion {
    streams: Vec<Option<Alignment>>,
}

impl Fusion {
    /// `[batch, rows, columns, all channels]`, from streams in the configured order.
    pub fn forward(&self, streams: Vec<PooledFeatureMap>) -> Tensor<4> {
        assert_eq!(streams.len(), self.streams.len(), "the number of streams");
        let maps =
            streams.into_iter().zip(&self.streams).map(|(stream, alignment)| match alignment {
                Some(alignment) => alignment.forward(stream),
                None => stream.mean,
            });
        Tensor::cat(maps.collect(), 3)
    }
}
