//! A model that is ready to score people.

use std::sync::Arc;

use burn::prelude::*;
use sfmvit_acar_head::Actors;
use sfmvit_core::LabelMap;
use sfmvit_models::{FeatureBank, HeadConfig, Model, ProbeConfig, Sfmvit, create_clip_tensor};
use sfmvit_ops::{Precision, Prepared, is_gpu};
use sfmvit_video::{Frame, Sampling};

use crate::Result;
use crate::crop_encoder::CropEncoder;
use crate::probe_scorer::ProbeScorer;
use crate::text_scorer::TextScorer;
use crate::track::TrackedClip;
use crate::value_cache::ValueCache;

/// Keyframes that share a pass on a GPU.
const GPU_BATCH_SIZE: usize = 4;

#[derive(Clone, Debug)]
pub(crate) enum Method {
    /// A trained head reads every box from the maps of the whole clip.
    Trained(Arc<Prepared<Sfmvit>>),
    /// Each person's crop is compared with the actions' text.
    Text(Arc<TextScorer>),
    /// Each person's crop goes through a linear probe.
    Probe(Arc<ProbeScorer>),
}

/// A model that is ready to score people, in any number of [`Pipeline`](crate::Pipeline)s. Clones
/// share the weights.
#[derive(Clone, Debug)]
pub struct PersonScorer {
    labels: Arc<LabelMap>,
    pub(crate) method: Method,
    sampling: Sampling,
    device: Device,
}

impl PersonScorer {
    /// Loads the weights, and embeds the labels of a model that takes actions as text.
    pub fn new(model: &Model, device: &Device, precision: Precision) -> Result<Self> {
        Self::with_cache(model, device, precision, None)
    }

    /// As [`new`](Self::new). A model that embeds crops keeps their features in `cache`.
    pub fn with_cache(
        model: &Model,
        device: &Device,
        precision: Precision,
        cache: Option<Arc<dyn ValueCache>>,
    ) -> Result<Self> {
        let method = match model.config().head {
            HeadConfig::Text(_) => {
                Method::Text(TextScorer::new(model, device, precision, cache)?.into())
            }
            HeadConfig::Probe(ProbeConfig { detection: true, .. }) => {
                let encoder = CropEncoder::new(model, device, precision, cache)?;
                Method::Probe(ProbeScorer::new(model, encoder)?.into())
            }
            _ => Method::Trained(Arc::new(model.load_prepared(device, precision)?)),
        };
        Ok(Self {
            method,
            labels: Arc::new(model.config().labels.clone()),
            sampling: model.config().sampling,
            device: device.clone().without_autodiff(),
        })
    }

    /// Replaces the actions of a model that takes them as text.
    pub fn set_actions(&mut self, labels: &LabelMap) -> Result<()> {
        let Method::Text(scorer) = &mut self.method else {
            return Err(sfmvit_models::ArchitectureError::FixedLabels.into());
        };
        Arc::make_mut(scorer).set_actions(labels)?;
        self.labels = Arc::new(labels.clone());
        Ok(())
    }

    /// The actions that it scores.
    pub fn labels(&self) -> &LabelMap {
        &self.labels
    }

    /// The clips that it needs from a video of this size. A model that crops keeps the resolution.
    pub fn get_sampling(&self, size: (u32, u32)) -> Sampling {
        match &self.method {
            Method::Trained(_) => self.sampling,
            Method::Text(scorer) => scorer.encoder.get_sampling(size),
            Method::Probe(scorer) => scorer.encoder.get_sampling(size),
        }
    }

    /// An empty feature bank, whose window bounds how far a keyframe affects others.
    pub fn create_bank(&self) -> FeatureBank {
        match &self.method {
            Method::Trained(network) => network.head.create_bank(),
            Method::Text(_) | Method::Probe(_) => FeatureBank::new(0.0),
        }
    }

    /// How many keyframes of a recorded video should go through a network together.
    pub fn get_keyframe_batch_size(&self) -> usize {
        if is_gpu(&self.device) { GPU_BATCH_SIZE } else { 1 }
    }

    /// Each clip's actors, from one pass over the clips that have any.
    pub(crate) fn embed_actors(
        &self,
        network: &Sfmvit,
        clips: &[TrackedClip],
    ) -> Vec<Option<Actors>> {
        let (mut frames, mut boxes): (Vec<&[Frame]>, Vec<_>) = (Vec::new(), Vec::new());
        for clip in clips.iter().filter(|clip| !clip.people.is_empty()) {
            frames.push(&clip.frames);
            boxes.push(Vec::from_iter(clip.people.iter().map(|person| person.bounds.to_f32())));
        }
        let actors = frames.first().and_then(|first| {
            let streams = network.compute_streams(create_clip_tensor(&frames, &self.device));
            network.head.extract_actors(streams, &boxes, first[0].size())
        });
        let mut per_clip = actors.into_iter().flat_map(Actors::split_by_clip);
        clips.iter().map(|clip| clip.people.first().and_then(|_| per_clip.next())).collect()
    }
}
