//! The head of a classifier.

use burn::nn::{Dropout, DropoutConfig};
use burn::prelude::*;
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_ops::{BatchNorm, LayerNorm, Linear, Moments, channel_affine, random};

use super::head::Head;
use crate::config::{HeadConfig, ModelConfig, PooledFeatures, PooledNorm};
use crate::error::{Error, Result};

/// A linear layer on each channel's mean, on the temporal fraction of its variance, or on both.
#[derive(Module, Debug)]
pub struct PooledHead {
    norm: Option<BatchNorm>,
    layer_norm: Option<LayerNorm>,
    classifier: Linear,
    dropout: Dropout,
    #[module(skip)]
    features: PooledFeatures,
}

impl Head for PooledHead {
    fn new(config: &ModelConfig, device: &Device) -> Result<Self> {
        let HeadConfig::Classification(head) = &config.head else {
            let actual = config.head.get_task_name();
            return Err(Error::TaskMismatch { actual, expected: "classification" });
        };
        let channels: usize =
            config.backbones.get_streams().iter().map(|stream| stream.channels).sum();
        let feature_count =
            if head.features == PooledFeatures::Both { 2 * channels } else { channels };
        Ok(Self {
            norm: (head.norm == PooledNorm::Batch).then(|| BatchNorm::new(feature_count, device)),
            layer_norm: (head.norm == PooledNorm::Layer)
                .then(|| LayerNorm::new(feature_count, 1e-5, device)),
            classifier: Linear::new(feature_count, config.labels.len(), device).with_gain(0.1),
            dropout: DropoutConfig::new(0.0).init(),
            features: head.features,
        })
    }

    fn set_dropout(&mut self, probability: f32) {
        self.dropout.prob = probability.into();
    }
}

impl PooledHead {
    /// Logits `[clips, actions]`.
    pub fn forward(&self, streams: &[PooledFeatureMap]) -> Tensor<2> {
        let mut statistics = Vec::new();
        if self.features != PooledFeatures::Motion {
            statistics.extend(streams.iter().map(PooledFeatureMap::mean_over_space));
        }
        if self.features != PooledFeatures::Mean {
            for stream in streams {
                statistics.push(stream.variance_over_time() / (stream.variance.clone() + 1e-9));
            }
        }
        let mut features = Tensor::cat(statistics, 1);
        if let Some(norm) = &self.norm {
            // A batch of one clip has no variance, so it uses the running statistics.
            let uses_batch_stats = norm.is_training() && features.dims()[0] > 1;
            let (scale, shift) = if uses_batch_stats {
                norm.update_running_stats(Moments::from_tensor(features.clone()))
            } else {
                norm.compute_affine()
            };
            features = channel_affine(features, scale, shift, None, false);
        }
        if let Some(norm) = &self.layer_norm {
            features = norm.forward(features);
        }
        self.classifier.forward(random::apply_dropout(&self.dropout, features))
    }
}
