//! Loading clips, and computing the backbone features that a head reads.

use std::panic::resume_unwind;
use std::thread;

use burn::prelude::*;
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_models::views::Crop;
use sfmvit_models::{BackboneKind, Backbones, ModelConfig, create_clip_tensor};
use sfmvit_ops::Prepared;
use sfmvit_video::Frame;

use crate::cache::{CacheEntry, FeatureCache};
use crate::error::{Error, Result};
use crate::frame_source::{FrameSource, View};
use crate::prefetch::prefetch;
use crate::sample::{Sample, Target};
use crate::transform::Transforms;

/// A view after all I/O, decoding and transforms.
#[derive(Default)]
pub(crate) struct LoadedClip {
    /// Empty if the features of every backbone are cached.
    frames: Vec<Frame>,
    /// One for each frozen backbone.
    cache_lookups: Vec<CacheLookup>,
    /// The target that the user's transforms returned, if they applied.
    pub transformed_target: Option<Target>,
}

struct CacheLookup {
    /// `None` if the view is not cacheable.
    entry: Option<CacheEntry>,
    features: Option<Vec<PooledFeatureMap>>,
}

pub(crate) struct DataLoader<'a> {
    pub source: &'a dyn FrameSource,
    pub transforms: &'a Transforms,
    pub config: &'a ModelConfig,
    pub frozen_backbones: Prepared<Backbones>,
    pub has_trainable_backbone: bool,
    pub cache: Option<FeatureCache>,
    /// Without autodiff.
    pub device: Device,
}

impl DataLoader<'_> {
    /// Calls `process` on each batch in order, while other threads load the next ones.
    pub fn for_each_batch<T: Send>(
        &self,
        batches: impl Iterator<Item = Result<(Vec<View>, T)>> + Send,
        mut process: impl FnMut(Vec<LoadedClip>, T) -> Result<()>,
    ) -> Result<()> {
        let loaded_batches = batches.map(|batch| {
            let (views, metadata) = batch?;
            Ok::<_, Error>((self.load_clips(&views)?, metadata))
        });
        prefetch(loaded_batches, |loaded_batches| {
            for batch in loaded_batches {
                let (clips, metadata) = batch?;
                process(clips, metadata)?;
            }
            Ok(())
        })
    }

    /// These threads mostly block on I/O, so they are not taken from the network's thread pool.
    fn load_clips(&self, views: &[View]) -> Result<Vec<LoadedClip>> {
        let chunk_size = views.len().div_ceil(rayon::current_num_threads()).max(1);
        let load_chunk =
            |chunk: &[View]| Vec::from_iter(chunk.iter().map(|view| self.load_clip(view)));
        thread::scope(|scope| {
            let threads: Vec<_> =
                views.chunks(chunk_size).map(|chunk| scope.spawn(|| load_chunk(chunk))).collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    }

    fn load_clip(&self, view: &View) -> Result<LoadedClip> {
        // A cache key does not cover a user's transform, so a transformed view is not cacheable.
        let cache = self.cache.as_ref().filter(|_| view.transform_input.is_none());
        let mut clip = LoadedClip::default();
        for kind in self.frozen_backbones.list_kinds() {
            let entry = cache.and_then(|cache| cache.get_entry(kind, self.source, view));
            let features = entry.as_ref().and_then(|entry| entry.read(&self.device));
            clip.cache_lookups.push(CacheLookup { entry, features });
        }
        let is_cached = clip.cache_lookups.iter().all(|lookup| lookup.features.is_some());
        if is_cached && !self.has_trainable_backbone {
            return Ok(clip);
        }

        let mut frames = self.source.read_frames(view)?;
        if let Some((target, mut rng)) = view.transform_input.clone() {
            let sample = self.transforms.apply(Sample { frames, target }, &mut rng, self.config);
            let sample = sample.map_err(|cause| Error::Transform {
                sample: self.source.describe_video(view.video_index),
                cause,
            })?;
            (frames, clip.transformed_target) = (sample.frames, Some(sample.target));
        }
        let (width, height) = self.source.get_scaled_size(view.video_index);
        for frame in &mut frames {
            *frame = frame.resize(width, height)?;
        }
        clip.frames = Crop::apply(view.crop, &frames)?;
        if view.flip {
            clip.frames = clip.frames.iter().map(Frame::flip_horizontal).collect();
        }
        Ok(clip)
    }

    /// Computes every backbone's features for `clips`, which have one size. `trainable_backbones`
    /// are on `device`.
    pub fn compute_features(
        &self,
        trainable_backbones: &Backbones,
        clips: &[LoadedClip],
        device: &Device,
    ) -> Result<Vec<PooledFeatureMap>> {
        let frames: Vec<&[Frame]> = clips.iter().map(|clip| clip.frames.as_slice()).collect();
        let input = self.has_trainable_backbone.then(|| create_clip_tensor(&frames, device));
        let frozen_kinds = self.frozen_backbones.list_kinds();
        let mut features = Vec::new();
        for kind in BackboneKind::ALL {
            if let Some(index) = frozen_kinds.iter().position(|&frozen| frozen == kind) {
                let features_by_clip = clips
                    .iter()
                    .map(|clip| self.get_frozen_features(kind, clip, &clip.cache_lookups[index]))
                    .collect::<Result<Vec<_>>>()?;
                for map_index in 0..features_by_clip[0].len() {
                    let maps = features_by_clip.iter().map(|maps| &maps[map_index]);
                    features.push(PooledFeatureMap::concat_batch(maps, device));
                }
            } else if let Some(input) = &input {
                let maps = trainable_backbones.forward_backbone(kind, input);
                features.extend(maps.into_iter().map(PooledFeatureMap::from_map));
            }
        }
        Ok(features)
    }

    fn get_frozen_features(
        &self,
        kind: BackboneKind,
        clip: &LoadedClip,
        CacheLookup { entry, features }: &CacheLookup,
    ) -> Result<Vec<PooledFeatureMap>> {
        // An earlier batch may have written the entry after this clip was prefetched.
        if let Some(features) = features.clone().or_else(|| entry.as_ref()?.read(&self.device)) {
            return Ok(features);
        }
        let maps = self
            .frozen_backbones
            .forward_backbone(kind, &create_clip_tensor(&[&clip.frames], &self.device));
        let features: Vec<_> = maps.into_iter().map(PooledFeatureMap::from_map).collect();
        if let Some(entry) = entry {
            entry.write(&features)?;
        }
        Ok(features)
    }

    /// Returns a key that is equal for views of one frame size, which can form a micro-batch.
    pub fn get_size_key(&self, view: &View) -> Option<(u32, u32)> {
        view.crop.is_none().then(|| self.source.get_scaled_size(view.video_index))
    }
}
