//! Fitting the probe's weights and its calibration, by maximum a posteriori with L-BFGS.
//!
//! The constants were chosen on training data, as `docs/your-own-actions.md` describes.

use std::collections::HashMap;

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::IndexingUpdateOp;
use burn_optim::{GradientsParams, LBFGSConfig, LineSearchFn};
use sfmvit_models::{
    FeatureLayout, ModelConfig, ProbeConfig, ProbeHead, Weights, read_finite_values,
};

use super::examples::{Bag, Examples};
use crate::error::Result;

/// The prior's standard deviation of a logit's change for each part of the descriptor.
const WEIGHT_STD: f32 = 15.0;
/// The same for a bias, a weight of the gate, and the log of the text logits' factor.
const BIAS_STD: f32 = 3.0;
const GATE_STD: f32 = 3.0;
const TEXT_STD: f32 = 0.5;
/// The same for the calibration's shift, and the log of its factor.
const SHIFT_STD: f32 = 1.0;
const TEMPERATURE_STD: f32 = 0.5;
/// The prior's mean of the gate: nearly open, whatever the box.
const OPEN_GATE: [f32; ProbeHead::GATE_INPUT_COUNT] = [5.0, 0.0, 0.0];
/// Keeps probabilities away from 0 and 1, and variances from 0.
const EPSILON: f32 = 1e-6;
const MAX_ITERATIONS: usize = 100;

/// The tensors of a [`ProbeHead`].
pub(super) struct LinearProbe {
    weight: Tensor<2>,
    bias: Tensor<2>,
    gate: Tensor<2>,
}

impl LinearProbe {
    /// Fails if the fit diverged.
    pub fn into_weights(self) -> Result<Weights> {
        let mut weights = Weights::default();
        for (name, tensor) in [("weight", self.weight), ("bias", self.bias), ("gate", self.gate)] {
            read_finite_values(tensor.clone())?;
            weights.insert(format!("head.{name}"), tensor);
        }
        Ok(weights)
    }
}

/// An affine map of the logits, and a gate, that make held-out scores probabilities.
pub(super) struct Calibration {
    factor: Tensor<2>,
    shift: Tensor<2>,
    gate: Tensor<2>,
}

impl Calibration {
    pub fn apply(self, probe: LinearProbe) -> LinearProbe {
        let Self { factor, shift, gate } = self;
        LinearProbe {
            weight: probe.weight * factor.clone(),
            bias: probe.bias * factor + shift,
            gate,
        }
    }
}

/// Holds the examples as tensors, on the CPU.
pub(super) struct Fitter {
    config: ProbeConfig,
    /// `[instances, descriptor values]`.
    descriptors: Tensor<2>,
    /// `[instances, gate inputs]`.
    gate_inputs: Tensor<2>,
    /// `[descriptor values, actions + 1]`. The last column is the background's.
    text_weight: Tensor<2>,
    descriptor_lengths: Vec<usize>,
}

impl Fitter {
    /// `text_classifier` is from [`compute_text_classifier`](sfmvit_inference::compute_text_classifier).
    pub fn new(
        examples: &Examples,
        text_classifier: &[Vec<f32>],
        model: &ModelConfig,
        config: ProbeConfig,
    ) -> Self {
        let descriptor_lengths = FeatureLayout::new(&model.backbones).list_descriptor_lengths();
        let (length, instances) = (descriptor_lengths.iter().sum(), &examples.instances);
        Self {
            config,
            descriptors: create_matrix(
                instances.iter().map(|instance| &instance.descriptor[..]),
                length,
            ),
            gate_inputs: create_matrix(
                instances.iter().map(|instance| &instance.gate_inputs[..]),
                OPEN_GATE.len(),
            ),
            text_weight: create_matrix(text_classifier.iter().map(Vec::as_slice), length)
                .transpose(),
            descriptor_lengths,
        }
    }

