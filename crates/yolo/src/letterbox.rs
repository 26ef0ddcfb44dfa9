//! Letterboxing: resizing a frame with its aspect ratio preserved, and padding it with grey.

use rayon::prelude::*;
use sfmvit_core::BoundingBox;
use sfmvit_video::Frame;

use crate::anchors::{DEFAULT_STRIDES, count_anchors};

const PADDING_VALUE: f32 = 114.0 / 255.0;

/// A model's input size in pixels.
#[derive(Clone, Copy, Debug)]
pub enum InputSize {
    /// A fixed width and height.
    Fixed([usize; 2]),
    /// A fixed long side. The short side is padded to a multiple of `stride`, and further while
    /// the input has fewer than `min_anchor_count` anchors.
    Dynamic { long_side: usize, stride: usize, min_anchor_count: usize },
}

/// The geometry of a frame within the model's input. Each pair is x, then y, in pixels.
pub struct Letterbox {
    pub padded_size: [usize; 2],
    resized_size: [usize; 2],
    /// The left and top padding.
    padding: [usize; 2],
}

impl Letterbox {
    pub fn new(frame: &Frame, input_size: InputSize) -> Self {
        let max_size = match input_size {
            InputSize::Fixed(size) => size,
            InputSize::Dynamic { long_side, stride, .. } => [long_side.next_multiple_of(stride); 2],
        };
        let frame_size = [frame.width(), frame.height()].map(f64::from);
        let scale = (max_size[0] as f64 / frame_size[0]).min(max_size[1] as f64 / frame_size[1]);
        let resized_size =
            frame_size.map(|side| ((side * scale).round_ties_even() as usize).max(1));
        let padded_size = match input_size {
            InputSize::Fixed(size) => size,
            InputSize::Dynamic { stride, min_anchor_count, .. } => {
                let mut size = resized_size.map(|side| side.next_multiple_of(stride));
                while count_anchors(DEFAULT_STRIDES, size) < min_anchor_count {
                    let short_axis = usize::from(size[1] < size[0]);
                    size[short_axis] += stride;
                }
                size
            }
        };
        let padding = [0, 1].map(|axis| (padded_size[axis] - resized_size[axis]) / 2);
        Self { padded_size, resized_size, padding }
    }

    /// Resizes and pads `frame` to `[3, height, width]`, with values in 0..1.
    ///
    /// The models are trained with OpenCV's bilinear filter, which has no antialiasing. This
    /// reproduces its fixed-point rounding, so that thresholding keeps the same boxes.
    pub fn preprocess_frame(&self, frame: &Frame) -> Vec<f32> {
        let [width, height] = self.padded_size;
        let [left_padding, top_padding] = self.padding;
        let column_weights = compute_bilinear_weights(frame.width(), self.resized_size[0]);
        let row_weights = compute_bilinear_weights(frame.height(), self.resized_size[1]);
        let (pixels, row_stride) = (frame.pixels(), frame.width() as usize * 3);
        let mut planes = vec![PADDING_VALUE; 3 * width * height];
        planes.par_chunks_mut(width).enumerate().for_each(|(index, output_row)| {
            let (channel, y) = (index / height, index % height);
            let Some(rows) = y.checked_sub(top_padding).and_then(|y| row_weights.get(y)) else {
                return;
            };
            for (value, columns) in output_row[left_padding..].iter_mut().zip(&column_weights) {
                let [upper, lower] = rows.map(|(y, y_weight)| {
                    let [left, right] = columns.map(|(x, x_weight)| {
                        u32::from(pixels[y * row_stride + x * 3 + channel]) * x_weight
                    });
                    (((left + right) >> 4) * y_weight) >> 16
                });
                *value = ((upper + lower + 2) >> 2) as f32 / 255.0;
            }
        });
        planes
    }

    /// Converts `corners` from input pixels to normalised frame coordinates, clipped to the frame.
    pub fn to_frame_box(&self, corners: [f32; 4]) -> BoundingBox {
        BoundingBox::clipped(std::array::from_fn(|i| {
            (corners[i] - self.padding[i % 2] as f32) / self.resized_size[i % 2] as f32
        }))
    }
}

/// For each output pixel, returns the indices of its two source pixels, with weights in 2048ths.
fn compute_bilinear_weights(source_length: u32, output_length: usize) -> Vec<[(usize, u32); 2]> {
    let scale = f64::from(source_length) / output_length as f64;
    let mut weights = Vec::with_capacity(output_length);
    for output_index in 0..output_length {
        let center = ((output_index as f64 + 0.5) * scale - 0.5) as f32;
        let (floor, fraction) = (center.floor(), center - center.floor());
        weights.push([(floor, 1.0 - fraction), (floor + 1.0, fraction)].map(|(index, weight)| {
            let index = (index as usize).min(source_length as usize - 1);
            (index, (weight * 2048.0).round_ties_even() as u32)
        }));
    }
    weights
}
