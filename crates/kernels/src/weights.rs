//! Weights packed once into the order in which the microkernel reads them.

use std::fmt;
use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::engine::Engine;
use crate::layout::LANES;
use crate::scratch::with_scratch;
use crate::{pack, width_folding};

/// Output columns per group. A group's accumulators stay in the cache.
pub(crate) const GROUP_WIDTH: usize = 256;
/// Maximum steps per block of the reduction axis.
const BLOCK_STEPS: usize = 256;

/// The packed weights and bias of a linear layer or a convolution, for
/// [`convolve`](crate::convolve).
///
/// The layout, outermost first, is: column group, reduction block, panel, step, column.
pub struct PackedWeights {
    pub(crate) engine: Engine,
    pub(crate) patch_len: usize,
    pub(crate) output_channels: usize,
    /// Zero-padded to whole vectors.
    pub(crate) bias: Vec<f32>,
    words: Buffer,
    /// The original weights, kept if the layer has few enough output channels for width folding.
    pub(crate) unpacked: Option<Vec<f32>>,
}

impl PackedWeights {
    /// Packs `weights` of shape `[output_channels, time, height, width, input_channels]`.
    pub fn new(
        engine: Engine,
        weights: &[f32],
        output_channels: usize,
        bias: Option<&[f32]>,
    ) -> Self {
        assert!(!weights.is_empty() && weights.len().is_multiple_of(output_channels));
        let patch_len = weights.len() / output_channels;
        let mut padded_bias = vec![0.0; output_channels.next_multiple_of(LANES)];
        if let Some(bias) = bias {
            padded_bias[..output_channels].copy_from_slice(bias);
        }
        let column_words = count_column_words(engine, patch_len);
        let mut words = Buffer::from_pool(padded_bias.len() * column_words);
        let chunks = split_packed_blocks(engine, patch_len, words.as_words_mut());
        chunks.into_par_iter().for_each(|(first_column, block, words)| {
            let packed_len = engine.packed_len(block.len());
            with_scratch([pack::panel_scratch_len(engine, block.len())], |[scratch]| {
                for panel in split_range(0..words.len() / packed_len, engine.panel_width()) {
                    let columns = weights.chunks_exact(patch_len).skip(first_column + panel.start);
                    let blocks = columns.map(|column| &column[block.clone()]);
                    let words = &mut words[panel.start * packed_len..panel.end * packed_len];
                    dispatch!(engine.level, simd => pack::pack_panel(simd, engine, blocks, scratch, words, panel.len()));
                }
            });
        });
        let unpacked =
            (output_channels <= width_folding::MAX_FOLDED_CHANNELS).then(|| weights.to_vec());
        Self { engine, patch_len, output_channels, bias: padded_bias, words, unpacked }
    }

    /// Packs a `[patch_len, output_channels]` matrix whose row `i` is `input_row(i)`, in any
    /// precision except int8.
    pub(crate) fn from_transposed<'a>(
        engine: Engine,
        patch_len: usize,
        output_channels: usize,
        input_row: impl Fn(usize) -> &'a [f32] + Sync,
    ) -> Self {
        if output_channels <= width_folding::MAX_FOLDED_CHANNELS {
            let weights: Vec<f32> = (0..output_channels * patch_len)
                .map(|index| input_row(index % patch_len)[index / patch_len])
                .collect();
            return Self::new(engine, &weights, output_channels, None);
        }
        let bias = vec![0.0; output_channels.next_multiple_of(LANES)];
        let mut words = Buffer::from_pool(bias.len() * count_column_words(engine, patch_len));
        let chunks = split_packed_blocks(engine, patch_len, words.as_words_mut());
        chunks.into_par_iter().for_each(|(first_column, block, words)| {
            let (packed_len, rows) = (engine.packed_len(block.len()), Vec::from_iter(block.map(&input_row)));
            for panel in split_range(0..words.len() / packed_len, engine.panel_width()) {
                let columns = first_column + panel.start..output_channels.min(first_column + panel.end);
                let words = &mut words[panel.start * packed_len..];
                dispatch!(engine.level, simd => pack::pack_columns(simd, engine, &rows, columns, words, panel.len()));
            }
        });
        Self { engine, patch_len, output_channels, bias, words, unpacked: None }
    }

    /// The engine that these weights were packed for.
    pub fn engine(&self) -> Engine {
        self.engine
    }

    /// The number of output channels.
    pub fn output_channels(&self) -> usize {
        self.output_channels
    }

    /// The packed words of the group that starts at `column`, and of all later groups.
    pub(crate) fn group_words(&self, column: usize) -> &[u32] {
        &self.words.as_words()[column * count_column_words(self.engine, self.patch_len)..]
    }
}

impl fmt::Debug for PackedWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "PackedWeights({} × {}, {:?})",
            self.output_channels, self.patch_len, self.engine.precision
        )
    }
}

/// Splits `range` into subranges of `chunk_size`. The last may be shorter.
pub(crate) fn split_range(
    range: Range<usize>,
    chunk_size: usize,
) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(chunk_size).map(move |start| start..end.min(start + chunk_size))
}

/// Splits the reduction axis into blocks of near-equal length, aligned to whole vectors.
pub(crate) fn split_into_blocks(
    engine: Engine,
    patch_len: usize,
) -> impl Iterator<Item = Range<usize>> {
    let values_per_word = engine.precision.values_per_word();
    let block_count = patch_len.div_ceil(BLOCK_STEPS * values_per_word);
    split_range(
        0..patch_len,
        patch_len.div_ceil(block_count).next_multiple_of(LANES * values_per_word),
    )
}

/// The packed length in words of one row or column of `patch_len` values, over all its blocks.
pub(crate) fn count_column_words(engine: Engine, patch_len: usize) -> usize {
    split_into_blocks(engine, patch_len).map(|block| engine.packed_len(block.len())).sum()
}

/// Splits `words` into one `(first column, reduction block, words)` entry per block of each group.
fn split_packed_blocks(
    engine: Engine,
    patch_len: usize,
    words: &mut [u32],
) -> Vec<(usize, Range<usize>, &mut [u32])> {
    let (column_words, mut chunks) = (count_column_words(engine, patch_len), Vec::new());
    for (group, mut words) in words.chunks_mut(GROUP_WIDTH * column_words).enumerate() {
        let column_count = words.len() / column_words;
        for block in split_into_blocks(engine, patch_len) {
            let chunk = words.split_off_mut(..engine.packed_len(block.len()) * column_count);
            chunks.extend(chunk.map(|chunk| (group * GROUP_WIDTH, block, chunk)));
        }
    }
    chunks
}
