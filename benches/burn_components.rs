//! sfmvit's optimiser and weight loader against Burn's, on ViT-B (86 million parameters) on the CPU.

use std::hint::black_box;
use std::time::{Duration, Instant};

use burn_optim::{AdamWConfig, GradientsParams};
use burn_store::{ModuleSnapshot, SafetensorsStore};
use criterion::{Criterion, SamplingMode};
use sfmvit::burn::prelude::*;
use sfmvit::models::{StorageDtype, Weights};
use sfmvit::train::{NetworkOptimizer, OptimizerKind, OptimizerSettings};
use sfmvit::vit::{Layers, Precision, Vit, VitConfig};

pub fn run(criterion: &mut Criterion) {
    compare_optimizers(criterion);
    compare_loaders(criterion);
}

/// A loss on one token, which gives every parameter a gradient.
fn compute_loss(vit: &Vit, device: &Device) -> Tensor<1> {
    vit.forward(Tensor::ones([1, 2, 16, 16, 3], device)).square().mean()
}

/// One AdamW step, without the forward and backward passes.
fn compare_optimizers(criterion: &mut Criterion) {
    let device = Device::flex().autodiff();
    let mut group = criterion.benchmark_group("adamw-step");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function("sfmvit", |bencher| {
        let settings = OptimizerSettings {
            kind: OptimizerKind::AdamW,
            momentum: 0.9,
            weight_decay: 0.05,
            max_grad_norm: 0.0,
        };
        let mut optimizer = NetworkOptimizer::new(VitConfig::base().init(&device), settings);
        bencher.iter_custom(|step_count| {
            time_steps(step_count, || {
                optimizer.accumulate_gradients(compute_loss(optimizer.network(), &device));
                let start = Instant::now();
                optimizer.step(1e-5).unwrap();
                start.elapsed()
            })
        });
    });
    group.bench_function("burn", |bencher| {
        let mut optimizer = AdamWConfig::new().with_weight_decay(0.05).init();
        let mut slot = Some(VitConfig::base().init(&device));
        bencher.iter_custom(|step_count| {
            time_steps(step_count, || {
                let vit = slot.take().unwrap();
                let gradients = compute_loss(&vit, &device).backward();
                let gradients = GradientsParams::from_grads(gradients, &vit);
                let start = Instant::now();
                slot = Some(optimizer.step(1e-5, vit, gradients));
                start.elapsed()
            })
        });
    });
}

/// The total time of `step_count` steps, after one that allocates the optimiser's state.
fn time_steps(step_count: u64, mut step: impl FnMut() -> Duration) -> Duration {
    step();
    (0..step_count).map(|_| step()).sum()
}

/// From a safetensors file in the page cache to a prepared network.
fn compare_loaders(criterion: &mut Criterion) {
    let (device, config) = (Device::flex(), VitConfig::base());
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("vit.safetensors");
    let write_weights = || {
        if !path.exists() {
            Weights::from_module(&config.init(&device)).save(&path, StorageDtype::F32).unwrap();
        }
    };
    let mut group = criterion.benchmark_group("load-weights");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function("sfmvit", |bencher| {
        write_weights();
        bencher.iter(|| {
            let weights = Weights::open(&path).unwrap();
            black_box(
                weights.load_prepared(config.init(&device), Precision::Auto, |vit| vit).unwrap(),
            )
        });
    });
    group.bench_function("burn", |bencher| {
        write_weights();
        bencher.iter(|| {
            let mut vit = config.init(&device);
            vit.load_from(&mut SafetensorsStore::from_file(&path)).unwrap();
            black_box(vit.prepare(Precision::Auto))
        });
    });
}
