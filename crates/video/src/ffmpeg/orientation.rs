//! Rotation and mirroring.
//!
//! ffmpeg's automatic rotation uses each frame's own display matrix, but encoders often attach one
//! to intra frames only. It is therefore disabled, and the first frame's matrix applies to all.

use image::{RgbImage, imageops};

use super::ffprobe::Version;
use crate::error::Result;
use crate::frame::Frame;

/// The linear part of a display matrix: `(x, y)` is displayed at `(ax + cy, bx + dy)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Orientation([f64; 4]);

impl Orientation {
    pub const UPRIGHT: Self = Self([1.0, 0.0, 0.0, 1.0]);

    /// Parses ffprobe's `displaymatrix`: three lines, each an offset and three integers.
    pub fn parse_matrix(text: &str) -> Option<Self> {
        let mut values = text.split_whitespace().filter_map(|token| token.parse::<f64>().ok());
        let (a, b, c, d) = (values.next()?, values.next()?, values.nth(1)?, values.next()?);
        let (x_scale, y_scale) = (a.hypot(c), b.hypot(d));
        let matrix = [a / x_scale, b / y_scale, c / x_scale, d / y_scale];
        matrix.iter().all(|value| value.is_finite()).then_some(Self(matrix))
    }

    /// A counterclockwise rotation, as ffmpeg logs it.
    pub fn from_degrees(degrees: f64) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        Self([cos, -sin, sin, cos])
    }

    /// ffmpeg 4 exports the rotation of H.264 and HEVC frames with the opposite sign.
    pub fn correct_frame_sign(self, version: Version) -> Self {
        let [a, b, c, d] = self.0;
        if version.is_before_ffmpeg_5() { Self([a, c, b, d]) } else { self }
    }

    /// Returns the matrix rounded to integers, if the angle is within about a degree of a multiple
    /// of 90.
    fn round_matrix(self) -> Option<[i8; 4]> {
        let is_integer = |value: &f64| (value - value.round()).abs() < 0.02;
        self.0.iter().all(is_integer).then(|| self.0.map(|value| value.round() as i8))
    }

    pub fn transform_size(self, (width, height): (u32, u32)) -> (u32, u32) {
        match self.round_matrix() {
            Some([0, ..]) => (height, width),
            _ => (width, height),
        }
    }

    pub fn build_filter(self) -> String {
        let filter = match self.round_matrix() {
            Some([0, 1, -1, 0]) => "transpose=clock",
            Some([0, -1, 1, 0]) => "transpose=cclock",
            Some([0, 1, 1, 0]) => "transpose=cclock_flip",
            Some([0, -1, -1, 0]) => "transpose=clock_flip",
            Some([-1, 0, 0, -1]) => "hflip,vflip",
            Some([-1, 0, 0, 1]) => "hflip",
            Some([1, 0, 0, -1]) => "vflip",
            Some(_) => "null",
            None => return format!("rotate={}", self.0[1].atan2(self.0[0])),
        };
        filter.into()
    }

    /// Applies a rotation by a multiple of 90 degrees that was unknown when ffmpeg started.
    pub fn rotate_frame(self, frame: Frame) -> Result<Frame> {
        let rotate: fn(&RgbImage) -> RgbImage = match self.round_matrix() {
            Some([0, 1, -1, 0]) => imageops::rotate90,
            Some([-1, 0, 0, -1]) => imageops::rotate180,
            Some([0, -1, 1, 0]) => imageops::rotate270,
            _ => return Ok(frame),
        };
        let image = RgbImage::from_raw(frame.width(), frame.height(), frame.into_pixels());
        let image = rotate(&image.expect("the buffer length matches the frame size"));
        Frame::new(image.width(), image.height(), image.into_raw())
    }
}
