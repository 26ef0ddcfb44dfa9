//! ConViViT (Dokkar et al., 2023): a small 3D CNN in front of a factorised video transformer.
//!
//! The paper gives few sizes and no code, so most sizes here are our own.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_convivit::ConViViTConfig;
//!
//! let device = Device::flex();
//! let network = ConViViTConfig::tiny().init(10, &device);
//! let clip = Tensor::zeros([1, 4, 32, 48, 3], &device); // batch, time, height, width, colour
//! assert_eq!(network.forward(clip).dims(), [1, 10]);
//! ```

mod cnn;
mod transformer;

use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{MAX_CHANNELS, MAX_DEPTH, assert_valid, check_heads, check_range};
use sfmvit_ops::{
    Conv, ConvGeometry, Depthwise, LayerNorm, Linear, TransformerBlock, TransformerBlockConfig,
    mean_over_time,
};

use cnn::Stage;
pub use transformer::{AttentionKind, AttentionMaps};

pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};

const NORM_EPSILON: f32 = 1e-6;
/// The frames, height and width that a token covers.
const TOKEN_SIZE: [usize; 3] = [2, 16, 16];

/// The sizes of a [`ConViViT`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConViViTConfig {
    /// The channels of each CNN stage: two stages, one, or none for plain ViViT.
    pub stages: Vec<usize>,
    /// Whether the stages' 5×5×5 convolution is depth-wise, as in UniFormer.
    pub depthwise: bool,
    /// A token's channels.
    pub width: usize,
    /// The number of transformer blocks.
    pub depth: usize,
    /// Attention heads. Their number divides `width`, and is even for dot-product attention.
    #[serde(rename = "heads")]
    pub head_count: usize,
    /// Which tokens attend to which.
    pub attention: AttentionKind,
}

impl burn::config::Config for ConViViTConfig {}

impl ConViViTConfig {
    fn from_sizes(width: usize, depth: usize, head_count: usize) -> Self {
        Self {
            stages: vec![64, 128],
            depthwise: false,
            width,
            depth,
            head_count,
            attention: AttentionKind::FactorisedSelf,
        }
    }

    /// Meant for 112 pixels.
    pub fn tiny() -> Self {
        Self::from_sizes(192, 4, 4)
    }

    /// Meant for 224 pixels.
    pub fn small() -> Self {
        Self::from_sizes(384, 12, 6)
    }

    /// Meant for 224 pixels.
    pub fn base() -> Self {
        Self::from_sizes(768, 12, 12)
    }

