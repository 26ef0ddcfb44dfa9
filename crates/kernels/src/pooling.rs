//! Pooling.

use fearless_simd::dispatch;

use crate::buffer::Buffer;
use crate::engine::best_simd_level;
use crate::parallel::build_rows_parallel;
use crate::window::Window;

/// Channels-last 3D max pooling. Padding counts as negative infinity.
pub fn max_pool(input: &[f32], window: &Window) -> Buffer {
    assert_eq!(input.len(), window.input_len(), "input length");
    let channels = window.channels;
    build_rows_parallel(window.position_count(), channels, |first_position, rows| {
        rows.fill(f32::NEG_INFINITY);
        dispatch!(best_simd_level(), _simd => for (position, row) in (first_position..).zip(rows.chunks_exact_mut(channels)) {
            window.for_each_run(position, #[inline(always)] |_, input_offset, len| {
                for pixel in input[input_offset..input_offset + len].chunks_exact(channels) {
                    for (maximum, &value) in row.iter_mut().zip(pixel) {
                        *maximum = if value > *maximum { value } else { *maximum };
                    }
                }
            });
        });
    })
}

/// Averages `[outer, row_count, width]` over its middle axis.
pub fn mean_rows(input: &[f32], row_count: usize, width: usize) -> Buffer {
    assert!(input.len().is_multiple_of(row_count * width), "input length");
    let inverse_count = (row_count as f32).recip();
    build_rows_parallel(input.len() / row_count, 1, |mut offset, mut means| {
        means.fill(0.0);
        // A chunk may start and end in the middle of a row.
        while !means.is_empty() {
            let (outer, column) = (offset / width, offset % width);
            let (segment, remainder) = means.split_at_mut(means.len().min(width - column));
            for row in 0..row_count {
                let values = &input[(outer * row_count + row) * width + column..];
                segment
                    .iter_mut()
                    .zip(values)
                    .for_each(|(mean, value)| *mean += value * inverse_count);
            }
            (offset, means) = (offset + segment.len(), remainder);
        }
    })
}
