//! A grid of heatmaps drawn over the frames of a clip.

use std::path::Path;

use image::imageops::{FilterType, resize};
use image::{ImageBuffer, Luma};
use sfmvit_files::{AtomicFile, GENERATOR_MARK};
use sfmvit_video::{Frame, Scaling};

use crate::canvas::{Canvas, Color, Rect};
use crate::error::{Error, Result};
use crate::text::Typeface;

const MAX_COLUMNS: usize = 8;
const MAX_HEATMAPS: usize = 256;
const TILE_SCALING: Scaling = Scaling::ShortSide { size: 168, max_long_side: Some(300) };
const GAP: i32 = 4;
const MARGIN: i32 = 10;
const LINE_HEIGHT: i32 = 18;
/// The height of a title, including its padding.
const TITLE_HEIGHT: i32 = 30;
const BACKGROUND_COLOR: Color = [24, 24, 28];
const TEXT_COLOR: Color = [235; 3];
/// The colour map, from low to high. Lightness increases monotonically, so it also reads in
/// greyscale.
const COLOR_MAP: [Color; 5] =
    [[5, 5, 30], [85, 20, 120], [195, 50, 85], [250, 145, 20], [255, 250, 170]];
const OPACITY: f32 = 0.68;

/// One row of the grid that [`write_heatmap_grid`] writes.
#[derive(Debug, Clone, PartialEq)]
pub struct Heatmap {
    /// The row's title.
    pub title: String,
    /// `[time, height, width]`. The map spans the whole clip and the whole frame.
    pub shape: [usize; 3],
    /// Finite values in row-major order, in any unit. Colours are scaled to their minimum and
    /// maximum.
    pub values: Vec<f32>,
}

/// Atomically writes a PNG with a column for each of up to 8 evenly spaced `frames`. The first row
/// shows the frames, and each further row overlays one of `heatmaps`, of which there may be 256.
///
/// ```
/// use sfmvit_overlay::{Heatmap, write_heatmap_grid};
/// use sfmvit_video::Frame;
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("attention.png");
/// let frames = vec![Frame::new(32, 32, vec![128; 32 * 32 * 3])?; 4];
/// let values = vec![0.1, 0.2, 0.1, 0.6];
/// let heatmap = Heatmap { title: "Attention".into(), shape: [1, 2, 2], values };
/// write_heatmap_grid(&frames, &[heatmap], &path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_heatmap_grid(
    frames: &[Frame],
    heatmaps: &[Heatmap],
    path: impl AsRef<Path>,
) -> Result<()> {
    let path = path.as_ref();
    validate_arguments(frames, heatmaps, path)
        .map_err(|reason| Error::InvalidHeatmapGrid { path: path.into(), reason })?;
    let file = AtomicFile::create(path)?;
    let png = encode_png(&draw_grid(frames, heatmaps)?)
        .map_err(|reason| Error::Write { path: path.into(), reason: reason.to_string() })?;
    Ok(file.commit_with(png)?)
}

fn encode_png(Canvas { area, pixels }: &Canvas) -> Result<Vec<u8>, png::EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, area.width as u32, area.height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.add_text_chunk("Comment".into(), GENERATOR_MARK.into())?;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(bytes)
}

fn validate_arguments(frames: &[Frame], heatmaps: &[Heatmap], path: &Path) -> Result<(), String> {
    if !path.extension().unwrap_or_default().eq_ignore_ascii_case("png") {
        return Err("the extension must be .png".into());
    }
    if frames.is_empty() {
        return Err("frames must not be empty".into());
    }
    if heatmaps.len() > MAX_HEATMAPS {
        return Err(format!("expected at most {MAX_HEATMAPS} heatmaps, got {}", heatmaps.len()));
    }
    for Heatmap { title, shape, values } in heatmaps {
        let cell_count = shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size));
        if values.is_empty() || cell_count != Some(values.len()) {
            return Err(format!(
                "heatmap {title:?} has {} values for shape {shape:?}; expected one for each \
                 cell, and at least one",
                values.len()
            ));
        }
        if let Some(value) = values.iter().find(|value| !value.is_finite()) {
            return Err(format!(
                "heatmap {title:?} contains {value}; expected finite values. Check the model's \
                 weights and precision"
            ));
        }
    }
    Ok(())
}

