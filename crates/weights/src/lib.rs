//! Named tensors that are read on demand from safetensors and PyTorch files, and loaded into Burn
//! modules.
//!
//! This crate is used instead of `burn-store` because of how it reads:
//!
//! - **Lazily.** [`Weights::load_prepared`] reads one tensor at a time, as its layer is packed, so a
//!   model is never in memory twice. [`LazyTensor::select_rows`] reads only the rows of a token
//!   embedding that a prompt uses.
//! - **Strictly.** A missing or unexpected tensor, or a shape mismatch, is always an error, and is
//!   reported before any value is read.
//!
//! The repository's `docs/performance.md` has the measured memory use and loading time.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_ops::Linear;
//! use sfmvit_weights::{StorageDtype, Weights};
//!
//! let (device, directory) = (Device::flex(), tempfile::tempdir()?);
//! let path = directory.path().join("layer.safetensors");
//! Weights::from_module(&Linear::new(4, 2, &device)).save(&path, StorageDtype::Bf16)?;
//!
//! let weights = Weights::open(&path)?; // Reads only the header.
//! assert_eq!(weights.count_parameters(), 10);
//! assert!(weights.load(Linear::new(4, 2, &device)).is_ok());
//! assert!(weights.load(Linear::new(4, 3, &device)).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dtype;
mod error;
mod file;
mod fingerprint;
mod module;
#[cfg(feature = "autodiff")]
pub mod parameters;
mod pytorch;
mod safetensors;
mod tensor;
mod weights;

pub use dtype::StorageDtype;
pub use error::{Error, Result};
pub use fingerprint::Fingerprint;
pub use pytorch::TRAINING_CONFIG_KEY;
pub use tensor::LazyTensor;
pub use weights::Weights;
