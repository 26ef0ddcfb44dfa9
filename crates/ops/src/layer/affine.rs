//! Convolution and linear layers.

use std::sync::{Arc, OnceLock};

use burn::module::{
    Content, Devices, Initializer, ModuleDisplay, ModuleDisplayDefault, ModuleMapper,
    ModuleVisitor, Param,
};
use burn::prelude::*;
use burn::tensor::DType;
use sfmvit_kernels::{Activation, ConvGeometry, PackedWeights};

use super::norm::{BatchNorm, Moments};
use crate::backend::ConvSettings;
use crate::backend::flex::{ContiguousTensor, convolve_packed, pack_weights};
use crate::device::{has_cpu_kernels, with_autodiff_context};
use crate::precision::{Precision, PrecisionPolicy};
use crate::traversal::expose_layer;
use crate::{op, random};

const IS_PREPARED: &str = "a prepared layer has no parameters; save, train or move the module before `prepare`, or prepare a clone";

/// A convolution of `[batch, time, height, width, channels]` or `[batch, height, width, channels]`.
/// Its weight is `[outputs, time, height, width, inputs]`.
pub type Conv = Affine<5>;

/// A linear layer on the last axis of any shape. Its weight is `[outputs, inputs]`, as in PyTorch.
pub type Linear = Affine<2>;

/// A [`Conv`] or [`Linear`] layer, whose weight has `RANK` axes, fused with what follows it: a bias or
/// batch norm, a residual and an activation.
#[derive(Clone, Debug)]
pub struct Affine<const RANK: usize> {
    weights: Weights<RANK>,
    settings: ConvSettings,
    /// Whether it stays in f32 under a policy's default precision.
    requires_f32: bool,
}

#[derive(Clone, Debug)]
enum Weights<const RANK: usize> {
    Trainable(Box<AffineParameters<RANK>>),
    /// Set by the layer's [`PackingJob`].
    Prepared(Arc<OnceLock<PreparedWeights<RANK>>>),
}

#[derive(Module, Debug)]
struct AffineParameters<const RANK: usize> {
    weight: Param<Tensor<RANK>>,
    bias: Option<Param<Tensor<1>>>,
    norm: Option<BatchNorm>,
}

#[derive(Debug)]
enum PreparedWeights<const RANK: usize> {
    Packed(PackedWeights),
    /// The weight in the layer's precision, and the bias, for a backend with no packed format.
    Cast(Box<(Tensor<RANK>, Option<Tensor<1>>)>),
}

/// Reads, folds and packs one layer's weights. Jobs are independent, so they can run in parallel.
pub(crate) type PackingJob = Box<dyn FnOnce() + Send>;

impl Conv {
    /// A convolution with no bias. Its random weights preserve the variance of its input.
    pub fn new(inputs: usize, outputs: usize, geometry: ConvGeometry, device: &Device) -> Self {
        let [time, height, width] = geometry.kernel_size;
        Self::from_shape([outputs, time, height, width, inputs], geometry, device)
    }
}

impl Linear {
    /// A linear layer with a bias. Its random weights preserve the variance of its input.
    pub fn new(inputs: usize, outputs: usize, device: &Device) -> Self {
        Self::without_bias(inputs, outputs, device).with_bias()
    }

    /// As [`new`](Linear::new), with no bias.
    pub fn without_bias(inputs: usize, outputs: usize, device: &Device) -> Self {
        Self::from_shape([outputs, inputs], ConvGeometry::POINTWISE, device)
    }
}

impl<const RANK: usize> Affine<RANK> {
    fn from_shape(shape: [usize; RANK], geometry: ConvGeometry, device: &Device) -> Self {
        let fan_in: usize = shape[1..].iter().product();
        let weight = random::uniform(shape, (3.0 / fan_in as f32).sqrt(), device);
        let parameters = AffineParameters { weight, bias: None, norm: None };
        Self {
            weights: Weights::Trainable(Box::new(parameters)),
            settings: ConvSettings {
                precision: Precision::F32,
                geometry,
                activation: Activation::None,
            },
            requires_f32: false,
        }
    }

    /// Adds a bias.
    pub fn with_bias(self) -> Self {
        self.map_parameters(|parameters| {
            let (shape, device) = (parameters.weight.lazy_shape(), parameters.weight.lazy_device());
            AffineParameters {
                bias: Some(Initializer::Zeros.init([shape[0]], &device)),
                ..parameters
            }
        })
    }

    /// Adds a batch norm, which replaces any bias.
    pub fn with_norm(self) -> Self {
        self.map_parameters(|AffineParameters { weight, .. }| {
            let norm = BatchNorm::new(weight.lazy_shape()[0], &weight.lazy_device());
            AffineParameters { weight, bias: None, norm: Some(norm) }
        })
    }

