//! Partitioning a model into frozen and trainable parts.

use burn::prelude::*;
use sfmvit_models::{BackboneNetwork, Backbones, Head, Model, Network};
use sfmvit_ops::{Layers, Precision, Prepared};

use crate::error::Result;
use crate::settings::{FrozenBatchNorm, Settings};

pub(crate) struct Partition<H> {
    pub frozen: Prepared<Backbones>,
    /// The other backbones and the head, on a device with autodiff.
    pub trainable: Network<H>,
}

impl<H: Head> Partition<H> {
    pub fn new(
        model: &Model,
        settings: &Settings,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        let kinds = model.config().backbones.list_kinds().into_iter();
        let (frozen_kinds, trainable_kinds): (Vec<_>, Vec<_>) =
            kinds.partition(|kind| settings.frozen_backbones.contains(kind));
        let device = device.clone().without_autodiff();
        let skeleton = model.create_lazy_network::<H>(&device)?;
        let frozen = model.weights().load_prepared(skeleton, precision, |network| {
            network.backbones.retain_kinds(&frozen_kinds)
        })?;

        let skeleton = model.create_lazy_network::<H>(&device.autodiff())?;
        let mut trainable = model.weights().load_part(skeleton, |network| Network {
            backbones: network.backbones.retain_kinds(&trainable_kinds),
            ..network
        })?;
        trainable = trainable.mixed(precision);
        trainable.head.set_dropout(settings.dropout as f32);
        trainable.backbones = trainable.backbones.map_networks(|network| {
            let BackboneNetwork::SlowFast(mut slowfast) = network else { return network };
            match settings.freeze_batch_norm {
                FrozenBatchNorm::SlowFast => *slowfast = slowfast.freeze_batch_norm(),
                FrozenBatchNorm::Slow => slowfast.slow = slowfast.slow.freeze_batch_norm(),
                FrozenBatchNorm::None | FrozenBatchNorm::Pretrained | FrozenBatchNorm::All => {}
            }
            BackboneNetwork::SlowFast(slowfast)
        });
        if settings.freeze_batch_norm == FrozenBatchNorm::All {
            trainable = trainable.freeze_batch_norm();
        }
        Ok(Self { frozen, trainable })
    }
}
