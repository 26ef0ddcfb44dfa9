//! The video transformer of VideoMAE v2 (Wang et al., 2023): joint attention over all the
//! tubelets of a clip, at any clip length and frame size. [`ImageVit`] is the image model.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_vit::{Layers, Precision, VitConfig};
//!
//! let device = Device::flex();
//! let vit = VitConfig { depth: 1, ..VitConfig::small() }.init(&device).prepare(Precision::Auto);
//! let clip = Tensor::zeros([1, 4, 28, 42, 3], &device); // batch, time, height, width, colour
//! assert_eq!(vit.forward(clip).dims(), [1, 2, 2, 3, 384]);
//! ```

mod image;
mod positions;

use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{
    MAX_CHANNELS, MAX_DEPTH, assert_valid, check_epsilon, check_heads, check_range,
};
use sfmvit_ops::{Conv, ConvGeometry, LayerNorm, TransformerBlock, TransformerBlockConfig};

pub use image::{GeluKind, ImageVit, ImageVitConfig, TransformerConfig};
pub use positions::resample_positions;
use positions::{LearnedPositions, SinusoidalPositions};

pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};

fn default_epsilon() -> f64 {
    1e-6
}

/// The sizes of a [`Vit`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VitConfig {
    /// The side of a token, in pixels.
    #[serde(rename = "patch")]
    pub patch_size: usize,
    /// The frames in a token.
    #[serde(rename = "tubelet")]
    pub tubelet_size: usize,
    /// A token's channels.
    pub width: usize,
    /// The number of blocks.
    pub depth: usize,
    /// Attention heads. Their number divides `width`.
    #[serde(rename = "heads")]
    pub head_count: usize,
    /// The MLP's hidden channels.
    #[serde(rename = "mlp")]
    pub mlp_width: usize,
    /// Rows and columns of tokens, for a model that has learned positions and a class token at
    /// each time step, as one started from image weights does. That fixes the frame size. Without
    /// it, positions are fixed sinusoids.
    pub learned_grid: Option<[usize; 2]>,
    /// Whether a layer norm follows the last block. SFMViT has none.
    pub final_norm: bool,
    /// What the layer norms add to the variance.
    #[serde(default = "default_epsilon")]
    pub epsilon: f64,
    /// The side of a square of tokens for which the sinusoids are made, and from which they are
    /// resampled to the frame's shape. Without it they are made for the clip as it is.
    #[serde(default, rename = "sinusoid_side")]
    pub sinusoid_grid_size: Option<usize>,
    /// Whether the output is the first token alone, as a map of one cell.
    #[serde(default, rename = "first_token")]
    pub first_token_pooling: bool,
}

impl burn::config::Config for VitConfig {}

impl VitConfig {
    fn from_sizes(width: usize, depth: usize, head_count: usize, mlp_width: usize) -> Self {
        Self {
            patch_size: 14,
            tubelet_size: 2,
            width,
            depth,
            head_count,
            mlp_width,
            learned_grid: None,
            final_norm: false,
            epsilon: default_epsilon(),
            sinusoid_grid_size: None,
            first_token_pooling: false,
        }
    }

    /// ViT-S/14.
    pub fn small() -> Self {
        Self::from_sizes(384, 12, 6, 1536)
    }

    /// ViT-B/16.
    pub fn base() -> Self {
        Self { patch_size: 16, ..Self::from_sizes(768, 12, 12, 3072) }
    }

    /// ViT-L/16.
    pub fn large() -> Self {
        Self { patch_size: 16, ..Self::from_sizes(1024, 24, 16, 4096) }
    }

    /// ViT-H/16.
    pub fn huge() -> Self {
        Self { patch_size: 16, ..Self::from_sizes(1280, 32, 16, 5120) }
    }

    /// ViT-g/14, as in SFMViT.
    pub fn giant() -> Self {
        Self::from_sizes(1408, 40, 16, 6144)
    }

    /// The time steps, rows and columns of tokens for a clip of `[frames, height, width]`.
    pub fn get_grid_size(&self, clip: [usize; 3]) -> [usize; 3] {
        self.get_tubelet_geometry().output_size(clip)
    }

