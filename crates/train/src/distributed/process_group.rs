//! Collective operations.

use burn::prelude::*;

use crate::error::Result;

/// One rank's handle to a group of ranks that train one model.
pub trait ProcessGroup {
    /// This rank's index, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn world_size(&self) -> usize;

    /// Returns the element-wise sums of `tensors` over all ranks, on this rank's device. Every rank
    /// must pass the same lengths in the same order.
    fn all_reduce(&self, tensors: Vec<Tensor<1>>) -> Result<Vec<Tensor<1>>>;

    /// Blocks until every rank has called it.
    fn barrier(&self) -> Result<()> {
        self.all_reduce(vec![Tensor::zeros([1], &Device::flex())]).map(drop)
    }
}
