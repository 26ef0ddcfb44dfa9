//! An optimiser that owns its network.
//!
//! Training uses it instead of Burn's optimisers for three reasons. Its update is one fused,
//! in-place operation for each parameter; `docs/performance.md` compares the speed. It clips by the
//! global gradient norm, where Burn clips each tensor separately. And its state is keyed by parameter
//! name, as in the checkpoints of stored runs. Gradients and state stay on the network's device.

use std::collections::BTreeMap;

use burn::prelude::*;
use sfmvit_models::{Weights, parameters, read_values};
use sfmvit_ops::{UpdateRule, run_in_thread_pool, sum_of_squares};

use crate::distributed::ProcessGroup;
use crate::error::{Error, Result};
use crate::settings::{OptimizerKind, OptimizerSettings};

/// An SGD or AdamW optimiser that owns a network, accumulates its gradients and updates it in place.
#[derive(Debug)]
pub struct NetworkOptimizer<M> {
    /// `None` only during a step.
    network: Option<M>,
    device: Device,
    /// The number of elements in each of the network's tensors.
    element_counts: BTreeMap<String, usize>,
    settings: OptimizerSettings,
    gradients: BTreeMap<String, Tensor<1>>,
    /// The sum of the losses that `gradients` come from.
    loss_sum: Tensor<1>,
    /// For each parameter: the first moment and, for AdamW, the second.
    moments: BTreeMap<String, Vec<Tensor<1>>>,
    step_count: u64,
}

impl<M: Module> NetworkOptimizer<M> {
    /// `network` must be on a device with autodiff.
    pub fn new(network: M, settings: OptimizerSettings) -> Self {
        let device = network.devices().pop().unwrap_or_else(Device::flex).without_autodiff();
        let count_elements =
            |(name, shape): (&str, &[usize])| (name.into(), shape.iter().product());
        Self {
            element_counts: Weights::from_module(&network).shapes().map(count_elements).collect(),
            network: Some(network),
            settings,
            gradients: BTreeMap::new(),
            loss_sum: Tensor::zeros([1], &device),
            moments: BTreeMap::new(),
            step_count: 0,
            device,
        }
    }

    /// The network, with its current weights.
    pub fn network(&self) -> &M {
        self.network.as_ref().expect("no step is in progress")
    }

    pub(crate) fn map_network(&mut self, transform: impl FnOnce(M) -> M) {
        self.network = self.network.take().map(transform);
    }

    /// The gradients accumulated since the last step, by parameter name.
    pub fn gradients(&self) -> &BTreeMap<String, Tensor<1>> {
        &self.gradients
    }

    /// Runs the backward pass of `loss`, and adds its gradients to the accumulated ones.
    pub fn accumulate_gradients(&mut self, loss: Tensor<1>) {
        self.loss_sum = self.loss_sum.clone() + loss.clone().inner();
        for (name, gradient) in parameters::compute_gradients(self.network(), loss) {
            let sum = match self.gradients.remove(&name) {
                Some(accumulated) => gradient + accumulated,
                None => gradient,
            };
            self.gradients.insert(name, sum);
        }
    }

    /// Replaces the accumulated gradients and loss with their sums over the ranks of `group`.
    pub fn all_reduce_gradients(&mut self, group: &dyn ProcessGroup) -> Result<()> {
        if group.world_size() == 1 {
            return Ok(());
        }
        // A parameter that has a gradient on no rank is not updated.
        let has_gradient = |name| f32::from(self.gradients.contains_key(name));
        let flags = Vec::from_iter(self.element_counts.keys().map(has_gradient));
        let flags = Tensor::from_floats(flags.as_slice(), &Device::flex());
        let rank_counts = read_values(group.all_reduce(vec![flags])?.remove(0))?;

        let (mut names, mut tensors) = (Vec::new(), vec![self.loss_sum.clone()]);
        for ((name, &element_count), rank_count) in self.element_counts.iter().zip(rank_counts) {
            if rank_count > 0.0 {
                let create_zeros = || Tensor::zeros([element_count], &self.device);
                tensors.push(self.gradients.remove(name).unwrap_or_else(create_zeros));
                names.push(name.clone());
            }
        }
        let mut sums = group.all_reduce(tensors)?;
        self.loss_sum = sums.remove(0);
        self.gradients = names.into_iter().zip(sums).collect();
        Ok(())
    }

    /// Updates the weights with the accumulated gradients, clears those, and returns their loss.
    pub fn step(&mut self, learning_rate: f64) -> Result<f64> {
        run_in_thread_pool(&self.device.clone().autodiff(), || self.update_weights(learning_rate))
    }

    fn update_weights(&mut self, learning_rate: f64) -> Result<f64> {
        let mut gradients = std::mem::take(&mut self.gradients);
        let loss = std::mem::replace(&mut self.loss_sum, Tensor::zeros([1], &self.device));
        // This is the step's only transfer from the device.
        let squared_norms = gradients.values().cloned().map(sum_of_squares);
        let totals =
            read_values(Tensor::cat([loss].into_iter().chain(squared_norms).collect(), 0))?;
        let loss = f64::from(totals[0]);
        let norm = totals[1..].iter().copied().map(f64::from).sum::<f64>().sqrt();
        if !norm.is_finite() || !loss.is_finite() {
            return Err(Error::Diverged);
        }
        self.step_count += 1;
        let OptimizerSettings { kind, momentum, weight_decay, max_grad_norm } = self.settings;
        let is_clipped = max_grad_norm > 0.0 && norm > max_grad_norm;
        let rule = UpdateRule {
            learning_rate: learning_rate as f32,
            momentum,
            weight_decay: weight_decay as f32,
            gradient_scale: if is_clipped { (max_grad_norm / norm) as f32 } else { 1.0 },
        };

        let network = self.network.take().expect("no step is in progress");
        self.network =
            Some(parameters::update_parameters(network, |name, dimension_count, weights| {
                let Some(gradient) = gradients.remove(name) else { return weights };
                let mut moments = self.moments.remove(name).into_iter().flatten();
                let mut take_moment = || moments.next().unwrap_or_else(|| gradient.zeros_like());
                let mut state: Vec<_> = match kind {
                    OptimizerKind::Sgd => rule.apply_sgd([weights, take_moment()], gradient).into(),
                    OptimizerKind::AdamW => {
                        let weight_decay =
                            if dimension_count > 1 { rule.weight_decay } else { 0.0 };
                        let state = [weights, take_moment(), take_moment()];
                        let rule = UpdateRule { weight_decay, ..rule };
                        rule.apply_adamw(self.step_count, state, gradient).into()
                    }
                };
                self.moments.insert(name.into(), state.split_off(1));
                state.remove(0)
            }));
        Ok(loss)
    }

    /// Returns the optimiser's state, with each parameter's moments concatenated.
    pub(crate) fn export_state(&self) -> Weights {
        let mut state = Weights::default();
        for (name, moments) in &self.moments {
            state.insert(name, Tensor::cat(moments.clone(), 0));
        }
        state
    }

    pub(crate) fn load_state(&mut self, state: &Weights, step_count: u64) -> Result<()> {
        for (name, _) in state.shapes() {
            let Some(&element_count) = self.element_counts.get(name) else { continue };
            let values = state.read(name)?;
            let moments = values.chunks_exact(element_count);
            let moments = moments.map(|moment| Tensor::from_floats(moment, &self.device));
            self.moments.insert(name.into(), moments.collect());
        }
        self.step_count = step_count;
        Ok(())
    }
}
