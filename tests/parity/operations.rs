//! Operations against their portable definitions on the CPU, in value and in every gradient.

use std::cell::Cell;

use sfmvit::burn::module::{ModuleVisitor, Param};
use sfmvit::burn::prelude::*;
use sfmvit::burn::tensor::Gradients;
use sfmvit::ops::*;

use crate::common::{self, compute_relative_error, to_values};

thread_local! {
    static IS_REFERENCE: Cell<bool> = const { Cell::new(false) };
    static IS_CHECKPOINTING: Cell<bool> = const { Cell::new(false) };
}

fn get_device() -> Device {
    let device =
        if IS_REFERENCE.get() { Device::flex() } else { common::get_test_device() }.autodiff();
    if IS_CHECKPOINTING.get() { device.gradient_checkpointing() } else { device }
}

/// Calls `run` with the portable definitions on the CPU.
fn run_reference<R>(run: impl FnOnce() -> R) -> R {
    IS_REFERENCE.set(true);
    let result = portable(run);
    IS_REFERENCE.set(false);
    result
}

fn create_input<const D: usize>(shape: [usize; D]) -> Tensor<D> {
    random::uniform(shape, 1.0, &get_device()).val()
}

fn assert_close(actual: &[f32], expected: &[f32], tolerance: f64, name: &str) {
    let error = compute_relative_error(actual, expected);
    assert!(error < tolerance, "{name}: {error}");
}

/// Appends the gradient of each trainable parameter to `results`.
struct GradientCollector<'a> {
    gradients: &'a Gradients,
    results: &'a mut Vec<Vec<f32>>,
}

impl ModuleVisitor for GradientCollector<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if param.val().is_require_grad() {
            self.results.push(to_values(param.val().grad(self.gradients).unwrap()));
        }
    }
}

/// Compares a seeded layer's output and gradients on an input of `shape` with the reference, with
/// and without gradient checkpointing.
fn assert_matches_reference<M: Module, const D: usize, const E: usize>(
    name: &str,
    shape: [usize; D],
    create_layer: impl Fn() -> M,
    forward: impl Fn(&M, Tensor<D>) -> Tensor<E>,
) {
    let run = || {
        random::with_seed(7, || {
            let (layer, x) = (create_layer(), create_input(shape));
            let y = forward(&layer, x.clone());
            let gradients = (y.clone() * create_input(y.dims())).sum().backward();
            let mut results = vec![to_values(y), to_values(x.grad(&gradients).unwrap())];
            layer.visit(&mut GradientCollector { gradients: &gradients, results: &mut results });
            results
        })
    };
    let expected = run_reference(run);
    for is_checkpointing in [true, false] {
        IS_CHECKPOINTING.set(is_checkpointing);
        let actual = run();
        assert_eq!(actual.len(), expected.len());
        for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            let name = format!("{name}, result {index}, checkpointing {is_checkpointing}");
            assert_close(actual, expected, 2e-5, &name);
        }
    }
}

fn create_no_layer() -> Option<Conv> {
    None
}

#[test]
fn conv_matches_reference_for_each_geometry() {
    let geometries = [
        ConvGeometry::POINTWISE,
        ConvGeometry::POINTWISE.with_stride([1, 2, 2]),
        ConvGeometry::same_padding([3, 1, 1]),
        ConvGeometry::same_padding([1, 3, 3]).with_dilation([1, 2, 2]),
        ConvGeometry::same_padding([5, 3, 3]).with_stride([4, 2, 2]),
        ConvGeometry::unpadded([1, 3, 3]),
        ConvGeometry::non_overlapping([2, 4, 4]),
    ];
    for (geometry, activation) in geometries
        .into_iter()
        .zip([Activation::Gelu, Activation::Relu, Activation::None].into_iter().cycle())
    {
        let create_layer =
            || Conv::new(5, 19, geometry, &get_device()).with_bias().with_activation(activation);
        assert_matches_reference(
            &format!("{geometry:?}"),
            [2, 6, 9, 10, 5],
            create_layer,
            Conv::forward,
        );
    }
}

