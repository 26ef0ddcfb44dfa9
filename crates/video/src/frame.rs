//! RGB frames and their geometric transforms.

use std::fmt;
use std::sync::Arc;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};

use crate::error::{Error, Result, check_range};

/// An upright 8-bit RGB image. Clones share the pixel buffer.
#[derive(Clone, PartialEq, Eq)]
pub struct Frame {
    width: u32,
    height: u32,
    pixels: Arc<Vec<u8>>,
}

impl Frame {
    /// The largest width or height.
    pub const MAX_SIDE: u32 = 16_384;

    /// Wraps `width * height * 3` bytes of interleaved RGB, in row-major order from the top.
    pub fn new(width: u32, height: u32, pixels: Vec<u8>) -> Result<Self> {
        let expected = get_buffer_length("a frame", width, height)?;
        if pixels.len() != expected {
            return Err(Error::InvalidArgument {
                name: format!("the length of `pixels` for a {width} x {height} frame"),
                value: format!("{} bytes", pixels.len()),
                expected: format!("{expected} bytes (RGB, with no alpha or padding)"),
            });
        }
        Ok(Self { width, height, pixels: Arc::new(pixels) })
    }

    /// The width in pixels.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The height in pixels.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// The width and height in pixels.
    pub fn size(&self) -> (u32, u32) {
        (self.width, self.height)
    }

    /// The bytes, laid out as for [`Frame::new`].
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// Returns the pixel buffer, copying it only if a clone shares it.
    pub fn into_pixels(self) -> Vec<u8> {
        Arc::unwrap_or_clone(self.pixels)
    }

    /// Resizes the frame with a filter that matches Pillow's antialiased bilinear filter to within
    /// one 8-bit level.
    pub fn resize(&self, width: u32, height: u32) -> Result<Self> {
        if (width, height) == self.size() {
            return Ok(self.clone());
        }
        let mut pixels = vec![0; get_buffer_length("a resized frame", width, height)?];
        let source = TypedImageRef::<U8x3>::from_buffer(self.width, self.height, &self.pixels)
            .expect("the buffer length matches the frame size");
        let mut target = TypedImage::<U8x3>::from_buffer(width, height, &mut pixels)
            .expect("the buffer was allocated for this size");
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
        Resizer::new()
            .resize_typed(&source, &mut target, &options)
            .expect("only cropping can fail");
        Self::new(width, height, pixels)
    }

    /// Returns the frame mirrored horizontally.
    pub fn flip_horizontal(&self) -> Self {
        let mut pixels = self.pixels.to_vec();
        for row in pixels.as_chunks_mut::<3>().0.chunks_exact_mut(self.width as usize) {
            row.reverse();
        }
        Self { pixels: Arc::new(pixels), ..*self }
    }

    /// Returns the `width` x `height` region whose top left corner is `(x, y)`. The region must lie
    /// inside the frame.
    pub fn crop(&self, x: u32, y: u32, width: u32, height: u32) -> Result<Self> {
        check_range("the crop's `width`", width, 1..=self.width)?;
        check_range("the crop's `height`", height, 1..=self.height)?;
        check_range("the crop's `x`", x, 0..=self.width - width)?;
        check_range("the crop's `y`", y, 0..=self.height - height)?;
        let rows = self.pixels.chunks_exact(self.width as usize * 3).skip(y as usize);
        let cropped_rows =
            rows.take(height as usize).map(|row| &row[x as usize * 3..][..width as usize * 3]);
        Self::new(width, height, cropped_rows.collect::<Vec<_>>().concat())
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({} x {})", self.width, self.height)
    }
}

/// A frame with its presentation interval.
#[derive(Debug, Clone, PartialEq)]
pub struct TimedFrame {
    /// The 1-based frame number. The numbers of frames that were lost to damage are skipped.
    pub number: u64,
    /// The presentation time, in seconds from the first frame.
    pub time: f64,
    /// The presentation time of the next frame, or the end of the video.
    pub end: f64,
    /// The decoded frame.
    pub frame: Frame,
}

/// Returns an error unless `frame` has the `expected` size. `get_name` names it in the message.
pub(crate) fn check_size(
    frame: &Frame,
    expected: (u32, u32),
    get_name: impl FnOnce() -> String,
) -> Result<()> {
    if frame.size() == expected {
        return Ok(());
    }
    Err(Error::FrameSizeMismatch { frame: get_name(), actual: frame.size(), expected })
}

/// Validates `width` and `height`, and returns the RGB buffer length. `subject` appears in errors.
pub(crate) fn get_buffer_length(subject: &str, width: u32, height: u32) -> Result<usize> {
    check_range(&format!("the width of {subject}"), width, 1..=Frame::MAX_SIDE)?;
    check_range(&format!("the height of {subject}"), height, 1..=Frame::MAX_SIDE)?;
    Ok(width as usize * height as usize * 3)
}
