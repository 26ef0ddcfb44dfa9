//! X-CLIP's prompt generator, which conditions text embeddings on one clip.

use burn::module::Param;
use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{ConfigError, MAX_CHANNELS, assert_valid, check_range};
use sfmvit_ops::{LayerNorm, Linear, TransformerBlock, mean_over_time, random};
use sfmvit_vit::TransformerConfig;

/// The sizes of a [`PromptGenerator`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PromptGeneratorConfig {
    /// The channels of the video encoder's patch tokens.
    pub patch_width: usize,
    /// The cross-attention blocks. Their width is that of the embeddings.
    pub transformer: TransformerConfig,
}

impl PromptGeneratorConfig {
    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.transformer.validate().map_err(|error| error.in_field("transformer"))?;
        check_range("patch_width", self.patch_width, 1..=MAX_CHANNELS)
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> PromptGenerator {
        assert_valid(self.validate());
        let TransformerConfig { width, epsilon, .. } = self.transformer;
        PromptGenerator {
            patch_norm: LayerNorm::new(self.patch_width, epsilon, device),
            projection: Linear::without_bias(self.patch_width, width, device),
            norm: self.transformer.init_norm(device),
            blocks: self.transformer.init_blocks(device),
            scale: random::uniform([width], 0.1, device),
        }
    }
}

/// Cross-attention from text embeddings to a clip's patches.
#[derive(Module, Debug)]
pub struct PromptGenerator {
    patch_norm: LayerNorm,
    projection: Linear,
    norm: LayerNorm,
    blocks: Vec<TransformerBlock>,
    scale: Param<Tensor<1>>,
}

impl PromptGenerator {
    /// From `text` embeddings `[texts, width]` and [`XclipFeatures::patch_tokens`](crate::XclipFeatures)
    /// to each clip's own text embeddings, `[batch, texts, width]`.
    pub fn forward(&self, text: Tensor<2>, patch_tokens: Tensor<5>) -> Tensor<3> {
        let patches =
            mean_over_time(self.projection.forward(self.patch_norm.forward(patch_tokens)));
        let memory: Tensor<3> = self.norm.forward(patches.flatten(1, 2)); // [batch, cells, width]
        let text = text.unsqueeze::<3>().repeat_dim(0, memory.dims()[0]);
        let mut prompts = text.clone();
        for block in &self.blocks {
            prompts = block.forward_with(prompts, |_, attention, input, residual| {
                attention.forward_with_residual([input, memory.clone(), memory.clone()], residual)
            });
        }
        text + prompts * self.scale.val().unsqueeze()
    }
}
