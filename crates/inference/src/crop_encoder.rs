//! The embedding stage of a model that embeds crops.

use std::sync::Arc;

use burn::prelude::*;
use rayon::prelude::*;
use sfmvit_flow::describe_motion;
use sfmvit_models::{
    Backbones, FeatureLayout, Fingerprint, Model, compute_frame_features, create_clip_tensor,
    read_finite_values,
};
use sfmvit_ops::{Precision, Prepared, is_gpu};
use sfmvit_video::{Frame, Sampling, Scaling};

use crate::crop::{PersonCrop, crop_person};
use crate::track::{PersonClip, TrackStage, TrackedClip};
use crate::value_cache::{ValueCache, compute_key};
use crate::{Error, Result};

/// Crops in one forward pass. On a CPU a larger batch gains nothing, and takes more memory.
const CPU_BATCH_SIZE: usize = 4;
const GPU_BATCH_SIZE: usize = 32;
/// Frames that crops are taken from are scaled down to this many pixels, which bounds memory.
const MAX_FRAME_PIXELS: f64 = 1920.0 * 1080.0;
/// Increment this when the same weights and pixels give different features.
const CACHE_VERSION: u32 = 1;

/// The frozen backbones of a model that embeds crops. They compute frame features, as
/// [`FeatureLayout`] describes them.
#[derive(Clone, Debug)]
pub struct CropEncoder {
    layout: FeatureLayout,
    pub(crate) device: Device,
    backbones: Prepared<Backbones>,
    sampling: Sampling,
    /// The side of the backbones' square input.
    crop_size: u32,
    /// The cache, and the digest of the backbones and their precision.
    cache: Option<(Arc<dyn ValueCache>, Fingerprint)>,
}

impl CropEncoder {
    /// Loads the backbones. With a `cache`, each distinct crop is computed once.
    pub fn new(
        model: &Model,
        device: &Device,
        precision: Precision,
        cache: Option<Arc<dyn ValueCache>>,
    ) -> Result<Self> {
        let config = model.config();
        let add_fingerprint = |cache| {
            let precision = model.resolve_precision(precision, device);
            let key = (CACHE_VERSION, &config.backbones, precision);
            // The weights are hashed by value, so a trained model shares its base model's entries.
            let weights = model.weights().strip_prefix("backbones.");
            let fingerprint = weights.compute_content_fingerprint()?;
            Ok::<_, Error>((cache, fingerprint.with_value(key)))
        };
        Ok(Self {
            layout: FeatureLayout::new(&config.backbones),
            device: device.clone().without_autodiff(),
            backbones: model.load_backbones(device, precision)?,
            sampling: config.sampling,
            crop_size: config.get_clip_shape()[1] as u32,
            cache: cache.map(add_fingerprint).transpose()?,
        })
    }

    /// The clips to read from a video of this size. They keep its resolution for the crops.
    pub fn get_sampling(&self, (width, height): (u32, u32)) -> Sampling {
        let scale = (MAX_FRAME_PIXELS / (f64::from(width) * f64::from(height))).sqrt().min(1.0);
        let [width, height] = [width, height].map(|side| (f64::from(side) * scale).ceil() as u32);
        Sampling { scaling: Scaling::Stretch { width, height }, ..self.sampling }
    }

    /// The probe head's input for some of the people of one video's `clips`. Each clip comes with the
    /// indices of those people. Everyone is tracked and cropped as in a [`Pipeline`](crate::Pipeline)
    /// with this keyframe `interval`.
    ///
    /// # Panics
    ///
    /// If an index is out of range.
    pub fn describe_people<E: From<Error>>(
        &self,
        clips: impl Iterator<Item = Result<(PersonClip, Vec<usize>), E>>,
        interval: f64,
    ) -> Result<Vec<Vec<Vec<f32>>>, E> {
        let mut tracking = TrackStage::new(interval);
        let track_clip = |item: Result<(PersonClip, Vec<usize>), E>| {
            let (clip, indices) = item?;
            Ok::<_, E>((tracking.track(clip)?, indices))
        };
        let (mut clips, mut descriptors) = (clips.map(track_clip).peekable(), Vec::new());
        while let Some((mut clip, indices)) = clips.next().transpose()? {
            if let Some(Ok((next, _))) = clips.peek() {
                clip.set_outgoing_velocities(next);
            }
            clip.trajectories = indices.into_iter().map(|index| clip.trajectories[index]).collect();
            descriptors.push(self.encode_people(&[clip], Self::describe_crops)?);
        }
        Ok(descriptors)
    }