    /// The probe for `bags`, of which there is at least one. Its prior is the text classifier.
    pub fn fit_probe(&self, bags: &[&Bag]) -> LinearProbe {
        let indices =
            Vec::from_iter(bags.iter().flat_map(|bag| bag.instance_indices.iter().copied()));
        let (descriptors, [length, column_count]) =
            (select_rows(&self.descriptors, &indices), self.text_weight.dims());
        let loss = BagLoss::new(self, bags, &indices);
        let mean = descriptors.clone().mean_dim(0);
        let centered = descriptors - mean.clone();
        let scales = self.compute_scales(&centered);
        let text_logits = centered.clone().matmul(self.text_weight.clone()).autodiff();
        let inputs = (centered * scales.clone()).autodiff();

        let shapes = [[length, column_count], [1, column_count], [1, 1], [OPEN_GATE.len(), 1]];
        let [delta, bias, text, gate] = minimize_loss(shapes, |[delta, bias, text, gate]| {
            let text_logits = text_logits.clone() * (text * TEXT_STD).exp();
            let logits = inputs.clone().matmul(delta) + text_logits + bias * BIAS_STD;
            loss.compute_loss(subtract_background(logits), create_gate(gate))
        });
        let weight =
            delta * scales.transpose() + self.text_weight.clone() * (text * TEXT_STD).exp();
        let bias = bias * BIAS_STD - mean.matmul(weight.clone());
        LinearProbe {
            weight: subtract_background(weight),
            bias: subtract_background(bias),
            gate: create_gate(gate),
        }
    }

    /// `[1, descriptor values]`: factors that give each part of the descriptor the same total variance.
    fn compute_scales(&self, centered: &Tensor<2>) -> Tensor<2> {
        let variances = centered.clone().square().mean_dim(0);
        let parts = variances.split_with_sizes(self.descriptor_lengths.clone(), 1).into_iter();
        let compute_scale =
            |part: Tensor<2>| part.ones_like() * WEIGHT_STD / (part.sum_dim(1) + EPSILON).sqrt();
        Tensor::cat(parts.map(compute_scale).collect(), 1)
    }

    /// `[instances, actions]` for the instances at `indices`.
    pub fn compute_logits(&self, probe: &LinearProbe, indices: &[usize]) -> Tensor<2> {
        select_rows(&self.descriptors, indices).matmul(probe.weight.clone()) + probe.bias.clone()
    }

    /// `logits` are the held-out ones of the instances at `indices`, which include those of `bags`.
    /// The gate is fitted again, since on its training data a probe hardly needs one.
    pub fn fit_calibration(
        &self,
        probe: &LinearProbe,
        logits: Tensor<2>,
        indices: &[usize],
        bags: &[&Bag],
    ) -> Calibration {
        let rows: HashMap<usize, usize> = indices.iter().copied().zip(0..).collect();
        let indices =
            Vec::from_iter(bags.iter().flat_map(|bag| bag.instance_indices.iter().copied()));
        let logits = select_rows(&logits, &Vec::from_iter(indices.iter().map(|index| rows[index])))
            .autodiff();
        let loss = BagLoss::new(self, bags, &indices);
        let create_calibration = |[factor, shift, gate]: [Tensor<2>; 3]| Calibration {
            factor: (factor * TEMPERATURE_STD).exp(),
            shift: shift * SHIFT_STD,
            gate: gate * GATE_STD + probe.gate.clone(),
        };
        create_calibration(minimize_loss([[1, 1], [1, 1], [OPEN_GATE.len(), 1]], |parameters| {
            let Calibration { factor, shift, gate } = create_calibration(parameters);
            loss.compute_loss(logits.clone() * factor + shift, gate)
        }))
    }

    /// The calibrated scores for the `logits` of the instances at `indices`.
    pub fn compute_scores(
        &self,
        calibration: &Calibration,
        logits: Tensor<2>,
        indices: &[usize],
    ) -> Tensor<2> {
        let logits = logits * calibration.factor.clone() + calibration.shift.clone();
        let gate_logits = select_rows(&self.gate_inputs, indices).matmul(calibration.gate.clone());
        ProbeHead::compute_scores(self.config, logits, gate_logits)
    }
}

/// Binary cross-entropy on each bag's noisy-OR: the probability that any instance has the action.
struct BagLoss {
    config: ProbeConfig,
    gate_inputs: Tensor<2>,
    /// Each instance's bag.
    bag_indices: Tensor<1, Int>,
    /// `[bags, actions]`, multi-hot.
    targets: Tensor<2>,
}

