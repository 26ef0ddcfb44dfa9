//! The configuration of a model's backbones.

use std::collections::BTreeMap;
use std::ops::Deref;

use burn::prelude::*;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sfmvit_fusion::StreamConfig;
use sfmvit_ops::channel_affine;

use super::architecture::BackboneInput;
use super::registry::{BackboneKind, NetworkConfig};
use crate::error::{Result, require};

/// `(value / 255 − mean) / std` for red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Normalization {
    /// The mean of each channel.
    pub mean: [f32; 3],
    /// The standard deviation of each channel.
    #[serde(rename = "deviation")]
    pub std: [f32; 3],
}

impl Normalization {
    /// SlowFast's statistics, which SFMViT uses for both backbones.
    pub const KINETICS: Self = Self { mean: [0.45; 3], std: [0.225; 3] };
    /// ImageNet's statistics, which most image models use.
    pub const IMAGENET: Self = Self { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };

    /// Normalises RGB values in 0..1. The last axis holds the channels.
    pub fn apply<const D: usize>(&self, pixels: Tensor<D>) -> Tensor<D> {
        let scale = self.std.map(f32::recip);
        let shift = [0, 1, 2].map(|channel| -self.mean[channel] * scale[channel]);
        let [scale, shift] =
            [scale, shift].map(|values| Tensor::from_floats(values, &pixels.device()));
        channel_affine(pixels, scale, shift, None, false)
    }
}

/// A network's configuration, and the input normalisation that it was trained with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backbone<T = NetworkConfig> {
    /// The network's configuration.
    pub network: T,
    /// The normalisation of its input.
    pub normalization: Normalization,
}

impl Backbone {
    /// A backbone from any network's configuration.
    pub fn new(network: impl Into<NetworkConfig>, normalization: Normalization) -> Self {
        Self { network: network.into(), normalization }
    }

    /// Checks that the backbone can be built, and run on `input`. Returns its feature map's rows and
    /// columns.
    pub(crate) fn validate(&self, input: BackboneInput) -> Result<[usize; 2]> {
        let Normalization { mean, std } = self.normalization;
        let key = format!("backbones.{}.normalization", self.network.kind().name());
        require(
            mean.iter().all(|value| value.is_finite()),
            format!("{key}.mean must be finite, got {mean:?}"),
        )?;
        require(
            std.iter().all(|value| value.is_normal() && *value > 0.0),
            format!("{key}.deviation must be above 0, got {std:?}"),
        )?;
        self.network.validate_backbone(input)
    }
}

/// A list of backbones in the order of [`BackboneKind::ALL`], with at most one of each kind. It is
/// serialised as a map whose keys are the kinds' names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BackbonesConfig(Vec<Backbone>);

impl BackbonesConfig {
    /// Sorts `backbones`. Of several of one kind, the last is kept.
    pub fn new(backbones: impl IntoIterator<Item = Backbone>) -> Self {
        let by_kind = backbones.into_iter().map(|backbone| (backbone.network.kind(), backbone));
        Self(BTreeMap::from_iter(by_kind).into_values().collect())
    }

    /// The kind of each backbone.
    pub fn list_kinds(&self) -> Vec<BackboneKind> {
        self.0.iter().map(|backbone| backbone.network.kind()).collect()
    }

    /// Removes every backbone whose kind is not in `kinds`.
    pub fn retain_kinds(mut self, kinds: &[BackboneKind]) -> Self {
        self.0.retain(|backbone| kinds.contains(&backbone.network.kind()));
        self
    }

    /// The network of `kind`, if it is present.
    pub fn get_network(&self, kind: BackboneKind) -> Option<&NetworkConfig> {
        self.0.iter().map(|backbone| &backbone.network).find(|network| network.kind() == kind)
    }

    /// Replaces the network of the backbone of the same kind, if it is present.
    pub fn set_network(&mut self, network: impl Into<NetworkConfig>) {
        let network = network.into();
        if let Some(backbone) =
            self.0.iter_mut().find(|backbone| backbone.network.kind() == network.kind())
        {
            backbone.network = network;
        }
    }

    /// One entry for each feature map of each backbone.
    pub fn get_streams(&self) -> Vec<StreamConfig> {
        self.0.iter().flat_map(|backbone| backbone.network.get_streams()).collect()
    }
}

impl Deref for BackbonesConfig {
    type Target = [Backbone];

    fn deref(&self) -> &[Backbone] {
        &self.0
    }
}

impl Serialize for BackbonesConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.0.iter().map(|backbone| (backbone.network.kind().name(), backbone)))
    }
}

impl<'de> Deserialize<'de> for BackbonesConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Format 1 has null for an absent backbone.
        type Entries = BTreeMap<BackboneKind, Option<Backbone<serde_json::Value>>>;
        let mut backbones = Vec::new();
        for (kind, entry) in Entries::deserialize(deserializer)? {
            let Some(Backbone { network, normalization }) = entry else { continue };
            let network = NetworkConfig::from_json(kind, network)
                .map_err(|cause| D::Error::custom(format!("{}.network: {cause}", kind.name())))?;
            backbones.push(Backbone { network, normalization });
        }
        Ok(Self(backbones))
    }
}
