//! Filling and reducing buffers in parallel.

use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::memory::copy_short;

/// Minimum values per Rayon task.
const MIN_TASK_LEN: usize = 1 << 14;

/// Builds a buffer in parallel. `fill` receives each chunk's index and the chunk, whose contents
/// are unspecified.
pub(crate) fn build_parallel(
    len: usize,
    chunk_size: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Buffer {
    let (mut buffer, chunk_size) = (Buffer::from_pool(len), chunk_size.max(1));
    let chunks = buffer.par_chunks_mut(chunk_size).with_min_len(MIN_TASK_LEN.div_ceil(chunk_size));
    chunks.enumerate().for_each(|(index, chunk)| fill(index, chunk));
    buffer
}

/// Builds a row-major matrix in parallel. `fill` receives the index of a chunk's first row and the
/// chunk's rows, whose contents are unspecified.
pub(crate) fn build_rows_parallel(
    row_count: usize,
    width: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Buffer {
    const VALUES_PER_CHUNK: usize = 4096;
    let rows_per_chunk = VALUES_PER_CHUNK.div_ceil(width.max(1));
    build_parallel(row_count * width, rows_per_chunk * width, |index, chunk| {
        fill(index * rows_per_chunk, chunk)
    })
}

/// An output buffer that several threads write in disjoint, interleaved ranges.
pub(crate) struct SharedOutput {
    buffer: Buffer,
    start: *mut f32,
    len: usize,
}

// SAFETY: callers of the `&self` methods access only disjoint ranges.
unsafe impl Sync for SharedOutput {}

impl SharedOutput {
    pub fn new(len: usize) -> Self {
        let mut buffer = Buffer::from_pool(len);
        Self { start: buffer.as_mut_ptr(), buffer, len }
    }

    /// Returns a pointer to `offset..offset + len`, after a bounds check.
    #[inline(always)]
    pub fn range_ptr(&self, offset: usize, len: usize) -> *mut f32 {
        assert!(offset + len <= self.len);
        self.start.wrapping_add(offset)
    }

    /// # Safety
    ///
    /// Nothing else may access `offset..offset + len` during the slice's lifetime.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller has exclusive access to the range")]
    pub unsafe fn slice_mut(&self, offset: usize, len: usize) -> &mut [f32] {
        // SAFETY: the range is in bounds, and the caller has exclusive access to it.
        unsafe { std::slice::from_raw_parts_mut(self.range_ptr(offset, len), len) }
    }

    /// # Safety
    ///
    /// As for [`slice_mut`](Self::slice_mut).
    #[inline(always)]
    pub unsafe fn write(&self, offset: usize, values: &[f32]) {
        // SAFETY: the caller guarantees exclusive access to the range.
        copy_short(unsafe { self.slice_mut(offset, values.len()) }, values);
    }

    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }
}

/// Sums `buffers` of `len` values elementwise, in order.
pub(crate) fn sum_buffers(buffers: Vec<Buffer>, len: usize) -> Buffer {
    let mut buffers = buffers.into_iter();
    let (mut sum, remainder) =
        (buffers.next().unwrap_or_else(|| vec![0.0; len].into()), Vec::from_iter(buffers));
    const CHUNK_SIZE: usize = 1 << 13;
    sum.par_chunks_mut(CHUNK_SIZE).enumerate().for_each(|(index, sums)| {
        for buffer in &remainder {
            sums.iter_mut()
                .zip(&buffer[index * CHUNK_SIZE..])
                .for_each(|(sum, value)| *sum += value);
        }
    });
    sum
}