    fn get_tubelet_geometry(&self) -> ConvGeometry {
        ConvGeometry::non_overlapping([self.tubelet_size, self.patch_size, self.patch_size])
    }

    /// Checks that the network can be built. Errors name the keys of the serialised form.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_heads(self.width, self.head_count)?;
        check_range("mlp", self.mlp_width, 1..=MAX_CHANNELS)?;
        check_range("depth", self.depth, 1..=MAX_DEPTH)?;
        check_range("patch", self.patch_size, 1..=256)?;
        check_range("tubelet", self.tubelet_size, 1..=256)?;
        check_range("sinusoid_side", self.sinusoid_grid_size.unwrap_or(1), 1..=128)?;
        for size in self.learned_grid.into_iter().flatten() {
            check_range("learned_grid", size, 1..=MAX_CHANNELS)?;
        }
        check_epsilon(self.epsilon)
    }

    /// Checks that the network can be built, and can run on clips of `[frames, height, width]`.
    pub fn validate_input(&self, clip: [usize; 3]) -> Result<(), ConfigError> {
        self.validate()?;
        let [steps, rows, columns] = self.get_grid_size(clip);
        if steps * rows * columns == 0 {
            let (tubelet, patch) = (self.tubelet_size, self.patch_size);
            return Err(ConfigError(format!(
                "tubelet ({tubelet}) and patch ({patch}) make a token larger than the clip {clip:?}"
            )));
        }
        match self.learned_grid {
            Some(grid) if grid != [rows, columns] => Err(ConfigError(format!(
                "learned_grid is {grid:?}, but the frame size gives [{rows}, {columns}] tokens"
            ))),
            _ => Ok(()),
        }
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> Vit {
        assert_valid(self.validate());
        let norm = || LayerNorm::new(self.width, self.epsilon as f32, device);
        let block = TransformerBlockConfig::new(
            self.width,
            self.head_count,
            self.mlp_width,
            self.epsilon as f32,
        );
        Vit {
            patch_embedding: Conv::new(3, self.width, self.get_tubelet_geometry(), device)
                .with_bias(),
            position_embedding: self
                .learned_grid
                .map(|grid| LearnedPositions::new(grid, self.width, device)),
            sinusoids: SinusoidalPositions::new(self.sinusoid_grid_size),
            blocks: (0..self.depth).map(|_| block.init(device)).collect(),
            norm: self.final_norm.then(norm),
            first_token_pooling: self.first_token_pooling,
        }
    }
}

/// The encoder, with no head.
#[derive(Module, Debug)]
pub struct Vit {
    patch_embedding: Conv,
    position_embedding: Option<LearnedPositions>,
    #[module(skip)]
    sinusoids: SinusoidalPositions,
    blocks: Vec<TransformerBlock>,
    norm: Option<LayerNorm>,
    first_token_pooling: bool,
}

impl Vit {
    /// From normalised clips `[batch, frames, height, width, 3]` to the map of tokens
    /// `[batch, time steps, rows, columns, width]`.
    pub fn forward(&self, clips: Tensor<5>) -> Tensor<5> {
        let map = self.patch_embedding.forward(clips);
        let [batch, steps, rows, columns, width] = map.dims();
        let cells = rows * columns;
        let patches = map.reshape([batch, steps, cells, width]);
        let positioned = match &self.position_embedding {
            Some(position_embedding) => position_embedding.forward(patches), // [batch, steps, 1 + cells, width]
            None => self.sinusoids.forward(patches, [rows, columns]),
        };
        let tokens_per_step = positioned.dims()[2];

        let mut x = positioned.reshape([batch, steps * tokens_per_step, width]);
        for block in &self.blocks {
            x = block.forward(x, None);
        }
        if let Some(norm) = &self.norm {
            x = norm.forward(x);
        }
        if self.first_token_pooling {
            return x.narrow(1, 0, 1).reshape([batch, 1, 1, 1, width]);
        }
        let patches = x.reshape([batch, steps, tokens_per_step, width]).narrow(
            2,
            tokens_per_step - cells,
            cells,
        );
        patches.reshape([batch, steps, rows, columns, width])
    }
}
