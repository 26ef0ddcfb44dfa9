//! Multithreaded matmul of a left operand with packed weights.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::layout::{LANES, TILE_ROWS};
use crate::math::{self, Activation};
use crate::memory::as_floats_mut;
use crate::microkernel::{Accumulator, Epilogue, LhsView, Panel};
use crate::parallel::SharedOutput;
use crate::scratch::with_scratch;
use crate::weights::{GROUP_WIDTH, PackedWeights, split_into_blocks, split_range};

/// Maximum rows per task. They share one pass over the weights.
const TASK_ROWS: usize = 32 * TILE_ROWS;

/// A left operand whose rows are packed by the task that multiplies them.
pub(crate) trait LhsOperand: Sync {
    fn row_count(&self) -> usize;
    /// The scratch length in words that [`pack`](Self::pack) needs for `row_count` rows.
    fn scratch_len(&self, row_count: usize) -> usize;
    /// Packs `rows`, each as the consecutive blocks of [`split_into_blocks`].
    fn pack<'a>(&'a self, rows: Range<usize>, scratch: &'a mut [u32]) -> LhsView<'a>;
}

/// Computes `activation(lhs × weights + bias + residual)`.
pub(crate) fn matmul(
    lhs: &dyn LhsOperand,
    weights: &PackedWeights,
    residual: Option<&[f32]>,
    activation: Activation,
) -> Buffer {
    let output = SharedOutput::new(lhs.row_count() * weights.output_channels);
    let matmul = Matmul { lhs, weights, residual, activation, output: &output };
    let tasks =
        partition_output(lhs.row_count(), weights.output_channels, rayon::current_num_threads());
    tasks.into_par_iter().with_max_len(1).for_each(|(rows, columns)| matmul.run(rows, columns));
    output.into_buffer()
}

/// Partitions the output into disjoint `(rows, columns)` rectangles that balance across threads.
fn partition_output(
    row_count: usize,
    column_count: usize,
    thread_count: usize,
) -> Vec<(Range<usize>, Range<usize>)> {
    // Gathering a row costs about as much as this many additional columns.
    const GATHER_COST: usize = 32;
    let group_count = column_count.div_ceil(GROUP_WIDTH);
    let estimate_partition = |column_splits: usize| {
        let width = column_count.min(group_count.div_ceil(column_splits) * GROUP_WIDTH);
        let rounds = (row_count.div_ceil(TASK_ROWS) * column_splits).div_ceil(thread_count);
        let height =
            row_count.div_ceil(rounds * thread_count / column_splits).next_multiple_of(TILE_ROWS);
        // Reading the weights costs about as much as one more tile of rows.
        (rounds * (height + TILE_ROWS) * (width + GATHER_COST), height, width)
    };
    let (_, height, width) = (2..=group_count.min(thread_count))
        .map(estimate_partition)
        .fold(estimate_partition(1), Ord::min);
    split_range(0..row_count, height)
        .flat_map(|rows| {
            split_range(0..column_count, width).map(move |columns| (rows.clone(), columns))
        })
        .collect()
}

struct Matmul<'a> {
    lhs: &'a dyn LhsOperand,
    weights: &'a PackedWeights,
    residual: Option<&'a [f32]>,
    activation: Activation,
    output: &'a SharedOutput,
}

