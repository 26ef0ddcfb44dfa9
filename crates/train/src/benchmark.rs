//! A training step without a dataset, for benchmarks.

use burn::prelude::*;
use sfmvit_acar_head::Corners;
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_models::{BackboneKind, DetectionHead, Head, Model, PooledHead};
use sfmvit_ops::Precision;

use crate::error::Result;
use crate::optimizer::NetworkOptimizer;
use crate::partition::Partition;
use crate::settings::{FrozenBatchNorm, Settings};

/// Returns a function that runs one step of `model`'s default recipe on `clips` and `boxes`, with no
/// feature cache. It is only for timing: the loss is the mean square of the logits.
pub fn create_benchmark_step(
    model: &Model,
    precision: Precision,
    clips: Tensor<5>,
    boxes: Vec<Vec<Corners>>,
) -> Result<Box<dyn FnMut() -> Result<()>>> {
    if model.config().head.is_detection() {
        let [_, _, height, width, _] = clips.dims();
        create_step(model, precision, clips, move |head: &DetectionHead, features| {
            head.forward(features, &boxes, (width as u32, height as u32))
        })
    } else {
        create_step(model, precision, clips, |head: &PooledHead, features| head.forward(&features))
    }
}

fn create_step<H: Head + 'static>(
    model: &Model,
    precision: Precision,
    clips: Tensor<5>,
    compute_logits: impl Fn(&H, Vec<PooledFeatureMap>) -> Tensor<2> + 'static,
) -> Result<Box<dyn FnMut() -> Result<()>>> {
    let mut settings = Settings::from_model(model.config().clone(), true)?;
    settings.freeze_batch_norm = FrozenBatchNorm::SlowFast;
    let Partition { frozen, trainable } =
        Partition::<H>::new(model, &settings, &clips.device(), precision)?;
    let mut optimizer = NetworkOptimizer::new(trainable, settings.optimizer);
    let device = clips.device().autodiff();
    Ok(Box::new(move || {
        let (network, mut features) = (optimizer.network(), Vec::new());
        for kind in BackboneKind::ALL {
            for map in
                frozen.forward_backbone(kind, &clips).into_iter().map(PooledFeatureMap::from_map)
            {
                features.push(PooledFeatureMap::concat_batch([map].iter(), &device));
            }
            let maps = network.backbones.forward_backbone(kind, &clips.clone().autodiff());
            features.extend(maps.into_iter().map(PooledFeatureMap::from_map));
        }
        let loss = compute_logits(&network.head, features).square().mean();
        optimizer.accumulate_gradients(loss);
        optimizer.step(1e-6).map(drop)
    }))
}
