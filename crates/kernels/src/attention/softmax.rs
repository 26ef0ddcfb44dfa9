//! Online softmax, with one SIMD lane per query.

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use crate::engine::{Engine, Precision};
use crate::layout::{BlockMetadata, LANES};
use crate::math::{ROUNDING_BIAS, exp2, fast_exp2};
use crate::pack::{quantize_i16_pair, write_pair_corrections};

/// Scores may exceed the reference score by this much, which avoids most rescaling.
const RESCALE_THRESHOLD: f32 = 8.0;
const MAX_INT8_LEVEL: f32 = u8::MAX as f32;

/// Converts the base-2 `scores` of a block of `key_count` keys to attention weights in place,
/// packed as a panel for `engine`.
///
/// `state` has one row of `width` lanes per accumulator, then one row of reference scores, which
/// map to a weight of 1. The accumulators are rescaled whenever a reference score increases.
#[inline(always)]
pub(super) fn update<S: Simd>(
    simd: S,
    engine: Engine,
    scores: &mut [u32],
    key_count: usize,
    state: &mut [f32],
    width: usize,
) {
    let (vectors_per_row, padded_key_count) = (width / LANES, key_count.next_multiple_of(4));
    scores[key_count * width..padded_key_count * width].fill(f32::MIN.to_bits());
    let (scores, state) = (scores.as_chunks_mut().0, state.as_chunks_mut::<LANES>().0);
    let (sums, references) = state.split_at_mut(state.len() - vectors_per_row);
    for (vector, reference) in references.iter_mut().enumerate() {
        let mut column = ScoreColumn { simd, rows: &mut scores[vector..], vectors_per_row };
        let max_score = column.find_max_score(padded_key_count);
        let old_reference = f32x16::from_slice(simd, reference);
        if max_score.simd_gt(old_reference + RESCALE_THRESHOLD).any_true() {
            let new_reference = max_score.max(old_reference);
            let correction = exp2(old_reference - new_reference);
            for row in sums.chunks_exact_mut(vectors_per_row) {
                (f32x16::from_slice(simd, &row[vector]) * correction).store_slice(&mut row[vector]);
            }
            new_reference.store_slice(reference);
        }
        let reference = f32x16::from_slice(simd, reference);
        match engine.precision {
            Precision::F32 => column.pack_weights_f32(key_count, reference),
            Precision::Bf16 => column.pack_weights_bf16(padded_key_count, reference),
            Precision::Int16 => column.pack_weights_int16(key_count, max_score, reference),
            Precision::Int8 => column.pack_weights_int8(padded_key_count, max_score, reference),
        }
        write_pair_corrections(
            simd,
            engine,
            engine.step_count(key_count),
            column.rows.as_flattened_mut(),
            width,
        );
    }
}

/// One vector of queries in each key's row of scores.
struct ScoreColumn<'a, S> {
    simd: S,
    rows: &'a mut [[u32; LANES]],
    vectors_per_row: usize,
}

impl<S: Simd> ScoreColumn<'_, S> {
    #[inline(always)]
    fn get(&self, key: usize) -> f32x16<S> {
        u32x16::from_slice(self.simd, &self.rows[key * self.vectors_per_row]).bitcast()
    }

    #[inline(always)]
    fn set(&mut self, step: usize, words: u32x16<S>) {
        words.store_slice(&mut self.rows[step * self.vectors_per_row]);
    }

    #[inline(always)]
    fn find_max_score(&self, key_count: usize) -> f32x16<S> {
        let mut max_score = self.get(0);
        for group in 0..key_count / 4 {
            let key = 4 * group;
            let pair_max = self.get(key).max(self.get(key + 1));
            max_score = max_score.max(pair_max.max(self.get(key + 2).max(self.get(key + 3))));
        }
        max_score
    }

    #[inline(always)]
    fn pack_weights_f32(&mut self, key_count: usize, reference: f32x16<S>) {
        for key in 0..key_count {
            self.set(key, exp2(self.get(key) - reference).to_bits());
        }
    }

    /// The block's maximum score maps to the maximum level, however far it is below `reference`.
    #[inline(always)]
    fn pack_weights_int16(&mut self, key_count: usize, max_score: f32x16<S>, reference: f32x16<S>) {
        // A block's L2 norm is then under 2¹⁷, so its dot product with a value channel fits in 32
        // bits.
        const MAX_INT16_LEVEL: f32 = 8192.0;
        const { assert!(super::kv_layout::MAX_BLOCK_KEYS < 256) };
        for step in 0..key_count.div_ceil(2) {
            let first = fast_exp2(self.get(2 * step) - max_score);
            let second = fast_exp2(self.get(2 * step + 1) - max_score);
            self.set(
                step,
                quantize_i16_pair(first, second, f32x16::splat(self.simd, MAX_INT16_LEVEL)),
            );
        }
        let scale = exp2(max_score - reference) / MAX_INT16_LEVEL;
        self.set(key_count.div_ceil(2) + BlockMetadata::Scale as usize, scale.to_bits());
    }

    /// Truncation biases all weights and the softmax denominator equally.
    #[inline(always)]
    fn pack_weights_bf16(&mut self, key_count: usize, reference: f32x16<S>) {
        for step in 0..key_count / 2 {
            let first = fast_exp2(self.get(2 * step) - reference).to_bits();
            let second = fast_exp2(self.get(2 * step + 1) - reference).to_bits();
            self.set(step, (first >> 16) | (second & 0xffff_0000));
        }
    }

    /// Scales like [`pack_weights_int16`](Self::pack_weights_int16).
    #[inline(always)]
    fn pack_weights_int8(&mut self, key_count: usize, max_score: f32x16<S>, reference: f32x16<S>) {
        let mut total = f32x16::splat(self.simd, 0.0);
        for step in 0..key_count / 4 {
            let mut words = u32x16::splat(self.simd, 0);
            let mut levels = words;
            for byte in 0..4 {
                let weight = fast_exp2(self.get(4 * step + byte) - max_score);
                let level = weight.mul_add(MAX_INT8_LEVEL, ROUNDING_BIAS).to_bits() & 0xff;
                words |= level << (8 * byte as u32);
                levels += level;
            }
            total += levels.bitcast::<i32x16<S>>().to_float::<f32x16<S>>();
            self.set(step, words);
        }
        let scale = exp2(max_score - reference) / MAX_INT8_LEVEL;
        self.set(key_count / 4 + BlockMetadata::Scale as usize, scale.to_bits());
        self.set(key_count / 4 + BlockMetadata::Offset as usize, (total * scale).to_bits());
    }
}