impl Matmul<'_> {
    fn run(&self, rows: Range<usize>, columns: Range<usize>) {
        let lengths = [self.lhs.scratch_len(rows.len()), rows.len() * GROUP_WIDTH];
        with_scratch(lengths, |[scratch, accumulator]| {
            let (lhs, accumulator) =
                (self.lhs.pack(rows.clone(), scratch), as_floats_mut(accumulator));
            for group in split_range(columns, GROUP_WIDTH) {
                self.multiply(lhs, rows.start, &group, accumulator);
                dispatch!(self.weights.engine.level, simd => self.apply_epilogue(simd, rows.clone(), &group, accumulator));
            }
        });
    }

    fn lower_bound(&self) -> f32 {
        if self.activation == Activation::Relu { 0.0 } else { f32::NEG_INFINITY }
    }

    /// If `group` is a whole number of vectors wide, the fused epilogue writes it to the output.
    /// Otherwise the result stays in `accumulator`.
    fn multiply(
        &self,
        mut lhs: LhsView,
        first_row: usize,
        group: &Range<usize>,
        accumulator: &mut [f32],
    ) {
        let PackedWeights { engine, patch_len, output_channels, .. } = *self.weights;
        let stride = group.len().next_multiple_of(LANES);
        let mut rhs = self.weights.group_words(group.start);
        for block in split_into_blocks(engine, patch_len) {
            let (packed_len, step_count) =
                (engine.packed_len(block.len()), engine.step_count(block.len()));
            for panel in split_range(0..stride, engine.panel_width()) {
                let accumulator = Accumulator {
                    values: &mut accumulator[panel.start..],
                    stride,
                    accumulate: block.start > 0,
                };
                let column = group.start + panel.start;
                let epilogue =
                    (block.end == patch_len && stride == group.len()).then(|| Epilogue {
                        bias: &self.weights.bias[column..],
                        residual: self.residual,
                        lower_bound: self.lower_bound(),
                        output: self.output,
                        offset: first_row * output_channels + column,
                        stride: output_channels,
                    });
                let columns = Panel::packed(rhs, panel.len(), step_count);
                // SAFETY: tasks are disjoint, and these rows and columns belong to this task.
                unsafe { engine.multiply_with_epilogue(lhs, columns, accumulator, epilogue) };
                rhs = &rhs[packed_len * panel.len()..];
            }
            lhs.words = &lhs.words[packed_len * lhs.step_stride..];
        }
    }

    /// Applies the parts of the epilogue that the microkernel did not fuse.
    #[inline(always)]
    fn apply_epilogue<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        group: &Range<usize>,
        accumulator: &[f32],
    ) {
        let (stride, lower_bound) = (group.len().next_multiple_of(LANES), self.lower_bound());
        let bias = &self.weights.bias[group.clone()];
        for (row, accumulator) in rows.zip(accumulator.chunks_exact(stride)) {
            let offset = row * self.weights.output_channels + group.start;
            // SAFETY: tasks are disjoint, and this row and group belong to this task.
            let output_row = unsafe { self.output.slice_mut(offset, group.len()) };
            if stride != group.len() {
                for (column, ((dst, sum), bias)) in
                    output_row.iter_mut().zip(accumulator).zip(bias).enumerate()
                {
                    let value = sum
                        + bias
                        + self.residual.map_or(0.0, |residual| residual[offset + column]);
                    *dst = if value < lower_bound { lower_bound } else { value };
                }
            }
            if self.activation == Activation::Gelu {
                math::map_in_place(
                    simd,
                    output_row,
                    #[inline(always)]
                    |x| math::gelu(x),
                );
            } else if let Some(coefficients) = self.activation.sigmoid_coefficients() {
                math::map_in_place(
                    simd,
                    output_row,
                    #[inline(always)]
                    |x| math::sigmoid_gate(x, coefficients),
                );
            }
        }
    }
}

#[test]
fn partition_output_balances_paper_layers_across_64_threads() {
    for (rows, columns) in [(4096, 1408), (4096, 6144), (25_088, 64), (1568, 256), (1568, 2048)] {
        let tasks = partition_output(rows, columns, 64);
        let largest_task =
            tasks.iter().map(|(rows, columns)| rows.len() * columns.len()).max().unwrap();
        let slowest_thread = largest_task * tasks.len().div_ceil(64);
        let utilization = (rows * columns) as f64 / (64 * slowest_thread) as f64;
        assert!(utilization > 0.8, "{rows} × {columns}: {utilization}");
    }
}
