//! A model that is prepared to classify whole clips.

use std::ops::Range;
use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::activation::softmax;
use sfmvit_core::LabelMap;
use sfmvit_models::views::{Crop, Views};
use sfmvit_models::{
    Classifier, HeadConfig, Model, ModelConfig, create_clip_tensor, read_finite_values,
};
use sfmvit_ops::{Precision, Prepared};
use sfmvit_video::{Frame, Indexed, Moment, Sampling};

use crate::Result;
use crate::calibration::average_rows;
use crate::crop_encoder::CropEncoder;
use crate::probe_scorer::ProbeScorer;
use crate::text_scorer::{PromptedScorer, TextScorer};
use crate::value_cache::ValueCache;

/// The mean of the softmax of each view's `logits`, `[views, actions]`.
pub fn average_probabilities(logits: Tensor<2>) -> sfmvit_models::Result<Vec<f32>> {
    Ok(read_finite_values(softmax(logits, 1).mean_dim(0))?)
}

/// One scaled frame from each equal segment of `span` seconds, as X-CLIP was trained.
pub fn read_uniform_clip(
    video: &Indexed,
    span: &Range<f64>,
    sampling: &Sampling,
) -> Result<Vec<Frame>> {
    let single = Sampling { frame_count: 1, ..*sampling };
    let get_number = |segment: usize| {
        let fraction = (segment as f64 + 0.5) / sampling.frame_count as f64;
        let time = span.start + fraction * (span.end - span.start);
        Ok(video.numbers(Moment::Seconds(time), &single)?[0])
    };
    let numbers = (0..sampling.frame_count).map(get_number).collect::<Result<Vec<_>>>()?;
    Ok(video.read(&numbers, sampling.scaling)?)
}

#[derive(Debug)]
enum Method {
    Trained(Box<Prepared<Classifier>>),
    Text(Box<TextScorer>),
    Prompted(Box<PromptedScorer>),
    Probe(Box<ProbeScorer>),
}

/// A model that is prepared to classify whole clips.
#[derive(Debug)]
pub struct ClipScorer {
    method: Method,
    config: ModelConfig,
    device: Device,
}

impl ClipScorer {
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
        let method = match (&model.config().head, model.text_encoders()) {
            (HeadConfig::Text(head), [encoder]) if head.prompt_generator.is_some() => {
                Method::Prompted(PromptedScorer::new(model, encoder, device, precision)?.into())
            }
            (HeadConfig::Text(_), _) => {
                Method::Text(TextScorer::new(model, device, precision, cache)?.into())
            }
            (HeadConfig::Probe(head), _) if !head.detection => {
                let encoder = CropEncoder::new(model, device, precision, cache)?;
                Method::Probe(ProbeScorer::new(model, encoder)?.into())
            }
            _ => Method::Trained(Box::new(model.load_prepared(device, precision)?)),
        };
        Ok(Self {
            method,
            config: model.config().clone(),
            device: device.clone().without_autodiff(),
        })
    }

    /// Replaces the actions of a model that takes them as text.
    pub fn set_actions(&mut self, labels: &LabelMap) -> Result<()> {
        match &mut self.method {
            Method::Text(scorer) => scorer.set_actions(labels),
            Method::Prompted(scorer) => scorer.set_actions(labels),
            Method::Trained(_) | Method::Probe(_) => {
                Err(sfmvit_models::ArchitectureError::FixedLabels.into())
            }
        }
    }

    /// The network, if it has a trained head.
    pub fn get_trained_network(&self) -> Option<&Classifier> {
        if let Method::Trained(network) = &self.method { Some(&**network) } else { None }
    }

    /// The scaled clips that represent `span` seconds of `video`.
    pub fn read_clips(
        &self,
        video: &Indexed,
        span: &Range<f64>,
        views: Views,
    ) -> Result<Vec<Vec<Frame>>> {
        let sampling = &self.config.sampling;
        if matches!(self.method, Method::Prompted(_) | Method::Probe(_)) && views.clip_count == 1 {
            return Ok(vec![read_uniform_clip(video, span, sampling)?]);
        }
        let read_clip =
            |time| video.read(&video.numbers(Moment::Seconds(time), sampling)?, sampling.scaling);
        Ok(views
            .get_clip_times(sampling, span)
            .into_iter()
            .map(read_clip)
            .collect::<Result<_, _>>()?)
    }

    /// Each action's score, averaged over the scaled `clips` and their crops. There must be a clip.
    pub fn score_clips(&self, clips: &[Vec<Frame>], views: Views) -> Result<Vec<f32>> {
        let crops = clips.iter().flat_map(|clip| {
            views
                .get_crops(&self.config, clip[0].size())
                .into_iter()
                .map(|crop| Crop::apply(crop, clip))
        });
        match &self.method {
            Method::Trained(network) => {
                let logits = crops
                    .map(|crop| Ok(network.forward(create_clip_tensor(&[&crop?], &self.device))));
                Ok(average_probabilities(Tensor::cat(logits.collect::<Result<_>>()?, 0))?)
            }
            Method::Text(scorer) => scorer.score_views(crops),
            Method::Probe(scorer) => {
                let rows = crops.map(|crop| scorer.score_crop(crop?));
                Ok(average_rows(&rows.collect::<Result<Vec<_>>>()?))
            }
            Method::Prompted(scorer) => {
                let rows = crops.map(|crop| scorer.score_crop(&crop?));
                Ok(average_rows(&rows.collect::<Result<Vec<_>>>()?))
            }
        }
    }
}
