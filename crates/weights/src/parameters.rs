//! A module's trainable parameters for an optimiser: by name, flattened, and on their device.

use std::collections::BTreeMap;

use burn::module::{ModuleMapper, ModuleVisitor, Param};
use burn::prelude::*;
use burn::tensor::Gradients;
use sfmvit_ops::{run_in_thread_pool, with_autodiff_context};

use crate::module::track_path;

/// The gradient of `loss` for each parameter that it depends on.
pub fn compute_gradients(module: &impl Module, loss: Tensor<1>) -> BTreeMap<String, Tensor<1>> {
    let gradients = run_in_thread_pool(&loss.device(), || loss.backward());
    let mut collector = GradientCollector { path: Vec::new(), gradients, by_name: BTreeMap::new() };
    module.visit(&mut collector);
    collector.by_name
}

/// Replaces each trainable parameter with the result of `update(name, rank, values)`.
pub fn update_parameters<M: Module>(
    module: M,
    update: impl FnMut(&str, usize, Tensor<1>) -> Tensor<1>,
) -> M {
    module.map(&mut Updater { path: Vec::new(), update })
}

struct GradientCollector {
    path: Vec<String>,
    gradients: Gradients,
    by_name: BTreeMap<String, Tensor<1>>,
}

impl ModuleVisitor for GradientCollector {
    track_path!();

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let tensor = param.val();
        if tensor.is_require_grad()
            && let Some(gradient) = tensor.grad_remove(&mut self.gradients)
        {
            self.by_name.insert(self.path.join("."), gradient.reshape([-1]));
        }
    }
}

struct Updater<F> {
    path: Vec<String>,
    update: F,
}

impl<F: FnMut(&str, usize, Tensor<1>) -> Tensor<1>> ModuleMapper for Updater<F> {
    track_path!();

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        if !param.val().is_require_grad() {
            return param;
        }
        param.map(|tensor| {
            let (shape, device) = (tensor.dims(), tensor.device());
            let updated = (self.update)(&self.path.join("."), D, tensor.inner().reshape([-1]));
            with_autodiff_context(updated.reshape(shape), &device).require_grad()
        })
    }
}
