//! The gradient of the input of a convolution or a linear layer.

use crate::buffer::Buffer;
use crate::conv::convolve;
use crate::engine::Engine;
use crate::math::Activation;
use crate::parallel::build_parallel;
use crate::weights::PackedWeights;
use crate::window::{ConvGeometry, Window};

/// The gradient of [`convolve`]'s input, given the `gradient` of its pre-activation output.
pub fn conv_backward_input(
    engine: Engine,
    window: &Window,
    weights: &[f32],
    gradient: &[f32],
) -> Buffer {
    if gradient.is_empty() {
        return vec![0.0; window.input_len()].into();
    }
    let (geometry, channels, patch_len) = (window.geometry, window.channels, window.patch_len());
    let (output_channels, kernel_volume) = (weights.len() / patch_len, geometry.kernel_volume());
    let full_padding =
        [0, 1, 2].map(|axis| (geometry.kernel_size[axis] - 1) * geometry.dilation[axis]);

    if geometry.stride == [1; 3] && (0..3).all(|axis| geometry.padding[axis] <= full_padding[axis])
    {
        // At stride 1 this is also a convolution, with the kernel flipped and the input and output
        // channels swapped.
        let padding = [0, 1, 2].map(|axis| full_padding[axis] - geometry.padding[axis]);
        let transposed_window =
            Window::new(window.output_shape(output_channels), ConvGeometry { padding, ..geometry });
        let packed = PackedWeights::from_transposed(
            engine,
            kernel_volume * output_channels,
            channels,
            |step| {
                let (kernel_index, output) =
                    (kernel_volume - 1 - step / output_channels, step % output_channels);
                &weights[(output * kernel_volume + kernel_index) * channels..][..channels]
            },
        );
        return convolve(gradient, &transposed_window, &packed, None, Activation::None);
    }

    // Otherwise compute the gradient of each im2col patch, and accumulate it with col2im.
    let row = |output: usize| &weights[output * patch_len..][..patch_len];
    let packed = PackedWeights::from_transposed(engine, output_channels, patch_len, row);
    let linear_window = Window::from_matrix(window.position_count(), output_channels);
    let grad_patches = convolve(gradient, &linear_window, &packed, None, Activation::None);
    let window = window.with_frames_as_clips();
    let (clip_len, position_count) = window.clip_lengths();
    build_parallel(window.input_len(), clip_len, |clip, sums| {
        sums.fill(0.0);
        let grad_patches =
            grad_patches[clip * position_count * patch_len..].chunks_exact(patch_len);
        for (position, patch) in grad_patches.take(position_count).enumerate() {
            window.for_each_run(position, |patch_offset, input_offset, len| {
                sums[input_offset..input_offset + len]
                    .iter_mut()
                    .zip(&patch[patch_offset..])
                    .for_each(|(sum, value)| *sum += value);
            });
        }
    })
}