    /// Sets the activation, which is applied last.
    pub fn with_activation(mut self, activation: Activation) -> Self {
        self.settings.activation = activation;
        self
    }

    /// Keeps this layer in f32, unless a [`PrecisionPolicy`] has an override for it.
    pub fn with_f32_precision(self) -> Self {
        Self { requires_f32: true, ..self }
    }

    /// Multiplies the initial output by `gain`: the norm's scale if there is one, else the weight.
    pub fn with_gain(self, gain: f32) -> Self {
        self.map_parameters(|AffineParameters { mut weight, bias, norm }| {
            if norm.is_none() {
                weight = weight.init_mapper(move |tensor| {
                    let requires_gradient = tensor.is_require_grad();
                    (tensor * gain).detach().set_require_grad(requires_gradient)
                });
            }
            AffineParameters { weight, bias, norm: norm.map(|norm| norm.with_scale(gain)) }
        })
    }

    /// The weight, or `None` in a [`Prepared`](crate::Prepared) module.
    pub fn weight(&self) -> Option<&Param<Tensor<RANK>>> {
        match &self.weights {
            Weights::Trainable(parameters) => Some(&parameters.weight),
            Weights::Prepared(_) => None,
        }
    }

    /// The number format of its matmul.
    pub fn precision(&self) -> Precision {
        self.settings.precision
    }

    /// `activation(norm(x ∗ weight))`.
    pub fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        self.forward_with_residual(x, None)
    }

    /// `activation(norm(x ∗ weight) + residual)`, in one pass.
    pub fn forward_with_residual<const D: usize>(
        &self,
        x: Tensor<D>,
        residual: impl Into<Option<Tensor<D>>>,
    ) -> Tensor<D> {
        let mut shape = x.dims();
        let output = self.forward_clips(to_clips(x), residual.into().map(to_clips));
        let changed_axes = if D == 4 || D == 5 { D - 1 } else { 1 };
        shape[D - changed_axes..].copy_from_slice(&output.dims()[5 - changed_axes..]);
        output.reshape(shape)
    }

    fn forward_clips(&self, x: Tensor<5>, residual: Option<Tensor<5>>) -> Tensor<5> {
        let prepared = match &self.weights {
            Weights::Trainable(parameters) => {
                return parameters.forward(x, residual, self.settings);
            }
            Weights::Prepared(weights) => weights.get().expect("`prepare` ran the packing job"),
        };
        assert!(
            !needs_gradient(&x) && !residual.as_ref().is_some_and(needs_gradient),
            "no gradient flows through a prepared layer; detach its input, or use `Module::freeze` instead of `prepare`"
        );
        match prepared {
            PreparedWeights::Packed(weights) => {
                let ConvSettings { geometry, activation, .. } = self.settings;
                // Later layers, such as dropout, detect training from their input's autodiff.
                let device = x.device();
                with_autodiff_context(
                    convolve_packed(x, weights, geometry, residual, activation),
                    &device,
                )
            }
            PreparedWeights::Cast(tensors) => {
                let (weight, bias) = (**tensors).clone();
                op::conv(x, weight, bias, residual, self.settings)
            }
        }
    }

    fn get_parameters(&self) -> &AffineParameters<RANK> {
        let Weights::Trainable(parameters) = &self.weights else { panic!("{IS_PREPARED}") };
        parameters
    }

    fn map_parameters(
        self,
        transform: impl FnOnce(AffineParameters<RANK>) -> AffineParameters<RANK>,
    ) -> Self {
        let Weights::Trainable(parameters) = self.weights else { panic!("{IS_PREPARED}") };
        Self { weights: Weights::Trainable(Box::new(transform(*parameters))), ..self }
    }

    /// The precision that `policy` gives this layer, at `path` in its module.
    pub(crate) fn select_precision(&self, policy: &PrecisionPolicy, path: &str) -> Precision {
        let default = if self.requires_f32 { Precision::F32 } else { policy.default };
        let weight_id = self.get_parameters().weight.id;
        policy.find_override(weight_id, &format!("{path}weight")).unwrap_or(default)
    }

    pub(crate) fn set_precision(&mut self, precision: Precision) {
        self.settings.precision = precision.resolve(&self.get_parameters().weight.lazy_device());
    }

    /// Replaces a precision that the layer's new device lacks.
    fn resolve_precision(mut self) -> Self {
        self.set_precision(self.settings.precision);
        self
    }

    /// Moves the parameters into a job, which must run before the next forward pass.
    pub(crate) fn start_packing(&mut self, precision: Precision) -> PackingJob {
        self.set_precision(precision);
        let (parameters, precision) = (self.get_parameters().clone(), self.settings.precision);
        let prepared = Arc::new(OnceLock::new());
        self.weights = Weights::Prepared(prepared.clone());
        Box::new(move || _ = prepared.set(parameters.pack(precision)))
    }
}