#[test]
fn conv_matches_reference_with_few_channels() {
    for geometry in [
        ConvGeometry::same_padding([3, 7, 7]).with_stride([1, 2, 2]),
        ConvGeometry::same_padding([3, 3, 3]),
        ConvGeometry::POINTWISE,
    ] {
        assert_matches_reference(
            "narrow",
            [2, 4, 18, 32, 3],
            || Conv::new(3, 8, geometry, &get_device()),
            Conv::forward,
        );
    }
}

#[test]
fn conv_matches_reference_with_many_channels_and_residual() {
    let create_layer =
        || Conv::new(300, 300, ConvGeometry::same_padding([1, 1, 3]), &get_device()).with_bias();
    assert_matches_reference("wide", [1, 2, 20, 21, 300], create_layer, |layer, x| {
        layer.forward_with_residual(x.clone(), x)
    });
}

#[test]
fn batch_norm_matches_reference_when_training_or_frozen() {
    let create_layer = || {
        Conv::new(6, 6, ConvGeometry::same_padding([1, 3, 3]), &get_device())
            .with_norm()
            .with_activation(Activation::Relu)
    };
    let forward = |layer: &Conv, x: Tensor<4>| layer.forward_with_residual(x.clone(), x);
    assert_matches_reference("training", [3, 7, 5, 6], create_layer, forward);
    assert_matches_reference(
        "frozen",
        [3, 7, 5, 6],
        || create_layer().freeze_batch_norm(),
        forward,
    );
}

#[test]
fn depthwise_matches_reference() {
    assert_matches_reference(
        "3",
        [2, 4, 9, 8, 20],
        || Depthwise::new(20, 3, &get_device()),
        Depthwise::forward_with_skip,
    );
    assert_matches_reference(
        "5",
        [1, 3, 4, 7, 3],
        || Depthwise::new(3, 5, &get_device()),
        Depthwise::forward,
    );
}

#[test]
fn layer_norm_matches_reference() {
    let create_layer = || LayerNorm::new(37, 1e-5, &get_device());
    assert_matches_reference("per position", [2, 90, 37], create_layer, LayerNorm::forward);
    assert_matches_reference(
        "per sample",
        [3, 2, 2, 37],
        create_layer,
        LayerNorm::forward_per_sample,
    );
}

#[test]
fn attention_matches_reference_with_fewer_keys_than_queries() {
    for (width, heads, tokens) in [(24, 2, 9), (176, 2, 75)] {
        assert_matches_reference(
            "attention",
            [2, tokens, width],
            || Attention::new(width, heads, &get_device()),
            |layer, x| {
                let memory = x.clone().narrow(1, 2, tokens - 2);
                layer.forward_with_residual([x.clone(), memory.clone(), memory], x)
            },
        );
    }
}

#[test]
fn gelu_approximations_match_their_formulas() {
    let gelu_tanh = |x: f64| {
        let inner = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3));
        0.5 * x * (1.0 + inner.tanh())
    };
    let quick_gelu = |x: f64| x / (1.0 + (-1.702 * x).exp());
    let formulas: [(_, &dyn Fn(f64) -> f64); 2] =
        [(Activation::GeluTanh, &gelu_tanh), (Activation::QuickGelu, &quick_gelu)];
    for (activation, formula) in formulas {
        let create_layer =
            |activation| Linear::new(7, 37, &get_device()).with_activation(activation);
        assert_matches_reference(
            "gradients",
            [2, 9, 7],
            || create_layer(activation),
            Linear::forward,
        );
        for scale in [3.0, 300.0] {
            let run = |activation| {
                random::with_seed(4, || {
                    let layer = create_layer(activation).valid().prepare(Precision::F32);
                    to_values(layer.forward(create_input([20, 7]).inner() * scale))
                })
            };
            let expected = run(Activation::None).into_iter().map(|x| formula(x.into()) as f32);
            assert_close(&run(activation), &Vec::from_iter(expected), 1e-6, "values");
        }
    }
}

