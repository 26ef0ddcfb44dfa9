//! Scoring clips against actions in words.

use std::sync::Arc;

use burn::prelude::*;
use burn::tensor::activation::softmax;
use sfmvit_core::LabelMap;
use sfmvit_models::text::{
    TextEmbedder, TextEncoderSource, get_negative_actions, normalize_phrase,
};
use sfmvit_models::{
    BackboneKind, Model, Network, TextHead, create_clip_tensor, read_finite_values,
};
use sfmvit_ops::{Precision, Prepared};
use sfmvit_video::Frame;

use crate::Result;
use crate::calibration::{COMMON_ACTIONS, Calibration, StreamEmbeddings, average_rows};
use crate::crop::PersonCrop;
use crate::crop_encoder::CropEncoder;
use crate::motion::is_moving;
use crate::track::TrackedClip;
use crate::value_cache::ValueCache;

/// The sentence that a backbone's text encoder reads for `phrase`.
fn create_prompt(kind: BackboneKind, phrase: &str) -> String {
    let phrase = normalize_phrase(phrase);
    match kind {
        BackboneKind::Siglip => format!("a person {phrase}"),
        _ => phrase,
    }
}

/// Gives each action a [calibrated](Calibration) score.
#[derive(Clone, Debug)]
pub(crate) struct TextScorer {
    pub encoder: CropEncoder,
    text_encoders: Vec<TextEncoderSource>,
    calibration: Calibration,
    precision: Precision,
}

impl TextScorer {
    pub fn new(
        model: &Model,
        device: &Device,
        precision: Precision,
        cache: Option<Arc<dyn ValueCache>>,
    ) -> Result<Self> {
        let text_encoders = model.text_encoders().to_vec();
        // The text comes first, so that its encoders are dropped before the backbones load.
        let calibration = calibrate(&text_encoders, &model.config().labels, device, precision)?;
        let encoder = CropEncoder::new(model, device, precision, cache)?;
        Ok(Self { encoder, text_encoders, calibration, precision })
    }

    pub fn set_actions(&mut self, labels: &LabelMap) -> Result<()> {
        let device = &self.encoder.device;
        self.calibration = calibrate(&self.text_encoders, labels, device, self.precision)?;
        Ok(())
    }

    /// `[people, actions]` for each clip.
    pub fn score_people(&self, clips: &[TrackedClip]) -> Result<Vec<Vec<f32>>> {
        let mut embeddings =
            self.encoder.encode_people(clips, CropEncoder::embed_crops)?.into_iter();
        let score_clip = |clip: &TrackedClip| {
            let mut scores = Vec::new();
            for (person, embedding) in clip.people.iter().zip(&mut embeddings) {
                let is_moving = is_moving(&clip.frames, &person.bounds)?;
                scores.extend(self.calibration.score(&embedding, is_moving));
            }
            Ok(scores)
        };
        clips.iter().map(score_clip).collect()
    }

    /// The scores of several `views` of one video. Their embeddings are averaged, and not their
    /// scores, so that the threshold keeps its meaning.
    pub fn score_views(
        &self,
        views: impl Iterator<Item = sfmvit_video::Result<Vec<Frame>>>,
    ) -> Result<Vec<f32>> {
        let embeddings = views
            .map(|view| Ok(self.encoder.embed_crops(&[PersonCrop::from_clip(view?)])?.concat()));
        // With no box, a small person's motion cannot be distinguished from stillness.
        Ok(self.calibration.score(&average_rows(&embeddings.collect::<Result<Vec<_>>>()?), true))
    }
}

/// The linear classifier that an open-vocabulary model's labels define. A row's dot product with a
/// crop's [pooled embeddings](sfmvit_models::FeatureLayout::pool_embeddings) is a logit. There is one
/// row for each label, and a last one for the average other action.
pub fn compute_text_classifier(
    model: &Model,
    device: &Device,
    precision: Precision,
) -> Result<Vec<Vec<f32>>> {
    Ok(calibrate(model.text_encoders(), &model.config().labels, device, precision)?
        .into_classifier())
}

fn calibrate(
    encoders: &[TextEncoderSource],
    labels: &LabelMap,
    device: &Device,
    precision: Precision,
) -> Result<Calibration> {
    if encoders.is_empty() {
        return Err(sfmvit_models::ArchitectureError::InvalidConfig(
            "it has no text encoders".into(),
        )
        .into());
    }
    let embed_stream = |source: &TextEncoderSource| {
        let mut embedder = TextEmbedder::new(source, device, precision);
        let create_prompt = |phrase: &str| create_prompt(source.kind, phrase);
        let actions = Vec::from_iter(labels.iter().map(|label| create_prompt(&label.name)));
        Ok(StreamEmbeddings {
            kind: source.kind,
            width: source.config.embedding_width,
            logit_scale: source.logit_scale,
            actions: embedder.embed(&actions)?,
            negatives: embedder
                .embed(&Vec::from_iter(get_negative_actions().map(create_prompt)))?,
        })
    };
    let streams = encoders.iter().map(embed_stream).collect::<Result<Vec<_>>>()?;
    let common = COMMON_ACTIONS.map(|(phrase, requires_motion)| {
        let index = get_negative_actions().position(|negative| negative == phrase);
        (index.expect("a common action is among the negatives"), requires_motion)
    });
    Ok(Calibration::new(&streams, &common))
}

/// X-CLIP's own classifier: a softmax over the labels, with its prompt generator.
#[derive(Debug)]
pub(crate) struct PromptedScorer {
    network: Prepared<Network<TextHead>>,
    encoder: TextEncoderSource,
    /// `[actions, channels]`.
    text: Tensor<2>,
    precision: Precision,
}

impl PromptedScorer {
    pub fn new(
        model: &Model,
        encoder: &TextEncoderSource,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        let text = embed_labels(encoder, &model.config().labels, device, precision)?;
        Ok(Self {
            network: model.load_prepared(device, precision)?,
            encoder: encoder.clone(),
            text,
            precision,
        })
    }

    pub fn set_actions(&mut self, labels: &LabelMap) -> Result<()> {
        self.text = embed_labels(&self.encoder, labels, &self.text.device(), self.precision)?;
        Ok(())
    }

    /// The probabilities of one clip, whose frames have the network's size.
    pub fn score_crop(&self, frames: &[Frame]) -> Result<Vec<f32>> {
        let input = create_clip_tensor(&[frames], &self.text.device());
        let similarities = self.network.compare_prompted(input, self.text.clone());
        let logits =
            similarities.expect("the model has a prompt generator") * self.encoder.logit_scale;
        Ok(read_finite_values(softmax(logits, 1))?)
    }
}

fn embed_labels(
    encoder: &TextEncoderSource,
    labels: &LabelMap,
    device: &Device,
    precision: Precision,
) -> Result<Tensor<2>> {
    let prompts = Vec::from_iter(labels.iter().map(|label| label.name.clone()));
    let embeddings = TextEmbedder::new(encoder, device, precision).embed(&prompts)?;
    let shape = [prompts.len(), encoder.config.embedding_width];
    Ok(Tensor::from_data(TensorData::new(embeddings, shape), &device.clone().without_autodiff()))
}
