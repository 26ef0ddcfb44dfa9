//! Decodes PNG and JPEG frame images.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult};

use crate::error::{Error, Result};
use crate::frame::{Frame, get_buffer_length};
use crate::tone::{RANGE_FRAME_COUNT, SampleRange, ToneMap};

/// Returns whether `path` has the extension of a supported frame image: PNG or JPEG.
pub fn is_image_path(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["png", "jpg", "jpeg"].iter().any(|supported| extension.eq_ignore_ascii_case(supported))
}

/// Decodes one image and applies its EXIF orientation. Alpha is dropped, as by Pillow's
/// `convert("RGB")`.
pub(crate) fn decode_image(path: &Path, sample_range: Option<SampleRange>) -> Result<Frame> {
    let image = read_image(path)?;
    let (width, height) = (image.width(), image.height());
    let pixels = if is_16_bit(&image) {
        ToneMap::Normalize(sample_range).map_samples(&image.into_rgb16())
    } else {
        image.into_rgb8().into_raw()
    };
    Frame::new(width, height, pixels).map_err(|reason| Error::decode(path, reason))
}

/// Returns the first image's size and, for 16-bit images, the sample range of evenly spaced
/// `files`.
pub(crate) fn probe_images(files: &[PathBuf]) -> Result<((u32, u32), Option<SampleRange>)> {
    let first = read_image(&files[0])?;
    let size = (first.width(), first.height());
    get_buffer_length("the frames", size.0, size.1)
        .map_err(|reason| Error::decode(&files[0], reason))?;
    if !is_16_bit(&first) {
        return Ok((size, None));
    }
    let mut ranges = Vec::new();
    for path in files.iter().step_by(files.len().div_ceil(RANGE_FRAME_COUNT)) {
        match read_image(path) {
            Ok(image) => ranges.push(SampleRange::measure(&image.into_rgb16())),
            // The error is reported when this frame is read.
            Err(error) if error.is_invalid_video() => {}
            Err(error) => return Err(error),
        }
    }
    Ok((size, SampleRange::merge(ranges)))
}

fn is_16_bit(image: &DynamicImage) -> bool {
    image.color().bytes_per_pixel() > image.color().channel_count()
}

fn read_image(path: &Path) -> Result<DynamicImage> {
    let bytes = fs::read(path).map_err(Error::read(path))?;
    if is_truncated_jpeg(&bytes) {
        return Err(Error::Truncated {
            path: path.into(),
            reason: "the JPEG has no end-of-image marker".into(),
        });
    }
    decode_upright(&bytes).map_err(|reason| Error::decode(path, reason))
}

fn decode_upright(bytes: &[u8]) -> ImageResult<DynamicImage> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let mut decoder = reader.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Checks for the end-of-image marker, because the JPEG decoder fills missing rows with grey and
/// reports success.
fn is_truncated_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let Some(mut remaining) = bytes.strip_prefix(&[0xff, 0xd8]) else {
        return false;
    };
    // Skip the header segments: an embedded thumbnail has its own end-of-image marker.
    while let &[0xff, marker, high, low, ..] = remaining
        && marker != START_OF_SCAN
    {
        let length = match marker {
            0xff => 1, // padding
            _ => 2 + usize::from(u16::from_be_bytes([high, low])),
        };
        remaining = remaining.get(length..).unwrap_or_default();
    }
    !remaining.windows(2).rev().any(|pair| pair == [0xff, 0xd9])
}
