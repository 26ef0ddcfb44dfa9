//! Timing a network in each precision, on every device that is compiled in. The baseline for the fast
//! paths is `portable`: the same network on Burn's own operations.

use std::hint::black_box;

use criterion::{Criterion, SamplingMode};
use sfmvit::burn::prelude::*;
use sfmvit::ops::{Layers, Precision, is_flex, portable, random};

pub fn create_random_tensor<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    random::uniform(shape, 1.0, device).val()
}

pub fn bench_all_precisions<N: Layers, I: Clone, const D: usize>(
    criterion: &mut Criterion,
    name: &str,
    create: impl Fn(&Device) -> (N, I),
    forward: impl Fn(&N, I) -> Tensor<D>,
) {
    let create_prepared = |device: &Device, precision| {
        let (network, input) = create(device);
        (network.prepare(precision), input)
    };
    use Precision::*;
    let precisions = [F32, Bf16, F16, Int16, Int8, Int7];
    bench_paths(criterion, name, &precisions, create_prepared, |network, input| {
        forward(network, input)
    });
}

/// For an operation that is always f32.
pub fn bench_f32<N, I: Clone, const D: usize>(
    criterion: &mut Criterion,
    name: &str,
    create: impl Fn(&Device) -> (N, I),
    forward: impl Fn(&N, I) -> Tensor<D>,
) {
    bench_paths(criterion, name, &[Precision::F32], |device, _| create(device), forward);
}

fn bench_paths<N, I: Clone, const D: usize>(
    criterion: &mut Criterion,
    name: &str,
    precisions: &[Precision],
    create: impl Fn(&Device, Precision) -> (N, I),
    forward: impl Fn(&N, I) -> Tensor<D>,
) {
    let mut group = criterion.benchmark_group(name);
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (device_name, device) in sfmvit::devices() {
        let is_supported = |precision: &Precision| {
            precision.resolve(&device) == *precision && !precision.is_emulated(&device)
        };
        let supported = precisions.iter().copied().filter(is_supported);
        for precision in supported.map(Some).chain(is_flex(&device).then_some(None)) {
            let path = precision.map_or("portable".into(), |precision| precision.to_string());
            group.bench_function(format!("{device_name}/{path}"), |bencher| {
                let mut run = || {
                    let (network, input) = create(&device, precision.unwrap_or(Precision::F32));
                    bencher.iter(|| {
                        let output = forward(&network, input.clone());
                        device.sync().unwrap();
                        black_box(output)
                    });
                };
                if precision.is_some() { run() } else { portable(run) }
            });
        }
    }
}
