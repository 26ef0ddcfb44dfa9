//! Flex tensors as the slices that kernels take.

use std::ops::Deref;

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::prelude::*;

/// A contiguous f32 tensor on the CPU. Making one copies only a tensor that is not contiguous.
#[derive(Clone)]
pub(crate) struct ContiguousTensor(FlexTensor);

impl ContiguousTensor {
    pub fn new(tensor: &FlexTensor) -> Self {
        Self(if tensor.is_contiguous() { tensor.clone() } else { tensor.to_contiguous() })
    }

    /// `tensor` must be on Flex.
    pub fn from_tensor<const D: usize>(tensor: Tensor<D>) -> Self {
        let primitive = tensor.without_autodiff().try_into_primitive::<Flex>();
        Self::new(&primitive.expect("the inputs of an operation are on one device"))
    }

    /// The values are copied first if another tensor shares them.
    pub fn make_mut(&mut self) -> &mut [f32] {
        let (start, end) = self.0.layout().contiguous_offsets().expect("the tensor is contiguous");
        &mut self.0.storage_mut()[start..end]
    }

    pub fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_primitive::<Flex>(self.0)
    }
}

impl Deref for ContiguousTensor {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect("the inputs of an operation are all f32")
    }
}
