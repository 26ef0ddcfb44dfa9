//! Layers: operations together with their parameters.

mod affine;
mod block;
mod depthwise;
mod embedding;
mod norm;
mod transformer;

pub(crate) use affine::PackingJob;
pub use affine::{Affine, Conv, Linear};
pub use block::{NormPlacement, TransformerBlock, TransformerBlockConfig};
pub use depthwise::Depthwise;
pub use embedding::Embedding;
pub(crate) use norm::Momentum;
pub use norm::{BatchNorm, LayerNorm, Moments};
pub use transformer::{Attention, Mlp};
