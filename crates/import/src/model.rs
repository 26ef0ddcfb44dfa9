//! The result of a translation.

use std::path::PathBuf;

use sfmvit_architectures::{BackboneKind, ModelConfig};
use sfmvit_clip::TextEncoderConfig;
use sfmvit_core::LabelMap;
use sfmvit_ops::config::MAX_CHANNELS;
use sfmvit_weights::Weights;

/// A model that was translated from another layout.
#[derive(Clone, Debug)]
pub struct ImportedModel {
    /// The architecture, preprocessing and labels.
    pub config: ModelConfig,
    /// The tensors, with the names and shapes of the network for `config`.
    pub weights: Weights,
    /// One for each backbone of an open-vocabulary model, and otherwise empty.
    pub text_encoders: Vec<ImportedTextEncoder>,
}

/// The text encoder that was trained together with a backbone.
#[derive(Clone, Debug)]
pub struct ImportedTextEncoder {
    /// The backbone that shares its embedding space.
    pub kind: BackboneKind,
    /// The encoder's configuration.
    pub config: TextEncoderConfig,
    /// The tensors, with the names and shapes of the network for `config`.
    pub weights: Weights,
    /// The trained factor from cosine similarity to logit.
    pub logit_scale: f32,
    /// The path of its `tokenizer.json`.
    pub tokenizer_path: PathBuf,
}

/// Labels for a checkpoint that has no action names.
pub(crate) fn create_numbered_labels(action_count: usize) -> LabelMap {
    // One label over the limit fails validation, so a corrupt count needs no large allocation.
    LabelMap::numbered(action_count.min(MAX_CHANNELS + 1))
}
