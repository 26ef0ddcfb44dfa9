//! Position embeddings for tokens `[batch, steps, cells, width]`.

use std::sync::{Arc, Mutex, PoisonError};

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use sfmvit_ops::random;

/// Fixed sinusoids of each token's index in the clip. The last table is cached.
#[derive(Clone, Debug)]
pub(crate) struct SinusoidalPositions {
    grid_size: Option<usize>,
    cache: Arc<Mutex<Option<Tensor<4>>>>,
}

impl SinusoidalPositions {
    pub fn new(grid_size: Option<usize>) -> Self {
        Self { grid_size, cache: Arc::default() }
    }

    pub fn forward(&self, patches: Tensor<4>, [rows, columns]: [usize; 2]) -> Tensor<4> {
        let ([_, steps, cells, width], device) = (patches.dims(), patches.device());
        let shape = [steps, rows, columns, width];
        // The lock is never held during tensor operations, which may run other Rayon tasks on this thread.
        let lock_cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let device = device.without_autodiff();
        let cached =
            lock_cache().clone().filter(|table| table.dims() == shape && table.device() == device);
        let positions = cached.unwrap_or_else(|| {
            let [grid_rows, grid_columns] =
                self.grid_size.map_or([rows, columns], |size| [size; 2]);
            let values = compute_sinusoids(steps * grid_rows * grid_columns, width);
            let maps = TensorData::new(values, [steps, grid_rows, grid_columns, width]);
            Tensor::from_data(resample_positions(maps, [rows, columns]), &device)
        });
        *lock_cache() = Some(positions.clone());
        patches + positions.reshape([1, steps, cells, width])
    }
}

/// Resamples positions `[steps, rows, columns, width]` to another `grid` of rows and columns, with
/// PyTorch's bicubic filter.
pub fn resample_positions(maps: TensorData, grid: [usize; 2]) -> TensorData {
    let maps = Tensor::<4>::from_data(maps, &Device::flex());
    if maps.dims()[1..3] == grid {
        return maps.into_data();
    }
    let options = InterpolateOptions::new(InterpolateMode::Bicubic)
        .with_align_corners(false)
        .with_output_size(grid);
    interpolate(maps.permute([0, 3, 1, 2]), options).permute([0, 2, 3, 1]).into_data()
}

fn compute_sinusoids(token_count: usize, width: usize) -> Vec<f32> {
    let get_frequency = |channel: usize| 10_000_f64.powf(-(channel as f64) / width as f64);
    let frequencies = Vec::from_iter((0..width).step_by(2).map(get_frequency));
    let mut values = Vec::with_capacity(token_count * width + 1);
    for token in 0..token_count {
        for frequency in &frequencies {
            let (sin, cos) = (token as f64 * frequency).sin_cos();
            values.extend([sin as f32, cos as f32]);
        }
        values.truncate((token + 1) * width);
    }
    values
}

/// An image model's positions and class token, the same at every time step.
#[derive(Module, Debug)]
pub(crate) struct LearnedPositions {
    /// `[cells, width]`.
    positions: Param<Tensor<2>>,
    /// With its own position already added.
    class_token: Param<Tensor<1>>,
}

impl LearnedPositions {
    pub fn new([rows, columns]: [usize; 2], width: usize, device: &Device) -> Self {
        Self {
            positions: random::uniform([rows * columns, width], 0.03, device),
            class_token: random::uniform([width], 0.03, device),
        }
    }

    pub fn forward(&self, patches: Tensor<4>) -> Tensor<4> {
        let [batch, steps, _, width] = patches.dims();
        let class = self.class_token.val().unsqueeze::<4>().expand([batch, steps, 1, width]);
        Tensor::cat(vec![class, patches + self.positions.val().unsqueeze()], 2)
    }
}
