//! A model in memory.

use std::path::Path;

use burn::prelude::*;
use sfmvit_architectures::{
    Backbones, Error as ArchitectureError, Head, ModelConfig, Network, create_random_weights,
    phrases, resolve_sensitive_precision,
};
use sfmvit_core::LabelMap;
use sfmvit_import::ImportedModel;
use sfmvit_ops::{Precision, Prepared, random};
use sfmvit_weights::{Fingerprint, Weights};

use crate::error::Result;
use crate::text::TextEncoderSource;

/// A configuration, and weights with exactly the names and shapes of its network.
#[derive(Clone, Debug)]
pub struct Model {
    config: ModelConfig,
    weights: Weights,
    text_encoders: Vec<TextEncoderSource>,
}

impl Model {
    /// Checks that `config` is valid, and that `weights` [conform](Weights::conform_to) to its network.
    pub fn new(config: ModelConfig, weights: Weights) -> Result<Self> {
        let weights = weights.conform_to(&create_random_weights(&config, 0)?)?;
        Ok(Self { config, weights, text_encoders: Vec::new() })
    }

    /// An untrained model, whose weights depend only on `seed`.
    pub fn random(config: ModelConfig, seed: u64) -> Result<Self> {
        let weights = create_random_weights(&config, seed)?;
        Ok(Self { config, weights, text_encoders: Vec::new() })
    }

    /// The model in a checkpoint of a [supported layout](sfmvit_import::translate_model).
    pub fn from_checkpoint(checkpoint: Weights) -> Result<Self> {
        Self::from_imported(sfmvit_import::translate_model(checkpoint)?)
    }

    /// The model for a result of [`import`](sfmvit_import). Its text embeddings are not cached.
    pub fn from_imported(imported: ImportedModel) -> Result<Self> {
        let ImportedModel { config, weights, text_encoders } = imported;
        let text_encoders = text_encoders.into_iter().map(TextEncoderSource::new).collect();
        Ok(Self { text_encoders, ..Self::new(config, weights)? })
    }

    pub(crate) fn with_text_cache(mut self, directory: &Path) -> Self {
        for encoder in &mut self.text_encoders {
            encoder.cache_directory = Some(directory.into());
        }
        self
    }

    /// The architecture, preprocessing and labels.
    pub fn config(&self) -> &ModelConfig {
        &self.config
    }

    /// The tensors.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The text encoder of each backbone of an open-vocabulary model. Other models have none.
    pub fn text_encoders(&self) -> &[TextEncoderSource] {
        &self.text_encoders
    }

    /// A digest of the weights and the configuration, except the labels.
    pub fn compute_fingerprint(&self) -> Result<Fingerprint> {
        let ModelConfig { sampling, backbones, head, labels: _ } = &self.config;
        Ok(self.weights.compute_fingerprint()?.with_value((sampling, backbones, head)))
    }

    /// Sets the phrases that an open-vocabulary model scores, with ids from 1. A model with fixed
    /// labels is an error, and so is an empty or duplicate phrase.
    pub fn with_actions(self, actions: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        if !self.config.head.is_open_vocabulary() {
            return Err(ArchitectureError::FixedLabels.into());
        }
        self.with_labels(phrases::create_labels(actions)?)
    }

    /// Renames the actions, as in [`LabelMap::relabel`]. An open-vocabulary model takes any `labels`
    /// as its phrases.
    pub fn with_labels(mut self, labels: LabelMap) -> Result<Self> {
        if self.config.head.is_open_vocabulary() {
            phrases::validate_labels(&labels)?;
            self.config.labels = labels;
        } else {
            self.config.labels = self.config.labels.relabel(&labels)?;
        }
        Ok(self)
    }

    /// The precision that the model runs in on `device` when `precision` is requested.
    pub fn resolve_precision(&self, precision: Precision, device: &Device) -> Precision {
        if self.config.head.embeds_crops() {
            resolve_sensitive_precision(precision, device)
        } else {
            precision.resolve(device)
        }
    }

    /// Loads the network, and prepares it for inference.
    pub fn load_prepared<H: Head>(
        &self,
        device: &Device,
        precision: Precision,
    ) -> Result<Prepared<Network<H>>> {
        let device = device.clone().without_autodiff();
        let precision = self.resolve_precision(precision, &device);
        let network = self.create_lazy_network(&device)?;
        Ok(self.weights.load_prepared(network, precision, |network| network)?)
    }

    /// As [`load_prepared`](Self::load_prepared), for the backbones alone.
    pub fn load_backbones(
        &self,
        device: &Device,
        precision: Precision,
    ) -> Result<Prepared<Backbones>> {
        let device = device.clone().without_autodiff();
        let precision = self.resolve_precision(precision, &device);
        let backbones = random::with_seed(0, || Backbones::new(&self.config.backbones, &device));
        let weights = self.weights.strip_prefix("backbones.");
        Ok(weights.load_prepared(backbones, precision, |backbones| backbones)?)
    }

    /// Loads the network with its parameters, which can be trained on a device with autodiff.
    pub fn load_network<H: Head>(&self, device: &Device) -> Result<Network<H>> {
        Ok(self.weights.load(self.create_lazy_network(device)?)?)
    }

    /// The network with uninitialised parameters, to load weights into. The device's random generator
    /// is not advanced.
    pub fn create_lazy_network<H: Head>(&self, device: &Device) -> Result<Network<H>> {
        Ok(random::with_seed(0, || Network::new(&self.config, device))?)
    }
}