    /// The probe head's input for a whole clip, whose frames have the backbones' size.
    pub fn describe_crop(&self, frames: Vec<Frame>) -> Result<Vec<f32>> {
        Ok(self.describe_crops(&[PersonCrop::from_clip(frames)])?.concat())
    }

    /// The probe head's input for each of `crops`.
    pub(crate) fn describe_crops(&self, crops: &[PersonCrop]) -> Result<Vec<Vec<f32>>> {
        let describe_crop = |(crop, features): (&PersonCrop, Vec<f32>)| {
            Ok(self
                .layout
                .pool_descriptor(&features, &describe_motion(&crop.frames, &crop.bounds)?))
        };
        crops.par_iter().zip(self.compute_features(crops)?).map(describe_crop).collect()
    }

    /// The embeddings of each of `crops`, to compare with text.
    pub(crate) fn embed_crops(&self, crops: &[PersonCrop]) -> Result<Vec<Vec<f32>>> {
        Ok(self
            .compute_features(crops)?
            .iter()
            .map(|row| self.layout.pool_embeddings(row))
            .collect())
    }

    /// Crops each person of each of `clips`, in order, and passes batches of them to `encode`.
    pub(crate) fn encode_people(
        &self,
        clips: &[TrackedClip],
        encode: impl Fn(&Self, &[PersonCrop]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<Vec<Vec<f32>>> {
        let people = clips
            .iter()
            .flat_map(|clip| clip.trajectories.iter().map(move |trajectory| (clip, trajectory)));
        let batch_size = if is_gpu(&self.device) { GPU_BATCH_SIZE } else { CPU_BATCH_SIZE };
        let mut features = Vec::new();
        for batch in Vec::from_iter(people).chunks(batch_size) {
            let crops = batch.par_iter().map(|(clip, trajectory)| {
                crop_person(&clip.frames, trajectory, &self.sampling, self.crop_size)
            });
            features.extend(encode(self, &crops.collect::<Result<Vec<_>, _>>()?)?);
        }
        Ok(features)
    }

    /// The features of each of `crops`, whose frames have the backbones' size.
    fn compute_features(&self, crops: &[PersonCrop]) -> Result<Vec<Vec<f32>>> {
        let crops = Vec::from_iter(crops.iter().map(|crop| crop.frames.as_slice()));
        let Some((cache, fingerprint)) = &self.cache else {
            return self.run_backbones(&crops);
        };
        let keys = Vec::from_iter(crops.iter().map(|crop| compute_key(fingerprint, crop)));
        let read_entry = |key: &String| {
            cache.read_values(key).filter(|values| values.len() == self.layout.count_values())
        };
        let mut features = Vec::from_iter(keys.iter().map(read_entry));
        let misses = Vec::from_iter((0..crops.len()).filter(|&index| features[index].is_none()));
        let inputs = Vec::from_iter(misses.iter().map(|&index| crops[index]));
        for (index, values) in misses.into_iter().zip(self.run_backbones(&inputs)?) {
            cache.write_values(&keys[index], &values);
            features[index] = Some(values);
        }
        Ok(features.into_iter().flatten().collect())
    }

    fn run_backbones(&self, crops: &[&[Frame]]) -> Result<Vec<Vec<f32>>> {
        if crops.is_empty() {
            return Ok(Vec::new());
        }
        let input = create_clip_tensor(crops, &self.device);
        let values = read_finite_values(compute_frame_features(&self.backbones, &input))?;
        Ok(values.chunks(self.layout.count_values()).map(<[f32]>::to_vec).collect())
    }
}