impl<const RANK: usize> AffineParameters<RANK> {
    fn forward(
        &self,
        x: Tensor<5>,
        residual: Option<Tensor<5>>,
        settings: ConvSettings,
    ) -> Tensor<5> {
        let Some(norm) = self.norm.as_ref().filter(|norm| norm.is_training()) else {
            let (weight, bias) = self.fold_norm();
            return op::conv(x, weight, bias, residual, settings);
        };
        let linear_settings = ConvSettings { activation: Activation::None, ..settings };
        let x = op::conv(x, self.weight.val(), None, None, linear_settings);
        let (scale, shift) = norm.update_running_stats(Moments::from_tensor(x.clone()));
        let is_relu = settings.activation == Activation::Relu;
        let output = op::channel_affine(x, scale, shift, residual, is_relu);
        if is_relu { output } else { op::activate(output, settings.activation) }
    }

    /// The weight and bias that include the norm, under its running statistics.
    fn fold_norm(&self) -> (Tensor<RANK>, Option<Tensor<1>>) {
        let weight = self.weight.val();
        match self.norm.as_ref().map(BatchNorm::compute_affine) {
            Some((scale, shift)) => (op::scale_rows(weight, scale), Some(shift)),
            None => (weight, self.bias.as_ref().map(Param::val)),
        }
    }

    fn pack(self, precision: Precision) -> PreparedWeights<RANK> {
        let (weight, bias) = self.fold_norm();
        drop(self);
        if !has_cpu_kernels(&weight.device()) || weight.dtype() != DType::F32 {
            return PreparedWeights::Cast(Box::new((precision.cast_operand(weight), bias)));
        }
        let output_count = weight.dims()[0];
        let (weight, bias) =
            (ContiguousTensor::from_tensor(weight), bias.map(ContiguousTensor::from_tensor));
        PreparedWeights::Packed(pack_weights(precision, &weight, output_count, bias.as_deref()))
    }
}

/// Without the `autodiff` feature the graph cannot be inspected, so any tensor with autodiff counts.
fn needs_gradient(x: &Tensor<5>) -> bool {
    cfg_select! {
        feature = "autodiff" => x.is_tracked(),
        _ => x.is_autodiff(),
    }
}

/// `x` as `[batch, time, height, width, channels]`. Other ranks become one row of positions.
fn to_clips<const D: usize>(x: Tensor<D>) -> Tensor<5> {
    let shape = match x.dims()[..] {
        [batch, time, height, width, channels] => [batch, time, height, width, channels],
        [batch, height, width, channels] => [batch, 1, height, width, channels],
        ref other => [1, 1, 1, other[..D - 1].iter().product(), other[D - 1]],
    };
    x.reshape(shape)
}

// Not derived, so that `map` can expose the whole layer, and a prepared one is never saved as empty.
impl<const RANK: usize> Module for Affine<RANK> {
    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        self.get_parameters().visit(visitor);
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        assert!(self.weight().is_some(), "{IS_PREPARED}");
        let layer = expose_layer(self, mapper);
        match layer.weights {
            Weights::Trainable(_) => layer.map_parameters(|parameters| parameters.map(mapper)),
            Weights::Prepared(_) => layer,
        }
    }

    fn collect_devices(&self, mut devices: Devices) -> Devices {
        let device = match &self.weights {
            Weights::Trainable(parameters) => return parameters.collect_devices(devices),
            Weights::Prepared(weights) => match weights.get() {
                Some(PreparedWeights::Cast(tensors)) => tensors.0.device(),
                _ => Device::flex(),
            },
        };
        if !devices.contains(&device) {
            devices.push(device);
        }
        devices
    }

    fn fork(self, device: &Device) -> Self {
        self.map_parameters(|parameters| parameters.fork(device)).resolve_precision()
    }

    fn to_device(self, device: &Device) -> Self {
        self.map_parameters(|parameters| parameters.to_device(device)).resolve_precision()
    }

    fn train(self) -> Self {
        self.map_parameters(Module::train)
    }

    fn valid(&self) -> Self {
        self.clone().map_parameters(|parameters| parameters.valid())
    }

    fn materialize(self) -> Self {
        self.map_parameters(Module::materialize)
    }
}

impl<const RANK: usize> ModuleDisplayDefault for Affine<RANK> {
    fn content(&self, content: Content) -> Option<Content> {
        let ConvSettings { activation, precision, .. } = self.settings;
        let shape = self.get_parameters().weight.lazy_shape();
        let kind = if RANK == 2 { "Linear" } else { "Conv" };
        let text = format!(
            "{kind} {{weight: {:?}, activation: {activation:?}, precision: {precision}}}",
            shape.as_slice()
        );
        content.add_formatted(&text).optional()
    }
}

impl<const RANK: usize> ModuleDisplay for Affine<RANK> {}
