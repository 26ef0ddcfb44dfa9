//! Each network at its published size.

use criterion::Criterion;
use sfmvit::acar_head::AcarConfig;
use sfmvit::burn::prelude::*;
use sfmvit::convivit::ConViViTConfig;
use sfmvit::detr::DetrConfig;
use sfmvit::fusion::{FusionConfig, PooledFeatureMap, StreamConfig};
use sfmvit::slowfast::SlowFastConfig;
use sfmvit::vit::VitConfig;

use crate::common::{bench_all_precisions, create_random_tensor};

pub fn run(criterion: &mut Criterion) {
    let create_clip =
        |frame_count, device: &Device| create_random_tensor([1, frame_count, 224, 224, 3], device);
    for (name, config) in [
        ("vit-small", VitConfig::small()),
        ("vit-giant-2", VitConfig { depth: 2, ..VitConfig::giant() }),
    ] {
        bench_all_precisions(
            criterion,
            name,
            |device| (config.init(device), create_clip(32, device)),
            |vit, x| vit.forward(x),
        );
    }
    let create_slowfast =
        |device: &Device| (SlowFastConfig::r50().init(device), create_clip(32, device));
    bench_all_precisions(criterion, "slowfast-r50", create_slowfast, |network, x| {
        network.forward(x)[0].clone()
    });
    let create_fusion = |device: &Device| {
        (
            FusionConfig { streams: vec![StreamConfig::aligned(1408)] }.init(device),
            create_random_tensor([1, 16, 16, 16, 1408], device),
        )
    };
    bench_all_precisions(criterion, "fusion", create_fusion, |fusion, map| {
        fusion.forward(vec![PooledFeatureMap::from_map(map)])
    });
    for actor_count in [1, 5, 100] {
        let config = AcarConfig {
            channels: 3712,
            reduced_channels: 1024,
            hidden_channels: 512,
            action_count: 50,
        };
        let create_head = |device: &Device| {
            (config.init(device), create_random_tensor([1, 14, 14, 3712], device))
        };
        bench_all_precisions(
            criterion,
            &format!("acar-{actor_count}"),
            create_head,
            |head, map| head.forward(map, &[vec![[0.2, 0.1, 0.5, 0.9]; actor_count]]),
        );
    }
    let create_detr = |device: &Device| {
        (DetrConfig::r50().init(device), create_random_tensor([1, 750, 1333, 3], device))
    };
    bench_all_precisions(criterion, "detr-r50", create_detr, |detr, image| {
        detr.forward(image).logits
    });
    let create_convivit =
        |device: &Device| (ConViViTConfig::small().init(101, device), create_clip(16, device));
    bench_all_precisions(criterion, "convivit-small", create_convivit, |network, x| {
        network.forward(x)
    });
}
