//! The temporal clips and spatial crops of multi-view classification.

use std::ops::Range;

use serde::Serialize;
use sfmvit_video::{Frame, Result, Sampling};

use crate::config::ModelConfig;
pub use crate::config::Views;

impl Views {
    /// The centre time of each clip within `span`, in seconds.
    pub fn get_clip_times(self, sampling: &Sampling, span: &Range<f64>) -> Vec<f64> {
        let mut times: Vec<f64> = get_even_fractions(self.clip_count)
            .map(|fraction| get_clip_time(sampling, span, fraction))
            .collect();
        times.dedup();
        times
    }

    /// The crops for frames of `frame_size`, which is their width and height after scaling.
    pub fn get_crops(self, config: &ModelConfig, frame_size: (u32, u32)) -> Vec<Option<Crop>> {
        let (width, height) = frame_size;
        let mut crops = Vec::new();
        for fraction in get_even_fractions(self.crop_count) {
            let fractions = if width >= height { [fraction, 0.5] } else { [0.5, fraction] };
            crops.push(Crop::from_fractions(config, frame_size, fractions));
        }
        crops.dedup();
        crops
    }
}

/// `count` evenly spaced values from 0 to 1, or only 0.5 if `count` is below 2.
fn get_even_fractions(count: u8) -> impl Iterator<Item = f64> {
    (0..count.max(1))
        .map(move |index| if count > 1 { f64::from(index) / f64::from(count - 1) } else { 0.5 })
}

/// The centre time of a clip in `span`: the earliest that fits for a `fraction` of 0, and the latest
/// for 1. If `span` is shorter than a clip, it is the midpoint.
pub fn get_clip_time(sampling: &Sampling, span: &Range<f64>, fraction: f64) -> f64 {
    let earliest = span.start - sampling.get_frame_offset(0);
    let latest = span.end - sampling.get_frame_offset(sampling.frame_count);
    if earliest < latest {
        earliest + fraction * (latest - earliest)
    } else {
        span.start.midpoint(span.end)
    }
}

/// A square region of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Crop {
    left: u32,
    top: u32,
    #[serde(rename = "side")]
    size: u32,
}

impl Crop {
    /// The model's crop, if it has one. `fractions` are its horizontal and vertical offsets, each as
    /// a fraction of the largest offset that fits in `frame_size`.
    pub fn from_fractions(
        config: &ModelConfig,
        frame_size: (u32, u32),
        fractions: [f64; 2],
    ) -> Option<Self> {
        let size = config.head.get_crop_size()?;
        // `transformers` rounds the offset of a centre crop down, and torchvision to the nearest.
        let round = if config.head.embeds_crops() { f64::floor } else { f64::round };
        let get_offset = |length: u32, fraction: f64| {
            round(f64::from(length.saturating_sub(size)) * fraction) as u32
        };
        let left = get_offset(frame_size.0, fractions[0]);
        Some(Self { left, top: get_offset(frame_size.1, fractions[1]), size })
    }

    /// Crops each frame, or clones it if `crop` is `None`.
    pub fn apply(crop: Option<Self>, frames: &[Frame]) -> Result<Vec<Frame>> {
        let Some(Self { left, top, size }) = crop else { return Ok(frames.to_vec()) };
        frames.iter().map(|frame| frame.crop(left, top, size, size)).collect()
    }
}
