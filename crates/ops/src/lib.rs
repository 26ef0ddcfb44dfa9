//! Layers and operations on Burn tensors with channels last.
//!
//! Each operation has a reference implementation in Burn's own operations, which runs on any device.
//! One backend extension replaces it with a kernel of our own where a backend has one. The same
//! `forward` trains and infers. [`Layers::prepare`] converts any module for inference.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_ops::{Activation, Conv, ConvGeometry, Layers, Precision};
//!
//! let device = Device::flex();
//! let layer = Conv::new(3, 8, ConvGeometry::same_padding([1, 3, 3]), &device)
//!     .with_norm()
//!     .with_activation(Activation::Relu)
//!     .prepare(Precision::Auto);
//! let clip = Tensor::<5>::ones([1, 4, 16, 16, 3], &device); // batch, time, height, width, channels
//! assert_eq!(layer.forward(clip).dims(), [1, 4, 16, 16, 8]);
//! ```
//!
//! As in Burn itself, a tensor of the wrong shape is a programming error and panics.

mod backend;
pub mod config;
mod device;
mod layer;
mod op;
mod optimizer;
mod precision;
mod prepare;
pub mod random;
mod traversal;

pub use config::ConfigError;
pub use device::{is_flex, is_gpu, portable, run_in_thread_pool, with_autodiff_context};
pub use layer::{
    Affine, Attention, BatchNorm, Conv, Depthwise, Embedding, LayerNorm, Linear, Mlp, Moments,
    NormPlacement, TransformerBlock, TransformerBlockConfig,
};
pub use op::{
    attention, attention_weights, channel_affine, channel_moments, create_causal_mask, gelu,
    layer_norm, masked_attention, max_pool, mean_over_time, sum_of_squares,
};
pub use optimizer::UpdateRule;
pub use precision::{Precision, PrecisionPolicy};
pub use prepare::{Layers, Prepared};
pub use sfmvit_kernels::{Activation, ConvGeometry, acquire_buffer, release_memory};
