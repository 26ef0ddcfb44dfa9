//! Translates checkpoints in other projects' layouts to a model configuration and weights.
//!
//! A layout maps each of our tensor names to a key in the checkpoint. Translation reads shapes and
//! leaves the values on disk. It is strict: a missing or unexpected tensor, or a shape mismatch, is an
//! error that names the checkpoint's key.
//!
//! ```no_run
//! use sfmvit_weights::Weights;
//!
//! let checkpoint = Weights::open("SLOWFAST_8x8_R50_DETECTION.pyth")?;
//! let model = sfmvit_import::translate_model(checkpoint)?;
//! assert_eq!(model.config.labels.len(), 60);
//! # Ok::<(), sfmvit_import::Error>(())
//! ```

pub mod authors;
mod ava;
mod checkpoint;
mod clip;
pub mod detr;
mod error;
mod family;
pub mod image;
mod keys;
mod layouts;
mod mmaction;
mod model;
mod pytorchvideo;
mod training_config;
pub mod transformers;
mod transformers_files;
mod videomae;
mod vit;

pub use error::{Error, Result};
pub use layouts::translate_model;
pub use model::{ImportedModel, ImportedTextEncoder};
