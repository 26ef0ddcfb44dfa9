//! Changes that apply to every layer of a module.

use std::any::Any;
use std::ops::Deref;

use burn::module::{Flag, ModuleVisitor, Param};
use burn::prelude::*;
use rayon::prelude::*;

use crate::device::has_cpu_kernels;
use crate::layer::{Conv, Linear, Momentum, PackingJob};
use crate::precision::{Precision, PrecisionPolicy};
use crate::traversal::{LayerMapper, map_layers};

const BATCH_NORM: &str = "Struct:BatchNorm";

/// Methods of every Burn [`Module`], which apply to all of this crate's layers inside it.
pub trait Layers: Module {
    /// Converts the module for inference: batch norms are folded into their convolutions, and the
    /// weights are packed in the precision that `policy` gives them.
    ///
    /// The packed weights replace the parameters. To train or save later, prepare a clone.
    fn prepare(self, policy: impl Into<PrecisionPolicy>) -> Prepared<Self> {
        let devices = self.devices();
        // `devices` equates a device with and without autodiff, and `valid` would initialise lazy parameters.
        let mut finder = AutodiffFinder(false);
        self.visit(&mut finder);
        let module = if finder.0 { self.valid() } else { self };
        let mut packer = Packer { policy: policy.into(), jobs: Vec::new() };
        let module = map_layers(module, &mut packer);
        if devices.iter().all(has_cpu_kernels) {
            packer.jobs.into_par_iter().with_max_len(1).for_each(|job| job());
        } else {
            packer.jobs.into_iter().for_each(|job| job());
        }
        Prepared(module)
    }

    /// Trains in mixed precision: matmuls round their operands as `policy` says, while parameters
    /// and activations stay f32. f16, int8 and int7 count as `Auto`, since gradients would underflow.
    fn mixed(self, policy: impl Into<PrecisionPolicy>) -> Self {
        map_layers(self, &mut MixedPrecision(policy.into()))
    }

    /// Makes the batch norms use and keep their running statistics in training. Their scale and
    /// shift still train.
    fn freeze_batch_norm(self) -> Self {
        map_layers(self, &mut BatchNormFreezer)
    }

    /// Sets the weight of each batch in the running statistics of this crate's batch norms.
    fn with_batch_norm_momentum(self, momentum: f32) -> Self {
        map_layers(self, &mut MomentumSetter(momentum))
    }

    /// Whether any batch norm is not frozen.
    fn has_training_batch_norm(&self) -> bool {
        let mut finder = TrainingBatchNormFinder(false);
        map_layers(self.clone(), &mut finder);
        finder.0
    }
}

impl<M: Module> Layers for M {}

/// A module that [`Layers::prepare`] converted for inference. It dereferences to the module, for
/// its `forward`, and threads may share it.
///
/// It has no parameters and is not a [`Module`], so no optimiser or record takes it:
///
/// ```compile_fail,E0507
/// # use burn::prelude::*;
/// # use sfmvit_ops::{Layers, Linear, Precision};
/// let layer = Linear::new(4, 2, &Device::flex()).prepare(Precision::Auto);
/// layer.into_record();
/// ```
///
/// To hold one in a module of your own, as a frozen backbone, mark the field `#[module(skip)]`.
///
/// # Panics
///
/// If the parameters are requested through the reference, as `num_params` and a store's `save_into` do, or if the
/// input of a layer needs a gradient.
#[derive(Clone, Debug)]
pub struct Prepared<M>(M);

impl<M> Deref for Prepared<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.0
    }
}

struct AutodiffFinder(bool);

impl ModuleVisitor for AutodiffFinder {
    fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
        self.0 |= parameter.lazy_device().is_autodiff();
    }
}

struct Packer {
    policy: PrecisionPolicy,
    jobs: Vec<PackingJob>,
}

impl LayerMapper for Packer {
    fn map_layer(&mut self, path: &str, layer: &mut dyn Any) {
        if let Some(conv) = layer.downcast_mut::<Conv>() {
            self.jobs.push(conv.start_packing(conv.select_precision(&self.policy, path)));
        } else if let Some(linear) = layer.downcast_mut::<Linear>() {
            self.jobs.push(linear.start_packing(linear.select_precision(&self.policy, path)));
        }
    }

    /// Initialises lazy parameters, so that no forward pass reads a file.
    fn map_parameter<const D: usize>(&mut self, parameter: Param<Tensor<D>>) -> Param<Tensor<D>> {
        parameter.map(|tensor| tensor)
    }

    fn map_flag(&mut self, _: &str, flag: Param<Flag>) -> Param<Flag> {
        flag.with_value(false)
    }
}

struct MixedPrecision(PrecisionPolicy);

impl LayerMapper for MixedPrecision {
    fn map_layer(&mut self, path: &str, layer: &mut dyn Any) {
        let to_trainable = |precision| match precision {
            Precision::F16 | Precision::Int8 | Precision::Int7 => Precision::Auto,
            other => other,
        };
        if let Some(conv) = layer.downcast_mut::<Conv>() {
            conv.set_precision(to_trainable(conv.select_precision(&self.0, path)));
        } else if let Some(linear) = layer.downcast_mut::<Linear>() {
            linear.set_precision(to_trainable(linear.select_precision(&self.0, path)));
        }
    }
}

struct BatchNormFreezer;

impl LayerMapper for BatchNormFreezer {
    fn map_flag(&mut self, container_type: &str, flag: Param<Flag>) -> Param<Flag> {
        if container_type == BATCH_NORM { flag.with_value(false) } else { flag }
    }
}

struct TrainingBatchNormFinder(bool);

impl LayerMapper for TrainingBatchNormFinder {
    fn map_flag(&mut self, container_type: &str, flag: Param<Flag>) -> Param<Flag> {
        self.0 |= container_type == BATCH_NORM && flag.is_enabled();
        flag
    }
}

struct MomentumSetter(f32);

impl LayerMapper for MomentumSetter {
    fn map_layer(&mut self, _: &str, layer: &mut dyn Any) {
        if let Some(Momentum(momentum)) = layer.downcast_mut() {
            *momentum = self.0;
        }
    }
}
