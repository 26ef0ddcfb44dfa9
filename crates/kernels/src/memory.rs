//! Low-level memory access: casts, strides, prefetching and short copies.

/// Cache line size in bytes.
pub(crate) const CACHE_LINE: usize = 64;

/// Reinterprets 32-bit words as `f32`.
pub(crate) fn as_floats_mut(words: &mut [u32]) -> &mut [f32] {
    bytemuck::cast_slice_mut(words)
}

/// Rounds `len` words up to an odd number of cache lines, so that rows with this stride map to all
/// cache sets.
pub(crate) fn pad_stride(len: usize) -> usize {
    len.next_multiple_of(CACHE_LINE / 4) | (CACHE_LINE / 4)
}

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    let _ = address;
}

/// Copies the first `dst.len()` values of `src`. Most runs are so short that a `memcpy` call would
/// cost more than the copy, so those use two overlapping fixed-size copies.
#[inline(always)]
pub(crate) fn copy_short<T: Copy>(dst: &mut [T], src: &[T]) {
    #[inline(always)]
    fn copy_overlapping_ends<const N: usize, T: Copy>(dst: &mut [T], src: &[T]) {
        let last = dst.len() - N;
        dst[..N].copy_from_slice(&src[..N]);
        dst[last..][..N].copy_from_slice(&src[last..][..N]);
    }
    let src = &src[..dst.len()];
    match dst.len() {
        0 => {}
        4..8 => copy_overlapping_ends::<4, T>(dst, src),
        8..16 => copy_overlapping_ends::<8, T>(dst, src),
        16..32 => copy_overlapping_ends::<16, T>(dst, src),
        32..=64 => copy_overlapping_ends::<32, T>(dst, src),
        65..=128 => copy_overlapping_ends::<64, T>(dst, src),
        _ => dst.copy_from_slice(src),
    }
}
