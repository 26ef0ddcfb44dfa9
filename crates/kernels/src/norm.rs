//! Layer normalisation.

use fearless_simd::{dispatch, f32x16, prelude::*};

use crate::buffer::Buffer;
use crate::engine::best_simd_level;
use crate::layout::LANES;
use crate::parallel::build_rows_parallel;

/// Normalises each row of `scale.len()` values to mean 0 and variance 1, then applies `scale` and
/// `shift`.
pub fn layer_norm(input: &[f32], scale: &[f32], shift: &[f32], epsilon: f32) -> Buffer {
    let width = scale.len();
    assert!(
        shift.len() == width && input.len().is_multiple_of(width),
        "shift.len() ({}) must equal scale.len() ({width}), which must divide input.len() ({})",
        shift.len(),
        input.len()
    );
    build_rows_parallel(input.len() / width, width, |first_row, rows| {
        let sources = input[first_row * width..].chunks_exact(width);
        dispatch!(best_simd_level(), simd => for (row, source) in rows.chunks_exact_mut(width).zip(sources) {
            let (mean, rstd) = compute_mean_and_rstd(simd, source, epsilon);
            for (((dst, src), scale), shift) in row.iter_mut().zip(source).zip(scale).zip(shift) {
                *dst = (src - mean) * rstd * scale + shift;
            }
        });
    })
}

/// Returns the mean of `row` and the reciprocal of its standard deviation.
#[inline(always)]
pub(crate) fn compute_mean_and_rstd<S: Simd>(simd: S, row: &[f32], epsilon: f32) -> (f32, f32) {
    let (vectors, remainder) = row.as_chunks::<LANES>();
    let mut sum = f32x16::splat(simd, 0.0);
    for vector in vectors {
        sum += f32x16::from_slice(simd, vector);
    }
    let mean = (sum.reduce_sum() + remainder.iter().sum::<f32>()) / row.len() as f32;
    let mut sum_of_squares = f32x16::splat(simd, 0.0);
    for vector in vectors {
        let centered = f32x16::from_slice(simd, vector) - mean;
        sum_of_squares = centered.mul_add(centered, sum_of_squares);
    }
    let sum_of_squares =
        sum_of_squares.reduce_sum() + remainder.iter().map(|v| (v - mean).powi(2)).sum::<f32>();
    (mean, (sum_of_squares / row.len() as f32 + epsilon).sqrt().recip())
}
