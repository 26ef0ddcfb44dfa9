//! The text encoders of CLIP and SigLIP.

use burn::module::Param;
use burn::prelude::*;
use sfmvit_ops::config::{ConfigError, MAX_CHANNELS, assert_valid, check_range};
use sfmvit_ops::{Embedding, LayerNorm, Linear, TransformerBlock, create_causal_mask, random};
use sfmvit_vit::TransformerConfig;

/// The sizes of a [`TextEncoder`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextEncoderConfig {
    /// The rows of the token embedding.
    pub vocabulary_size: usize,
    /// The most tokens in a text.
    pub context_length: usize,
    /// The channels of the result.
    pub embedding_width: usize,
    /// Whether a token attends only to earlier ones, as in CLIP. SigLIP attends to all tokens,
    /// padding included, so its texts must be padded to `context_length`.
    pub is_causal: bool,
    /// The blocks.
    pub transformer: TransformerConfig,
}

impl TextEncoderConfig {
    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.transformer.validate().map_err(|error| error.in_field("transformer"))?;
        check_range("vocabulary_size", self.vocabulary_size, 1..=i32::MAX as usize)?;
        check_range("context_length", self.context_length, 1..=MAX_CHANNELS)?;
        check_range("embedding_width", self.embedding_width, 1..=MAX_CHANNELS)
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> TextEncoder {
        assert_valid(self.validate());
        let width = self.transformer.width;
        TextEncoder {
            token_embedding: Embedding::new(self.vocabulary_size, width, device),
            position_embedding: random::uniform([self.context_length, width], 0.03, device),
            blocks: self.transformer.init_blocks(device),
            norm: self.transformer.init_norm(device),
            projection: Linear::new(width, self.embedding_width, device),
            is_causal: self.is_causal,
        }
    }
}

/// From tokens to one embedding for each text.
#[derive(Module, Debug)]
pub struct TextEncoder {
    token_embedding: Embedding,
    /// `[context length, width]`.
    position_embedding: Param<Tensor<2>>,
    blocks: Vec<TransformerBlock>,
    norm: LayerNorm,
    projection: Linear,
    is_causal: bool,
}

impl TextEncoder {
    /// From `token_ids`, `[batch, tokens]`, to `[batch, embedding width]`. Text `i` is read at token
    /// `pooled_indices[i]`: its end token in CLIP, and the last token in SigLIP.
    pub fn forward(&self, token_ids: Tensor<2, Int>, pooled_indices: &[usize]) -> Tensor<2> {
        let ([_, token_count], device) = (token_ids.dims(), token_ids.device());
        let positions = self.position_embedding.val().narrow(0, 0, token_count);
        let mut x = self.token_embedding.forward(token_ids) + positions.unsqueeze();
        let mask = self.is_causal.then(|| create_causal_mask(token_count, &device));
        for block in &self.blocks {
            x = block.forward(x, mask.as_ref());
        }

        let rows =
            pooled_indices.iter().enumerate().map(|(text, index)| text * token_count + index);
        let rows: Vec<i32> = rows.map(|row| row as i32).collect();
        let pooled =
            x.flatten::<2>(0, 1).select(0, Tensor::<1, Int>::from_ints(&rows[..], &device));
        self.projection.forward(self.norm.forward(pooled))
    }
}
