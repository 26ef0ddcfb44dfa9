//! Blockwise (flash) attention, which materialises only one block of scores at a time.
//!
//! All matrices are transposed so that each query occupies one SIMD lane. The softmax then needs no
//! horizontal reductions, and any head size, including 88, fills whole vectors.

mod kv_layout;
mod shape;
pub(crate) mod short;
mod softmax;

use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::engine::{Engine, Precision};
use crate::layout::LANES;
use crate::memory::as_floats_mut;
use crate::microkernel::{Accumulator, Panel};
use crate::parallel::{SharedOutput, build_parallel};
use crate::scratch::with_scratch;
use crate::weights::split_range;
use crate::{math, pack};
use kv_layout::KvLayout;
pub use shape::AttentionShape;
pub(crate) use shape::compute_token_mean;

/// Target queries per task. They share one pass over a head's keys and values.
const TASK_QUERIES: usize = 256;

/// Computes `softmax(q kᵀ / √head_size) v` for each head. The output has the shape of `q`.
pub fn attention(engine: Engine, shape: AttentionShape, q: &[f32], k: &[f32], v: &[f32]) -> Buffer {
    let AttentionShape { batch_size, query_count, head_count, .. } = shape;
    shape.assert_input_lengths(q, k, v);
    if q.is_empty() {
        return Vec::new().into();
    }
    if short::is_short_sequence(shape) {
        return short::forward(shape, q, k, v);
    }
    // Seven bits are too inaccurate for the attention weights.
    let engine = if engine.precision == Precision::Int8 { engine.to_unpaired() } else { engine };
    let layout = KvLayout::new(engine, shape);
    let packed_kv = build_parallel(
        batch_size * head_count * layout.packed_len,
        layout.packed_len,
        |head, words| {
            let words = bytemuck::cast_slice_mut(words);
            dispatch!(engine.level, simd => layout.pack(simd, head, k, v, words));
        },
    );
    let output = SharedOutput::new(q.len());
    let chunk_count = query_count.div_ceil(TASK_QUERIES);
    let chunk_size = query_count.div_ceil(chunk_count).next_multiple_of(engine.panel_width());
    (0..batch_size * head_count * chunk_count).into_par_iter().for_each(|task| {
        let (head, first_query) = (task / chunk_count, task % chunk_count * chunk_size);
        let packed_kv = &packed_kv.as_words()[head * layout.packed_len..][..layout.packed_len];
        AttentionTask { layout: &layout, head, packed_kv }.run(
            first_query..query_count.min(first_query + chunk_size),
            q,
            &output,
        );
    });
    output.into_buffer()
}

/// Computes a range of queries of one head.
struct AttentionTask<'a> {
    layout: &'a KvLayout,
    head: usize,
    packed_kv: &'a [u32],
}

impl AttentionTask<'_> {
    fn run(&self, queries: Range<usize>, q: &[f32], output: &SharedOutput) {
        let KvLayout { engine, shape, key_words, keys_per_block, .. } = *self.layout;
        let (lane_count, panel_width) =
            (queries.len().next_multiple_of(LANES), engine.panel_width());
        // State per query: the output accumulator, the softmax denominator and the reference score.
        let state_rows = shape.head_size + 2;
        let scratch_stride = state_rows.max(key_words).next_multiple_of(LANES);
        let lengths = [
            key_words * lane_count,
            state_rows * lane_count,
            (keys_per_block + engine.metadata_len()) * panel_width,
            LANES * scratch_stride,
        ];
        with_scratch(lengths, |[packed_queries, states, scores, transpose_scratch]| {
            let iter_panels = || split_range(0..lane_count, panel_width);
            let panel_queries = |panel: &Range<usize>| {
                queries.start + panel.start..queries.end.min(queries.start + panel.end)
            };
            for panel in iter_panels() {
                let words = &mut packed_queries[panel.start * key_words..panel.end * key_words];
                let blocks = panel_queries(&panel)
                    .map(|query| &q[shape.channel_range(self.head, query, shape.query_count)]);
                dispatch!(engine.level, simd => pack::pack_panel(simd, engine, blocks, transpose_scratch, words, panel.len()));
                let state =
                    as_floats_mut(&mut states[panel.start * state_rows..panel.end * state_rows]);
                let (sums, reference) = state.split_at_mut((state_rows - 1) * panel.len());
                sums.fill(0.0);
                reference.fill(f32::MIN);
            }
            for block in split_range(0..shape.key_count, keys_per_block) {
                for panel in iter_panels() {
                    let state = as_floats_mut(
                        &mut states[panel.start * state_rows..panel.end * state_rows],
                    );
                    self.attend_to_block(
                        block.clone(),
                        &packed_queries[panel.start * key_words..],
                        scores,
                        state,
                    );
                }
            }
            for panel in iter_panels() {
                let state = &states[panel.start * state_rows..panel.end * state_rows];
                self.write_output(panel_queries(&panel), state, transpose_scratch, output);
            }
        });
    }

    /// Accumulates one `block` of keys into the `state` of a panel of `queries`.
    fn attend_to_block(
        &self,
        block: Range<usize>,
        queries: &[u32],
        scores: &mut [u32],
        state: &mut [f32],
    ) {
        let KvLayout { engine, shape, .. } = *self.layout;
        let width = state.len() / (shape.head_size + 2);
        engine.multiply(
            self.layout.key_operand(self.packed_kv, &block),
            Panel::packed(queries, width, engine.step_count(shape.head_size)),
            Accumulator { values: as_floats_mut(scores), stride: width, accumulate: false },
        );
        dispatch!(engine.level, simd => softmax::update(simd, engine, scores, block.len(), state, width));
        engine.multiply(
            self.layout.value_operand(self.packed_kv, &block),
            Panel {
                is_unsigned: true,
                ..Panel::packed(scores, width, engine.step_count(block.len()))
            },
            Accumulator { values: state, stride: width, accumulate: true },
        );
    }

    /// Writes a panel's outputs, each divided by its softmax denominator.
    fn write_output(
        &self,
        queries: Range<usize>,
        state: &[u32],
        transpose_scratch: &mut [u32],
        output: &SharedOutput,
    ) {
        let KvLayout { engine, shape, .. } = *self.layout;
        let head_size = shape.head_size;
        let (scratch_stride, width) =
            (transpose_scratch.len() / LANES, state.len() / (head_size + 2));
        dispatch!(engine.level, simd => for group in split_range(queries.clone(), LANES) {
            let group_state = &state[group.start - queries.start..];
            math::transpose(simd, group_state, width, [head_size + 1, LANES], transpose_scratch, scratch_stride);
            for (query, sums) in group.zip(as_floats_mut(transpose_scratch).chunks_exact(scratch_stride)) {
                let (range, inverse_total) = (shape.channel_range(self.head, query, shape.query_count), sums[head_size].recip());
                // SAFETY: only this task accesses this head of this query.
                let channels = unsafe { output.slice_mut(range.start, head_size) };
                channels.iter_mut().zip(sums).for_each(|(dst, sum)| *dst = sum * inverse_total);
            }
        });
    }
}
