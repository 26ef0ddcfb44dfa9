//! Rasterising filled shapes, clipped to the image.

use std::path::Path;

use fastrand::Rng;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};

use crate::error::{Error, Result};
use crate::output::write_file;

pub(crate) type Color = [u8; 3];

/// Samples a saturated colour that is distinct from the backgrounds and from white.
pub(crate) fn sample_foreground_color(rng: &mut Rng) -> Color {
    let mut color = [rng.u8(190..=230), rng.u8(80..=190), rng.u8(40..=80)];
    rng.shuffle(&mut color);
    color
}

/// Samples a dark grey with a slight tint.
pub(crate) fn sample_background_color(rng: &mut Rng) -> Color {
    let level = rng.u8(25..=45);
    [(); 3].map(|()| level + rng.u8(..=10))
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn new(x: i32, y: i32, width: i32, height: i32) -> Self {
        Self { x, y, width, height }
    }

    /// Formats the corners as four csv fields, normalised by the frame's `width` and `height`.
    pub fn format_corners(self, (width, height): (i32, i32)) -> String {
        let normalize = |pixels: i32, side: i32| f64::from(pixels.clamp(0, side)) / f64::from(side);
        let (x1, x2) = (normalize(self.x, width), normalize(self.x + self.width, width));
        let (y1, y2) = (normalize(self.y, height), normalize(self.y + self.height, height));
        format!("{x1:.3},{y1:.3},{x2:.3},{y2:.3}")
    }
}

pub(crate) struct Canvas {
    width: i32,
    height: i32,
    pixels: Vec<Color>,
}

impl Canvas {
    pub fn new((width, height): (i32, i32), color: Color) -> Self {
        Self { width, height, pixels: [color].repeat((width * height) as usize) }
    }

    pub fn fill_rectangle(&mut self, rect: Rect, color: Color) {
        let [left, right] = [rect.x, rect.x + rect.width].map(|x| x.clamp(0, self.width) as usize);
        for y in rect.y.max(0)..self.height.min(rect.y + rect.height) {
            self.pixels[(y * self.width) as usize..][left..right].fill(color);
        }
    }

    pub fn fill_ellipse(&mut self, rect: Rect, color: Color) {
        for row in 0..rect.height {
            let normalized_y = f64::from(2 * row + 1) / f64::from(rect.height) - 1.0;
            let half_chord = (1.0 - normalized_y * normalized_y).sqrt();
            let inset = ((1.0 - half_chord) * f64::from(rect.width) / 2.0).round() as i32;
            let scanline = Rect::new(rect.x + inset, rect.y + row, rect.width - 2 * inset, 1);
            self.fill_rectangle(scanline, color);
        }
    }

    pub fn save_png(&self, path: &Path) -> Result<()> {
        let mut png = Vec::new();
        let (width, height) = (self.width as u32, self.height as u32);
        PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::Paeth)
            .write_image(self.pixels.as_flattened(), width, height, ExtendedColorType::Rgb8)
            .map_err(Error::from_write_error(path))?;
        write_file(path, png)
    }
}
