//! The transformer block that every network shares.

use burn::prelude::*;

use sfmvit_kernels::Activation;

use super::norm::LayerNorm;
use super::transformer::{Attention, Mlp};

/// Where a block's layer norms are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NormPlacement {
    /// `x + layer(norm(x))`.
    Pre,
    /// `norm(x + layer(x))`.
    Post,
}

/// The sizes and options of a [`TransformerBlock`].
#[derive(Clone, Copy, Debug)]
pub struct TransformerBlockConfig {
    /// A token's channels.
    pub width: usize,
    /// Attention heads. Their number divides `width`.
    pub head_count: usize,
    /// The MLP's hidden channels.
    pub mlp_width: usize,
    /// The MLP's activation.
    pub activation: Activation,
    /// What the layer norms add to the variance.
    pub epsilon: f32,
    /// Where the layer norms are.
    pub norm_placement: NormPlacement,
    /// Whether a second attention layer follows the first: cross-attention in a decoder, or
    /// temporal attention in a factorised encoder.
    pub has_second_attention: bool,
}

impl TransformerBlockConfig {
    /// A pre-norm block with one attention layer and the exact GELU.
    pub fn new(width: usize, head_count: usize, mlp_width: usize, epsilon: f32) -> Self {
        Self {
            width,
            head_count,
            mlp_width,
            activation: Activation::Gelu,
            epsilon,
            norm_placement: NormPlacement::Pre,
            has_second_attention: false,
        }
    }

    /// A block with random weights.
    pub fn init(&self, device: &Device) -> TransformerBlock {
        let create_norm = || LayerNorm::new(self.width, self.epsilon, device);
        let create_attention = || Attention::new(self.width, self.head_count, device);
        TransformerBlock {
            attention_norm: create_norm(),
            attention: create_attention(),
            second_attention_norm: self.has_second_attention.then(create_norm),
            second_attention: self.has_second_attention.then(create_attention),
            mlp_norm: create_norm(),
            mlp: Mlp::new(self.width, self.mlp_width, self.activation, device),
            norm_placement: self.norm_placement,
        }
    }
}

/// One or two attention layers and an MLP, each with a layer norm and a residual connection.
#[derive(Module, Debug)]
pub struct TransformerBlock {
    attention_norm: LayerNorm,
    attention: Attention,
    second_attention_norm: Option<LayerNorm>,
    second_attention: Option<Attention>,
    mlp_norm: LayerNorm,
    mlp: Mlp,
    #[module(skip)]
    norm_placement: NormPlacement,
}

impl TransformerBlock {
    /// Self-attention over `[batch, tokens, width]`, with an optional `mask` as in
    /// [`masked_attention`](crate::masked_attention).
    pub fn forward(&self, x: Tensor<3>, mask: Option<&Tensor<3>>) -> Tensor<3> {
        self.forward_with(x, |_, attention, input, residual| match mask {
            Some(mask) => attention.forward_masked(input, mask.clone(), residual),
            None => {
                attention.forward_with_residual([input.clone(), input.clone(), input], residual)
            }
        })
    }

    /// The block with the caller's choice of queries, keys and values. For each attention layer,
    /// `attend` gets its index, the layer, its input and the residual, and returns the residual plus
    /// the layer's output.
    pub fn forward_with<const D: usize>(
        &self,
        mut x: Tensor<D>,
        mut attend: impl FnMut(usize, &Attention, Tensor<D>, Tensor<D>) -> Tensor<D>,
    ) -> Tensor<D> {
        let first = Some((&self.attention_norm, &self.attention));
        let second = self.second_attention_norm.as_ref().zip(self.second_attention.as_ref());
        for (index, (norm, attention)) in [first, second].into_iter().flatten().enumerate() {
            x = self.apply_layer(norm, x, |input, x| attend(index, attention, input, x));
        }
        self.apply_layer(&self.mlp_norm, x, |input, x| self.mlp.forward_with_residual(input, x))
    }

    fn apply_layer<const D: usize>(
        &self,
        norm: &LayerNorm,
        x: Tensor<D>,
        layer: impl FnOnce(Tensor<D>, Tensor<D>) -> Tensor<D>,
    ) -> Tensor<D> {
        match self.norm_placement {
            NormPlacement::Pre => layer(norm.forward(x.clone()), x),
            NormPlacement::Post => norm.forward(layer(x.clone(), x)),
        }
    }
}
