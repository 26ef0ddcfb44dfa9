//! SigLIP's image encoder: a ViT, pooled by attention from one learned query.

use burn::module::Param;
use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{ConfigError, MAX_CHANNELS, assert_valid, check_range};
use sfmvit_ops::{Attention, LayerNorm, Mlp, random};
use sfmvit_vit::{ImageVit, ImageVitConfig};

/// The sizes of a [`Siglip`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiglipConfig {
    /// The ViT.
    pub vit: ImageVitConfig,
    /// How many of a clip's frames [`Siglip::forward`] embeds.
    pub frame_count: usize,
}

impl SiglipConfig {
    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.vit.validate().map_err(|error| error.in_field("vit"))?;
        check_range("frame_count", self.frame_count, 1..=MAX_CHANNELS)
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> Siglip {
        assert_valid(self.validate());
        let transformer = &self.vit.transformer;
        let block = transformer.get_block_config();
        Siglip {
            vit: self.vit.init(device),
            norm: transformer.init_norm(device),
            query: random::uniform([block.width], 1.0, device),
            attention: Attention::new(block.width, block.head_count, device),
            mlp_norm: transformer.init_norm(device),
            mlp: Mlp::new(block.width, block.mlp_width, block.activation, device),
            frame_count: self.frame_count,
        }
    }
}

/// The image encoder.
#[derive(Module, Debug)]
pub struct Siglip {
    vit: ImageVit,
    norm: LayerNorm,
    query: Param<Tensor<1>>,
    attention: Attention,
    mlp_norm: LayerNorm,
    mlp: Mlp,
    frame_count: usize,
}

impl Siglip {
    /// From normalised clips `[batch, frames, height, width, 3]` to `[batch, frame_count, width]`:
    /// the embedding of the middle frame of each of `frame_count` equal segments.
    pub fn forward(&self, clips: Tensor<5>) -> Tensor<3> {
        let [batch, clip_length, ..] = clips.dims();
        let select_frame = |segment: usize| {
            clips.clone().narrow(1, (2 * segment + 1) * clip_length / (2 * self.frame_count), 1)
        };
        let frames = Tensor::cat((0..self.frame_count).map(select_frame).collect(), 1);
        let embeddings = self.embed_images(frames.flatten(0, 1));
        let width = embeddings.dims()[1];
        embeddings.reshape([batch, self.frame_count, width])
    }

    /// From normalised images `[batch, height, width, 3]` to embeddings `[batch, width]`.
    pub fn embed_images(&self, images: Tensor<4>) -> Tensor<2> {
        let tokens = self.norm.forward(self.vit.forward(images));
        let queries = self.query.val().unsqueeze::<3>().repeat_dim(0, tokens.dims()[0]);
        let no_residual = queries.zeros_like();
        let pooled =
            self.attention.forward_with_residual([queries, tokens.clone(), tokens], no_residual);
        self.mlp.forward_with_residual(self.mlp_norm.forward(pooled.clone()), pooled).squeeze_dim(1)
    }
}
