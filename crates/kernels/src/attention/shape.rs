//! Attention dimensions and per-head views of the inputs.

use std::ops::Range;

use crate::layout::LANES;
use crate::memory::prefetch;

/// The dimensions of multi-head attention. Each input is
/// `[batch_size, query_count or key_count, head_count × head_size]`.
#[derive(Clone, Copy, Debug)]
pub struct AttentionShape {
    /// The number of sequences.
    pub batch_size: usize,
    /// Queries per sequence.
    pub query_count: usize,
    /// Keys per sequence, and also values per sequence.
    pub key_count: usize,
    /// The number of attention heads.
    pub head_count: usize,
    /// Channels per head.
    pub head_size: usize,
}

impl AttentionShape {
    pub(crate) fn assert_input_lengths(&self, q: &[f32], k: &[f32], v: &[f32]) {
        let values_per_token = self.batch_size * self.head_count * self.head_size;
        let expected = [self.query_count, self.key_count, self.key_count]
            .map(|token_count| token_count * values_per_token);
        assert_eq!([q.len(), k.len(), v.len()], expected, "lengths of queries, keys and values");
        assert!(self.key_count > 0, "key_count must be at least 1, got 0");
    }

    /// The index range of the channels of `token` in `head`, where `head` indexes
    /// `batch_size × head_count`.
    pub(crate) fn channel_range(
        &self,
        head: usize,
        token: usize,
        token_count: usize,
    ) -> Range<usize> {
        let start = (head / self.head_count * token_count + token) * self.head_count
            + head % self.head_count;
        start * self.head_size..(start + 1) * self.head_size
    }

    /// Returns the channels of `head` for each of the sequence's `token_count` tokens.
    pub(crate) fn slice_tokens<'a>(
        &self,
        tensor: &'a [f32],
        head: usize,
        token_count: usize,
    ) -> Vec<&'a [f32]> {
        let tokens = tensor[self.channel_range(head, 0, token_count).start..]
            .chunks(self.head_count * self.head_size);
        let tokens = Vec::from_iter(tokens.take(token_count).map(|token| &token[..self.head_size]));
        // The token stride is too large for the hardware prefetcher, so prefetch the next head's
        // channels.
        for token in &tokens {
            token.chunks(LANES).for_each(|line| prefetch(line.as_ptr().wrapping_add(token.len())));
        }
        tokens
    }
}

/// The per-channel mean of one or more tokens.
#[inline(always)]
pub(crate) fn compute_token_mean(tokens: &[&[f32]]) -> Vec<f32> {
    let (mut mean, inverse_count) = (vec![0.0; tokens[0].len()], (tokens.len() as f32).recip());
    for &token in tokens {
        mean.iter_mut().zip(token).for_each(|(mean, value)| *mean += value * inverse_count);
    }
    mean
}