fn draw_grid(frames: &[Frame], heatmaps: &[Heatmap]) -> Result<Canvas> {
    let column_count = frames.len().min(MAX_COLUMNS);
    let (width, height) = TILE_SCALING.get_output_size(frames[0].width(), frames[0].height());
    let (column_stride, row_stride) = (width as i32 + GAP, height as i32 + TITLE_HEIGHT);
    // The minimum width fits a title above a single column.
    let canvas_width = (column_count as i32 * column_stride - GAP + 2 * MARGIN).max(400);
    let area = Rect::new(0, 0, canvas_width, (heatmaps.len() as i32 + 1) * row_stride + MARGIN);
    let mut canvas = Canvas { area, pixels: BACKGROUND_COLOR.repeat(area.area() as usize) };
    let mut typeface = Typeface::load(None, LINE_HEIGHT)?;
    let title_top = TITLE_HEIGHT - LINE_HEIGHT - GAP;

    for (row_index, heatmap) in (1..).zip(heatmaps) {
        let title = typeface.shape_text(&heatmap.title);
        let y = row_index * row_stride + title_top;
        typeface.draw_text(&mut canvas, &title, (MARGIN, y), TEXT_COLOR);
    }
    for column in 0..column_count {
        let x = MARGIN + column as i32 * column_stride;
        let frame_index = resample_index(column, column_count, frames.len());
        let frame = frames[frame_index].resize(width, height)?;
        let get_tile = |row_index| {
            Rect::new(x, row_index * row_stride + TITLE_HEIGHT, width as i32, height as i32)
        };
        let title = typeface.shape_text(&format!("Frame {}", frame_index + 1));
        typeface.draw_text(&mut canvas, &title, (x, title_top), TEXT_COLOR);
        copy_pixels(&mut canvas, get_tile(0), frame.pixels().as_chunks().0.iter().copied());
        for (row_index, heatmap) in (1..).zip(heatmaps) {
            let step = resample_index(frame_index, frames.len(), heatmap.shape[0]);
            let values = heatmap.resize_time_step(step, width, height);
            let pixels = frame.pixels().as_chunks().0.iter().zip(values);
            let blended = pixels.map(|(&pixel, value)| blend_heatmap_color(pixel, value));
            copy_pixels(&mut canvas, get_tile(row_index), blended);
        }
    }
    Ok(canvas)
}

/// Maps `index` on an axis of `source_length` to the index at its centre on one of `target_length`.
fn resample_index(index: usize, source_length: usize, target_length: usize) -> usize {
    (2 * index + 1) * target_length / (2 * source_length)
}

impl Heatmap {
    /// Resizes one time `step`, normalised to 0..1 over all steps, to `width` × `height`.
    fn resize_time_step(&self, step: usize, width: u32, height: u32) -> Vec<f32> {
        let [_, map_height, map_width] = self.shape;
        let min_value = f64::from(self.values.iter().copied().fold(f32::MAX, f32::min));
        let max_value = f64::from(self.values.iter().copied().fold(f32::MIN, f32::max));
        let range = (max_value - min_value).max(f64::MIN_POSITIVE);
        let map = ImageBuffer::from_fn(map_width as u32, map_height as u32, |x, y| {
            let value = self.values[(step * map_height + y as usize) * map_width + x as usize];
            Luma([((f64::from(value) - min_value) / range) as f32])
        });
        resize(&map, width, height, FilterType::CatmullRom).into_raw()
    }
}

/// Blends the colour of `value` over the greyscale pixel, whose own hue could be mistaken for it.
fn blend_heatmap_color(pixel: Color, value: f32) -> Color {
    let gray = pixel.map(f32::from).iter().sum::<f32>() / 3.0;
    let position = value.clamp(0.0, 1.0) * (COLOR_MAP.len() - 1) as f32;
    let lower_index = (position as usize).min(COLOR_MAP.len() - 2);
    let lerp = |start: f32, end: f32, fraction: f32| start + (end - start) * fraction;
    [0, 1, 2].map(|i| {
        let color = lerp(
            COLOR_MAP[lower_index][i].into(),
            COLOR_MAP[lower_index + 1][i].into(),
            position - lower_index as f32,
        );
        lerp(gray, color, OPACITY).round() as u8
    })
}

fn copy_pixels(canvas: &mut Canvas, tile: Rect, pixels: impl Iterator<Item = Color>) {
    for (i, color) in (0..).zip(pixels) {
        canvas.fill(Rect::new(tile.x + i % tile.width, tile.y + i / tile.width, 1, 1), color, 1.0);
    }
}
