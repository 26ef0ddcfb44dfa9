//! One head's keys and values, packed as the left operands of attention's two matmuls.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::Simd;

use super::shape::{AttentionShape, compute_token_mean};
use crate::engine::{Engine, Precision};
use crate::layout::{BlockMetadata, LANES};
use crate::memory::as_floats_mut;
use crate::microkernel::LhsView;
use crate::pack;
use crate::weights::split_range;

/// Maximum keys per block.
pub(super) const MAX_BLOCK_KEYS: usize = 240;

/// The keys are stored as `[key, key_words]`, followed by the values as
/// `[block, step, value_stride]`. The values have an extra channel of ones, so that the matmul also
/// computes the softmax denominator from the rounded weights.
pub(super) struct KvLayout {
    pub engine: Engine,
    pub shape: AttentionShape,
    /// The scores of one block of keys stay in the cache.
    pub keys_per_block: usize,
    pub key_words: usize,
    value_stride: usize,
    block_words: usize,
    /// The length in words of one head's packed keys and values.
    pub packed_len: usize,
}

impl KvLayout {
    pub fn new(engine: Engine, shape: AttentionShape) -> Self {
        let AttentionShape { key_count, head_size, .. } = shape;
        // A block's attention weights share one scale, so 8 bits need smaller blocks.
        let keys_per_block = if engine.precision == Precision::Int8 { 96 } else { MAX_BLOCK_KEYS };
        let key_words = engine.packed_len(head_size);
        let value_stride = (head_size + 1).next_multiple_of(LANES);
        let block_words = engine.packed_len(key_count.min(keys_per_block)) * value_stride;
        let packed_len = key_count * key_words + key_count.div_ceil(keys_per_block) * block_words;
        Self { engine, shape, keys_per_block, key_words, value_stride, block_words, packed_len }
    }

    pub fn key_operand<'a>(&self, words: &'a [u32], block: &Range<usize>) -> LhsView<'a> {
        LhsView::row_major(&words[block.start * self.key_words..], block.len(), self.key_words)
    }

    pub fn value_operand<'a>(&self, words: &'a [u32], block: &Range<usize>) -> LhsView<'a> {
        LhsView::column_major(
            &words[self.values_start(block)..],
            self.shape.head_size + 1,
            self.value_stride,
        )
    }

    fn values_start(&self, block: &Range<usize>) -> usize {
        self.shape.key_count * self.key_words + block.start / self.keys_per_block * self.block_words
    }

    #[inline(always)]
    pub fn pack<S: Simd>(&self, simd: S, head: usize, k: &[f32], v: &[f32], words: &mut [u32]) {
        let AttentionShape { key_count, head_size, .. } = self.shape;
        let (engine, [k, v]) =
            (self.engine, [k, v].map(|tensor| self.shape.slice_tokens(tensor, head, key_count)));
        pack_keys(simd, engine, &k, words.chunks_exact_mut(self.key_words));
        for block in split_range(0..key_count, self.keys_per_block) {
            let steps = &mut words[self.values_start(&block)..][..self.block_words];
            let rows = &v[block];
            if engine.precision == Precision::Int8 {
                quantize_values(rows, steps, self.value_stride);
                continue;
            }

            pack::pack_columns(simd, engine, rows, 0..head_size, steps, self.value_stride);
            let mut ones = [0; 2 * MAX_BLOCK_KEYS];
            pack::pack_ones(simd, engine, &[1.0; MAX_BLOCK_KEYS][..rows.len()], &mut ones);
            for (step, word) in steps.chunks_exact_mut(self.value_stride).zip(ones) {
                step[head_size] = word;
            }
        }
    }
}

/// Centres, scales and packs the keys. The scale makes the scores base-2 exponents.
///
/// Subtracting the mean key shifts all of a query's scores equally, which leaves the softmax
/// unchanged. In trained networks that mean is most of the range that the precision would have to
/// cover.
#[inline(always)]
fn pack_keys<'a, S: Simd>(
    simd: S,
    engine: Engine,
    keys: &[&[f32]],
    rows: impl Iterator<Item = &'a mut [u32]>,
) {
    let head_size = keys[0].len();
    let (mean, mut centered) = (compute_token_mean(keys), vec![0.0; head_size]);
    let scale = LOG2_E / (head_size as f32).sqrt();
    for (&key, words) in keys.iter().zip(rows) {
        for ((dst, value), mean) in centered.iter_mut().zip(key).zip(&mean) {
            *dst = (value - mean) * scale;
        }
        pack::pack_row(simd, engine, &centered, words);
    }
}

/// Quantises a block of values to signed bytes, with a scale and an offset per channel. The channel
/// of ones has scale 0 and offset 1.
#[inline(always)]
fn quantize_values(block: &[&[f32]], words: &mut [u32], value_stride: usize) {
    let head_size = block[0].len();
    let (levels, metadata) = words.split_at_mut(block.len().div_ceil(4) * value_stride);
    let (scales, midpoints) =
        as_floats_mut(metadata).split_at_mut(BlockMetadata::Offset as usize * value_stride);
    let (mut lows, mut highs) = (block[0].to_vec(), block[0].to_vec());
    for &values in block {
        for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(values) {
            (*low, *high) = (low.min(value), high.max(value));
        }
    }
    for (channel, (low, high)) in lows.into_iter().zip(highs).enumerate() {
        (scales[channel], midpoints[channel]) = ((high - low) / 254.0, low.midpoint(high));
    }
    (scales[head_size], midpoints[head_size]) = (0.0, 1.0);
    let inverse_scales: Vec<f32> =
        scales[..head_size].iter().map(|&scale| pack::invert_scale(scale)).collect();
    levels.fill(0);
    for (index, &values) in block.iter().enumerate() {
        let words = levels[index / 4 * value_stride..].iter_mut();
        for (((word, value), midpoint), inverse_scale) in
            words.zip(values).zip(&*midpoints).zip(&inverse_scales)
        {
            *word |= u32::from(pack::round_to_byte(
                ((value - midpoint) * inverse_scale).clamp(-127.0, 127.0),
            )) << (8 * (index % 4));
        }
    }
}
