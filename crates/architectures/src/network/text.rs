//! The open-vocabulary head.

use burn::prelude::*;
use sfmvit_clip::PromptGenerator;

use super::head::Head;
use crate::config::{HeadConfig, ModelConfig};
use crate::error::{Error, Result};

/// The open-vocabulary head. Its only weights are those of X-CLIP's prompt generator.
#[derive(Module, Debug)]
pub struct TextHead {
    pub(super) prompt_generator: Option<PromptGenerator>,
}

impl Head for TextHead {
    fn new(config: &ModelConfig, device: &Device) -> Result<Self> {
        let HeadConfig::Text(head) = &config.head else { return Err(Error::FixedLabels) };
        let prompt_generator = head.prompt_generator.as_ref().map(|config| config.init(device));
        Ok(Self { prompt_generator })
    }

    fn set_dropout(&mut self, _: f32) {}
}

/// The L2-normalised temporal mean of `frame_embeddings`, `[clips, time, 1, 1, channels]`.
pub(super) fn pool_embeddings(frame_embeddings: Tensor<5>) -> Tensor<2> {
    normalize_l2(sfmvit_ops::mean_over_time(frame_embeddings).flatten(1, 3))
}

pub(super) fn normalize_l2<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    x.clone() / x.square().sum_dim(D - 1).sqrt()
}
