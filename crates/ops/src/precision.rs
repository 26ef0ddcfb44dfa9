//! Number formats, and which device has which.

use std::fmt;

use burn::module::{ParamGroup, ParamId};
use burn::prelude::*;
use burn::tensor::FloatDType;
use sfmvit_kernels::{self as kernels, Engine};

use crate::device::has_cpu_kernels;

/// The number format of a network's matmuls. Activations and accumulators stay f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// The fastest format of 16 bits or more: int16 on a CPU and bf16 on a GPU where the device
    /// multiplies those directly, else f32.
    #[default]
    Auto,
    /// Single precision.
    F32,
    /// Operands rounded to bfloat16.
    Bf16,
    /// Operands rounded to half precision, on a GPU. Values above 65,504 overflow.
    F16,
    /// Operands of wide layers quantised to 16 bits, on the CPU, which is finer than bf16. Layers of
    /// 32 channels or fewer are in bf16 or f32.
    Int16,
    /// Operands of wide layers quantised to 8 bits, on the CPU. Narrow layers are as in `Auto`.
    Int8,
    /// As `Int8` with one bit fewer, and so twice its error, which AMD's AVX-512 multiplies faster.
    Int7,
}

impl Precision {
    /// The format that `device` uses when this one is requested. One that it lacks resolves as `Auto`,
    /// but a CPU that lacks `Int7` uses `Int8`.
    pub fn resolve(self, device: &Device) -> Self {
        if has_cpu_kernels(device) {
            return match self.select_engine().precision() {
                kernels::Precision::F32 => Self::F32,
                kernels::Precision::Bf16 => Self::Bf16,
                kernels::Precision::Int16 => Self::Int16,
                kernels::Precision::Int8 if self == Self::Int7 && Engine::int7().is_some() => self,
                kernels::Precision::Int8 => Self::Int8,
            };
        }
        match self {
            Self::F32 => Self::F32,
            Self::F16 if device.supports_dtype(FloatDType::F16) => Self::F16,
            _ if device.supports_dtype(FloatDType::BF16) => Self::Bf16,
            _ => Self::F32,
        }
    }

    /// Whether the CPU has no instructions that we use for this format, which makes it slower than f32.
    pub fn is_emulated(self, device: &Device) -> bool {
        has_cpu_kernels(device) && !self.select_engine().is_native()
    }

    pub(crate) fn select_engine(self) -> Engine {
        match self {
            Self::Auto | Self::F16 => Engine::auto(),
            Self::F32 => Engine::best(kernels::Precision::F32),
            Self::Bf16 => Engine::best(kernels::Precision::Bf16),
            Self::Int16 => Engine::best(kernels::Precision::Int16),
            Self::Int8 => Engine::best(kernels::Precision::Int8),
            Self::Int7 => Engine::int7().unwrap_or_else(|| Self::Int8.select_engine()),
        }
    }

    /// `x` as a matmul operand in Burn's own operations.
    pub(crate) fn cast_operand<const D: usize>(self, x: Tensor<D>) -> Tensor<D> {
        match self {
            Self::Bf16 => x.cast(FloatDType::BF16),
            Self::F16 => x.cast(FloatDType::F16),
            _ => x,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The precision of each convolution and linear layer, by the path of its weight, such as
/// `blocks.3.mlp.up.weight`. A [`Precision`] converts into the policy that has no overrides.
///
/// ```
/// use burn::module::ParamGroup;
/// use sfmvit_ops::{Precision, PrecisionPolicy};
///
/// let policy = PrecisionPolicy::from(Precision::Int8)
///     .with_override(ParamGroup::from_predicate("classifier"), Precision::F32);
/// ```
#[derive(Clone, Debug, Default)]
pub struct PrecisionPolicy {
    pub(crate) default: Precision,
    overrides: Vec<(ParamGroup, Precision)>,
}

impl PrecisionPolicy {
    /// Uses `precision` for the layers whose weight is in `group`. The last match wins. An override
    /// also applies to a layer made [`with_f32_precision`](crate::Affine::with_f32_precision).
    pub fn with_override(mut self, group: ParamGroup, precision: Precision) -> Self {
        self.overrides.push((group, precision));
        self
    }

    pub(crate) fn find_override(&self, id: ParamId, path: &str) -> Option<Precision> {
        let found = self.overrides.iter().rfind(|(group, _)| group.matches(&id, Some(path)));
        found.map(|&(_, precision)| precision)
    }
}

impl From<Precision> for PrecisionPolicy {
    fn from(default: Precision) -> Self {
        Self { default, overrides: Vec::new() }
    }
}
