//! The backward pass of attention. Scores are recomputed, one panel of queries at a time.

use std::ops::Range;

use bytemuck::cast_slice;
use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use crate::attention::{AttentionShape, compute_token_mean, short};
use crate::buffer::Buffer;
use crate::engine::Engine;
use crate::layout::LANES;
use crate::math::{exp2, transpose};
use crate::memory::as_floats_mut;
use crate::microkernel::{Accumulator, LhsView, Panel};
use crate::pack;
use crate::parallel::SharedOutput;
use crate::scratch::with_scratch;
use crate::weights::split_range;

/// The gradients of [`attention`](fn@crate::attention)'s queries, keys and values, given the output
/// `gradient`.
pub fn attention_backward(
    engine: Engine,
    shape: AttentionShape,
    [q, k, v]: [&[f32]; 3],
    gradient: &[f32],
) -> [Buffer; 3] {
    shape.assert_input_lengths(q, k, v);
    assert_eq!(gradient.len(), q.len(), "gradient.len() must equal q.len()");
    if q.is_empty() {
        return [q, k, v].map(|input| vec![0.0; input.len()].into());
    }
    if short::is_short_sequence(shape) {
        return short::backward(shape, [q, k, v], gradient);
    }
    let (engine, gradients) =
        (engine.to_floating_point(), [q, k, v].map(|input| SharedOutput::new(input.len())));
    (0..shape.batch_size * shape.head_count).into_par_iter().for_each(|index| {
        let slice_tokens = |tensor, token_count| shape.slice_tokens(tensor, index, token_count);
        let ([q, gradient], [k, v]) = (
            [q, gradient].map(|tensor| slice_tokens(tensor, shape.query_count)),
            [k, v].map(|tensor| slice_tokens(tensor, shape.key_count)),
        );
        let head = HeadBackward { engine, shape, index, q, k, v, gradient };
        let (head_size, panel_width) = (shape.head_size, engine.panel_width());
        let padded_head_size = head_size.next_multiple_of(LANES);
        let (row_major_len, column_major_len) = (
            shape.key_count * engine.packed_len(head_size),
            engine.packed_len(shape.key_count) * padded_head_size,
        );
        let (scores_len, accumulator_len) =
            (shape.key_count * panel_width, shape.key_count * padded_head_size);
        let lengths = [
            row_major_len,
            row_major_len,
            column_major_len,
            scores_len,
            scores_len,
            scores_len,
            accumulator_len,
            accumulator_len,
            padded_head_size.max(panel_width) * panel_width,
            LANES * padded_head_size,
        ];
        with_scratch(
            lengths,
            |scratch| dispatch!(engine.level, simd => head.run(simd, scratch, &gradients)),
        );
    });
    gradients.map(SharedOutput::into_buffer)
}

/// The backward pass of one head, with that head's channels of each token.
struct HeadBackward<'a> {
    engine: Engine,
    shape: AttentionShape,
    index: usize,
    q: Vec<&'a [f32]>,
    k: Vec<&'a [f32]>,
    v: Vec<&'a [f32]>,
    gradient: Vec<&'a [f32]>,
}

