//! The list of backbones, and the enums that are generated from it.

use burn::module::{Devices, ModuleMapper, ModuleVisitor};
use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_fusion::StreamConfig;

use super::architecture::{BackboneArchitecture, BackboneInput};
use crate::error::Result;

macro_rules! register_backbones {
    ($($variant:ident = $name:literal: $config:ty => $network:ty),+ $(,)?) => {
        /// The type of a backbone.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum BackboneKind {
            $(#[doc = concat!("`", $name, "`.")] #[serde(rename = $name)] $variant),+
        }

        impl BackboneKind {
            /// Every kind, in the order of their streams.
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$variant),+];

            /// The backbone's key in a serialised configuration.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }

            /// The prefix of the backbone's tensor names in a model's weights.
            pub fn tensor_prefix(self) -> &'static str {
                match self { $(Self::$variant => concat!("backbones.", $name, ".")),+ }
            }
        }

        /// The configuration of any backbone's network.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum NetworkConfig {
            $(#[doc = concat!("`", $name, "`.")] $variant($config)),+
        }

        $(impl From<$config> for NetworkConfig {
            fn from(config: $config) -> Self {
                Self::$variant(config)
            }
        })+

        impl NetworkConfig {
            /// The type of the backbone.
            pub fn kind(&self) -> BackboneKind {
                match self { $(Self::$variant(_) => BackboneKind::$variant),+ }
            }

            /// The network's display name, and a summary of its sizes.
            pub fn describe(&self) -> (&'static str, String) {
                match self { $(Self::$variant(config) => config.describe()),+ }
            }

            /// One entry for each of the network's feature maps.
            pub fn get_streams(&self) -> Vec<StreamConfig> {
                match self { $(Self::$variant(config) => config.get_streams()),+ }
            }

            pub(super) fn validate_backbone(&self, input: BackboneInput) -> Result<[usize; 2]> {
                match self { $(Self::$variant(config) => config.validate_backbone(input)),+ }
            }

            pub(super) fn from_json(kind: BackboneKind, fields: serde_json::Value) -> serde_json::Result<Self> {
                match kind {
                    $(BackboneKind::$variant => serde_json::from_value(fields).map(Self::$variant)),+
                }
            }

            pub(super) fn init(&self, device: &Device) -> BackboneNetwork {
                match self {
                    $(Self::$variant(config) => BackboneNetwork::$variant(Box::new(config.init_network(device)))),+
                }
            }
        }

        /// The network of any backbone.
        #[derive(Clone, Debug)]
        pub enum BackboneNetwork {
            $(#[doc = concat!("`", $name, "`.")] $variant(Box<$network>)),+
        }

        impl BackboneNetwork {
            pub(super) fn forward(&self, clips: Tensor<5>) -> Vec<Tensor<5>> {
                match self { $(Self::$variant(network) => <$config as BackboneArchitecture>::forward(network, clips)),+ }
            }
        }

        // Burn's derive would put the variant's Rust name into tensor names.
        impl Module for BackboneNetwork {
            fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
                match self { $(Self::$variant(network) => Module::visit(&**network, visitor)),+ }
            }

            fn collect_devices(&self, devices: Devices) -> Devices {
                match self { $(Self::$variant(network) => Module::collect_devices(&**network, devices)),+ }
            }

            fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
                match self { $(Self::$variant(network) => Self::$variant(Module::map(*network, mapper).into())),+ }
            }

            fn fork(self, device: &Device) -> Self {
                match self { $(Self::$variant(network) => Self::$variant(Module::fork(*network, device).into())),+ }
            }

            fn to_device(self, device: &Device) -> Self {
                match self { $(Self::$variant(network) => Self::$variant(Module::to_device(*network, device).into())),+ }
            }

            fn train(self) -> Self {
                match self { $(Self::$variant(network) => Self::$variant(Module::train(*network).into())),+ }
            }

            fn valid(&self) -> Self {
                match self { $(Self::$variant(network) => Self::$variant(Module::valid(&**network).into())),+ }
            }

            fn materialize(self) -> Self {
                match self { $(Self::$variant(network) => Self::$variant(Module::materialize(*network).into())),+ }
            }
        }
    };
}

// The order is that of the streams in a fused map, so stored models depend on it: append only.
register_backbones! {
    SlowFast = "slowfast": sfmvit_slowfast::SlowFastConfig => sfmvit_slowfast::SlowFast,
    Vit = "vit": sfmvit_vit::VitConfig => sfmvit_vit::Vit,
    ConViViT = "convivit": sfmvit_convivit::ConViViTConfig => sfmvit_convivit::Encoder,
    Siglip = "siglip": sfmvit_clip::SiglipConfig => sfmvit_clip::Siglip,
    Xclip = "xclip": sfmvit_clip::XclipConfig => sfmvit_clip::Xclip,
}
