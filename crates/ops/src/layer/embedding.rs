//! A table of vectors, looked up by index.

use burn::module::Param;
use burn::prelude::*;

use crate::random;

/// An embedding layer.
#[derive(Module, Debug)]
pub struct Embedding {
    /// `[rows, width]`.
    weight: Param<Tensor<2>>,
}

impl Embedding {
    /// A table of `row_count` random vectors.
    pub fn new(row_count: usize, width: usize, device: &Device) -> Self {
        Self { weight: random::uniform([row_count, width], 0.03, device) }
    }

    /// From `[batch, tokens]` row indices to `[batch, tokens, width]`.
    pub fn forward(&self, indices: Tensor<2, Int>) -> Tensor<3> {
        burn::tensor::module::embedding(self.weight.val(), indices)
    }
}