impl BagLoss {
    /// `indices` are the instances of `bags`, in order.
    fn new(fitter: &Fitter, bags: &[&Bag], indices: &[usize]) -> Self {
        let action_count = fitter.text_weight.dims()[1] - 1;
        let encode_actions = |bag: &&Bag| {
            Vec::from_iter((0..action_count).map(|action| f32::from(bag.actions.contains(&action))))
        };
        let targets = Vec::from_iter(bags.iter().map(encode_actions));
        let bag_indices = bags
            .iter()
            .enumerate()
            .flat_map(|(index, bag)| vec![index; bag.instance_indices.len()]);
        Self {
            config: fitter.config,
            gate_inputs: select_rows(&fitter.gate_inputs, indices).autodiff(),
            bag_indices: create_indices(&Vec::from_iter(bag_indices)),
            targets: create_matrix(targets.iter().map(Vec::as_slice), action_count).autodiff(),
        }
    }

    fn compute_loss(&self, logits: Tensor<2>, gate: Tensor<2>) -> Tensor<1> {
        let scores =
            ProbeHead::compute_scores(self.config, logits, self.gate_inputs.clone().matmul(gate));
        let log_absent = (scores * (2.0 * EPSILON - 1.0) - EPSILON).log1p();
        let log_absent = self.targets.zeros_like().select_assign(
            0,
            self.bag_indices.clone(),
            log_absent,
            IndexingUpdateOp::Add,
        );
        // 1 - exp(x), without the cancellation near 0.
        let half_tanh = (log_absent.clone() * -0.5).tanh();
        let log_present = (half_tanh.clone() * 2.0 / (half_tanh + 1.0)).log();
        -(log_absent.clone() + self.targets.clone() * (log_present - log_absent)).sum()
    }
}

/// Minimises `compute_loss` plus a standard normal prior on matrices of these `shapes`.
fn minimize_loss<const N: usize>(
    shapes: [[usize; 2]; N],
    compute_loss: impl Fn([Tensor<2>; N]) -> Tensor<1>,
) -> [Tensor<2>; N] {
    let device = Device::flex().autodiff();
    let parameters =
        Vec::from(shapes.map(|shape| Param::from_tensor(Tensor::<2>::zeros(shape, &device))));
    let get_values =
        |parameters: &Vec<Param<Tensor<2>>>| std::array::from_fn(|index| parameters[index].val());
    let config = LBFGSConfig::new()
        .with_max_iter(MAX_ITERATIONS)
        .with_history_size(10)
        .with_tolerance_change(1e-4)
        .with_line_search_fn(LineSearchFn::StrongWolfe);
    let (parameters, _) = config.init().step(1.0, parameters, |parameters| {
        let values: [Tensor<2>; N] = get_values(&parameters);
        let add_penalty =
            |loss: Tensor<1>, value: &Tensor<2>| loss + value.clone().square().sum() / 2.0;
        let loss = values.iter().fold(compute_loss(values.clone()), add_penalty);
        (loss.clone().into_scalar(), GradientsParams::from_grads(loss.backward(), &parameters))
    });
    get_values(&parameters).map(Tensor::without_autodiff)
}

/// The gate's weights for a parameter with a standard normal prior.
fn create_gate(parameter: Tensor<2>) -> Tensor<2> {
    Tensor::<1>::from_floats(OPEN_GATE, &parameter.device()).unsqueeze_dim(1) + parameter * GATE_STD
}

/// Drops the last column, after subtracting it from the others.
fn subtract_background(matrix: Tensor<2>) -> Tensor<2> {
    let action_count = matrix.dims()[1] - 1;
    matrix.clone().narrow(1, 0, action_count) - matrix.narrow(1, action_count, 1)
}

/// A matrix of `rows`, which are padded with zeros to `column_count`.
fn create_matrix<'a>(
    rows: impl ExactSizeIterator<Item = &'a [f32]>,
    column_count: usize,
) -> Tensor<2> {
    let (shape, mut values) = ([rows.len(), column_count], Vec::new());
    for (count, row) in (1..).zip(rows) {
        values.extend(row);
        values.resize(count * column_count, 0.0_f32);
    }
    Tensor::from_data(TensorData::new(values, shape), &Device::flex())
}

fn create_indices(indices: &[usize]) -> Tensor<1, Int> {
    let values = Vec::from_iter(indices.iter().map(|&index| index as i64));
    Tensor::from_data(TensorData::new(values, [indices.len()]), &Device::flex())
}

fn select_rows(matrix: &Tensor<2>, indices: &[usize]) -> Tensor<2> {
    matrix.clone().select(0, create_indices(indices))
}
