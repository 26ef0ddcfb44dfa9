//! Whole networks: backbones and a head, built from a [`ModelConfig`]. Nothing here opens a file or
//! a connection.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_architectures::{Preset, Sfmvit};
//!
//! let device = Device::flex();
//! let network = Sfmvit::new(&Preset::SfmvitTiny.to_config(), &device)?;
//! let clip = Tensor::zeros([1, 8, 96, 96, 3], &device); // batch, time, height, width, colour
//! let boxes = vec![[0.1, 0.1, 0.5, 0.9]];
//! assert_eq!(network.forward(clip, &[boxes]).dims(), [1, 50]);
//! # Ok::<(), sfmvit_architectures::Error>(())
//! ```

mod backbones;
mod bank;
mod config;
mod error;
mod frame_features;
mod network;
pub mod phrases;
mod precision;
mod preset;
mod transfer;
pub mod views;

pub use backbones::{
    Backbone, BackboneKind, BackboneNetwork, Backbones, BackbonesConfig, NetworkConfig,
    Normalization,
};
pub use bank::FeatureBank;
pub use config::{
    DetectionConfig, HeadConfig, ModelConfig, PooledConfig, PooledFeatures, PooledNorm,
    ProbeConfig, RoiConfig, TextHeadConfig,
};
pub use error::{Error, Result};
pub use frame_features::{FeatureLayout, compute_frame_features};
pub use network::{
    Classifier, DetectionHead, Head, Network, PooledHead, ProbeHead, Sfmvit, TextHead,
    create_random_weights,
};
pub use precision::resolve_sensitive_precision;
pub use preset::Preset;
pub use transfer::{create_clip_tensor, read_finite_values, read_values};
