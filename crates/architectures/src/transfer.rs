//! Transferring frames to a device, and outputs back to the host.

use burn::prelude::*;
use burn::tensor::DType;
use rayon::prelude::*;
use sfmvit_video::Frame;

use crate::error::{Error, Result};

/// A network's input, `[clips, frames, height, width, 3]` in 0..1.
///
/// # Panics
///
/// If there is no frame, or the frames differ in size.
pub fn create_clip_tensor(clips: &[&[Frame]], device: &Device) -> Tensor<5> {
    let frames: Vec<&Frame> = clips.iter().copied().flatten().collect();
    let (width, height) = frames[0].size();
    assert!(frames.iter().all(|frame| frame.size() == (width, height)), "frame sizes differ");
    let shape = [clips.len(), clips[0].len(), height as usize, width as usize, 3];
    let pixels: Vec<&[u8]> = frames.into_iter().map(Frame::pixels).collect();

    if !sfmvit_ops::is_flex(device) && device.supports_dtype(DType::U8) {
        let bytes = TensorData::new(pixels.concat(), shape);
        return Tensor::<5, Int>::from_data(bytes, (device, DType::U8)).float() / 255.0;
    }
    let mut values = vec![0.0_f32; shape.iter().product()];
    values.par_chunks_mut(pixels[0].len()).zip(pixels).for_each(|(values, bytes)| {
        for (value, &byte) in values.iter_mut().zip(bytes) {
            *value = f32::from(byte) / 255.0;
        }
    });
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Reads a tensor's values. A GPU runs asynchronously, so its errors are reported here.
pub fn read_values<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    let data = tensor.try_into_data().map_err(to_device_error)?;
    data.try_into_vec_as().map_err(to_device_error)
}

/// As [`read_values`], but NaN and infinity are errors.
pub fn read_finite_values<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    let values = read_values(tensor)?;
    if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(Error::NotFinite) }
}

/// Keeps the first lines of `cause`, and drops the backtrace that a GPU backend appends.
fn to_device_error(cause: impl ToString) -> Error {
    let text = cause.to_string();
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.to_lowercase().contains("backtrace"))
        .filter(|line| !line.is_empty() && *line != "Caused by:")
        .take(5)
        .collect();
    Error::Device(lines.join(" "))
}
