//! Each kernel on a shape from the papers' models, and a GEMM library as a baseline for the linear layer.

use std::hint::black_box;

use criterion::Criterion;
use rten_gemm::{GemmExecutor, GemmInT, GemmInputA, GemmInputB, GemmOptions, GemmOutT};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use sfmvit::burn::prelude::*;
use sfmvit::ops::{Activation, Attention, Conv, ConvGeometry, Depthwise, LayerNorm, max_pool};

use crate::common::{bench_all_precisions, bench_f32, create_random_tensor};

/// Rows, input channels and output channels: a quarter of the tokens, through the first layer of ViT-g's MLP.
const LINEAR_SHAPE: [usize; 3] = [1024, 1408, 6144];

pub fn run(criterion: &mut Criterion) {
    let [row_count, input_channels, output_channels] = LINEAR_SHAPE;
    let stem = ConvGeometry::same_padding([5, 7, 7]).with_stride([1, 2, 2]);
    for (name, shape, output_channels, geometry, activation) in [
        (
            "linear",
            [1, 1, 1, row_count, input_channels],
            output_channels,
            ConvGeometry::POINTWISE,
            Activation::None,
        ),
        (
            "with-gelu",
            [1, 1, 1, row_count, input_channels],
            output_channels,
            ConvGeometry::POINTWISE,
            Activation::Gelu,
        ),
        (
            "conv-3x3",
            [1, 8, 14, 14, 256],
            256,
            ConvGeometry::same_padding([1, 3, 3]),
            Activation::Relu,
        ),
        ("fast-stem", [1, 32, 224, 224, 3], 8, stem, Activation::Relu),
    ] {
        let create_layer = |device: &Device| {
            let layer = Conv::new(shape[4], output_channels, geometry, device).with_bias();
            (layer.with_activation(activation), create_random_tensor(shape, device))
        };
        bench_all_precisions(criterion, &format!("op-{name}"), create_layer, Conv::forward);
    }
    bench_rten_gemm::<f32, f32, f32>(criterion, "f32", 0.5, 0.5);
    bench_rten_gemm::<u8, i8, i32>(criterion, "int8", 3, 3);

    let create_attention = |device: &Device| {
        (Attention::new(352, 4, device), create_random_tensor([1, 4096, 352], device))
    };
    bench_all_precisions(criterion, "op-attention", create_attention, |layer, x| {
        layer.attend([(); 3].map(|()| x.clone()), 4)
    });

    let create_map = |device: &Device| create_random_tensor([1, 8, 56, 56, 64], device);
    let create_depthwise = |device: &Device| (Depthwise::new(64, 3, device), create_map(device));
    bench_f32(criterion, "op-depthwise", create_depthwise, Depthwise::forward);
    bench_f32(
        criterion,
        "op-max-pool",
        |device| ((), create_map(device)),
        |(), x| max_pool(x, 3, 2, 1),
    );
    let create_norm = |device: &Device| {
        (
            LayerNorm::new(input_channels, 1e-6, device),
            create_random_tensor([4096, input_channels], device),
        )
    };
    bench_f32(criterion, "op-layer-norm", create_norm, LayerNorm::forward);
}

/// rten-gemm, with its weights packed beforehand. In int8 its input is already quantised, unlike
/// sfmvit's.
fn bench_rten_gemm<A: GemmInT, B: GemmInT, Sum: GemmOutT>(
    criterion: &mut Criterion,
    precision: &str,
    a: A,
    b: B,
) where
    GemmExecutor<A, B, Sum>: Default,
{
    let [row_count, input_channels, output_channels] = LINEAR_SHAPE;
    let mut group = criterion.benchmark_group("op-linear");
    group.sample_size(10).bench_function(format!("rten-gemm/{precision}"), |bencher| {
        let gemm = GemmExecutor::<A, B, Sum>::default();
        let left = NdTensor::full([row_count, input_channels], a);
        let right = gemm.prepack_b(NdTensor::full([input_channels, output_channels], b).view());
        let mut sums = vec![Sum::default(); row_count * output_channels];
        bencher.iter(|| {
            let (left, right) = (GemmInputA::Unpacked(left.view()), GemmInputB::Packed(&right));
            black_box(gemm.gemm(&mut sums, left, right, GemmOptions::default())).unwrap();
        });
    });
}
