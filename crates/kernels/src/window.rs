//! The geometry of convolution and pooling.

use std::ops::Range;

use bytemuck::Pod;

use crate::memory::copy_short;

/// Kernel size, stride, padding and dilation of a convolution or pooling, each as
/// `[time, height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvGeometry {
    /// Kernel elements along each axis.
    pub kernel_size: [usize; 3],
    /// Input distance between consecutive outputs.
    pub stride: [usize; 3],
    /// Padding on both sides of each axis.
    pub padding: [usize; 3],
    /// Input distance between consecutive kernel elements.
    pub dilation: [usize; 3],
}

impl ConvGeometry {
    /// A 1×1×1 kernel: a linear layer at every position.
    pub const POINTWISE: Self = Self::unpadded([1; 3]);

    /// Stride 1, no padding and no dilation.
    pub const fn unpadded(kernel_size: [usize; 3]) -> Self {
        Self { kernel_size, stride: [1; 3], padding: [0; 3], dilation: [1; 3] }
    }

    /// "Same" padding: for an odd `kernel_size` and stride 1, the output size equals the input
    /// size.
    pub fn same_padding(kernel_size: [usize; 3]) -> Self {
        Self { padding: kernel_size.map(|extent| extent / 2), ..Self::unpadded(kernel_size) }
    }

    /// A stride equal to `kernel_size`, which splits the input into non-overlapping patches.
    pub fn non_overlapping(kernel_size: [usize; 3]) -> Self {
        Self::unpadded(kernel_size).with_stride(kernel_size)
    }

    /// Sets the stride.
    pub fn with_stride(self, stride: [usize; 3]) -> Self {
        Self { stride, ..self }
    }

    /// Sets the dilation, and multiplies the padding by it.
    pub fn with_dilation(self, dilation: [usize; 3]) -> Self {
        let padding = [0, 1, 2].map(|axis| self.padding[axis] * dilation[axis]);
        Self { dilation, padding, ..self }
    }

    /// The product of the kernel size over the three axes.
    pub fn kernel_volume(&self) -> usize {
        self.kernel_size.iter().product()
    }

    /// The output's `[time, height, width]`. An axis is 0 if the dilated kernel is larger than the
    /// padded input.
    pub fn output_size(&self, input: [usize; 3]) -> [usize; 3] {
        [0, 1, 2].map(|axis| {
            let effective_size = (self.kernel_size[axis] - 1) * self.dilation[axis] + 1;
            let max_start = (input[axis] + 2 * self.padding[axis]).checked_sub(effective_size);
            max_start.map_or(0, |max_start| max_start / self.stride[axis] + 1)
        })
    }
}

/// A sliding window: a [`ConvGeometry`] applied to an input of known shape.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub(crate) geometry: ConvGeometry,
    pub(crate) batch_size: usize,
    pub(crate) input: [usize; 3],
    pub(crate) output: [usize; 3],
    pub(crate) channels: usize,
}

impl Window {
    /// Applies `geometry` to an input of shape `[batch, time, height, width, channels]`.
    pub fn new(shape: [usize; 5], geometry: ConvGeometry) -> Self {
        let [batch_size, time, height, width, channels] = shape;
        let input = [time, height, width];
        Self { geometry, batch_size, input, output: geometry.output_size(input), channels }
    }

    /// The pointwise window of a linear layer whose input is `[row_count, channels]`.
    pub fn from_matrix(row_count: usize, channels: usize) -> Self {
        Self::new([1, 1, 1, row_count, channels], ConvGeometry::POINTWISE)
    }

    /// The shape of an output with `channels` channels.
    pub fn output_shape(&self, channels: usize) -> [usize; 5] {
        let [time, height, width] = self.output;
        [self.batch_size, time, height, width, channels]
    }

    pub(crate) fn input_len(&self) -> usize {
        self.batch_size * self.input.iter().product::<usize>() * self.channels
    }

    /// The number of output positions.
    pub(crate) fn position_count(&self) -> usize {
        self.batch_size * self.output.iter().product::<usize>()
    }

    /// The input length and the output position count of one clip.
    pub(crate) fn clip_lengths(&self) -> (usize, usize) {
        (self.input.iter().product::<usize>() * self.channels, self.output.iter().product())
    }

