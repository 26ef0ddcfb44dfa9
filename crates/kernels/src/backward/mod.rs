//! Backward passes. Matmul operands may have any precision except int8; all other arithmetic is
//! f32.
//!
//! The order of each reduction depends only on the shapes, so results do not depend on the thread
//! count.

mod attention;
mod input;
mod pointwise;
mod weights;

pub use attention::attention_backward;
pub use input::conv_backward_input;
pub use pointwise::{gelu, gelu_backward, layer_norm_backward, max_pool_backward, relu_backward};
pub use weights::conv_backward_weights;
