//! The weight gradient of a convolution or a linear layer: a matmul that reduces over output
//! positions.

use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::engine::Engine;
use crate::layout::{LANES, TILE_ROWS};
use crate::math::Activation;
use crate::matmul::{LhsOperand, matmul};
use crate::memory::{as_floats_mut, pad_stride};
use crate::microkernel::{Accumulator, LhsView, Panel};
use crate::pack;
use crate::parallel::{SharedOutput, sum_buffers};
use crate::scratch::with_scratch;
use crate::weights::{
    GROUP_WIDTH, PackedWeights, count_column_words, split_into_blocks, split_range,
};
use crate::width_folding::WidthFolding;
use crate::window::Window;

/// Maximum steps accumulated in one pass over a tile.
const BLOCK_STEPS: usize = 192;
/// Maximum im2col values gathered at a time.
const MAX_GATHERED_LEN: usize = 1 << 16;
/// Maximum output channels per task. They share one gather of the patches.
const TASK_OUTPUT_CHANNELS: usize = 44 * TILE_ROWS;
/// Small layers are also split by position, until there are about this many tasks.
const TARGET_TASK_COUNT: usize = 32;

/// The gradient of [`convolve`](crate::convolve)'s weights, given the `gradient` of its
/// pre-activation output.
pub fn conv_backward_weights(
    engine: Engine,
    input: &[f32],
    window: &Window,
    gradient: &[f32],
    output_channels: usize,
) -> Buffer {
    assert_eq!(
        [input.len(), gradient.len()],
        [window.input_len(), window.position_count() * output_channels]
    );

    if window.has_contiguous_patches() && output_channels.max(window.patch_len()) > GROUP_WIDTH {
        return linear_backward_weights(
            engine,
            input,
            window.patch_len(),
            gradient,
            output_channels,
        );
    }
    let Some(folding) = WidthFolding::select(window, output_channels, false) else {
        return reduce_over_positions(engine, input, window, gradient, output_channels);
    };
    folding
        .unfold_gradient(
            &reduce_over_positions(
                engine,
                input,
                &folding.window,
                gradient,
                folding.factor * output_channels,
            ),
            output_channels,
        )
        .into()
}

/// Packs `input` as the right operand, so that each value of either operand is packed only once.
fn linear_backward_weights(
    engine: Engine,
    input: &[f32],
    patch_len: usize,
    gradient: &[f32],
    output_channels: usize,
) -> Buffer {
    let position_count = input.len() / patch_len;
    // A task's rows must stay in the cache for a whole span of positions.
    let max_span_len = 1024 * engine.precision.values_per_word();
    let span_len = position_count.div_ceil(position_count.div_ceil(max_span_len).max(1)).max(1);
    let spans = input.chunks(span_len * patch_len).zip(gradient.chunks(span_len * output_channels));
    let sum = spans.fold(None, |sum: Option<Buffer>, (input, gradient)| {
        let input_row = |position: usize| &input[position * patch_len..][..patch_len];
        let packed =
            PackedWeights::from_transposed(engine, input.len() / patch_len, patch_len, input_row);
        let lhs = TransposedOperand {
            engine,
            source_rows: gradient.chunks_exact(output_channels).collect(),
        };
        Some(matmul(&lhs, &packed, sum.as_deref(), Activation::None))
    });
    sum.unwrap_or_else(|| vec![0.0; output_channels * patch_len].into())
}

/// A left operand that is the transpose of `source_rows`.
struct TransposedOperand<'a> {
    engine: Engine,
    source_rows: Vec<&'a [f32]>,
}

impl LhsOperand for TransposedOperand<'_> {
    fn row_count(&self) -> usize {
        self.source_rows[0].len()
    }

    fn scratch_len(&self, row_count: usize) -> usize {
        count_column_words(self.engine, self.source_rows.len()) * pad_stride(row_count)
    }

    fn pack<'a>(&'a self, rows: Range<usize>, scratch: &'a mut [u32]) -> LhsView<'a> {
        let (engine, stride, mut offset) = (self.engine, pad_stride(rows.len()), 0);
        for block in split_into_blocks(engine, self.source_rows.len()) {
            let (source_rows, words) = (&self.source_rows[block], &mut scratch[offset..]);
            dispatch!(engine.level, simd => pack::pack_columns(simd, engine, source_rows, rows.clone(), words, stride));
            offset += engine.packed_len(source_rows.len()) * stride;
        }
        LhsView::column_major(scratch, rows.len(), stride)
    }
}

