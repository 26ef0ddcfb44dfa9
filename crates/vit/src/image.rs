//! The image transformer (Dosovitskiy et al., 2021), as CLIP and SigLIP use it.

use burn::module::Param;
use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{
    ConfigError, MAX_CHANNELS, MAX_DEPTH, assert_valid, check_epsilon, check_heads, check_range,
};
use sfmvit_ops::{
    Activation, Conv, ConvGeometry, LayerNorm, TransformerBlock, TransformerBlockConfig, random,
};

/// GELU or one of its approximations, under its name in `transformers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GeluKind {
    /// [`Activation::Gelu`].
    #[serde(rename = "gelu")]
    Exact,
    /// [`Activation::GeluTanh`].
    #[serde(rename = "gelu_pytorch_tanh")]
    Tanh,
    /// [`Activation::QuickGelu`].
    #[serde(rename = "quick_gelu")]
    Quick,
}

/// The sizes of a stack of pre-norm transformer blocks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransformerConfig {
    /// A token's channels.
    pub width: usize,
    /// The number of blocks.
    pub depth: usize,
    /// Attention heads. Their number divides `width`.
    pub head_count: usize,
    /// The MLP's hidden channels.
    pub mlp_width: usize,
    /// The MLP's activation.
    pub activation: GeluKind,
    /// What the layer norms add to the variance.
    pub epsilon: f32,
}

impl TransformerConfig {
    /// Checks that the blocks can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_heads(self.width, self.head_count)?;
        check_range("mlp_width", self.mlp_width, 1..=MAX_CHANNELS)?;
        check_range("depth", self.depth, 1..=MAX_DEPTH)?;
        check_epsilon(self.epsilon.into())
    }

    /// The configuration of each block.
    pub fn get_block_config(&self) -> TransformerBlockConfig {
        let activation = match self.activation {
            GeluKind::Exact => Activation::Gelu,
            GeluKind::Tanh => Activation::GeluTanh,
            GeluKind::Quick => Activation::QuickGelu,
        };
        let Self { width, head_count, mlp_width, epsilon, .. } = *self;
        TransformerBlockConfig {
            activation,
            ..TransformerBlockConfig::new(width, head_count, mlp_width, epsilon)
        }
    }

    /// The blocks, with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init_blocks(&self, device: &Device) -> Vec<TransformerBlock> {
        assert_valid(self.validate());
        (0..self.depth).map(|_| self.get_block_config().init(device)).collect()
    }

    /// A layer norm of this width.
    pub fn init_norm(&self, device: &Device) -> LayerNorm {
        LayerNorm::new(self.width, self.epsilon, device)
    }
}

/// The sizes of an [`ImageVit`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageVitConfig {
    /// The side of the square input, in pixels.
    pub image_size: usize,
    /// The side of a token, in pixels.
    pub patch_size: usize,
    /// The blocks.
    pub transformer: TransformerConfig,
}

impl ImageVitConfig {
    /// Checks that the network can be built. Both `init` methods panic if this fails.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.transformer.validate().map_err(|error| error.in_field("transformer"))?;
        check_range("image_size", self.image_size, 1..=MAX_CHANNELS)?;
        check_range("patch_size", self.patch_size, 1..=self.image_size)
    }

    /// The rows of patches, and the columns.
    pub fn get_grid_size(&self) -> usize {
        self.image_size / self.patch_size
    }

    /// A network with random weights, in SigLIP's layout: patch tokens only.
    pub fn init(&self, device: &Device) -> ImageVit {
        let vit = self.init_layers(0, device);
        ImageVit { patch_embedding: vit.patch_embedding.with_bias(), ..vit }
    }

    /// A network with random weights, in CLIP's layout: a class token comes first, the patch
    /// embedding has no bias, and a layer norm precedes the blocks.
    pub fn init_with_class_token(&self, device: &Device) -> ImageVit {
        ImageVit {
            class_token: Some(random::uniform([self.transformer.width], 0.03, device)),
            input_norm: Some(self.transformer.init_norm(device)),
            ..self.init_layers(1, device)
        }
    }

    fn init_layers(&self, class_token_count: usize, device: &Device) -> ImageVit {
        assert_valid(self.validate());
        let width = self.transformer.width;
        let token_count = class_token_count + self.get_grid_size().pow(2);
        let patches = ConvGeometry::non_overlapping([1, self.patch_size, self.patch_size]);
        ImageVit {
            patch_embedding: Conv::new(3, width, patches, device),
            class_token: None,
            position_embedding: random::uniform([token_count, width], 0.03, device),
            input_norm: None,
            blocks: self.transformer.init_blocks(device),
        }
    }
}

/// The encoder, up to its last block.
#[derive(Module, Debug)]
pub struct ImageVit {
    patch_embedding: Conv,
    class_token: Option<Param<Tensor<1>>>,
    /// `[tokens, width]`.
    position_embedding: Param<Tensor<2>>,
    input_norm: Option<LayerNorm>,
    /// The blocks, for a model that runs other layers between them.
    pub blocks: Vec<TransformerBlock>,
}

impl ImageVit {
    /// From normalised images `[batch, height, width, 3]` to tokens `[batch, tokens, width]`.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<3> {
        let mut x = self.embed_patches(images);
        for block in &self.blocks {
            x = block.forward(x, None);
        }
        x
    }

    /// The input of the first block.
    pub fn embed_patches(&self, images: Tensor<4>) -> Tensor<3> {
        let mut tokens: Tensor<3> = self.patch_embedding.forward(images).flatten(1, 2);
        if let Some(class_token) = &self.class_token {
            let [batch, _, width] = tokens.dims();
            let class_tokens = class_token.val().unsqueeze::<3>().expand([batch, 1, width]);
            tokens = Tensor::cat(vec![class_tokens, tokens], 1);
        }
        let tokens = tokens + self.position_embedding.val().unsqueeze();
        match &self.input_norm {
            Some(norm) => norm.forward(tokens),
            None => tokens,
        }
    }
}
