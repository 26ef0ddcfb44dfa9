//! Fused optimiser updates. Each rule is written once, for scalars and for tensors: the CPU runs it in
//! one pass and in place, and a GPU fuses the tensor operations.

use std::ops::{Add, Div, Mul, Sub};

use burn::prelude::*;
use burn::tensor::DType;
use rayon::prelude::*;

use crate::backend::flex::ContiguousTensor;
use crate::device::has_cpu_kernels;

const CHUNK_SIZE: usize = 1 << 10;
/// Minimum chunks per Rayon task.
const MIN_CHUNKS_PER_TASK: usize = 16;
const EPSILON: f32 = 1e-8;
/// Smaller moments are flushed to zero. Those of a dead unit would decay into subnormal numbers, which
/// are a hundred times slower.
const MIN_MOMENT: f32 = 1e-30;

/// The hyperparameters of one optimiser step.
#[derive(Clone, Copy, Debug)]
pub struct UpdateRule {
    /// The learning rate.
    pub learning_rate: f32,
    /// SGD's momentum, or AdamW's β₁.
    pub momentum: f64,
    /// The weight decay.
    pub weight_decay: f32,
    /// The factor that gradient clipping applies.
    pub gradient_scale: f32,
}

impl UpdateRule {
    /// SGD with Nesterov's momentum. It returns the new weights and velocities.
    pub fn apply_sgd(self, state: [Tensor<1>; 2], gradient: Tensor<1>) -> [Tensor<1>; 2] {
        apply_rule(Sgd(self), state, gradient)
    }

    /// AdamW's `step`, counted from 1. It returns the new weights, means and mean squares.
    pub fn apply_adamw(
        self,
        step: u64,
        state: [Tensor<1>; 3],
        gradient: Tensor<1>,
    ) -> [Tensor<1>; 3] {
        let correction = |beta: f64| (1.0 - beta.powf(step as f64)).recip() as f32;
        apply_rule(AdamW(self, [self.momentum, AdamW::BETA_2].map(correction)), state, gradient)
    }
}

trait Rule<const N: usize>: Copy + Sync {
    fn step<V: Operand>(self, state: [V; N], gradient: V) -> [V; N];
}

#[derive(Clone, Copy)]
struct Sgd(UpdateRule);

impl Rule<2> for Sgd {
    #[inline]
    fn step<V: Operand>(self, [weight, velocity]: [V; 2], gradient: V) -> [V; 2] {
        let UpdateRule { learning_rate, momentum, weight_decay, gradient_scale } = self.0;
        let gradient = gradient * gradient_scale + weight.clone() * weight_decay;
        let velocity =
            (velocity * momentum as f32 + gradient.clone()).flush_to_zero_below(MIN_MOMENT);
        [weight - (gradient + velocity.clone() * momentum as f32) * learning_rate, velocity]
    }
}

/// With the bias corrections of its two moments.
#[derive(Clone, Copy)]
struct AdamW(UpdateRule, [f32; 2]);

impl AdamW {
    const BETA_2: f64 = 0.999;
}

impl Rule<3> for AdamW {
    #[inline]
    fn step<V: Operand>(self, [weight, mean, square]: [V; 3], gradient: V) -> [V; 3] {
        let Self(UpdateRule { learning_rate, momentum, weight_decay, gradient_scale }, corrections) =
            self;
        let update_average = |old: V, new: V, beta: f64| {
            (old * beta as f32 + new * (1.0 - beta) as f32).flush_to_zero_below(MIN_MOMENT)
        };
        // Far below ε a gradient changes nothing, and its square would be subnormal.
        let gradient = gradient.flush_to_zero_below(1e-15) * gradient_scale;
        let mean = update_average(mean, gradient.clone(), momentum);
        let square = update_average(square, gradient.clone() * gradient, Self::BETA_2);
        let denominator = (square.clone() * corrections[1]).sqrt() + EPSILON;
        let direction = mean.clone() * corrections[0] / denominator + weight.clone() * weight_decay;
        [weight - direction * learning_rate, mean, square]
    }
}

fn apply_rule<const N: usize>(
    rule: impl Rule<N>,
    state: [Tensor<1>; N],
    gradient: Tensor<1>,
) -> [Tensor<1>; N] {
    // This is outside the backend extension because an update in place must own its tensors.
    if !has_cpu_kernels(&gradient.device()) || gradient.dtype() != DType::F32 {
        return rule.step(state, gradient);
    }

    let mut state = state.map(ContiguousTensor::from_tensor);
    let gradient = ContiguousTensor::from_tensor(gradient);
    let mut state_chunks = state.each_mut().map(|values| values.make_mut().chunks_mut(CHUNK_SIZE));
    let mut chunks = Vec::new();
    for gradients in gradient.chunks(CHUNK_SIZE) {
        let state = state_chunks.each_mut().map(|chunks| chunks.next().expect("equal lengths"));
        chunks.push((state, gradients));
    }
    chunks.into_par_iter().with_min_len(MIN_CHUNKS_PER_TASK).for_each(|(state, gradients)| {
        // On the stack the compiler sees that the arrays do not alias, and vectorises the loop.
        let mut copies = [[0.0; CHUNK_SIZE]; N];
        for (copy, values) in copies.iter_mut().zip(&state) {
            copy[..values.len()].copy_from_slice(values);
        }
        for (index, &gradient) in (0..CHUNK_SIZE).zip(gradients) {
            let updated = rule.step(std::array::from_fn(|slot| copies[slot][index]), gradient);
            for (copy, value) in copies.iter_mut().zip(updated) {
                copy[index] = value;
            }
        }
        for (values, copy) in state.into_iter().zip(&copies) {
            values.copy_from_slice(&copy[..gradients.len()]);
        }
    });
    state.map(ContiguousTensor::into_tensor)
}

/// A scalar or a tensor.
trait Operand:
    Clone
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    fn sqrt(self) -> Self;
    fn flush_to_zero_below(self, threshold: f32) -> Self;
}

impl Operand for f32 {
    #[inline]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline]
    fn flush_to_zero_below(self, threshold: f32) -> Self {
        if self.abs() < threshold { 0.0 } else { self }
    }
}

impl Operand for Tensor<1> {
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    fn flush_to_zero_below(self, threshold: f32) -> Self {
        self.clone().mask_fill(self.abs().lower_elem(threshold), 0.0)
    }
}
