//! Gradients of activations, layer normalisation and pooling.

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::engine::best_simd_level;
use crate::math::{self, dot};
use crate::norm::compute_mean_and_rstd;
use crate::parallel::{build_parallel, build_rows_parallel, sum_buffers};
use crate::window::Window;

/// The gradient of ReLU's input: `gradient` where `output` is positive, and 0 elsewhere.
pub fn relu_backward(output: &[f32], gradient: &[f32]) -> Buffer {
    assert_eq!(output.len(), gradient.len());
    build_rows_parallel(output.len(), 1, |offset, chunk| {
        for ((dst, &output), &gradient) in
            chunk.iter_mut().zip(&output[offset..]).zip(&gradient[offset..])
        {
            *dst = if output > 0.0 { gradient } else { 0.0 };
        }
    })
}

/// Unfused GELU. Training cannot fuse it into the epilogue, because the backward pass needs its
/// input.
#[expect(clippy::redundant_closure, reason = "the closure is what gets inlined")]
pub fn gelu(input: &[f32]) -> Buffer {
    build_rows_parallel(input.len(), 1, |offset, chunk| {
        chunk.copy_from_slice(&input[offset..offset + chunk.len()]);
        dispatch!(best_simd_level(), simd => math::map_in_place(simd, chunk, #[inline(always)] |x| math::gelu(x)));
    })
}

/// The gradient of [`gelu`]'s input, given that of its output.
#[expect(clippy::redundant_closure, reason = "the closure is what gets inlined")]
pub fn gelu_backward(input: &[f32], gradient: &[f32]) -> Buffer {
    assert_eq!(input.len(), gradient.len());
    build_rows_parallel(input.len(), 1, |offset, chunk| {
        chunk.copy_from_slice(&input[offset..offset + chunk.len()]);
        dispatch!(best_simd_level(), simd => math::map_in_place(simd, chunk, #[inline(always)] |x| math::gelu_derivative(x)));
        chunk.iter_mut().zip(&gradient[offset..]).for_each(|(grad, gradient)| *grad *= gradient);
    })
}

/// The gradients of [`layer_norm`](crate::layer_norm)'s input, scale and shift.
pub fn layer_norm_backward(
    input: &[f32],
    scale: &[f32],
    epsilon: f32,
    gradient: &[f32],
) -> [Buffer; 3] {
    const ROWS_PER_TASK: usize = 128;
    let width = scale.len();
    assert!(
        input.len() == gradient.len() && input.len().is_multiple_of(width),
        "input.len() ({}) and gradient.len() ({}) must be the same multiple of scale.len() ({width})",
        input.len(),
        gradient.len()
    );
    let mut grad_input = Buffer::from_pool(input.len());
    let chunks = grad_input.par_chunks_mut(ROWS_PER_TASK * width).enumerate();
    let partial_sums = chunks.map(|(chunk_index, rows)| {
        let mut sums = vec![0.0; 2 * width];
        let (grad_scale, grad_shift) = sums.split_at_mut(width);
        let (grad_shift, mut normalized) = (&mut grad_shift[..width], vec![0.0; width]);
        dispatch!(best_simd_level(), simd => for (row, dst) in (chunk_index * ROWS_PER_TASK..).zip(rows.chunks_exact_mut(width)) {
            let (src, gradient) = (&input[row * width..][..width], &gradient[row * width..][..width]);
            let (mean, rstd) = compute_mean_and_rstd(simd, src, epsilon);
            normalized.iter_mut().zip(src).for_each(|(normalized, src)| *normalized = (src - mean) * rstd);
            dst.iter_mut().zip(gradient).zip(scale).for_each(|((dst, grad), scale)| *dst = grad * scale);
            grad_scale.iter_mut().zip(gradient).zip(&normalized).for_each(|((sum, grad), normalized)| *sum += grad * normalized);
            grad_shift.iter_mut().zip(gradient).for_each(|(sum, grad)| *sum += grad);
            let (grad_mean, projection) = (dot(simd, gradient, scale) / width as f32, dot(simd, dst, &normalized) / width as f32);
            dst.iter_mut().zip(&normalized).for_each(|(dst, normalized)| *dst = (*dst - grad_mean - projection * normalized) * rstd);
        });
        sums.into()
    });
    let sums = sum_buffers(partial_sums.collect(), 2 * width);
    [grad_input, sums[..width].to_vec().into(), sums[width..].to_vec().into()]
}

/// The gradient of [`max_pool`](crate::max_pool)'s input. On ties, the first maximum receives the
/// gradient.
pub fn max_pool_backward(
    input: &[f32],
    window: &Window,
    output: &[f32],
    gradient: &[f32],
) -> Buffer {
    let (channels, (clip_len, position_count)) = (window.channels, window.clip_lengths());
    assert_eq!([output.len(), gradient.len()], [window.position_count() * channels; 2]);
    build_parallel(input.len(), clip_len, |clip, sums| {
        sums.fill(0.0);
        let (input, mut remaining_gradient) = (&input[clip * clip_len..], vec![0.0; channels]);
        dispatch!(best_simd_level(), _simd => for position in 0..position_count {
            let offset = (clip * position_count + position) * channels;
            remaining_gradient.copy_from_slice(&gradient[offset..offset + channels]);
            window.for_each_run(position, #[inline(always)] |_, input_offset, len| {
                for (sums, pixel) in sums[input_offset..input_offset + len].chunks_exact_mut(channels).zip(input[input_offset..].chunks_exact(channels)) {
                    for (((sum, value), maximum), remaining_gradient) in sums.iter_mut().zip(pixel).zip(&output[offset..]).zip(&mut remaining_gradient) {
                        let routed = if value == maximum { *remaining_gradient } else { 0.0 };
                        *sum += routed;
                        *remaining_gradient -= routed;
                    }
                }
            });
        });
    })
}