    /// Moves the time axis into the batch axis, if the window is pointwise in time.
    pub(crate) fn with_frames_as_clips(mut self) -> Self {
        let ConvGeometry { kernel_size, stride, padding, .. } = self.geometry;
        if [kernel_size[0], stride[0], padding[0]] == [1, 1, 0] {
            self.batch_size *= self.input[0];
            (self.input[0], self.output[0]) = (1, 1);
        }
        self
    }

    /// The number of values in one im2col patch: kernel volume × input channels.
    pub(crate) fn patch_len(&self) -> usize {
        self.geometry.kernel_volume() * self.channels
    }

    /// Calls `visit(patch_offset, input_offset, len)` for each contiguous run of the patch at
    /// output `position`, in patch order. Padding is skipped.
    #[inline(always)]
    pub(crate) fn for_each_run(&self, position: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let ConvGeometry { kernel_size, stride, padding, dilation } = self.geometry;
        let ([frame_count, height, width], channels) = (self.input, self.channels);
        let (remainder, x) = (position / self.output[2], position % self.output[2]);
        let (remainder, y) = (remainder / self.output[1], remainder % self.output[1]);
        let (clip, t) = (remainder / self.output[0], remainder % self.output[0]);
        let input_index = |axis: usize, output_index: usize, kernel_index: usize| {
            output_index * stride[axis] + kernel_index * dilation[axis] - padding[axis]
        };
        let (y_range, x_range) = (self.valid_kernel_range(1, y), self.valid_kernel_range(2, x));
        if y_range.is_empty() || x_range.is_empty() {
            return;
        }
        // With dilation along the width, each kernel element is a separate run.
        let (run_count, run_len) =
            if dilation[2] > 1 { (x_range.len(), channels) } else { (1, x_range.len() * channels) };
        for dt in self.valid_kernel_range(0, t) {
            let row = (clip * frame_count + input_index(0, t, dt)) * height
                + input_index(1, y, y_range.start);
            let mut input_offset = (row * width + input_index(2, x, x_range.start)) * channels;
            let mut patch_offset =
                ((dt * kernel_size[1] + y_range.start) * kernel_size[2] + x_range.start) * channels;
            for _ in y_range.clone() {
                for index in 0..run_count {
                    visit(
                        patch_offset + index * channels,
                        input_offset + index * dilation[2] * channels,
                        run_len,
                    );
                }
                input_offset += dilation[1] * width * channels;
                patch_offset += kernel_size[2] * channels;
            }
        }
    }

    /// The kernel indices along `axis` that fall inside the input, for the output at
    /// `output_index`.
    #[inline(always)]
    fn valid_kernel_range(&self, axis: usize, output_index: usize) -> Range<usize> {
        let ConvGeometry { kernel_size, stride, padding, dilation } = &self.geometry;
        let count_before = |boundary: usize| {
            let distance = boundary.saturating_sub(output_index * stride[axis]);
            if dilation[axis] == 1 { distance } else { distance.div_ceil(dilation[axis]) }
        };
        count_before(padding[axis])
            ..count_before(padding[axis] + self.input[axis]).min(kernel_size[axis])
    }

    /// Whether the input is already its own im2col matrix, with the patches as consecutive rows.
    pub(crate) fn has_contiguous_patches(&self) -> bool {
        let width = self.geometry.kernel_size[2];
        self.geometry == ConvGeometry::non_overlapping([1, 1, width])
            && self.input[2].is_multiple_of(width)
    }

    /// Copies the patch at output `position` into `patch`, from patch offset `start`. Padding is
    /// zero.
    #[inline(always)]
    pub(crate) fn gather_patch<T: Pod>(
        &self,
        input: &[T],
        position: usize,
        start: usize,
        patch: &mut [T],
    ) {
        let (mut filled, end) = (0, start + patch.len());
        self.for_each_run(
            position,
            #[inline(always)]
            |patch_offset, input_offset, len| {
                let (first, last) = (patch_offset.max(start), end.min(patch_offset + len));
                if first < last {
                    fill_zeros(&mut patch[filled..first - start]);
                    filled = last - start;
                    copy_short(
                        &mut patch[first - start..filled],
                        &input[input_offset + first - patch_offset..],
                    );
                }
            },
        );
        fill_zeros(&mut patch[filled..]);
    }
}

#[inline(always)]
fn fill_zeros<T: Pod>(values: &mut [T]) {
    if !values.is_empty() {
        values.fill(T::zeroed())
    }
}
