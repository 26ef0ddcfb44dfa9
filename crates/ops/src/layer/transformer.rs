//! The attention and MLP sublayers of a transformer block.

use burn::prelude::*;

use sfmvit_kernels::Activation;

use super::affine::Linear;
use crate::op;

/// Multi-head attention with its four projections.
///
/// Keys have no bias: it would add the same amount to all of a query's scores, and change nothing.
#[derive(Module, Debug)]
pub struct Attention {
    /// The query projection.
    pub query: Linear,
    /// The key projection.
    pub key: Linear,
    /// The value projection.
    pub value: Linear,
    /// The output projection.
    pub output: Linear,
    /// The number of heads, which divides the width.
    pub head_count: usize,
}

impl Attention {
    /// Attention among tokens of `width` channels.
    pub fn new(width: usize, head_count: usize, device: &Device) -> Self {
        Self {
            query: Linear::new(width, width, device),
            key: Linear::without_bias(width, width, device),
            value: Linear::new(width, width, device),
            output: Linear::new(width, width, device),
            head_count,
        }
    }

    /// `residual` plus the attention output for the query, key and value inputs `q`, `k` and `v`.
    /// All are `[batch, tokens, width]`.
    pub fn forward_with_residual(
        &self,
        [q, k, v]: [Tensor<3>; 3],
        residual: Tensor<3>,
    ) -> Tensor<3> {
        let projected = [self.query.forward(q), self.key.forward(k), self.value.forward(v)];
        self.output.forward_with_residual(self.attend(projected, self.head_count), residual)
    }

    /// `residual` plus the self-attention of `x`, under a mask as in
    /// [`masked_attention`](crate::masked_attention).
    pub fn forward_masked(&self, x: Tensor<3>, mask: Tensor<3>, residual: Tensor<3>) -> Tensor<3> {
        let projected = [&self.query, &self.key, &self.value].map(|layer| layer.forward(x.clone()));
        self.output
            .forward_with_residual(op::masked_attention(projected, self.head_count, mask), residual)
    }

    /// Attention among tokens that are already projected, in this layer's precision.
    pub fn attend(&self, [q, k, v]: [Tensor<3>; 3], head_count: usize) -> Tensor<3> {
        op::attention_with_precision(self.query.precision(), q, k, v, head_count)
    }
}

/// Two linear layers with an activation between them.
#[derive(Module, Debug)]
pub struct Mlp {
    up: Linear,
    down: Linear,
}

impl Mlp {
    /// From `width` channels to `hidden` and back.
    pub fn new(width: usize, hidden: usize, activation: Activation, device: &Device) -> Self {
        let up = Linear::new(width, hidden, device).with_activation(activation);
        Self { up, down: Linear::new(hidden, width, device) }
    }

    /// `residual + down(activation(up(x)))`.
    pub fn forward_with_residual<const D: usize>(
        &self,
        x: Tensor<D>,
        residual: Tensor<D>,
    ) -> Tensor<D> {
        self.down.forward_with_residual(self.up.forward(x), residual)
    }
}
