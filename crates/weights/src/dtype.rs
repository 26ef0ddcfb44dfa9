//! The data types of stored weights.

use std::io;

use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

/// Values per read. A chunk's bytes stay in the CPU cache until they are converted.
const CHUNK_SIZE: usize = 1 << 17;

/// The data type of stored weights. It does not limit the precision that a model runs in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StorageDtype {
    /// Single precision, which is lossless.
    #[default]
    F32,
    /// bfloat16, at half the size.
    Bf16,
    /// IEEE half precision, at half the size.
    F16,
}

impl StorageDtype {
    /// Reads `value_count` little-endian values of this type, and converts them to f32.
    pub(crate) fn read_values(
        self,
        value_count: usize,
        mut read_exact: impl FnMut(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<Vec<f32>> {
        let mut values = sfmvit_ops::acquire_buffer(value_count);
        let mut half_bits = vec![0_u16; value_count.min(CHUNK_SIZE)];
        for chunk in values.chunks_mut(CHUNK_SIZE) {
            if self == Self::F32 {
                read_exact(bytemuck::cast_slice_mut(chunk))?;
                continue;
            }
            let half_bits = &mut half_bits[..chunk.len()];
            read_exact(bytemuck::cast_slice_mut(half_bits))?;
            if self == Self::F16 {
                half_bits.reinterpret_cast::<f16>().convert_to_f32_slice(chunk);
            } else {
                for (value, &bits) in chunk.iter_mut().zip(&*half_bits) {
                    *value = f32::from_bits(u32::from(bits) << 16);
                }
            }
        }
        Ok(values)
    }
}
