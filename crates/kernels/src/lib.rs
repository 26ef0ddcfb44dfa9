//! CPU kernels for video networks, on channels-last slices.
//!
//! Every matmul, whether in a linear layer, a convolution or attention, runs on one GEMM
//! microkernel, selected at run time for the processor and the [`Precision`]. Inputs and outputs
//! are always `f32`, and tasks run on Rayon's global thread pool.
//!
//! ```
//! use sfmvit_kernels::{Activation, Engine, PackedWeights, Precision, Window, convolve};
//!
//! // A linear layer from 2 to 3 channels, on one row.
//! let weights = [1.0, 0.0, 0.0, 1.0, -1.0, -1.0];
//! let packed = PackedWeights::new(Engine::best(Precision::F32), &weights, 3, None);
//! let output = convolve(&[2.0, 5.0], &Window::from_matrix(1, 2), &packed, None, Activation::Relu);
//! assert_eq!(*output, [2.0, 5.0, 0.0]);
//! ```
//!
//! # Panics
//!
//! Kernels panic if a slice's length does not match the shape argument.

mod attention;
pub mod backward;
mod buffer;
mod channels;
mod conv;
mod depthwise;
mod engine;
mod engine_selection;
mod im2col;
mod layout;
mod math;
mod matmul;
mod memory;
mod microkernel;
mod norm;
mod pack;
mod parallel;
mod pooling;
mod scratch;
mod weights;
mod width_folding;
mod window;

pub use attention::{AttentionShape, attention};
pub use buffer::{Buffer, acquire_buffer, release_memory};
pub use channels::{channel_affine, compute_channel_sums, dot_rows, scale_rows};
pub use conv::convolve;
pub use depthwise::{depthwise_conv, depthwise_conv_backward_weights};
pub use engine::{Engine, Precision};
pub use math::Activation;
pub use norm::layer_norm;
pub use pooling::{max_pool, mean_rows};
pub use weights::PackedWeights;
pub use window::{ConvGeometry, Window};
