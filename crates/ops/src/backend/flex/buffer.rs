//! Wraps a kernel's buffer as a tensor, so that it returns to the buffer pool when that is dropped.

#![expect(unsafe_code, reason = "Burn takes foreign memory only through an unsafe interface")]

use std::mem::MaybeUninit;
use std::slice;

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::prelude::*;
use burn::tensor::DType;
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};
use sfmvit_kernels::Buffer;

struct BufferController(Buffer);

impl AllocationController for BufferController {
    fn alloc_align(&self) -> usize {
        align_of::<f32>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        let len = size_of_val::<[f32]>(&self.0);
        // SAFETY: these are the buffer's own bytes. The caller writes only initialised ones, and
        // any four make a float.
        Ok(unsafe { slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), len) })
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: these are the buffer's own bytes.
        Ok(unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), size_of_val::<[f32]>(&self.0)) })
    }
}

/// As [`wrap_buffer`], for code outside the backend extension.
pub(crate) fn create_tensor<const D: usize>(
    values: impl Into<Buffer>,
    shape: [usize; D],
) -> Tensor<D> {
    Tensor::from_primitive::<Flex>(wrap_buffer(values, shape))
}

/// A tensor that owns `values`, without a copy.
pub(super) fn wrap_buffer(values: impl Into<Buffer>, shape: impl Into<Shape>) -> FlexTensor {
    let (buffer, shape): (Buffer, Shape) = (values.into(), shape.into());
    let len = size_of_val::<[f32]>(&buffer);
    // SAFETY: all `len` bytes are initialised, and a buffer may go to any thread.
    let bytes = unsafe { Bytes::from_controller(Box::new(BufferController(buffer)), len) };
    FlexTensor::from_data(TensorData::from_bytes(bytes, shape, DType::F32))
}
