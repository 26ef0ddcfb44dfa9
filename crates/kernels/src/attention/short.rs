//! Forward and backward attention for sequences of at most [`LANES`] tokens, in f32.
//!
//! These would leave a tile nearly empty, so this path vectorises over a head's channels and keeps
//! each query's scores in one vector.

use std::f32::consts::LOG2_E;

use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::shape::AttentionShape;
use crate::buffer::Buffer;
use crate::engine::best_simd_level;
use crate::layout::LANES;
use crate::math::{dot, exp2, load};
use crate::memory::copy_short;
use crate::parallel::SharedOutput;

pub(crate) fn is_short_sequence(shape: AttentionShape) -> bool {
    shape.query_count.max(shape.key_count) <= LANES
}

pub(super) fn forward(shape: AttentionShape, q: &[f32], k: &[f32], v: &[f32]) -> Buffer {
    let output = SharedOutput::new(q.len());
    (0..shape.batch_size * shape.head_count).into_par_iter().for_each(|head| {
        let q = shape.slice_tokens(q, head, shape.query_count);
        let [k, v] = [k, v].map(|tensor| shape.slice_tokens(tensor, head, shape.key_count));
        dispatch!(best_simd_level(), simd => for (query, values) in q.iter().enumerate() {
            let channels = shape.channel_range(head, query, shape.query_count);
            let weights = compute_weights(simd, values, &k);
            // SAFETY: only this task accesses this head's channels.
            sum_weighted_tokens(simd, weights.as_slice(), 1, &v, unsafe { output.slice_mut(channels.start, channels.len()) });
        });
    });
    output.into_buffer()
}

pub(crate) fn backward(
    shape: AttentionShape,
    [q, k, v]: [&[f32]; 3],
    gradient: &[f32],
) -> [Buffer; 3] {
    let AttentionShape { query_count, key_count, head_size, .. } = shape;
    let gradients = [q, k, v].map(|input| SharedOutput::new(input.len()));
    (0..shape.batch_size * shape.head_count).into_par_iter().for_each(|head| {
        let [q, gradient] = [q, gradient].map(|tensor| shape.slice_tokens(tensor, head, query_count));
        let [k, v] = [k, v].map(|tensor| shape.slice_tokens(tensor, head, key_count));
        let gradient_slice = |input_index: usize, token: usize, token_count: usize| {
            // SAFETY: only this task accesses this head's channels, and it borrows each token once.
            unsafe { gradients[input_index].slice_mut(shape.channel_range(head, token, token_count).start, head_size) }
        };
        // [query, key]: the attention weights, and the gradients of the scores.
        let [mut weight_matrix, mut grad_scores] = [[[0.0; LANES]; LANES]; 2];
        dispatch!(best_simd_level(), simd => {
            for query in 0..query_count {
                let (weights, grad_weights) = (compute_weights(simd, q[query], &k), dot_with_tokens(simd, gradient[query], &v, 0.0));
                let grad_score = weights * (grad_weights - (weights * grad_weights).reduce_sum()) / (head_size as f32).sqrt();
                weights.store_slice(&mut weight_matrix[query]);
                grad_score.store_slice(&mut grad_scores[query]);
                sum_weighted_tokens(simd, &grad_scores[query], 1, &k, gradient_slice(0, query, query_count));
            }
            for key in 0..key_count {
                sum_weighted_tokens(simd, &grad_scores.as_flattened()[key..], LANES, &q, gradient_slice(1, key, key_count));
                sum_weighted_tokens(simd, &weight_matrix.as_flattened()[key..], LANES, &gradient, gradient_slice(2, key, key_count));
            }
        });
    });
    gradients.map(SharedOutput::into_buffer)
}

/// The dot product of `values` with each of `tokens`, and `padding` in the other lanes.
#[inline(always)]
fn dot_with_tokens<S: Simd>(simd: S, values: &[f32], tokens: &[&[f32]], padding: f32) -> f32x16<S> {
    let mut dots = [padding; LANES];
    for (dst, token) in dots.iter_mut().zip(tokens) {
        *dst = dot(simd, values, token);
    }
    f32x16::from_slice(simd, &dots)
}

#[inline(always)]
fn compute_weights<S: Simd>(simd: S, query: &[f32], keys: &[&[f32]]) -> f32x16<S> {
    let scores = dot_with_tokens(simd, query, keys, f32::MIN);
    let weights = exp2((scores - scores.reduce_max()) * (LOG2_E / (query.len() as f32).sqrt()));
    weights / weights.reduce_sum()
}

/// Writes the weighted sum of `tokens` to `dst`. The `weights` are `stride` apart.
#[inline(always)]
fn sum_weighted_tokens<S: Simd>(
    simd: S,
    weights: &[f32],
    stride: usize,
    tokens: &[&[f32]],
    dst: &mut [f32],
) {
    for (index, dst) in dst.chunks_mut(LANES).enumerate() {
        let mut sum = f32x16::splat(simd, 0.0);
        for (token_index, token) in tokens.iter().enumerate() {
            sum = load(simd, &token[index * LANES..]).mul_add(weights[token_index * stride], sum);
        }
        copy_short(dst, sum.as_slice());
    }
}
