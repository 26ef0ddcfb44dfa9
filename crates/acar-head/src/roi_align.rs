//! RoIAlign as one matmul, so that it runs and has a gradient on every device.

use burn::prelude::*;

/// A box as x1, y1, x2, y2, in fractions of the frame.
pub type Corners = [f32; 4];

/// Resamples each box of a map `[rows, columns, channels]` to `[boxes, output_size, output_size, channels]`.
///
/// This is torchvision's `roi_align` with adaptive sampling. What lies more than a cell outside
/// the map counts as zero. If `aligned`, a cell's value lies at its centre. If not, it lies at its
/// corner, and a box is position min_length one cell on each side.
pub fn roi_align(
    map: Tensor<3>,
    boxes: &[Corners],
    output_size: usize,
    aligned: bool,
) -> Tensor<4> {
    let [rows, columns, channels] = map.dims();
    let mut weights = Vec::with_capacity(boxes.len() * output_size * output_size * rows * columns);
    for &[x1, y1, x2, y2] in boxes {
        let row_bins = compute_bin_weights(y1, y2, rows, output_size, aligned);
        let column_bins = compute_bin_weights(x1, x2, columns, output_size, aligned);
        for row_weights in &row_bins {
            for column_weights in &column_bins {
                for row_weight in row_weights {
                    weights.extend(column_weights.iter().map(|weight| row_weight * weight));
                }
            }
        }
    }
    let weights =
        TensorData::new(weights, [boxes.len() * output_size * output_size, rows * columns]);
    let sampled = Tensor::<2>::from_data(weights, &map.device()).matmul(map.flatten(0, 1));
    sampled.reshape([boxes.len(), output_size, output_size, channels])
}

/// Along one axis, the weight of each of the map's `cells` in each of `count` bins.
fn compute_bin_weights(
    start: f32,
    end: f32,
    cells: usize,
    count: usize,
    aligned: bool,
) -> Vec<Vec<f32>> {
    let size = cells as f32;
    let (shift, min_length) = if aligned { (0.5, 0.0) } else { (0.0, 1.0) };
    let (start, step) =
        (start * size - shift, (end * size - start * size).max(min_length) / count as f32);
    // The cap matters only for a box several frames wide, and bounds the time that it takes.
    let samples = (step.ceil() as usize).min(cells);
    let compute_bin = |bin: usize| {
        let mut weights = vec![0.0; cells];
        for sample in 0..samples {
            let position =
                start + bin as f32 * step + (sample as f32 + 0.5) * step / samples as f32;
            if (-1.0..=size).contains(&position) {
                let position = position.clamp(0.0, size - 1.0);
                weights[position as usize] += (1.0 - position.fract()) / samples as f32;
                weights[position.ceil() as usize] += position.fract() / samples as f32;
            }
        }
        weights
    };
    (0..count).map(compute_bin).collect()
}
