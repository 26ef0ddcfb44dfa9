//! A streaming GIF writer that encodes only the pixels that changed.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use color_quant::NeuQuant;
use gif::{DisposalMethod, Encoder, Extension, Repeat};
use sfmvit_files::{GENERATOR_MARK, UnnamedFile};
use sfmvit_video::{Header, TimedFrame};

use crate::canvas::Color;
use crate::error::{Error, Result};

/// The transparent palette index, which keeps the previous frame's pixel.
const TRANSPARENT_INDEX: u8 = 255;
/// A pixel whose channels all differ from the displayed pixel by at most this is treated as noise
/// and not updated.
const NOISE_THRESHOLD: u8 = 6;
/// The minimum frame delay in centiseconds. Browsers lengthen shorter delays.
const MIN_DELAY: u64 = 2;
/// The number of pixels sampled to train each frame's palette.
const PALETTE_SAMPLE_COUNT: usize = 10_000;

pub(crate) struct GifWriter {
    encoder: Encoder<BufWriter<UnnamedFile>>,
    path: PathBuf,
    frame_buffer: FrameBuffer,
    /// The latest frame, which is compressed while the next one is quantised.
    pending_frame: Option<gif::Frame<'static>>,
    /// The duration written so far, in centiseconds.
    elapsed_centiseconds: u64,
}

impl GifWriter {
    pub fn create(path: &Path, header: Header) -> Result<Self> {
        let file = BufWriter::new(UnnamedFile::create(path)?);
        // `Frame::MAX_SIDE` fits in 16 bits.
        let encoder = Encoder::new(file, header.width as u16, header.height as u16, &[]);
        let mut encoder = encoder.map_err(map_write_error(path))?;
        encoder.set_repeat(Repeat::Infinite).map_err(map_write_error(path))?;
        encoder
            .write_raw_extension(Extension::Comment.into(), &[GENERATOR_MARK.as_bytes()])
            .map_err(map_write_error(path))?;
        Ok(Self {
            encoder,
            path: path.into(),
            frame_buffer: FrameBuffer(Vec::new()),
            pending_frame: None,
            elapsed_centiseconds: 0,
        })
    }

    pub fn write(&mut self, timed_frame: &TimedFrame) -> Result<()> {
        // Delays are derived from the total duration, so that rounding errors do not accumulate.
        let delay =
            ((timed_frame.end * 100.0).round() as u64).saturating_sub(self.elapsed_centiseconds);
        if delay < MIN_DELAY && self.elapsed_centiseconds > 0 {
            return Ok(());
        }
        self.elapsed_centiseconds += delay.max(MIN_DELAY);
        // A timestamp jump beyond the format's maximum delay is truncated.
        let delay = delay.clamp(MIN_DELAY, u16::MAX.into());
        let ((palette, indices), write_result) = rayon::join(
            || self.frame_buffer.quantize_changes(timed_frame.frame.pixels().as_chunks().0),
            || self.pending_frame.take().map_or(Ok(()), |frame| self.encoder.write_frame(&frame)),
        );
        self.pending_frame = Some(gif::Frame {
            width: timed_frame.frame.width() as u16,
            height: timed_frame.frame.height() as u16,
            delay: delay as u16,
            dispose: DisposalMethod::Keep,
            transparent: Some(TRANSPARENT_INDEX),
            palette: Some(palette),
            buffer: indices.into(),
            ..gif::Frame::default()
        });
        write_result.map_err(map_write_error(&self.path))
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(frame) = &self.pending_frame {
            self.encoder.write_frame(frame).map_err(map_write_error(&self.path))?;
        }
        let buffered = self.encoder.into_inner().map_err(map_write_error(&self.path))?;
        let file = buffered.into_inner().map_err(io::IntoInnerError::into_error);
        Ok(file.map_err(map_write_error(&self.path))?.commit()?)
    }
}

/// The pixels that a decoder displays after the frames so far; initially empty.
struct FrameBuffer(Vec<Color>);

impl FrameBuffer {
    /// Updates the buffer to approximate `pixels`, and returns the frame's palette and indices.
    fn quantize_changes(&mut self, pixels: &[Color]) -> (Vec<u8>, Vec<u8>) {
        let (is_first_frame, displayed) = (self.0.is_empty(), &mut self.0);
        displayed.resize(pixels.len(), [0; 3]);
        let changed = if is_first_frame {
            (0..pixels.len()).collect()
        } else {
            find_changed_pixels(displayed, pixels)
        };
        let mut indices = vec![TRANSPARENT_INDEX; pixels.len()];
        if changed.is_empty() {
            return (vec![0; 256 * 3], indices);
        }

        let to_rgba = |[r, g, b]: Color| [r, g, b, 255];
        let get_sample = |sample_index: usize| {
            to_rgba(pixels[changed[sample_index * changed.len() / PALETTE_SAMPLE_COUNT]])
        };
        let samples: Vec<u8> = (0..PALETTE_SAMPLE_COUNT).flat_map(get_sample).collect();
        let quantizer = NeuQuant::new(1, TRANSPARENT_INDEX.into(), &samples);
        let palette = quantizer.color_map_rgb();
        // Palette search is slow, so its result is cached by the top 6 bits of each channel.
        let mut index_cache = vec![None; 1 << 18];
        for i in changed {
            let key = pixels[i].iter().fold(0, |key, &level| key << 6 | usize::from(level >> 2));
            let index = *index_cache[key]
                .get_or_insert_with(|| quantizer.index_of(&to_rgba(pixels[i])) as u8);
            let color = palette.as_chunks().0[usize::from(index)];
            if is_first_frame
                || compute_max_difference(&pixels[i], &color)
                    < compute_max_difference(&pixels[i], &displayed[i])
            {
                (indices[i], displayed[i]) = (index, color);
            }
        }
        (palette, indices)
    }
}

/// Returns the indices of the pixels that differ by more than [`NOISE_THRESHOLD`].
fn find_changed_pixels(a: &[Color], b: &[Color]) -> Vec<usize> {
    // Most chunks are unchanged, which one vectorised comparison detects.
    const CHUNK_SIZE: usize = 32;
    let mut changed = Vec::new();
    for (chunk_index, (a, b)) in a.chunks(CHUNK_SIZE).zip(b.chunks(CHUNK_SIZE)).enumerate() {
        if compute_max_difference(a.as_flattened(), b.as_flattened()) > NOISE_THRESHOLD {
            let offsets =
                (0..a.len()).filter(|&i| compute_max_difference(&a[i], &b[i]) > NOISE_THRESHOLD);
            changed.extend(offsets.map(|i| chunk_index * CHUNK_SIZE + i));
        }
    }
    changed
}

fn compute_max_difference(a: &[u8], b: &[u8]) -> u8 {
    a.iter().zip(b).fold(0, |max_difference, (a, &b)| a.abs_diff(b).max(max_difference))
}

fn map_write_error<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    |reason| Error::Write { path: path.into(), reason: reason.to_string() }
}
