//! Opening and saving models: model directories, checkpoints and published names.
//!
//! A [`Model`] is a [`ModelConfig`] and [`Weights`], which stay on disk until a network is loaded.
//! This crate re-exports `sfmvit-architectures`, `sfmvit-weights` and, as [`import`], `sfmvit-import`.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_models::{Model, Preset, Sfmvit, StorageDtype};
//! use sfmvit_ops::{Precision, Prepared};
//!
//! let directory = tempfile::tempdir()?;
//! let path = directory.path().join("model");
//! Model::random(Preset::SfmvitTiny.to_config(), 0)?.save(&path, StorageDtype::F32)?;
//!
//! let device = Device::flex();
//! let network: Prepared<Sfmvit> = Model::open(&path)?.load_prepared(&device, Precision::Auto)?;
//! let clip = Tensor::zeros([1, 8, 96, 96, 3], &device);
//! assert_eq!(network.forward(clip, &[vec![[0.1, 0.1, 0.5, 0.9]]]).dims(), [1, 50]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod directory;
mod error;
pub mod hub;
mod migration;
mod model;
mod pinned;
mod published;
pub mod text;

pub use error::{Error, Result};
pub use migration::{mark_current_format, migrate_weights};
pub use model::Model;
pub use published::{Location, PublishedModel};
pub use sfmvit_architectures::{
    Backbone, BackboneKind, BackboneNetwork, Backbones, BackbonesConfig, Classifier,
    DetectionConfig, DetectionHead, Error as ArchitectureError, FeatureBank, FeatureLayout, Head,
    HeadConfig, ModelConfig, Network, NetworkConfig, Normalization, PooledConfig, PooledFeatures,
    PooledHead, PooledNorm, Preset, ProbeConfig, ProbeHead, RoiConfig, Sfmvit, TextHead,
    TextHeadConfig, compute_frame_features, create_clip_tensor, read_finite_values, read_values,
    resolve_sensitive_precision, views,
};
pub use sfmvit_import as import;
#[cfg(feature = "autodiff")]
pub use sfmvit_weights::parameters;
pub use sfmvit_weights::{Error as WeightsError, Fingerprint, LazyTensor, StorageDtype, Weights};
