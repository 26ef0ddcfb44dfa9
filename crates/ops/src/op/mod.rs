//! Operations. Each runs its backend's kernel if there is one, and otherwise its reference
//! implementation in Burn's own operations.

mod activation;
mod attention;
mod conv;
mod norm;
mod pool;

pub(crate) use activation::activate;
pub use activation::gelu;
pub(crate) use attention::attention_with_precision;
pub use attention::{attention, attention_weights, create_causal_mask, masked_attention};
pub(crate) use conv::{conv, depthwise};
pub(crate) use norm::scale_rows;
pub use norm::{channel_affine, channel_moments, layer_norm, sum_of_squares};
pub use pool::{max_pool, mean_over_time};
