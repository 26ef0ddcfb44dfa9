//! A model's backbones as one module.

use burn::module::{
    Content, Devices, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor,
};
use burn::prelude::*;
use sfmvit_convivit::Explanation;
use sfmvit_ops::run_in_thread_pool;

use super::config::{BackbonesConfig, Normalization};
use super::registry::{BackboneKind, BackboneNetwork};

#[derive(Clone, Debug)]
struct Entry {
    kind: BackboneKind,
    normalization: Normalization,
    network: BackboneNetwork,
}

impl Entry {
    fn forward(&self, clips: &Tensor<5>) -> Vec<Tensor<5>> {
        run_in_thread_pool(&clips.device(), || {
            self.network.forward(self.normalization.apply(clips.clone()))
        })
    }
}

/// A model's backbones, in order. Each takes RGB values in 0..1 and applies its own normalisation.
#[derive(Clone, Debug)]
pub struct Backbones(Vec<Entry>);

impl Backbones {
    /// Networks with random weights.
    ///
    /// # Panics
    ///
    /// If `config` is not that of a valid [`ModelConfig`](crate::ModelConfig).
    pub fn new(config: &BackbonesConfig, device: &Device) -> Self {
        let entries = config.iter().map(|backbone| Entry {
            kind: backbone.network.kind(),
            normalization: backbone.normalization,
            network: backbone.network.init(device),
        });
        Self(entries.collect())
    }

    /// The kind of each backbone.
    pub fn list_kinds(&self) -> Vec<BackboneKind> {
        self.0.iter().map(|entry| entry.kind).collect()
    }

    /// Removes every backbone whose kind is not in `kinds`.
    pub fn retain_kinds(mut self, kinds: &[BackboneKind]) -> Self {
        self.0.retain(|entry| kinds.contains(&entry.kind));
        self
    }

    /// Replaces each network with the result of `transform`, which must keep its kind.
    pub fn map_networks(
        self,
        mut transform: impl FnMut(BackboneNetwork) -> BackboneNetwork,
    ) -> Self {
        let entries = self.0.into_iter();
        Self(entries.map(|entry| Entry { network: transform(entry.network), ..entry }).collect())
    }

    /// Every backbone's feature maps `[batch, time, rows, columns, channels]`, in order.
    pub fn forward(&self, clips: Tensor<5>) -> Vec<Tensor<5>> {
        self.0.iter().flat_map(|entry| entry.forward(&clips)).collect()
    }

    /// The feature maps of the backbone `kind`, or none if it is absent.
    pub fn forward_backbone(&self, kind: BackboneKind, clips: &Tensor<5>) -> Vec<Tensor<5>> {
        let entry = self.0.iter().find(|entry| entry.kind == kind);
        entry.map(|entry| entry.forward(clips)).unwrap_or_default()
    }

    /// ConViViT's activation and attention maps, if the model has that backbone.
    pub fn explain(&self, clips: &Tensor<5>) -> Option<Explanation> {
        self.0.iter().find_map(|Entry { network, normalization, .. }| {
            let BackboneNetwork::ConViViT(encoder) = network else { return None };
            Some(run_in_thread_pool(&clips.device(), || {
                encoder.explain(normalization.apply(clips.clone()))
            }))
        })
    }
}

// Tensor names contain the backbone's name, not its index, so removing a backbone renames nothing.
impl Module for Backbones {
    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        for entry in &self.0 {
            visitor.enter_module(entry.kind.name(), "Struct:Backbones");
            entry.network.visit(visitor);
            visitor.exit_module(entry.kind.name(), "Struct:Backbones");
        }
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        let map_entry = |entry: Entry| {
            mapper.enter_module(entry.kind.name(), "Struct:Backbones");
            let network = entry.network.map(mapper);
            mapper.exit_module(entry.kind.name(), "Struct:Backbones");
            Entry { network, ..entry }
        };
        Self(self.0.into_iter().map(map_entry).collect())
    }

    fn collect_devices(&self, devices: Devices) -> Devices {
        self.0.iter().fold(devices, |devices, entry| entry.network.collect_devices(devices))
    }

    fn fork(self, device: &Device) -> Self {
        self.map_networks(|network| network.fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        self.map_networks(|network| network.to_device(device))
    }

    fn train(self) -> Self {
        self.map_networks(Module::train)
    }

    fn valid(&self) -> Self {
        self.clone().map_networks(|network| network.valid())
    }

    fn materialize(self) -> Self {
        self.map_networks(Module::materialize)
    }
}

impl ModuleDisplayDefault for Backbones {
    fn content(&self, content: Content) -> Option<Content> {
        content.add_formatted(&format!("{:?}", self.list_kinds())).optional()
    }
}

impl ModuleDisplay for Backbones {}
