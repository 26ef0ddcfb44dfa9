//! Width folding: running a convolution with few output channels as one with more.
//!
//! Eight output channels fill half a vector, and their patches take longer to gather than to
//! multiply. In channels-last layout, `factor` adjacent pixels have the same memory layout as one
//! pixel with `factor` times the channels. They are computed as that one pixel, with a wider kernel
//! that holds one shifted copy of the weights per pixel.

use crate::buffer::Buffer;
use crate::layout::LANES;
use crate::parallel::build_parallel;
use crate::window::Window;

/// Layers with more output channels never benefit from folding.
pub(crate) const MAX_FOLDED_CHANNELS: usize = 32;

pub(crate) struct WidthFolding {
    original: Window,
    pub window: Window,
    /// The number of adjacent output pixels folded into one.
    pub factor: usize,
}

impl WidthFolding {
    /// Returns the folding with the lowest estimated cost, or `None` if the original layer is
    /// cheaper. With `allow_padding`, the factor need not divide the output width, and the output
    /// must go through [`trim_output`](Self::trim_output).
    pub fn select(original: &Window, output_channels: usize, allow_padding: bool) -> Option<Self> {
        if output_channels > MAX_FOLDED_CHANNELS
            || original.geometry.dilation[2] > 1
            || original.position_count() < 1024
        {
            return None;
        }
        let is_allowed =
            |factor: &usize| allow_padding || original.output[2].is_multiple_of(*factor);
        let candidates = [1, 2, 4, 8]
            .into_iter()
            .filter(is_allowed)
            .map(|factor| Self::with_factor(original, factor));
        candidates
            .min_by_key(|candidate| candidate.estimate_cycles(output_channels))
            .filter(|best| best.factor > 1)
    }

    fn with_factor(original: &Window, factor: usize) -> Self {
        let mut window = *original;
        window.geometry.kernel_size[2] += (factor - 1) * original.geometry.stride[2];
        window.geometry.stride[2] *= factor;
        window.output[2] = original.output[2].div_ceil(factor);
        Self { original: *original, window, factor }
    }

    /// Estimates the cycles per output row: multiplication, one copy per kernel row, fixed overhead
    /// and trimming.
    fn estimate_cycles(&self, output_channels: usize) -> usize {
        let (patch_len, kernel_size) = (self.window.patch_len(), self.window.geometry.kernel_size);
        let vector_count = (self.factor * output_channels).div_ceil(LANES);
        let trim_cycles = if self.has_padding() { 16 * vector_count } else { 0 };
        (patch_len * (2 * vector_count + 1) / 4
            + 10 * kernel_size[0] * kernel_size[1]
            + 100
            + trim_cycles)
            * self.window.output[2]
    }

    fn has_padding(&self) -> bool {
        !self.original.output[2].is_multiple_of(self.factor)
    }

    /// Removes the padding pixels from the end of each row of the `folded` output.
    pub fn trim_output(&self, folded: Buffer, output_channels: usize) -> Buffer {
        if !self.has_padding() {
            return folded;
        }
        let (row_len, stride) = (
            self.original.output[2] * output_channels,
            self.window.output[2] * self.factor * output_channels,
        );
        build_parallel(folded.len() / stride * row_len, row_len, |index, dst| {
            dst.copy_from_slice(&folded[index * stride..][..row_len])
        })
    }

    /// For each kernel row, returns its range in the original weights and its offset in the folded
    /// weights.
    fn map_kernel_rows(
        &self,
        output_channels: usize,
    ) -> impl Iterator<Item = (std::ops::Range<usize>, usize)> {
        let (geometry, channels) = (self.original.geometry, self.original.channels);
        let (row_len, folded_row_len) =
            (geometry.kernel_size[2] * channels, self.window.geometry.kernel_size[2] * channels);
        let row_count = output_channels * geometry.kernel_size[0] * geometry.kernel_size[1];
        (0..self.factor * row_count).map(move |index| {
            let (pixel, row) = (index / row_count, index % row_count);
            (
                row * row_len..(row + 1) * row_len,
                index * folded_row_len + pixel * geometry.stride[2] * channels,
            )
        })
    }

    /// Builds the folded layer's weights.
    pub fn fold_weights(&self, weights: &[f32], output_channels: usize) -> Vec<f32> {
        let mut folded = vec![0.0; self.factor * output_channels * self.window.patch_len()];
        for (row, offset) in self.map_kernel_rows(output_channels) {
            folded[offset..offset + row.len()].copy_from_slice(&weights[row]);
        }
        folded
    }

    /// Reduces the `folded` weight gradient to that of the original layer.
    pub fn unfold_gradient(&self, folded: &[f32], output_channels: usize) -> Vec<f32> {
        let mut gradient = vec![0.0; output_channels * self.original.patch_len()];
        for (row, offset) in self.map_kernel_rows(output_channels) {
            gradient[row].iter_mut().zip(&folded[offset..]).for_each(|(sum, value)| *sum += value);
        }
        gradient
    }
}
