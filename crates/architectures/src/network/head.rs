//! The interface of a head.

use burn::module::ModuleDisplay;
use burn::prelude::*;

use crate::config::ModelConfig;
use crate::error::Result;

/// A network that computes scores from the backbones' feature maps. Trainable heads take each map's
/// temporal mean and variance, a [`PooledFeatureMap`](sfmvit_fusion::PooledFeatureMap), which is what
/// the feature cache stores.
pub trait Head: Module + ModuleDisplay {
    /// A head with random weights, or an error if `config` is for another task.
    fn new(config: &ModelConfig, device: &Device) -> Result<Self>;

    /// Sets the dropout probability for training.
    fn set_dropout(&mut self, probability: f32);
}
