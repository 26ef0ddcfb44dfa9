//! X-CLIP's video encoder: CLIP's ViT on each frame, with message tokens between the frames.

use burn::module::Param;
use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{ConfigError, MAX_CHANNELS, assert_valid, check_range};
use sfmvit_ops::{Attention, LayerNorm, Linear, TransformerBlock, random};
use sfmvit_vit::{ImageVit, ImageVitConfig, TransformerConfig};

/// The sizes of an [`Xclip`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct XclipConfig {
    /// The ViT.
    pub vit: ImageVitConfig,
    /// The frames in a clip.
    pub frame_count: usize,
    /// The multi-frame integration transformer. Its width is that of the embeddings.
    pub integration: TransformerConfig,
}

impl XclipConfig {
    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.vit.validate().map_err(|error| error.in_field("vit"))?;
        self.integration.validate().map_err(|error| error.in_field("integration"))?;
        check_range("frame_count", self.frame_count, 1..=MAX_CHANNELS)
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> Xclip {
        assert_valid(self.validate());
        let transformer = &self.vit.transformer;
        let (width, embedding_width) = (transformer.width, self.integration.width);
        let create_message_layer = |_| MessageLayer {
            projection: Linear::new(width, width, device),
            norm: transformer.init_norm(device),
            attention: Attention::new(width, transformer.head_count, device),
        };
        Xclip {
            vit: self.vit.init_with_class_token(device),
            messages: (0..transformer.depth).map(create_message_layer).collect(),
            norm: transformer.init_norm(device),
            projection: Linear::without_bias(width, embedding_width, device),
            time_embedding: random::uniform([self.frame_count, embedding_width], 0.03, device),
            integration: self.integration.init_blocks(device),
        }
    }
}

/// Attention among the class tokens of a clip's frames.
#[derive(Module, Debug)]
struct MessageLayer {
    projection: Linear,
    norm: LayerNorm,
    attention: Attention,
}

impl MessageLayer {
    /// Keeps the shape `[batch, frames, width]`.
    fn forward(&self, class_tokens: Tensor<3>) -> Tensor<3> {
        let x = self.projection.forward(class_tokens);
        let normed = self.norm.forward(x.clone());
        self.attention.forward_with_residual([normed.clone(), normed.clone(), normed], x)
    }
}

/// The outputs of [`Xclip`].
#[derive(Clone, Debug)]
pub struct XclipFeatures {
    /// `[batch, frames, embedding width]`. The clip's embedding is their mean over the frames.
    pub frame_embeddings: Tensor<3>,
    /// `[batch, frames, rows, columns, width]`, for the [prompt generator](crate::PromptGenerator).
    pub patch_tokens: Tensor<5>,
    /// `[batch, frames, width]`, after the final norm. They keep more of each frame than its
    /// embedding does.
    pub class_tokens: Tensor<3>,
}

/// The video encoder.
#[derive(Module, Debug)]
pub struct Xclip {
    vit: ImageVit,
    messages: Vec<MessageLayer>,
    norm: LayerNorm,
    projection: Linear,
    /// `[frames, embedding width]`.
    time_embedding: Param<Tensor<2>>,
    integration: Vec<TransformerBlock>,
}

impl Xclip {
    /// Encodes normalised clips `[batch, frames, height, width, 3]`.
    pub fn forward(&self, clips: Tensor<5>) -> XclipFeatures {
        let [batch, frames, ..] = clips.dims();
        let mut x = self.vit.embed_patches(clips.flatten(0, 1)); // [batch × frames, tokens, width]
        let [_, token_count, width] = x.dims();
        let get_class_tokens = |x: Tensor<3>| x.narrow(1, 0, 1).reshape([batch, frames, width]);
        for (block, message_layer) in self.vit.blocks.iter().zip(&self.messages) {
            let messages = message_layer.forward(get_class_tokens(x.clone()));
            let extended = Tensor::cat(vec![x, messages.reshape([batch * frames, 1, width])], 1);
            // The message token takes part in attention, and is dropped before the MLP.
            x = block.forward_with(extended, |_, attention, input, residual| {
                let output = attention
                    .forward_with_residual([input.clone(), input.clone(), input], residual);
                output.narrow(1, 0, token_count)
            });
        }

        let class_tokens = self.norm.forward(get_class_tokens(x.clone()));
        let projected = self.projection.forward(class_tokens.clone());
        let mut integrated = projected.clone() + self.time_embedding.val().unsqueeze();
        for block in &self.integration {
            integrated = block.forward(integrated, None);
        }
        let side = (token_count - 1).isqrt();
        XclipFeatures {
            frame_embeddings: integrated + projected,
            patch_tokens: x.narrow(1, 1, side * side).reshape([batch, frames, side, side, width]),
            class_tokens,
        }
    }
}