fn reduce_over_positions(
    engine: Engine,
    input: &[f32],
    window: &Window,
    gradient: &[f32],
    output_channels: usize,
) -> Buffer {
    let (position_count, patch_len) = (window.position_count(), window.patch_len());
    let height = output_channels.div_ceil(output_channels.div_ceil(TASK_OUTPUT_CHANNELS));
    // With few output channels the gather dominates, so one gather covers a wider column group.
    let width = if output_channels <= 64 { 6 * GROUP_WIDTH } else { GROUP_WIDTH };
    let rectangles: Vec<_> = split_range(0..output_channels, height)
        .flat_map(|rows| {
            split_range(0..patch_len, width).map(move |columns| (rows.clone(), columns))
        })
        .collect();
    let span_len =
        position_count.div_ceil(TARGET_TASK_COUNT.div_ceil(rectangles.len())).max(4 * BLOCK_STEPS);
    let spans: Vec<_> = split_range(0..position_count, span_len).collect();
    let sums = spans.into_par_iter().map(|span| {
        let result = SharedOutput::new(output_channels * patch_len);
        rectangles.par_iter().with_max_len(1).for_each(|(rows, columns)| {
            let task = WeightGradientTask {
                engine,
                input,
                window,
                gradient,
                output_channels,
                rows,
                columns,
            };
            task.run(span.clone(), &result);
        });
        result.into_buffer()
    });
    sum_buffers(sums.collect(), output_channels * patch_len)
}

/// A rectangle of the weight gradient: `rows` are output channels, and `columns` are patch offsets.
struct WeightGradientTask<'a> {
    engine: Engine,
    input: &'a [f32],
    window: &'a Window,
    gradient: &'a [f32],
    output_channels: usize,
    rows: &'a Range<usize>,
    columns: &'a Range<usize>,
}

impl WeightGradientTask<'_> {
    fn run(&self, span: Range<usize>, result: &SharedOutput) {
        let Self { engine, input, window, gradient, output_channels, rows, columns } = *self;
        let (lhs_stride, width) = (pad_stride(rows.len()), columns.len().next_multiple_of(LANES));
        let (has_contiguous_patches, patch_stride) =
            (window.has_contiguous_patches(), pad_stride(width));
        // Gathered patches use shorter blocks, to stay in the cache.
        let max_block_len =
            if has_contiguous_patches { usize::MAX } else { MAX_GATHERED_LEN / patch_stride };
        let max_block_len = max_block_len.min(BLOCK_STEPS * engine.precision.values_per_word());
        let block_len = span.len().div_ceil(span.len().div_ceil(max_block_len)).next_multiple_of(2);
        let (packed_len, gathered_len) = (
            engine.packed_len(block_len),
            if has_contiguous_patches { 0 } else { block_len * patch_stride },
        );
        let lengths = [
            packed_len * lhs_stride,
            packed_len * engine.panel_width(),
            rows.len() * width,
            gathered_len,
        ];
        with_scratch(lengths, |[lhs, rhs, sums, patches]| {
            let (sums, patches) = (as_floats_mut(sums), as_floats_mut(patches));
            for block in split_range(span.clone(), block_len) {
                let gradient_rows = Vec::from_iter(
                    block.clone().map(|position| &gradient[position * output_channels..]),
                );
                dispatch!(engine.level, simd => pack::pack_columns(simd, engine, &gradient_rows, rows.clone(), lhs, lhs_stride));
                let values: Vec<&[f32]> = if has_contiguous_patches {
                    block
                        .clone()
                        .map(|position| &input[position * window.patch_len() + columns.start..])
                        .collect()
                } else {
                    dispatch!(engine.level, _simd => for (position, patch) in block.clone().zip(patches.chunks_exact_mut(patch_stride)) {
                        window.gather_patch(input, position, columns.start, &mut patch[..columns.len()]);
                    });
                    patches.chunks_exact(patch_stride).take(block.len()).collect()
                };
                for panel in split_range(0..columns.len(), engine.panel_width()) {
                    let lane_count = panel.len().next_multiple_of(LANES);
                    dispatch!(engine.level, simd => pack::pack_columns(simd, engine, &values, panel.clone(), rhs, lane_count));
                    let accumulate = block.start > span.start;
                    engine.multiply(
                        LhsView::column_major(lhs, rows.len(), lhs_stride),
                        Panel::packed(rhs, lane_count, engine.step_count(block.len())),
                        Accumulator { values: &mut sums[panel.start..], stride: width, accumulate },
                    );
                }
            }
            for (row, sums) in self.rows.clone().zip(sums.chunks_exact(width)) {
                let offset = row * self.window.patch_len() + self.columns.start;
                // SAFETY: rectangles are disjoint, and this range lies inside this task's
                // rectangle.
                unsafe { result.write(offset, &sums[..self.columns.len()]) };
            }
        });
    }
}
