//! Per-channel and per-row operations on `[positions, channels]`, for normalisation and biases.

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::engine::best_simd_level;
use crate::math::dot;
use crate::parallel::{build_parallel, build_rows_parallel};

/// Repeats per-channel `values`, so that loops over few channels still fill SIMD vectors.
fn repeat_channels(values: &[f32]) -> Vec<f32> {
    values.repeat(512_usize.div_ceil(values.len()))
}

/// `input × scale + shift + residual`, and then `max(·, 0)` if `relu` is set.
pub fn channel_affine(
    input: &[f32],
    scale: &[f32],
    shift: &[f32],
    residual: Option<&[f32]>,
    relu: bool,
) -> Buffer {
    let channels = scale.len();
    assert!(
        shift.len() == channels && input.len().is_multiple_of(channels),
        "shift.len() ({}) must equal scale.len() ({channels}), which must divide input.len() ({})",
        shift.len(),
        input.len()
    );
    assert_eq!(residual.map_or(input.len(), <[f32]>::len), input.len(), "residual length");
    let (scale, shift) = (repeat_channels(scale), repeat_channels(shift));
    let lower_bound = if relu { 0.0 } else { f32::NEG_INFINITY };
    build_rows_parallel(input.len() / channels, channels, |first_row, rows| {
        let start = first_row * channels;
        match residual {
            Some(residual) => rows.copy_from_slice(&residual[start..][..rows.len()]),
            None => rows.fill(0.0),
        }
        dispatch!(best_simd_level(), _simd => for (dst, src) in rows.chunks_mut(scale.len()).zip(input[start..].chunks(scale.len())) {
            for (((dst, src), scale), shift) in dst.iter_mut().zip(src).zip(&scale).zip(&shift) {
                let value = src * scale + shift + *dst;
                *dst = if value < lower_bound { lower_bound } else { value };
            }
        });
    })
}

/// Multiplies row `i` of a row-major matrix by `scales[i]`.
pub fn scale_rows(input: &[f32], scales: &[f32]) -> Buffer {
    assert!(
        input.len().is_multiple_of(scales.len()),
        "scales.len() ({}) must divide input.len() ({})",
        scales.len(),
        input.len()
    );
    let width = input.len() / scales.len();
    build_parallel(input.len(), width, |row, dst| {
        dst.iter_mut().zip(&input[row * width..]).for_each(|(dst, src)| *dst = src * scales[row]);
    })
}

/// The dot product of each row of `a` with the same row of `b`.
pub fn dot_rows(a: &[f32], b: &[f32], row_count: usize) -> Buffer {
    assert!(
        a.len() == b.len() && a.len().is_multiple_of(row_count),
        "a.len() ({}) and b.len() ({}) must be the same multiple of row_count ({row_count})",
        a.len(),
        b.len()
    );
    let row_pairs = a.par_chunks(a.len() / row_count).zip(b.par_chunks(a.len() / row_count));
    row_pairs
        .map(|(a, b)| dispatch!(best_simd_level(), simd => dot(simd, a, b)))
        .collect::<Vec<_>>()
        .into()
}

/// Returns the per-channel sums of `a` and of `a × b`. The summation order is deterministic.
pub fn compute_channel_sums(a: &[f32], b: &[f32], channels: usize) -> [Vec<f64>; 2] {
    assert!(
        a.len() == b.len() && a.len().is_multiple_of(channels),
        "a.len() ({}) and b.len() ({}) must be the same multiple of channels ({channels})",
        a.len(),
        b.len()
    );
    let accumulator_len = 512_usize.div_ceil(channels) * channels;
    let chunks = a.par_chunks(64 * accumulator_len).zip(b.par_chunks(64 * accumulator_len));
    let partial_sums = chunks.map(|(a, b)| {
        let (mut sum, mut product_sum) = (vec![0.0_f32; accumulator_len], vec![0.0_f32; accumulator_len]);
        dispatch!(best_simd_level(), _simd => for (a, b) in a.chunks(accumulator_len).zip(b.chunks(accumulator_len)) {
            for (((sum, product_sum), a), b) in sum.iter_mut().zip(&mut product_sum).zip(a).zip(b) {
                *sum += a;
                *product_sum += a * b;
            }
        });
        [sum, product_sum]
    });
    let partial_sums: Vec<_> = partial_sums.collect();
    [0, 1].map(|index| {
        let mut totals = vec![0.0; channels];
        for sums in partial_sums.iter().flat_map(|chunk| chunk[index].chunks(channels)) {
            totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += f64::from(sum));
        }
        totals
    })
}
