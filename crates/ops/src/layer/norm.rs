//! Normalisation layers.

use burn::module::{
    Content, Devices, Flag, Initializer, ModuleDisplay, ModuleDisplayDefault, ModuleMapper,
    ModuleVisitor, Param, RunningState,
};
use burn::prelude::*;

use crate::op;
use crate::traversal::expose_layer;

/// Layer normalisation of the last axis.
#[derive(Module, Debug)]
pub struct LayerNorm {
    weight: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
    epsilon: f32,
}

impl LayerNorm {
    /// A norm that starts with scale 1 and shift 0.
    pub fn new(channels: usize, epsilon: f32, device: &Device) -> Self {
        let weight = Initializer::Ones.init([channels], device);
        Self { weight, bias: Initializer::Zeros.init([channels], device), epsilon }
    }

    /// Normalises each position separately.
    pub fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        op::layer_norm(x, self.weight.val(), self.bias.val(), self.epsilon)
    }

    /// Normalises each sample over all of its axes: a group norm with one group.
    pub fn forward_per_sample<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        let shape = x.dims();
        let positions = shape[1..D - 1].iter().product();
        let [scale, shift] =
            [&self.weight, &self.bias].map(|parameter| parameter.val().repeat_dim(0, positions));
        op::layer_norm(x.flatten::<2>(1, D - 1), scale, shift, self.epsilon).reshape(shape)
    }
}

/// Each channel's statistics over a batch.
#[derive(Clone, Debug)]
pub struct Moments {
    /// The mean.
    pub mean: Tensor<1>,
    /// The biased variance.
    pub variance: Tensor<1>,
    /// The number of values in each channel.
    pub count: usize,
}

impl Moments {
    /// The statistics of a tensor with channels last.
    pub fn from_tensor<const D: usize>(x: Tensor<D>) -> Self {
        let count = x.dims()[..D - 1].iter().product();
        let (mean, variance) = op::channel_moments(x);
        Self { mean, variance, count }
    }
}

/// Batch normalisation with PyTorch's defaults. It yields a scale and a shift for each channel,
/// to be folded into a convolution or passed to [`channel_affine`](crate::channel_affine).
#[derive(Module, Debug)]
pub struct BatchNorm {
    weight: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
    running_mean: RunningState<Tensor<1>>,
    running_var: RunningState<Tensor<1>>,
    training: Param<Flag>,
    momentum: Momentum,
}

impl BatchNorm {
    const EPSILON: f32 = 1e-5;
    /// The initial weight of each batch in the running statistics.
    pub const DEFAULT_MOMENTUM: f32 = 0.1;

    /// A norm that starts as the identity.
    pub fn new(channels: usize, device: &Device) -> Self {
        Self {
            weight: Initializer::Ones.init([channels], device),
            bias: Initializer::Zeros.init([channels], device),
            running_mean: RunningState::new(Tensor::zeros([channels], device)),
            running_var: RunningState::new(Tensor::ones([channels], device)),
            training: Param::from_bool(true),
            momentum: Momentum(Self::DEFAULT_MOMENTUM),
        }
    }

    pub(crate) fn with_scale(self, scale: f32) -> Self {
        let initializer = Initializer::Constant { value: scale.into() };
        Self {
            weight: initializer.init(self.weight.lazy_shape(), &self.weight.lazy_device()),
            ..self
        }
    }

    /// Whether it is in training and normalises by each batch's own statistics.
    pub fn is_training(&self) -> bool {
        self.training.is_enabled() && self.weight.lazy_device().is_autodiff()
    }

    /// The scale and shift under the running statistics.
    pub fn compute_affine(&self) -> (Tensor<1>, Tensor<1>) {
        self.compute_affine_from(self.running_mean.value(), self.running_var.value())
    }

    /// Adds `batch` to the running statistics, and returns the scale and shift under `batch` alone.
    pub fn update_running_stats(&self, batch: Moments) -> (Tensor<1>, Tensor<1>) {
        let unbiased =
            batch.variance.clone() * (batch.count as f32 / (batch.count.max(2) - 1) as f32);
        for (running, new) in
            [(&self.running_mean, batch.mean.clone()), (&self.running_var, unbiased)]
        {
            let average =
                running.value() * (1.0 - self.momentum.0) + new.detach() * self.momentum.0;
            running.update(average.detach());
            running.value_sync();
        }
        self.compute_affine_from(batch.mean, batch.variance)
    }

    fn compute_affine_from(&self, mean: Tensor<1>, variance: Tensor<1>) -> (Tensor<1>, Tensor<1>) {
        let scale = self.weight.val() / (variance + Self::EPSILON).sqrt();
        (scale.clone(), self.bias.val() - mean * scale)
    }
}

/// A batch norm's momentum. It is a module only so that a traversal of layers can set it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Momentum(pub f32);

impl Module for Momentum {
    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        expose_layer(self, mapper)
    }

    fn visit<V: ModuleVisitor>(&self, _: &mut V) {}

    fn collect_devices(&self, devices: Devices) -> Devices {
        devices
    }

    fn fork(self, _: &Device) -> Self {
        self
    }

    fn to_device(self, _: &Device) -> Self {
        self
    }

    fn train(self) -> Self {
        self
    }

    fn valid(&self) -> Self {
        *self
    }

    fn materialize(self) -> Self {
        self
    }
}

impl ModuleDisplayDefault for Momentum {
    fn content(&self, content: Content) -> Option<Content> {
        content.add_formatted(&self.0.to_string()).optional()
    }
}

impl ModuleDisplay for Momentum {}
