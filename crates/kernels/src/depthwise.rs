//! Depthwise convolution: one kernel per channel.

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::engine::best_simd_level;
use crate::parallel::{build_rows_parallel, sum_buffers};
use crate::window::Window;

/// Computes the depthwise `conv(input, weights) + bias`, for `weights` of shape
/// `[time, height, width, channels]`.
pub fn depthwise_conv(input: &[f32], window: &Window, weights: &[f32], bias: &[f32]) -> Buffer {
    let channels = window.channels;
    assert_eq!(
        [input.len(), weights.len(), bias.len()],
        [window.input_len(), window.patch_len(), channels]
    );
    // Accumulating a whole kernel row at once keeps the inner loop long when there are few
    // channels.
    let kernel_row_len = window.geometry.kernel_size[2] * channels;
    build_rows_parallel(window.position_count(), channels, |first_position, rows| {
        let mut sums = vec![0.0; kernel_row_len];
        dispatch!(best_simd_level(), _simd => for (position, row) in (first_position..).zip(rows.chunks_exact_mut(channels)) {
            sums.fill(0.0);
            window.for_each_run(position, #[inline(always)] |patch_offset, input_offset, len| {
                multiply_add(&mut sums[patch_offset % kernel_row_len..][..len], &input[input_offset..], &weights[patch_offset..]);
            });
            row.copy_from_slice(bias);
            for pixel in sums.chunks_exact(channels) {
                row.iter_mut().zip(pixel).for_each(|(total, sum)| *total += sum);
            }
        });
    })
}

/// The gradient of [`depthwise_conv`]'s weights, given the output `gradient`.
pub fn depthwise_conv_backward_weights(input: &[f32], window: &Window, gradient: &[f32]) -> Buffer {
    const POSITIONS_PER_TASK: usize = 512;
    let channels = window.channels;
    assert_eq!(
        [input.len(), gradient.len()],
        [window.input_len(), window.position_count() * channels]
    );
    let chunks = gradient.par_chunks(POSITIONS_PER_TASK * channels).enumerate();
    let partial_sums = chunks.map(|(chunk_index, gradient)| {
        let mut sums = vec![0.0; window.patch_len()];
        let mut repeated_gradient = vec![0.0; window.geometry.kernel_size[2] * channels];
        let positions = (chunk_index * POSITIONS_PER_TASK..).zip(gradient.chunks_exact(channels));
        dispatch!(best_simd_level(), _simd => for (position, gradient) in positions {
            repeated_gradient.chunks_exact_mut(channels).for_each(|pixel| pixel.copy_from_slice(gradient));
            window.for_each_run(position, #[inline(always)] |patch_offset, input_offset, len| {
                multiply_add(&mut sums[patch_offset..][..len], &input[input_offset..], &repeated_gradient);
            });
        });
        sums.into()
    });
    sum_buffers(partial_sums.collect(), window.patch_len())
}

#[inline(always)]
fn multiply_add(sums: &mut [f32], a: &[f32], b: &[f32]) {
    for ((sum, a), b) in sums.iter_mut().zip(a).zip(b) {
        *sum += a * b;
    }
}