    /// The time steps, rows and columns of tokens for a clip of `[frames, height, width]`.
    pub fn get_grid_size(&self, clip: [usize; 3]) -> [usize; 3] {
        ConvGeometry::non_overlapping(TOKEN_SIZE).output_size(clip)
    }

    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_heads(self.width, self.head_count)?;
        check_range("depth", self.depth, 1..=MAX_DEPTH)?;
        if self.stages.len() > 2 {
            return Err(ConfigError(format!(
                "stages must have at most 2 entries, got {:?}",
                self.stages
            )));
        }
        for &channels in &self.stages {
            check_range("stages", channels, 1..=MAX_CHANNELS)?;
        }
        let head_count = self.head_count;
        if self.attention == AttentionKind::FactorisedDotProduct && !head_count.is_multiple_of(2) {
            return Err(ConfigError(format!(
                "heads must be even for factorised dot-product attention, got {head_count}"
            )));
        }
        Ok(())
    }

    /// Checks that the network can be built, and can run on clips of `[frames, height, width]`.
    pub fn validate_input(&self, clip: [usize; 3]) -> Result<(), ConfigError> {
        self.validate()?;
        if self.get_grid_size(clip).contains(&0) {
            return Err(ConfigError(format!(
                "token size {TOKEN_SIZE:?} is larger than the clip {clip:?}"
            )));
        }
        Ok(())
    }

    /// A classifier with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails, or `class_count` is 0.
    pub fn init(&self, class_count: usize, device: &Device) -> ConViViT {
        assert_valid(check_range("class_count", class_count, 1..=usize::MAX));
        ConViViT {
            encoder: self.init_encoder(device),
            classifier: Linear::new(self.width, class_count, device),
        }
    }

    /// The network without its classifier.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init_encoder(&self, device: &Device) -> Encoder {
        assert_valid(self.validate());
        let (mut stages, mut channels, mut patch_size) = (Vec::new(), 3, TOKEN_SIZE);
        for (&outputs, stride) in self.stages.iter().zip([[2, 4, 4], [1, 2, 2]]) {
            stages.push(Stage::new(
                channels,
                outputs,
                stride,
                self.depthwise,
                NORM_EPSILON,
                device,
            ));
            channels = outputs;
            patch_size = [0, 1, 2].map(|axis| patch_size[axis] / stride[axis]);
        }
        let block = TransformerBlockConfig {
            has_second_attention: self.attention.has_second_attention(),
            ..TransformerBlockConfig::new(self.width, self.head_count, 4 * self.width, NORM_EPSILON)
        };
        Encoder {
            stages,
            patch_embedding: Conv::new(
                channels,
                self.width,
                ConvGeometry::non_overlapping(patch_size),
                device,
            )
            .with_bias(),
            position: Depthwise::new(self.width, 3, device),
            blocks: (0..self.depth).map(|_| block.init(device)).collect(),
            norm: LayerNorm::new(self.width, NORM_EPSILON, device),
            attention: self.attention,
        }
    }
}

/// The network's activation and attention maps, as in the paper's figure 2.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// Each CNN stage's root mean square over channels: `[batch, time, rows, columns]`.
    pub stages: Vec<Tensor<4>>,
    /// Each block's attention.
    pub attention: Vec<AttentionMaps>,
}

/// From clips to tokens.
#[derive(Module, Debug)]
pub struct Encoder {
    stages: Vec<Stage>,
    patch_embedding: Conv,
    position: Depthwise,
    blocks: Vec<TransformerBlock>,
    norm: LayerNorm,
    #[module(skip)]
    attention: AttentionKind,
}

impl Encoder {
    /// From normalised clips `[batch, frames, height, width, 3]` to normalised tokens
    /// `[batch, time steps, rows, columns, width]`.
    pub fn forward(&self, clips: Tensor<5>) -> Tensor<5> {
        self.encode(clips, None)
    }

    /// The maps behind [`forward`](Self::forward).
    pub fn explain(&self, clips: Tensor<5>) -> Explanation {
        let mut explanation = Explanation::default();
        self.encode(clips, Some(&mut explanation));
        explanation
    }

    fn encode(&self, mut x: Tensor<5>, mut explanation: Option<&mut Explanation>) -> Tensor<5> {
        for stage in &self.stages {
            x = stage.forward(x);
            if let Some(explanation) = &mut explanation {
                explanation.stages.push(x.clone().square().mean_dim(4).sqrt().squeeze_dim(4));
            }
        }
        x = self.position.forward_with_skip(self.patch_embedding.forward(x));
        for block in &self.blocks {
            x = self.attention.apply_block(
                block,
                x,
                explanation
                    .as_mut()
                    .map(|explanation| explanation.attention.push_mut(AttentionMaps::default())),
            );
        }
        self.norm.forward(x)
    }
}

/// The whole classifier.
#[derive(Module, Debug)]
pub struct ConViViT {
    /// All but the last layer.
    pub encoder: Encoder,
    classifier: Linear,
}

impl ConViViT {
    /// Logits `[batch, classes]` for normalised clips `[batch, frames, height, width, 3]`.
    pub fn forward(&self, clips: Tensor<5>) -> Tensor<2> {
        let tokens = self.encoder.forward(clips).flatten::<3>(1, 3); // [batch, tokens, width]
        self.classifier.forward(mean_over_time(tokens.unsqueeze_dims(&[2, 3])).flatten(1, 3))
    }
}