#[test]
fn causal_mask_hides_later_tokens() {
    let [q, k, v] = random::with_seed(5, || [(); 3].map(|()| create_input([2, 6, 8]).inner()));
    let mask = create_causal_mask(6, &q.device());
    let masked = masked_attention([q.clone(), k.clone(), v.clone()], 2, mask);
    for token in 0..6 {
        let [k, v] = [&k, &v].map(|x| x.clone().narrow(1, 0, token + 1));
        let expected = to_values(attention(q.clone().narrow(1, token, 1), k, v, 2));
        assert_close(&to_values(masked.clone().narrow(1, token, 1)), &expected, 2e-5, "causal");
    }
}

#[test]
fn pooling_matches_reference() {
    assert_matches_reference("max", [2, 3, 9, 8, 5], create_no_layer, |_, x| max_pool(x, 3, 2, 1));
    assert_matches_reference("mean", [2, 3, 4, 2, 5], create_no_layer, |_, x| mean_over_time(x));
}

#[test]
fn prepare_preserves_output_in_each_precision() {
    let run = |precision: Option<Precision>| {
        random::with_seed(1, || {
            let layer = Conv::new(130, 140, ConvGeometry::same_padding([1, 3, 3]), &get_device())
                .with_norm();
            let x = create_input([2, 5, 6, 130]);
            layer.forward(x.clone() * 3.0 + 1.0); // Updates the running statistics
            to_values(match precision {
                Some(precision) => layer.prepare(precision).forward(x.inner()),
                None => layer.valid().forward(x.inner()),
            })
        })
    };
    let expected = run_reference(|| run(None));
    let tolerances = [
        (Precision::F32, 1e-5),
        (Precision::Bf16, 5e-3),
        (Precision::F16, 5e-3),
        (Precision::Int16, 5e-3),
        (Precision::Int8, 1e-2),
        (Precision::Int7, 2e-2),
    ];
    for (precision, tolerance) in tolerances {
        assert_close(&run(Some(precision)), &expected, tolerance, &precision.to_string());
        assert_close(&run_reference(|| run(Some(precision))), &expected, tolerance, "portable");
    }
}

#[test]
fn flash_attention_padding_preserves_output() {
    let create_inputs = || {
        random::with_seed(3, || {
            [130, 70, 70].map(|tokens| create_input([2, tokens, 2 * 88]).inner() * 2.0)
        })
    };
    let run = |[q, k, v]: [Tensor<3>; 3]| to_values(attention(q, k, v, 2));
    let unpadded = run(run_reference(create_inputs)); // The CPU's own kernel needs no padding.
    assert_close(&portable(|| run(create_inputs())), &unpadded, 2e-5, "heads of 88");
}

#[test]
fn mixed_precision_keeps_f32_gradients_close() {
    let run = |precision| {
        random::with_seed(2, || {
            let layer = Conv::new(40, 130, ConvGeometry::same_padding([1, 3, 3]), &get_device())
                .mixed(precision);
            let x = create_input([2, 9, 8, 40]);
            let gradients = layer.forward(x.clone()).square().sum().backward();
            let mut results = vec![to_values(x.grad(&gradients).unwrap())];
            layer.visit(&mut GradientCollector { gradients: &gradients, results: &mut results });
            results
        })
    };
    let exact = run_reference(|| run(Precision::F32));
    for rounded in
        [run(Precision::Bf16), run(Precision::Int16), run_reference(|| run(Precision::Bf16))]
    {
        for (rounded, exact) in rounded.iter().zip(&exact) {
            assert_ne!(rounded, exact);
            assert_close(rounded, exact, 1e-2, "16 bits");
        }
    }
}