impl HeadBackward<'_> {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        scratch: [&mut [u32]; 10],
        [grad_q, grad_k, grad_v]: &[SharedOutput; 3],
    ) {
        let Self {
            engine, shape: AttentionShape { query_count, key_count, head_size, .. }, ..
        } = *self;
        let [
            k,
            v,
            k_column_major,
            weights,
            grad_scores,
            packed,
            key_accumulator,
            value_accumulator,
            panel,
            transpose_scratch,
        ] = scratch;
        let [weights, grad_scores, key_accumulator, value_accumulator] =
            [weights, grad_scores, key_accumulator, value_accumulator].map(as_floats_mut);
        let (step_count, padded_head_size) =
            (engine.step_count(head_size), head_size.next_multiple_of(LANES));
        // The mean key and the mean value affect no gradient but would waste mantissa bits, so
        // subtract them.
        for (tokens, rows, centered) in
            [(&self.k, &mut *k, &mut *key_accumulator), (&self.v, &mut *v, &mut *value_accumulator)]
        {
            let (mean, centered_rows) =
                (compute_token_mean(tokens), centered.chunks_exact_mut(head_size));
            for ((token, centered_row), words) in
                tokens.iter().zip(centered_rows).zip(rows.chunks_exact_mut(step_count))
            {
                centered_row
                    .iter_mut()
                    .zip(*token)
                    .zip(&mean)
                    .for_each(|((dst, src), mean)| *dst = src - mean);
                pack::pack_row(simd, engine, centered_row, words);
            }
        }
        let centered = Vec::from_iter(key_accumulator.chunks_exact(head_size).take(key_count));
        pack::pack_columns(simd, engine, &centered, 0..head_size, k_column_major, padded_head_size);
        key_accumulator.fill(0.0);
        value_accumulator.fill(0.0);

        for block in split_range(0..query_count, engine.panel_width()) {
            let (q, gradient) = (&self.q[block.clone()], &self.gradient[block.clone()]);
            let width = block.len().next_multiple_of(LANES);
            // [key_count, width]: the scores, and the gradients of the attention weights.
            let (weights, grad_scores) =
                (&mut weights[..key_count * width], &mut grad_scores[..key_count * width]);
            for (rows, columns, values) in
                [(&*k, q, &mut *weights), (&*v, gradient, &mut *grad_scores)]
            {
                let panel = &mut panel[..step_count * width];
                pack::pack_panel(
                    simd,
                    engine,
                    columns.iter().copied(),
                    transpose_scratch,
                    panel,
                    width,
                );
                engine.multiply(
                    LhsView::row_major(rows, key_count, step_count),
                    Panel::packed(panel, width, step_count),
                    Accumulator { values, stride: width, accumulate: false },
                );
            }
            softmax_backward(simd, weights, grad_scores, width, (head_size as f32).sqrt().recip());

            for (rows, tokens, sums) in [
                (&*grad_scores, q, &mut *key_accumulator),
                (&*weights, gradient, &mut *value_accumulator),
            ] {
                pack::pack_row(simd, engine, rows, packed);
                for columns in split_range(0..head_size, engine.panel_width()) {
                    let lane_count = columns.len().next_multiple_of(LANES);
                    pack::pack_columns(simd, engine, tokens, columns.clone(), panel, lane_count);
                    engine.multiply(
                        LhsView::row_major(packed, key_count, engine.step_count(width)),
                        Panel::packed(panel, lane_count, engine.step_count(block.len())),
                        Accumulator {
                            values: &mut sums[columns.start..],
                            stride: padded_head_size,
                            accumulate: true,
                        },
                    );
                }
            }

            pack::pack_columns(
                simd,
                engine,
                &Vec::from_iter(grad_scores.chunks_exact(width)),
                0..width,
                packed,
                width,
            );
            engine.multiply(
                LhsView::column_major(k_column_major, head_size, padded_head_size),
                Panel::packed(packed, width, engine.step_count(key_count)),
                Accumulator { values: as_floats_mut(panel), stride: width, accumulate: false },
            );
            for group in split_range(block.clone(), LANES) {
                transpose(
                    simd,
                    &panel[group.start - block.start..],
                    width,
                    [head_size, LANES],
                    transpose_scratch,
                    padded_head_size,
                );
                self.write(grad_q, group, query_count, cast_slice(transpose_scratch));
            }
        }
        self.write(grad_k, 0..key_count, key_count, key_accumulator);
        self.write(grad_v, 0..key_count, key_count, value_accumulator);
    }

    /// `sums` has one row, padded to whole vectors, for each of `tokens`. `token_count` is the
    /// sequence length.
    #[inline(always)]
    fn write(&self, output: &SharedOutput, tokens: Range<usize>, token_count: usize, sums: &[f32]) {
        let head_size = self.shape.head_size;
        for (token, sums) in tokens.zip(sums.chunks_exact(head_size.next_multiple_of(LANES))) {
            // SAFETY: only this task accesses this head's channels.
            unsafe {
                output.write(
                    self.shape.channel_range(self.index, token, token_count).start,
                    &sums[..head_size],
                )
            };
        }
    }
}

/// Converts unscaled `scores` to attention weights, and `grad_scores` from the gradients of the
/// weights to those of the scores, in place.
#[inline(always)]
fn softmax_backward<S: Simd>(
    simd: S,
    scores: &mut [f32],
    grad_scores: &mut [f32],
    width: usize,
    scale: f32,
) {
    let (scores, grad_scores) =
        (scores.as_chunks_mut::<LANES>().0, grad_scores.as_chunks_mut::<LANES>().0);
    for vector in 0..width / LANES {
        let indices = (vector..scores.len()).step_by(width / LANES);
        let mut max_score = f32x16::splat(simd, f32::MIN);
        for index in indices.clone() {
            max_score = max_score.max(f32x16::from_slice(simd, &scores[index]));
        }
        let [mut total, mut mean] = [f32x16::splat(simd, 0.0); 2];
        for index in indices.clone() {
            let score = f32x16::from_slice(simd, &scores[index]) - max_score;
            let weight = exp2(score * (scale * std::f32::consts::LOG2_E));
            weight.store_slice(&mut scores[index]);
            total += weight;
            mean = weight.mul_add(f32x16::from_slice(simd, &grad_scores[index]), mean);
        }
        let inverse_total = f32x16::splat(simd, 1.0) / total;
        for index in indices {
            let weight = f32x16::from_slice(simd, &scores[index]) * inverse_total;
            weight.store_slice(&mut scores[index]);
            let grad_weight = f32x16::from_slice(simd, &grad_scores[index]) - mean * inverse_total;
            (weight * grad_weight * scale).store_slice(&mut grad_scores[index]);
        }
    }
}
