//! Contrastive vision-language encoders: SigLIP (Zhai et al., 2023; SigLIP 2 has the same layers)
//! for images, X-CLIP (Ni et al., 2022) for clips, and the text encoders of both.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_clip::SiglipConfig;
//! use sfmvit_vit::{GeluKind, ImageVitConfig, TransformerConfig};
//!
//! let device = Device::flex();
//! let transformer = TransformerConfig {
//!     width: 16,
//!     depth: 1,
//!     head_count: 2,
//!     mlp_width: 32,
//!     activation: GeluKind::Tanh,
//!     epsilon: 1e-6,
//! };
//! let vit = ImageVitConfig { image_size: 32, patch_size: 16, transformer };
//! let siglip = SiglipConfig { vit, frame_count: 1 }.init(&device);
//! assert_eq!(siglip.embed_images(Tensor::zeros([3, 32, 32, 3], &device)).dims(), [3, 16]);
//! ```

mod prompt_generator;
mod siglip;
mod text;
mod xclip;

pub use prompt_generator::{PromptGenerator, PromptGeneratorConfig};
pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};
pub use siglip::{Siglip, SiglipConfig};
pub use text::{TextEncoder, TextEncoderConfig};
pub use xclip::{Xclip, XclipConfig, XclipFeatures};
